"""Export the networks' decoding methods as ONNX graphs that hold no weights.

Run `make graphs` after changing a network's code or size.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.onnx.ops import symbolic, symbolic_multi_out

from descant.models.backends.onnx_backend import (
    DECODING_METHODS,
    build_initializers,
    get_graph_path,
    is_int8,
)
from descant.models.checkpoint import Checkpoint
from descant.models.composer.event_encoder import ACTION_COUNT, COLUMNS, STEP_COLUMN_COUNT
from descant.models.networks import NETWORK_CLASSES
from descant.models.nn.config import DEFAULT_CONFIGS, TransformerConfig
from descant.models.nn.transformer import Attention, PastKeyValues
from descant.models.planner.tokens import INPUT_SIZES, VOCABULARY_SIZE
from descant.models.representation.quantized_score import TASTE_SIZE
from descant.models.tags import TAGS

#: The shipped sizes, and those of earlier releases, whose users' checkpoints need no torch either.
_EXPORTED_SIZES = {*DEFAULT_CONFIGS.items(), ("composer", TransformerConfig(4, 256, 4, 192))}


class _MethodModule(nn.Module):
    def __init__(self, network: nn.Module, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, *inputs: Tensor) -> Any:
        return getattr(self.network, self.name)(*inputs)


class _Int8Linear(nn.Module):
    """A linear layer in int8. Each row is scaled by its own peak, so no row affects another."""

    def __init__(self, layer: nn.Linear, zero_point: int) -> None:
        super().__init__()
        self.zero_point = zero_point
        self.weight = nn.Buffer(layer.weight.T.to(torch.int8))
        self.scale = nn.Buffer(torch.ones(layer.out_features))

    def forward(self, x: Tensor) -> Tensor:
        peak = (x.abs() if self.zero_point else x).amax(-1, keepdim=True) + 1e-9
        quantization = (
            torch.tensor(1 / (255 - self.zero_point)),
            torch.tensor(self.zero_point, dtype=torch.uint8),
        )
        levels = symbolic(
            "::QuantizeLinear", [x / peak, *quantization], dtype=torch.uint8, shape=x.shape
        )
        return peak * symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            [levels, self.weight, quantization[0], self.scale, quantization[1]],
            dtype=torch.float32,
            shape=(*x.shape[:-1], len(self.scale)),
            version=1,
        )


class _SequenceLengths(nn.Module):
    """Replaces `AttentionMask` with the lengths that `_FusedAttention` takes."""

    def __init__(self, window_size: int) -> None:
        super().__init__()
        self.window_size = window_size

    def forward(self, x: Tensor, past: PastKeyValues) -> tuple[Tensor, Tensor]:
        """Return the index at which each row's last step is cached, and the longest length."""
        last_indices = (past.cache_lengths + (x.shape[1] - 1)).clamp(max=self.window_size - 1).int()
        return last_indices, last_indices.amax(0, keepdim=True) + 1


class _FusedAttention(nn.Module):
    """ONNX Runtime's attention, which extends `past` in place and reads only each row's length.

    Its smooth softmax is the attention sink.
    """

    def forward(
        self, q: Tensor, k: Tensor, v: Tensor, lengths: Sequence[Tensor], past: Sequence[Tensor]
    ) -> Sequence[Tensor]:
        head_count, inputs = q.shape[2], [values.flatten(2) for values in (q, k, v)]
        return symbolic_multi_out(
            "com.microsoft::GroupQueryAttention",
            [*inputs, *past, *lengths],
            {"num_heads": head_count, "kv_num_heads": head_count, "smooth_softmax": 1},
            dtypes=[torch.float32] * 3,
            shapes=[inputs[0].shape, *(layer.shape for layer in past)],
            version=1,
        )


