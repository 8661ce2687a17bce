"""The training loop of the planner and the composer.

The learning rate follows the clock, so a run ends, fully annealed, when its time budget does.
"""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from descant.models.checkpoint import save_checkpoint
from descant.models.composer.network import Composer
from descant.models.nn.devices import has_bfloat16, is_hidden_layer
from descant.models.planner.network import Planner
from descant.training.dataset import TrainingBatch
from descant.training.distributed import DistributedContext
from descant.training.losses import average_by_role, compute_event_losses
from descant.training.muon import Muon
from descant.training.resume_state import INITIAL_PROGRESS, read_state, restore_state, save_state

_WARMUP_STEPS = 60
#: The learning rate falls linearly over this last fraction of the budget, to the second number.
_DECAY_FRACTION, _FINAL_RATE_SCALE = 0.7, 0.02
_MAX_GRADIENT_NORM = 1.0
_ADAM_BETAS = 0.9, 0.98
#: The weight decay of embeddings and readouts, relative to the hidden matrices'.
_ADAM_DECAY_SCALE = 0.25

type BatchSampler = Callable[[Generator], Iterator[TrainingBatch]]


@dataclass(frozen=True)
class TrainingConfig:
    """`minutes` is the whole budget, with the time that a resumed run has already spent."""

    output_directory: Path
    minutes: float
    device: str | None = None
    compile: bool = False
    worker_count: int = 1
    learning_rate: float = 2.5e-3
    dropout: float = 0.1
    weight_decay: float = 0.1
    batches_per_step: int = 3
    save_interval_seconds: float = 300


class _BatchStream(IterableDataset[TrainingBatch]):
    """Endless batches, different for each process and worker, and after each resumption."""

    def __init__(self, sample_batches: BatchSampler, *seed: int) -> None:
        self._sample_batches = sample_batches
        self._seed = seed

    def __iter__(self) -> Iterator[TrainingBatch]:
        worker = get_worker_info()
        rng = np.random.default_rng([*self._seed, worker.id if worker else 0])
        return self._sample_batches(rng)


class _MeanLoss(nn.Module):
    """A network's loss as `forward`, which is the method that `DistributedDataParallel` wraps."""

    def __init__(self, network: Composer | Planner) -> None:
        super().__init__()
        self.network = network

    def forward(self, *batch: Tensor) -> Tensor:
        return self.network.compute_losses(*batch).sum(1).mean()


def build_optimizers(network: nn.Module, config: TrainingConfig) -> list[torch.optim.Optimizer]:
    """Build Muon for the hidden matrices, and AdamW for the embeddings and the readouts."""
    hidden_matrices: list[Tensor] = []
    other_parameters: list[Tensor] = []
    for name, parameter in network.named_parameters():
        is_hidden = is_hidden_layer(name.rpartition(".")[0])
        (hidden_matrices if is_hidden else other_parameters).append(parameter)
    rate, decay = config.learning_rate, config.weight_decay
    return [
        Muon(hidden_matrices, rate, decay),
        torch.optim.AdamW(
            other_parameters, rate, _ADAM_BETAS, weight_decay=_ADAM_DECAY_SCALE * decay, fused=True
        ),
    ]


def _load_batches(
    stream: _BatchStream, config: TrainingConfig, device: torch.device
) -> Iterator[TrainingBatch]:
    # Forked workers share the corpus; others get copies.
    can_fork = config.worker_count > 0 and sys.platform == "linux"
    loader = DataLoader(
        stream,
        batch_size=None,
        num_workers=config.worker_count,
        pin_memory=device.type == "cuda",
        multiprocessing_context="fork" if can_fork else None,
    )
    return iter(loader)


def _validate_network(
    network: Composer | Planner, batches: Sequence[TrainingBatch]
) -> dict[str, float]:
    losses = compute_event_losses(network, batches)
    role_losses = average_by_role(losses, batches) if isinstance(network, Composer) else {}
    return {"validation_loss": float(losses.sum(axis=1).mean())} | {
        f"validation_loss_{role}": loss for role, loss in role_losses.items()
    }


