"""Compilers for the intents that change dynamics, accents, articulation, the mix and lyrics."""

import re

from descant.nlu.amounts import (
    HIGH_ENERGY,
    LARGE_AMOUNT,
    LOW_ENERGY,
    SMALL_AMOUNT,
    find_length,
    parse_degree,
    parse_length,
    parse_level,
    parse_numbers,
    parse_velocity,
)
from descant.nlu.edits.edit import Compiler, Edit
from descant.nlu.errors import UnmetError, build_parse_error
from descant.nlu.literals import find_lyrics
from descant.nlu.part_names import parse_part_names
from descant.nlu.position_parser import parse_destination, parse_position
from descant.nlu.positions import Position, format_bar_spans, resolve_bar_spans
from descant.score.drum_names import find_kit_piece
from descant.score.edits.operations import Operation
from descant.score.instruments import find_instrument_alias

_REVERB_LEVELS = {SMALL_AMOUNT: 0.5, 1: 0.7, LARGE_AMOUNT: 1.0}
_REDUCED_REVERB_LEVEL = 0.15
_PAN_DISTANCES = {SMALL_AMOUNT: 0.3, 1: 0.7}
_MAX_CONTROLLER_VALUE = 127
_DEFAULT_GAP_BEATS = 1
_APPROACH_BAR_COUNT = 4
_LEADING_VERBS = r"(?i)\b(?:set up|lead in|introduce|announce)"


def _compile_direction(edit: Edit) -> list[Operation]:
    return [edit.build(edit.clause.intent, amount=edit.amount)]


def _compile_loudness(edit: Edit) -> list[Operation]:
    """A stated difference, as in "by 10", is taken as a degree."""
    is_difference = re.search(r"(?i)\bby \d|\d ?(?:db|%)", edit.clause.source)
    degree = parse_degree(edit.read_slot("value")) if is_difference else 1
    return [edit.build(edit.clause.intent, amount=edit.amount if degree == 1 else degree)]


def _compile_intensity(edit: Edit) -> list[Operation]:
    return [edit.build(op, amount=edit.amount) for op in ("busier", "louder")]


def _select_approach(edit: Edit) -> Position:
    """For "into the chorus", select the bars that lead to it."""
    match = re.fullmatch(
        r"(?i)(?:leading )?(?:into|up to|towards?|before) (.+)", edit.clause.get_slot("place")
    )
    if not match:
        return edit.position
    target = parse_position(match[1], edit.outline)
    if target.instants:
        return Position(time=f"0-{target.instants[0]:g}")
    if re.search(r"\bend\b", match[1]):
        return Position()
    spans = [
        (max(first - _APPROACH_BAR_COUNT, 1), first - 1)
        for first, _ in resolve_bar_spans(target, edit.outline)
        if first > 1
    ]
    if not spans:
        raise UnmetError("There are no bars before that.")
    return Position(bars=format_bar_spans(spans))


def _compile_energy_ramp(edit: Edit) -> list[Operation]:
    start, end = (
        (LOW_ENERGY, HIGH_ENERGY) if edit.clause.intent == "build" else (HIGH_ENERGY, LOW_ENERGY)
    )
    position = _select_approach(edit)
    if position != edit.position and position.bars:
        return [edit.build("crescendo", position)]
    return [edit.build("set_energy", position, energy=start, end_energy=end)]


def _compile_velocity(edit: Edit) -> list[Operation]:
    velocity = parse_velocity(edit.require_slot("value", "the velocity"))
    if start_text := edit.read_slot("from"):
        return [
            edit.build("set_velocity", velocity=parse_velocity(start_text), end_velocity=velocity)
        ]
    return [edit.build("set_velocity", velocity=velocity)]


def _compile_volume(edit: Edit) -> list[Operation]:
    text = edit.require_slot("value", "the level")
    is_controller = text.isdigit() and (
        int(text) > 100 or re.search("(?i)cc ?7", edit.clause.source)
    )
    volume = round(int(text) / _MAX_CONTROLLER_VALUE, 3) if is_controller else parse_level(text)
    return [edit.build("set_mix", volume=volume)]


def _compile_pan(edit: Edit) -> list[Operation]:
    text = (edit.read_slot("value") or edit.clause.untagged_text).lower()
    if not (side := re.search("left|right|cent|middle", text)):
        raise build_parse_error("left, right or centre", text)
    distance = _PAN_DISTANCES.get(parse_degree(text), 1.0)
    if re.search("hard|full|all the way|far", text):
        distance = 1.0
    elif parse_numbers(text):
        distance = parse_level(text)
    sign = {"left": -1, "right": 1}.get(side[0], 0)
    return [edit.build("set_mix", pan=sign * distance, parts=edit.require_parts())]


def _compile_reverb(edit: Edit) -> list[Operation]:
    degree = edit.clause.get_slot("degree")
    if text := edit.read_slot("value"):
        level = parse_level(text)
    elif edit.clause.intent == "more_reverb":
        level = _REVERB_LEVELS[LARGE_AMOUNT if degree.lower() == "reverb" else edit.amount]
    else:
        is_removal = re.search(
            r"(?i)\b(?:remove|no|off|rid|kill|without|dry)\b(?<!too dry)", edit.clause.source
        )
        level = 0 if is_removal and edit.amount != SMALL_AMOUNT else _REDUCED_REVERB_LEVEL
    return [edit.build("set_mix", reverb=level)]


def _compile_lyrics(edit: Edit) -> list[Operation]:
    if not (lyrics := find_lyrics(edit.clause.source, edit.read_slot("value"))):
        raise UnmetError("I do not write lyrics; give me the words and I will fit them.")
    return [edit.build("set_lyrics", lyrics=lyrics, parts=[])]


