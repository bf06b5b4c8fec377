"""Array types, and the one product that serves dense and sparse inputs.

On this floor a matrix has one *column* per sample, so that z = Θ·a reads as it
does on paper.
"""

from collections.abc import Callable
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
