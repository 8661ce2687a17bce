"""Write given beats and downbeats into a piece's tempo and meter events, keeping its sound."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from math import ceil

import numpy as np

from descant.score import events as midi_events
from descant.score.events import Event
from descant.score.piece import FloatArray, IntArray, Piece, sort_notes
from descant.score.theory import Meter

TICKS_PER_QUARTER = 960
#: A note this close before the first beat is on it, and so is a start of the file.
_ONSET_TOLERANCE_SECONDS = 0.04
#: A shorter silence before the first note is written in sixteenths, not as whole beats.
_MIN_SILENT_BEAT_SHARE = 0.4
#: The slowest tempo that a MIDI event can hold is 16.7 seconds per quarter note.
MAX_MICROSECONDS_PER_QUARTER = (1 << 24) - 1
_MAX_NUMERATOR = 255


def build_bar_meter(quarters: Fraction) -> Meter:
    """Build the simplest meter of a bar that is `quarters` long, to the nearest 32nd note."""
    length = Fraction(max(round(8 * quarters), 1), 8)
    return Meter(min(length.numerator, _MAX_NUMERATOR), 4 * length.denominator)


def insert_pickup(piece: Piece, pickup_ticks: int) -> Piece:
    """Start the first meter of `piece` after a pickup bar of `pickup_ticks`, if that is not 0."""
    if not pickup_ticks:
        return piece
    pickup_meter = build_bar_meter(Fraction(pickup_ticks, piece.ticks_per_quarter))
    events = [
        midi_events.build_meter_event(pickup_meter),
        midi_events.build_meter_event(piece.meters[0], pickup_ticks),
        *(
            event
            for event in piece.events
            if not (event.is_meta(midi_events.METER) and event.tick <= pickup_ticks)
        ),
    ]
    return Piece(piece.ticks_per_quarter, piece.parts, sorted(events, key=lambda event: event.tick))


def align_to_beats(
    piece: Piece, beat_seconds: FloatArray, downbeat_indices: IntArray, is_compound: bool = False
) -> Piece:
    """Re-time `piece` so that its beats fall at `beat_seconds`, and every event at its old time.

    `downbeat_indices` index the beats that start bars. A beat is a quarter note or, if
    `is_compound`, a dotted one. What precedes the first downbeat becomes a pickup.
    """
    beat_ticks = TICKS_PER_QUARTER * 3 // 2 if is_compound else TICKS_PER_QUARTER
    bar_beats = np.diff(downbeat_indices).tolist() or [4]
    first_downbeat = int(downbeat_indices[0])
    lead_seconds, lead_ticks = _plan_lead_in(piece, beat_seconds, beat_ticks)
    seconds = np.concatenate([lead_seconds, beat_seconds[1:]])
    ticks = np.concatenate([lead_ticks, beat_ticks * np.arange(1, len(beat_seconds))])
    origin_tick = -int(ticks[0])
    tempo_events = _build_tempo_events(seconds, ticks + origin_tick)

    def build_meter(beat_count: int) -> Meter:
        return Meter(3 * beat_count, 8) if is_compound else Meter(beat_count, 4)

    tick = origin_tick + first_downbeat * beat_ticks
    pickup_ticks = tick % (bar_beats[0] * beat_ticks)
    meter_events = [midi_events.build_meter_event(build_meter(bar_beats[0]))]
    for previous_count, beat_count in pairwise(bar_beats):
        tick += previous_count * beat_ticks
        if beat_count != previous_count:
            meter_events.append(midi_events.build_meter_event(build_meter(beat_count), tick))
    return insert_pickup(retime_piece(piece, [*tempo_events, *meter_events]), pickup_ticks)


def retime_piece(piece: Piece, timing_events: list[Event]) -> Piece:
    """Replace the tempo and meter events by `timing_events`, which are at `TICKS_PER_QUARTER`."""
    event_seconds = piece.convert_to_seconds([event.tick for event in piece.events])
    tempos = Piece(TICKS_PER_QUARTER, piece.parts, timing_events).tempos
    map_ticks = np.array(list(tempos), float)
    tick_seconds = np.array(list(tempos.values())) / (1e6 * TICKS_PER_QUARTER)
    map_seconds = np.append(0, np.cumsum(np.diff(map_ticks) * tick_seconds[:-1]))

    def convert_seconds(seconds: FloatArray) -> IntArray:
        indices = np.searchsorted(map_seconds, seconds, "right") - 1
        ticks = map_ticks[indices] + (seconds - map_seconds[indices]) / tick_seconds[indices]
        return np.asarray(np.rint(ticks), np.int64)

    parts = []
    for part in piece.parts:
        notes = part.notes.copy()
        for field in "start", "end":
            notes[field] = convert_seconds(piece.convert_to_seconds(notes[field]))
        parts.append(replace(part, notes=sort_notes(notes)))
    events = timing_events + [
        event._replace(tick=tick)
        for event, tick in zip(piece.events, convert_seconds(event_seconds).tolist(), strict=True)
        if not (event.is_meta(midi_events.TEMPO) or event.is_meta(midi_events.METER))
    ]
    return Piece(TICKS_PER_QUARTER, parts, sorted(events, key=lambda event: event.tick))


def _plan_lead_in(
    piece: Piece, beat_seconds: FloatArray, beat_ticks: int
) -> tuple[list[float], list[int]]:
    """Return the times and ticks of points from time 0 to the first beat, which is at tick 0."""
    period, sixteenth_ticks = float(beat_seconds[1] - beat_seconds[0]), TICKS_PER_QUARTER // 4
    sixteenth_seconds = period * sixteenth_ticks / beat_ticks
    first_tick = min(int(part.notes["start"][0]) for part in piece.parts if len(part.notes))
    early_seconds = beat_seconds[0] - piece.convert_to_seconds(first_tick)
    seconds, ticks = [float(beat_seconds[0])], [0]
    if early_seconds > _ONSET_TOLERANCE_SECONDS:  # notes before the first beat keep its tempo
        sixteenth_count = max(round(early_seconds / sixteenth_seconds), 1)
        seconds.insert(0, seconds[0] - sixteenth_count * sixteenth_seconds)
        ticks.insert(0, -sixteenth_count * sixteenth_ticks)
    if seconds[0] <= _ONSET_TOLERANCE_SECONDS:
        return [0.0, *seconds[1:]], ticks
    if seconds[0] < _MIN_SILENT_BEAT_SHARE * period:
        start_tick = ticks[0] - max(round(seconds[0] / sixteenth_seconds), 1) * sixteenth_ticks
    else:  # a longer silence fills up the beat, at whatever tempo that takes
        extra_beat_count = ceil(1e6 * seconds[0] / MAX_MICROSECONDS_PER_QUARTER) - 1
        start_tick = ((ticks[0] - 1) // beat_ticks - 4 * extra_beat_count) * beat_ticks
    return [0.0, *seconds], [start_tick, *ticks]


def _build_tempo_events(seconds: FloatArray, ticks: IntArray) -> list[Event]:
    """Build the fewest tempo changes that put each of `ticks` at its entry of `seconds`."""
    microseconds = np.rint(1e6 * TICKS_PER_QUARTER * np.diff(seconds) / np.diff(ticks))
    microseconds = microseconds.clip(1, MAX_MICROSECONDS_PER_QUARTER).astype(np.int64)
    changes = np.flatnonzero(np.abs(np.diff(microseconds, prepend=-2)) > 1)
    return [
        midi_events.build_tempo_event(int(microseconds[index]), int(ticks[index]))
        for index in changes
    ]
