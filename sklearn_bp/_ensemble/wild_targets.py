"""Finding gross outliers in y, such as a spreadsheet's total."""

import numpy as np

from .._network.arrays import Array

_LEAST_ROWS = 20  # that differ from the median
_MOST_WILD, _ROWS_PER_WILD = 3, 100
_LEAST_LEAP = 10  # times as far from the median as any other row
_ROUNDING = 1e-4  # of a total


def wild_rows(y: Array, counted: Array) -> Array:
    """Return the numbers of the `counted` rows that would dominate a squared error."""
    rows = np.flatnonzero(counted)
    outputs = y.reshape(len(y), -1)[rows].T
    return np.unique(rows[np.concatenate(list(map(_wild, outputs)))])


def _wild(y: Array) -> Array:
    y = y / (abs(y).max() or 1)  # so that no sum overflows
    distances = abs(y - np.median(y))
    order = np.argsort(-distances)[: np.count_nonzero(distances)]
    if len(order) < _LEAST_ROWS:
        return order[:0]
    far = distances[order]
    # The heavier the other rows' tail, the further out an outlier must lie.
    for n_wild in range(min(1 + len(order) // _ROWS_PER_WILD, _MOST_WILD), 0, -1):
        heaviness = far[n_wild] / far[n_wild + max(len(far) // 10, _LEAST_ROWS // 2)]
        if far[n_wild - 1] > far[n_wild] * max(_LEAST_LEAP, min(heaviness, 1e100) ** 2):
            return order[:n_wild]
    is_total = np.isclose(2 * y[order[0]], y.sum(), rtol=_ROUNDING, atol=0)
    return order[: int(is_total)]
