"""Resolution of a clause's scope: from its own slots, or from what its pronouns refer to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from descant.nlu import intents
from descant.nlu.amounts import normalize_slot
from descant.nlu.clauses import Clause
from descant.nlu.edits.edit import Edit
from descant.nlu.edits.slot_repair import PLACE_PRONOUN, repair_slots
from descant.nlu.errors import UnmetError
from descant.nlu.outline import PieceOutline
from descant.nlu.part_names import parse_part_names
from descant.nlu.position_parser import PositionParser, parse_position
from descant.nlu.positions import Position, format_bar_spans, resolve_bar_spans
from descant.nlu.slots import Slot
from descant.score.edits.operations import Operation
from descant.score.edits.vocabulary import ROLE_WORDS

#: Changes that, after "add a cello", are meant for the cello when they say "it".
_PART_INTENTS = intents.PATTERNS | {
    "louder", "softer", "simpler", "busier", "remove", "set_instrument", "pan", "staccato",
    "legato", "accent", "more_reverb", "less_reverb", "set_volume", "set_velocity", "mute", "enter",
    "exit", "only_in", "limit_range", "double", "higher", "lower", "unmute", "bring_back", "drop",
    "humanise", "quantise", "listen_to_part",
}  # fmt: skip
#: Changes that seldom apply to every part.
_PART_ONLY_INTENTS = intents.PATTERNS | {
    "remove", "set_instrument", "pan", "enter", "exit", "only_in", "staccato", "legato", "unmute",
}  # fmt: skip
#: Changes that never take their parts from another clause.
_BAND_INTENTS = {
    "faster", "slower", "set_tempo", "accelerando", "ritardando", "set_key", "modulate", "major",
    "minor", "longer", "shorter", "set_length", "set_chords", "add_part", "keep_only", "repeat",
}  # fmt: skip
#: Changes that never take any scope from another clause.
_WHOLE_PIECE_INTENTS = {
    "set_meter", "fit_length", "cut_down", "sting", "end_button", "end_cadence", "end_hold",
    "end_gently", "trim_silence", "arrange", "accompany", "earlier_start", "insert_bars",
}  # fmt: skip
#: After one of these on a passage, "it" means that passage.
_FOCUSING_INTENTS = (
    intents.DIRECTIONS
    | intents.COMPLAINTS
    | intents.QUESTIONS
    | {"rewrite", "intense", "set_length", "add_part", "staccato", "legato"}
)
#: Intents that parse their `place` themselves.
_OWN_PLACE_INTENTS = {"enter", "insert_bars", "add_gap"}
_ASPECT_WORDS = {
    "tempo": "tempo|speed|pace|bpm|cadence", "key": "key|mode", "length": "length|duration",
    "meter": "met(?:re|er)|time signature", "mood": "mood|vibe|feel|style",
    "rhythm": "rhythm(?! section| guitar)", "pitch": "notes|pitch(?:es)?",
}  # fmt: skip
_WHOLE_PIECE = r"\b(?:overall|whole|everywhere|throughout|everything|entire|song|piece|track)\b"
_COMPLEMENT = r"\b(?:the rest|the others?|everything else|every(?:one|body) else|elsewhere)\b"
_SINGULAR_PRONOUN = r"(?<!forget )(?<!mind )(?<!scratch )\b(?:it|that)\b(?!')"
_DEMONSTRATIVE = r"\b(?:make|for|to|on|of|in|turn|play|hear|loop|redo|repeat) that\b(?! one| whole)"
#: "The last one", after a change to every chorus.
_ORDINAL_PRONOUN = r"(?i)\b(first|second|third|last|final) one\b"
#: A clause that states a fault, as opposed to giving an instruction.
_SYMPTOM = (
    r"(?i)^(?!.*\b(?:should|make|needs? to|want|can you|could)\b)"
    r".*?(?:\btoo \w|\b(?:is|are|r|sounds?|feels?|seems?|drags|not feeling)\b|\w's \w|\bits \w)"
)
_PLURAL_PRONOUN = r"\b(?:them|those|these|they)\b"
#: An elliptical clause, such as "and a bit busier", starts with no verb.
_ELLIPSIS = (
    r"(?:¦ |maybe |even |then )*(?:\w+er|more|less|staccato|legato|down|up|no|with|without|in)\b"
    r"|¦(?: ¦)*$"
)


@dataclass(frozen=True)
class Antecedent:
    """The scope of the preceding change, for a pronoun or an ellipsis to refer to."""

    position: Position = Position()  # noqa: RUF009
    parts: tuple[str, ...] = ()
    #: Whether a singular "it" means `parts`, as it does just after they were added.
    is_part_in_focus: bool = False
    #: Whether a singular "it" means `position`, as it does after "the chorus is dull".
    is_position_in_focus: bool = False
    #: Whether the scope holds with no pronoun, as after "in the chorus, ...".
    is_topic: bool = False
    #: The intent of the clause that set the scope, if it is known.
    intent: str = ""


def build_antecedent(operations: Sequence[Operation]) -> Antecedent:
    """Build the antecedent that an earlier turn's `operations` leave."""
    if not operations:
        return Antecedent()
    last = operations[-1]
    position = Position(last.bars, last.section, last.time)
    instruments = getattr(last, "instruments", ())
    # After "add a cello" and "pan it left", "it" is still the cello.
    is_in_focus = bool(instruments) or (last.op == "set_mix" and bool(last.parts))
    return Antecedent(position, instruments or last.parts, is_in_focus, intent=last.op)


