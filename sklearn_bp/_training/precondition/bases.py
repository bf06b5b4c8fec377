"""Bases in which a layer's inputs [1; a] are centred and uncorrelated.

A basis is a matrix P, applied but not always stored. Its first column moves the
bias alone; the others move the weights, and the bias to make up for the mean.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from ..._network.arrays import Array
from ..._network.backprop import Layer
from ..._rows.base import Block, Rows, Sums
from ..summary import Summary

# Beyond this size an eigendecomposition costs more than it saves.
_MAX_DECOMPOSED = 1024
# Up to this many features, their covariance is cheap however few the rows.
_FEW_FEATURES = 256


class Basis(Protocol):
    """Coordinates for the rows of one Θ."""

    variances: Array  # of the inputs along each direction; 1 for the bias
    lengths: Array  # each direction's squared length, as the penalty sees it

    def expand(self, coordinates: Array) -> Array:
        """Return coordinates·Pᵀ, a change of Θ."""

    def contract(self, gradient: Array) -> Array:
        """Return gradient·P, the gradient in these coordinates."""

    def visible(self, W: Array) -> Array:
        """Return the part of the weights W that the basis can move."""


@dataclass
class EigenBasis:
    """The principal axes of the inputs."""

    variances: Array
    lengths: Array
    matrix: Array
    varies: Array

    @classmethod
    def build(
        cls, mean: Array, covariance: Array, unit: Array, dtype: np.dtype[Any]
    ) -> "EigenBasis":
        """Decompose the covariance of inputs·`unit`. A `unit` of 0 drops an input."""
        varies = unit > 0
        variances, vectors = np.linalg.eigh(covariance[np.ix_(varies, varies)])
        matrix = np.zeros((len(mean) + 1, len(variances) + 1))
        matrix[1:][varies, 1:] = vectors * unit[varies, np.newaxis]
        lengths = np.einsum("ij,ij->j", matrix, matrix)
        matrix[0] = -mean @ matrix[1:]
        matrix[0, 0] = 1
        return cls(np.r_[1, variances.clip(min=0)], lengths, matrix.astype(dtype), varies)

    @classmethod
    def from_moments(cls, mean: Array, square: Array, dtype: np.dtype[Any]) -> "EigenBasis":
        """Decompose inputs that need no rescaling, given the means of a and a·aᵀ."""
        return cls.build(mean, square - np.outer(mean, mean), np.ones_like(mean), dtype)

    def axes(self) -> Layer:
        """Return the (b, W) for which b + W·a is the inputs a along the axes."""
        return self.matrix[0, 1:], self.matrix[1:, 1:].T

    def refined(self, mean: Array, square: Array) -> "EigenBasis":
        """Return the basis for other moments, which were taken along the `axes`."""
        turn = self.from_moments(mean, square, self.matrix.dtype)
        matrix = self.matrix @ turn.matrix
        lengths = np.square(matrix[1:], dtype=float).sum(axis=0)
        return EigenBasis(turn.variances, lengths, matrix, self.varies)

    def expand(self, coordinates: Array) -> Array:
        return self._times(coordinates, self.matrix.T)

    def contract(self, gradient: Array) -> Array:
        return self._times(gradient, self.matrix)

    def visible(self, W: Array) -> Array:
        return np.asarray(W * self.varies)

    @staticmethod
    def _times(values: Array, matrix: Array) -> Array:
        return np.asarray(values.astype(matrix.dtype, copy=False) @ matrix)


class DiagonalBasis:
    """The inputs themselves, for layers too wide to decompose."""

    def __init__(self, mean: Array, variance: Array, unit: Array) -> None:
        self._mean, self._varies = mean, unit > 0
        self._kept = np.flatnonzero(np.r_[True, self._varies])
        self._unit = np.r_[1, unit][self._kept]
        self.lengths = np.r_[0, self._unit[1:] ** 2]
        self.variances = np.r_[1, variance[self._varies] * self.lengths[1:]]

    def expand(self, coordinates: Array) -> Array:
        change = np.zeros((len(coordinates), len(self._mean) + 1))
        change[:, self._kept] = coordinates * self._unit
        change[:, 0] -= change[:, 1:] @ self._mean
        return change

    def contract(self, gradient: Array) -> Array:
        centred = gradient.take(self._kept, axis=1)
        centred[:, 1:] -= np.outer(gradient[:, 0], self._mean[self._varies])
        centred *= self._unit
        return centred

    def visible(self, W: Array) -> Array:
        return np.asarray(W * self._varies)


class LeadingBasis:
    """Centred inputs, of which only the `leading` ones are turned to their principal axes.

    Along the others, of little variance, the penalty rules J's curvature.
    """

    def __init__(self, variances: Array, leading: Array, covariance: Array) -> None:
        values, self._turn = np.linalg.eigh(covariance)
        self._leading = leading + 1
        self.variances = np.r_[1, variances]
        self.variances[self._leading] = values.clip(min=0)
        self.lengths = np.r_[0, np.ones(len(variances))]

    def expand(self, coordinates: Array) -> Array:
        return self._turned(coordinates, self._turn.T)

    def contract(self, gradient: Array) -> Array:
        return self._turned(gradient, self._turn)

    def visible(self, W: Array) -> Array:
        return W

    def _turned(self, values: Array, turn: Array) -> Array:
        values = values.astype(turn.dtype)
        values[:, self._leading] = values[:, self._leading] @ turn
        return values


class SpanBasis:
    """The principal axes of few, long rows, held as combinations of those rows.

    The minimum of J lies in their span: weights outside it only add penalty.
    """

    def __init__(self, rows: Rows, summary: Summary) -> None:
        self._rows, self._mean = rows, summary.mean
        n_rows = rows.shape[0]
        share = rows.sum(partial(_sample_weights, n_rows))[0] / summary.m
        # Row i of centring·X is √share_i · (x_i − mean).
        centring = np.sqrt(share)[:, np.newaxis] * (np.eye(n_rows) - share)
        gram = rows.gram()
        variances, vectors = np.linalg.eigh(centring @ gram @ centring.T)
        real = variances > 1e-13 * (share @ gram.diagonal())
        self._mix = centring.T @ (vectors[:, real] / np.sqrt(variances[real]))
        self.variances = np.r_[1, variances[real]]
        self.lengths = np.r_[0, np.ones(real.sum())]

    def expand(self, coordinates: Array) -> Array:
        W = self._to_weights(coordinates[:, 1:])
        return np.column_stack([coordinates[:, 0] - W @ self._mean, W])

    def contract(self, gradient: Array) -> Array:
        centred = gradient[:, 1:] - np.outer(gradient[:, 0], self._mean)
        return np.column_stack([gradient[:, 0], self._from_weights(centred)])

    def visible(self, W: Array) -> Array:
        return self._to_weights(self._from_weights(W))

    def _to_weights(self, coordinates: Array) -> Array:
        kernel = partial(_combine_rows, coordinates @ self._mix.T)
        return np.asarray(self._rows.sum(kernel)[0])

    def _from_weights(self, W: Array) -> Array:
        kernel = partial(_project_rows, W, len(self._mix))
        return np.asarray(self._rows.sum(kernel)[0] @ self._mix)


def input_basis(rows: Rows, summary: Summary, dtype: np.dtype[Any]) -> Basis:
    """Choose the input layer's basis by the shape of X, and compute it."""
    n_rows, n_features = rows.shape
    mean, spread = summary.mean, summary.spread
    # One huge feature, such as a timestamp, would drown the others' eigenvalues.
    # The span cannot rescale it, so it is only for features of comparable size.
    unit = (spread > 0) / np.maximum(min(spread.max(), 1) or 1, spread / 10)
    comparable = spread.any() and (
        np.hypot(mean, spread).max() < 1e3 * np.median(spread[spread > 0])
    )
    few_rows = n_rows < min(n_features, _MAX_DECOMPOSED)
    if few_rows and n_features > _FEW_FEATURES and comparable:
        return SpanBasis(rows, summary)
    if n_features > _MAX_DECOMPOSED:
        return DiagonalBasis(mean, spread**2, unit)
    (scatter,) = rows.sum(partial(_scatter, mean.astype(dtype), unit.astype(dtype)))
    covariance = scatter / summary.m
    np.fill_diagonal(covariance, (spread * unit) ** 2)
    return EigenBasis.build(mean, covariance, unit, dtype)


def weighted_square(values: Array, block: Block) -> Array:
    """Return Σ s·v·vᵀ over the columns v of `values`, which it overwrites."""
    if block.sample_weight is not None:
        values *= np.sqrt(block.sample_weight)
    return values @ values.T


def _scatter(mean: Array, unit: Array, block: Block) -> Sums:
    """Sum v·vᵀ, for v = (x − mean)·unit."""
    if not sparse.issparse(block.X):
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


def _sample_weights(n_rows: int, block: Block) -> Sums:
    sample_weight = np.zeros(n_rows)
    sample_weight[block.position] = (
        1 if block.sample_weight is None else block.sample_weight
    )
    return (sample_weight,)


def _combine_rows(mix: Array, block: Block) -> Sums:
    return (mix[:, block.position] @ block.X,)


def _project_rows(W: Array, n_rows: int, block: Block) -> Sums:
    projections = np.zeros((len(W), n_rows))
    projections[:, block.position] = W @ block.X.T
    return (projections,)
