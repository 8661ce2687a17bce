"""The Muon optimizer (Jordan et al., 2024), in a precision that suits the device.

`torch.optim.Muon` always multiplies in bfloat16. A CPU without it takes over twenty times as long
for those products, which is then most of a training step.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from descant.models.nn.devices import has_bfloat16

_MOMENTUM = 0.95
_NEWTON_SCHULZ_STEPS, _NEWTON_SCHULZ_COEFFICIENTS = 5, (3.4445, -4.7750, 2.0315)
_MIN_NORM = 1e-7
#: Updates are scaled to this root mean square, which is AdamW's, so that both take one rate.
_UPDATE_RMS = 0.2


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Move the singular values of `matrix` close to 1, by Newton-Schulz iteration."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    result = matrix.T if is_tall else matrix
    if has_bfloat16(matrix.device):
        result = result.bfloat16()
    result = result / result.norm().clamp(min=_MIN_NORM)
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = result @ result.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.addmm(result, polynomial, result, beta=linear)
    return result.T if is_tall else result


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with orthogonalized updates, for `matrices`."""

    def __init__(
        self, matrices: Iterable[Tensor], learning_rate: float, weight_decay: float
    ) -> None:
        super().__init__(matrices, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                if not (state := self.state[matrix]):
                    state["momentum_buffer"] = torch.zeros_like(matrix)
                momentum = state["momentum_buffer"].lerp_(matrix.grad, 1 - _MOMENTUM)
                update = _orthogonalize_matrix(matrix.grad.lerp(momentum, _MOMENTUM))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(update, alpha=-group["lr"] * _UPDATE_RMS * max(matrix.shape) ** 0.5)
