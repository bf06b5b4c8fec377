"""Few, long rows, trained on in the coordinates of their own span.

The minimum of J lies there, since weights outside it only add penalty. The coordinates are
orthonormal, so J is the same function of fewer weights.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from .._network.arrays import Array, Matrix
from .._network.parameters import count_weights, roll, unroll
from .._rows.base import Summable
from .._rows.local import LocalRows
from .summary import Summary

_FEW_FEATURES = 256
# The rows' Gram matrix may have this many entries for each feature, beyond which passes
# get slower, and for each weight, beyond which it takes more memory than L-BFGS.
_ENTRIES_PER_FEATURE, _ENTRIES_PER_WEIGHT, _ALWAYS_SMALL = 2000, 10, 2**20


def is_worth_a_span(rows: Summable, summary: Summary) -> bool:
    """Tell whether the rows are few and long, and their features of comparable size."""
    (n_rows, n_features), spread = rows.shape, summary.spread
    room = max(_ENTRIES_PER_WEIGHT * count_weights(rows.architecture.sizes), _ALWAYS_SMALL)
    return bool(
        n_features > max(n_rows, _FEW_FEATURES)
        and n_rows**2 < min(_ENTRIES_PER_FEATURE * n_features, room)
        and spread.any()
        # One huge feature, such as a timestamp, would drown the others.
        and np.hypot(summary.mean, spread).max() < 1e3 * np.median(spread[spread > 0])
    )


class Span:
    """X = L·B, where B has orthonormal rows and L is the Cholesky factor of X·Xᵀ."""

    def __init__(self, rows: LocalRows) -> None:
        if rows.sample_weight is not None:
            rows = rows.take(np.flatnonzero(rows.sample_weight)).collect()
        X = rows.X.astype(float, copy=False)
        factor, order, rank, _ = linalg.lapack.dpstrf(_gram(X, X).T, overwrite_a=True)
        L, order = np.tril(factor.T[:, :rank]), order - 1
        self._sizes, self._triangle, self._pivots = (
            rows.architecture.sizes,
            L[:rank],
            X[order[:rank]],
        )
        self.rows = LocalRows(
            L.astype(rows.dtype, copy=False),
            rows.targets[order],
            None if rows.sample_weight is None else rows.sample_weight[order],
            rows.architecture._replace(sizes=(int(rank), *self._sizes[1:])),
        )

    def coordinates(self, X: Matrix) -> Array:
        """Return X·Bᵀ."""
        products = _gram(self._pivots, X)
        return np.transpose(
            linalg.solve_triangular(
                self._triangle, products, lower=True, check_finite=False
            )
        )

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
        mix = linalg.solve_triangular(
            self._triangle, first[:, 1:].T, "T", lower=True, check_finite=False
        )
        return unroll([np.column_stack([first[:, 0], mix.T @ self._pivots]), *later])


def _gram(left: Matrix, right: Matrix) -> Array:
    product = left @ right.T
    return np.asarray(product.toarray() if sparse.issparse(product) else product)
