"""K-FAC: J's curvature within each layer, as the Kronecker product A ⊗ G.

A is the covariance of the layer's inputs, and G the curvature of the loss in the
layer's z.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..._network.arrays import Array
from ..._network.backprop import Layer, weighted_input
from ..._network.network import FittedNetwork
from ..._network.parameters import roll
from ..._rows.base import Block, Sums
from ..objective import Objective
from .bases import Basis, DiagonalBasis, EigenBasis, weighted_square

# Hidden layers are decomposed at every refresh, so wider ones keep diagonals only.
_MAX_DECOMPOSED = 400
# Up to this many features per unit, the input layer's A costs only a few gradients.
_FEATURES_PER_UNIT = 4
# Keeps some weight on the rows when every output is saturated.
_MIN_CURVATURE = 1e-12


class Factors(NamedTuple):
    """One layer's curvature."""

    inputs: Basis  # in which A is diagonal
    G: Array  # a vector stands for a diagonal matrix


def estimate_factors(
    objective: Objective, basis: Basis, theta: Array, weighted: bool
) -> list[Factors]:
    """Return each layer's factors at `theta`. `basis` suits the plain rows of X.

    If `weighted`, a row counts as much as the loss curves there. Rows that are
    fitted with confidence then drop out, as they do from J's true curvature.
    """
    network = objective.network(theta)
    n_features, n_units = network.sizes[:2]
    cheap = n_features <= min(_FEATURES_PER_UNIT * n_units, _MAX_DECOMPOSED)
    refinable = basis if weighted and cheap and isinstance(basis, EigenBasis) else None
    axes = refinable.axes() if refinable else None
    kernel = partial(_moments, network, weighted, axes)
    output_curvature, total, *sums = objective.rows.sum(kernel)
    G = output_curvature / objective.m
    means = [item / total for item in sums]

    factors = []
    for Theta in roll(theta, network.sizes)[:0:-1]:
        mean, square, slopes, *means = means
        factors.append(Factors(_hidden_basis(mean, square, objective), G))
        G = _curvature_below(G, Theta[:, 1:], slopes)
    if refinable:
        mean, square = means
        basis = refinable.refined(mean, square)
    return [Factors(basis, G), *reversed(factors)]


def _moments(
    network: FittedNetwork, weighted: bool, axes: Layer | None, block: Block
) -> Sums:
    """Sum the output's curvature and the sample weights, then the layers' moments.

    Those are a, a·aᵀ and g′·g′ᵀ for each hidden layer from the last to the first,
    and then v and v·vᵀ, where v is x along the `axes`.
    """
    (x, *hidden), z = network.forward(block.X, block.empty)
    curvature = network.head.curvature(network.head.output(z, z))
    sums = [block.total(curvature)]
    if weighted:
        s = curvature.sum(axis=0) + _MIN_CURVATURE
        given = block.sample_weight
        block = block._replace(sample_weight=s if given is None else s * given)
    sums.append(block.m)
    for a in reversed(hidden):
        slope = block.empty(a.shape, a.dtype)
        network.activation.slope(a, slope)
        sums += [block.total(a), _square(a, block), _square(slope, block)]
    if axes is not None:
        v = weighted_input(axes, x, block.empty)
        sums += [block.total(v), weighted_square(v, block)]
    return tuple(sums)


def _square(values: Array, block: Block) -> Array:
    """Sum v·vᵀ over the columns v, or only its diagonal if that is too large."""
    if len(values) > _MAX_DECOMPOSED:
        return np.asarray(block.total(values**2))
    return weighted_square(values, block)


def _hidden_basis(mean: Array, square: Array, objective: Objective) -> Basis:
    if square.ndim == 1:
        return DiagonalBasis(mean, (square - mean**2).clip(min=0), np.ones_like(mean))
    return EigenBasis.from_moments(mean, square, objective.dtype)


def _curvature_below(G: Array, W: Array, slopes: Array) -> Array:
    """Return (Wᵀ·G·W) ⊙ mean(g′·g′ᵀ), or only its diagonal if `slopes` is one."""
    GW = G @ W if G.ndim == 2 else G[:, np.newaxis] * W
    return np.asarray(slopes * (W.T @ GW if slopes.ndim == 2 else (W * GW).sum(axis=0)))
