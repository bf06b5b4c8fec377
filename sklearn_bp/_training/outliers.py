"""Features whose variance is dominated by outliers: a sentinel, or a heavy tail.

J keeps them as they are. But their moments give starting weights and steps so small that
all other rows look alike. So the first stage of training clips the outliers, and each later
stage clips them less.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._network.arrays import Array, Matrix, dense
from .._rows.base import Block, Summable
from .._rows.changed import ChangedRows
from .._rows.local import Rows
from .summary import Summary

# Features of smaller spread are not checked: their other values would vary too little to
# matter under the penalty.
_LARGE = 3
# A feature has outliers if its spread is this many times its typical one.
_GROSS = 20
# Its tails begin this many typical spreads from its centre.
_BODY = 4
# The typical spread is taken from a sample of at most so many rows, and values.
_ROWS, _VALUES = 2000, 2_000_000


class Outliers(NamedTuple):
    """The features that have some, and where their other values lie."""

    columns: Array
    centre: Array
    typical_spread: Array

    def in_tails(self, X: Matrix) -> Array:
        """Tell for each of a few rows whether it holds an outlier."""
        deviations = abs(dense(X[:, self.columns]) - self.centre) / self.typical_spread
        return np.asarray((deviations > _GROSS).any(axis=1))

    def drawn_in(self, rows: Summable, reach: float) -> Summable:
        """Return the rows, clipped to `reach` typical spreads past the tails' start."""
        centre, unit = np.outer([0, np.inf], np.ones(rows.shape[1]))
        centre[self.columns], unit[self.columns] = self.centre, self.typical_spread
        return ChangedRows(rows, partial(_draw_in, centre, unit, reach))


def find_outliers(rows: Rows, summary: Summary) -> Outliers | None:
    """Compare each feature's spread with the median deviation of its distinct values.

    A sentinel counts once among those, however many rows hold it.
    """
    columns = np.flatnonzero(summary.spread > _LARGE)
    if not columns.size:
        return None
    n_rows = np.clip(_VALUES / rows.shape[1], 100, _ROWS)
    sample = rows.sample(min(n_rows / rows.shape[0], 1)).collect()
    X = dense(sample.X[:, columns]).astype(float, copy=False)
    if sample.sample_weight is not None and sample.sample_weight.any():
        X = X[sample.sample_weight > 0]
    X.sort(axis=0)
    X[1:][X[1:] == X[:-1]] = np.nan
    centre = _median(X)
    typical = _median(abs(X - centre))
    gross = (typical > 0) & (summary.spread[columns] > _GROSS * typical)
    return Outliers(columns[gross], centre[gross], typical[gross]) if gross.any() else None


def _median(X: Array) -> Array:
    """Return each column's median, NaN aside. numpy's own is slow on few rows."""
    X, counts = np.sort(X, axis=0), (X == X).sum(axis=0, keepdims=True)
    middle = np.vstack([(counts - 1) // 2, counts // 2])
    return np.asarray(np.take_along_axis(X, middle, axis=0).mean(axis=0))


def _draw_in(centre: Array, unit: Array, reach: float, block: Block) -> Block:
    """Shorten all the tails of a row by one factor, so that it keeps its direction."""
    X = block.X.copy()
    if isinstance(X, np.ndarray):
        values = X
    else:
        values, centre, unit = X.data, centre[X.indices], unit[X.indices]
    body = values.clip(centre - _BODY * unit, centre + _BODY * unit)
    tails = values - body
    if isinstance(X, np.ndarray):
        longest = abs(tails / unit).max(axis=1, keepdims=True)
    else:
        lengths = sparse.csr_array((abs(tails / unit), X.indices, X.indptr), X.shape)
        longest = lengths.max(axis=1).toarray().ravel().repeat(np.diff(X.indptr))
    values[...] = body + tails * (reach / np.maximum(longest, reach))
    return block._replace(X=X)
