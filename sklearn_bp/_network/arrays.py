"""Array types, and the one product that serves dense and sparse inputs.

On this floor a matrix has one *column* per sample, so that z = Θ·a reads as it
does on paper.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Sparse: TypeAlias = sparse.csr_array
Matrix: TypeAlias = Array | Sparse
# Called like numpy.empty(shape, dtype). Training hands out reused buffers.
Allocator: TypeAlias = Callable[[tuple[int, ...], DTypeLike], Array]


def precision_of(X: Matrix) -> DType:
    """Return float32 for float32, and float64 for all else."""
    return np.dtype(np.float32 if X.dtype == np.float32 else np.float64)


def dense(X: Matrix | ArrayLike) -> Array:
    """Return X as a numpy array, which it may be already."""
    return np.asarray(cast(Sparse, X).toarray() if sparse.issparse(X) else X)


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

    def __init__(self, left: Matrix, right: Matrix) -> None:
        self.factors = left, right
        self._T: Product | None = None
        self.shape, self.dtype = (left.shape[0], right.shape[1]), left.dtype

    @property
    def T(self) -> "Product":
        """The transpose. It is cached, since scipy's takes about as long as a pass."""
        self._T = self._T or Product(self.factors[1].T, self.factors[0].T)
        return self._T

    def astype(self, dtype: DTypeLike, copy: bool) -> "Product":
        """Return the matrix, which is always trained on in its own precision."""
        return self

    def __rmatmul__(self, other: Array) -> Array:
        left, right = self.T.factors
        return np.asarray(left @ (right @ other.T)).T
