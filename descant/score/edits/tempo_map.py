"""Tempo steps and ramps. Tempos count felt beats a minute, and a ramp changes on each beat."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from descant.score import events as midi_events
from descant.score.events import MICROSECONDS_PER_MINUTE, Event
from descant.score.piece import FloatArray, IntArray, Piece
from descant.score.theory import Meter

_MAX_MICROSECONDS_PER_QUARTER = (1 << 24) - 1  # what a MIDI tempo event can hold


def compute_ramp(start: float, end: float, count: int, curvature: float = 1.0) -> FloatArray:
    """Return `count` values from exactly `start` to exactly `end`; linear at a `curvature` of 1."""
    progress = np.linspace(0, 1, count) if count > 1 else np.ones(count)
    return start + (end - start) * progress**curvature


def build_tempo_events(ticks: IntArray, tempos: FloatArray, meters: Sequence[Meter]) -> list[Event]:
    """Build an event wherever the tempo of a beat differs from that of the beat before."""
    quarters_per_beat = np.array([float(meter.quarters_per_beat) for meter in meters])
    microseconds = np.rint(MICROSECONDS_PER_MINUTE / (tempos * quarters_per_beat)).astype(np.int64)
    microseconds = microseconds.clip(1, _MAX_MICROSECONDS_PER_QUARTER)
    changes = np.flatnonzero(np.diff(microseconds, prepend=0))
    return [
        midi_events.build_tempo_event(int(microseconds[index]), int(ticks[index]))
        for index in changes
    ]


def get_tempos_at(piece: Piece, ticks: IntArray) -> FloatArray:
    """Return the tempo at each of `ticks`."""
    quarters_per_beat = [float(meter.quarters_per_beat) for meter in _get_meters_at(piece, ticks)]
    return np.asarray(
        MICROSECONDS_PER_MINUTE / _get_microseconds_at(piece, ticks) / quarters_per_beat
    )


def list_beat_ticks(piece: Piece, start_tick: int, end_tick: int) -> IntArray:
    """List `start_tick` and the beats after it, up to `end_tick`."""
    beat_ticks = piece.bars.beat_ticks
    return np.union1d([start_tick], beat_ticks[(beat_ticks > start_tick) & (beat_ticks < end_tick)])


def set_tempo(
    piece: Piece, start_tick: int, end_tick: int, tempo: float, end_tempo: float | None = None
) -> Piece:
    """Set `tempo` from `start_tick` up to `end_tick`, or ramp to `end_tempo` on the last beat."""
    ticks = list_beat_ticks(piece, start_tick, end_tick)
    return write_tempos(piece, ticks, compute_ramp(tempo, end_tempo or tempo, len(ticks)), end_tick)


def write_tempos(piece: Piece, ticks: IntArray, tempos: FloatArray, end_tick: int) -> Piece:
    """Replace the tempos from `ticks[0]` up to `end_tick`, where the earlier map resumes."""
    events = build_tempo_events(ticks, tempos, _get_meters_at(piece, ticks))
    if end_tick < piece.bars.line_ticks[-1]:
        microseconds = int(_get_microseconds_at(piece, np.array([end_tick]))[0])
        events.append(midi_events.build_tempo_event(microseconds, end_tick))
    events += [
        event
        for event in piece.events
        if not (event.is_meta(midi_events.TEMPO) and ticks[0] <= event.tick <= end_tick)
    ]
    return replace(piece, events=sorted(events, key=lambda event: event.tick))


def _get_meters_at(piece: Piece, ticks: IntArray) -> list[Meter]:
    return [piece.bars.meters[index] for index in piece.bars.get_index_at(ticks).tolist()]


def _get_microseconds_at(piece: Piece, ticks: IntArray) -> IntArray:
    change_ticks, microseconds = np.array(sorted(piece.tempos.items())).T
    return np.asarray(microseconds[np.searchsorted(change_ticks, ticks, "right") - 1])
