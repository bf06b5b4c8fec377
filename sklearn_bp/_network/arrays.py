"""Array types, and the one product that serves dense and sparse inputs.

On this floor a matrix has one *column* per sample, so that z = Θ·a reads as it
does on paper.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
# A numpy array or a scipy sparse array.
Matrix: TypeAlias = Any
# Called like numpy.empty(shape, dtype). Training hands out reused buffers.
Allocator: TypeAlias = Callable[[tuple[int, ...], Any], Array]


def precision_of(X: Matrix) -> np.dtype[Any]:
    """Return float32 for float32, and float64 for all else."""
    return np.dtype(np.float32 if X.dtype == np.float32 else np.float64)


def dense(X: Matrix) -> Array:
    """Return X as a numpy array, which it may be already."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def product(left: Array, right: Matrix, out: Array) -> Array:
    """Write left·right into `out`."""
    if isinstance(right, np.ndarray):
        np.matmul(left, right, out=out)
    else:
        out[...] = left @ right
    return out


class Product:
    """A product of sparse matrices, which is never multiplied out.

    It has as much of a matrix as the forward and backward passes use.
    """

    __array_ufunc__ = None  # so that numpy leaves `W @ self` to us

    def __init__(self, factors: Sequence[Matrix], transposes: Sequence[Matrix]) -> None:
        # Both are kept, since scipy takes longer to transpose than a small pass does.
        self.factors, self._transposes = factors, transposes
        self.shape = factors[0].shape[0], factors[-1].shape[1]
        self.dtype = factors[0].dtype

    @property
    def T(self) -> "Product":
        """The transpose."""
        return Product(self._transposes[::-1], self.factors[::-1])

    def astype(self, dtype: Any, copy: bool) -> "Product":
        """Return the matrix, which is always trained on in its own precision."""
        return self

    def __rmatmul__(self, other: Array) -> Array:
        result = other.T
        for transpose in self._transposes:
            result = transpose @ result
        return result.T
