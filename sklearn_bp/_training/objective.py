"""The cost J and its gradient, from sums over blocks of rows."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._network.activations import ACTIVATIONS
from .._network.arrays import Array, Matrix
from .._network.backprop import accumulate, backward_pass, forward_pass
from .._network.losses import LOSSES
from .._network.parameters import Sizes, roll, to_layers, without_biases
from .._network.predictions import choices
from .._rows.base import Block, Rows, Sums


@dataclass(frozen=True)
class Network:
    """All of a network but its weights. Its methods are kernels, given those."""

    sizes: Sizes
    activation: str
    loss: str
    multilabel: bool = False

    def forward(self, weights: Array, block: Block) -> tuple[list[Matrix], Array]:
        """Return the block's activations and z(L), in the weights' precision."""
        x = block.X.astype(weights.dtype, copy=False).T
        layers = to_layers(roll(weights, self.sizes))
        return forward_pass(layers, x, ACTIVATIONS[self.activation], block.empty)

    def loss_and_gradient(self, weights: Array, block: Block) -> Sums:
        """Sum the rows' terms of J, and their gradients Δ."""
        layers, g = to_layers(roll(weights, self.sizes)), ACTIVATIONS[self.activation]
        x = block.X.astype(weights.dtype, copy=False).T
        activations, z = forward_pass(layers, x, g, block.empty)
        terms, delta = LOSSES[self.loss].terms_and_delta(z, block.y, block.empty)
        if block.weights is not None:
            delta *= block.weights
        deltas = backward_pass(layers, activations, delta, g, block.empty)
        gradient = np.empty_like(weights)
        accumulate(activations, deltas, out=roll(gradient, self.sizes))
        return block.total(terms), gradient

    def loss_alone(self, weights: Array, block: Block) -> Sums:
        """Sum the rows' terms of J."""
        _, z = self.forward(weights, block)
        return (block.total(LOSSES[self.loss].terms_and_delta(z, block.y, block.empty)[0]),)

    def loss_and_hits(self, weights: Array, block: Block) -> Sums:
        """Sum the rows' terms of J, the correct rows' weights and all weights."""
        _, z = self.forward(weights, block)
        terms, _ = LOSSES[self.loss].terms_and_delta(z, block.y, block.empty)
        kind = "multilabel" if self.multilabel else "sigmoids"
        hits = np.atleast_2d(choices(z, kind) == choices(block.y, kind)).all(axis=0)
        return block.total(terms), block.total(hits), block.total(np.ones_like(terms))


@dataclass(frozen=True)
class Objective:
    """J as a function of all the weights in one vector."""

    network: Network
    rows: Rows
    rows_weight: float  # m: the total weight that `rows` stand for
    decay: float  # λ/m
    dtype: np.dtype[Any]  # the precision of the passes; totals are in float64

    def cost_and_gradient(self, weights: Array) -> tuple[float, Array]:
        """Return J and ∂J/∂Θ."""
        kernel = partial(self.network.loss_and_gradient, self._rounded(weights))
        loss, gradient = self.rows.sum(kernel)
        penalized = without_biases(weights, self.network.sizes)
        cost = float(loss) / self.rows_weight + self._penalty(penalized)
        gradient /= self.rows_weight
        penalized *= self.decay
        gradient += penalized
        return cost, gradient

    def cost(self, weights: Array) -> float:
        """Return J alone, which takes no backward pass."""
        (loss,) = self.rows.sum(partial(self.network.loss_alone, self._rounded(weights)))
        return float(loss) / self.rows_weight + self.penalty(weights)

    def loss_and_accuracy(self, weights: Array, rows: Rows) -> tuple[float, float]:
        """Return J without its penalty, and the accuracy, on any rows."""
        kernel = partial(self.network.loss_and_hits, self._rounded(weights))
        loss, hits, total = rows.sum(kernel)
        return float(loss / total), float(hits / total)

    def penalty(self, weights: Array) -> float:
        """Return (λ/2m)·Σ‖Θ without column 0‖²."""
        exact = weights.astype(np.float64, copy=False)
        return self._penalty(without_biases(exact, self.network.sizes))

    def _penalty(self, penalized: Array) -> float:
        # Tested first because 0·∞ is NaN, and huge weights are no fault at λ = 0.
        return self.decay / 2 * float(penalized @ penalized) if self.decay else 0.0

    def _rounded(self, weights: Array) -> Array:
        return weights.astype(self.dtype, copy=False)
