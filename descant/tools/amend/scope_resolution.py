"""Resolution of named bars, times, beats, sections, parts and notes to a `Scope`."""

import re
from dataclasses import replace
from math import floor, inf

import numpy as np

from descant.errors import DescantError
from descant.score.edits.operations import Selection
from descant.score.edits.scope import Scope, get_early_ticks, get_parse_graph
from descant.score.edits.vocabulary import ASPECTS, ORDINALS, ROLE_WORDS, RUBATO
from descant.score.graph import SECTION_KIND_BY_WORD, split_section_name
from descant.score.instruments import find_instrument_alias, format_part_names
from descant.score.notation.note_names import parse_pitch
from descant.score.piece import NoteArray, Piece
from descant.tools.amend.part_selection import (
    Line,
    resolve_lines,
    restrict_to_lines,
    subtract_lines,
)
from descant.tools.amend.section_selection import format_sections, resolve_sections
from descant.utils.text import format_count, format_list

_TO = r"\s*(?:-|–|—|\.\.+|to|through)\s*"
_INSTANT = r"(?:(\d{1,4}):)?(\d{1,6}(?:\.\d+)?) ?s?"
_BEAT = r"\d{1,3}(?:\.\d+)?"
_TIME_TOLERANCE_SECONDS = 0.01
_LOCATION_WORDS = {*SECTION_KIND_BY_WORD, "bar", "section", "ending", "beginning", "opening"} - {
    "solo"
}
_MAX_LISTED_SPANS = 8


def resolve_scope(piece: Piece, selection: Selection, has_whole_bars: bool = False) -> Scope:
    """Resolve `selection`. With `has_whole_bars`, a time selects the whole bars within it."""
    bars = set(range(len(piece.bars)))
    if selection.bars:
        bars &= set(parse_bars(piece, selection.bars))
    if selection.section:
        bars &= set(_resolve_location(piece, selection.section))
    if selection.time and has_whole_bars:
        bars &= set(_resolve_whole_bars(piece, selection.time))
    for name in selection.keep:
        if _is_location(piece, name):
            bars -= set(_resolve_location(piece, name))
    line_ticks = piece.bars.line_ticks.tolist()
    windows = {bar: (line_ticks[bar], line_ticks[bar + 1]) for bar in sorted(bars)}
    if selection.beats:
        windows = _select_beats(piece, windows, selection.beats)
    if selection.time and not has_whole_bars:
        start_tick, end_tick = piece.convert_to_ticks(
            parse_time_range(piece, selection.time)
        ).tolist()
        if end_tick >= piece.end_tick:
            end_tick = line_ticks[-1]
        windows = {
            bar: (max(start, start_tick), min(end, end_tick))
            for bar, (start, end) in windows.items()
            if start < end_tick and end > start_tick
        }
    if not windows:
        raise DescantError(
            f"The bars, time and section named do not overlap. {format_sections(piece)}"
        )
    scope = Scope.from_bars(windows, ())
    if any(window != (line_ticks[bar], line_ticks[bar + 1]) for bar, window in windows.items()):
        scope = replace(scope, windows=_merge_windows(list(windows.values())))
    lines = resolve_lines(piece, selection.parts or ["everything"])
    if not (lines := subtract_lines(lines, resolve_kept_lines(piece, selection))):
        raise DescantError(
            f"Every part that would change is also to be kept: {', '.join(selection.keep)}."
        )
    scope = restrict_to_lines(piece, scope, lines)
    return _select_notes(piece, scope, selection) if selection.note else scope


