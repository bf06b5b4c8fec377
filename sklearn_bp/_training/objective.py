"""The cost J and its gradient, from sums over blocks of rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from .._network import fused
from .._network.arrays import Array, DType
from .._network.backprop import accumulate, backward_pass
from .._network.network import Architecture, FittedNetwork
from .._network.parameters import count_weights, roll
from .._network.penalty import Penalty
from .._rows.base import Block, Kernel, Summable, Sums

Term: TypeAlias = Callable[[Array], tuple[float, Array]]


@dataclass(frozen=True)
class Objective:
    """J as a function of `theta`."""

    rows: Summable
    m: float  # the total sample weight that `rows` stand for
    penalty: Penalty
    dtype: DType  # the precision of the passes; totals are in float64
    fuse: bool = False  # take the compiled pass where it suits
    # A further term of J, as a function that returns its value and its gradient.
    extra: Term | None = None

    def network(self, theta: Array) -> FittedNetwork:
        """Return the network at `theta`, in the precision of the passes."""
        return self.rows.architecture.network(theta.astype(self.dtype, copy=False))

    def gradient_kernel(self, theta: Array) -> Kernel:
        """Return what sums a block's terms of J, and their gradients, at `theta`."""
        rounded = theta.astype(self.dtype, copy=False)
        return partial(_sum_by_either_pass, self.fuse, self.rows.architecture, rounded)

    def cost_and_gradient(self, theta: Array) -> tuple[float, Array]:
        """Return J and ∂J/∂Θ."""
        loss, gradient = self.rows.sum(self.gradient_kernel(theta))
        penalty, pull = self.penalty.value_and_gradient(theta)
        gradient /= self.m
        gradient += pull
        if self.extra:
            value, pull = self.extra(theta)
            penalty += value
            gradient += pull
        return float(loss) / self.m + penalty, gradient

    def cost(self, theta: Array) -> float:
        """Return J alone, which takes no backward pass."""
        (loss,) = self.rows.sum(partial(_sum_losses, self.network(theta)))
        extra = self.extra(theta)[0] if self.extra else 0
        return float(loss) / self.m + self.penalty.value(theta) + extra

    def loss_and_score(self, theta: Array, rows: Summable) -> tuple[float, float]:
        """Return J without its penalty, and the head's score, on any rows."""
        network = self.network(theta)
        loss, terms, m = rows.sum(partial(_sum_scores, network))
        return float(loss / m), network.head.score(terms / m)


def sum_gradients(network: FittedNetwork, block: Block) -> Sums:
    """Sum the rows' terms of J, and their gradients Δ."""
    layers, g, head = network
    activations, z = network.forward(block.X, block.empty)
    losses, delta = head.loss_and_delta(z, block.y, block.empty)
    if block.sample_weight is not None:
        delta *= block.sample_weight
    deltas = backward_pass(layers, activations, delta, g, block.empty)
    sizes = network.sizes
    gradient = np.empty(count_weights(sizes), z.dtype)
    accumulate(activations, deltas, out=roll(gradient, sizes))
    return block.total(losses), gradient


def _sum_by_either_pass(
    fuse: bool, architecture: Architecture, theta: Array, block: Block
) -> Sums:
    # Decided block by block, since a Dask worker may lack what its client has.
    if fuse and fused.suits(architecture, block.X):
        return fused.sum_gradients(
            architecture, theta, block.X, block.y, block.sample_weight
        )
    return sum_gradients(architecture.network(theta), block)


def _sum_losses(network: FittedNetwork, block: Block) -> Sums:
    _, z = network.forward(block.X, block.empty)
    return (block.total(network.head.loss_and_delta(z, block.y, block.empty)[0]),)


def _sum_scores(network: FittedNetwork, block: Block) -> Sums:
    _, z = network.forward(block.X, block.empty)
    losses, _ = network.head.loss_and_delta(z, block.y, block.empty)
    terms = network.head.score_terms(z, block.y)
    return block.total(losses), block.total(terms), block.m
