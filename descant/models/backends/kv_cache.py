"""The KV cache: the keys and values of each batch row's earlier steps."""

from typing import Any

import numpy as np

from descant.models.backends.base import InferenceBackend
from descant.models.nn.arrays import Array


class KVCache:
    """`array` is [2 * layers, batch, heads, window size, head width].

    Each row is a ring buffer of its own, so rows can join and leave at any step. The ring excludes
    the last index, which is scratch space for the current step.
    """

    def __init__(self, backend: InferenceBackend, batch_size: int) -> None:
        config = backend.config
        self.backend = backend
        self.array = backend.allocate_cache(
            2 * config.layer_count,
            batch_size,
            config.head_count,
            config.window_size,
            config.width // config.head_count,
        )
        self.cache_lengths = backend.array_ops.allocate_zeros((batch_size,), np.int64)

    def decode_step(self, method: str, *inputs: Array) -> list[Any]:
        """Run `method` on `inputs[0]` [rows, steps, ...], and add the steps to the first rows."""
        row_count, step_count = inputs[0].shape[:2]
        cache_lengths = self.cache_lengths[:row_count]
        results = self.backend.run(method, [*inputs, cache_lengths], self.array)
        cache_lengths += step_count
        return results

    def copy_row(self, row: int, source: KVCache, source_row: int) -> None:
        """Overwrite `row` with `source_row` of `source`."""
        self.cache_lengths[row] = step_count = int(source.cache_lengths[source_row])
        self.array[:, row, :, :step_count] = source.array[:, source_row, :, :step_count]
