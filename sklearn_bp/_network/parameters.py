"""The Θ matrices: their shapes, their flat form and their penalty."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .arrays import Array

Sizes = tuple[int, ...]


def layer_sizes(thetas: Sequence[Array]) -> Sizes:
    """Return the number of units in each layer, from input to output."""
    return (thetas[0].shape[1] - 1, *(len(theta) for theta in thetas))


def count_weights(sizes: Sizes) -> int:
    """Return the number of entries in all Θ, biases included."""
    return sum(units * (inputs + 1) for inputs, units in pairwise(sizes))


def unroll(thetas: Sequence[Array]) -> Array:
    """Copy all Θ into one vector."""
    return np.concatenate([theta.ravel() for theta in thetas])


def roll(weights: Array, sizes: Sizes) -> list[Array]:
    """Return the Θ matrices as views of one vector."""
    thetas, start = [], 0
    for inputs, units in pairwise(sizes):
        stop = start + units * (inputs + 1)
        thetas.append(weights[start:stop].reshape(units, inputs + 1))
        start = stop
    return thetas


def without_biases(weights: Array, sizes: Sizes) -> Array:
    """Copy the vector, with column 0 of every Θ set to zero."""
    penalized = weights.copy()
    for theta in roll(penalized, sizes):
        theta[:, 0] = 0
    return penalized


def to_thetas(coefs: Sequence[Array], intercepts: Sequence[Array]) -> list[Array]:
    """Convert from MLPClassifier's layout."""
    return [np.column_stack([b, w.T]) for w, b in zip(coefs, intercepts, strict=True)]


def to_layers(thetas: Sequence[Array]) -> list[tuple[Array, Array]]:
    """Split each Θ into views of its column 0 and of the rest."""
    return [(theta[:, 0], theta[:, 1:]) for theta in thetas]
