"""Correction of a clause's `place` slots to the spans that the grammar of positions accepts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

from descant.errors import DescantError
from descant.models.text.tokenization import split_words
from descant.nlu.amounts import normalize_slot
from descant.nlu.clauses import Clause
from descant.nlu.numbers import ORDINAL
from descant.nlu.outline import PieceOutline
from descant.nlu.part_names import compile_part_pattern
from descant.nlu.position_parser import PositionParser, build_section_pattern
from descant.nlu.slots import Slot

#: An untagged span is taken for a position only if it has one of these.
_POSITION_CUE = (
    rf"(?i)\b(?:(?!solo|break\b|drop|build|hook|climax){build_section_pattern()}(?:e?s)?\b"
    r"|(?:bars?|measures?|m\.) ?\d+|(?<=at )\d+:\d\d"
    r"|(?:first|last|final|second) (?:\w+ )?(?:bars?|half|secs?|seconds|min\w*)\b)"
)
_TRAILING_FUNCTION_WORD = r"(?i)\b(?:the|an?|in|on|at|of|for|to|only|too|please|again|instead)$|\W$"
_PURPOSE = r"(?i)(?<=¦) (?:so|because|to (?:lead|match|set up)|like)\b"
_BARE_COUNT = r"(?:first|last|final) \d+$"
#: Words that a position may not lose when it shrinks.
_POSITION_WORD = (
    rf"(?i)\d|\b(?:{build_section_pattern()}|{ORDINAL}|last|final|other|half|before|after|end|start"
    r"|beginning|middle|bars?|beats?|notes?|from|except|not|where|when)"
)
_UNIT = r"(?i)[ -]?(?:bars?|measures?|sec\w*|min\w*|bpm|notes?|beats?|parts?|times)\b"
#: How many words a position may grow by on each side.
_MAX_GROWTH_WORDS = 7


def recover_positions(clause: Clause, outline: PieceOutline) -> Clause:
    """Grow each `place` that does not parse, and tag each position that has no slot."""
    parser = PositionParser(outline)
    slots = list(clause.slots)
    seeds = [
        (slot.start, slot.end)
        for slot in slots
        if slot.name == "place" and slot.text == clause.source[slot.start : slot.end]
    ]
    # A purpose, as in "so it leads into the chorus", names no scope.
    instruction_text = re.split(_PURPOSE, clause.masked_source, maxsplit=1)[0]
    seeds += [match.span() for match in re.finditer(_POSITION_CUE, instruction_text)]
    for seed_start, seed_end in seeds:
        is_valid = any(
            slot.start <= seed_start and seed_end <= slot.end and _is_complete(slot, clause, parser)
            for slot in slots
        )
        if is_valid:
            continue
        for start, end in _iterate_enclosing_spans(clause.source, seed_start, seed_end):
            covered = [slot for slot in slots if slot.start < end and start < slot.end]
            is_free = all(
                start <= slot.start and slot.end <= end and slot.name in ("place", "value", "part")
                for slot in covered
            )
            if is_free and is_position(text := clause.source[start:end], parser):
                slots = [slot for slot in slots if slot not in covered]
                slots.append(Slot("place", text, start, end))
                break
    slots = [_shrink_position(slot, parser) if slot.name == "place" else slot for slot in slots]
    return clause.replace_slots([_relabel_part(slot, parser, outline) for slot in slots])


def is_position(text: str, parser: PositionParser) -> bool:
    try:
        return bool(parser.parse(text))
    except DescantError:  # It is well formed, and the piece lacks it.
        return True


def _relabel_part(slot: Slot, parser: PositionParser, outline: PieceOutline) -> Slot:
    """Relabel a `place` that is only the name of a part."""
    if slot.name != "place" or is_position(slot.text, parser):
        return slot
    name = normalize_slot(slot.text).removeprefix("the ")
    is_part = compile_part_pattern(outline.part_names).fullmatch(name)
    return replace(slot, name="part") if is_part else slot


def _shrink_position(slot: Slot, parser: PositionParser) -> Slot:
    """Take the words that say nothing of a position off the ends of one that does not parse."""
    words = slot.text.split()
    if len(words) > 2 * _MAX_GROWTH_WORDS:
        return slot
    for first, last in sorted(
        combinations(range(len(words) + 1), 2), key=lambda pair: pair[0] - pair[1]
    ):
        text, removed = " ".join(words[first:last]), " ".join([*words[:first], *words[last:]])
        has_lost_unit = last < len(words) and re.search(_BARE_COUNT, normalize_slot(text))
        if not (has_lost_unit or re.search(_POSITION_WORD, removed)) and is_position(text, parser):
            start = slot.start + slot.text.index(text)
            return Slot("place", text, start, start + len(text)) if removed else slot
    return slot


def _is_complete(slot: Slot, clause: Clause, parser: PositionParser) -> bool:
    """Test whether `slot` parses, and no word beside it extends a range or picks a portion."""
    is_extended = re.match(r"(?i) (?:on(?:wards?)?\W*$|onward)", clause.source[slot.end :]) or (
        slot.text.lower().startswith(("from", "between"))
        and re.match(r"(?i) (?:to|until|till|and) \d", clause.source[slot.end :])
    )
    is_portion = re.search(
        r"(?i)\b(?:first|second|last|final|half of|end of|start of|before|after|until) $",
        clause.source[: slot.start],
    )
    return not (is_extended or is_portion) and is_position(slot.text, parser)


def _iterate_enclosing_spans(source: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the spans of whole words around `source[start:end]`, the longest first."""
    words, spans = split_words(source)
    is_attached = [*(word.is_attached and word.text not in ",.;:!?" for word in words), False]
    starts = [
        first
        for index, (first, _) in enumerate(spans)
        if first <= start and not is_attached[index] and words[index].text.isalnum()
    ]
    ends = [
        last
        for index, (_, last) in enumerate(spans)
        if last >= end and not is_attached[index + 1]
        if not re.search(_TRAILING_FUNCTION_WORD, words[index].text)
        if not (words[index].text.isdigit() and re.match(_UNIT, source[last:]))
    ]
    pairs = product(starts[-_MAX_GROWTH_WORDS:], ends[:_MAX_GROWTH_WORDS])
    yield from sorted(pairs, key=lambda pair: pair[0] - pair[1])
