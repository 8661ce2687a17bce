"""Make a file's bars follow its playing, and let the user correct them. The sound never changes."""

from dataclasses import replace
from fractions import Fraction
from math import log

import numpy as np

from descant.errors import DescantError
from descant.limits import MAX_SECONDS
from descant.score import events as midi_events
from descant.score.analysis.downbeats import (
    MAX_MICROSECONDS_PER_QUARTER,
    TICKS_PER_QUARTER,
    align_to_beats,
    insert_pickup,
    retime_piece,
)
from descant.score.analysis.parser import analyze_piece
from descant.score.beats.decoding import TrackedBeats
from descant.score.beats.grid_fit import fits_grid_by_chance, is_off_grid
from descant.score.beats.pickups import estimate_pickup
from descant.score.beats.tracking import extract_performance, track_beats
from descant.score.events import Event
from descant.score.piece import Piece
from descant.score.theory import Meter

UNCERTAIN_BEAT_NOTICE = (
    "The beat of this recording is uncertain, so its bars may be wrong and new notes may not be "
    "in time with it. Its meter, first downbeat and counted tempo can be corrected."
)
#: The beat is uncertain below these confidences. An even grid is evidence in itself.
MIN_CERTAIN_CONFIDENCE, MIN_CERTAIN_STEADY_CONFIDENCE = 0.82, 0.7
#: A sequencer-specific event with the non-commercial ID, which keeps the doubt with the file.
_UNCERTAIN_BEAT_DATA = bytes([midi_events.META, midi_events.SEQUENCER_SPECIFIC]) + b"\x7dbeat?"
#: A piece with fewer onsets, or a shorter or sparser one, has no beat to track.
_MIN_ONSET_COUNT, _MIN_SECONDS, _MAX_SECONDS_PER_ONSET = 12, 4, 3
#: A stated downbeat moves onto an onset this close.
_DOWNBEAT_SNAP_SECONDS = 0.15
#: The ratios by which a beat can be corrected, and the logarithm of a stated one's largest error.
_TEMPO_FACTORS = tuple(map(Fraction, ("1/4", "1/3", "1/2", "2/3", "1", "3/2", "2", "3", "4")))
_TEMPO_FACTOR_TOLERANCE = 0.12


def infer_bar_lines(piece: Piece) -> tuple[Piece, tuple[str, ...]]:
    """Track the beats of `piece` if it was played with no click, or find an unmarked pickup.

    Return the piece, re-barred or unchanged, and notices that say what was inferred.
    """
    performance = extract_performance(piece)
    onsets = performance.chord_onsets
    is_long_enough = len(onsets) >= _MIN_ONSET_COUNT and onsets[-1] - onsets[0] >= _MIN_SECONDS
    if not is_long_enough or piece.seconds > min(MAX_SECONDS, _MAX_SECONDS_PER_ONSET * len(onsets)):
        return piece, ()
    if is_off_grid(piece, onsets) or fits_grid_by_chance(piece, performance):
        beats = track_beats(performance)
        if len(beats.beat_seconds) > 1:
            return _apply_beats(piece, beats)
    if pickup_ticks := estimate_pickup(piece, performance):
        piece = insert_pickup(piece, pickup_ticks)
        return piece, ("The piece starts with a pickup that the file does not mark; it is bar 0.",)
    return piece, ()


def _apply_beats(piece: Piece, beats: TrackedBeats) -> tuple[Piece, tuple[str, ...]]:
    piece = align_to_beats(piece, beats.beat_seconds, beats.downbeat_indices, beats.is_compound)
    notice = (
        "The file's own tempo does not follow the playing, so its bars were found from the notes: "
        f"{piece.meter} at about {piece.tempo:.0f} bpm. The sound is unchanged."
    )
    min_confidence = MIN_CERTAIN_STEADY_CONFIDENCE if beats.is_steady else MIN_CERTAIN_CONFIDENCE
    if beats.confidence >= min_confidence:
        return piece, (notice,)
    events = [Event(0, 0, _UNCERTAIN_BEAT_DATA), *piece.events]
    return replace(piece, events=events), (notice, UNCERTAIN_BEAT_NOTICE)