def _merge_windows(windows: list[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    merged: list[tuple[int, int]] = []
    for start, end in windows:
        if merged and merged[-1][1] == start:
            start = merged.pop()[0]
        merged.append((start, end))
    return tuple(merged)


def _is_location(piece: Piece, name: str) -> bool:
    """Return whether `name`, an item of `keep`, is a section or bars rather than a part."""
    if find_instrument_alias(name) or name in (*ROLE_WORDS, *ASPECTS):
        return False
    words = split_section_name(name)
    singulars = {word.removesuffix(suffix) for word in words for suffix in ("", "s", "es")}
    section_names = (
        split_section_name(section.name) for section in get_parse_graph(piece).sections
    )
    return not singulars.isdisjoint(_LOCATION_WORDS) or words in section_names


def resolve_kept_lines(piece: Piece, selection: Selection) -> set[Line]:
    names = [name for name in selection.keep if name not in (*ASPECTS, RUBATO)]
    return resolve_lines(piece, [name for name in names if not _is_location(piece, name)])


def _resolve_location(piece: Piece, location: str) -> list[int]:
    if numbers := re.fullmatch("bars? (?!.* of )(.+)", location):
        return parse_bars(piece, numbers[1])
    sections = resolve_sections(piece, location)
    return [bar for section in sections for bar in range(section.start_bar, section.end_bar)]


def parse_bars(piece: Piece, text: str) -> list[int]:
    """Parse bar numbers like "3, 7-8", "17-end", "last 4" or "first half" to bar indices."""
    first, last = piece.bars.get_number(0), piece.bars.get_number(len(piece.bars) - 1)
    middle = last - last // 2
    aliases = {
        "first half": f"{first}-{middle}",
        "second half": f"{middle + 1}-{last}",
        "last": str(last),
    }
    bar_indices: list[int] = []
    for item in (item.strip() for item in text.lower().strip("[]() ").split(",")):
        item = aliases.get(item, item).replace("start", str(first))
        if ending := re.fullmatch(r"last (\d{1,9})", item):
            item = f"{max(last - int(ending[1]) + 1, first)}-{last}"
        if not (match := re.fullmatch(rf"(\d{{1,9}})(?:{_TO}(\d{{1,9}}|end|))?", item)):
            raise DescantError(f"{text!r} is not a range of bars; write one like 9-16.")
        start = end = int(match[1])
        if match[2] is not None:
            end = int(match[2]) if match[2].isdigit() else max(last, start)
        available = f"the piece has bars {first} to {last}"
        if missing := [bar for bar in (start, end) if not first <= bar <= last]:
            raise DescantError(f"There is no bar {missing[0]}; {available}.")
        if end < start:
            raise DescantError(f"Bars {start}-{end} run backwards; {available}.")
        bar_indices += range(start - first, end - first + 1)
    return bar_indices


def format_bar_numbers(piece: Piece, bar_indices: list[int]) -> str:
    """Format `bar_indices` as a value of `bars`."""
    get_number = piece.bars.get_number
    spans = Scope.from_bars(bar_indices, ()).spans
    return ",".join(f"{get_number(start)}-{get_number(end - 1)}" for start, end in spans)


def find_instant(text: str) -> float | None:
    """Return the seconds of `text` if it is one instant, like "0:31" or "31.5"."""
    match = re.fullmatch(_INSTANT, text)
    return 60 * int(match[1] or 0) + float(match[2]) if match else None


def parse_time_range(piece: Piece, text: str) -> tuple[float, float]:
    """Parse "0:30-1:00", "45-end" or "last 10" to seconds within `piece`."""
    start: float | None
    end: float | None = inf
    if text.startswith("last ") and (duration := find_instant(text[5:])):
        start = max(piece.seconds - duration, 0)
    else:
        start_text, end_text, *extra = (*re.split(_TO, text), "")
        start = None if any(extra) else find_instant(start_text)
        end = inf if end_text == "end" else find_instant(end_text)
    if start is None or end is None or start >= end:
        raise DescantError(f"{text!r} is not a range of time; write one like 0:30-1:00.")
    if start >= piece.seconds:
        raise DescantError(
            f"The time {text} is past the end; the piece lasts {piece.seconds:.0f} seconds."
        )
    return start, min(end, piece.seconds)


def _resolve_whole_bars(piece: Piece, text: str) -> range:
    """Return the whole bars within the time `text`, so that nothing outside it changes."""
    start, end = parse_time_range(piece, text)
    line_seconds = piece.convert_to_seconds(piece.bars.line_ticks).clip(max=piece.seconds)
    start_bar = int((line_seconds < start - _TIME_TOLERANCE_SECONDS).sum())
    end_bar = int((line_seconds <= end + _TIME_TOLERANCE_SECONDS).sum()) - 1
    if start_bar >= end_bar:
        raise DescantError(
            f"No whole bar lies in {text}; the piece lasts {piece.seconds:.0f} seconds, "
            f"and a bar about {piece.seconds / len(piece.bars):.1f}."
        )
    return range(start_bar, end_bar)


def get_beat_ticks(piece: Piece, bar_index: int) -> float:
    """Return the length of a felt beat in the bar `bar_index`."""
    return float(piece.bars.meters[bar_index].quarters_per_beat) * piece.ticks_per_quarter


def convert_position(piece: Piece, bar_index: int, beat: float) -> int:
    """Return the tick of `beat`, counted from 1, in the bar `bar_index`."""
    start_tick, end_tick = piece.bars.line_ticks[bar_index : bar_index + 2].tolist()
    tick = start_tick + round((beat - 1) * get_beat_ticks(piece, bar_index))
    if not start_tick <= tick < end_tick:
        beat_count = (end_tick - start_tick) / get_beat_ticks(piece, bar_index)
        raise DescantError(
            f"There is no beat {beat:g} in bar {piece.bars.get_number(bar_index)}, which has "
            f"{format_count(round(beat_count, 2), 'beat')}."
        )
    return int(tick)


def _select_beats(
    piece: Piece, windows: dict[int, tuple[int, int]], text: str
) -> dict[int, tuple[int, int]]:
    """Narrow each bar's window to the beats `text`. A whole last beat is included."""
    if not (match := re.fullmatch(rf"({_BEAT})(?:{_TO}({_BEAT}|end))?", text)):
        raise DescantError(f"{text!r} is not a range of beats; write one like 4, 3-4 or 2.5.")
    first = float(match[1])
    end = inf if match[2] == "end" else float(match[2] or floor(first))
    if end.is_integer():
        end += 1
    if not 1 <= first < end:
        raise DescantError(f"The beats {text!r} must count from 1 and run forwards.")
    selected = {}
    for bar, (start_tick, end_tick) in windows.items():
        edges = (start_tick + (beat - 1) * get_beat_ticks(piece, bar) for beat in (first, end))
        start, stop = (round(min(edge, end_tick)) for edge in edges)
        if start < stop:
            selected[bar] = (start, stop)
    if windows and not selected:
        convert_position(piece, next(iter(windows)), first)
    return selected


def _select_notes(piece: Piece, scope: Scope, selection: Selection) -> Scope:
    """Narrow `scope` to the notes that `selection.note` names in each of its parts."""
    text = (selection.note or "").strip()
    note_ids = set()
    for index in scope.list_sounding_parts(piece):
        notes = _match_notes(piece, scope.select_notes(piece, index), text)
        is_one_position = selection.beats and re.fullmatch(_BEAT, selection.beats)
        if is_one_position and len(scope.windows) == 1 and len(notes):
            distances = np.abs(notes["start"] - scope.windows[0][0])
            notes = notes[distances == distances.min()] if text[:1].isupper() else notes
        note_ids |= {(index, start, pitch) for start, pitch in notes[["start", "pitch"]].tolist()}
    if not note_ids:
        raise DescantError(f"There is no note {text!r} in {format_scope(piece, scope)}.")
    parts = tuple(sorted({index for index, _, _ in note_ids}))
    return replace(scope, parts=parts, note_ids=frozenset(note_ids))


def _match_notes(piece: Piece, notes: NoteArray, text: str) -> NoteArray:
    """Match positions, in which a chord counts once; a pitch; "highest" or "lowest"."""
    if text in ("highest", "lowest"):
        extreme = notes["pitch"].max() if text == "highest" else notes["pitch"].min()
        return np.compress(notes["pitch"] == extreme, notes)
    positions = np.cumsum(np.diff(notes["start"], prepend=-inf) > get_early_ticks(piece))
    if ending := re.fullmatch(r"last (\d{1,6})", text):
        return np.compress(positions > positions[-1] - int(ending[1]), notes)
    if match := re.fullmatch(rf"(-?\d{{1,6}})(?:{_TO}(\d{{1,6}}))?", str(ORDINALS.get(text, text))):
        first = int(match[1]) if int(match[1]) >= 0 else positions[-1] + 1 + int(match[1])
        return notes[(positions >= first) & (positions <= int(match[2] or first))]
    if not re.fullmatch(r"[A-G][#b]{0,2}(?:-1|\d)?", text):
        raise DescantError(f"{text!r} does not name a note; write 3, 1-2, last, -2, highest or E4.")
    modulus = 128 if text[-1].isdigit() else 12
    return np.compress(notes["pitch"] % modulus == parse_pitch(text) % modulus, notes)


def resolve_insertion_index(piece: Piece, after: str | None, before: str | None = None) -> int:
    """Return the index of the bar that follows `after`, or of the first bar of `before`."""
    location = (before or after or "end").strip()
    if location.lower() in ("start", "end") and not _has_section_named(piece, location):
        return 0 if location.lower() == "start" else len(piece.bars)
    if not before and location in ("0", "bar 0") and not piece.bars.has_pickup:
        return 0
    bars = (
        parse_bars(piece, location) if location.isdecimal() else _resolve_location(piece, location)
    )
    return bars[0] if before else bars[-1] + 1


def _has_section_named(piece: Piece, name: str) -> bool:
    return any(section.name.lower() == name.lower() for section in get_parse_graph(piece).sections)


def format_position(piece: Piece, tick: int) -> str:
    """Format `tick` like "bar 12, beat 4"."""
    bar = int(piece.bars.get_index_at(tick + get_early_ticks(piece)))
    beat = 1 + max(tick - piece.bars.line_ticks[bar], 0) / get_beat_ticks(piece, bar)
    return f"bar {piece.bars.get_number(bar)}, beat {round(beat, 2):g}"


def format_seconds(seconds: float) -> str:
    """Format `seconds` like "1:05" or "0:31.5"."""
    minutes, remainder = divmod(round(seconds, 1), 60)
    return f"{minutes:.0f}:{remainder:04.1f}".removesuffix(".0")


def format_scope(piece: Piece, scope: Scope, include_parts: bool = True) -> str:
    """Format `scope` like "the bass in bars 9-16"."""
    phrases = []
    if include_parts and not replace(scope, note_ids=frozenset()).has_every_part(piece):
        part_names = format_part_names(piece)
        names = [
            name
            for part_index in scope.parts
            for name in scope.get_lines(part_index) or [part_names[part_index]]
        ]
        phrases.append(f"the {format_list(names)}")
    if not scope.has_every_bar(piece):
        get_number = piece.bars.get_number
        spans = [
            f"{get_number(start)}–{get_number(end - 1)}"
            if end > start + 1
            else f"{get_number(start)}"
            for start, end in scope.spans
        ]
        if len(spans) > _MAX_LISTED_SPANS:
            spans[_MAX_LISTED_SPANS:] = ["more"]
        bar_text = f"{'bars' if len(scope.bars) > 1 else 'bar'} {format_list(spans)}"
        phrases.append(f"part of {bar_text}" if scope.windows else bar_text)
    if scope.note_ids:
        location = " in ".join(phrases) or "the piece"
        return f"{format_count(len(scope.note_ids), 'note')} of {location}"
    return " in ".join(phrases) or "the whole piece"
