"""Mean losses of a network on held-out batches, in nats per event."""

from collections.abc import Sequence

import numpy as np
import torch

from descant.models.composer.event_encoder import COLUMNS
from descant.models.composer.network import Composer
from descant.models.planner.network import Planner
from descant.score.piece import ROLES, FloatArray
from descant.training.dataset import TrainingBatch


def compute_event_losses(
    network: Composer | Planner, batches: Sequence[TrainingBatch]
) -> FloatArray:
    """Compute the losses [events, heads] of `batches`, without dropout and without the padding."""
    device = next(network.parameters()).device
    was_training = network.training
    network.eval()
    losses = []
    with torch.no_grad():
        for batch in batches:
            tensors = (torch.as_tensor(array, device=device) for array in batch)
            is_event = batch.targets[..., 0].ravel() >= 0
            losses.append(network.compute_losses(*tensors).cpu().numpy()[is_event])
    network.train(was_training)
    return np.concatenate(losses, dtype=np.float64)


def average_by_role(event_losses: FloatArray, batches: Sequence[TrainingBatch]) -> dict[str, float]:
    """Average the composer's `event_losses` on `batches` for each role that they have."""
    roles = np.concatenate(
        [batch.inputs[..., COLUMNS["role"]][batch.targets[..., 0] >= 0] for batch in batches]
    )
    totals = event_losses.sum(axis=1)
    return {ROLES[role]: float(totals[roles == role].mean()) for role in np.unique(roles)}
