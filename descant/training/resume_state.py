"""All that a run needs to resume, as safetensors: weights in full precision, and optimizers."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from descant.errors import DescantError
from descant.models.composer.network import Composer
from descant.models.planner.network import Planner
from descant.utils.atomic_write import write_atomically

type Optimizers = Sequence[torch.optim.Optimizer]

INITIAL_PROGRESS = {"steps": 0.0, "events": 0.0, "seconds": 0.0}
_HEADER_SIZE_BYTES = 8  # a safetensors file starts with the size of its JSON header


def save_state(
    path: Path, network: Composer | Planner, optimizers: Optimizers, progress: dict[str, float]
) -> None:
    """Save a run to `path`. An optimizer's tensor is "OPTIMIZER_INDEX/PARAMETER_INDEX/KIND"."""
    tensors = dict(network.state_dict())
    for index, optimizer in enumerate(optimizers):
        for parameter, parameter_state in optimizer.state_dict()["state"].items():
            for kind, tensor in parameter_state.items():
                tensors[f"{index}/{parameter}/{kind}"] = tensor
    metadata = {"shape": network.config.to_metadata(), **progress}
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(tensors, {"descant": json.dumps(metadata)}))


def read_state(path: Path) -> bytes:
    """Read the file at `path`, or return no bytes if it does not exist."""
    return path.read_bytes() if path.exists() else b""


def restore_state(
    data: bytes, path: Path, network: Composer | Planner, optimizers: Optimizers
) -> dict[str, float]:
    """Load `data`, which was read from `path`, into `network` and `optimizers`; return progress."""
    states: list[dict[int, dict[str, Any]]] = [defaultdict(dict) for _ in optimizers]
    try:
        tensors = load(data)
        header_end = _HEADER_SIZE_BYTES + int.from_bytes(data[:_HEADER_SIZE_BYTES], "little")
        header = json.loads(data[_HEADER_SIZE_BYTES:header_end])
        metadata = json.loads(header["__metadata__"]["descant"])
        if metadata["shape"] != network.config.to_metadata():
            raise DescantError(
                f"{path} holds a network of another shape, {metadata['shape']}; "
                "pass its --layers and --width to resume it."
            )
        for name in [name for name in tensors if "/" in name]:
            index, parameter, kind = name.split("/")
            states[int(index)][int(parameter)][kind] = tensors.pop(name)
        network.load_state_dict(tensors)
        for optimizer, state in zip(optimizers, states, strict=True):
            optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(state)})
        return {name: float(metadata[name]) for name in INITIAL_PROGRESS}
    except SafetensorError, KeyError, RuntimeError:
        raise DescantError(f"{path} is not a checkpoint that this Descant can resume.") from None
