"""Compilers for the intents that change tempo, length, form and endings."""

import re
from itertools import groupby
from typing import Any

from descant.nlu.amounts import (
    Length,
    find_factor,
    find_length,
    normalize_slot,
    parse_length,
    parse_numbers,
    parse_tempo,
)
from descant.nlu.edits.edit import Compiler, Edit
from descant.nlu.errors import UnmetError, build_parse_error
from descant.nlu.literals import find_quoted_text, strip_quotes
from descant.nlu.measures import parse_measures
from descant.nlu.position_parser import PositionParser, parse_destination, parse_position
from descant.nlu.positions import Position, format_bar_spans, resolve_bar_spans
from descant.nlu.scanner import TextScanner
from descant.score.edits.operations import Operation
from descant.score.edits.vocabulary import RUBATO

#: A bare number of at least this many bpm is a tempo, and a smaller one is a difference.
_MIN_ABSOLUTE_TEMPO = 40
_ROUND_SECONDS = 5
_DEFAULT_STING_SECONDS = 3
_DEFAULT_HOLD_BAR_COUNT = 2


def _build_tempo(edit: Edit, tempo: float | None, end_tempo: float | None = None) -> Operation:
    """Build a tempo change. A scope that is given as a time keeps its duration."""
    keep = [name for name in edit.keep if name == "length"]
    if edit.position.time:
        keep = ["length"]
    if end_tempo is None:
        keep.append(RUBATO)
    position = edit.position
    if position.instants:
        position = Position(time=f"{position.instants[0]:g}-end")
    return edit.build("set_tempo", position, tempo=tempo, end_tempo=end_tempo, parts=[], keep=keep)


def _compile_tempo_change(edit: Edit) -> list[Operation]:
    sign = 1 if edit.clause.intent == "faster" else -1
    text = normalize_slot(edit.read_slot("value"))
    edit.read_slot("from")
    if not text:
        if edit.parts:  # One part cannot have a tempo of its own.
            return [edit.build("busier" if sign > 0 else "simpler", amount=edit.amount)]
        return [edit.build(edit.clause.intent, amount=edit.amount)]
    tempo = edit.outline.tempo
    if factor := find_factor(text):
        return [_build_tempo(edit, tempo * (max(factor, 1 / factor) ** sign))]
    number = parse_tempo(text)
    if re.search("%|per ?cent", text):
        tempo *= number / 100 if text.startswith("to ") else 1 + sign * number / 100
    elif re.search(rf"\bto (?:about )?{number:g}", normalize_slot(edit.clause.source)) or (
        number >= _MIN_ABSOLUTE_TEMPO
        and not re.search(
            r"by|[+-]|\d\D* (?:faster|slower|off)", normalize_slot(edit.clause.source)
        )
    ):
        tempo = number
    else:
        tempo += sign * number
    return [_build_tempo(edit, round(tempo, 2))]


def _compile_set_tempo(edit: Edit) -> list[Operation]:
    edit.read_slot("from")
    if edit.source_piece:
        return [_build_tempo(edit, round(edit.source_piece.outline.tempo, 2))]
    return [_build_tempo(edit, parse_tempo(edit.read_value("the tempo", "tempo")))]


def _compile_tempo_ramp(edit: Edit) -> list[Operation]:
    start_text, end_text = edit.read_slot("from"), edit.read_slot("value")
    if not start_text and len(values := edit.clause.get_slots("value")) == 2:
        start_text, end_text = ("", end_text) if find_length(end_text) else values
    if not start_text and (
        match := re.search(r"(?i)\bfrom (\d{2,3})(?: ?bpm)? (?:\w+ )?to\b", edit.clause.source)
    ):
        start_text, edit.has_untagged_value = match[1], True
    if end_text and (length := find_length(end_text)):  # "Slow down over 8 bars"
        position = edit.position or Position(bars=f"last {edit.count_bars(length)}")
        return [edit.build(edit.clause.intent, position, parts=[])]
    if end_text:
        start_tempo = parse_tempo(start_text) if start_text else None
        return [_build_tempo(edit, start_tempo, parse_tempo(end_text))]
    is_whole = edit.clause.get_slot("place") or re.search(
        "over time|as it goes|throughout", edit.clause.source
    )
    position = edit.position or (Position(bars="1-end") if is_whole else Position())
    return [edit.build(edit.clause.intent, position, amount=edit.amount, parts=[])]


def _compile_fit_length(edit: Edit) -> list[Operation]:
    seconds = edit.count_seconds(parse_length(edit.require_slot("value", "the length")))
    if not seconds:
        raise UnmetError("The length must be over 0 seconds.")
    return [_build_tempo(edit, round(edit.outline.tempo * edit.outline.seconds / seconds, 2))]


def _compile_set_meter(edit: Edit) -> list[Operation]:
    text = normalize_slot(edit.read_value("the time signature", "meter"))
    if not (meter := _find_meter(text)):
        raise build_parse_error("a time signature", text)
    return [edit.build("set_meter", meter=meter, parts=[])]


def _find_meter(text: str) -> str | None:
    text = f"in {text}" if "beats" not in text else text
    return "3/4" if "waltz" in text else parse_measures(TextScanner(text)).get("meter")


