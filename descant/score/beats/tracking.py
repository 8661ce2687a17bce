"""Run the beat tracker on a piece."""

from dataclasses import replace

import numpy as np

from descant.score import events as midi_events
from descant.score.beats.decoding import TrackedBeats, decode_beats
from descant.score.beats.features import FRAMES_PER_SECOND, Performance
from descant.score.beats.network import (
    LEAD_FRAMES,
    Activations,
    compute_activations,
    interpolate_frames,
    load_weights,
)
from descant.score.beats.steady import find_steady_beats
from descant.score.piece import Piece

#: The network also runs on a faster and a slower copy, each (time factor, semitones). Their mean
#: has fewer errors of metrical level than any one.
_VARIANTS = ((0.82, 3), (1.25, -2))
#: Beats that follow the playing replace even ones if their confidence is higher by this much.
_MIN_RUBATO_GAIN = 0.15


def extract_performance(piece: Piece) -> Performance:
    """Extract the notes of all parts and the busiest sustain pedal, in seconds."""
    notes = np.concatenate([part.notes for part in piece.parts])
    is_drum = np.concatenate([np.full(len(part.notes), part.is_drum) for part in piece.parts])
    order = np.argsort(notes["start"], kind="stable")
    notes = notes[order]
    onsets = piece.convert_to_seconds(notes["start"])
    pedals = (piece.get_control_changes(part, midi_events.PEDAL) for part in piece.parts)
    pedal_ticks, pedal_values = np.array(max(pedals, key=len), np.int64).reshape(-1, 2).T
    is_down = pedal_values >= midi_events.PEDAL_THRESHOLD
    is_change = is_down != np.append(False, is_down[:-1])
    return Performance(
        onsets,
        piece.convert_to_seconds(notes["end"]) - onsets,
        notes["pitch"],
        notes["velocity"].astype(float),
        is_drum[order],
        piece.convert_to_seconds(pedal_ticks[is_change]),
        is_down[is_change],
    )


def track_beats(performance: Performance) -> TrackedBeats:
    """Track the beats and downbeats of `performance`. Steady playing gets one exact tempo."""
    original = compute_activations(performance, load_weights())
    frame_count = len(original.beat_logits)
    variants = (_compute_variant(performance, *variant, frame_count) for variant in _VARIANTS)
    columns = zip(original, *variants, strict=True)
    activations = Activations(*(np.mean(values, axis=0, dtype=np.float32) for values in columns))
    steady_beats = find_steady_beats(activations, performance.chord_onsets)
    beats = decode_beats(activations, performance.onsets, steady_beats)
    if beats.is_steady and beats.confidence < 1 - _MIN_RUBATO_GAIN:
        # A tempo that sways around its mean can fit an even grid without being on it.
        flexible_beats = decode_beats(activations, performance.onsets, None)
        if flexible_beats.confidence > beats.confidence + _MIN_RUBATO_GAIN:
            return flexible_beats
    return beats


def _compute_variant(
    performance: Performance, time_factor: float, semitones: int, frame_count: int
) -> Activations:
    """Compute the activations of a stretched, transposed copy, in the frames of the original."""
    variant = replace(
        performance,
        onsets=time_factor * performance.onsets,
        durations=time_factor * performance.durations,
        pedal_times=time_factor * performance.pedal_times,
        pitches=(performance.pitches + semitones * ~performance.is_drum).clip(0, 127),
    )
    activations = compute_activations(variant, load_weights())
    activations = activations._replace(log_periods=activations.log_periods - np.log(time_factor))
    seconds = time_factor * (np.arange(frame_count) - LEAD_FRAMES) / FRAMES_PER_SECOND
    return Activations(
        *(
            np.apply_along_axis(interpolate_frames, 0, values, seconds).astype(np.float32)
            for values in activations
        )
    )
