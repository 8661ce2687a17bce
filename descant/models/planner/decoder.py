"""Constrained autoregressive sampling from the planner network."""

import copy
from collections.abc import Iterable

import numpy as np
from numpy.random import Generator

from descant.models.backends.base import InferenceBackend
from descant.models.backends.kv_cache import KVCache
from descant.models.generation_spec import GenerationSpec
from descant.models.planner.tokens import (
    FIELD_OFFSETS,
    FIELD_SIZES,
    VOCABULARY_SIZE,
    PlannerQuery,
    TokenHistory,
)
from descant.models.tags import build_tag_vector
from descant.score.piece import FloatArray, IntArray

DEFAULT_TEMPERATURE = 0.9


class PlannerDecoder:
    """Decodes one sequence or, after `fork_sequences`, several in one batch."""

    def __init__(self, planner: InferenceBackend, spec: GenerationSpec, rng: Generator) -> None:
        self.planner, self.rng = planner, rng
        self._conditions = [
            np.array([values, 0 * values], np.float32)
            for values in (build_tag_vector(spec.tags, planner.tags), spec.taste_embedding)
        ]
        self._cache = KVCache(planner, 2)
        self._histories = [TokenHistory()]

    def sample_batch(
        self, query: PlannerQuery, bias: FloatArray, temperature: float
    ) -> tuple[IntArray, FloatArray]:
        """Sample each sequence's value for `query` with `bias`; also return log probabilities."""
        sequence_count, first_token = len(self._histories), FIELD_OFFSETS[query.field]
        inputs = np.repeat([[history.build_inputs(query)] for history in self._histories], 2, 0)
        biases = np.full((sequence_count, VOCABULARY_SIZE), -np.inf, np.float32)
        biases[:, first_token : first_token + FIELD_SIZES[query.field]] = bias
        tokens, log_probs = self._cache.decode_step(
            "next_answer",
            inputs,
            *(np.tile(condition_pair, (sequence_count, 1)) for condition_pair in self._conditions),
            biases,
            np.full((sequence_count, 1), temperature, np.float32),
            self.rng.random((sequence_count, 1), np.float32),
        )
        values = tokens[:, 0] - first_token
        for history, value in zip(self._histories, values.tolist(), strict=True):
            history.append_value(query, value)
        return values, log_probs[:, 0]

    def sample_value(
        self,
        query: PlannerQuery,
        allowed_values: Iterable[int],
        temperature: float = DEFAULT_TEMPERATURE,
    ) -> int:
        """Sample one of `allowed_values` for `query`. A single allowed value forces the choice."""
        bias = np.full(FIELD_SIZES[query.field], -np.inf)
        bias[list(allowed_values)] = 0
        return int(self.sample_batch(query, bias, temperature)[0][0])

    def fork_sequences(self, sequence_count: int) -> None:
        self._gather_sequences([0] * sequence_count)

    def select_sequence(self, sequence_index: int) -> None:
        self._gather_sequences([sequence_index])

    def _gather_sequences(self, sequence_indices: list[int]) -> None:
        previous_cache, self._cache = self._cache, KVCache(self.planner, 2 * len(sequence_indices))
        for row in range(2 * len(sequence_indices)):
            self._cache.copy_row(row, previous_cache, 2 * sequence_indices[row // 2] + row % 2)
        self._histories = [
            copy.copy(self._histories[sequence_index]) for sequence_index in sequence_indices
        ]