def run_training(
    network: Composer | Planner,
    name: str,
    sample_batches: BatchSampler,
    validation_batches: Sequence[TrainingBatch],
    config: TrainingConfig,
    context: DistributedContext,
) -> dict[str, float]:
    """Train until the budget is spent, keeping `NAME.safetensors` and `NAME.resume` current.

    Return the counts of steps, events and seconds, and in the main process the validation losses.
    """
    device = context.device
    network.to(device).train()
    for module in network.modules():
        if isinstance(module, nn.Dropout):
            module.p = config.dropout
    optimizers = build_optimizers(network, config)
    state_path = config.output_directory / f"{name}.resume"
    progress = dict(INITIAL_PROGRESS)
    if state := context.broadcast_bytes(read_state(state_path) if context.is_main else b""):
        progress = restore_state(state, state_path, network, optimizers)
    torch.manual_seed(int(progress["steps"]) * context.world_size + context.rank)  # for dropout

    def save_progress() -> None:
        if not context.is_main:
            return
        losses = _validate_network(network, validation_batches)
        progress.update(losses)
        save_state(state_path, network, optimizers, progress)
        save_checkpoint(config.output_directory / f"{name}.safetensors", network, progress)
        summary = ", ".join(
            f"{key.removeprefix('validation_loss_')} {loss:.3f}" for key, loss in losses.items()
        )
        minutes, million_events = progress["seconds"] / 60, progress["events"] / 1e6
        print(
            f"{name}: {minutes:.1f} min, {million_events:.2f}M events, {summary}", file=sys.stderr
        )

    compute_loss: nn.Module = _MeanLoss(network)
    if config.compile:
        compute_loss.compile(dynamic=False)
    if context.world_size > 1:
        compute_loss = DistributedDataParallel(compute_loss)
    stream = _BatchStream(sample_batches, int(progress["steps"]), context.rank)
    batches = _load_batches(stream, config, device)
    last_save_time = time.monotonic()
    start_time = last_save_time - progress["seconds"]
    while (remaining_fraction := 1 - progress["seconds"] / (60 * config.minutes)) > 0:
        event_count = _accumulate_gradients(compute_loss, batches, config.batches_per_step, device)
        nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
        progress["steps"] += 1
        decay_scale = _FINAL_RATE_SCALE + remaining_fraction / _DECAY_FRACTION
        rate_scale = min(progress["steps"] / _WARMUP_STEPS, 1.0, decay_scale)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = config.learning_rate * rate_scale
            optimizer.step()
            optimizer.zero_grad()
        elapsed_seconds = time.monotonic() - start_time if context.is_main else 0
        total_events, progress["seconds"] = context.sum_values([event_count, elapsed_seconds])
        progress["events"] += total_events
        if time.monotonic() - last_save_time > config.save_interval_seconds:
            save_progress()
            last_save_time = time.monotonic()
    save_progress()
    return progress


def _accumulate_gradients(
    compute_loss: nn.Module,
    batches: Iterator[TrainingBatch],
    batch_count: int,
    device: torch.device,
) -> int:
    """Accumulate the mean gradient of `batch_count` batches, and return their number of events."""
    event_count = 0
    for index in range(batch_count):
        batch = next(batches)
        tensors = [torch.as_tensor(array).to(device, non_blocking=True) for array in batch]
        # Processes exchange gradients only after the last batch.
        defers_sync = isinstance(compute_loss, DistributedDataParallel) and index < batch_count - 1
        with compute_loss.no_sync() if defers_sync else nullcontext():  # type: ignore[operator]
            with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
                loss = compute_loss(*tensors)
            (loss / batch_count).backward()
        event_count += batch.event_count
    return event_count
