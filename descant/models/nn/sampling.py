"""Sample from logits with noise that the caller supplies, so that a seed fixes the result."""

from math import log

import torch
from torch import Tensor

MIN_LOG_PROBABILITY = log(0.003)  # relative to the likeliest token
_CDF_SCALE = 0.999999  # so that rounding cannot put a draw past the last token


def sample_tokens(logits: Tensor, temperature: Tensor | float, uniform_noise: Tensor) -> Tensor:
    """Sample token indices [batch, 1] from `logits` [batch, vocabulary] by inverse CDF.

    The caller draws `uniform_noise` [batch, 1] in [0, 1), so a row is independent of its batch.
    """
    shifted_logits = logits - logits.amax(-1, keepdim=True)
    is_candidate = shifted_logits > MIN_LOG_PROBABILITY
    cumulative_weights = torch.where(
        is_candidate, (shifted_logits / temperature).exp(), 0.0
    ).cumsum(-1)
    is_reached = is_candidate & (
        cumulative_weights > _CDF_SCALE * uniform_noise * cumulative_weights[:, -1:]
    )
    return is_reached.float().argmax(-1, keepdim=True)


def gather_log_probs(logits: Tensor, tokens: Tensor) -> Tensor:
    """Gather the log probabilities [batch, 1] of `tokens` [batch, 1] under `logits`."""
    return logits.log_softmax(-1).gather(1, tokens)
