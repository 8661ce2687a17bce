"""Correction of a clause's slots by the exact grammars and by the parts that the piece has.

The learned tagger proposes the slots. Here each position grows to the longest span that parses,
each untagged position or part gets a slot, and each slot gets a name that its intent can read.
"""

import re
from dataclasses import replace

from descant.nlu import intents
from descant.nlu.clauses import Clause
from descant.nlu.edits.position_repair import is_position, recover_positions
from descant.nlu.literals import NOTE_SEQUENCE
from descant.nlu.outline import PieceOutline
from descant.nlu.part_names import compile_part_pattern, parse_part_names
from descant.nlu.position_parser import PositionParser, build_section_pattern
from descant.nlu.slots import Slot
from descant.score.drum_names import KIT_PIECE

PLACE_PRONOUN = (
    r"\bthere\b(?!'| is| are| should)|\b(?:that|the same|those) (?:part|bit|stretch|section"
    r"|passage|spot|bars?)\b(?! \d)|\b(?:one|bars|bit|section) (?:that )?you (?:just )?added\b"
    r"|\bthe new (?:bars|bit|section)\b"
)
_DESTINATION = r"(?i) (?:(?:to|at) the (?:very )?(?:end|start|beginning|front)|after|before)\b"
_EXCEPTION = (
    r"(?i)(?:\bexcept(?: for)?|\b(?:everything|everyone|all)(?: else)? but|apart from|other than"
    r"|(?<=\w)(?: but| and|,) (?:leave|spare|not)(?: it| them)?) $"
)
_EMPTY_POSITION = r"(?i)the|in|on|at|of|for|to|up|after all|(?:the )?(?:two|2)(?: halves)?"
_REPORTING_VERB = r"(?i) (?:says|said|thinks|reckons|asked|told|can'?t (?:hit|reach|sing))\b"
#: Words that name a part, but that templates also leave untagged in another sense.
_AMBIGUOUS_PART_WORDS = {
    "chords", "harmony", "drum", "beat", "groove", "pad", "pads", "band", "backing", "tune", "lead",
    "accompaniment", "keys", "voice", "singer", "singing", "tom", "crash", "ride", "countermelody",
    "counter-melody", "counter", "organ", "bells", "vibes", "orchestra", "drummer", "beats",
}  # fmt: skip
_ADDING_INTENTS = {"add_part", "accompany", "arrange"}
#: Intents that read `new` as well as `part`.
_NEW_INSTRUMENT_INTENTS = _ADDING_INTENTS | intents.PATTERNS | {
    "double", "set_instrument", "add_hit", "enter", "bring_back",
}  # fmt: skip
#: Intents whose untagged words do not name a scope.
_LITERAL_INTENTS = {"set_lyrics", "rename_section", "earlier_start"}


def repair_slots(clause: Clause, outline: PieceOutline) -> Clause:
    slots = [_rename_slot(slot, clause) for slot in clause.slots if not _is_empty(slot)]
    clause = _join_modifiers(replace(clause, slots=tuple(slots)), outline)
    clause = _relabel_destination(_recover_literal(clause), outline)
    if clause.intent not in _LITERAL_INTENTS:
        clause = _recover_parts(recover_positions(clause, outline), outline)
    return _assign_instruments(_prefer_kit_piece(clause), outline)


def _join_modifiers(clause: Clause, outline: PieceOutline) -> Clause:
    """Join "light" to "drums", where the tagger took the adjective for a part of its own."""
    slots: list[Slot] = []
    for slot in clause.slots:
        previous = slots[-1] if slots else None
        if (
            previous
            and previous.name == slot.name in ("part", "new")
            and previous.end + 1 == slot.start
            and not compile_part_pattern(outline.part_names).search(previous.text.lower())
        ):
            slots[-1] = Slot(slot.name, f"{previous.text} {slot.text}", previous.start, slot.end)
        else:
            slots.append(slot)
    return replace(clause, slots=tuple(slots))


def _recover_literal(clause: Clause) -> Clause:
    """Give a run of note names one `value` slot, in place of the slots that overlap it."""
    match = re.search(NOTE_SEQUENCE, clause.source)
    if clause.intent != "set_notes" or not match:
        return clause
    start, end = match.span()
    slots = [Slot("value", match[0], start, end)]
    for slot in clause.slots:
        if slot.name == "value" and slot.start <= start and end <= slot.end:
            return clause
        if slot.end <= start or slot.start >= end:
            slots.append(slot)
        elif slot.name != "value" and slot.start < start:
            text = re.sub(r"(?: to| as|:)? *$", "", clause.source[slot.start : start])
            slots.append(replace(slot, text=text, end=slot.start + len(text)))
    return clause.replace_slots(slots)


