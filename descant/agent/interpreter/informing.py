"""Steps that change no notes: answers, lists, tastes and fixed replies."""

import re
from collections.abc import Iterator
from dataclasses import replace

from descant.agent.interpreter.answers.dispatch import ANSWERED_INTENTS, answer_question
from descant.agent.interpreter.coreference import format_pieces
from descant.agent.interpreter.interpretation import (
    Option,
    Question,
    Step,
    ToolCall,
    build_arguments,
)
from descant.agent.interpreter.requests import Request
from descant.agent.interpreter.state import DialogueState
from descant.errors import DescantError
from descant.nlu.edits.accounting import is_doubtful_statement
from descant.nlu.edits.scoping import Antecedent, advance_antecedent, resolve_edit
from descant.nlu.errors import UnmetError
from descant.nlu.short_answers import is_question
from descant.nlu.tastes import has_erasure_exception, is_search, parse_taste_statement
from descant.prompts.loader import load_prompt
from descant.unmet import Unmet

#: Below this, a message that looks like a remark may be an instruction, so it is reported.
_MIN_REMARK_CONFIDENCE = 0.6
#: Below this, a question gets the whole description, which may hold its answer.
_MIN_ANSWER_CONFIDENCE = 0.5
#: Below this, a clause that is not worded as a question may be an instruction.
_MIN_UNMARKED_CONFIDENCE = 0.9
_AS_QUESTION = "I took that for a question, and changed nothing."
_ABOUT_CHOICE = (
    r"(?i)\byou\b|style|genre|like th(?:at|is)|th(?:at|is) way"
    r"|\b(?:short|long|fast|slow|loud|quiet|there)\b"
)
_REQUEST_CUE = (
    r"(?i)\b(?:(?:can|could|would) (?:you|u|we)|please|pls|i (?:want|need)|should|(?:try|do) it)\b"
)
_ERASE_QUESTION = "Do you want me to erase your whole taste? That cannot be undone."
_ADVICE = (
    "I cannot judge that for you, and I have changed nothing. Ask for it, and “undo” takes it back."
)
_NOT_UNDERSTOOD = (
    "I did not understand that as a request about music. Say “help” for what I can do."
)
_REPLIES = {
    "thanks": "Thank you. Ask for a change or a new piece any time.",
    "rights": "Play it, share it and build on it, but do not use it commercially: the shipped "
    "model learned from data that is licensed for non-commercial use only. Nothing checks whether "
    "a piece resembles an existing one.",
    "upload": "Attach a MIDI file on the page, and I can describe, change or continue it. I cannot "
    "read audio.",
    "import": "Attach your listening history on the page, as Spotify or Last.fm exports it. I "
    "cannot sign in to an account for you.",
    "library": "I cannot rename or delete a piece in the chat; the page's library can.",
}
#: Added for a user who has a terminal.
_LOCAL_HINTS = {
    "upload": "In a terminal, use `descant chat --attach`.",
    "import": "In a terminal, use `descant chat --attach`.",
    "library": "So can `descant data`.",
    "other": "DESCANT_LLM sets a language model, for open conversation.",
}


