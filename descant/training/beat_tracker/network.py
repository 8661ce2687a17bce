"""The beat tracker's network in torch, and its loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from descant.score.beats import network as outputs
from descant.score.beats.features import FEATURE_COUNT

#: Frames near a beat are rare, so they weigh more than the others.
BEAT_POSITIVE_WEIGHT, DOWNBEAT_POSITIVE_WEIGHT = 3.0, 6.0
PERIOD_LOSS_WEIGHT, METER_LOSS_WEIGHT = 0.5, 0.1
PERIOD_LOSS_BETA = 0.1


class BeatNetwork(nn.Module):
    """The attribute names are the keys of `beats.safetensors`."""

    def __init__(self, channel_count: int, lstm_layer_count: int, dropout: float) -> None:
        super().__init__()
        self.stem = nn.Linear(3 * FEATURE_COUNT, channel_count)
        self.dilated = nn.ModuleList(
            nn.Linear(3 * channel_count, channel_count) for _ in outputs.DILATIONS
        )
        self.pointwise = nn.ModuleList(
            nn.Linear(channel_count, channel_count) for _ in outputs.DILATIONS
        )
        self.lstm = nn.LSTM(
            channel_count, channel_count, lstm_layer_count, batch_first=True, bidirectional=True
        )
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(3 * channel_count, outputs.OUTPUT_COUNT)

    def forward(self, features: Tensor) -> Tensor:
        """Map `features` [batch, frames, FEATURE_COUNT] to [batch, frames, OUTPUT_COUNT]."""
        hidden = self.stem(_stack_neighbors(features, 1))
        blocks = zip(self.dilated, self.pointwise, outputs.DILATIONS, strict=True)
        for dilated, pointwise, dilation in blocks:
            normalized = functional.layer_norm(hidden, hidden.shape[-1:])
            expanded = dilated(_stack_neighbors(normalized, dilation)).relu()
            hidden = hidden + pointwise(self.dropout(expanded))
        hidden = functional.layer_norm(hidden, hidden.shape[-1:])
        logits: Tensor = self.head(torch.cat([hidden, self.lstm(hidden)[0]], -1))
        return logits


def _stack_neighbors(frames: Tensor, distance: int) -> Tensor:
    """Join each of `frames` [batch, frames, channels] with those `distance` before and after."""
    padded = functional.pad(frames, (0, 0, distance, distance))
    return torch.cat([padded[:, : -2 * distance], frames, padded[:, 2 * distance :]], -1)


def compute_loss(predictions: Tensor, targets: Tensor) -> Tensor:
    """Compare `predictions` with the `targets` [batch, frames, 5] of `compute_targets`."""
    beats, downbeats, log_periods, is_compound, bar_length_classes = targets.unbind(-1)
    is_labeled = (bar_length_classes >= 0).float()

    def compute_binary_loss(column: int, labels: Tensor, positive_weight: float = 1) -> Tensor:
        weight = predictions.new_full((), positive_weight)
        return functional.binary_cross_entropy_with_logits(
            predictions[..., column], labels, pos_weight=weight, reduction="none"
        )

    period_loss = functional.smooth_l1_loss(
        predictions[..., outputs.LOG_PERIOD], log_periods, reduction="none", beta=PERIOD_LOSS_BETA
    )
    meter_loss = compute_binary_loss(outputs.COMPOUND, is_compound) + functional.cross_entropy(
        predictions[..., outputs.BAR_LENGTH_COLUMNS].mT,
        bar_length_classes.long().clamp(0),
        reduction="none",
    )
    return (
        compute_binary_loss(outputs.BEAT, beats, BEAT_POSITIVE_WEIGHT)
        + compute_binary_loss(outputs.DOWNBEAT, downbeats, DOWNBEAT_POSITIVE_WEIGHT)
        + is_labeled * (PERIOD_LOSS_WEIGHT * period_loss + METER_LOSS_WEIGHT * meter_loss)
    ).mean()
