"""Conversion of the parser's network to and from its int8 ONNX file."""

import json
import logging
import tempfile
from dataclasses import asdict
from pathlib import Path

import onnx
import torch
from onnx.numpy_helper import to_array
from onnxruntime.quantization import QuantType, quantize_dynamic

from descant.models.text.outputs import OutputLayout
from descant.training.intents.network import MAX_POSITIONS, ParserNetwork
from descant.utils.atomic_write import write_atomically


def save_network(
    network: ParserNetwork, layout: OutputLayout, tokenizer_json: str, path: Path
) -> None:
    """Write `network` with int8 weights, and with `layout` and the tokenizer as metadata."""
    inputs = {
        "token_ids": torch.ones(1, 8, dtype=torch.int64),
        "shape_ids": torch.zeros(1, 8, dtype=torch.int64),
        "has_piece": torch.ones(1, dtype=torch.int64),
    }
    token_axis = {1: torch.export.Dim("tokens", max=MAX_POSITIONS)}
    program = torch.onnx.export(
        network.cpu().eval(),
        kwargs=inputs,
        output_names=["logits"],
        dynamic_shapes={"token_ids": token_axis, "shape_ids": token_axis, "has_piece": None},
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    del model.graph.value_info[:]
    for item in (*model.graph.node, *model.graph.input, *model.graph.initializer, model.graph):
        del item.metadata_props[:]  # They hold stack traces, with this machine's paths.
    # The small embeddings and the head stay in float: they are few weights and rounding costs most.
    quantized_nodes = [
        node.name
        for node in model.graph.node
        if any(name.startswith(("tokens.", "layers.")) for name in node.input)
    ]
    with tempfile.TemporaryDirectory() as directory:
        quantized_path = Path(directory) / path.name
        logging.disable(logging.WARNING)
        quantize_dynamic(
            model,
            quantized_path,
            op_types_to_quantize=["MatMul", "Gather"],
            nodes_to_quantize=quantized_nodes,
            per_channel=True,
            reduce_range=True,  # Full-range int8 saturates on processors without VNNI.
            weight_type=QuantType.QInt8,
        )
        logging.disable(logging.NOTSET)
        model = onnx.load(quantized_path)
    metadata = {"layout": json.dumps(asdict(layout)), "tokenizer": tokenizer_json}
    onnx.helper.set_model_props(model, metadata)
    write_atomically(path, model.SerializeToString())


def load_network(path: Path) -> tuple[ParserNetwork, OutputLayout, str]:
    """Load the dequantized network, its layout and its tokenizer from `path`."""
    model = onnx.load(path)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    layout = OutputLayout.from_json(metadata["layout"])
    arrays = {
        initializer.name: torch.tensor(to_array(initializer)).float()
        for initializer in model.graph.initializer
    }
    network = ParserNetwork(layout.output_count)
    weights = {
        name: arrays[name]
        if name in arrays
        else (arrays[f"{name}_quantized"] - arrays[f"{name}_zero_point"]) * arrays[f"{name}_scale"]
        for name in network.state_dict()
    }
    network.load_state_dict(weights)
    return network, layout, metadata["tokenizer"]