def is_beat_uncertain(piece: Piece) -> bool:
    """Return whether the bars of `piece` were tracked with low confidence, and not corrected."""
    events = piece.get_meta_events(midi_events.SEQUENCER_SPECIFIC)
    return any(event.data == _UNCERTAIN_BEAT_DATA for event in events)


def select_tempo_factor(piece: Piece, requested_factor: float) -> Fraction:
    """Select the simple ratio between two beats that is nearest to `requested_factor`."""
    factor = min(_TEMPO_FACTORS, key=lambda factor: abs(log(factor / requested_factor)))
    if abs(log(factor / requested_factor)) > _TEMPO_FACTOR_TOLERANCE:
        raise DescantError(
            f"The beats are at {piece.tempo:.0f} bpm, and {piece.tempo * requested_factor:.0f} is "
            f"no simple multiple of that; the nearest is {piece.tempo * factor:.0f}. To change the "
            "speed, use set_tempo."
        )
    return factor


def set_bar_lines(
    piece: Piece,
    meter: Meter | None,
    downbeat_seconds: float | None,
    tempo_factor: Fraction = Fraction(1),
) -> Piece:
    """Regroup the beats of `piece` into bars of `meter`, with a bar line at `downbeat_seconds`.

    None keeps the present meter, or the first downbeat. Each beat becomes `tempo_factor` beats.
    The parse graph is estimated again.
    """
    old_meter, meter = piece.meter, meter or piece.meter
    if downbeat_seconds is None:
        downbeat_tick = int(piece.bars.line_ticks[int(piece.bars.has_pickup)])
    else:
        downbeat_tick = _snap_downbeat(piece, downbeat_seconds)
    events = [
        event
        for event in piece.events
        if not event.is_meta(midi_events.METER) and event.data != _UNCERTAIN_BEAT_DATA
    ]
    timing_events = [midi_events.build_meter_event(meter)]
    barred = Piece(piece.ticks_per_quarter, piece.parts, timing_events + events)
    # 3/4 and 6/8 share their eighths. Between other simple and compound meters, the beat is kept.
    ratio = tempo_factor
    if meter.quarters_per_bar != old_meter.quarters_per_bar or tempo_factor != 1:
        ratio *= meter.quarters_per_beat / old_meter.quarters_per_beat
    if ratio != 1:
        tick_factor = ratio * TICKS_PER_QUARTER / piece.ticks_per_quarter
        timing_events += [
            midi_events.build_tempo_event(
                min(round(microseconds / ratio), MAX_MICROSECONDS_PER_QUARTER),
                round(tick * tick_factor),
            )
            for tick, microseconds in piece.tempos.items()
        ]
        barred = retime_piece(barred, timing_events)
        downbeat_tick = round(downbeat_tick * tick_factor)
    bar_ticks = round(meter.quarters_per_bar * barred.ticks_per_quarter)
    barred = insert_pickup(barred, downbeat_tick % bar_ticks)
    return replace(barred, graph=analyze_piece(barred, piece.graph.roles if piece.graph else None))


def _snap_downbeat(piece: Piece, seconds: float) -> int:
    """Convert `seconds` to the tick of the nearest onset or, if none is near, the nearest beat."""
    if not 0 <= seconds <= piece.seconds:
        raise DescantError(
            f"The downbeat at {seconds:g} seconds is outside the piece, which lasts "
            f"{piece.seconds:.1f} seconds."
        )
    onset_ticks = np.concatenate([part.notes["start"] for part in piece.parts])
    distances = np.abs(piece.convert_to_seconds(onset_ticks) - seconds)
    if distances.min() > _DOWNBEAT_SNAP_SECONDS:
        beat_ticks = piece.bars.beat_ticks
        return int(beat_ticks[np.abs(piece.convert_to_seconds(beat_ticks) - seconds).argmin()])
    sixteenth_ticks = piece.ticks_per_quarter / 4
    return round(round(int(onset_ticks[distances.argmin()]) / sixteenth_ticks) * sixteenth_ticks)
