"""The activations g of the hidden layers, and their slopes g′."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import Array


class Activation(NamedTuple):
    """An elementwise function. Both parts take an array to write into."""

    value: Callable[[Array, Array], object]  # g(z), from z
    slope: Callable[[Array, Array], object]  # g′(z), from a = g(z)


def sigmoid(z: Array, out: Array) -> Array:
    """g(z) = 1 / (1 + exp(−z)). Where exp overflows, the result is rightly 0."""
    np.negative(z, out=out)
    np.exp(out, out=out)
    out += 1
    np.divide(1, out, out=out)
    return out


def _sigmoid_slope(a: Array, out: Array) -> None:
    np.subtract(1, a, out=out)
    out *= a


def _tanh_slope(a: Array, out: Array) -> None:
    np.square(a, out=out)
    np.subtract(1, out, out=out)


ACTIVATIONS = {
    "logistic": Activation(sigmoid, _sigmoid_slope),
    "tanh": Activation(np.tanh, _tanh_slope),
    "relu": Activation(
        lambda z, out: z.clip(0, np.inf, out=out),
        lambda a, out: np.greater(a, 0, out=out),
    ),
    "identity": Activation(np.positive, lambda a, out: out.fill(1)),
}
