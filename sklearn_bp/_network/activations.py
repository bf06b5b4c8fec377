"""The activations g of the hidden layers, and their slopes g′."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .arrays import Array


class Activation(NamedTuple):
    """An elementwise function, whose two parts write into their second argument."""

    name: str
    value: Callable[[Array, Array], object]  # g(z), from z
    slope: Callable[[Array, Array], object]  # g′(z), from a = g(z)
    first_spread: float = 0.5  # at the start: of z in the first hidden layer
    deeper_spread: float = 1.0  # and of later layers' weights, times √fan_in
    centre: float = 0.0  # a typical value of g
    saturates: bool = False
    has_kinks: bool = False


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


def _relu(z: Array, out: Array) -> None:
    z.clip(0, np.inf, out=out)


def _relu_slope(a: Array, out: Array) -> None:
    np.greater(a, 0, out=out)


def _identity_slope(a: Array, out: Array) -> None:
    out.fill(1)


ACTIVATIONS = {
    g.name: g
    for g in [
        Activation("logistic", sigmoid, _sigmoid_slope, 1.5, 3.2, 0.5, saturates=True),
        Activation("tanh", np.tanh, _tanh_slope, saturates=True),
        Activation("relu", _relu, _relu_slope, 0.7, 1.4, 0.3, has_kinks=True),
        Activation("identity", np.positive, _identity_slope),
    ]
}
