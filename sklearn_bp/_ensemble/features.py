"""The features that a network is trained on: linear maps of each encoding's slots.

They are never written out for all the rows. Only the maps meet the weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._encoder.base import Features
from .._network.arrays import Array, Matrix


class Components(NamedTuple):
    """Each encoding's scaled features along their principal axes, by falling variance.

    The turn is orthogonal, so the penalty is the same. It lets those directions be left
    out whose variance is too small for the penalty to give them any weight.
    """

    of_slots: Matrix
    of_features: Matrix  # of the scaled features
    variances: Array


def principal_components(
    features: Sequence[Features], scales: Sequence[Array], least_variance: float
) -> Components:
    """Multiply the features by `scales`, and turn them."""
    of_slots, turns, variances = [], [], []
    for (values, covariance), scale in zip(features, scales, strict=True):
        variance, turn = np.linalg.eigh(covariance * np.outer(scale, scale))
        kept = variance > least_variance
        of_slots.append(values * scale @ turn[:, kept])
        turns.append(turn[:, kept])
        variances.append(variance[kept])
    joined = np.concatenate(variances)
    order = np.argsort(-joined, kind="stable")
    return Components(
        block_diagonal(of_slots).astype(np.float32)[:, order],
        block_diagonal(turns)[:, order],
        joined[order],
    )


def block_diagonal(blocks: Sequence[Array]) -> Matrix:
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
