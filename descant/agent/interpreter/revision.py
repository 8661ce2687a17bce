"""Revision of the learned intents by what the parser cannot see: grammar and the dialogue state."""

import re
from collections.abc import Sequence
from dataclasses import replace

from descant.agent.interpreter.state import DialogueState
from descant.nlu import intents
from descant.nlu.amounts import find_factor, normalize_slot
from descant.nlu.artists import parse_artists
from descant.nlu.clauses import MIN_CONFIDENCE, Clause
from descant.nlu.edits.controls import convert_description, split_controls
from descant.nlu.edits.scoping import Antecedent
from descant.nlu.lineup import INSTRUMENT
from descant.nlu.negation import is_prohibition
from descant.nlu.position_parser import build_section_pattern
from descant.nlu.scanner import TextScanner
from descant.nlu.short_answers import is_retry
from descant.nlu.styles import parse_styles

_MIN_SIDE_REQUEST_CONFIDENCE = 0.8
_MAX_LIST_ITEM_WORDS = 8
#: The confidence of a clause whose grammar contradicts its intent, so that it is asked about.
_CONTRADICTED_CONFIDENCE = 0.2
#: Intents whose instructions may be worded as prohibitions: "don't let it go above D5".
_NEGATIVE_INTENTS = {"limit_range", "enter", "exit", "only_in", "keep", "taste", "erase_taste"}
#: Beside a request to continue, these state the length so far or why it should go on.
_LENGTH_REASONS = {"set_length", "end_gently", "end_cadence", "more"}
_IMPERATIVE_LENGTH = r"(?i)(?:make|cut|trim|set|extend|shorten|end|finish|give|resolve|\d)"
_POLAR_QUESTION = (
    r"(?i)(?:is|are|was|does|did|should (?:i|we)) "
    r"(?!it possible|there (?:a|any) (?:way|chance)).*\?$"
)
#: Messages of one word, which need no model.
_KEYWORD_INTENTS = {
    "stop": "pause", "pause": "pause", "play": "play", "undo": "undo", "redo": "redo",
    "more": "more", "less": "less",
}  # fmt: skip
#: The untagged words of "also in bar 9" or "now the bass too".
_SAME_AGAIN = r"(?:(?:nice|good|ok|great|and|now|also|too|as well|again|same|¦)\W*)+"
_SUGGESTION = r"(?i)(?:\w+,? )?(?:try|maybe|how about|what about) "
_METER_CORRECTION = r"(?i)(?:'s|\bis|\bwas) (?:really|actually) (?:in )?\d"
_KEPT_ASPECT = r"(?i)keep (?:[\w']+ ){1,2}(?:rhythm|pitches|notes)(?: the same)?"
_LABEL_INTENTS = intents.STATEMENTS | {"section", "generate"}
_NO_CHANGE = r"(?i)(?:please )?(?:don'?t|do not) (?:fix|change|edit|do) anything(?: yet)?\W*"
_NEW_PIECE_CUE = (
    r"(?i)\b(?:(?<!no )new|another|fresh|separate|different|next|else|something"
    r"|(?:start|begin) (?:over|again)|from scratch"
    r"|(?:write|make|compose|create|generate|produce|do|need|want|like|get|give|have|build)"
    r"(?: me| us)? (?:an?|some|one|two|three|\d)"
    r"|(?:an?|second|third) (?:[\w-]+ ){0,3}(?:song|piece|track|tune))\b"
)
_LINEUP = rf"(?i)(?<!no )(?<!without ){INSTRUMENT}"
_NEW_SECTION = rf"(?i)\b{build_section_pattern()}"
_OWN_INSTRUMENTS = r"(?i)^(?!.*\b(?:you|can|available)\b).*\binstruments\b"
#: "Try 24 seconds" and "it's 30 seconds now" state the whole length, and add nothing.
_STATED_LENGTH = r"(?:\w+,? )?(?:try|make it|it'?s|it is|how about) \d\S* \w+(?: now| instead)?$"
_REMOVAL = (
    r"(?i)(?:\w+,? )?(?:(?:remove|delete|lose|ditch|drop|get rid of) (?:it|them)"
    r"|take (?:it|them) (?:out|away|off))(?: again| after all)?\W*"
)
_BARE_ADDITION = r"(?i)(?:\w+,? )*(?:add|put) (?:one|some|it)(?: (?:in|then|please|anyway))*\W*"
_INTENSIFIER = r"(?i)(?:(?:a bit|a little|even|much) )?(?:more|stronger|bigger)(?: please)?\W*"
_ANOTHER_ATTEMPT = (
    r"(?i)(?:\w+,? )?(?:(?:try|write|make|do|give me) )?(?:an ?other|a (?:new|different) one)"
    r"(?: one| go| try)?(?: please)?\W*|redo (?:it|that)\W*"
)


