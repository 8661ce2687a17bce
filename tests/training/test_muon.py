"""Descant's Muon against torch's."""

import pytest
import torch

from descant.training.muon import Muon


@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_steps_match_torchs_muon(shape):
    torch.manual_seed(0)
    actual, expected = (torch.ones(shape, requires_grad=True) for _ in range(2))
    optimizers = (
        Muon([actual], 0.1, 0.1),
        torch.optim.Muon([expected], 0.1, 0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        actual.grad = torch.randn(shape)
        expected.grad = actual.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert actual.std() > 0.02
    assert torch.allclose(actual, expected, atol=0.004)  # torch's rounds to bfloat16
