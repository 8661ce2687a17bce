"""Time signatures, and stretching a piece to another meter."""

from dataclasses import replace
from itertools import accumulate

import numpy as np

from descant.score import events as midi_events
from descant.score.edits.scope import get_parse_graph, merge_chord_spans
from descant.score.graph import ChordSpan
from descant.score.piece import FloatArray, IntArray, NoteArray, Piece, sort_notes
from descant.score.theory import Meter

#: Onsets are compared on this grid, so that the notes of a played chord stay together.
_STEPS_PER_BAR = 48
_LEGATO_STEPS = 2  # a note that ends this close to an onset ends there
_EXTRA_LENGTH_STEPS, _MIN_LENGTH_STEPS = 4, 2


def write_time_signatures(piece: Piece, bars: list[tuple[Meter, int]]) -> Piece:
    """Replace the time signatures with those that give `bars`, each a meter and a tick count."""
    events = [event for event in piece.events if not event.is_meta(midi_events.METER)]
    active_meter, tick = None, 0
    for meter, tick_count in bars:
        if meter != active_meter:
            events.append(midi_events.build_meter_event(meter, tick))
        is_full = tick_count == round(meter.quarters_per_bar * piece.ticks_per_quarter)
        active_meter = meter if is_full else None  # only a new signature ends a bar early
        tick += tick_count
    return replace(piece, events=sorted(events, key=lambda event: event.tick))


def change_meter(piece: Piece, meter: Meter) -> Piece:
    """Stretch each bar to `meter`, with onsets on its eighths or, if too many, its sixteenths."""
    graph = get_parse_graph(piece)
    bar_ticks = round(meter.quarters_per_bar * piece.ticks_per_quarter)
    bar_lengths = np.full(len(piece.bars), bar_ticks)
    if piece.bars.has_pickup:
        max_pickup_ticks = bar_ticks - round(piece.ticks_per_quarter / 2)
        bar_lengths[0] = min(piece.bars.line_ticks[1], max_pickup_ticks)
    line_ticks = np.append(0, bar_lengths.cumsum())
    parts = [
        replace(part, notes=_stretch_notes(piece, part.notes, line_ticks, bar_ticks))
        for part in piece.parts
    ]
    event_ticks = _stretch_ticks(
        piece, np.array([event.tick for event in piece.events]), line_ticks
    )
    events = [
        event._replace(tick=tick)
        for event, tick in zip(piece.events, event_ticks.tolist(), strict=True)
    ]
    # Each chord change moves to the next beat of its bar.
    beat_ticks = round(meter.quarters_per_beat * piece.ticks_per_quarter)
    edges = np.array([(span.start_tick, span.end_tick) for span in graph.chords]).reshape(-1, 2)
    edges = _stretch_ticks(piece, edges, line_ticks)
    offsets = (edges - bar_lengths[0]) % bar_ticks
    edges += np.minimum(-(-offsets // beat_ticks) * beat_ticks, bar_ticks) - offsets
    chords = merge_chord_spans(
        ChordSpan(start_tick, end_tick, span.chord)
        for (start_tick, end_tick), span in zip(edges.clip(0).tolist(), graph.chords, strict=True)
        if start_tick < end_tick
    )
    stretched = replace(piece, parts=parts, events=events, graph=replace(graph, chords=chords))
    return write_time_signatures(stretched, [(meter, length) for length in bar_lengths.tolist()])


def _stretch_ticks(piece: Piece, ticks: IntArray, line_ticks: IntArray) -> IntArray:
    """Map `ticks` from the bar lines of `piece` to the bar lines `line_ticks`."""
    return np.asarray(np.rint(np.interp(ticks, piece.bars.line_ticks, line_ticks)), np.int64)


def _stretch_notes(
    piece: Piece, notes: NoteArray, line_ticks: IntArray, bar_ticks: int
) -> NoteArray:
    line_steps = np.arange(len(line_ticks)) * _STEPS_PER_BAR
    start_steps = _stretch_ticks(piece, notes["start"], line_steps).clip(max=line_steps[-1] - 1)
    onset_steps, onset_indices = np.unique(start_steps, return_inverse=True)
    bars, steps_in_bar = np.divmod(onset_steps, _STEPS_PER_BAR)
    onsets_by_bar = []
    for bar in np.unique(bars):
        length = line_ticks[bar + 1] - line_ticks[bar]
        eighth_count = 2 * length / piece.ticks_per_quarter
        positions = _spread_onsets(steps_in_bar[bars == bar] / _STEPS_PER_BAR, eighth_count)
        onsets_by_bar.append(line_ticks[bar] + length * positions)
    onsets = np.rint(np.concatenate([*onsets_by_bar, line_ticks[-1:]])).astype(np.int64)
    end_steps = _stretch_ticks(piece, notes["end"], line_steps)
    next_onsets = onsets[np.searchsorted(onset_steps, end_steps - _LEGATO_STEPS)]
    lengths = (
        _stretch_ticks(piece, notes["end"], line_ticks)
        - _stretch_ticks(piece, notes["start"], line_ticks)
        + bar_ticks * _EXTRA_LENGTH_STEPS // _STEPS_PER_BAR
    )
    result = notes.copy()
    result["start"] = onsets[onset_indices]
    min_ends = result["start"] + bar_ticks * _MIN_LENGTH_STEPS // _STEPS_PER_BAR + 1
    result["end"] = np.minimum(result["start"] + lengths, next_onsets).clip(min_ends)
    return sort_notes(result)


def _spread_onsets(positions: FloatArray, eighth_count: float) -> FloatArray:
    """Put `positions` in a bar, from 0 to 1, on the coarsest grid that keeps them distinct."""
    slot_count = max(round(eighth_count), 1)
    while slot_count < len(positions):
        slot_count *= 2
    nearest_slots = np.floor(positions * slot_count + 0.5).astype(np.int64).tolist()
    slots = np.array(list(accumulate(nearest_slots, lambda last, slot: max(slot, last + 1))))
    latest_slots = slot_count - len(positions) + np.arange(len(positions))
    return np.asarray(np.minimum(slots, latest_slots) / slot_count)