def _is_empty(slot: Slot) -> bool:
    """Test for a slot that has only a pronoun or a preposition."""
    if slot.name in ("place", "to") and re.fullmatch(_EMPTY_POSITION, slot.text):
        return True
    has_pronoun = re.search(PLACE_PRONOUN, slot.text) and not re.search(r"\d", slot.text)
    return slot.name in ("place", "piece") and bool(has_pronoun)


def _rename_slot(slot: Slot, clause: Clause) -> Slot:
    is_excepted = re.search(_EXCEPTION, clause.source[: slot.start]) or (
        clause.intent not in ("copy", "rewrite", "same_for")
        and re.search(r"(?i)^same $|\w, keep $", clause.source[: slot.start])
        and re.match(r"\W*$|,| (?:just|but) ", clause.source[slot.end :])
    )
    if slot.name in ("part", "place") and is_excepted and clause.intent != "set_instrument":
        return replace(slot, name="keep")
    if slot.name == "place" and clause.intent in ("repeat", "move"):
        edge = re.fullmatch(r"(?i)(start|open|begin|end|finish)(?: with| on)?", slot.text)
        slot = replace(slot, name="to", text=edge[1]) if edge else slot
    prefix = clause.source[: slot.start]
    if slot.name == "value" and re.search(r"(?i)\d.*\b(?:not|instead of|rather than) $", prefix):
        return replace(slot, name="aside")
    if slot.name == "place" and re.search(r"(?i)\b(?:instead of|than) $", prefix):
        return replace(slot, name="aside")
    if slot.name == "keep" and (
        match := re.search(r"(?i)\b(?:up to|until|before|after) $", prefix)
    ):
        return Slot("keep", match[0] + slot.text, match.start(), slot.end)
    if slot.name == "part" and re.match(_REPORTING_VERB, clause.source[slot.end :]):
        return replace(slot, name="aside")
    if slot.name == "place" and slot.text.isdigit() and clause.intent == "set_tempo":
        return replace(slot, name="aside")
    if slot.name in ("to", "from") and clause.intent in intents.PLAYER_COMMANDS:
        return replace(slot, name="place")
    is_target = re.search(r"(?i)\b(?:on|over) (?:this|these) \w+$", clause.source[: slot.end])
    if slot.name == "part" and clause.intent == "copy" and clause.get_slot("piece") and is_target:
        return replace(slot, name="aside")
    if slot.name == "place" and re.fullmatch(
        r"(?i)(?:twice|\w+ times)(?: through| over)?", slot.text
    ):
        return replace(slot, name="value")
    if slot.name == "name" and re.search(build_section_pattern(), slot.text, re.I):
        return replace(slot, name="value" if clause.intent == "rename_section" else "place")
    if slot.name == "new" and clause.intent not in _NEW_INSTRUMENT_INTENTS:
        return replace(slot, name="part")
    return slot


def _relabel_destination(clause: Clause, outline: PieceOutline) -> Clause:
    """Tell the source from the destination, where both spans have the same slot."""
    if clause.intent == "copy" and not clause.get_slot("piece"):
        return _relabel_copy(clause, outline)
    spans = [slot for slot in clause.slots if slot.name == "place"]
    others = [slot for slot in clause.slots if slot.name != "place"]
    if clause.intent not in ("move", "repeat", "swap") or clause.get_slot("to"):
        return clause
    if len(spans) == 1 and (match := re.search(_DESTINATION, spans[0].text)):
        if clause.intent != "move":
            return clause
        return clause.replace_slots([*others, *_split_destination(spans[0], match.start())])
    if len(spans) != 2:
        return clause
    first, second = spans
    text = clause.source[first.end : second.end].strip()
    if clause.intent == "swap":
        second = replace(second, name="from")
    elif re.match(_DESTINATION, f" {text}"):
        second = Slot("to", text, first.end, second.end)
    return clause.replace_slots([*others, first, second])


