"""Beats for playing at one constant tempo, where the onsets fix the grid exactly.

The network only chooses which multiple and phase of that grid is the beat. The weights were tuned
on Lakh songs and folk tunes that are neither trained nor tested on.
"""

import numpy as np

from descant.score.beats.network import Activations, interpolate_frames
from descant.score.piece import FloatArray

#: The grid's rate is sought in this range, in onsets per second, by a Fourier transform.
_GRID_RATES = (0.7, 14)
_SAMPLE_RATE, _ZERO_PADDING, _MAX_FFT_SIZE = 200, 16, 1 << 22
#: Playing is steady if the mean cosine of the onsets' phases on the grid exceeds this, and this
#: many standard errors.
MIN_GRID_FIT, MIN_GRID_Z_SCORE = 0.35, 5.0
#: Every window of this many onsets must also fit the grid, or the tempo has changed or drifted.
_WINDOW_ONSET_COUNT, MIN_WINDOW_FIT = 32, 0.0
_BEAT_SECONDS_RANGE = (0.28, 1.25)
#: A grid is also divided, in case the beat is shorter than its step.
_GRID_DIVISIONS = 2
#: Added to each beat's logit when a tempo is chosen.
BEAT_BIAS = 0.0
#: The cost per second of a tempo, times the square of its octaves from the most common one.
TEMPO_PRIOR_COST, MOST_COMMON_TEMPO = 3.0, 110
#: A tempo is rounded to a whole number if that moves no beat by more than this.
_MAX_ROUNDING_SECONDS = 0.01


def find_steady_beats(activations: Activations, onsets: FloatArray) -> FloatArray | None:
    """Find evenly spaced beats for the chord `onsets`, or None if their tempo is not constant."""
    if (grid := _find_grid(onsets)) is None:
        return None
    step, origin = grid[0] / _GRID_DIVISIONS, grid[1]
    first, last = np.rint((onsets[[0, -1]] - origin) / step)
    times = origin + step * np.arange(first, last + 1)
    logits = interpolate_frames(activations.beat_logits, times) + BEAT_BIAS
    shortest, longest = np.array(_BEAT_SECONDS_RANGE) / step
    candidates = [
        slice(phase, None, stride)
        for stride in range(int(np.ceil(shortest)), int(longest) + 1)
        for phase in range(stride)
        if phase + stride < len(times)
    ]

    def score_candidate(beats: slice) -> float:
        octaves = np.log2(60 / (beats.step * step) / MOST_COMMON_TEMPO)
        return float(logits[beats].sum() / (times[-1] - times[0]) - TEMPO_PRIOR_COST * octaves**2)

    return _round_tempo(times[max(candidates, key=score_candidate)]) if candidates else None


def _find_grid(times: FloatArray) -> tuple[float, float] | None:
    """Find the step and the origin, in seconds, of an even grid that all of `times` fit."""
    impulses = np.bincount(np.rint((times - times[0]) * _SAMPLE_RATE).astype(np.int64))
    size = min(1 << (_ZERO_PADDING * len(impulses)).bit_length(), _MAX_FFT_SIZE)
    low, high = (np.array(_GRID_RATES) * size / _SAMPLE_RATE).astype(np.int64)
    spectrum = np.abs(np.fft.rfft(impulses.astype(np.float32), size)[low:high])
    rate = (low + int(spectrum.argmax())) * _SAMPLE_RATE / size
    phasors = np.exp(2j * np.pi * rate * times)
    origin = float(np.angle(phasors.sum()) / (2 * np.pi * rate))
    fits = np.cos(2 * np.pi * rate * (times - origin))
    windows = np.array_split(fits, max(len(fits) // _WINDOW_ONSET_COUNT, 1))
    if fits.mean() < max(MIN_GRID_FIT, MIN_GRID_Z_SCORE / np.sqrt(2 * len(times))):
        return None
    if min(window.mean() for window in windows) < MIN_WINDOW_FIT:
        return None
    on_grid = times[fits > 0]
    step, origin = np.polyfit(np.rint((on_grid - origin) * rate), on_grid, 1)
    return float(step), float(origin)


def _round_tempo(beat_seconds: FloatArray) -> FloatArray:
    offsets = np.arange(len(beat_seconds)) - (len(beat_seconds) - 1) / 2
    period = 60 / round(60 / float(beat_seconds[1] - beat_seconds[0]))
    rounded = np.asarray(beat_seconds.mean() + period * offsets)
    return rounded if abs(rounded[0] - beat_seconds[0]) <= _MAX_ROUNDING_SECONDS else beat_seconds
