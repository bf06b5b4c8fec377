"""Keeping gross outliers, such as 99999 for "unknown", out of the moments.

They stay in J. But moments that they dominate give starting weights and steps so
small that the other rows all look alike, and training stalls at once.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._network.arrays import Array
from .._rows.base import Block, Kernel, Rows, Sums
from .summary import Summary, summarize

# Only features with a larger spread than this can dwarf the others.
_LARGE = 10
# A feature has outliers if its spread within _FAR spreads of the mean is _GROSS
# times smaller.
_FAR, _GROSS = 3, 30


@dataclass(frozen=True)
class _Inliers:
    """The same rows, with a sample weight of zero for the outliers."""

    rows: Rows
    columns: Array
    summary: Summary

    def sum(self, kernel: Kernel) -> Sums:
        return self.rows.sum(partial(_on_inliers, kernel, self.columns, self.summary))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.rows, name)


def without_outliers(rows: Rows, summary: Summary) -> tuple[Rows, Summary]:
    """Return the typical rows and their moments: nearly always, the arguments."""
    columns = np.flatnonzero(summary.spread > _LARGE)
    # With more features than rows, the basis must span every row.
    if not columns.size or rows.shape[0] < rows.shape[1]:
        return rows, summary
    m, total, squares = rows.sum(partial(_near_moments, columns, summary))
    columns = columns[squares / m - (total / m) ** 2 < _GROSS**-2]
    if not columns.size:
        return rows, summary
    inliers = _Inliers(rows, columns, summary)
    if inliers.sum(lambda block: (block.m,))[0] < summary.m / 2:
        return rows, summary
    typical = summarize(inliers)
    # A feature that varies only in the outliers still needs its weights.
    spread = np.where(typical.spread > 0, typical.spread, summary.spread)
    return inliers, replace(typical, spread=spread)


def _standardized(columns: Array, summary: Summary, block: Block) -> Array:
    X = block.X[:, columns]
    values = X if isinstance(X, np.ndarray) else X.toarray()
    return np.asarray((values - summary.mean[columns]) / summary.spread[columns]).T


def _near_moments(columns: Array, summary: Summary, block: Block) -> Sums:
    values = _standardized(columns, summary, block)
    near = abs(values) <= _FAR
    values *= near
    return block.total(near), block.total(values), block.total(values**2)


def _on_inliers(kernel: Kernel, columns: Array, summary: Summary, block: Block) -> Sums:
    near = (abs(_standardized(columns, summary, block)) <= _FAR).all(axis=0)
    given = 1.0 if block.sample_weight is None else block.sample_weight
    return kernel(block._replace(sample_weight=np.where(near, given, 0.0)))