class _FunctionalModule(nn.Module):
    """Takes its weights as inputs, so that the exporter cannot fold them into the graph."""

    def __init__(self, method: _MethodModule) -> None:
        super().__init__()
        self.call = partial(torch.func.functional_call, method)

    def forward(self, inputs: list[Tensor], weights: dict[str, Tensor]) -> Any:
        return self.call(
            {f"network.{name}": weight for name, weight in weights.items()}, tuple(inputs)
        )


def _build_example_inputs(network: Any, method: str) -> list[tuple[Tensor, dict[int, Any]]]:
    """Build an example of each input of `method`, with its dynamic axes."""
    config, sequences = network.config, Dim("sequences")
    is_paired = method == "next_answer"
    rows = 2 * sequences if is_paired else sequences
    row_count = 6 if is_paired else 3

    def build_sequence_inputs(*widths: int) -> list[tuple[Tensor, dict[int, Any]]]:
        return [(torch.ones(3, width), {0: sequences}) for width in widths]

    if method == "next_note":
        return [
            (torch.ones(3, len(COLUMNS)).long(), {0: sequences}),
            *build_sequence_inputs(config.width, 128, 1, 4),
        ]
    steps = (
        torch.ones(row_count, 1, len(INPUT_SIZES))
        if is_paired
        else torch.ones(row_count, 5, STEP_COLUMN_COUNT)
    )
    cache_shape, capacity = (
        (row_count, config.head_count, 7, config.width // config.head_count),
        Dim("capacity"),
    )
    return [
        (steps.long(), {0: rows} if is_paired else {0: rows, 1: Dim("steps")}),
        *((torch.ones(row_count, width), {0: rows}) for width in (len(network.tags), TASTE_SIZE)),
        *build_sequence_inputs(VOCABULARY_SIZE if is_paired else ACTION_COUNT, 1, 1),
        (torch.ones(row_count).long(), {0: rows}),
        *((torch.ones(cache_shape), {0: rows, 2: capacity}) for _ in range(2 * config.layer_count)),
    ]


def export_method(kind: str, config: TransformerConfig, method: str) -> onnx.ModelProto:
    """Export `method` of the network `kind` at the size `config`."""
    network = NETWORK_CLASSES[kind](config, TAGS).eval()
    tensors = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    checkpoint = Checkpoint(Path(), config, TAGS, tensors, is_taste_compatible=True)
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Linear) and is_int8(method, name):
            has_signed_input = not name.endswith("down")  # that one follows a squared ReLU
            network.set_submodule(name, _Int8Linear(layer, 128 if has_signed_input else 0))
        elif isinstance(layer, Attention):
            network.set_submodule(name, _FusedAttention())
    network.transformer.mask = _SequenceLengths(config.window_size)
    weights = {
        name: torch.from_numpy(weight)
        for name, weight in build_initializers(method, checkpoint).items()
    }
    inputs, axes = map(list, zip(*_build_example_inputs(network, method), strict=True))
    with torch.no_grad():
        program = torch.onnx.export(
            _FunctionalModule(_MethodModule(network, method)).eval(),
            kwargs={"inputs": inputs, "weights": weights},
            input_names=[*(f"input {index}" for index in range(len(inputs))), *weights],
            dynamic_shapes={"inputs": axes, "weights": dict.fromkeys(weights)},
            opset_version=23,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    del graph.input[len(inputs) :]
    for name, weight in weights.items():
        graph.initializer.add(
            name=name,
            dims=weight.shape,
            data_type=onnx.helper.np_dtype_to_tensor_dtype(weight.numpy().dtype),
            data_location=onnx.TensorProto.EXTERNAL,
            external_data=[{"key": "location", "value": "given"}],
        )
    for message in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del message.metadata_props[:]  # stack traces
    return model


def export_graphs() -> None:
    """Write every graph of `_EXPORTED_SIZES`."""
    for kind, config in _EXPORTED_SIZES:
        for method in DECODING_METHODS[kind]:
            graph = export_method(kind, config, method)
            get_graph_path(method, config).write_bytes(graph.SerializeToString())


if __name__ == "__main__":
    export_graphs()