def revise_clauses(clauses: Sequence[Clause], state: DialogueState) -> list[Clause]:
    revised: list[Clause] = []
    focus = state.focus
    for clause in clauses:
        clause = _revise_by_grammar(clause, clauses)
        if revised and revised[-1].intent not in intents.STATEMENTS:
            clause = _revise_by_previous_clause(clause, revised[-1])
        revised.append(_revise_by_last_turn(clause, state, focus))
    if state.has_piece and not _asks_for_new_piece(revised):
        revised = _join_fragments(revised)
        revised = [edit for clause in revised for edit in _convert_to_edits(clause, revised)]
    return [
        replace(clause, intent="remark", confidence=1, alternatives=())
        if _is_redundant(clause, revised[:index], revised[index + 1 :])
        else clause
        for index, clause in enumerate(revised)
    ]


def _set_intent(clause: Clause, intent: str) -> Clause:
    return replace(clause, intent=intent, confidence=1, alternatives=())


def _revise_by_grammar(clause: Clause, clauses: Sequence[Clause]) -> Clause:
    if len(clauses) == 1 and (intent := _KEYWORD_INTENTS.get(clause.text.lower().strip("!"))):
        return _set_intent(clause, intent)
    is_action = clause.intent in intents.EDITS | intents.NAVIGATION | intents.EXPORTS | {"continue"}
    if is_action and clause.intent not in _NEGATIVE_INTENTS and is_prohibition(clause.text):
        return _set_intent(clause, "forbid")
    is_forbidden = any(re.fullmatch(_NO_CHANGE, other.text) for other in clauses)
    is_forbidden &= not re.search(r"(?i)\b(?:just|only|but|except)\b", clause.source)
    is_asked = re.match(_POLAR_QUESTION, clause.text)
    if clause.intent in intents.EDITS and (is_asked or is_forbidden) and "why" not in clause.text:
        return replace(clause, confidence=_CONTRADICTED_CONFIDENCE)
    if is_action and re.match(r"(?i)why (?!not|don'?t)[^,.?]*\W*$", clause.text):
        return _set_intent(clause, "ask_why")
    if clause.intent in ("drop", "move") and re.match(
        r"(?i)(?:skip|jump) (?:\w+ )?to\b", clause.text
    ):
        return _set_intent(clause, "play")
    if clause.intent == "rewrite" and re.fullmatch(_KEPT_ASPECT, clause.text):
        return _set_intent(clause, "keep")
    has_edit = any(other.intent in intents.EDITS for other in clauses)
    if clause.intent == "play" and has_edit and re.match(r"(?i)go (?:back )?to ", clause.text):
        return _set_intent(clause, "complaint")  # It only names the bars for the edit.
    if clause.intent == "set_meter" and re.search(_METER_CORRECTION, clause.source):
        return _set_intent(clause, "set_bar_lines")
    is_rejected_format = clauses[0].intent == "export" and re.match(r"(?i)not ", clauses[0].text)
    if clause.intent in ("play", "remark") and is_rejected_format and "play" not in clause.source:
        return _set_intent(clause, "export")  # "Not the MIDI, the actual sound"
    if clause.intent == "export" and clause is not clauses[0] and clause.source.startswith(" for "):
        return _set_intent(clause, "remark")  # It states a purpose.
    value = clause.get_slot("value")
    is_total = re.search(r"\bto (?:about |exactly )?\d", normalize_slot(clause.source))
    if clause.intent == "longer" and not clause.get_slot("place"):
        return clause if is_total or find_factor(value) else replace(clause, intent="continue")
    if clause.intent == "continue" and value and not re.search(_NEW_SECTION, clause.source):
        is_stated = re.match(_STATED_LENGTH, normalize_slot(clause.text))
        return replace(clause, intent="set_length") if is_total or is_stated else clause
    # A reason, such as "my husband wants to sing along", resembles a statement of taste.
    is_doubtful = clause.confidence < _MIN_SIDE_REQUEST_CONFIDENCE
    if clause.intent == "taste" and re.search(r"(?i)\byou (?:like|want|prefer)", clause.source):
        is_described = any(other.intent == "generate" for other in clauses)
        return _set_intent(clause, "generate") if is_described else clause
    if clause.intent == "taste" and is_doubtful and _has_sure_request(clauses):
        return _set_intent(clause, "remark")
    return clause