def _split_destination(slot: Slot, offset: int) -> tuple[Slot, Slot]:
    middle = slot.start + offset
    source = replace(slot, text=slot.text[:offset], end=middle)
    return source, Slot("to", slot.text[offset:].strip(), middle, slot.end)


def _relabel_copy(clause: Clause, outline: PieceOutline) -> Clause:
    """In "copy the bass from the verse into the bridge", order decides what each span is."""
    parser = PositionParser(outline)
    spans = [slot for slot in clause.slots if slot.name in ("from", "place")]
    positions = [slot for slot in spans if is_position(slot.text, parser)]
    if len(positions) == 1 and (match := re.search(_DESTINATION, positions[0].text)):
        others = [slot for slot in clause.slots if slot not in positions]
        source, destination = _split_destination(positions[0], match.start())
        return clause.replace_slots([*others, replace(source, name="from"), destination])
    if len(positions) != 2:
        return clause
    slots = [slot for slot in clause.slots if slot not in spans]
    slots += [replace(slot, name="part") for slot in spans if slot not in positions]
    source, target = positions
    if source.name == target.name:
        source = replace(source, name="from", text=re.sub(r"(?i)^from ", "", source.text))
        text = clause.source[source.end : target.end].strip()
        is_insertion = re.match(_DESTINATION, f" {text}")
        target = replace(target, name="place")
        target = Slot("to", text, source.end, target.end) if is_insertion else target
    return clause.replace_slots([*slots, source, target])


def _recover_parts(clause: Clause, outline: PieceOutline) -> Clause:
    """Tag an untagged part if the clause has none, or if it continues a list of parts."""
    if clause.intent == "add_fill":
        return clause
    slots = list(clause.slots)
    masked = clause.masked_source.lower()
    for match in compile_part_pattern(outline.part_names).finditer(masked):
        is_verb = match[0] == "kick" and re.match(r" (?:it|¦|in|up|off)", masked[match.end() :])
        is_replaced = clause.intent == "set_instrument" and masked[: match.start()].endswith("the ")
        if is_verb or (match[0] in _AMBIGUOUS_PART_WORDS and not is_replaced):
            continue
        names = {slot.name for slot in slots}
        earlier = [slot for slot in slots if slot.end <= match.start()]
        previous = max(earlier, key=lambda slot: slot.end, default=None)
        is_listed = previous and re.fullmatch(
            r",? ?(?:(?:and|or|&|\+|no|the|an?) )*", masked[previous.end : match.start()]
        )
        if previous and is_listed and previous.name in ("part", "new", "keep"):
            name = previous.name if match.start() - previous.end > 1 else ""
        elif clause.intent in _ADDING_INTENTS | {"double", "set_instrument"} and "new" not in names:
            name = "new"
        elif names & {"part", "keep"} or ("new" in names and clause.intent != "set_instrument"):
            name = ""
        else:
            name = "part"
        slots += [Slot(name, match[0], *match.span())] if name else []
    return clause.replace_slots(slots)


def _prefer_kit_piece(clause: Clause) -> Clause:
    """In "drums: no cymbals", the kit is only the context of its piece."""
    parts = [slot for slot in clause.slots if slot.name == "part"]
    if len(parts) != 2 or re.search(r"\band\b", clause.source[parts[0].end : parts[1].start]):
        return clause
    kits = [
        slot for slot in parts if re.fullmatch(r"(?i)(?:the )?(?:drums|drummer|kit)", slot.text)
    ]
    if len(kits) != 1 or not any(re.search(KIT_PIECE, slot.text, re.I) for slot in parts):
        return clause
    slots = [replace(slot, name="aside") if slot in kits else slot for slot in clause.slots]
    return clause.replace_slots(slots)


def _assign_instruments(clause: Clause, outline: PieceOutline) -> Clause:
    """Of two instruments, the `part` is the one that the piece has and the `new` one it lacks."""
    slots = [slot for slot in clause.slots if slot.name in ("part", "new")]
    if clause.intent not in ("double", "set_instrument") or len(slots) != 2:
        return clause
    is_present = [
        outline.find_played_bars(parse_part_names(slot.text, outline.part_names)) is not None
        for slot in slots
    ]
    if is_present[0] == is_present[1]:
        return clause
    assigned = [
        replace(slot, name="part" if has_part else "new")
        for slot, has_part in zip(slots, is_present, strict=True)
    ]
    return clause.replace_slots([*(slot for slot in clause.slots if slot not in slots), *assigned])
