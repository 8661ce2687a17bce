"""The torch backend. On CUDA it uses bfloat16, and replays each step as one captured graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from descant.models.nn.arrays import Array, ArrayOps
from descant.models.nn.config import TransformerConfig
from descant.models.nn.devices import has_bfloat16, is_hidden_layer
from descant.models.nn.torch_arrays import TorchOps

_WARMUP_CALLS = 3
_GPU_BATCH_SIZE, _CPU_BATCH_SIZE = 256, 16
_GPU_STEPS_PER_SYNC = 4


class CudaGraphRunner:
    """A step that changes tensors in place, captured once with a static input buffer."""

    def __init__(self, step: Callable[[Tensor], None], example: Tensor) -> None:
        self._buffer = example.clone()
        side_stream, main_stream = torch.cuda.Stream(), torch.cuda.current_stream()  # type: ignore[no-untyped-call]
        side_stream.wait_stream(main_stream)
        with torch.cuda.stream(side_stream):
            for _ in range(_WARMUP_CALLS):  # lazy initialization cannot be captured
                step(self._buffer)
        main_stream.wait_stream(side_stream)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
            step(self._buffer)

    def __call__(self, value: Tensor) -> None:
        self._buffer.copy_(value)
        self._graph.replay()


class TorchBackend:
    """An `InferenceBackend` whose batches are padded, as rounding depends on their size."""

    worker_count = 1
    is_batch_padded = True

    def __init__(self, network: Any, device: torch.device) -> None:
        self.config: TransformerConfig = network.config
        self.tags: tuple[str, ...] = network.tags
        self._network, self._device = network.to(device).eval(), device
        self._is_on_gpu = device.type == "cuda"
        self.max_batch_size = _GPU_BATCH_SIZE if self._is_on_gpu else _CPU_BATCH_SIZE
        self.steps_per_sync = _GPU_STEPS_PER_SYNC if self._is_on_gpu else 1
        self.array_ops: ArrayOps = TorchOps(device)
        self._dtype = torch.bfloat16 if self._is_on_gpu and has_bfloat16(device) else torch.float32
        for name, module in network.named_modules():
            if is_hidden_layer(name):
                module.to(self._dtype)

    def allocate_cache(self, *size: int) -> Tensor:
        return torch.zeros(size, dtype=self._dtype, device=self._device)

    def run(self, method: str, inputs: Sequence[Array], cache: Array = None) -> list[Any]:
        tensors = [torch.as_tensor(array, device=self._device) for array in inputs]
        layers = () if cache is None else cache[:, : len(inputs[0])]
        is_bfloat16 = self._dtype == torch.bfloat16
        with (
            torch.no_grad(),
            torch.autocast(self._device.type, torch.bfloat16, is_bfloat16, cache_enabled=False),
        ):
            results = list(getattr(self._network, method)(*tensors, *layers))
        if cache is not None:
            results, new_keys_values = results[: -len(cache)], torch.stack(results[-len(cache) :])
            row_count, step_count = tensors[0].shape[:2]
            rows = torch.arange(row_count, device=self._device)[:, None]
            steps = tensors[-1][:, None] + torch.arange(step_count, device=self._device)
            ring_indices = steps % (self.config.window_size - 1)
            cache[:, rows, :, ring_indices] = new_keys_values.permute(1, 3, 0, 2, 4)
        is_on_host = isinstance(inputs[0], np.ndarray)
        return list(map(self.array_ops.download, results)) if is_on_host else results

    def compile_step(
        self, step: Callable[[Array], None], example: Array
    ) -> Callable[[Array], None]:
        return CudaGraphRunner(step, example) if self._is_on_gpu else step
