"""Checkpoints: a network's weights as float16 safetensors, with its configuration as metadata.

The tensors are named by the networks' module attributes, which are therefore part of the format.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from descant.errors import DescantError
from descant.models.nn.config import TransformerConfig
from descant.models.taste.catalog import get_catalog
from descant.utils.atomic_write import write_atomically

SHIPPED_WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"


@dataclass
class Checkpoint:
    path: Path
    config: TransformerConfig
    tags: tuple[str, ...]
    tensors: dict[str, np.ndarray]
    is_taste_compatible: bool


def build_checkpoint_error(path: Path) -> DescantError:
    return DescantError(f"{path} is not a checkpoint that this Descant can load.")


def save_checkpoint(path: Path, network: Any, training_metadata: Mapping[str, float]) -> None:
    """Save `network` to `path`, with `training_metadata` and the id of the current taste model."""
    tensors = {name: tensor.half().cpu().numpy() for name, tensor in network.state_dict().items()}
    metadata = {
        "shape": network.config.to_metadata(),
        "tags": list(network.tags),
        "taste": get_catalog().id,
        **training_metadata,
    }
    write_atomically(path, save(tensors, {"descant": json.dumps(metadata)}))


def load_checkpoint(path: Path) -> Checkpoint:
    """Load the checkpoint at `path`.

    If it was trained with another taste model, its taste projection is zeroed, since the embeddings
    would be meaningless to it, and `is_taste_compatible` is false.
    """
    taste_model_id = get_catalog().id
    try:
        with safe_open(path, "np") as file:
            metadata, tensors = json.loads(file.metadata()["descant"]), file.get_tensors()
        is_taste_compatible = metadata["taste"] == taste_model_id
        if not is_taste_compatible:
            tensors["conditioning.taste.weight"] = 0 * tensors["conditioning.taste.weight"]
        config, tags = TransformerConfig.from_metadata(metadata["shape"]), tuple(metadata["tags"])
        return Checkpoint(path, config, tags, tensors, is_taste_compatible)
    except OSError, SafetensorError, KeyError, TypeError, ValueError:
        raise build_checkpoint_error(path) from None
