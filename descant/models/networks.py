"""Build a torch module from a checkpoint."""

from typing import Any

import torch

from descant.models.checkpoint import Checkpoint, build_checkpoint_error
from descant.models.composer.network import Composer
from descant.models.planner.network import Planner

NETWORK_CLASSES: dict[str, Any] = {"planner": Planner, "composer": Composer}


def build_network(kind: str, checkpoint: Checkpoint) -> Any:
    try:
        network = NETWORK_CLASSES[kind](checkpoint.config, checkpoint.tags)
        network.load_state_dict(
            {name: torch.tensor(tensor) for name, tensor in checkpoint.tensors.items()}
        )
    except KeyError, TypeError, RuntimeError, ValueError:
        raise build_checkpoint_error(checkpoint.path) from None
    return network
