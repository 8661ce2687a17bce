"""The interface that runs a trained network's decoding methods.

The networks are written once, in torch. On a CPU, graphs exported from them run in ONNX Runtime. A
GPU, or a checkpoint of another size than the graphs', runs the torch code itself.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from descant.models.nn.arrays import Array, ArrayOps
from descant.models.nn.config import TransformerConfig


class InferenceBackend(Protocol):
    """A row's results do not depend on the other rows, so requests can share a batch.

    `worker_count` batches can usefully run at once, each of up to `max_batch_size` rows. If
    `is_batch_padded`, a step must have exactly that many. The host reads a batch's state after
    every `steps_per_sync` steps.
    """

    config: TransformerConfig
    tags: tuple[str, ...]
    worker_count: int
    max_batch_size: int
    is_batch_padded: bool
    steps_per_sync: int
    array_ops: ArrayOps

    def allocate_cache(self, *size: int) -> Array:
        """Allocate a zeroed array of `size` for keys and values, on the backend's device."""

    def run(self, method: str, inputs: Sequence[Array], cache: Array = None) -> list[Any]:
        """Run `method` on `inputs`. The results are on the host if the first input is.

        With a `KVCache`'s array, the last input is its lengths, and the steps are added to it.
        Several steps need an empty cache of one row.
        """

    def compile_step(
        self, step: Callable[[Array], None], example: Array
    ) -> Callable[[Array], None]:
        """Return the fastest equivalent of `step`, which may first be run on `example`."""