def _has_sure_request(clauses: Sequence[Clause]) -> bool:
    return any(
        clause.confidence >= _MIN_SIDE_REQUEST_CONFIDENCE
        and clause.intent not in intents.STATEMENTS | intents.NEW_PIECES | intents.TOPICS
        for clause in clauses
    )


def _revise_by_previous_clause(clause: Clause, previous: Clause) -> Clause:
    text = clause.text
    if re.fullmatch(_REMOVAL, text):
        return _set_intent(clause, "remove")
    is_list_item = len(text.split()) <= _MAX_LIST_ITEM_WORDS and not re.search(_NEW_PIECE_CUE, text)
    if (
        previous.intent == "taste"
        and clause.intent == "generate"
        and is_list_item
        and not re.search(r"(?i)^(?:an?|some) | me |\d", text)
    ):
        return _set_intent(clause, "taste")  # "I prefer slow, moody music"
    has_scope = previous.get_slot("part") or previous.get_slot("place")
    is_rejected = has_scope and previous.intent in intents.COMPLAINTS | {"rewrite"}
    if is_rejected and re.fullmatch(_ANOTHER_ATTEMPT, text):
        return replace(_set_intent(clause, "rewrite"), slots=())
    return clause


def _revise_by_last_turn(clause: Clause, state: DialogueState, focus: Antecedent) -> Clause:
    """Resolve the short clauses that mean something else after a change or a question."""
    text, intent, last_tool = clause.text, clause.intent, state.last_tool
    has_changed = last_tool in ("music_amend", "music_continue")
    if re.fullmatch(_REMOVAL, text) and (focus.parts or not state.caller):
        return _set_intent(clause, "remove")
    if intent in ("another", "retry") and is_retry(text):
        return _set_intent(clause, "retry" if has_changed else "another")
    if intent == "more" and not (has_changed or focus.intent):
        return _set_intent(clause, "continue")
    if intent == "help" and state.has_piece and re.search(_OWN_INSTRUMENTS, text):
        return _set_intent(clause, "ask_parts")
    if last_tool == "music_amend":
        return _revise_after_amendment(clause, focus)
    if focus.intent == "ask_has_part" and re.fullmatch(_BARE_ADDITION, text):
        return replace(_set_intent(clause, "add_part"), slots=())
    has_bare_number = normalize_slot(clause.get_slot("value")).isdigit()
    if focus.intent == "ask_tempo" and intent in ("continue", "shorter") and has_bare_number:
        return replace(clause, intent="faster" if intent == "continue" else "slower")
    is_about_chord = focus.intent == "ask_chords" and focus.position
    if is_about_chord and intent == "set_key" and not re.search(r"(?i)\b(?:key|in)\b", text):
        return _set_intent(clause, "set_chords")
    return clause


def _revise_after_amendment(clause: Clause, focus: Antecedent) -> Clause:
    text, intent = clause.text, clause.intent
    has_only_scope = clause.slots and all(slot.name in ("place", "part") for slot in clause.slots)
    is_doubtful = clause.confidence < _MIN_SIDE_REQUEST_CONFIDENCE
    if is_doubtful and has_only_scope and re.fullmatch(_SAME_AGAIN, clause.untagged_text):
        return _set_intent(clause, "same_for")
    if intent == "another" and re.search(r"(?i)\b(?:at|in|on) (?:bar )?\d[\d:.]*\W*$", text):
        return _set_intent(clause, "same_for")
    if intent == "another" and focus.intent == "rewrite" and re.fullmatch(_ANOTHER_ATTEMPT, text):
        return _set_intent(clause, "retry")
    if focus.intent.startswith("fade") and re.fullmatch(_INTENSIFIER, text):
        return _set_intent(clause, "more")
    if focus.intent == "set_instrument" and intent == "add_part" and re.match(_SUGGESTION, text):
        return replace(clause, intent="set_instrument")
    return clause