def _compile_fill(edit: Edit) -> list[Operation]:
    text, destination = edit.read_slot("value"), edit.read_slot("to")
    if re.match(r"(?i)(?:\w+ )?(?:before|into)\b", position_text := edit.clause.get_slot("place")):
        destination = position_text
    elif position_text and re.search(_LEADING_VERBS, edit.clause.source):
        destination = f"before {position_text}"
    if text:
        period = edit.count_bars(parse_length(text))
        bars = range(period, edit.outline.bar_count, period)
        return [edit.build("add_fill", Position(bars=",".join(map(str, bars)) or "1"), parts=[])]
    if edit.position and not destination:
        return [edit.build("add_fill", parts=[])]
    if not destination or re.search(r"(?i)\bsections?\b", destination):
        before = ", ".join(dict.fromkeys(edit.outline.section_names[1:]))
        return [edit.build("add_fill", before=before or None, parts=[])]
    if not re.search(r"(?i)\b(?:before|into|to|after|at|ahead)\b", destination):
        destination = f"before {destination}"
    ((side, anchor),) = parse_destination(destination, edit.outline).items()
    if side == "before" and not anchor.isdigit():
        return [edit.build("add_fill", Position(), before=anchor, parts=[])]
    position = (
        Position(bars=str(int(anchor) - (side == "before")))
        if anchor.isdigit()
        else parse_position(anchor, edit.outline)
    )
    return [edit.build("add_fill", position, parts=[])]


def _build_hits(edit: Edit, position: Position, **values: object) -> list[Operation]:
    """Build an accent for each instant of `position`, or for the start of each of its spans."""
    if position.instants:
        positions = [Position(time=f"{seconds:g}") for seconds in position.instants]
    elif position.time:
        positions = [Position(time=position.time.partition("-")[0])]
    else:
        spans = resolve_bar_spans(position, edit.outline)
        is_at_end = re.search(r"(?i)\bend\b", edit.clause.get_slot("place"))
        positions = [
            Position(bars=str(last if is_at_end else first), beats=position.beats)
            for first, last in spans
        ]
    return [edit.build("add_hit", position, **values) for position in positions]


def _compile_hit(edit: Edit) -> list[Operation]:
    new_text = edit.read_slot("new")
    is_bell = re.search(r"(?i)bell|chime|gong|bowl|ding", new_text)
    names = ["tubular bells"] if is_bell else parse_part_names(new_text, ())
    names = [*names, *(name for name in edit.parts if not edit.has_part(name))]
    drums = [*filter(edit.has_part, edit.parts), *filter(find_kit_piece, names)]
    drums += re.findall(r"\bcrash\b", edit.clause.untagged_text)
    edit.parts = list(dict.fromkeys("crash" if name == "cymbals" else name for name in drums))
    # A word such as "orchestral" describes the band's hit, and names no instrument.
    instruments = [
        name
        for name in names
        if find_instrument_alias(name) and not find_kit_piece(name) and name != "orchestra"
    ]
    if period_text := edit.read_slot("value"):
        length = find_length(re.sub(r"(?i)^(?:once )?(?:every|each|a|on the) ", "", period_text))
        if not length:
            raise build_parse_error("how often", period_text)
        period = edit.count_seconds(length)
        return [edit.build("add_hit", instruments=instruments, every=period)]
    if not edit.position:
        raise build_parse_error("the time or the bar of the accent", "")
    positions = [edit.position]
    if edit.position.instants and (edit.position.bars or edit.position.section):
        positions = [parse_position(text, edit.outline) for text in edit.clause.get_slots("place")]
    return [hit for item in positions for hit in _build_hits(edit, item, instruments=instruments)]


def _compile_gap(edit: Edit) -> list[Operation]:
    length = find_length(edit.read_slot("value"))
    seconds = edit.count_seconds(length) if length else 60 * _DEFAULT_GAP_BEATS / edit.outline.tempo
    anchor = re.sub(r"(?i)^.*?\bbefore ", "", edit.read_slot("to") or edit.clause.get_slot("place"))
    if re.search(r"(?i)hit|accent|stab|impact|^(?:it|that)$", anchor):
        if not edit.outline.hit_seconds:
            raise UnmetError("I do not know which hit you mean; give its time.")
        position = Position(instants=edit.outline.hit_seconds[-1:])
    elif not (position := parse_position(anchor, edit.outline)):
        raise build_parse_error("where the silence goes", "")
    return _build_hits(edit, position, gap=round(seconds, 3))


COMPILERS: dict[str, Compiler] = {
    **dict.fromkeys(
        [
            "calmer",
            "busier",
            "simpler",
            "happier",
            "sadder",
            "swung",
            "straight",
            "quantise",
            "humanise",
            "diminuendo",
        ],
        _compile_direction,
    ),
    "louder": _compile_loudness,
    "softer": _compile_loudness,
    "crescendo": lambda edit: [edit.build("crescendo", _select_approach(edit))],
    "intense": _compile_intensity,
    "build": _compile_energy_ramp,
    "wind_down": _compile_energy_ramp,
    "set_velocity": _compile_velocity,
    **dict.fromkeys(
        ("staccato", "legato", "accent"),
        lambda edit: [edit.build("set_articulation", articulation=edit.clause.intent)],
    ),
    "pan": _compile_pan,
    "more_reverb": _compile_reverb,
    "less_reverb": _compile_reverb,
    "set_volume": _compile_volume,
    "set_lyrics": _compile_lyrics,
    "remove_bends": lambda edit: [edit.build("remove_bends")],
    "add_fill": _compile_fill,
    "add_hit": _compile_hit,
    "add_gap": _compile_gap,
}
