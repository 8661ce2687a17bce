"""The built-in interpreter: from a message and the dialogue state to the steps that answer it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from descant.agent.interpreter import amending, composing, exporting, informing
from descant.agent.interpreter.choices import build_verification_question
from descant.agent.interpreter.coreference import (
    MAX_LISTED_PIECES,
    format_pieces,
    resolve_reference,
)
from descant.agent.interpreter.interpretation import (
    TOOL_INTENTS,
    CoarseIntent,
    Option,
    Question,
    Step,
    ToolCall,
    build_arguments,
)
from descant.agent.interpreter.requests import Request, group_clauses
from descant.agent.interpreter.revision import revise_clauses
from descant.agent.interpreter.state import DialogueState
from descant.errors import DescantError
from descant.nlu import intents
from descant.nlu.clauses import (
    MIN_CONFIDENCE,
    MIN_UNCONFIRMED_CONFIDENCE,
    Clause,
    ParsedMessage,
    parse_message,
)
from descant.nlu.commands import find_command
from descant.nlu.edits.accounting import is_doubtful_statement
from descant.nlu.edits.edit import build_operation
from descant.nlu.errors import NOT_UNDERSTOOD, UnmetError
from descant.nlu.glossary import translate_terms
from descant.nlu.mentions import find_mentions
from descant.nlu.part_names import compile_part_pattern, parse_part_names
from descant.nlu.references import find_version_number, parse_piece_reference
from descant.nlu.short_answers import (
    find_choice_index,
    is_affirmation,
    is_noun_phrase,
    is_refusal,
    parse_correction,
    remove_filler,
)
from descant.nlu.tastes import find_taste_command, format_as_description, parse_taste_statement
from descant.tools.generate.command import COMMAND, convert_attributes, parse_command
from descant.unmet import Unmet

type Planner = Callable[[Request, DialogueState, str | None], Iterator[Step]]

#: Each kind of request, with its planner, its coarse intent and how a guess at it is worded.
_KINDS: dict[str, tuple[Planner, CoarseIntent, str]] = {
    "generate": (composing.plan_new_piece, "generate", "a new piece"),
    "like_this": (composing.plan_new_piece, "generate", "a new piece in this style"),
    "another": (composing.plan_further_takes, "generate", "another piece like this one"),
    "amend": (amending.plan_amendment, "amend", "this piece changed"),
    "follow_up": (amending.plan_follow_up, "amend", "the last change adjusted"),
    "continue": (amending.plan_continuation, "continue", "this piece continued"),
    "navigate": (amending.plan_navigation, "undo", "another version of this piece"),
    "reopen": (amending.plan_navigation, "undo", "an earlier piece"),
    "versions": (informing.plan_version_list, "explain", "a list of its versions"),
    "question": (informing.plan_answers, "explain", "this piece described"),
    "export": (exporting.plan_export, "export", "this piece as a file"),
    "player": (exporting.plan_playback, "export", "to hear it"),
    "recommend": (informing.plan_taste, "recommend", "recommendations"),
    "taste": (informing.plan_taste, "taste", "your taste noted"),
    "show_taste": (informing.plan_taste, "taste", "your taste shown"),
    "erase_taste": (informing.plan_taste, "taste", "your taste erased"),
    "topic": (informing.plan_fixed_reply, "other", ""),
    "statement": (informing.plan_acknowledgement, "other", ""),
}
#: Kinds that are asked about when their intent is uncertain. An amendment asks clause by clause.
_CONSEQUENTIAL_KINDS = {
    "generate",
    "like_this",
    "another",
    "follow_up",
    "continue",
    "navigate",
    "export",
    "taste",
}
#: Kinds that leave the open version in the history, so that a doubtful one can be taken back.
_REVERSIBLE_KINDS = {
    "amend",
    "follow_up",
    "continue",
    "navigate",
    "generate",
    "another",
    "like_this",
}
_KINDS_WITHOUT_PIECE = {
    "generate",
    "like_this",
    "another",
    "recommend",
    "taste",
    "show_taste",
    "erase_taste",
    "topic",
    "statement",
}
#: For a request that costs nothing if it is wrong.
_MIN_HARMLESS_CONFIDENCE = 0.3
_MAX_SHORT_ANSWER_WORDS = 8
_ENGLISH_ONLY = "I read only English."


def interpret_message(message: str, state: DialogueState) -> list[Step]:
    """Plan every step of `message` without running any."""
    return list(iterate_steps(message, state))


def iterate_steps(message: str, state: DialogueState) -> Iterator[Step]:
    """Yield the steps of `message`. Each is planned after the caller has run the one before."""
    message = message.replace("’", "'").strip()
    if step := _plan_command(message):
        yield step
    elif (steps := _plan_answer(message, state)) is not None:
        yield from steps
    elif step := _plan_correction(message, state):
        yield step
    elif (parsed := parse_message(message, state.has_piece)).is_foreign:
        yield _plan_translation(parsed, state)
    else:
        yield from _plan_clauses(parsed.clauses, state)


def _plan_command(message: str) -> Step | None:
    if update := find_taste_command(message):
        return Step("taste", calls=(ToolCall("ump_update", build_arguments(update)),))
    if not (command := find_command(message)):
        return None
    if command.generate_line is not None:
        return Step("generate", calls=(ToolCall(COMMAND, parse_command(command.generate_line)),))
    if command.attributes:
        return Step(
            "generate", calls=(ToolCall(COMMAND, convert_attributes(command.attributes.items())),)
        )
    if command.piece_to_inspect:
        return Step(
            "explain", calls=(ToolCall("music_inspect", {"piece": command.piece_to_inspect}),)
        )
    return Step("recommend", calls=(ToolCall("query_to_graph", {"text": command.tag_query}),))


def _plan_clauses(
    clauses: Sequence[Clause], state: DialogueState, chosen_piece_id: str | None = None
) -> Iterator[Step]:
    requests = group_clauses(revise_clauses(clauses, state), state.has_piece)
    for index, request in enumerate(requests):
        if (
            index
            and requests[index - 1].kind == "taste"
            and request.kind in ("generate", "recommend")
        ):
            request = _prepend_taste(request, requests[index - 1], state)
        try:
            piece_id = chosen_piece_id if request.piece_text or request.kind == "reopen" else None
            if piece_id:
                chosen_piece_id = None
            elif request.piece_text or request.kind == "reopen":
                waiting = tuple(clause for later in requests[index:] for clause in later.clauses)
                if isinstance(choice := _resolve_piece(request, waiting, state), Step):
                    yield choice
                    return
                piece_id = choice
            yield from _plan_request(request, state, piece_id, len(requests) == 1)
            if unmet_items := _list_doubtful_statements(request):
                yield Step(_KINDS[request.kind][1], unmet=unmet_items)
        except DescantError as error:
            unmet = Unmet(text=request.text, reason=str(error))
            yield Step(_KINDS[request.kind][1], tuple(request.clauses), unmet=(unmet,))
        if _KINDS[request.kind][1] == "generate":
            state = replace(state, has_initial_piece=True)


def _prepend_taste(request: Request, taste_request: Request, state: DialogueState) -> Request:
    """Let "I love jazz, make me something" bear on the piece as well as on the stored taste."""
    try:
        text = format_as_description(parse_taste_statement(taste_request.text, state.has_piece))
    except UnmetError:
        return request
    first, *others = request.clauses
    taste_clause = Clause(f"{text}. " if text else "", "remark", 1)
    is_plain = not first.slots
    first = replace(first, source=first.text) if is_plain else first
    return replace(request, clauses=[taste_clause, first, *others])


def _resolve_piece(
    request: Request, waiting: tuple[Clause, ...], state: DialogueState
) -> str | Step | None:
    """Return the id of the piece that `request` names, None for the open one, or a question."""
    reference = parse_piece_reference(request.piece_text or request.text)
    matches = resolve_reference(reference, state)
    if len(state.pieces) < 2 and not matches:
        return reference.piece_id
    if len(matches) == 1:
        return matches[0].piece_id
    candidates = (matches or list(state.pieces))[-MAX_LISTED_PIECES:]
    options = tuple(Option(piece.quoted_title, piece_id=piece.piece_id) for piece in candidates)
    question = Question(
        "piece", f"Which piece do you mean: {format_pieces(candidates, state)}?", options, waiting
    )
    return Step(_KINDS[request.kind][1], tuple(request.clauses), question=question)


def _list_doubtful_statements(request: Request) -> tuple[Unmet, ...]:
    """List the remarks that may be instructions, where the planner reads no remarks itself."""
    if request.kind in ("amend", "statement") or _KINDS[request.kind][1] == "generate":
        return ()
    return tuple(
        Unmet(text=clause.text, reason=NOT_UNDERSTOOD)
        for clause in request.clauses
        if clause.intent in intents.STATEMENTS and is_doubtful_statement(clause)
    )


def _plan_request(
    request: Request, state: DialogueState, piece_id: str | None, is_only_request: bool
) -> Iterator[Step]:
    planner, intent, guess = _KINDS[request.kind]
    if (
        state.caller
        and not state.has_piece
        and not piece_id
        and request.kind not in _KINDS_WITHOUT_PIECE
    ):
        raise UnmetError("There is no piece yet; ask for one first.")
    piece = state.find_piece(piece_id) if piece_id else None
    is_switch = piece_id is not None and piece_id != state.open_piece_id
    if piece and (request.kind == "reopen" or (request.kind == "navigate" and is_switch)):
        number = find_version_number(request.text) or piece.entry.version
        call = ToolCall("music_versions", {"piece": piece.piece_id, "version": number})
        reply = f"{piece.quoted_title} is open, at version {number}."
        yield Step("undo", tuple(request.clauses), (call,), reply=reply)
        return
    steps = planner(request, state, piece_id if is_switch else None)
    confidence = max((clause.confidence for clause in request.instructions), default=1)
    is_harmless = is_only_request and (not state.has_piece or request.kind == "export")
    threshold = _MIN_HARMLESS_CONFIDENCE if is_harmless else MIN_CONFIDENCE
    if request.kind in _CONSEQUENTIAL_KINDS and confidence < threshold:
        step = next(steps)
        text = f"I am not sure that I understood “{request.text}”. Do you want {guess}?"
        question = Question("confirm", text, (Option("yes", step.calls),), step.clauses)
        yield replace(step, calls=(), question=question) if step.calls else step
        return
    # Of the clauses that describe a new piece, it is enough that one is sure.
    doubtful_clauses = [
        clause
        for clause in request.instructions
        if (confidence if intent == "generate" else clause.confidence) < MIN_UNCONFIRMED_CONFIDENCE
    ]
    version = state.find_version(piece_id)
    if request.kind in _REVERSIBLE_KINDS and doubtful_clauses and version:
        reversal = ToolCall(
            "music_versions", {"piece": version.piece_id, "version": version.number}
        )
        steps = _ask_after_last_call(steps, build_verification_question(doubtful_clauses, reversal))
    for index, step in enumerate(steps):
        is_announced = piece and is_switch and not index and intent != "generate"
        yield (
            replace(step, remark=f"Taking {piece.quoted_title}. {step.remark}".strip())
            if piece and is_announced
            else step
        )


def _ask_after_last_call(steps: Iterator[Step], question: Question) -> Iterator[Step]:
    """Follow `steps` with `question`, unless they made no call or have asked one of their own."""
    has_calls = has_question = False
    for step in steps:
        has_calls |= bool(step.calls)
        has_question |= step.question is not None
        yield step
    if has_calls and not has_question:
        yield Step("other", question=question)


def _plan_answer(message: str, state: DialogueState) -> Iterator[Step] | None:
    """Plan `message` as the answer to the pending question, if it is one."""
    if not (question := state.pending_question):
        return None
    if question.kind == "verify":
        if is_refusal(message):
            return iter([Step("undo", question.clauses, question.options[0].calls)])
        return iter([Step("other", remark="Good.")]) if is_affirmation(message) else None
    if is_refusal(message):
        return iter([Step("other", remark="All right, I have left everything as it is.")])
    is_short = len(message.split()) <= _MAX_SHORT_ANSWER_WORDS
    calls: tuple[ToolCall, ...] = ()
    if question.kind in ("confirm", "erase") and is_affirmation(message, question.kind == "erase"):
        calls = question.options[0].calls
    elif question.kind == "choice":
        calls = _find_chosen_calls(message, question, state)
    elif question.kind == "piece" and is_short:
        matches = resolve_reference(parse_piece_reference(remove_filler(message)), state)
        clause_intents = {clause.intent for clause in parse_message(message, True).clauses}
        is_instruction = clause_intents & (intents.EDITS | intents.QUESTIONS | intents.EXPORTS)
        if len(matches) == 1 and (not is_instruction or is_noun_phrase(message)):
            return _plan_clauses(question.clauses, state, matches[0].piece_id)
    elif question.kind == "describe" and is_short and _is_description(message):
        descriptions = {question.options[0].label: find_mentions(message)}
        calls = (ToolCall("ump_update", {"describe": descriptions}),)
    return iter([Step(TOOL_INTENTS[calls[0].tool], question.clauses, calls)]) if calls else None


def _is_description(message: str) -> bool:
    """Test for words such as "they are indie folk", which name genres and ask for nothing."""
    words = set(message.lower().split())
    return bool(find_mentions(message)) and words.isdisjoint(
        {"i", "make", "write", "compose", "play", "give", "recommend", "forget", "me"}
    )


def _find_chosen_calls(
    message: str, question: Question, state: DialogueState
) -> tuple[ToolCall, ...]:
    text = remove_filler(message).lower()
    for option in question.options:
        keywords = [form.lower() for word in option.keywords for form in (word, f"the {word}")]
        if message.lower().strip(" .") == option.label.lower() or text in keywords:
            return option.calls
    if (index := find_choice_index(message, len(question.options))) is not None:
        return question.options[index].calls
    own_names = state.load_outline().part_names
    if compile_part_pattern(own_names).fullmatch(text.removeprefix("the ")):
        # A part's name answers the question, though it does not say how that part should change.
        template = question.options[0].calls[0].args["operations"][0]
        op = template["op"] if question.options[0].keywords else "rewrite"
        operation = build_operation(
            template | {"op": op, "parts": parse_part_names(text, own_names)}
        )
        return (amending.build_amend_call([operation]),)
    return ()


def _plan_correction(message: str, state: DialogueState) -> Step | None:
    """Plan a few words, such as "ok, 120 then", that correct a request just refused."""
    last_calls = state.turns[-1].tool_calls if state.turns else ()
    if not last_calls or last_calls[-1].tool != COMMAND or last_calls[-1].error is None:
        return None
    if not (controls := parse_correction(message)):
        return None
    arguments = composing.override_controls(last_calls[-1].arguments, controls)
    return Step("generate", calls=(ToolCall(COMMAND, arguments),))


def _plan_translation(parsed: ParsedMessage, state: DialogueState) -> Step:
    """Plan a guess at a message in another language, which waits for the user to agree."""
    gloss = translate_terms(parsed.text)
    intent = max(parsed.clauses, key=lambda clause: len(clause.source)).intent
    clauses: Sequence[Clause] = [Clause(gloss, intent, 1)]
    if intent in intents.EDITS | intents.COMPLAINTS | intents.FAILURES:
        edits = [replace(clause, confidence=1) for clause in parse_message(gloss, True).clauses]
        clauses = [clause for clause in edits if clause.intent in intents.EDITS] or [
            Clause(gloss, "unknown", 1)
        ]
    elif intent in intents.QUESTIONS:
        clauses = [Clause(gloss, "describe", 1)]
    steps = list(_plan_clauses(clauses, state))
    calls = tuple(call for step in steps for call in step.calls)
    hint = " DESCANT_LLM sets a language model, for other languages." if state.is_local else ""
    remark = _ENGLISH_ONLY + hint
    if not calls:
        return Step(
            steps[0].intent, parsed.clauses, unmet=(Unmet(text=parsed.text, reason=remark),)
        )
    guess = _KINDS[group_clauses(clauses, state.has_piece)[0].kind][2]
    text = f"Do you want {guess} (“{gloss}”)?" if gloss else f"Do you want {guess}?"
    return Step(
        steps[0].intent,
        tuple(clauses),
        remark=remark,
        question=Question("confirm", text, (Option("yes", calls),)),
    )
