"""Training examples for the composer: random segments of real songs, as batches of events."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from descant.models.composer.event_encoder import COLUMNS, EVENT_FIELD_COUNT
from descant.models.composer.segment import (
    CLOSENESS_EDGES,
    CONTOUR_EDGES,
    DRUMS,
    REST_CONTOUR,
    Segment,
    compute_note_overlap,
)
from descant.models.composer.segment_encoding import encode_segments
from descant.models.representation.quantized_score import (
    COVER,
    DENSITY,
    MEASURE,
    PITCH,
    QuantizedScore,
    Voice,
    bucketize,
)
from descant.score.piece import ROLES, FloatArray, IntArray
from descant.training.augmentation import augment_score
from descant.training.dataset import ConditionSampler, TrainingBatch, compute_song_weights

#: The share of examples for each role. The corpus has far fewer distinct melody notes than others,
#: and a network that sees them more often than this memorizes them.
ROLE_SHARES = {
    "melody": 0.2,
    "bass": 0.17,
    "drums": 0.11,
    "harmony": 0.27,
    "pad": 0.09,
    "counter": 0.16,
}
_MAX_MEASURES = 24
#: A section counts for its length in measures, up to this.
_MAX_SECTION_WEIGHT = 8
#: A segment starts at its section, or up to `_MAX_EARLY_MEASURES` before it, or inside it.
_EARLY_START_PROBABILITY, _LATE_START_PROBABILITY, _MAX_EARLY_MEASURES = 0.3, 0.2, 4
_INFILL_PROBABILITY, _MIN_INFILL_MEASURES, _MAX_INFILL_MEASURES = 0.15, 4, 14
_MAX_SUFFIX_MEASURES = 2
_REFERENCE_PROBABILITY, _CLOSENESS_PROBABILITY, _CONTOUR_PROBABILITY = 0.45, 0.85, 0.3
#: By role: the probability that a segment has no context voices, and that a voice is one of them.
_NO_CONTEXT_PROBABILITIES = (0.4, 0.1, 0.5, 0.1, 0.1, 0.1)
_CONTEXT_VOICE_PROBABILITIES = (0.8, 0.8, 0.8, 0.35, 0.35, 0.35)
#: The probability that each of `TEXTURE_EDGES` is stated.
_TEXTURE_PROBABILITIES = np.array([0.85, 0.85, 0.9, 0.5, 0.7, 0.6, 0.5])
_VOICES_PER_DRAW = 1024
#: Enough to spread numpy's cost per call, and few enough for the arrays to stay in the CPU's cache.
_SEGMENTS_PER_ENCODING = 32


class ComposerExample(NamedTuple):
    features: IntArray
    events: IntArray
    tags: FloatArray
    taste: FloatArray


def _sample_measure_range(score: QuantizedScore, voice: Voice, rng: Generator) -> tuple[int, int]:
    """Sample a start and an end. A section's first statement is twice as likely as its repeats."""
    bounds = score.section_bounds.tolist()
    letters, covers = score.section_letters.tolist(), voice.texture[:, COVER].tolist()
    cumulative_weights = np.cumsum(
        [
            cover
            * min(bounds[index + 1] - bounds[index], _MAX_SECTION_WEIGHT)
            * (2 if letters.index(letters[index]) == index else 1)
            for index, cover in enumerate(covers)
        ]
    )
    section = int(cumulative_weights.searchsorted(rng.random() * cumulative_weights[-1], "right"))
    start = bounds[section]
    uniform_noise = rng.random()
    if uniform_noise < _EARLY_START_PROBABILITY:
        start = max(start - int(rng.integers(1, _MAX_EARLY_MEASURES + 1)), 0)
    elif uniform_noise < _EARLY_START_PROBABILITY + _LATE_START_PROBABILITY:
        start = int(rng.integers(start, bounds[section + 1]))
    next_silent_section = [*covers, 0].index(0, section)
    return start, min(start + _MAX_MEASURES, bounds[next_silent_section])


def sample_segment(score: QuantizedScore, voice: Voice, rng: Generator) -> Segment:
    """Sample a segment of `voice` with some of its context hidden, as it is in decoding."""
    start, end = _sample_measure_range(score, voice, rng)
    suffix_count = 0
    if rng.random() < _INFILL_PROBABILITY and end - start >= _MIN_INFILL_MEASURES:
        last_end = min(end, start + _MAX_INFILL_MEASURES)
        end = int(rng.integers(start + _MIN_INFILL_MEASURES, last_end + 1))
        suffix_count = int(rng.integers(1, _MAX_SUFFIX_MEASURES + 1))

    reference = np.full(len(score.measure_steps), -1)
    closeness, contour = np.zeros((2, len(score.measure_steps)), np.int64)
    has_reference = rng.random() < _REFERENCE_PROBABILITY
    has_contour = rng.random() < _CONTOUR_PROBABILITY and voice.role != DRUMS
    bounds, letters = score.section_bounds.tolist(), score.section_letters.tolist()
    densities = voice.texture[:, DENSITY].tolist()
    for section in range(score.section_indices[start], score.section_indices[end - 1] + 1):
        if not densities[section] or not (has_reference or has_contour):
            continue
        first, last = bounds[section : section + 2]
        notes = voice.select_measures(first, last)
        themes = [
            index
            for index in range(section)
            if letters[index] == letters[section] and densities[index]
        ]
        if has_reference and themes:
            theme = themes[rng.integers(len(themes))]
            length = min(last - first, bounds[theme + 1] - bounds[theme])
            reference[first : first + length] = np.arange(length) + bounds[theme]
            if rng.random() < _CLOSENESS_PROBABILITY:
                overlap = compute_note_overlap(notes, voice, bounds[theme] - first)
                closeness[first:last] = bucketize(overlap, CLOSENESS_EDGES)
        if has_contour:
            contour[first:last] = _compute_contour(notes, first, last)

    context_voices = []
    if rng.random() >= _NO_CONTEXT_PROBABILITIES[voice.role]:
        context_voices = [
            other
            for other in score.voices
            if other is not voice and rng.random() < _CONTEXT_VOICE_PROBABILITIES[other.role]
        ]
    is_stated = rng.random(len(_TEXTURE_PROBABILITIES)) < _TEXTURE_PROBABILITIES
    return Segment(
        score,
        replace(voice, texture=voice.texture * is_stated),
        np.arange(start, end),
        context_voices,
        reference[start:end],
        closeness[start:end],
        contour[start:end],
        suffix_count,
    )


