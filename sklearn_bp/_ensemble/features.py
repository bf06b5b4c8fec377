"""The features that a network is trained on: linear maps of each encoding's slots.

They are never computed for all the rows: the maps are multiplied into the weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._encoder.base import Features
from .._network.arrays import Array, Sparse
from .._training.precondition.bases import eigh

# The power of a feature's relevance to which its variance is set, and the least variance.
_SHRINK_POWER, _LEAST_VARIANCE = 0.75, 1e-3


class Components(NamedTuple):
    """Each encoding's scaled features along their principal axes, by falling variance.

    The rotation is orthogonal, so the penalty is the same. Directions of so little variance
    that the penalty would keep their weights near zero can then be dropped.
    """

    of_slots: Sparse  # (n_slots, n_components)
    of_features: Sparse  # (n_features, n_components), of the features before scaling
    variances: Array  # (n_components,)

    def above(self, least_variance: float) -> "Components":
        """Return those that vary more."""
        n = np.count_nonzero(self.variances > least_variance)
        return Components(self.of_slots[:, :n], self.of_features[:, :n], self.variances[:n])


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """The features of all the encodings, side by side."""

    encodings: list[Features]

    def with_scores(self, scores: Sequence[Array]) -> "FeatureSet":
        """Add the cross-fitted (n_rows, n_scores) of each supervised encoding."""
        if not scores:
            return self  # and with it, all that is cached
        more = [Features(np.eye(s.shape[1]), s.T @ s / len(s)) for s in scores]
        return FeatureSet(self.encodings + more)

    def components(self, scale: Array | None, least_variance: float) -> Components:
        """Multiply the features by any `scale`, and rotate them to principal axes."""
        if scale is None:
            return self._unscaled.above(least_variance)
        return self._turned(scale, least_variance)

    def shrunk_scale(self, W: Array) -> Array:
        """Return scales that follow each feature's relevance to a first layer's weights W.

        A small scale is a strong penalty. So refitting the same J with these scales acts
        as a group lasso, and lets the network ignore what trees would ignore.
        """
        weights, variances = W.T.astype(float), self._covariance.diagonal()
        widths = np.diff(self._borders)
        encoding = np.arange(len(widths)).repeat(widths)

        def encoding_total(values: Array) -> Array:
            return np.asarray(np.bincount(encoding, values)[encoding])

        # An encoding's relevance is the variance that it adds to z. Its features share that
        # by their squared weights.
        added = np.einsum("ij,ij->i", weights, self._covariance @ weights)
        whole = encoding_total(added).clip(min=0) / (encoding_total(variances) + 1e-9)
        squares = np.einsum("ij,ij->i", weights, weights)
        shares = squares * widths[encoding] / (encoding_total(squares) + 1e-30)
        relevance = (whole * (shares + 1e-3) + 1e-30) ** _SHRINK_POWER
        relevance *= variances.sum() / (relevance @ variances or 1)  # keeps the total
        return np.asarray(np.sqrt(np.maximum(relevance, _LEAST_VARIANCE)))

    @cached_property
    def of_slots(self) -> Sparse:
        """(n_slots, n_features)."""
        return block_diagonal([features.of_slots for features in self.encodings])

    @cached_property
    def _covariance(self) -> Sparse:
        return block_diagonal([features.covariance for features in self.encodings])

    @cached_property
    def _borders(self) -> list[int]:
        return list(np.cumsum([0, *(len(f.covariance) for f in self.encodings)]))

    @cached_property
    def _unscaled(self) -> Components:
        return self._turned(np.ones(self._borders[-1]), 0)

    def _turned(self, scale: Array, least_variance: float) -> Components:
        of_slots, of_features, variances = [], [], []
        for features, border in zip(self.encodings, pairwise(self._borders), strict=True):
            own = scale[slice(*border), np.newaxis]
            variance, axes = _principal_axes(features.covariance * own * own.T)
            kept = variance > least_variance
            of_features.append(own * axes[:, kept])
            of_slots.append(features.of_slots @ of_features[-1])
            variances.append(variance[kept])
        joined = np.concatenate(variances)
        order = np.argsort(-joined, kind="stable")
        places = np.argsort(order)
        return Components(
            block_diagonal(of_slots, places, np.float32),
            block_diagonal(of_features, places),
            joined[order],
        )


def _principal_axes(covariance: Array) -> tuple[Array, Array]:
    """Return the variances along them, and the axes as columns."""
    if np.count_nonzero(covariance) == np.count_nonzero(covariance.diagonal()):
        return covariance.diagonal(), np.eye(len(covariance))
    return eigh(covariance)


def through(matrix: Sparse, thetas: list[Array]) -> list[Array]:
    """Return the network on x, given that on x·`matrix`."""
    first = np.empty((len(thetas[0]), 1 + matrix.shape[0]), np.float32)
    first[:, 0], first[:, 1:] = thetas[0][:, 0], (matrix @ thetas[0][:, 1:].T).T
    return [first, *thetas[1:]]


def block_diagonal(
    blocks: Sequence[Array], places: Array | None = None, dtype: type = float
) -> Sparse:
    """Do what `scipy.sparse.block_diag` does, without a sparse matrix for each block.

    `places` moves each column to another.
    """
    heights, widths = np.transpose([block.shape for block in blocks])
    lengths = widths.repeat(heights)
    starts = np.concatenate([[0], np.cumsum(lengths)], dtype=np.int32)
    shift = (np.cumsum(widths) - widths).repeat(heights) - starts[:-1]
    columns = np.arange(starts[-1]) + shift.repeat(lengths)
    if places is not None:
        columns = places[columns]
    data: Array = np.concatenate([block.ravel() for block in blocks], dtype=dtype)
    shape = heights.sum(), widths.sum()
    matrix = sparse.csr_array((data, columns.astype(np.int32), starts), shape)
    matrix.eliminate_zeros()
    return matrix
