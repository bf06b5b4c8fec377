"""The input layer's basis. Its correlations may come from a sample of the rows."""

from functools import partial

import numpy as np
from scipy import linalg

from ..._network.arrays import Array, DType
from ..._network.backprop import Layer, accumulate, weighted_input
from ..._network.parameters import to_layers
from ..._rows.base import Block, Summable, Sums
from ..summary import Summary
from .bases import Basis, DiagonalBasis, EigenBasis, LowRankBasis, weighted_square

# Up to these numbers of features, all their principal axes repay the cost, or the leading.
_MAX_DECOMPOSED, _MAX_LOW_RANK = 1024, 4096
_RANK = 128


def input_basis(rows: Summable, summary: Summary, dtype: DType) -> Basis:
    """Return as good a basis as the number of features allows."""
    mean, spread = summary.mean, summary.spread
    # One huge feature, such as a timestamp, would drown the others' eigenvalues.
    unit = (spread > 0) / np.maximum(min(spread.max(), 1) or 1, spread / 10)
    if len(mean) > _MAX_DECOMPOSED:
        plain = DiagonalBasis(mean, spread**2, unit, dtype)
        if len(mean) > _MAX_LOW_RANK or not unit.any():
            return plain
        return LowRankBasis(plain, *_leading_axes(rows, plain))
    (scatter,) = rows.sum(partial(_scatter, mean.astype(dtype), unit.astype(dtype)))
    size = np.sqrt(scatter.diagonal().clip(min=0))
    factor = np.divide(spread * unit, size, out=np.zeros_like(size), where=size > 0)
    scatter *= factor
    scatter *= factor[:, np.newaxis]
    np.fill_diagonal(scatter, (spread * unit) ** 2)
    return EigenBasis.build(mean, scatter, unit, dtype)


def _leading_axes(rows: Summable, plain: DiagonalBasis) -> tuple[Array, Array]:
    """Return some axes and their variances, by subspace iteration: no matrix is square."""

    def covariance_times(axes: Array) -> Array:
        (layer,) = to_layers([plain.expand(_with_no_bias(axes).T)])
        m, products = rows.sum(partial(_products, layer))
        return plain.contract(products / (m or 1)).T[1:]

    guess = np.random.default_rng(0).uniform(-1, 1, (len(plain.variances) - 1, _RANK))
    guess, _ = linalg.qr(covariance_times(guess), mode="economic")
    axes, variances, _ = linalg.svd(covariance_times(guess), full_matrices=False)
    return _with_no_bias(axes), variances


def _with_no_bias(axes: Array) -> Array:
    return np.insert(axes, 0, 0, axis=0)


def _products(layer: Layer, block: Block) -> Sums:
    """Sum the sample weights, and v·[1; x]ᵀ for v = b + W·x."""
    b, W = layer
    x = block.X.astype(W.dtype, copy=False).T
    v = weighted_input(layer, x, block.empty)
    if block.sample_weight is not None:
        v *= block.sample_weight
    products = np.empty((len(b), x.shape[0] + 1), W.dtype)
    accumulate([x], [v], out=[products])
    return block.m, products


def _scatter(mean: Array, unit: Array, block: Block) -> Sums:
    """Sum v·vᵀ, for v = (x − mean)·unit."""
    if isinstance(block.X, np.ndarray):
        v = np.subtract(block.X, mean, out=block.empty(block.X.shape, mean.dtype))
        v *= unit
        return (weighted_square(v.T, block),)
    # Centring would fill the zeros in, so the product is corrected afterwards.
    unit = unit.astype(np.float64)
    X, centre = block.X.multiply(unit).tocsr(), mean * unit
    weighted = (
        X if block.sample_weight is None else X.multiply(block.sample_weight[:, np.newaxis])
    )
    half = block.total(X.T) - block.m * centre / 2
    correction = np.outer(half, centre)
    return ((X.T @ weighted).toarray() - correction - correction.T,)