def _compute_contour(notes: IntArray, start: int, end: int) -> IntArray:
    """Compute the contour class of each measure from `start` up to `end`, from their `notes`."""
    measures = notes[:, MEASURE] - start
    note_counts = np.bincount(measures, minlength=end - start)
    pitch_sums = np.bincount(measures, notes[:, PITCH], end - start)
    heights = pitch_sums / np.maximum(note_counts, 1) - pitch_sums.sum() / len(notes)
    return np.where(note_counts, np.searchsorted(CONTOUR_EDGES, heights) + 1, REST_CONTOUR)


class ComposerDataset:
    """Samples voices of `scores` by `ROLE_SHARES`, and segments of them.

    Held-out data is sampled with `is_augmented` false.
    """

    def __init__(self, scores: Sequence[QuantizedScore], is_augmented: bool = True) -> None:
        self._is_augmented = is_augmented
        self._conditions = ConditionSampler()
        self._voices = [(score, index) for score in scores for index in range(len(score.voices))]
        voices = [score.voices[index] for score, index in self._voices]
        weights = np.repeat(compute_song_weights(scores), [len(score.voices) for score in scores])
        weights *= [np.sqrt(np.mean(voice.texture[:, DENSITY] > 0)) for voice in voices]
        roles = np.array([voice.role for voice in voices])
        role_shares = np.array([ROLE_SHARES[role] for role in ROLES])
        weights *= role_shares[roles] / np.bincount(roles, weights)[roles]
        self._voice_probabilities = weights / weights.sum()

    def _sample_segments(self, rng: Generator) -> Iterator[tuple[Segment, FloatArray, FloatArray]]:
        """Yield segments with their tags and taste, endlessly."""
        while True:
            for choice in rng.choice(
                len(self._voices), _VOICES_PER_DRAW, p=self._voice_probabilities
            ):
                score, index = self._voices[choice]
                if self._is_augmented:
                    score = augment_score(score, index, rng)
                if len(score.voices[index].notes):
                    segment = sample_segment(score, score.voices[index], rng)
                    yield segment, *self._conditions.sample(score, rng)

    def sample_examples(self, rng: Generator, max_events: int) -> Iterator[ComposerExample]:
        """Yield examples of up to `max_events`, endlessly."""
        for group in batched(self._sample_segments(rng), _SEGMENTS_PER_ENCODING, strict=True):
            encoding = encode_segments([segment for segment, _, _ in group])
            features, events, counts = encoding.encode_events(max_events)
            bounds = pairwise([0, *counts.cumsum().tolist()])
            for (_, tags, taste), (start, end) in zip(group, bounds, strict=True):
                yield ComposerExample(features[start:end], events[start:end], tags, taste)

    def sample_batches(
        self, rng: Generator, window_size: int, batch_events: int
    ) -> Iterator[TrainingBatch]:
        """Yield batches of about `batch_events`, in three lengths so that little is padding.

        An example is cut to a length that it exceeds by up to a fifth of `window_size`.
        """
        lengths = (window_size // 3, 2 * window_size // 3, window_size)
        pending: dict[int, list[ComposerExample]] = {length: [] for length in lengths}
        for example in self.sample_examples(rng, window_size):
            min_length = len(example.events) - window_size // 5
            length = next(length for length in lengths if length >= min_length)
            pending[length].append(example)
            if len(pending[length]) >= max(batch_events // length, 1):
                yield _stack_examples(pending[length], length)
                pending[length] = []


def _stack_examples(examples: list[ComposerExample], length: int) -> TrainingBatch:
    features = np.zeros((len(examples), length, len(COLUMNS)), np.int64)
    events = np.full((len(examples), length, EVENT_FIELD_COUNT), -1)
    for row, example in enumerate(examples):
        features[row, : len(example.events)] = example.features[:length]
        events[row, : len(example.events)] = example.events[:length]
    tags = np.array([example.tags for example in examples], np.float32)
    taste = np.array([example.taste for example in examples], np.float32)
    return TrainingBatch(features, tags, taste, events)
