"""Weighted moments of the training data."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._network.arrays import Array
from .._rows.base import Block, Summable, Sums

# A spread below this share of the mean is the rounding error of a constant.
_CONSTANT = 1e-13


class Summary(NamedTuple):
    """What starting weights, preconditioning and diagnosis know of the data."""

    m: float  # the total sample weight
    mean: Array
    spread: Array  # standard deviations, exactly 0 for constant features
    target_mean: Array


def summarize(rows: Summable) -> Summary:
    """Take two passes, so that a large mean cannot swamp a small spread."""
    m, x_total, y_total = rows.sum(_totals)
    mean = x_total / m
    deviation, squared_deviation = rows.sum(partial(_deviations, mean))
    error = deviation / m
    variance = squared_deviation / m - error**2
    if not np.isfinite(variance).all():
        raise FloatingPointError("the variance of a feature overflowed")
    spread = np.sqrt(variance.clip(min=0))
    spread[spread <= _CONSTANT * abs(mean)] = 0
    return Summary(float(m), mean + error, spread, y_total / m)


def _totals(block: Block) -> Sums:
    return block.m, block.total(block.X.T), block.total(block.y)


def _deviations(mean: Array, block: Block) -> Sums:
    """Sum x − mean and its square."""
    X = block.X
    if isinstance(X, np.ndarray):
        centred = np.subtract(X, mean, out=block.empty(X.shape, np.float64))
        return block.total(centred.T), block.total(np.square(centred, out=centred).T)

    def total(data: Array) -> Array:
        matrix = sparse.csr_array((data, X.indices, X.indptr), X.shape)
        return np.asarray(block.total(matrix.T))

    stored = X.data - mean[X.indices]
    m = block.m
    has_zeros = np.bincount(X.indices, minlength=len(mean)) < X.shape[0]
    zeros = has_zeros * (m - total(np.ones(X.nnz)))
    zeros[zeros < _CONSTANT * m] = 0
    return total(stored) - zeros * mean, total(stored**2) + zeros * mean**2
