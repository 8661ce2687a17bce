"""Parsing of a request to continue a piece."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from descant.nlu.amounts import find_length, normalize_slot, parse_numbers
from descant.nlu.clauses import Clause
from descant.nlu.edits.slot_repair import PLACE_PRONOUN
from descant.nlu.errors import build_parse_error
from descant.nlu.intents import STATEMENTS
from descant.nlu.outline import PieceOutline
from descant.nlu.part_names import parse_new_instruments, parse_part_names
from descant.nlu.position_parser import build_section_pattern, parse_destination
from descant.score.graph import SECTION_KIND_BY_WORD, infer_section_kind

#: Unscoped clauses that describe the new bars, as in "8 more bars, with no drums".
_MODIFIER_INTENTS = ("add_part", "remove", "set_key", "set_length")


@dataclass(frozen=True)
class Continuation:
    """The arguments of `music_continue`."""

    bars: int | None = None
    seconds: float | None = None
    section: str | None = None
    after: str | None = None
    before: str | None = None
    instruments: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    key: str | None = None


def is_continuation_modifier(clause: Clause) -> bool:
    is_separate = re.match(r"(?i)\W*(?:and )?(?:then|also)\b", clause.source) or (
        clause.intent == "set_length" and not re.match(r"\d", normalize_slot(clause.text))
    )
    position_text = re.sub(rf".*(?:{PLACE_PRONOUN})", "", clause.get_slot("place"))
    is_modifier = clause.intent in _MODIFIER_INTENTS and not position_text
    return (is_modifier or _is_destination(clause)) and not is_separate


def _is_destination(clause: Clause) -> bool:
    is_positional = clause.intent in ("move", "move_scope", "only_in")
    return is_positional and bool(re.match(r"(?i)(?:right )?(?:after|before) ", clause.text))


def parse_continuation(clauses: Sequence[Clause], outline: PieceOutline) -> Continuation:
    """Parse a `continue` clause and the modifiers that follow it."""
    main = [clause for clause in clauses if clause.intent == "continue"][-1]
    modifiers = [clause for clause in clauses if clause.intent != "continue"]
    lengths = (clause for clause in modifiers if clause.intent == "set_length")
    context = " ".join(
        [main.get_slot("aside"), *(clause.get_slot("value") for clause in modifiers)]
    )
    bars, seconds = _parse_amount(main if main.get_slot("value") else next(lengths, main), context)
    name = normalize_slot(main.get_slot("name"))
    if not name and (
        match := re.search(rf"\ban? (?:\d+[ -]bar )?({build_section_pattern()})\b", main.source)
    ):
        name = match[1]
    section = (name if name in SECTION_KIND_BY_WORD else infer_section_kind(name)) if name else None
    destinations = (clause.text for clause in modifiers if _is_destination(clause))
    text = main.get_slot("to") or next(destinations, "")
    if not text and re.match(r"(?i)(?:after|before|between) ", main.get_slot("place")):
        text = main.get_slot("place")
    is_at_end = re.fullmatch(r"(?i)after|(?:from|on) .*", text)
    destination = parse_destination(text, outline) if text and not is_at_end else {}
    if re.match(r"pre", name) and not destination:
        destination = {"before": "chorus"}
    instruments, without, key = [], [], None
    for clause in (clause for clause in clauses if clause.intent not in STATEMENTS):
        instruments += parse_new_instruments(clause.get_slot("new"), outline.part_names)
    for clause in modifiers:
        if clause.intent == "remove":
            without += parse_part_names(" and ".join(clause.get_slots("part")), outline.part_names)
        elif clause.intent == "set_key":
            key = clause.get_slot("value").removeprefix("in ")
    after = None if destination.get("after") == "end" else destination.get("after")
    return Continuation(
        bars,
        seconds,
        section,
        after,
        destination.get("before"),
        tuple(instruments),
        tuple(without),
        key,
    )


def _parse_amount(clause: Clause, context: str) -> tuple[int | None, float | None]:
    text = clause.get_slot("value")
    if re.search(r"(?i)\ba second (?!of|more|longer)\w", clause.source):  # "A second verse"
        return None, None
    if length := find_length(text or clause.untagged_text):
        return length.bars, length.seconds
    if not text:
        return None, None
    if not (numbers := parse_numbers(text)):
        raise build_parse_error("a length", text)
    # In "it's 40 seconds now, give me another 20", the unit is that of the length so far.
    stated = find_length(context)
    return (None, numbers[-1]) if stated and stated.seconds else (int(numbers[-1]), None)
