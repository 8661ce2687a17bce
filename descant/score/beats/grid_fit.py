"""Decide whether a file's own tempo and bars describe its playing."""

import numpy as np

from descant.score.analysis.frames import compute_beat_positions
from descant.score.beats.features import Performance
from descant.score.beats.network import compute_activations, interpolate_frames, load_weights
from descant.score.beats.steady import find_steady_beats
from descant.score.piece import DEFAULT_MICROSECONDS_PER_QUARTER, FloatArray, Piece

_SUBDIVISIONS = (1, 2, 3, 4, 6, 8, 12)
#: Onsets fit a grid if the mean cosine of their phases exceeds this, and this many standard errors.
_MIN_GRID_FIT, _MIN_GRID_Z_SCORE = 0.15, 3.0
#: Onsets that fit the beats better than this do not fit them by chance.
_MAX_CHANCE_FIT = 0.3
#: The tracker is first tried on this much of the piece, which takes it one window.
_PROBE_SECONDS = 28
#: Tracked beats overrule the file's if their mean logit exceeds this, and the file's by a margin.
_MIN_BEAT_LOGIT, _MIN_LOGIT_MARGIN = 0.5, 2.0
#: One series of beats includes another above this fit.
_MIN_SAME_BEAT_FIT = 0.8
#: A tracked tempo restates the file's own if it is this close to it, or to a doubling of it.
_SAME_PULSE_OCTAVES = 0.05


def is_off_grid(piece: Piece, onsets: FloatArray) -> bool:
    """Return whether `onsets`, in seconds, fit no subdivision of the beats of `piece`."""
    positions = compute_beat_positions(piece, piece.convert_to_ticks(onsets))
    fit = max(np.cos(2 * np.pi * count * positions).mean() for count in _SUBDIVISIONS)
    return bool(fit < max(_MIN_GRID_FIT, _MIN_GRID_Z_SCORE / np.sqrt(2 * len(onsets))))


def fits_grid_by_chance(piece: Piece, performance: Performance) -> bool:
    """Return whether the playing has a beat of its own, as 90 bpm has on the triplets of 120."""
    if len(piece.tempos) > 1 or len(piece.meters) > 1:
        return False
    opening = performance.select_notes(performance.onsets < performance.onsets[0] + _PROBE_SECONDS)
    file_beats = piece.convert_to_seconds(piece.bars.beat_ticks)
    if _compute_beat_fit(opening.chord_onsets, file_beats) > _MAX_CHANCE_FIT:
        return False
    activations = compute_activations(opening, load_weights())
    if (beats := find_steady_beats(activations, opening.chord_onsets)) is None:
        return False
    file_beats = file_beats[(file_beats >= beats[0]) & (file_beats <= beats[-1])]
    if len(file_beats) < 2:
        return False
    fits = _compute_beat_fit(file_beats, beats), _compute_beat_fit(beats, file_beats)
    if max(fits) > _MIN_SAME_BEAT_FIT:
        return False
    octaves = np.log2((beats[1] - beats[0]) / np.median(np.diff(file_beats)))
    is_same_pulse = abs(octaves - round(octaves)) < _SAME_PULSE_OCTAVES
    # If the tempo was set and the playing has it, the music is only syncopated.
    if is_same_pulse and piece.tempos[0] != DEFAULT_MICROSECONDS_PER_QUARTER:
        return False
    logit, file_logit = (
        interpolate_frames(activations.beat_logits, times).mean() for times in (beats, file_beats)
    )
    return bool(logit > max(_MIN_BEAT_LOGIT, file_logit + _MIN_LOGIT_MARGIN))


def _compute_beat_fit(seconds: FloatArray, beat_seconds: FloatArray) -> float:
    """Average 1 for each of `seconds` that is on a beat, down to -1 for one halfway between."""
    positions = np.interp(seconds, beat_seconds, np.arange(len(beat_seconds)))
    return float(np.cos(2 * np.pi * positions).mean())
