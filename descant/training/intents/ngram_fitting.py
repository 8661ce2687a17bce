"""Fitting of the n-gram classifier, by Adagrad on the clauses of sampled messages."""

from collections.abc import Iterator, Sequence

import numba
import numpy as np
from numpy.typing import NDArray

from descant.models.text.ngram_model import LENGTH_EXPONENT, WEIGHT_STEP, NgramModel, extract_ngrams
from descant.nlu.intents import STATEMENTS
from descant.training.intents.examples import Example
from descant.training.intents.sampling import MessageSampler

_MAX_NGRAM_COUNT = 50_000
_MIN_NGRAM_COUNT = 3
_EPOCH_COUNT = 3
_LEARNING_RATE = 0.6
_INITIAL_ACCUMULATOR = 0.05
#: The share of n-grams hidden from each step, so that no wording depends on a single one.
_NGRAM_DROPOUT = 0.25
_MIN_GRADIENT = 1e-3
#: Weights of fewer steps than this are set to zero, which makes the file small.
_MIN_WEIGHT_STEPS = 4


def _iterate_clauses(example: Example) -> Iterator[tuple[set[str], frozenset[str]]]:
    """Yield each clause's n-grams and intents. A message that is labelled whole is one clause."""
    starts = [
        index for index, item in enumerate(example.words) if item.is_clause_start or not index
    ]
    for start, end in zip(starts, [*starts[1:], len(example.words)], strict=True):
        items = example.words[start:end]
        required = example.required_intents
        if intents := (required - STATEMENTS or required or items[0].intents):
            yield extract_ngrams([item.word for item in items], example.has_piece), intents


def fit_ngram_model(
    sampler: MessageSampler, intents: Sequence[str], message_count: int
) -> NgramModel:
    indices: dict[str, int] = {}
    clauses, label_sets = [], []
    for _ in range(message_count):
        for ngrams, labels in _iterate_clauses(sampler.sample_example()):
            clauses.append(
                np.array([indices.setdefault(ngram, len(indices)) for ngram in sorted(ngrams)])
            )
            label_sets.append(labels)
    features = np.concatenate(clauses)
    counts = np.bincount(features)
    retained = np.argsort(-counts, kind="stable")[
        : min(_MAX_NGRAM_COUNT, (counts >= _MIN_NGRAM_COUNT).sum())
    ]
    rows = np.full(len(indices), -1)
    rows[retained] = np.arange(len(retained))
    masks = {labels: np.isin(intents, list(labels)) for labels in set(label_sets)}
    weights = _run_adagrad(
        rows[features],
        np.cumsum([0, *map(len, clauses)]),
        np.array([masks[labels] for labels in label_sets]),
        len(retained),
    )
    steps = np.round(weights / WEIGHT_STEP).clip(-127, 127)
    steps[np.abs(steps) < _MIN_WEIGHT_STEPS] = 0
    is_used, names = steps.any(axis=1), list(indices)
    return NgramModel([names[index] for index in retained[is_used]], steps[is_used].astype(np.int8))


@numba.njit(cache=True)
def _run_adagrad(
    rows: NDArray[np.int64],
    offsets: NDArray[np.int64],
    is_allowed: NDArray[np.bool_],
    row_count: int,
) -> NDArray[np.float32]:
    """Maximize the likelihood of each clause's allowed intents. A row of -1 is not in the model."""
    np.random.seed(0)
    weights = np.zeros((row_count, is_allowed.shape[1]), np.float32)
    accumulators = np.full(weights.shape, _INITIAL_ACCUMULATOR, np.float32)
    for _ in range(_EPOCH_COUNT):
        for clause in np.random.permutation(len(is_allowed)):
            active = rows[offsets[clause] : offsets[clause + 1]]
            scale = len(active) ** -LENGTH_EXPONENT
            active = active[(active >= 0) & (np.random.random(len(active)) >= _NGRAM_DROPOUT)]
            logits = np.zeros(weights.shape[1])
            for row in active:
                logits += weights[row]
            probabilities = np.exp(scale * (logits - logits.max()) / (1 - _NGRAM_DROPOUT)) + 1e-30
            targets = probabilities * is_allowed[clause]
            gradients = scale * (probabilities / probabilities.sum() - targets / targets.sum())
            for column in np.flatnonzero(np.abs(gradients) > _MIN_GRADIENT):
                for row in active:
                    accumulators[row, column] += gradients[column] ** 2
                    weights[row, column] -= (
                        _LEARNING_RATE * gradients[column] / np.sqrt(accumulators[row, column])
                    )
    return weights
