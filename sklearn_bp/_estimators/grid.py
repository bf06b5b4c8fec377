"""The values of λ that BPClassifierCV tries."""

from numbers import Integral
from typing import Any

import numpy as np

from .._network.arrays import Array
from .data import LocalData

# The strong end, as λ/m. Sigmoid networks collapse not far above it.
_STRONGEST = 0.03
# The weak end, as λ for rows of weight 1. The best λ hardly moves with their number.
_WEAKEST = 0.01
_MANY_ROWS = 10_000


def make_grid(alphas: Any, data: LocalData, class_weight: Any) -> Array:
    """Return the values ascending. A count's grid is proportional to the weights."""
    if not isinstance(alphas, Integral):
        return np.unique(np.asarray(alphas, dtype=np.float64))
    m = data.factors(class_weight) @ data.totals
    ends = m * _WEAKEST / _distinct_rows(data), m * _STRONGEST
    return np.geomspace(*ends, int(alphas)) if alphas != 1 else np.geomspace(*ends, 3)[1:2]


def _distinct_rows(data: LocalData) -> int:
    """Count up to `_MANY_ROWS`. Repeats count once, so that they equal weights."""
    X, seen = data.X, set()
    for row in range(X.shape[0]) if data.weights is None else np.flatnonzero(data.weights):
        if isinstance(X, np.ndarray):
            parts = [X[row]]
        else:
            entries = slice(X.indptr[row], X.indptr[row + 1])
            parts = [X.indices[entries], X.data[entries]]
        seen.add(hash(tuple(part.tobytes() for part in parts)))
        if len(seen) == _MANY_ROWS:
            break
    return len(seen)
