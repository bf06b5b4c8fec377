"""With fewer rows than features, training in the coordinates of the rows' span.

The minimum of J lies there, since weights outside it only add penalty. The coordinates are
orthonormal, so J is the same function of fewer weights.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg, sparse

from .._network.arrays import Array, Matrix, dense
from .._network.parameters import count_weights, roll, unroll
from .._rows.base import Summable
from .._rows.local import LocalRows
from .summary import Summary

_FEW_FEATURES = 256
# The rows' Gram matrix may have this many entries for each feature, beyond which passes
# get slower, and for each weight, beyond which it takes more memory than L-BFGS.
_ENTRIES_PER_FEATURE, _ENTRIES_PER_WEIGHT, _ALWAYS_SMALL = 2000, 10, 2**20
_TO_COLLECT = 2**24  # the most values that are brought in from other machines


def is_worth_a_span(rows: Summable, summary: Summary) -> bool:
    """Tell whether the rows are few and long, and their features of comparable size."""
    (n_rows, n_features), spread = rows.shape, summary.spread
    # Count the total weight, so that weighted rows and repeated rows take the same path.
    n_rows = int(np.clip(summary.m, n_rows, 4 * n_rows))
    room = max(_ENTRIES_PER_WEIGHT * count_weights(rows.architecture.sizes), _ALWAYS_SMALL)
    return bool(
        n_features > max(n_rows, _FEW_FEATURES)
        and n_rows**2 < min(_ENTRIES_PER_FEATURE * n_features, room)
        and spread.any()
        and (isinstance(rows, LocalRows) or n_rows * n_features < _TO_COLLECT)
        # One huge feature, such as a timestamp, would drown the others.
        and np.hypot(summary.mean, spread).max() < 1e3 * np.median(spread[spread > 0])
    )


class Span:
    """X = L·B, where B has orthonormal rows and L is the Cholesky factor of X·Xᵀ."""

    def __init__(self, rows: LocalRows) -> None:
        self._X, self._sizes, s = rows.X, rows.architecture.sizes, rows.sample_weight
        index = np.arange(rows.shape[0]) if rows.index is None else rows.index
        index = index if s is None else index[s[index] > 0]
        gram = sum(dense(part @ part.T) for _, part in self._columns_of(index))
        factor, order, rank, _ = linalg.lapack.dpstrf(np.transpose(gram), overwrite_a=True)
        L, index = np.tril(factor.T[:, :rank]), index[order - 1]
        self._triangle, self._pivots = L[:rank], index[:rank]
        self.rows = LocalRows(
            L.astype(rows.dtype, copy=False),
            rows.targets[index],
            None if s is None else s[index],
            rows.architecture._replace(sizes=(int(rank), *self._sizes[1:])),
        )

    def coordinates(self, X: Matrix) -> Array:
        """Return X·Bᵀ."""
        parts = self._columns_of(self._pivots)
        products = sum(dense(part @ X[:, columns].T) for columns, part in parts)
        return np.transpose(self._solve(np.asarray(products), "N"))

    def restrict(self, rows: LocalRows) -> LocalRows:
        """Return other rows, as the networks in the span see them."""
        return replace(
            rows, X=self.coordinates(rows.X), architecture=self.rows.architecture
        )

    def project(self, theta: Array) -> Array:
        """Return the network that does on the rows what `theta` does."""
        first, *later = roll(theta, self._sizes)
        return unroll(
            [np.column_stack([first[:, 0], self.coordinates(first[:, 1:])]), *later]
        )

    def lift(self, theta: Array) -> Array:
        """Return the same network on the original features."""
        first, *later = roll(theta, self.rows.architecture.sizes)
        mix = self._solve(first[:, 1:].T, "T").T
        parts = [mix @ part for _, part in self._columns_of(self._pivots)]
        return unroll([np.column_stack([first[:, 0], *parts]), *later])

    def _columns_of(self, index: Array) -> Iterator[tuple[slice, Matrix]]:
        """Yield some rows in float64, so few columns at a time that X is never copied."""
        if sparse.issparse(self._X):
            yield slice(None), self._X[index].astype(float)
            return
        width = max(_ALWAYS_SMALL // len(index), _FEW_FEATURES)
        for start in range(0, self._X.shape[1], width):
            columns = slice(start, start + width)
            yield columns, self._X[index, columns].astype(float, copy=False)

    def _solve(self, values: Array, transpose: str) -> Array:
        solve = partial(linalg.solve_triangular, lower=True, check_finite=False)
        return np.asarray(solve(self._triangle, values, transpose))