def plan_answers(request: Request, state: DialogueState, piece_id: str | None) -> Iterator[Step]:
    call = ToolCall("music_inspect", {"piece": piece_id} if piece_id else {})
    step = Step("explain", tuple(request.clauses), (call,))
    piece, outline = state.load_piece(piece_id), state.load_outline(piece_id)
    if piece is None:
        yield step
        return
    answers, needs_description = [], False
    # In a question, "it" is the piece; only "that bit" or "there" refers back.
    antecedent = Antecedent() if piece_id else Antecedent(state.focus.position)
    for clause in request.instructions:
        is_about_choice = clause.intent == "ask_why" and re.search(_ABOUT_CHOICE, clause.source)
        if not is_question(clause.source) and clause.confidence < _MIN_UNMARKED_CONFIDENCE:
            step = replace(step, unmet=(*step.unmet, Unmet(text=clause.text, reason=_AS_QUESTION)))
        if clause.intent == "ask_advice":
            answers.append(_ADVICE)
        elif (
            clause.intent not in ANSWERED_INTENTS
            or clause.confidence < _MIN_ANSWER_CONFIDENCE
            or is_about_choice
        ):
            needs_description = True
        else:
            try:
                edit = resolve_edit(clause, outline, antecedent)
                answers.append(answer_question(edit, piece))
                step = replace(step, focus=advance_antecedent(edit, Antecedent()))
            except UnmetError:
                needs_description = True
            except DescantError as error:  # "There is no section 'bridge'" answers the question.
                answers.append(str(error))
    text = " ".join(dict.fromkeys(answers))
    yield replace(step, remark=text) if needs_description else replace(step, reply=text)


def plan_version_list(
    request: Request, _state: DialogueState, piece_id: str | None
) -> Iterator[Step]:
    arguments = {"action": "list"} | ({"piece": piece_id} if piece_id else {})
    yield Step("explain", tuple(request.clauses), (ToolCall("music_versions", arguments),))


def plan_taste(request: Request, state: DialogueState, _piece_id: str | None) -> Iterator[Step]:
    clauses, text = tuple(request.clauses), request.text
    if request.kind == "show_taste":
        yield Step("taste", clauses, (ToolCall("ump_lookup", {}),))
    elif request.kind == "erase_taste" and not has_erasure_exception(text):
        option = Option("yes", (ToolCall("ump_update", {"forget_all": True}),))
        yield Step("taste", clauses, question=Question("erase", _ERASE_QUESTION, (option,)))
    elif request.kind == "recommend" or is_search(text):
        yield Step("recommend", clauses, (ToolCall("music_recommend", {"text": text}),))
    else:
        update = parse_taste_statement(text, state.has_piece)
        yield Step("taste", clauses, (ToolCall("ump_update", build_arguments(update)),))


def plan_fixed_reply(
    request: Request, state: DialogueState, _piece_id: str | None
) -> Iterator[Step]:
    topic = request.instructions[0].intent
    if topic == "other" and not state.is_local:
        raise UnmetError(_NOT_UNDERSTOOD)
    if topic == "other":
        raise UnmetError(f"{_NOT_UNDERSTOOD} {_LOCAL_HINTS[topic]}")
    sentences = [load_prompt("help") if topic == "help" else _REPLIES[topic]]
    if state.is_local and topic in _LOCAL_HINTS:
        sentences.append(_LOCAL_HINTS[topic])
    if topic == "library":
        listing = format_pieces(state.pieces, state, "and") or "no pieces"
        sentences.insert(0, f"This conversation has {listing}.")
    yield Step(
        "taste" if topic == "import" else "other",
        tuple(request.clauses),
        remark=" ".join(sentences),
    )


def plan_acknowledgement(
    request: Request, state: DialogueState, _piece_id: str | None
) -> Iterator[Step]:
    """Reply to a message that has only remarks."""
    clause_intents = {clause.intent for clause in request.clauses}
    confidence = max(clause.confidence for clause in request.clauses)
    is_doubtful = any(map(is_doubtful_statement, request.clauses)) or (
        clause_intents == {"remark"} and re.search(_REQUEST_CUE, request.text)
    )
    if confidence < _MIN_REMARK_CONFIDENCE or is_doubtful:
        raise UnmetError(_NOT_UNDERSTOOD)
    if clause_intents == {"thanks"}:
        remark = _REPLIES["thanks"]
    elif not state.has_piece:
        remark = "Noted. Describe the music that you would like, and I will compose it."
    elif clause_intents & {"keep", "forbid"}:
        remark = "All right, I have changed nothing."
    else:
        remark = "Noted. I have changed nothing; tell me if something should change."
    yield Step("other", tuple(request.clauses), remark=remark)
