"""The bars and parts that an edit may change, and replacement of the notes and chords in them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from descant.score import events as midi_events
from descant.score.edits.overlaps import resolve_overlaps
from descant.score.graph import ChordSpan, ParseGraph
from descant.score.keyswitches import compute_keyswitch_mask
from descant.score.lines import (
    ACCOMPANIMENT,
    LEFT_HAND,
    MELODY,
    RIGHT_HAND,
    compute_line_mask,
    get_drum_lines,
)
from descant.score.midi import is_program_active
from descant.score.piece import IntArray, NoteArray, Part, Piece, sort_notes
from descant.score.theory import Key

#: An onset less than this fraction of a quarter note before a boundary belongs after it.
_EARLY_DIVISOR = 12
#: A player's error does not shrink with the beat, so played timing is allowed this time instead,
#: up to this many quarter notes.
_PLAYED_EARLY_SECONDS, _MAX_PLAYED_EARLY_QUARTERS = 0.055, 0.15
#: A new note waits up to this fraction of a quarter note for its program.
_PROGRAM_DELAY_DIVISOR = 8


def get_early_ticks(piece: Piece) -> int:
    """Return the most ticks by which an onset may precede the bar or beat that it belongs to."""
    early_ticks = (piece.ticks_per_quarter - 1) // _EARLY_DIVISOR
    if not piece.has_played_timing:
        return early_ticks
    quarters = min(_PLAYED_EARLY_SECONDS * piece.tempo / 60, _MAX_PLAYED_EARLY_QUARTERS)
    return max(early_ticks, int(quarters * piece.ticks_per_quarter))


def get_onset_bars(piece: Piece, onset_ticks: ArrayLike) -> IntArray:
    """Return the index of the bar that each onset belongs to, allowing for played timing."""
    return piece.bars.get_index_at(np.asarray(onset_ticks) + get_early_ticks(piece))


@dataclass(frozen=True)
class Scope:
    """Sorted, disjoint, half-open `spans` of bar indices, and the indices of `parts`.

    A note belongs where it starts. Three fields narrow the scope: a part that is in `lines` has
    only those lines; `windows` are tick ranges within the bars; and `note_ids` are single notes,
    as (part index, start tick, pitch).
    """

    spans: tuple[tuple[int, int], ...]
    parts: tuple[int, ...]
    lines: frozenset[tuple[int, str]] = frozenset()
    windows: tuple[tuple[int, int], ...] = ()
    note_ids: frozenset[tuple[int, int, int]] = frozenset()

    @classmethod
    def from_bars(cls, bars: Iterable[int], parts: Iterable[int]) -> Scope:
        bar_set = set(bars)
        starts = sorted(bar for bar in bar_set if bar - 1 not in bar_set)
        ends = sorted(bar + 1 for bar in bar_set if bar + 1 not in bar_set)
        return cls(tuple(zip(starts, ends, strict=True)), tuple(parts))

    @classmethod
    def from_piece(cls, piece: Piece) -> Scope:
        return cls(((0, len(piece.bars)),), tuple(range(len(piece.parts))))

    @property
    def bars(self) -> list[int]:
        return [bar for span in self.spans for bar in range(*span)]

    @property
    def has_whole_bars(self) -> bool:
        return not self.windows and not self.note_ids

    def replace_parts(self, part_indices: Iterable[int]) -> Scope:
        return replace(self, parts=tuple(part_indices))

    def get_tick_ranges(self, piece: Piece) -> IntArray:
        """Return the start and end tick of each window or else span, as [range_count, 2]."""
        if self.windows:
            return np.array(self.windows)
        return np.asarray(piece.bars.line_ticks[np.minimum(self.spans, len(piece.bars))])

    def get_onset_ranges(self, piece: Piece) -> IntArray:
        """Return the tick ranges in which the scope's notes start, allowing for played timing."""
        ranges = self.get_tick_ranges(piece)
        return np.where(ranges < piece.bars.line_ticks[-1], ranges - get_early_ticks(piece), ranges)

    def contains_ticks(self, piece: Piece, ticks: ArrayLike) -> NDArray[np.bool_]:
        return is_in_ranges(self.get_tick_ranges(piece), ticks)

    def contains_onsets(self, piece: Piece, onset_ticks: ArrayLike) -> NDArray[np.bool_]:
        return is_in_ranges(self.get_onset_ranges(piece), onset_ticks)

    def get_range_indices(self, piece: Piece, onset_ticks: IntArray) -> IntArray:
        """Return the index of the tick range that each of `onset_ticks` belongs to."""
        range_starts = self.get_onset_ranges(piece)[:, 0]
        return np.asarray((np.searchsorted(range_starts, onset_ticks, "right") - 1).clip(0))

    def get_range_ends(self, piece: Piece, onset_ticks: IntArray) -> IntArray:
        """Return the end tick of the range that each of `onset_ticks` belongs to."""
        return np.take(
            self.get_tick_ranges(piece)[:, 1], self.get_range_indices(piece, onset_ticks)
        )

    def get_lines(self, part_index: int) -> list[str]:
        return sorted(line for index, line in self.lines if index == part_index)

    def has_only_upper_line(self, part_index: int) -> bool:
        return self.get_lines(part_index) in ([MELODY], [RIGHT_HAND])

    def has_only_lower_line(self, part_index: int) -> bool:
        return self.get_lines(part_index) in ([ACCOMPANIMENT], [LEFT_HAND])

    def get_note_mask(self, piece: Piece, part_index: int) -> NDArray[np.bool_]:
        """Return a mask of the notes of part `part_index` in the scope. Keyswitches are in none."""
        part = piece.parts[part_index]
        mask = self.contains_onsets(piece, part.notes["start"]) & ~compute_keyswitch_mask(part)
        if self.note_ids:
            rows = part.notes[["start", "pitch"]].tolist()
            mask &= np.array([(part_index, *row) in self.note_ids for row in rows], bool)
        if not (lines := self.get_lines(part_index)):
            return mask
        if part.is_drum:
            return mask & np.isin(get_drum_lines(part.notes), lines)
        line_masks = [
            compute_line_mask(part.notes, line, piece.ticks_per_quarter) for line in lines
        ]
        return np.asarray(mask & np.any(line_masks, axis=0))

    def select_notes(self, piece: Piece, part_index: int) -> NoteArray:
        return piece.parts[part_index].notes[self.get_note_mask(piece, part_index)]

    def list_sounding_parts(self, piece: Piece) -> list[int]:
        """List the scope's parts that have notes in it."""
        return [index for index in self.parts if self.get_note_mask(piece, index).any()]

    def has_whole_part(self, part_index: int) -> bool:
        return part_index in self.parts and not self.get_lines(part_index) and not self.note_ids

    def has_every_part(self, piece: Piece) -> bool:
        return all(map(self.has_whole_part, range(len(piece.parts))))

    def has_every_bar(self, piece: Piece) -> bool:
        return len(self.bars) >= len(piece.bars) and not self.windows

    def has_every_pitched_part(self, piece: Piece) -> bool:
        return all(
            part.is_drum or self.has_whole_part(index) for index, part in enumerate(piece.parts)
        )

    def split_by_key(self, piece: Piece) -> list[tuple[Key, Scope]]:
        """Split the scope into the runs of its bars that share a key."""
        results = []
        for key, bars in groupby(self.bars, get_parse_graph(piece).get_key_at_bar):
            spans = Scope.from_bars(bars, ()).spans
            start_tick, end_tick = piece.bars.line_ticks[[spans[0][0], spans[-1][1]]].tolist()
            windows = tuple(
                (max(start, start_tick), min(end, end_tick))
                for start, end in self.windows
                if start < end_tick and end > start_tick
            )
            results.append((key, replace(self, spans=spans, windows=windows)))
        return results


