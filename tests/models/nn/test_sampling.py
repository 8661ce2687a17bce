"""Sampling tokens from logits."""

import numpy as np
import pytest
import torch

from descant.models.nn.sampling import sample_tokens


def test_samples_follow_the_probabilities_and_skip_masked_tokens():
    logits = torch.tensor([[0.0, 0.6, 0.0, 0.3, 0.1, 0.0001, 0.0]]).log().expand(1001, -1)
    tokens = sample_tokens(logits, 1.0, torch.linspace(0, 1, 1001)[:, None])
    frequencies = np.bincount(tokens[:, 0], minlength=7) / 1001
    assert frequencies == pytest.approx([0, 0.6, 0, 0.3, 0.1, 0, 0], abs=0.002)
    assert not frequencies[[0, 2, 5, 6]].any()
