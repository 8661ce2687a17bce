"""The process group that torchrun starts, or else this process alone."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed


@dataclass(frozen=True)
class DistributedContext:
    """The main process keeps the clock and the checkpoints, so the others need no shared disk."""

    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def sum_values(self, values: Sequence[float]) -> list[float]:
        """Sum each of `values` over all processes."""
        if self.world_size == 1:
            return list(values)
        sums = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(sums)
        return sums.tolist()

    def broadcast_bytes(self, data: bytes) -> bytes:
        """Return the main process's `data`. Unlike an object broadcast, this unpickles nothing."""
        if self.world_size == 1:
            return data
        (byte_count,) = self.sum_values([len(data) if self.is_main else 0])
        if not byte_count:
            return b""
        buffer = bytearray(data) if self.is_main else bytearray(int(byte_count))
        tensor = torch.frombuffer(buffer, dtype=torch.uint8).to(self.device)
        distributed.broadcast(tensor, 0)
        return tensor.cpu().numpy().tobytes()


@contextmanager
def open_distributed_context(device: torch.device) -> Iterator[DistributedContext]:
    """Join torchrun's process group, if there is one. Each process takes its own GPU."""
    if not distributed.is_torchelastic_launched():
        yield DistributedContext(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield DistributedContext(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def is_main_process() -> bool:
    """Return whether this process is the one that reports results."""
    return not distributed.is_torchelastic_launched() or os.environ["RANK"] == "0"