def is_in_ranges(ranges: IntArray, ticks: ArrayLike) -> NDArray[np.bool_]:
    """Return whether each of `ticks` is in one of the sorted, half-open `ranges` [count, 2]."""
    return np.asarray(np.searchsorted(ranges.ravel(), np.asarray(ticks), "right") % 2 == 1)


def get_parse_graph(piece: Piece) -> ParseGraph:
    assert piece.graph is not None
    return piece.graph


def edit_notes(piece: Piece, scope: Scope, edit: Callable[[int, NoteArray], NoteArray]) -> Piece:
    """Replace each part's notes in `scope` with `edit(part_index, a copy of those notes)`.

    A new note is discarded if it starts outside the scope, or where another program is active.
    """
    masks = {index: scope.get_note_mask(piece, index) for index in scope.parts}
    retained_parts = [
        replace(part, notes=part.notes[~masks[index]]) if index in masks else part
        for index, part in enumerate(piece.parts)
    ]
    parts = list(retained_parts)
    for index, mask in masks.items():
        part = piece.parts[index]
        new_notes = edit(index, part.notes[mask])
        new_notes = new_notes[scope.contains_onsets(piece, new_notes["start"])]
        new_notes["is_overlapped"] = False
        is_on_channel = np.isin(new_notes["channel"], part.channels)
        new_notes["channel"] = np.where(is_on_channel, new_notes["channel"], part.channel)
        if not part.other_channels:
            new_notes["channel"] = 0
        if part.is_drum and (lines := scope.get_lines(index)):
            new_notes = new_notes[np.isin(get_drum_lines(new_notes), lines)]
        if not np.isin(new_notes["start"], part.notes["start"]).all():
            new_notes = _wait_for_program(piece, part, new_notes)
        channel_notes = [
            other.notes
            for other in parts
            if (other.track, other.channel) == (part.track, part.channel)
        ]
        new_notes = resolve_overlaps(
            new_notes, part.notes[mask], np.concatenate(channel_notes), get_early_ticks(piece)
        )
        notes = sort_notes(np.append(parts[index].notes, new_notes))
        has_only_keyswitches = len(notes) == compute_keyswitch_mask(part).sum() and mask.any()
        parts[index] = replace(part, notes=notes[:0] if has_only_keyswitches else notes)
    return replace(piece, parts=parts)


