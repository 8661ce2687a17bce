"""Loudness by ITU-R BS.1770, and a look-ahead limiter."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np

from descant.score.audio.synths import SAMPLE_RATE, Samples
from descant.score.piece import FloatArray

TARGET_LUFS = -17.0
CEILING = 10 ** (-1.5 / 20)  # Leaves headroom for the overshoot of lossy encoders.
BLOCK_FRAMES = int(0.4 * SAMPLE_RATE)
_SILENCE_LUFS = -90.0
_LUFS_OFFSET = -0.691
_RELATIVE_GATE = 0.1  # Blocks 10 dB below the mean power are left out.
_MAX_GAIN_DECIBELS = 45
_LIMITER_STEP_FRAMES = 128
_LIMITER_RADIUS_STEPS = 12
_MIN_PEAK = 1e-9
_CONSTANT_GAIN_TOLERANCE = 1e-6
_SHELF_NUMERATOR = [1.53512485958697, -2.69169618940638, 1.19839281085285]
_SHELF_DENOMINATOR = [1, -1.69065929318241, 0.73248077421585]
_HIGH_PASS_NUMERATOR = [1, -2, 1]
_HIGH_PASS_DENOMINATOR = [1, -1.99004745483398, 0.99007225036621]


def _compute_k_weighting(frequencies: FloatArray) -> FloatArray:
    """Compute the power gain of the standard's two filters, from their 48 kHz coefficients."""
    z = np.exp(2j * np.pi * frequencies / SAMPLE_RATE)
    shelf = np.polyval(_SHELF_NUMERATOR, z)
    shelf = shelf / np.polyval(_SHELF_DENOMINATOR, z)
    high_pass = np.polyval(_HIGH_PASS_NUMERATOR, z) / np.polyval(_HIGH_PASS_DENOMINATOR, z)
    return np.asarray(np.abs(shelf * high_pass) ** 2)


_BIN_FREQUENCIES = np.fft.fftfreq(BLOCK_FRAMES, 1 / SAMPLE_RATE).astype(np.float64)
#: For the real and the imaginary part of each bin.
_BIN_WEIGHTS = (_compute_k_weighting(_BIN_FREQUENCIES) / BLOCK_FRAMES).repeat(2).astype(np.float32)


def compute_block_powers(samples: Samples) -> FloatArray:
    """Compute the K-weighted power [blocks] of each whole block of `samples` [frames, 2].

    As the weights are symmetric, the power of left + i * right is the sum of the channels' powers.
    """
    frames = np.ascontiguousarray(
        samples[: len(samples) // BLOCK_FRAMES * BLOCK_FRAMES], np.float32
    )
    # With the default norm, numpy computes in double precision, which is four times as slow.
    spectra = np.fft.fft(frames.view(np.complex64).reshape(-1, BLOCK_FRAMES), norm="ortho")
    parts = spectra.view(np.float32)
    return np.asarray(np.einsum("bf,bf,f->b", parts, parts, _BIN_WEIGHTS), np.float64)


def compute_loudness(block_powers: FloatArray) -> float:
    """Compute gated loudness in LUFS."""
    audible = block_powers[block_powers > 10 ** (_SILENCE_LUFS / 10)]
    if not len(audible):
        return _SILENCE_LUFS
    gated = audible[audible >= audible.mean() * _RELATIVE_GATE]
    return float(_LUFS_OFFSET + 10 * np.log10(gated.mean()))


def compute_normalization_gain(block_powers: FloatArray) -> float:
    return float(10 ** (min(TARGET_LUFS - compute_loudness(block_powers), _MAX_GAIN_DECIBELS) / 20))


def apply_limiter(blocks: Iterable[Samples], gain: float) -> Iterator[tuple[Samples, FloatArray]]:
    """Yield each block with its gains for `apply_gains`: `gain`, reduced smoothly around peaks."""
    context_steps = 2 * _LIMITER_RADIUS_STEPS + 1
    window = np.hanning(context_steps)[1:-1]
    previous_limits = np.zeros(0)
    measured = ((block, _compute_gain_limits(block, gain)) for block in blocks)
    terminator = np.zeros((0, 2), np.float32), np.zeros(0)
    for (block, limits), (_, next_limits) in pairwise(chain(measured, [terminator])):
        before, after = previous_limits[-context_steps:], next_limits[:context_steps]
        padding = context_steps - len(before), context_steps - len(after)
        padded = np.pad(np.concatenate([before, limits, after]), padding, "edge")
        # A sliding minimum, then a shorter average: the curve is smooth and never above a limit.
        minima = np.lib.stride_tricks.sliding_window_view(padded, context_steps + 2).min(axis=1)
        yield block, np.convolve(minima, window / window.sum(), "valid")
        previous_limits = limits


def _compute_gain_limits(block: Samples, gain: float) -> FloatArray:
    values = block.reshape(-1)
    step_starts = np.arange(0, len(values), 2 * _LIMITER_STEP_FRAMES)
    # Positive floats sort like their bits, and numpy reduces integers three times as fast.
    peaks = np.maximum.reduceat(np.abs(values).view(np.int32), step_starts).view(np.float32)
    return np.asarray(np.minimum(gain, CEILING / peaks.clip(_MIN_PEAK).astype(np.float64)))


def apply_gains(block: Samples, gains: FloatArray) -> Samples:
    """Scale `block` by `gains`, which has one value per limiter step and one more at each end."""
    max_gain = gains.max()
    output = block * np.float32(max_gain)
    # Most steps are at full gain, so only the frames of the others are interpolated.
    is_reduced = gains < max_gain * (1 - _CONSTANT_GAIN_TOLERANCE)
    step_indices = np.flatnonzero(is_reduced[:-2] | is_reduced[1:-1] | is_reduced[2:])
    frames = (
        step_indices[:, None] * _LIMITER_STEP_FRAMES + np.arange(_LIMITER_STEP_FRAMES)
    ).ravel()
    frames = frames[frames < len(block)]
    step_centers = (np.arange(len(gains)) - 0.5) * _LIMITER_STEP_FRAMES
    output[frames] = block[frames] * np.interp(frames, step_centers, gains)[:, None]
    return output
