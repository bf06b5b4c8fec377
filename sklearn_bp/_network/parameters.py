"""The Θ matrices, `thetas`, and the one vector that holds them all, `theta`."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from .arrays import Array

Sizes = tuple[int, ...]  # the units in each layer, from input to output


@lru_cache
def count_weights(sizes: Sizes) -> int:
    """Return the number of entries in all Θ, biases included."""
    return sum(units * (inputs + 1) for inputs, units in pairwise(sizes))


def layer_sizes(thetas: Sequence[Array]) -> Sizes:
    """Return the sizes of the layers that `thetas` connect."""
    return (thetas[0].shape[1] - 1, *map(len, thetas))


def unroll(thetas: Sequence[Array]) -> Array:
    """Copy all Θ into one vector."""
    return np.concatenate(thetas, axis=None)


def roll(theta: Array, sizes: Sizes) -> list[Array]:
    """Return the Θ matrices as views of one vector."""
    thetas, start = [], 0
    for inputs, units in pairwise(sizes):
        stop = start + units * (inputs + 1)
        thetas.append(theta[start:stop].reshape(units, inputs + 1))
        start = stop
    return thetas


@lru_cache
def bias_positions(sizes: Sizes) -> Array:
    """Return where in `theta` the entries of each column 0 are."""
    lengths = unroll([np.full(units, inputs + 1) for inputs, units in pairwise(sizes)])
    biases: Array = np.cumsum(lengths) - lengths
    biases.flags.writeable = False
    return biases


def to_layers(thetas: Sequence[Array]) -> list[tuple[Array, Array]]:
    """Split each Θ into views of its column 0 and of the rest."""
    return [(Theta[:, 0], Theta[:, 1:]) for Theta in thetas]
