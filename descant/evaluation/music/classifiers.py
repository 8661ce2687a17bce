"""Genre and mood classifiers, trained on real songs. They share no weights with the generator."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_predict

from descant.evaluation.music.excerpts import (
    LENGTH,
    ONSET,
    PITCH,
    PROGRAM,
    ROLE,
    Excerpt,
    sample_excerpt,
)
from descant.evaluation.music.statistics import build_table, compute_statistics, fit_chords
from descant.models.composer.segment import BASS, CYMBALS, DRUMS, KICKS, SNARES
from descant.models.representation.quantized_score import QuantizedScore
from descant.score.piece import FloatArray, IntArray

EXCERPTS_PER_SONG, MAX_SONGS_PER_ARTIST, MAX_SONGS_PER_CLASS = 2, 12, 260
TREE_COUNT, MIN_LEAF_SIZE, FOLD_COUNT = 120, 4, 4
#: A feature is used if this fraction of the excerpts has it.
MIN_FEATURE_SHARE = 0.02


def _compute_histogram(
    name: str, values: IntArray, weights: IntArray | None = None
) -> dict[str, float]:
    counts = np.bincount(values, weights)
    return {f"{name} {value}": counts[value] / counts.sum() for value in np.flatnonzero(counts)}


def extract_features(sample: Excerpt, is_blind: bool) -> dict[str, float]:
    """Extract the features of `sample`; `is_blind` omits tempo, programs and drums."""
    notes, features = sample.notes, compute_statistics(sample)
    pitched, drums = notes[notes[:, ROLE] != DRUMS], notes[notes[:, ROLE] == DRUMS]
    if not features:
        return features
    chords = fit_chords(sample, pitched)
    features |= {"minor": float(sample.is_minor)} | _compute_histogram(
        "degree", pitched[:, PITCH] % 12, pitched[:, LENGTH]
    )
    features |= _compute_histogram("chord", chords) | _compute_histogram(
        "root move", np.diff(chords) % 12
    )
    features |= _compute_histogram("onset", pitched[:, ONSET] % 24) | _compute_histogram(
        "bass onset", notes[notes[:, ROLE] == BASS, ONSET] // 3
    )
    is_stacked = (np.diff(sample.compute_start_steps(pitched)) == 0) & (
        np.diff(pitched[:, PITCH]) > 0
    )
    features |= _compute_histogram(
        "stacked interval", np.diff(pitched[:, PITCH])[is_stacked].clip(max=13)
    )
    if is_blind:
        return {name: value for name, value in features.items() if not name.startswith("drum")}
    features |= (
        {"tempo": sample.tempo}
        | _compute_histogram("family", pitched[:, PROGRAM] // 8)
        | _compute_histogram("sound", pitched[:, PROGRAM])
    )
    for name, keys in (("kick", KICKS), ("snare", SNARES), ("cymbal", CYMBALS)):
        features |= _compute_histogram(name, drums[np.isin(drums[:, PITCH], keys), ONSET] // 3 % 8)
    return features | _compute_histogram("key", drums[:, PITCH])


class TagClassifier:
    """A random forest; `recall` is its per-class recall, cross-validated by artist."""

    def __init__(
        self, songs: Mapping[str, Sequence[QuantizedScore]], is_blind: bool = False
    ) -> None:
        self._is_blind = is_blind
        rng = np.random.default_rng(0)
        selection = [
            (name, score)
            for name, scores in songs.items()
            for score in _sample_across_artists(scores, rng)
        ]
        examples = [
            (name, score.artist, row)
            for name, score in selection * EXCERPTS_PER_SONG
            if (row := extract_features(sample_excerpt(score, rng), is_blind))
        ]
        labels, artists, rows = (list(column) for column in zip(*examples, strict=True))
        feature_counts = Counter(name for row in rows for name in row)
        self._names = sorted(
            name for name, count in feature_counts.items() if count > MIN_FEATURE_SHARE * len(rows)
        )
        self._model = RandomForestClassifier(
            TREE_COUNT, min_samples_leaf=MIN_LEAF_SIZE, class_weight="balanced", random_state=0
        )
        inputs, targets = self._build_inputs(rows), np.array(labels)
        predictions = cross_val_predict(
            self._model, inputs, targets, groups=artists, cv=GroupKFold(FOLD_COUNT)
        )
        self.recall = {name: float(np.mean(predictions[targets == name] == name)) for name in songs}
        self._model.fit(inputs, targets)

    def _build_inputs(self, rows: list[dict[str, float]]) -> FloatArray:
        return np.nan_to_num(build_table(rows, self._names))

    def predict_probabilities(self, excerpts: Sequence[Excerpt], name: str) -> FloatArray:
        inputs = self._build_inputs(
            [extract_features(sample, self._is_blind) for sample in excerpts]
        )
        return np.asarray(
            self._model.predict_proba(inputs)[:, list(self._model.classes_).index(name)]
        )

    def predict_labels(self, excerpts: Sequence[Excerpt]) -> list[Any]:
        return list(
            self._model.predict(
                self._build_inputs(
                    [extract_features(sample, self._is_blind) for sample in excerpts]
                )
            )
        )


def _sample_across_artists(
    scores: Sequence[QuantizedScore], rng: np.random.Generator
) -> list[QuantizedScore]:
    artist_counts, selection = Counter[str](), []
    for index in rng.permutation(len(scores)):
        artist_counts[scores[index].artist] += 1
        if artist_counts[scores[index].artist] <= MAX_SONGS_PER_ARTIST:
            selection.append(scores[index])
    return selection[:MAX_SONGS_PER_CLASS]
