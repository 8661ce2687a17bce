"""The causal transformer that the planner and the composer share."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from descant.models.nn.config import TransformerConfig

MASKED_LOGIT = -1e4
_RMS_EPSILON = 1e-6
_FEED_FORWARD_EXPANSION = 4
_ROTARY_BASE = 1000


def normalize_rms(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=_RMS_EPSILON)


class FeedForward(nn.Module):
    """A residual layer that starts as the identity."""

    def __init__(self, width: int, hidden_width: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, hidden_width, bias=False)
        self.down = nn.Linear(hidden_width, width, bias=False)
        self.dropout = nn.Dropout(0.0)  # training sets the probability of every dropout
        nn.init.zeros_(self.down.weight)

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = self.dropout(self.down(F.relu(self.up(normalize_rms(x))).square()))
        return x + residual


class PastKeyValues(NamedTuple):
    """Each row's number of earlier steps, and their keys and values in `KVCache`'s layout."""

    cache_lengths: Tensor
    layers: Sequence[Tensor]


class AttentionMask(nn.Module):
    def __init__(self, window_size: int) -> None:
        super().__init__()
        self.window_size = window_size

    def forward(self, x: Tensor, past: PastKeyValues | None) -> Tensor:
        """Return the bias [batch, 1, steps, steps + cached steps] of the scores of `x`'s steps."""
        steps = torch.arange(x.shape[1], device=x.device)
        distances = steps[:, None] - steps
        is_visible = ((distances >= 0) & (distances < self.window_size))[None]
        if past:
            cached_counts = past.cache_lengths[:, None].clamp(max=self.window_size - 1)
            is_cached = torch.arange(past.layers[0].shape[2], device=x.device) < cached_counts
            is_visible = torch.cat(
                [
                    is_visible.expand(x.shape[0], -1, -1),
                    is_cached[:, None].expand(-1, x.shape[1], -1),
                ],
                -1,
            )
        return torch.where(is_visible, 0.0, MASKED_LOGIT)[:, None]


class Attention(nn.Module):
    def forward(
        self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor, past: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Attend with `q`, `k` and `v` [batch, steps, heads, head width].

        Return the result [batch, steps, width], and `k` and `v` in the layout of `past`.
        """
        step_count = q.shape[1]
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        # Written out, as this measures faster than fused attention on a CPU at these sizes.
        scores = torch.cat([q @ keys.transpose(-1, -2) for keys in (k, *past[:1])], -1)
        # The padded zero logit is an attention sink, so no early step has to serve as one
        # and the window can slide past it.
        weights = F.pad(scores * q.shape[-1] ** -0.5 + mask, (1, 0)).softmax(-1).to(v.dtype)
        attended = weights[..., 1 : 1 + step_count] @ v
        if past:
            attended = attended + weights[..., 1 + step_count :] @ past[1]
        return attended.transpose(1, 2).flatten(2), k, v


class TransformerBlock(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.head_count = config.head_count
        self.attention: nn.Module = Attention()
        self.qkv = nn.Linear(config.width, 3 * config.width, bias=False)
        self.out = nn.Linear(config.width, config.width, bias=False)
        self.feed = FeedForward(config.width, _FEED_FORWARD_EXPANSION * config.width)
        self.dropout = nn.Dropout(0.0)
        nn.init.zeros_(self.out.weight)

    def forward(
        self, x: Tensor, cos: Tensor, sin: Tensor, mask: Tensor, past: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the new state, keys and values. `past` is the cached keys and values, or empty."""
        qkv = self.qkv(normalize_rms(x)).unflatten(2, (3 * self.head_count, -1))
        qk, v = qkv.split([2 * self.head_count, self.head_count], 2)
        first_half, second_half = qk.chunk(2, -1)
        q, k = (qk * cos + torch.cat([second_half, first_half], -1) * sin).to(v.dtype).chunk(2, 2)
        attended, k, v = self.attention(q, k, v, mask, past)
        return self.feed(x + self.dropout(self.out(attended))), k, v


class Transformer(nn.Module):
    """Rotary positions: half of each head rotates with the step index, half with musical time."""

    rates: Tensor

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.config = config
        self.mask: nn.Module = AttentionMask(config.window_size)
        self.blocks = nn.ModuleList(TransformerBlock(config) for _ in range(config.layer_count))
        self.dropout = nn.Dropout(0.0)
        pair_count = config.width // config.head_count // 4
        index_rates = _ROTARY_BASE ** -torch.linspace(0, 1, pair_count)
        # Periods from half a beat to 512 beats, so that whole bars back line up.
        beat_rates = 2 * torch.pi / 2 ** torch.linspace(-1, 9, pair_count).round()
        self.register_buffer("rates", torch.stack([index_rates, beat_rates]), persistent=False)

    def forward(
        self, x: Tensor, beats: Tensor, past: PastKeyValues | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """Transform `x` [batch, steps, width] at the musical times `beats` [batch, steps].

        Return the states, and each layer's keys and values. With `past`, the cached and the new
        steps must fit the window.
        """
        steps = torch.arange(x.shape[1], device=x.device)
        positions = steps + (past.cache_lengths[:, None] if past else torch.zeros_like(beats))
        mask = self.mask(x, past)
        angles = (torch.stack([positions.float(), beats], -1)[..., None] * self.rates).flatten(2)
        angles = torch.cat([-angles, angles], -1)[:, :, None]
        cos, sin = angles.cos(), angles.sin()
        new_keys_values: list[Tensor] = []
        x = self.dropout(x)
        for index, block in enumerate(self.blocks):
            x, k, v = block(x, cos, sin, mask, past.layers[2 * index :][:2] if past else ())
            new_keys_values += k, v
        return normalize_rms(x), new_keys_values


class SummedEmbedding(nn.Module):
    """The sum of one embedding for each of several categorical inputs."""

    offsets: Tensor

    def __init__(self, sizes: list[int], width: int) -> None:
        super().__init__()
        self.table = nn.EmbeddingBag(sum(sizes), width, mode="sum")
        nn.init.normal_(self.table.weight, std=0.5 * len(sizes) ** -0.5)
        self.register_buffer("offsets", torch.tensor([0, *sizes[:-1]]).cumsum(0), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        if not torch.is_grad_enabled():  # a plain lookup exports to ONNX without a loop
            return F.embedding(values + self.offsets, self.table.weight).sum(-2)
        summed: Tensor = self.table((values + self.offsets).flatten(0, -2))
        return summed.view(*values.shape[:-1], -1)


class Conditioning(nn.Module):
    """Tag weights and the taste embedding, concatenated to every step.

    Projecting [step; tags; taste] equals summing a projection of each, so these two are computed
    once per row. The taste projection starts at zero, and stays so if training has no embeddings.
    """

    def __init__(self, tag_count: int, taste_size: int, width: int) -> None:
        super().__init__()
        self.tags = nn.Linear(tag_count, width, bias=False)
        self.taste = nn.Linear(taste_size, width, bias=False)
        nn.init.zeros_(self.taste.weight)

    def forward(self, tags: Tensor, taste: Tensor) -> Tensor:
        projected: Tensor = self.tags(tags) + self.taste(taste)
        return projected[:, None]
