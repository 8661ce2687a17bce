"""Training examples for the beat tracker: random windows, with synthetic rubato and touch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch.utils.data import IterableDataset

from descant.score.beats.features import (
    CHORD_SECONDS,
    FRAMES_PER_SECOND,
    WINDOW_FRAMES,
    Performance,
    compute_features,
)
from descant.score.beats.labels import LabeledPerformance
from descant.score.beats.network import BAR_LENGTHS

WINDOW_SECONDS = WINDOW_FRAMES / FRAMES_PER_SECOND
TARGET_SIGMA_FRAMES = 0.8
#: The share of windows that begin with the piece, and of excerpts cut shorter than a window.
OPENING_SHARE, SHORT_SHARE = 0.12, 0.1
MIN_EXCERPT_SECONDS = 8
MAX_JITTER_SECONDS = 0.02
#: The probability that a beat is lengthened, as at the end of a phrase, per unit of rubato.
PAUSE_RATE = 0.25
FLAT_VELOCITY_SHARE, NO_PEDAL_SHARE, NO_DRUMS_SHARE = 0.12, 0.2, 0.5
#: The ranges of the silence before a window that opens a piece, and of the cut into any other.
OPENING_SILENCE_SECONDS, CUT_SECONDS = (0.3, 3), (0, 2)
#: The tempo drifts between random values this many half beats apart.
DRIFT_SPACINGS, DRIFT_SCALE = (5, 24), 0.7
#: A pause slows the half beats before it in these proportions. Both limits are of log tempo.
PAUSE_SHAPE, MEAN_PAUSE, MAX_PAUSE = (0.15, 0.3, 0.5, 1), 0.4, 1.2
MAX_DROPPED_NOTE_SHARE, MAX_TRANSPOSITION = 0.08, 7
#: Notes that a person played are varied this much, relative to quantized ones.
PLAYED_LOOSENESS = 0.3
#: The mean and deviation of the log factor on durations, and of the offset on all velocities.
ARTICULATION, VELOCITY_OFFSET = (-0.4, 0.4), (-18, 10)
#: Velocity deviations for each note and each phrase, and its gain per semitone and log duration.
NOTE_SIGMA, PHRASE_SIGMA, PITCH_EMPHASIS, LENGTH_EMPHASIS = 9, 14, 0.4, 5
PHRASE_TIMES = np.arange(0, 100, 4)
VELOCITY_FACTORS, FLAT_VELOCITIES = (0.8, 1.2), (55, 110)
EMPHASIZED_SECONDS_RANGE = (0.1, 2)
MIN_PERIOD_SECONDS = 0.05


class SourceConfig(NamedTuple):
    """How often a source is drawn, and how its performances are varied."""

    weight: float
    tempo_sigma: float  # of the logarithm of the overall tempo factor
    max_rubato: float  # the greatest standard deviation of the logarithm of the local tempo
    steady_share: float  # of examples with no added rubato
    is_played: bool  # whether its timing and velocities are already a person's
    top_line_share: float = 0.03  # of examples reduced to their highest notes


SOURCES = {
    "asap performances": SourceConfig(0.24, 0.14, 0.06, 0.5, True, 0),
    "asap scores": SourceConfig(0.14, 0.2, 0.25, 0.1, False),
    "lieder": SourceConfig(0.2, 0.18, 0.25, 0.15, False),
    "quartets": SourceConfig(0.12, 0.2, 0.2, 0.15, False),
    "pop909": SourceConfig(0.07, 0.12, 0.12, 0.5, True, 0.1),
    "lakh": SourceConfig(0.17, 0.1, 0.1, 0.6, False, 0.1),
    "nottingham": SourceConfig(0.06, 0.22, 0.12, 0.5, False, 0.25),
}


class BeatExamples(IterableDataset[tuple[NDArray[np.float16], NDArray[np.float32]]]):
    """An endless stream of (features, targets) from performances grouped by `SOURCES` name."""

    def __init__(self, sources: Mapping[str, Sequence[LabeledPerformance]]) -> None:
        self.items = [(item, SOURCES[name]) for name, items in sources.items() for item in items]
        weights = []
        for name, items in sources.items():
            lengths = np.sqrt([item.beat_times[-1] for item in items])
            weights.append(SOURCES[name].weight * lengths / lengths.sum())
        self.cumulative_weights = np.cumsum(np.concatenate(weights))

    def __iter__(self) -> Iterator[tuple[NDArray[np.float16], NDArray[np.float32]]]:
        rng = np.random.default_rng(torch.initial_seed())  # differs in each loader worker
        while True:
            point = rng.uniform(0, self.cumulative_weights[-1])
            item, config = self.items[np.searchsorted(self.cumulative_weights, point)]
            excerpt, start_seconds = sample_excerpt(item, rng)
            if len(excerpt.beat_times) < 4 or not len(excerpt.performance.onsets):
                continue
            excerpt = vary_tempo(excerpt, config, rng)
            features = compute_features(vary_notes(excerpt.performance, config, rng), start_seconds)
            yield features.astype(np.float16), compute_targets(excerpt, start_seconds)


def sample_excerpt(item: LabeledPerformance, rng: Generator) -> tuple[LabeledPerformance, float]:
    """Cut whole beats from `item`, timed from 0, and choose the time at which the window starts."""
    performance, beat_times = item.performance, item.beat_times
    if rng.random() < OPENING_SHARE:
        first_seconds, start_seconds = performance.onsets[0], -rng.uniform(*OPENING_SILENCE_SECONDS)
    else:
        latest = max(beat_times[-1] - WINDOW_SECONDS / 2, beat_times[0])
        first_seconds, start_seconds = rng.uniform(beat_times[0], latest), rng.uniform(*CUT_SECONDS)
    is_short = rng.random() < SHORT_SHARE
    length = rng.uniform(MIN_EXCERPT_SECONDS, WINDOW_SECONDS) if is_short else 2 * WINDOW_SECONDS
    excerpt = item.select_span(first_seconds, first_seconds + length)
    performance = replace(
        excerpt.performance,
        onsets=excerpt.performance.onsets - first_seconds,
        pedal_times=excerpt.performance.pedal_times - first_seconds,
    )
    beat_times = excerpt.beat_times - first_seconds
    return replace(excerpt, performance=performance, beat_times=beat_times), start_seconds


def vary_tempo(
    item: LabeledPerformance, config: SourceConfig, rng: Generator
) -> LabeledPerformance:
    """Warp time by an overall factor, a slow drift, half-beat noise and phrase-end pauses."""
    rubato = 0 if rng.random() < config.steady_share else config.max_rubato * rng.random()
    beat_count = len(item.beat_times)
    knots = np.interp(np.arange(2 * beat_count - 1) / 2, np.arange(beat_count), item.beat_times)
    steps = np.arange(len(knots) - 1)
    log_stretch = rng.normal(0, config.tempo_sigma) + rng.normal(0, rubato / 2, len(steps))
    for spacing in DRIFT_SPACINGS:
        controls = np.arange(0, len(steps) + spacing, spacing)
        log_stretch += np.interp(
            steps, controls, rng.normal(0, DRIFT_SCALE * rubato, len(controls))
        )
    pauses = (rng.random(len(steps)) < PAUSE_RATE * rubato) * rng.exponential(
        MEAN_PAUSE, len(steps)
    )
    log_stretch += np.convolve(pauses, PAUSE_SHAPE)[len(PAUSE_SHAPE) - 1 :].clip(max=MAX_PAUSE)
    warped = knots[0] + np.append(0, np.cumsum(np.diff(knots) * np.exp(log_stretch)))

    def warp_times(times: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(times + np.interp(times, knots, warped - knots))

    performance = item.performance
    onsets = warp_times(performance.onsets)
    performance = replace(
        performance,
        onsets=onsets,
        durations=warp_times(performance.onsets + performance.durations) - onsets,
        pedal_times=warp_times(performance.pedal_times),
    )
    return replace(item, performance=performance, beat_times=warped[::2])


def vary_notes(performance: Performance, config: SourceConfig, rng: Generator) -> Performance:
    """Transpose, thin out, and vary timing, articulation, velocities and the pedal."""
    is_kept = rng.random(len(performance.onsets)) > MAX_DROPPED_NOTE_SHARE * rng.random()
    if rng.random() < NO_DRUMS_SHARE:
        is_kept &= ~performance.is_drum
    if rng.random() < config.top_line_share:
        is_kept &= _compute_top_line_mask(performance)
    performance = performance.select_notes(is_kept)
    count, onsets = len(performance.onsets), performance.onsets
    looseness = rng.random() * (PLAYED_LOOSENESS if config.is_played else 1)
    durations = performance.durations * np.exp(rng.normal(*ARTICULATION, count) * looseness)
    velocities = performance.velocities + rng.normal(0, NOTE_SIGMA * looseness, count)
    if not config.is_played:
        dynamics = np.interp(onsets, PHRASE_TIMES, rng.normal(0, PHRASE_SIGMA, len(PHRASE_TIMES)))
        emphasis = PITCH_EMPHASIS * (performance.pitches - 60)
        emphasis += LENGTH_EMPHASIS * np.log(durations.clip(*EMPHASIZED_SECONDS_RANGE))
        velocities += rng.normal(*VELOCITY_OFFSET) + looseness * (dynamics + emphasis)
    velocities *= rng.uniform(*VELOCITY_FACTORS)
    if rng.random() < FLAT_VELOCITY_SHARE:
        velocities = np.full(count, rng.uniform(*FLAT_VELOCITIES))
    semitones = rng.integers(-MAX_TRANSPOSITION, MAX_TRANSPOSITION + 1)
    pedal_count = 0 if rng.random() < NO_PEDAL_SHARE else None
    return Performance(
        onsets + rng.normal(0, MAX_JITTER_SECONDS * looseness, count),
        durations,
        (performance.pitches + semitones * ~performance.is_drum).clip(0, 127),
        velocities.clip(5, 127),
        performance.is_drum,
        performance.pedal_times[:pedal_count],
        performance.is_pedal_down[:pedal_count],
    )


def _compute_top_line_mask(performance: Performance) -> NDArray[np.bool_]:
    """Mark the highest note of each chord, if it is in the upper half of the range."""
    pitches = np.where(performance.is_drum, -1, performance.pitches)
    is_first = np.diff(performance.onsets, prepend=-np.inf) > CHORD_SECONDS
    highest = np.maximum.reduceat(pitches, np.flatnonzero(is_first))[np.cumsum(is_first) - 1]
    return np.asarray((pitches == highest) & (pitches >= max(np.median(pitches), 0)))


def compute_targets(item: LabeledPerformance, start_seconds: float) -> NDArray[np.float32]:
    """Compute [WINDOW_FRAMES, 5]: beat, downbeat, log period, is compound, bar length class.

    The class is -1 outside the labelled beats, where the last three columns are not trained.
    """
    frames = np.arange(WINDOW_FRAMES)
    beat_frames = (item.beat_times - start_seconds) * FRAMES_PER_SECOND

    def compute_peaks(centers: NDArray[np.float64]) -> NDArray[np.float64]:
        padded = np.concatenate([[-np.inf], centers, [np.inf]])
        following = np.searchsorted(padded, frames)
        distances = np.minimum(padded[following] - frames, frames - padded[following - 1])
        return np.asarray(np.exp(-0.5 * (distances.clip(max=5) / TARGET_SIGMA_FRAMES) ** 2))

    beat_indices = (np.searchsorted(beat_frames, frames, "right") - 1).clip(0, len(beat_frames) - 2)
    bar_indices = np.cumsum(item.is_downbeat)
    bar_lengths = np.bincount(bar_indices)
    if len(bar_lengths) > 2:  # the excerpt may cut its first and last bars short
        bar_lengths[[0, -1]] = bar_lengths[[1, -2]]
    classes = np.where(np.isin(bar_lengths, BAR_LENGTHS), bar_lengths - 2, len(BAR_LENGTHS))
    is_labeled = (frames >= beat_frames[0] - 1) & (frames <= beat_frames[-1] + 1)
    return np.stack([
        compute_peaks(beat_frames),
        compute_peaks(beat_frames[item.is_downbeat]),
        np.log(np.diff(item.beat_times).clip(MIN_PERIOD_SECONDS))[beat_indices],
        item.is_compound[beat_indices],
        np.where(is_labeled, classes[bar_indices[beat_indices]], -1),
    ], 1, dtype=np.float32)  # fmt: skip