def advance_antecedent(edit: Edit, previous: Antecedent) -> Antecedent:
    """Build the antecedent that `edit` leaves for the next clause of its message."""
    clause = edit.clause
    added_parts = parse_part_names(clause.get_slot("new"), ())
    position_text = clause.get_slot("place")
    has_preposition = bool(re.match(r"(?i)(?:in|for|during|at|from|on|over|to)\b", position_text))
    is_label = position_text and re.match(rf"{re.escape(position_text)}[:,]", clause.text)
    is_fronted = bool(is_label) or (has_preposition and clause.text.startswith(position_text))
    is_complaint = clause.intent in intents.COMPLAINTS
    is_removal = clause.intent in ("remove", "drop", "keep_only")
    return Antecedent(
        edit.position,
        tuple(added_parts or edit.parts),
        is_part_in_focus=not is_removal,
        is_position_in_focus=clause.intent in _FOCUSING_INTENTS
        and (not has_preposition or bool(edit.parts) or clause.intent in intents.QUESTIONS),
        is_topic=is_fronted or is_complaint or (previous.is_topic and not position_text),
        intent=clause.intent,
    )


def is_symptom(clause: Clause) -> bool:
    """Test for "the bass is too loud", whose remedy the next clause may name."""
    return bool(re.match(_SYMPTOM, clause.text))


def has_own_scope(clause: Clause) -> bool:
    """Test whether the repaired `clause` names what it applies to, if only as "everything"."""
    is_tagged = any(slot.name in ("part", "place", "piece", "keep") for slot in clause.slots)
    return is_tagged or bool(re.search(f"{_WHOLE_PIECE}|{_COMPLEMENT}", clause.untagged_text))


def find_aspects(text: str) -> list[str]:
    """Find the aspects, such as "tempo", that the lower-case `text` names."""
    return [name for name, words in _ASPECT_WORDS.items() if re.search(rf"\b(?:{words})\b", text)]


def parse_kept_items(texts: Sequence[str], outline: PieceOutline) -> list[str]:
    """Parse `keep` slots as aspects, sections, bars and parts."""
    retained = []
    for text in texts:
        for item in re.split(r",? (?:and|or|nor|&) (?!\d)|, (?!\d)", text):
            if aspects := find_aspects(normalize_slot(item)):
                retained += aspects
            elif position := PositionParser(outline).parse(item):
                spans = resolve_bar_spans(position, outline)
                is_named = position.section and "," not in position.section
                retained += (
                    [position.section or ""]
                    if is_named
                    else [f"bars {format_bar_spans([span])}" for span in spans]
                )
            else:
                retained += parse_part_names(item, outline.part_names)
    # A role that the piece lacks, as in "same chords" for a lone melody, is kept already.
    return [
        name
        for name in retained
        if name not in ROLE_WORDS or outline.find_played_bars([name]) is not None
    ]


def resolve_edit(clause: Clause, outline: PieceOutline, antecedent: Antecedent) -> Edit:
    """Resolve the parts, position and exceptions of `clause`."""
    clause = repair_slots(_resolve_ordinal(clause, antecedent), outline)
    edit = Edit(clause, outline, keep=parse_kept_items(clause.get_slots("keep"), outline))
    edit.parts = parse_part_names(" and ".join(clause.get_slots("part")), outline.part_names)
    if clause.intent not in _OWN_PLACE_INTENTS:
        edit.position = _parse_places(clause.get_slots("place"), outline)
    if clause.intent not in _WHOLE_PIECE_INTENTS:
        _inherit_scope(edit, antecedent)
    return edit


