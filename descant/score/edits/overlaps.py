"""Overlaps between notes of one pitch on one channel, which MIDI cannot represent.

A synthesizer ends both notes at the first note-off, and a reader swaps the ends of nested notes.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from descant.score.piece import NoteArray


@dataclass
class _Interval:
    """`index` is the note's index among the new notes, or None if it is retained."""

    start: int
    end: int
    index: int | None
    original_pitches: set[int]  # of the notes that had this start and end before the edit


def resolve_overlaps(
    new_notes: NoteArray, old_notes: NoteArray, retained_notes: NoteArray, max_delay_ticks: int
) -> NoteArray:
    """Adjust `new_notes`, which replace `old_notes`, so that no note's end cuts the next.

    `retained_notes` share the channel and never change. Overlaps that predate the edit stay. A
    new note is delayed by up to `max_delay_ticks` to clear a retained one.
    """
    if not len(new_notes) or _list_rows(new_notes) == _list_rows(old_notes):
        return new_notes
    is_near = (retained_notes["end"] >= new_notes["start"].min()) & (
        retained_notes["start"] <= new_notes["end"].max()
    )
    retained_notes = retained_notes[is_near & np.isin(retained_notes["pitch"], new_notes["pitch"])]
    original_pitches: dict[tuple[int, int], set[int]] = defaultdict(set)
    for start, end, pitch in _list_rows(np.append(old_notes, retained_notes)):
        original_pitches[start, end].add(pitch)
    intervals_by_pitch: dict[int, list[_Interval]] = defaultdict(list)
    for start, end, pitch in _list_rows(retained_notes):
        intervals_by_pitch[pitch].append(_Interval(start, end, None, {pitch}))
    for index, (start, end, pitch) in enumerate(_list_rows(new_notes)):
        intervals_by_pitch[pitch].append(_Interval(start, end, index, original_pitches[start, end]))
    result, is_kept = new_notes.copy(), np.zeros(len(new_notes), bool)
    for intervals in intervals_by_pitch.values():
        intervals = _drop_duplicates(intervals)
        _shorten_new_notes(intervals)
        _clear_retained_notes(intervals, max_delay_ticks)
        for interval in intervals:
            if interval.index is not None:
                result["start"][interval.index] = interval.start
                result["end"][interval.index] = interval.end
                is_kept[interval.index] = True
    return result[is_kept]


def _list_rows(notes: NoteArray) -> list[tuple[int, int, int]]:
    """List (start, end, pitch). In a part of several channels, each channel has its own pitches."""
    pitches = notes["pitch"] + 128 * notes["channel"]
    return list(zip(notes["start"].tolist(), notes["end"].tolist(), pitches.tolist(), strict=True))


def _is_original_overlap(first: _Interval, second: _Interval) -> bool:
    return not first.original_pitches.isdisjoint(second.original_pitches)


def _drop_duplicates(intervals: list[_Interval]) -> list[_Interval]:
    """Sort `intervals`. Of those with one start, keep the retained one or else the longest."""
    unique: list[_Interval] = []
    for interval in sorted(
        intervals, key=lambda interval: (interval.start, interval.index is not None, -interval.end)
    ):
        is_duplicate = unique and interval.index is not None and unique[-1].start == interval.start
        if not is_duplicate or _is_original_overlap(unique[-1], interval):
            unique.append(interval)
    return sorted(unique, key=lambda interval: (interval.start, interval.end))


def _shorten_new_notes(intervals: list[_Interval]) -> None:
    for position, interval in enumerate(intervals):
        if interval.index is None:
            continue
        for later_position in range(position + 1, len(intervals)):
            later = intervals[later_position]
            if later.start >= interval.end:
                break
            if not _is_original_overlap(interval, later) and later.start > interval.start:
                interval.end = later.start


def _clear_retained_notes(intervals: list[_Interval], max_delay_ticks: int) -> None:
    """Start a new note after the retained note that it overlaps, or else end it no earlier."""
    retained: _Interval | None = None
    for interval in intervals:
        if interval.index is None:
            retained = interval
        elif retained and interval.start < retained.end:
            can_delay = retained.end - interval.start <= max_delay_ticks
            if (
                can_delay
                and interval.end > retained.end
                and not _is_original_overlap(retained, interval)
            ):
                interval.start = retained.end
            interval.end = max(interval.end, retained.end)
