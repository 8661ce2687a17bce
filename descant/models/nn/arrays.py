"""The array operations that differ between numpy and torch, so that one function serves both.

Code that takes an `ArrayOps` (named `xp`, as in the array API standard) may also use operators,
indexing, `reshape`, `sum` and `all`. It must have static shapes and must not read a value on the
host, so that a GPU can capture it.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

#: A numpy array or a torch tensor.
type Array = Any


class ArrayOps(Protocol):
    def where(self, condition: Array, if_true: Array, if_false: Array, /) -> Array: ...
    def minimum(self, array: Array, limit: Array, /) -> Array: ...
    def maximum(self, array: Array, limit: Array, /) -> Array: ...
    def concatenate(self, arrays: Sequence[Array], axis: int, /) -> Array: ...

    def stack_columns(self, columns: Sequence[Array], /) -> Array:
        """Stack `columns`, each [rows], into [rows, columns]."""

    def convert_to_int(self, array: Array, /) -> Array: ...
    def convert_to_float(self, array: Array, /) -> Array: ...

    def allocate_zeros(self, shape: Sequence[int], dtype: type[np.generic], /) -> Array: ...

    def upload(self, array: np.ndarray, /) -> Array:
        """Return `array` on the device. It may share its memory."""

    def download(self, array: Array, /) -> np.ndarray:
        """Return `array` on the host. It may share its memory."""

    def get_constant(self, array: np.ndarray, /) -> Array:
        """Return the module-level `array` on the device, to which it is copied once."""

    def may_be_nonzero(self, array: Array, /) -> bool:
        """Return whether any of `array` is nonzero where reading it is free, and otherwise True."""

    def find_upper_bound(self, array: Array, limit: int, /) -> int:
        """Return the maximum of `array` where reading it is free, and otherwise `limit`."""


class NumpyOps:
    where = staticmethod(np.where)
    minimum = staticmethod(np.minimum)
    maximum = staticmethod(np.maximum)
    concatenate = staticmethod(np.concatenate)
    upload = download = get_constant = staticmethod(np.asarray)

    def stack_columns(self, columns: Sequence[Array], /) -> Array:
        return np.array(columns).T

    def allocate_zeros(self, shape: Sequence[int], dtype: type[np.generic], /) -> Array:
        return np.zeros(shape, dtype)

    def convert_to_int(self, array: Array, /) -> Array:
        return array.astype(np.int64)

    def convert_to_float(self, array: Array, /) -> Array:
        return array.astype(np.float32)

    def may_be_nonzero(self, array: Array, /) -> bool:
        return bool(np.count_nonzero(array))

    def find_upper_bound(self, array: Array, limit: int, /) -> int:
        return int(array.max())


NUMPY_OPS: ArrayOps = NumpyOps()
