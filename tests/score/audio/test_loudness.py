import numpy as np
import pytest

from descant.score.audio.loudness import (
    CEILING,
    TARGET_LUFS,
    apply_gains,
    apply_limiter,
    compute_block_powers,
    compute_loudness,
    compute_normalization_gain,
)
from descant.score.audio.synths import SAMPLE_RATE
from tests.helpers.audio import measure_lufs


def build_noise(deviation):
    return np.random.default_rng(0).normal(0, deviation, (8 * SAMPLE_RATE, 2)).astype(np.float32)


def test_loudness_agrees_with_an_independent_meter():
    noise = build_noise(0.05)

    actual = compute_loudness(compute_block_powers(noise))

    assert actual == pytest.approx(measure_lufs(noise), abs=0.3)


def test_limiter_reduces_single_spikes_and_keeps_the_loudness():
    samples = build_noise(0.01)
    samples[[0, SAMPLE_RATE + 127, 4 * SAMPLE_RATE - 1, 6 * SAMPLE_RATE, -1]] = -0.9
    gain = compute_normalization_gain(compute_block_powers(samples))
    blocks = np.split(samples, [4 * SAMPLE_RATE, 6 * SAMPLE_RATE])

    limited = np.concatenate([apply_gains(*pair) for pair in apply_limiter(blocks, gain)])

    assert np.abs(limited).max() <= CEILING * 1.001
    assert measure_lufs(limited) == pytest.approx(TARGET_LUFS, abs=1)
