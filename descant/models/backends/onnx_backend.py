"""The CPU backend: exported graphs in ONNX Runtime, given their weights as they load."""

import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from descant.models.checkpoint import Checkpoint, build_checkpoint_error
from descant.models.nn.arrays import NUMPY_OPS, Array
from descant.models.nn.config import TransformerConfig
from descant.models.tags import TAGS

GRAPH_DIRECTORY = Path(__file__).parent / "exported"
#: The methods that each network decodes with.
DECODING_METHODS = {"planner": ("next_answer",), "composer": ("next_action", "next_note")}
#: The modules whose weights `next_note` uses. The rest are `next_action`'s.
_NOTE_MODULE_PREFIXES = ("note_", "pitch_", "length_", "velocity_")
_MIN_PEAK, _INT8_PEAK = 1e-12, 127


def get_graph_path(method: str, config: TransformerConfig) -> Path:
    """Return the path of the graph of `method` for networks of the size `config`."""
    size = f"{config.layer_count}x{config.width}x{config.head_count}x{config.window_size}"
    return GRAPH_DIRECTORY / f"{method}-{size}.onnx"


def has_exported_graphs(kind: str, checkpoint: Checkpoint) -> bool:
    """Return whether there are graphs for the size and the tag count of `checkpoint`."""
    paths = (get_graph_path(method, checkpoint.config) for method in DECODING_METHODS[kind])
    return len(checkpoint.tags) == len(TAGS) and all(path.exists() for path in paths)


def is_int8(method: str, weight_name: str) -> bool:
    """Return whether `weight_name` is quantized: memory reads of the blocks dominate a step."""
    return method == "next_action" and weight_name.startswith("transformer.blocks.")


def build_initializers(method: str, checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    """Build the initializers of `method`'s graph.

    An int8 matrix is transposed and has output scales.
    """
    weights = {}
    for name, tensor in checkpoint.tensors.items():
        if is_int8(method, name):
            scale = np.abs(tensor).max(1).astype(np.float32).clip(_MIN_PEAK) / _INT8_PEAK
            weights[name] = np.ascontiguousarray(np.rint(tensor.T / scale), np.int8)
            weights[name.replace(".weight", ".scale")] = scale
        elif name.startswith(_NOTE_MODULE_PREFIXES) == (method == "next_note"):
            weights[name] = tensor.astype(np.float32)
    return weights


class OnnxBackend:
    """An `InferenceBackend` for a checkpoint that `has_exported_graphs`."""

    # Python's share of a step leaves no work for a third thread.
    worker_count = min(os.cpu_count() or 1, 2)
    max_batch_size = 32
    is_batch_padded = False
    steps_per_sync = 1
    array_ops = NUMPY_OPS

    def __init__(self, kind: str, checkpoint: Checkpoint) -> None:
        self.config, self.tags = checkpoint.config, checkpoint.tags
        self._sessions = {
            method: _build_session(method, checkpoint) for method in DECODING_METHODS[kind]
        }
        self._input_names = {
            method: [graph_input.name for graph_input in session.get_inputs()]
            for method, session in self._sessions.items()
        }
        self._output_names = {
            method: [graph_output.name for graph_output in session.get_outputs()]
            for method, session in self._sessions.items()
        }
        self._thread_state = threading.local()

    def allocate_cache(self, *size: int) -> np.ndarray:
        return np.zeros(size, np.float32)

    def run(self, method: str, inputs: Sequence[np.ndarray], cache: Any = None) -> list[Any]:
        if len(inputs[0]) > 1 or (cache is not None and cache.shape[1] == 1):
            return self._run_session(method, inputs, cache)
        # A single row uses other kernels, whose last bits differ, and int8 would magnify that.
        # The batch's second row is unused, so its cache may be overwritten.
        results = self._run_session(method, [array.repeat(2, 0) for array in inputs], cache)
        return [result[:1] for result in results]

    def compile_step(
        self, step: Callable[[Array], None], example: Array
    ) -> Callable[[Array], None]:
        return step

    def _run_session(self, method: str, inputs: Sequence[np.ndarray], cache: Any) -> list[Any]:
        session, names = self._sessions[method], self._input_names[method]
        if cache is None:
            return list(session.run(None, dict(zip(names, inputs, strict=True))))
        binding = self._bind_cache(method, cache, len(inputs[0]))
        arrays = list(map(np.ascontiguousarray, inputs))  # They must outlive the run.
        for name, array in zip(names, arrays, strict=False):
            binding.bind_cpu_input(name, array)
        session.run_with_iobinding(binding)
        # Once a row's ring is full, its step is written to the scratch index.
        ring_size, cache_lengths = self.config.window_size - 1, arrays[-1]
        for row in (cache_lengths >= ring_size).nonzero()[0]:
            cache[:, row, :, cache_lengths[row] % ring_size] = cache[:, row, :, ring_size]
        return [result.numpy().copy() for result in binding.get_outputs()[len(cache) :]]

    def _bind_cache(self, method: str, cache: np.ndarray, row_count: int) -> Any:
        """Bind `row_count` rows of `cache` as both inputs and the first outputs.

        Each thread reuses its last binding, which keeps `cache` alive.
        """
        state, key = self._thread_state, (method, id(cache), row_count)
        if getattr(state, "key", None) != key:
            binding, layer_count = self._sessions[method].io_binding(), len(cache)
            input_names, output_names = self._input_names[method], self._output_names[method]
            for input_name, output_name, layer in zip(
                input_names[-layer_count:],
                output_names[-layer_count:],
                cache[:, :row_count],
                strict=True,
            ):
                value = onnxruntime.OrtValue.ortvalue_from_numpy(layer)
                binding.bind_ortvalue_input(input_name, value)
                binding.bind_ortvalue_output(output_name, value)
            for name in output_names[:-layer_count]:
                binding.bind_output(name)
            state.key, state.cache, state.binding = key, cache, binding
        return state.binding


def _build_session(method: str, checkpoint: Checkpoint) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Steps are too small to gain from more threads, and lose badly when cores are busy.
    options.intra_op_num_threads = 1
    # Without this, int8 products overflow on x86 processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    weights = {
        name: onnxruntime.OrtValue.ortvalue_from_numpy(weight)
        for name, weight in build_initializers(method, checkpoint).items()
    }
    options.add_external_initializers(list(weights), list(weights.values()))
    graph = get_graph_path(method, checkpoint.config).read_bytes()
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions have no common base class
        raise build_checkpoint_error(checkpoint.path) from error