def _compile_bar_lines(edit: Edit) -> list[Operation]:
    text = normalize_slot(edit.read_slot("value"))
    values: dict[str, Any] = {}
    if edit.position.instants:
        values["time"] = f"{edit.position.instants[0]:g}"
    if re.search("twice|double|half", text):
        values["tempo_factor"] = 2 if re.search("slow|half", text) else 0.5
    elif meter := _find_meter(text):
        values["meter"] = meter
    elif text:
        values["tempo"] = parse_tempo(text)
    if not values:
        raise build_parse_error("the true time signature, tempo or first downbeat", "")
    return [edit.build("set_bar_lines", Position(), parts=[], **values)]


def _build_resize(edit: Edit, length: Length) -> Operation:
    if length.bars is not None:
        return edit.build("resize", length=length.bars, parts=[])
    return edit.build("resize", seconds=edit.count_seconds(length), parts=[])


def _compile_length_change(edit: Edit) -> list[Operation]:
    if any(map(edit.has_part, edit.parts)):
        raise UnmetError("One part cannot have a length of its own.")
    if not (text := edit.read_slot("value")):
        return [edit.build(edit.clause.intent, amount=edit.amount, parts=[])]
    sign = 1 if edit.clause.intent == "longer" else -1
    first, last = edit.bar_span
    bar_count = last - first + 1
    if factor := find_factor(text):
        length = Length(bars=max(round(bar_count * max(factor, 1 / factor) ** sign), 1))
    elif re.search(
        rf"(?i)\b(?:to|have|got) (?:about |exactly |only )?{re.escape(text.removeprefix('to '))}",
        edit.clause.source,
    ):
        length = parse_length(text)
    elif (change := parse_length(text)).seconds and not edit.position:
        length = Length(seconds=round(edit.outline.seconds + sign * change.seconds, 2))
    else:
        length = Length(bars=bar_count + sign * edit.count_bars(change))
    return [_build_resize(edit, length)]


def _compile_set_length(edit: Edit) -> list[Operation]:
    text = edit.read_value("the length", "length")
    if (digits := normalize_slot(text).removeprefix("to ")).isdigit():
        # With no unit, a section is counted in bars, and a round number in seconds.
        is_in_seconds = not edit.position and int(digits) % _ROUND_SECONDS == 0
        text = f"{digits} {'seconds' if is_in_seconds else 'bars'}"
    return [_build_resize(edit, parse_length(text))]


def parse_cut_down_seconds(text: str) -> list[float]:
    """Parse one length, or a list such as "15, 30 and 60 second"."""
    length = find_length(text)
    items = re.split(r",? and |, ?|/", text)
    if len(items) == 1 and length and length.seconds:
        return [length.seconds]
    lengths = [
        find_length(f"{item} seconds" if item.strip().isdigit() else item)
        for item in map(normalize_slot, items)
    ]
    seconds = [length.seconds for length in lengths if length and length.seconds]
    if len(seconds) < len(items):
        raise build_parse_error("lengths in seconds", text)
    return seconds


def _compile_cut_down(edit: Edit) -> list[Operation]:
    seconds = parse_cut_down_seconds(edit.require_slot("value", "the length"))
    if len(seconds) > 1:
        raise UnmetError("One amendment makes one cut-down; ask for each length in turn.")
    return [
        edit.build(
            "cut_down" if seconds[0] < edit.outline.seconds else "resize", seconds=seconds[0]
        )
    ]


def _compile_sting(edit: Edit) -> list[Operation]:
    length = find_length(edit.read_slot("value") or edit.clause.text)
    edit.has_untagged_value = length is not None
    seconds = edit.count_seconds(length) if length else _DEFAULT_STING_SECONDS
    return [edit.build("make_sting", Position(), seconds=seconds, parts=[])]


def find_kept_bars(edit: Edit) -> set[int]:
    """Find the bars that "only keep the first 8 bars" names; there are none if it names a part."""
    positions = list(map(PositionParser(edit.outline).parse, edit.clause.get_slots("keep")))
    if not all(positions):
        return set()
    spans = (span for item in positions if item for span in resolve_bar_spans(item, edit.outline))
    return {bar for first, last in spans for bar in range(first, last + 1)}


def compile_drop(edit: Edit) -> list[Operation]:
    start_text = edit.read_slot("to")
    if " " in start_text:  # "Start at the chorus", as opposed to the verb alone
        anchor = re.sub(r"(?i)^(?:right )?(?:at|from|with|on|to) ", "", start_text)
        if not re.match(r"(?i)(?:right )?(?:after|before) ", anchor):
            is_ending = re.search(r"(?i)\b(?:end|stop|finish)\b", edit.clause.untagged_text)
            anchor = f"{'after' if is_ending else 'before'} {anchor}"
        anchor = re.sub(r"(?i)^right ", "", anchor)
        return [edit.build("drop", parse_position(anchor, edit.outline))]
    if not edit.position and (kept_bars := find_kept_bars(edit)):
        runs = groupby(range(1, edit.outline.bar_count + 1), kept_bars.__contains__)
        spans = [(bars[0], bars[-1]) for is_kept, run in runs if not is_kept and (bars := [*run])]
        if not spans:
            raise UnmetError("That is the whole piece already.")
        return [edit.build("drop", Position(bars=format_bar_spans(spans)), keep=[])]
    if not edit.position:
        raise build_parse_error("the bars or the part to remove", "")
    is_silence = edit.parts or edit.position.note or edit.position.beats
    if edit.position.instants and not is_silence:  # "Cut it off at 1:30"
        return [edit.build("drop", Position(time=f"{edit.position.instants[0]:g}-end"))]
    return [edit.build("silence" if is_silence else "drop")]


