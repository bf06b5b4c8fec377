"""Coordinates in which J is well conditioned.

Within one layer, J's curvature is roughly A ⊗ G + λ/m: A is the covariance of the
layer's inputs, and G the curvature of the loss in the layer's z. In the
eigenbases of A and G that is diagonal, so one scale per entry makes it 1. The
change of variables is linear: J and its minima stay the same.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._network.activations import ACTIVATIONS
from .._network.arrays import Array
from .._network.losses import LOSSES
from .._network.parameters import roll, unroll
from .._rows.base import Block, Sums
from .bases import Basis, DiagonalBasis, EigenBasis, weighted_square
from .objective import Network, Objective

# Hidden layers are decomposed at every refresh, so wider ones keep diagonals only.
_MAX_DECOMPOSED = 400
# Bounds the step along directions in which the estimate finds no curvature.
_DAMPING = 1e-5
# The same as a share of λ/m. Without it the unpenalised biases take huge steps
# while the penalty shrinks the weights, and units saturate for good.
_DECAY_DAMPING = 0.4
# How far a Newton step may shift z, even along G's stiffest direction. Small weights
# above a layer promise it almost no curvature, and the step would saturate its units.
_REACH = 0.3


class _Layer(NamedTuple):
    inputs: Basis
    rotation: Array | None  # G's eigenvectors; None where G is diagonal
    scale: Array


class Preconditioner:
    """The change of variables that suits J near `weights`, where it has `gradient`."""

    def __init__(
        self, objective: Objective, basis: Basis, weights: Array, gradient: Array
    ) -> None:
        network, dtype = objective.network, objective.dtype
        kernel = partial(_moments, network, weights.astype(dtype, copy=False))
        moments = [total / objective.rows_weight for total in objective.rows.sum(kernel)]
        self._sizes = network.sizes
        self._layers: list[_Layer] = []
        G = moments.pop()  # a vector stands for a diagonal matrix
        thetas, gradients = roll(weights, self._sizes), roll(gradient, self._sizes)
        for theta, slope in zip(thetas[::-1], gradients[::-1], strict=True):
            curvatures, rotation = G, None
            if G.ndim == 2:
                curvatures, vectors = np.linalg.eigh(G)
                rotation = vectors.astype(dtype)
            inputs = basis
            if moments:
                slopes, square, mean = moments.pop(), moments.pop(), moments.pop()
                inputs = _hidden_basis(mean, square, objective)
                G = _curvature_below(G, theta[:, 1:], slopes)
            needed = np.sqrt(np.mean(slope[:, 0] ** 2)) / _REACH
            curvatures = curvatures.clip(min=0) + max(needed - curvatures.max(), 0)
            curvature = np.outer(curvatures, inputs.variances)
            curvature += objective.decay * (inputs.lengths + _DECAY_DAMPING) + _DAMPING
            scale = (1 / np.sqrt(curvature)).astype(dtype)
            self._layers.insert(0, _Layer(inputs, rotation, scale))

    def expand(self, coordinates: Array) -> Array:
        """Return the change of weights that `coordinates` stand for."""
        changes, start = [], 0
        for inputs, rotation, scale in self._layers:
            part = coordinates[start : start + scale.size].reshape(scale.shape)
            part = np.multiply(part, scale, dtype=scale.dtype)
            changes.append(inputs.expand(part if rotation is None else rotation @ part))
            start += scale.size
        return unroll(changes)

    def contract(self, gradient: Array) -> Array:
        """Return the gradient with respect to the coordinates."""
        parts = []
        for layer, matrix in zip(self._layers, roll(gradient, self._sizes), strict=True):
            part = layer.inputs.contract(matrix)
            if layer.rotation is not None:
                part = layer.rotation.T @ part
            part *= layer.scale
            parts.append(part)
        return unroll(parts).astype(np.float64, copy=False)


def _moments(network: Network, weights: Array, block: Block) -> Sums:
    """Sum a, a·aᵀ and g′·g′ᵀ for each hidden layer, then the output's curvature."""
    activations, z = network.forward(weights, block)
    sums = []
    for a in activations[1:]:
        slope = block.empty(a.shape, a.dtype)
        ACTIVATIONS[network.activation].slope(a, slope)
        sums.append(block.total(a))
        if len(a) > _MAX_DECOMPOSED:
            sums += [block.total(a**2), block.total(slope**2)]
        else:
            sums += [weighted_square(a, block), weighted_square(slope, block)]
    loss = LOSSES[network.loss]
    return (*sums, block.total(loss.curvature(loss.output(z, z))))


def _hidden_basis(mean: Array, square: Array, objective: Objective) -> Basis:
    unit = np.ones_like(mean)
    if square.ndim == 1:
        return DiagonalBasis(mean, (square - mean**2).clip(min=0), unit)
    return EigenBasis.build(mean, square - np.outer(mean, mean), unit, objective.dtype)


def _curvature_below(G: Array, W: Array, slopes: Array) -> Array:
    """Return (Wᵀ·G·W) ⊙ mean(g′·g′ᵀ), or only its diagonal if `slopes` is one."""
    GW = G @ W if G.ndim == 2 else G[:, np.newaxis] * W
    return np.asarray(slopes * (W.T @ GW if slopes.ndim == 2 else (W * GW).sum(axis=0)))
