"""The planner network: a small transformer that predicts the fields of a plan in order."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from descant.models.nn.config import TransformerConfig
from descant.models.nn.sampling import gather_log_probs, sample_tokens
from descant.models.nn.transformer import Conditioning, PastKeyValues, SummedEmbedding, Transformer
from descant.models.planner.tokens import FIELD_SIZES, INPUT_SIZES, VOCABULARY_SIZE
from descant.models.representation.quantized_score import TASTE_SIZE

GUIDANCE_SCALE = 0.5
MASKED_LOGIT = -1e4
_POSITION_COLUMN = 5
_BEATS_PER_POSITION = 2.0


class Planner(nn.Module):
    field_of: Tensor

    def __init__(self, config: TransformerConfig, tags: Sequence[str]) -> None:
        super().__init__()
        self.config, self.tags = config, tuple(tags)
        self.inputs = SummedEmbedding(INPUT_SIZES, config.width)
        self.conditioning = Conditioning(len(tags), TASTE_SIZE, config.width)
        self.transformer = Transformer(config)
        self.readout = nn.Linear(config.width, VOCABULARY_SIZE)
        fields = torch.arange(len(FIELD_SIZES)).repeat_interleave(
            torch.tensor([*FIELD_SIZES.values()])
        )
        self.register_buffer("field_of", fields, persistent=False)

    def forward(
        self, x: Tensor, tags: Tensor, taste: Tensor, past: PastKeyValues | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """Return logits [batch, steps, tokens], masked by field, and the new keys and values.

        `x` [batch, steps, inputs] holds rows of `TokenHistory.build_inputs`.
        """
        beats = _BEATS_PER_POSITION * x[..., _POSITION_COLUMN]
        state, new_key_values = self.transformer(
            self.inputs(x) + self.conditioning(tags, taste), beats, past
        )
        logits: Tensor = self.readout(state).float()
        return logits.masked_fill(self.field_of != x[..., :1], MASKED_LOGIT), new_key_values

    def next_answer(
        self,
        x: Tensor,
        tags: Tensor,
        taste: Tensor,
        bias: Tensor,
        temperature: Tensor,
        uniform_noise: Tensor,
        cache_lengths: Tensor,
        *layers: Tensor,
    ) -> tuple[Tensor, ...]:
        """Sample each sequence's next token, with its log probability and new keys and values.

        A sequence has two rows, conditional and unconditional, for classifier-free guidance.
        """
        paired_logits, new_key_values = self(x, tags, taste, PastKeyValues(cache_lengths, layers))
        conditional, unconditional = paired_logits[::2, -1], paired_logits[1::2, -1]
        logits = conditional + GUIDANCE_SCALE * (conditional - unconditional)
        tokens = sample_tokens(logits + bias, temperature, uniform_noise)
        return tokens, gather_log_probs(logits, tokens), *new_key_values

    def compute_losses(self, x: Tensor, tags: Tensor, taste: Tensor, targets: Tensor) -> Tensor:
        """Compute each token's loss in nats as [tokens, 1]. Padding in `targets` is -1."""
        logits = self(x, tags, taste)[0].flatten(0, 1)
        losses = F.cross_entropy(logits, targets.flatten(), ignore_index=-1, reduction="none")
        return losses[:, None]
