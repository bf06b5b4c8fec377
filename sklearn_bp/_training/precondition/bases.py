"""Bases in which a layer's inputs [1; a] are centred and uncorrelated.

A basis is a matrix P, applied but not always stored. Its first column moves the
bias alone; the others move the weights, and the bias to make up for the mean.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from ..._network.arrays import Allocator, Array, DType
from ..._network.backprop import Layer
from ..._rows.base import Block
from ..._rows.threads import run_blocks

# Multiply-adds from which a change of basis is worth two threads.
_WORK_FOR_HALVES = 1e7
# Bounds the step along directions in which no curvature is found.
_LEAST_DAMPING = 1e-5


class Basis(Protocol):
    """Coordinates for the rows of one Θ."""

    variances: Array  # of the inputs along each direction; 1 for the bias
    lengths: Array  # each direction's squared length, as the penalty sees it

    def expand(self, coordinates: Array) -> Array:
        """Return coordinates·Pᵀ, a change of Θ."""

    def contract(self, gradient: Array) -> Array:
        """Return gradient·P, the gradient in these coordinates."""


@dataclass
class EigenBasis:
    """The principal axes of the inputs."""

    variances: Array
    lengths: Array
    matrix: Array

    @classmethod
    def build(
        cls, mean: Array, covariance: Array, unit: Array, dtype: DType
    ) -> "EigenBasis":
        """Decompose the covariance of inputs·`unit`. A `unit` of 0 drops an input."""
        varies = unit > 0
        variances, vectors = eigh(covariance.astype(dtype)[varies][:, varies])
        axes = np.zeros((len(mean), len(variances)), dtype)
        axes[varies] = vectors * unit[varies, np.newaxis].astype(dtype)
        return cls._along(axes, mean, variances)

    @classmethod
    def _along(cls, axes: Array, mean: Array, variances: Array) -> "EigenBasis":
        matrix = np.zeros((axes.shape[0] + 1, axes.shape[1] + 1), axes.dtype)
        matrix[1:, 1:] = axes
        lengths = np.einsum("ij,ij->j", matrix, matrix, dtype=float)
        matrix[0, 0], matrix[0, 1:] = 1, -mean @ axes
        return cls(np.concatenate([[1], np.maximum(variances, 0)]), lengths, matrix)

    @classmethod
    def from_moments(cls, mean: Array, square: Array, dtype: DType) -> "EigenBasis":
        """Decompose inputs that need no rescaling, given the means of a and a·aᵀ."""
        variances, axes = eigh((square - np.outer(mean, mean)).astype(dtype, copy=False))
        return cls._along(axes, mean, variances)

    def axes(self) -> Layer:
        """Return the (b, W) for which b + W·a is the inputs a along the axes."""
        return self.matrix[0, 1:], self.matrix[1:, 1:].T

    def refined(self, mean: Array, square: Array) -> "EigenBasis":
        """Return the basis for other moments, which were taken along the `axes`."""
        turn = self.from_moments(mean, square, self.matrix.dtype)
        matrix = self.matrix @ turn.matrix
        lengths = np.square(matrix[1:], dtype=float).sum(axis=0)
        return EigenBasis(turn.variances, lengths, matrix)

    def expand(self, coordinates: Array) -> Array:
        return self._times(coordinates, self.matrix.T)

    def contract(self, gradient: Array) -> Array:
        return self._times(gradient, self.matrix)

    @staticmethod
    def _times(values: Array, matrix: Array) -> Array:
        values = values.astype(matrix.dtype, copy=False)
        if len(values) * matrix.size < _WORK_FOR_HALVES:
            return values.dot(matrix)  # type: ignore[no-any-return]
        out, width = np.empty((len(values), matrix.shape[1]), matrix.dtype), matrix.shape[1]

        def half(index: int, _: Allocator) -> None:
            columns = slice(width * index // 2, width * (index + 1) // 2)
            np.matmul(values, matrix[:, columns], out=out[:, columns])

        run_blocks(half, 2)
        return out


class DiagonalBasis:
    """The inputs themselves, for layers too wide to decompose."""

    def __init__(self, mean: Array, variance: Array, unit: Array, dtype: DType) -> None:
        varies = np.r_[True, unit > 0]
        self._kept = slice(None) if varies.all() else np.flatnonzero(varies)
        self._width, self._unit = len(varies), np.r_[1, unit][varies].astype(dtype)
        self._mean = np.r_[0, mean][varies].astype(dtype)
        self.lengths = np.r_[0, unit[unit > 0] ** 2]
        self.variances = np.r_[1, variance[unit > 0] * self.lengths[1:]]

    def expand(self, coordinates: Array) -> Array:
        change = np.zeros((len(coordinates), self._width), self._unit.dtype)
        change[:, self._kept] = scaled = coordinates * self._unit
        change[:, 0] -= scaled @ self._mean
        return change

    def contract(self, gradient: Array) -> Array:
        centred = gradient[:, self._kept].astype(self._unit.dtype)
        centred -= np.outer(centred[:, 0], self._mean)
        centred *= self._unit
        return centred


class LowRankBasis:
    """The `plain` inputs less their parts along some principal `axes`, then those axes."""

    def __init__(self, plain: DiagonalBasis, axes: Array, variances: Array) -> None:
        self._plain, self._axes = plain, axes
        # No direction that is left varies more than the least of the axes.
        rest = plain.variances[1:].clip(max=variances.min())
        self.variances = np.r_[1, rest, variances]
        self.lengths = np.r_[plain.lengths, plain.lengths @ axes**2]

    def expand(self, coordinates: Array) -> Array:
        rest, along = np.hsplit(coordinates, [len(self._axes)])
        return self._plain.expand(rest + (along - rest @ self._axes) @ self._axes.T)

    def contract(self, gradient: Array) -> Array:
        whole = self._plain.contract(gradient)
        along = whole @ self._axes
        return np.hstack([whole - along @ self._axes.T, along])


class LeadingBasis:
    """Centred inputs, of which only the first few are rotated to their principal axes.

    The others have little variance, so the penalty dominates J's curvature along them.
    """

    def __init__(self, variances: Array, leading: Array) -> None:
        """`leading` has some rows of the first few inputs."""
        values, self._turn = eigh(leading.T @ leading / len(leading))
        self._leading = slice(1, len(values) + 1)
        self.variances = np.append(1, variances)
        self.variances[self._leading] = values.clip(min=0)
        self.lengths = np.append(0, np.ones(len(variances)))

    def expand(self, coordinates: Array) -> Array:
        return self._turned(coordinates, self._turn.T)

    def contract(self, gradient: Array) -> Array:
        return self._turned(gradient, self._turn)

    def _turned(self, values: Array, turn: Array) -> Array:
        turned = values.astype(turn.dtype)
        turned[:, self._leading] = turned[:, self._leading] @ turn
        return turned


def damping(basis: Basis, extra: float = 0) -> Array:
    """Return the curvature to add along each direction.

    It is in the weights' units, or it would swamp the curvature of a large feature.
    """
    share = basis.lengths.clip(max=1)
    share[0] = 1
    return np.asarray((extra + _LEAST_DAMPING) * share)


def eigh(matrix: Array) -> tuple[Array, Array]:
    """Decompose a symmetric matrix in its own precision, which numpy's does not."""
    solve = lapack.ssyevd if matrix.dtype == np.float32 else lapack.dsyevd
    values, vectors, failed = solve(matrix) if len(matrix) else (np.empty(0), matrix, 0)
    if failed:
        raise FloatingPointError("the curvature overflowed")
    return values, vectors


def weighted_square(values: Array, block: Block) -> Array:
    """Return Σ s·v·vᵀ over the columns v of `values`, which it overwrites."""
    if block.sample_weight is not None:
        values *= np.sqrt(block.sample_weight)
    return values @ values.T