def _wait_for_program(piece: Piece, part: Part, notes: NoteArray) -> NoteArray:
    """Delay the `notes` that just precede the program change of `part`, and drop any others that
    would sound with another program."""
    if not (is_inactive := ~is_program_active(piece, part, notes["start"])).any():
        return notes
    status = midi_events.PROGRAM | part.channel
    change_ticks = np.array([event.tick for event in piece.events if event.data[0] == status])
    for index in np.flatnonzero(is_inactive):
        start, end = notes["start"][index], notes["end"][index]
        latest_tick = min(start + piece.ticks_per_quarter // _PROGRAM_DELAY_DIVISOR, end - 1)
        notes["start"][index] = change_ticks[change_ticks <= latest_tick].max(initial=start)
    return np.compress(is_program_active(piece, part, notes["start"]), notes)


def edit_chords(
    piece: Piece, scope: Scope, edit: Callable[[list[ChordSpan]], list[ChordSpan]]
) -> Piece:
    """Replace the chords in `scope` with `edit(those chords)`, splitting any that cross an edge."""
    graph = get_parse_graph(piece)
    ranges = scope.get_tick_ranges(piece)
    edges = sorted(set(ranges.ravel().tolist()))
    inside_spans: list[ChordSpan] = []
    outside_spans: list[ChordSpan] = []
    for span in graph.chords:
        inner_edges = [edge for edge in edges if span.start_tick < edge < span.end_tick]
        for start_tick, end_tick in pairwise([span.start_tick, *inner_edges, span.end_tick]):
            spans = inside_spans if is_in_ranges(ranges, start_tick) else outside_spans
            spans.append(ChordSpan(start_tick, end_tick, span.chord))
    chords = merge_chord_spans([*outside_spans, *edit(inside_spans)])
    return replace(piece, graph=replace(graph, chords=chords))


def merge_chord_spans(spans: Iterable[ChordSpan]) -> tuple[ChordSpan, ...]:
    """Sort `spans` and merge adjacent ones that have the same chord."""
    merged: list[ChordSpan] = []
    for span in sorted(spans, key=lambda span: span.start_tick):
        if merged and (merged[-1].end_tick, merged[-1].chord) == (span.start_tick, span.chord):
            span = replace(span, start_tick=merged.pop().start_tick)
        merged.append(span)
    return tuple(merged)
