"""The peers' architectures, with random weights and a KV cache: a lower bound on their cost."""

import os
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.measure import time_call

_LAYER_COUNT, _WIDTH, _HEAD_COUNT, _VOCABULARY_SIZE = 6, 512, 8, 512
_CONTEXT_LENGTH, _STEP_COUNT = 400, 100  # A song has thousands of steps, so this favors them.


class Peer(NamedTuple):
    feedforward_width: int
    steps_per_note: float


PEERS = {"Music Transformer": Peer(1024, 3.5), "MIDI-GPT small": Peer(2048, 3)}


class _Layer(nn.Module):
    def __init__(self, feedforward_width: int, batch_size: int) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(_WIDTH, 3 * _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.up, self.down = (
            nn.Linear(_WIDTH, feedforward_width),
            nn.Linear(feedforward_width, _WIDTH),
        )
        self.cache = torch.randn(
            2, batch_size, _HEAD_COUNT, _CONTEXT_LENGTH + _STEP_COUNT, _WIDTH // _HEAD_COUNT
        )

    def forward(self, hidden: Tensor, position: int) -> Tensor:
        qkv = (
            self.qkv(F.layer_norm(hidden, [_WIDTH]))
            .view(len(hidden), 3, _HEAD_COUNT, -1)
            .transpose(0, 1)
        )
        self.cache[:, :, :, position] = qkv[1:]
        keys, values = self.cache[:, :, :, : position + 1]
        hidden = hidden + self.out(
            F.scaled_dot_product_attention(qkv[0, :, :, None], keys, values).flatten(1)
        )
        return torch.add(hidden, self.down(F.gelu(self.up(F.layer_norm(hidden, [_WIDTH])))))


@torch.inference_mode()
def measure_note_rate(peer: Peer, batch_size: int = 1) -> float:
    """Measure notes per second, on the faster of one thread and all threads."""
    embedding, readout = nn.Embedding(_VOCABULARY_SIZE, _WIDTH), nn.Linear(_WIDTH, _VOCABULARY_SIZE)
    layers = [_Layer(peer.feedforward_width, batch_size) for _ in range(_LAYER_COUNT)]

    def decode(thread_count: int) -> None:
        torch.set_num_threads(thread_count)
        tokens = torch.zeros(batch_size, dtype=torch.long)
        for position in range(_CONTEXT_LENGTH, _CONTEXT_LENGTH + _STEP_COUNT):
            hidden = embedding(tokens)
            for layer in layers:
                hidden = layer(hidden, position)
            tokens = readout(hidden).softmax(-1).multinomial(1)[:, 0]

    seconds = min(
        time_call(decode, thread_count)[0] for thread_count in 2 * [1, os.cpu_count() or 1]
    )
    return batch_size * _STEP_COUNT / peer.steps_per_note / seconds
