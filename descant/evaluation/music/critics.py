"""Critics that tell real excerpts from ones damaged in the ways that generators fail.

They check that an amendment does no damage. They pass nearly all generated music, which
`discriminator` measures instead. Nothing here is used in composing.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from sklearn.ensemble import HistGradientBoostingClassifier

from descant.evaluation.music.excerpts import LENGTH, MEASURE, ONSET, PITCH, ROLE, VOICE, Excerpt
from descant.evaluation.music.statistics import (
    build_table,
    compute_melody_statistics,
    compute_statistics,
    find_melody,
)
from descant.models.composer.segment import BASS, DRUMS, MELODY
from descant.score.piece import FloatArray, IntArray

type Corruption = Callable[[IntArray, Generator], IntArray]
_DIATONIC_PITCHES = np.array(
    [pitch for pitch in range(128) if pitch % 12 in (0, 2, 4, 5, 7, 9, 11)]
)
REAL_PASS_RATE = 0.9  # of real songs
_DRONE_PITCH_PROBABILITIES = (0.7, 0.3)
_COLLAPSED_SHARE_RANGE = (0.7, 1)
_MOVED_PITCH_SHARE_RANGE = (0.2, 0.6)
_MOVED_ONSET_SHARE_RANGE = (0.25, 0.6)
_DIATONIC_MOVE_PROBABILITY = 0.6
_NOTE_KEEP_PROBABILITY = 0.9
_MELODY_ONLY_PROBABILITY = 0.3


def _replace_column(notes: IntArray, column: int, values: IntArray) -> IntArray:
    notes = notes.copy()
    notes[:, column] = values
    return notes


def _compute_degrees(notes: IntArray) -> IntArray:
    return np.searchsorted(_DIATONIC_PITCHES, notes[:, PITCH]).clip(8, len(_DIATONIC_PITCHES) - 9)


def _collapse_pitches(notes: IntArray, rng: Generator) -> IntArray:
    """Move most notes to one of two pitches."""
    drone_pitches = rng.choice(
        rng.choice(notes[:, PITCH], 2), len(notes), p=_DRONE_PITCH_PROBABILITIES
    )
    return _replace_column(
        notes,
        PITCH,
        np.where(
            rng.random(len(notes)) < rng.uniform(*_COLLAPSED_SHARE_RANGE),
            drone_pitches,
            notes[:, PITCH],
        ),
    )


def _shuffle_intervals(notes: IntArray, rng: Generator) -> IntArray:
    """Shuffle the intervals, which keeps plausible steps and destroys the motifs."""
    walk = np.cumsum(
        rng.permutation(np.diff(_compute_degrees(notes), prepend=_compute_degrees(notes)[0]))
    )
    return _replace_column(
        notes,
        PITCH,
        _DIATONIC_PITCHES[
            int(np.median(_compute_degrees(notes))) + np.abs((walk + 5) % 20 - 10) - 5
        ],
    )


def _perturb_pitches(notes: IntArray, rng: Generator) -> IntArray:
    """Move some pitches by a step or two, in the key or out of it."""
    moves = rng.choice((-2, -1, 1, 2), len(notes)) * (
        rng.random(len(notes)) < rng.uniform(*_MOVED_PITCH_SHARE_RANGE)
    )
    pitch = (
        _DIATONIC_PITCHES[_compute_degrees(notes) + moves]
        if rng.random() < _DIATONIC_MOVE_PROBABILITY
        else notes[:, PITCH] + moves
    )
    return _replace_column(notes, PITCH, np.where(notes[:, ROLE] == DRUMS, notes[:, PITCH], pitch))


def _perturb_onsets(notes: IntArray, rng: Generator) -> IntArray:
    """Move some onsets, and drop some notes."""
    moves = rng.choice((-6, -3, 3, 6), len(notes)) * (
        rng.random(len(notes)) < rng.uniform(*_MOVED_ONSET_SHARE_RANGE)
    )
    moved = _replace_column(notes, ONSET, (notes[:, ONSET] + moves).clip(0, notes[:, ONSET].max()))
    return np.asarray(moved[rng.random(len(notes)) < _NOTE_KEEP_PROBABILITY])


def _loop_measures(notes: IntArray, rng: Generator) -> IntArray:
    """Repeat one or two measures throughout."""
    first, size = rng.choice(notes[:, MEASURE]), int(rng.integers(1, 3))
    cell = notes[(notes[:, MEASURE] >= first) & (notes[:, MEASURE] < first + size)]
    starts = range(0, int(notes[:, MEASURE].max()) + 2 - size, size)
    return np.concatenate(
        [
            cell[:0],
            *(_replace_column(cell, MEASURE, cell[:, MEASURE] - first + start) for start in starts),
        ]
    )


def _shuffle_measures(notes: IntArray, rng: Generator) -> IntArray:
    """Shuffle the measures, differently for each voice."""
    return _replace_column(
        notes, MEASURE, rng.permutation(int(notes[:, MEASURE].max()) + 1)[notes[:, MEASURE]]
    )


def _fold_into_octave(notes: IntArray, rng: Generator) -> IntArray:
    """Fold every voice but the bass and the drums into one octave."""
    is_unchanged = np.isin(notes[:, ROLE], (BASS, DRUMS))
    return _replace_column(
        notes, PITCH, np.where(is_unchanged, notes[:, PITCH], 57 + (notes[:, PITCH] - 57) % 12)
    )


def _fill_eighths(notes: IntArray, rng: Generator) -> IntArray:
    """Put a note on every eighth."""
    onsets = np.arange(0, int(notes[:, ONSET].max()) + 1, 6)
    count = (int(notes[:, MEASURE].max()) + 1) * len(onsets)
    filled = _replace_column(
        np.resize(notes, (count, notes.shape[1])), ONSET, np.resize(onsets, count)
    )
    return _replace_column(
        _replace_column(filled, MEASURE, np.arange(count) // len(onsets)), LENGTH, np.full(count, 6)
    )


_MELODY_CORRUPTIONS: tuple[Corruption, ...] = (
    _collapse_pitches,
    _shuffle_intervals,
    _shuffle_intervals,
    _perturb_pitches,
    _perturb_onsets,
    _loop_measures,
    _fill_eighths,
)
_ENSEMBLE_CORRUPTIONS: tuple[Corruption, ...] = (
    _perturb_pitches,
    _perturb_onsets,
    _loop_measures,
    _shuffle_measures,
    _fold_into_octave,
)


def corrupt_excerpt(excerpt: Excerpt, rng: Generator, is_melody_only: bool) -> Excerpt:
    """Apply one random corruption to the melody or to every voice of `excerpt`."""
    notes = excerpt.notes
    is_melody_only = is_melody_only or (
        rng.random() < _MELODY_ONLY_PROBABILITY and find_melody(excerpt) is not None
    )
    corruptions = _MELODY_CORRUPTIONS if is_melody_only else _ENSEMBLE_CORRUPTIONS
    corrupt, voices = corruptions[rng.integers(len(corruptions))], []
    for voice in np.unique(notes[:, VOICE]):
        voice_notes = notes[notes[:, VOICE] == voice]
        voice_notes = (
            corrupt(voice_notes, rng)
            if not is_melody_only or voice_notes[0, ROLE] == MELODY
            else voice_notes
        )
        voice_notes = _replace_column(
            voice_notes,
            ONSET,
            np.minimum(voice_notes[:, ONSET], np.diff(excerpt.times)[voice_notes[:, MEASURE]] - 1),
        )
        # One note at a time in a melody, and no key struck twice at once in the rest.
        keys = excerpt.compute_start_steps(voice_notes) * 128 + voice_notes[:, PITCH] * (
            voice_notes[:, ROLE] != MELODY
        )
        voices.append(voice_notes[np.unique(keys, return_index=True)[1]])
    return replace(excerpt, notes=np.concatenate(voices))


def _compute_melody_features(excerpt: Excerpt) -> dict[str, float]:
    melody = find_melody(excerpt)
    return (
        {}
        if melody is None
        else {name: float(value) for name, value in compute_melody_statistics(excerpt, melody)}
    )


class Critic:
    """Trained on `train`, with a threshold that passes `REAL_PASS_RATE` of `held_out`."""

    def __init__(
        self, train: Sequence[Excerpt], held_out: Sequence[Excerpt], is_melody_only: bool
    ) -> None:
        rng = np.random.default_rng(0)
        self._extract_features = _compute_melody_features if is_melody_only else compute_statistics
        real = [(excerpt, row) for excerpt in train if (row := self._extract_features(excerpt))]
        corrupted_rows = [
            row
            for excerpt, _ in real
            if (row := self._extract_features(corrupt_excerpt(excerpt, rng, is_melody_only)))
        ]
        rows = [row for _, row in real] + corrupted_rows
        self._names = sorted(set[str]().union(*rows))
        self._model = HistGradientBoostingClassifier(max_iter=150, random_state=0)
        self._model.fit(build_table(rows, self._names), np.arange(len(rows)) < len(real))
        self._threshold = np.nanquantile(self.compute_scores(held_out), 1 - REAL_PASS_RATE)
        self.damaged_passed = self.compute_pass_rate(
            [
                corrupt_excerpt(excerpt, rng, is_melody_only)
                for excerpt in held_out
                if self._extract_features(excerpt)
            ]
        )

    def compute_scores(self, excerpts: Sequence[Excerpt]) -> FloatArray:
        """Compute the logit that each of `excerpts` is real, or NaN if it has too few notes."""
        rows = list(map(self._extract_features, excerpts))
        logits = self._model.decision_function(build_table(rows, self._names))
        return np.where(list(map(bool, rows)), logits, np.nan)

    def compute_pass_rate(self, excerpts: Sequence[Excerpt]) -> float:
        """Compute the fraction of `excerpts` that pass, among those with a score."""
        scores = self.compute_scores(excerpts)
        return round(
            float(np.sum(scores >= self._threshold) / max(np.isfinite(scores).sum(), 1)), 3
        )
