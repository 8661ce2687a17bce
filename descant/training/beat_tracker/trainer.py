"""The beat tracker's training loop."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import save
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader

from descant.corpus.beat_labels import read_training_sources
from descant.score.beats.labels import LabeledPerformance
from descant.training.beat_tracker.examples import BeatExamples
from descant.training.beat_tracker.network import BeatNetwork, compute_loss
from descant.utils.atomic_write import write_atomically

PEAK_LEARNING_RATE, WEIGHT_DECAY, WARMUP_STEPS = 3e-3, 0.05, 100
#: The learning rate falls linearly to 0 over this last share of the time.
DECAY_SHARE = 0.7
EMA_DECAY = 0.99
CHECKPOINT_INTERVAL_STEPS = 250

logger = logging.getLogger(__name__)


class BeatTrainingConfig(NamedTuple):
    channel_count: int = 48
    lstm_layer_count: int = 1
    dropout: float = 0.0
    batch_size: int = 8
    worker_count: int = 0


def train_beat_tracker(directories: Sequence[Path], output_path: Path, seconds: float) -> None:
    """Train on the collections in `directories`, and write each checkpoint to `output_path`."""
    fit_beat_network(
        read_training_sources(directories),
        BeatTrainingConfig(),
        seconds,
        lambda weights: write_atomically(output_path, save(weights)),
    )


def fit_beat_network(
    sources: Mapping[str, Sequence[LabeledPerformance]],
    config: BeatTrainingConfig,
    seconds: float,
    save_weights: Callable[[dict[str, torch.Tensor]], None],
) -> None:
    """Train for `seconds`, on CUDA if present, passing float16 checkpoints to `save_weights`."""
    torch.manual_seed(0)
    is_cuda = torch.cuda.is_available()
    if is_cuda:
        torch.set_float32_matmul_precision("high")
    device = "cuda" if is_cuda else "cpu"
    loader = DataLoader(
        BeatExamples(sources),
        config.batch_size,
        num_workers=config.worker_count,
        pin_memory=is_cuda,
    )
    batches = iter(loader)
    network = BeatNetwork(config.channel_count, config.lstm_layer_count, config.dropout).to(device)
    update_average = get_ema_multi_avg_fn(EMA_DECAY)  # type: ignore[no-untyped-call]
    average = AveragedModel(network, multi_avg_fn=update_average)
    optimizers = _build_optimizers(network)
    start_time = time.monotonic()
    total_loss = torch.zeros((), device=device)
    for step, (features, targets) in enumerate(batches, 1):
        remaining_share = max(1 - (time.monotonic() - start_time) / seconds, 0)
        schedule = min(step / WARMUP_STEPS, 1, remaining_share / DECAY_SHARE)
        predictions = network(features.to(device, non_blocking=True).float())
        loss = compute_loss(predictions, targets.to(device, non_blocking=True))
        network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = PEAK_LEARNING_RATE * schedule
            optimizer.step()
        average.update_parameters(network)
        total_loss += loss.detach()
        if step % CHECKPOINT_INTERVAL_STEPS == 0 or not remaining_share:
            step_count = (step - 1) % CHECKPOINT_INTERVAL_STEPS + 1
            logger.info("step %d: loss %.4f", step, total_loss.item() / step_count)
            total_loss.zero_()
            weights = average.module.state_dict()
            save_weights({name: value.half().cpu().clone() for name, value in weights.items()})
        if not remaining_share:
            return


def _build_optimizers(network: BeatNetwork) -> list[torch.optim.Optimizer]:
    """Use Muon for the hidden weight matrices, and AdamW for the head and the biases."""
    matrices: list[torch.Tensor] = []
    others: list[torch.Tensor] = []
    for parameter in network.parameters():
        is_hidden_matrix = parameter.ndim == 2 and parameter is not network.head.weight
        (matrices if is_hidden_matrix else others).append(parameter)
    return [
        torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0),
    ]