def _compile_insert_bars(edit: Edit) -> list[Operation]:
    if edit.parts or edit.clause.get_slot("keep"):
        raise UnmetError("I can insert only empty bars or a new section, not bars of one part.")
    text = edit.read_slot("value")
    length = find_length(text)
    count = edit.count_bars(length) if length else int(next(iter(parse_numbers(text)), 1))
    destination = edit.read_slot("to") or edit.clause.get_slot("place") or "at the end"
    position = parse_destination(destination, edit.outline)
    return [edit.build("insert_bars", Position(), length=count, **position)]


def _compile_move(edit: Edit) -> list[Operation]:
    destination = parse_destination(edit.require_slot("to", "where to move it"), edit.outline)
    if not edit.position:
        raise build_parse_error("the bars or the section to move", "")
    return [edit.build("move", None, **destination)]


def _compile_repeat(edit: Edit) -> list[Operation]:
    text, destination_text = edit.read_slot("value"), edit.read_slot("to")
    times = int(find_factor(text) or 1)
    # "Play it twice" adds one copy, whereas "repeat it twice" adds two.
    if times > 1 and not re.search(r"(?i)repeat|duplicate|more", edit.clause.source):
        times -= 1
    destination = parse_destination(destination_text, edit.outline) if destination_text else {}
    position = edit.position
    is_single = position.section and " " not in position.section
    if is_single and times == 1 and find_factor(text) and destination == {"after": "end"}:
        # "The chorus twice at the end" doubles the last one, before any outro.
        return [edit.build("repeat", Position(section=f"last {position.section}"), parts=[])]
    if destination and is_single:
        position = Position(section=f"first {position.section}")
    return [edit.build("repeat", position, times=times, parts=[], **destination)]


def _compile_fade(edit: Edit) -> list[Operation]:
    position = edit.position
    if (text := edit.read_slot("value")) and not (position.section or position.time):
        count = edit.count_bars(parse_length(text))
        position = Position(
            bars=f"1-{count}" if edit.clause.intent == "fade_in" else f"last {count}"
        )
    return [edit.build(edit.clause.intent, position, amount=edit.amount)]


def _compile_ending(edit: Edit) -> list[Operation]:
    ending = {"end_gently": "ritardando"}.get(edit.clause.intent, edit.clause.intent[len("end_") :])
    length = _DEFAULT_HOLD_BAR_COUNT if ending == "hold" else None
    if ending == "hold" and (text := edit.read_slot("value")):
        length = edit.count_bars(parse_length(text))
    if resolve_bar_spans(edit.position, edit.outline)[-1][1] < edit.outline.bar_count:
        raise UnmetError("I can do that only at the end of the piece.")
    operations = [
        edit.build("set_ending", Position(), ending=ending, length=length, parts=[], keep=[])
    ]
    if edit.clause.intent == "end_gently":
        operations.append(
            edit.build(
                "set_ending",
                Position(),
                ending="hold",
                length=_DEFAULT_HOLD_BAR_COUNT,
                parts=[],
                keep=[],
            )
        )
    return operations


def _compile_rename(edit: Edit) -> list[Operation]:
    name = strip_quotes(edit.require_slot("value", "the new name"))
    if not edit.position:
        raise build_parse_error("the section to rename", "")
    return [edit.build("rename_section", name=find_quoted_text(edit.clause.source) or name)]


COMPILERS: dict[str, Compiler] = {
    "faster": _compile_tempo_change,
    "slower": _compile_tempo_change,
    "set_tempo": _compile_set_tempo,
    "accelerando": _compile_tempo_ramp,
    "ritardando": _compile_tempo_ramp,
    "fit_length": _compile_fit_length,
    "set_meter": _compile_set_meter,
    "set_bar_lines": _compile_bar_lines,
    "longer": _compile_length_change,
    "shorter": _compile_length_change,
    "earlier_start": lambda edit: [edit.build("shorter", Position(section="beginning"), parts=[])],
    "set_length": _compile_set_length,
    "cut_down": _compile_cut_down,
    "sting": _compile_sting,
    "drop": compile_drop,
    "insert_bars": _compile_insert_bars,
    "move": _compile_move,
    "repeat": _compile_repeat,
    "fade_in": _compile_fade,
    "fade_out": _compile_fade,
    **dict.fromkeys(("end_button", "end_cadence", "end_hold", "end_gently"), _compile_ending),
    "trim_silence": lambda edit: [edit.build("trim_silence", Position())],
    "rename_section": _compile_rename,
}
