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
from ..._rows.changed import ChangedRows
from ..objective import Objective
from ..summary import summarize
from .bases import Basis, DiagonalBasis, EigenBasis, weighted_square
from .inputs import input_basis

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


def estimate_factors(objective: Objective, basis: Basis, theta: Array) -> list[Factors]:
    """Return each layer's factors at `theta`. `basis` suits the plain rows of X.

    Each row is weighted by the loss's second derivative there. Rows that are fitted with
    confidence then drop out, as they do from J's Hessian.
    """
    network = objective.network(theta)
    n_features, n_units = network.sizes[:2]
    cheap = n_features <= min(_FEATURES_PER_UNIT * n_units, _MAX_DECOMPOSED)
    # With no hidden layer, weighting the rows could give a saturated class a huge step.
    cheap &= len(network.sizes) > 2
    refinable = basis if cheap and isinstance(basis, EigenBasis) else None
    axes = refinable.axes() if refinable else None
    kernel = partial(_moments, network, axes)
    output_curvature, total, *sums = objective.rows.sum(kernel)
    G = output_curvature / objective.m
    means = [item / total for item in sums]

    factors = []
    for Theta in roll(theta, network.sizes)[:0:-1]:
        mean, square, slopes, *means = means
        factors.append(Factors(_hidden_basis(mean, square, objective), G))
        G = _curvature_below(G, Theta[:, 1:], slopes)
    if refinable:
        m, mean, square = sums[-3:]
        basis = refinable.refined(mean / m, square / m)
    return [Factors(basis, G), *reversed(factors)]


def curvature_basis(objective: Objective, theta: Array) -> Basis:
    """Return the input layer's basis, with rows weighted by their curvature at `theta`.

    An outlier that saturates the first layer, or the output, then gets no weight.
    """
    rows = ChangedRows(
        objective.rows, partial(_weigh_by_curvature, objective.network(theta))
    )
    return input_basis(rows, summarize(rows), objective.dtype)


def _weigh_by_curvature(network: FittedNetwork, block: Block) -> Block:
    (_, *hidden), z = network.forward(block.X, block.empty)
    s = network.head.curvature(network.head.output(z, z)).sum(axis=0, dtype=float)
    if hidden:
        network.activation.slope(hidden[0], slope := np.empty_like(hidden[0]))
        s *= _unsaturated(slope)
    return _reweighted(block, s + 1e-100)


def _unsaturated(slope: Array) -> Array:
    """Return how much of a change in each row's z gets through the layer."""
    return np.asarray(np.einsum("ij,ij->j", slope, slope) / len(slope) + _MIN_CURVATURE)


def _reweighted(block: Block, factor: Array) -> Block:
    given = block.sample_weight
    return block._replace(sample_weight=factor if given is None else factor * given)


def _moments(network: FittedNetwork, axes: Layer | None, block: Block) -> Sums:
    """Sum the output's curvature and the sample weights, then the layers' moments.

    Those are a, a·aᵀ and g′·g′ᵀ for each hidden layer from the last to the first,
    and then 1, v and v·vᵀ, where v is x along the `axes`.
    """
    (x, *hidden), z = network.forward(block.X, block.empty)
    curvature = network.head.curvature(network.head.output(z, z))
    sums = [block.total(curvature)]
    block = _reweighted(block, curvature.sum(axis=0) + _MIN_CURVATURE)
    sums.append(block.m)
    for a in reversed(hidden):
        slope = block.empty(a.shape, a.dtype)
        network.activation.slope(a, slope)
        unsaturated = _unsaturated(slope)
        sums += [block.total(a), _square(a, block), _square(slope, block)]
    if axes is not None:
        v = weighted_input(axes, x, block.empty)
        block = _reweighted(block, unsaturated)
        sums += [block.m, block.total(v), weighted_square(v, block)]
    return tuple(sums)


def _square(values: Array, block: Block) -> Array:
    """Sum v·vᵀ over the columns v, or only its diagonal if that is too large."""
    if len(values) > _MAX_DECOMPOSED:
        return np.asarray(block.total(values**2))
    return weighted_square(values, block)


def _hidden_basis(mean: Array, square: Array, objective: Objective) -> Basis:
    if square.ndim == 1:
        return DiagonalBasis(
            mean, (square - mean**2).clip(min=0), np.ones_like(mean), objective.dtype
        )
    return EigenBasis.from_moments(mean, square, objective.dtype)


def _curvature_below(G: Array, W: Array, slopes: Array) -> Array:
    """Return (Wᵀ·G·W) ⊙ mean(g′·g′ᵀ), or only its diagonal if `slopes` is one."""
    GW = G @ W if G.ndim == 2 else G[:, np.newaxis] * W
    return np.asarray(slopes * (W.T @ GW if slopes.ndim == 2 else (W * GW).sum(axis=0)))