def _resolve_ordinal(clause: Clause, antecedent: Antecedent) -> Clause:
    """Read "the last one" as one of the sections of `antecedent`, if it has several."""
    section = antecedent.position.section or ""
    match = re.search(_ORDINAL_PRONOUN, clause.source)
    if not match or not section.isalpha() or clause.get_slot("from"):
        return clause
    others = [
        slot for slot in clause.slots if slot.end <= match.start() or slot.start >= match.end()
    ]
    slots = [*others, Slot("place", f"{match[1]} {section}", *match.span())]
    return clause.replace_slots(slots)


def _parse_places(texts: Sequence[str], outline: PieceOutline) -> Position:
    """Parse several spans as one phrase if they form one, and else intersect them."""
    if len(texts) < 2:
        return parse_position("".join(texts), outline)
    if texts[1].lower().startswith("note"):  # "The last" (melody) "note"
        return _parse_places([f"{texts[0]} {texts[1]}", *texts[2:]], outline)
    fields: dict[str, object] = {}
    for text in texts:
        position = parse_position(text, outline)
        stated = {name: value for name, value in vars(position).items() if value}
        if stated.keys() & fields.keys():
            return parse_position(" and ".join(texts), outline)
        fields |= stated
    return Position(**fields)  # type: ignore[arg-type]


def _inherit_scope(edit: Edit, antecedent: Antecedent) -> None:
    clause, text = edit.clause, edit.clause.untagged_text
    if re.search(_COMPLEMENT, clause.source, re.I):
        _select_complement(edit, antecedent)
        return
    if re.search(_WHOLE_PIECE, text) or clause.get_slot("piece"):
        return
    is_elliptical = bool(re.match(_ELLIPSIS, text) and clause.has_conjunction)
    has_singular = bool(re.search(_SINGULAR_PRONOUN, text))
    has_plural = bool(re.search(_PLURAL_PRONOUN, text))
    is_replacement = clause.intent == "set_instrument"
    has_subject = bool(edit.parts or (clause.get_slot("new") and not is_replacement))
    if not has_subject and clause.intent not in _BAND_INTENTS:
        # One part can move by an octave, but not to another key.
        is_key_change = clause.intent in ("higher", "lower") and "octave" not in clause.source
        suits_part = clause.intent in _PART_INTENTS and not is_key_change
        needs_part = clause.intent in _PART_ONLY_INTENTS and not edit.position
        is_in_focus = antecedent.is_part_in_focus and (
            is_elliptical
            or (has_singular and suits_part)
            or (antecedent.is_topic and not edit.position)
        )
        if has_plural or is_in_focus or (needs_part and (has_singular or clause.has_conjunction)):
            edit.parts = list(antecedent.parts)
    elif not has_subject and clause.intent == "add_part" and antecedent.intent == "ask_has_part":
        edit.parts = list(antecedent.parts)  # "Is there a sax?" "Add one."
    if edit.position or clause.get_slot("place") or clause.get_slot("to"):
        return
    section = antecedent.position.section or ""
    if section.startswith("before ") and re.match(r"(?i)\W*(?:and )?then\b", clause.source):
        edit.position = Position(section=section.replace("before", "from", 1))
        return
    is_in_focus = antecedent.is_position_in_focus and (has_singular or is_elliptical)
    has_subject &= not (is_in_focus and re.search(r"\b(?:to|in) it\b", text))
    is_demonstrative = re.search(_DEMONSTRATIVE, text) or (
        has_singular and antecedent.intent == "ask_chords" and clause.intent == "set_chords"
    )
    if (pronoun := re.search(PLACE_PRONOUN, text)) and not (antecedent.position or edit.parts):
        if antecedent.parts and re.search("part|added", pronoun[0]):
            edit.parts = list(antecedent.parts)
        elif pronoun[0] != "there" and clause.intent not in intents.COMPLAINTS:
            raise UnmetError(f"I do not know which bars “{pronoun[0]}” means; name them.")
    is_referred_to = pronoun or (
        not has_subject and (has_plural or is_in_focus or is_demonstrative)
    )
    if antecedent.is_topic or (is_referred_to and clause.intent not in ("fade_in", "fade_out")):
        edit.position = antecedent.position


def _select_complement(edit: Edit, antecedent: Antecedent) -> None:
    """Scope "the rest" to what the preceding clause did not name."""
    edit.parts = []
    if antecedent.parts:
        edit.keep += antecedent.parts
        edit.position = edit.position or antecedent.position
    elif antecedent.position:
        spans = resolve_bar_spans(antecedent.position, edit.outline)
        edit.keep += [f"bars {format_bar_spans([span])}" for span in spans]
