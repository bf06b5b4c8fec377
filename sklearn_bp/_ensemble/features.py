"""The features that a network is trained on: linear maps of each encoding's slots.

They are never written out for all the rows. Only the maps meet the weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._encoder.base import Features
from .._network.arrays import Array, Matrix, Sparse

# The power of a feature's relevance to which its variance is set, and the least variance.
_SHRINK_POWER, _LEAST_VARIANCE = 0.75, 1e-3


class Components(NamedTuple):
    """Each encoding's scaled features along their principal axes, by falling variance.

    The turn is orthogonal, so the penalty is the same. It lets those directions be left
    out whose variance is too small for the penalty to give them any weight.
    """

    of_slots: Sparse  # (n_slots, n_components)
    of_features: Sparse  # (n_features, n_components), of the scaled features
    variances: Array  # (n_components,)


def principal_components(
    features: Sequence[Features], scale: Array, least_variance: float
) -> Components:
    """Multiply the features by `scale`, and turn them."""
    of_slots, turns, variances = [], [], []
    for (values, covariance), own in zip(features, _split(scale, features), strict=True):
        variance, turn = np.linalg.eigh(covariance * np.outer(own, own))
        kept = variance > least_variance
        of_slots.append(values * own @ turn[:, kept])
        turns.append(turn[:, kept])
        variances.append(variance[kept])
    joined = np.concatenate(variances)
    order = np.argsort(-joined, kind="stable")
    return Components(
        block_diagonal(of_slots).astype(np.float32)[:, order],
        block_diagonal(turns)[:, order],
        joined[order],
    )


def shrunk_scale(features: Sequence[Features], W: Array) -> Array:
    """Return scales that follow each feature's relevance to a first layer's weights W.

    A small scale is a strong penalty. So refitting the same J with these scales acts as a
    group lasso, and lets the network ignore what trees would ignore.
    """
    relevance = []
    for (_, covariance), own in zip(features, _split(W, features), strict=True):
        # That of the encoding is the variance that it adds to z; the weights share it out.
        whole = np.sum(own * (own @ covariance)) / (covariance.trace() + 1e-9)
        squares = np.square(own, dtype=float).sum(axis=0)
        relevance.append(whole * (squares * len(squares) / (squares.sum() + 1e-30) + 1e-3))
    variances = np.concatenate([f.covariance.diagonal() for f in features])
    squares = (np.concatenate(relevance) + 1e-30) ** _SHRINK_POWER
    squares *= variances.sum() / (squares @ variances or 1)  # keeps the total variance
    return np.asarray(np.sqrt(np.maximum(squares, _LEAST_VARIANCE)))


def map_inputs(thetas: list[Array], matrix: Matrix) -> list[Array]:
    """Return the network whose first W is multiplied by `matrix`."""
    first = np.column_stack([thetas[0][:, 0], thetas[0][:, 1:] @ matrix])
    return [first.astype(np.float32), *thetas[1:]]


def _split(values: Array, features: Sequence[Features]) -> list[Array]:
    """Cut a last axis of all the features into those of each encoding."""
    borders = np.cumsum([len(f.covariance) for f in features])
    return np.split(values, borders[:-1], axis=-1)


def block_diagonal(blocks: Sequence[Array]) -> Sparse:
    """Do what `scipy.sparse.block_diag` does, without a sparse matrix for each block."""
    heights, widths = np.transpose([block.shape for block in blocks])
    lengths = widths.repeat(heights)
    starts = np.r_[0, np.cumsum(lengths)]
    shift = (np.cumsum(widths) - widths).repeat(heights) - starts[:-1]
    indices = np.arange(starts[-1]) + shift.repeat(lengths)
    data = np.concatenate([block.ravel() for block in blocks])
    shape = heights.sum(), widths.sum()
    return sparse.csr_array(
        (data, indices.astype(np.int32), starts.astype(np.int32)), shape
    )
