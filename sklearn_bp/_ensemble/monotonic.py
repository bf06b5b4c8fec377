"""Monotonic constraints: a penalty while a member trains, and then an exact projection.

A network rises with a column if each first-layer unit's broken line in that column rises,
and no later weight is below 0. That needs no change to the passes or to the export.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._encoder.encoder import Encoder
from .._encoder.knots import Knots
from .._network.arrays import Array, Sparse
from .._network.network import Architecture
from .._network.parameters import Sizes, bias_positions, roll


@dataclass(frozen=True, eq=False)
class Constraints:
    """For each constrained column, its slots in the order in which predictions rise."""

    chains: list[Array]

    @classmethod
    def of(cls, encoder: Encoder, signs: Array) -> Self | None:
        """Return those for the columns' `signs`, or None if no slots are constrained."""
        chains, first = [], 0
        for encoding in encoder.unsupervised:
            if isinstance(encoding, Knots) and (sign := signs[encoding.column]):
                chains.append(first + encoding.in_order[::sign])
            first += encoding.width
        return cls(chains) if chains else None

    def steps(self, of_slots: Sparse) -> Array:
        """Return the (n_steps, n_components) rises from knot to knot, of unit length."""
        steps = np.vstack([np.diff(of_slots[c].toarray(), axis=0) for c in self.chains])
        lengths = np.linalg.norm(steps, axis=1, keepdims=True)
        return np.asarray((steps / lengths.clip(min=1e-6))[lengths[:, 0] > 1e-6], float)

    def enforced(self, thetas: list[Array]) -> list[Array]:
        """Return a network on the slots that is close to this one, and monotonic."""
        first, *later = (Theta.copy() for Theta in thetas)
        for chain in self.chains:
            lines = first[:, 1 + chain]
            above = np.maximum.accumulate(lines, axis=1)
            below = np.minimum.accumulate(lines[:, ::-1], axis=1)[:, ::-1]
            first[:, 1 + chain] = (above + below) / 2
        for Theta in later:
            Theta[:, 1:] = Theta[:, 1:].clip(min=0)
        return [first, *later]


@dataclass(frozen=True, eq=False)
class Violations:
    """(μ/2)·Σ min(c, 0)², over every unit's steps and all the later weights c.

    Box constraints would be exact, but are not boxes in the preconditioner's coordinates.
    """

    steps: Array  # as in `Constraints`
    sizes: Sizes
    curvature: float  # μ

    def __call__(self, theta: Array) -> tuple[float, Array]:
        """Return the penalty and its gradient."""
        gradient = np.minimum(theta, 0)
        gradient[bias_positions(self.sizes)] = 0
        W, of_W = roll(theta, self.sizes)[0][:, 1:], roll(gradient, self.sizes)[0][:, 1:]
        falls = np.minimum(W @ self.steps.T, 0)
        of_W[:] = 0
        squares = gradient @ gradient + np.vdot(falls, falls)
        of_W[:] = falls @ self.steps
        return float(self.curvature / 2 * squares), self.curvature * gradient


def with_positive_weights(theta: Array, architecture: Architecture) -> Array:
    """Return a fresh start with no later weight below 0, and with z centred as before."""
    sizes, g, _ = architecture
    theta = theta.copy()
    for Theta in roll(theta, sizes)[1:]:
        positive = abs(Theta[:, 1:]) / 2  # since they no longer cancel
        Theta[:, 0] -= g.centre * (positive - Theta[:, 1:]).sum(axis=1)
        Theta[:, 1:] = positive
    return theta
