"""Coordinates from J's exact Hessian, for a small network with no hidden layer.

With outliers, different rows dominate each class's Hessian. K-FAC cannot represent that,
since all the classes share its input covariance A.
"""

from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from ..._network.arrays import Array
from ..._network.backprop import weighted_input
from ..._network.network import FittedNetwork
from ..._network.parameters import to_layers
from ..._rows.base import Block, Sums
from ..objective import Objective
from .bases import Basis, damping, eigh

# A curvature below this share of the Hessian's diagonal is rounding.
_NOISE = 1e-13


class ExactPreconditioner:
    """The change of variables in which J's Hessian at `theta` is the identity."""

    def __init__(self, objective: Objective, basis: Basis, theta: Array) -> None:
        network = objective.network(theta)
        # The Hessian is summed along the basis, in which it keeps more of its digits.
        directions = basis.expand(np.eye(len(basis.variances)))
        (hessian,) = objective.rows.sum(partial(_hessian, network, directions))
        W, each_output = directions[:, 1:], np.eye(network.sizes[-1])
        ridge = objective.penalty.curvature * W @ W.T + np.diag(damping(basis))
        hessian = hessian / objective.m + np.kron(each_output, ridge)
        unit = hessian.diagonal()[:, np.newaxis] ** -0.5
        curvatures, axes = eigh(hessian * unit * unit.T)
        axes *= unit / np.sqrt(curvatures.clip(min=_NOISE))
        self._matrix = np.kron(each_output, directions.T) @ axes

    def expand(self, coordinates: Array) -> Array:
        """Return the change of weights that `coordinates` stand for."""
        return np.asarray(self._matrix @ coordinates)

    def contract(self, gradient: Array) -> Array:
        """Return the gradient with respect to the coordinates."""
        return np.asarray(gradient @ self._matrix)


def _hessian(network: FittedNetwork, directions: Array, block: Block) -> Sums:
    """Sum (the loss's Hessian in z) ⊗ v·vᵀ, where v is [1; x] along the directions."""
    (x,), z = network.forward(block.X, block.empty)
    (layer,) = to_layers([directions])
    v = weighted_input(layer, x, block.empty)
    h = network.head.output(z, z)
    total = np.empty((len(h), len(v), len(h), len(v)))
    for j, k in combinations_with_replacement(range(len(h)), 2):
        c = network.head.second_derivative(h, j, k)
        c = c if block.sample_weight is None else c * block.sample_weight
        total[j, :, k] = total[k, :, j] = (v * c) @ v.T
    return (total.reshape(len(h) * len(v), -1),)
