"""`ArrayOps` for torch tensors on one device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from descant.models.nn.arrays import Array


class TorchOps:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        # Each entry keeps its source alive, so that no other array gets its id.
        self._constants: dict[int, tuple[np.ndarray, Tensor]] = {}

    def where(self, condition: Array, if_true: Array, if_false: Array, /) -> Tensor:
        return torch.where(condition, if_true, if_false)

    def minimum(self, array: Array, limit: Array, /) -> Tensor:
        return torch.clamp(array, max=limit)

    def maximum(self, array: Array, limit: Array, /) -> Tensor:
        return torch.clamp(array, min=limit)

    def concatenate(self, arrays: Sequence[Array], axis: int, /) -> Tensor:
        return torch.cat(list(arrays), axis)

    def stack_columns(self, columns: Sequence[Array], /) -> Tensor:
        return torch.stack(list(columns), 1)

    def convert_to_int(self, array: Array, /) -> Array:
        return array.long()

    def convert_to_float(self, array: Array, /) -> Array:
        return array.float()

    def allocate_zeros(self, shape: Sequence[int], dtype: type[np.generic], /) -> Tensor:
        return torch.zeros(shape, dtype=getattr(torch, np.dtype(dtype).name), device=self.device)

    def upload(self, array: np.ndarray, /) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def download(self, array: Array, /) -> np.ndarray:
        return np.asarray(array.cpu().numpy())

    def get_constant(self, array: np.ndarray, /) -> Tensor:
        if id(array) not in self._constants:
            self._constants[id(array)] = array, self.upload(array)
        return self._constants[id(array)][1]

    def may_be_nonzero(self, array: Array, /) -> bool:
        return True

    def find_upper_bound(self, array: Array, limit: int, /) -> int:
        return limit