def _join_fragments(clauses: Sequence[Clause]) -> list[Clause]:
    """Join a clause to the label, the export or the source piece that it completes."""
    joined: list[Clause] = []
    for clause in clauses:
        previous = joined[-1].intent if joined else ""
        is_value = clause.source.startswith(":") and clause.intent in ("set_chords", "set_notes")
        is_format = clause.intent == "export" and not clause.has_conjunction
        lacks_source = clause.intent == "copy" and not (
            clause.get_slot("piece") or clause.get_slot("from")
        )
        if (
            (is_value and previous in _LABEL_INTENTS)
            or (is_format and previous == "export")
            or (lacks_source and previous == "reopen")
        ):
            whole = joined.pop().concatenate(clause)
            clause = replace(clause, source=whole.source, slots=whole.slots)
        joined.append(clause)
    return joined


def _asks_for_new_piece(clauses: Sequence[Clause]) -> bool:
    """Test whether a message that comes with a piece open has evidence of asking for another."""
    instructions = [clause for clause in clauses if clause.intent not in intents.STATEMENTS]
    for clause in instructions:
        if clause.intent in ("another", "like_this"):
            return True
        if clause.intent != "generate":
            continue
        follows_edit = instructions[0].intent in intents.EDITS | intents.COMPLAINTS
        if follows_edit and instructions[0].intent != "set_notes":
            if re.search(_NEW_PIECE_CUE, clause.source.replace("something", "")):
                return True
            continue
        styles = parse_styles(clause.text)
        has_style = (
            styles.tags or styles.presets or parse_artists(TextScanner(clause.text), False)[0]
        )
        is_all_description = all(other.intent == "generate" for other in instructions)
        has_lineup = is_all_description and re.search(_LINEUP, clause.source)
        if has_style or has_lineup or re.search(_NEW_PIECE_CUE, clause.source):
            return True
    return False


def _convert_to_edits(clause: Clause, clauses: Sequence[Clause]) -> list[Clause]:
    if clause.intent not in ("generate", "section"):
        return split_controls(clause)
    edits = split_controls(clause) if clause.intent == "section" else convert_description(clause)
    if edits and edits != [clause]:
        return edits
    if any(other.intent not in intents.STATEMENTS | intents.NEW_PIECES for other in clauses):
        return [_set_intent(clause, "unknown" if re.search(r"\d", clause.source) else "remark")]
    return [replace(clause, confidence=min(clause.confidence, _CONTRADICTED_CONFIDENCE))]


def _is_redundant(clause: Clause, earlier: Sequence[Clause], later: Sequence[Clause]) -> bool:
    """Test for a clause that only leads up to the next one, or only repeats the previous one."""
    previous = earlier[-1].intent if earlier else ""
    following = later[0].intent if later and later[0].confidence >= MIN_CONFIDENCE else ""
    if clause.intent == "complaint":
        return following in intents.FOLLOW_UPS | intents.NAVIGATION | intents.NEW_PIECES
    if clause.intent in _LENGTH_REASONS and "continue" in (previous, following):
        return not re.match(_IMPERATIVE_LENGTH, clause.text)
    if clause.intent in ("continue", "shorter") and following in ("set_length", "cut_down"):
        return not clause.slots
    if clause.intent.startswith("set_") and following == clause.intent != "set_instrument":
        return not clause.get_slot("value")  # "140 is too much, try 125"
    if clause.intent in ("more", "less", "retry"):
        is_opinion = clause.intent == "less" and following in intents.EDITS | intents.NAVIGATION
        return following == clause.intent or is_opinion
    if clause.intent == "undo" and not clause.slots:
        is_further_step = re.search(r"(?i)\b(?:again|then|another|more)\b", clause.source)
        is_repeated = previous in ("go_to_version", "reopen", "undo") and not is_further_step
        return is_repeated or following == "go_to_version"
    return False
