"""A network's shape, and a network with its weights."""

from typing import NamedTuple

import numpy as np

from .activations import Activation
from .arrays import Allocator, Array, Matrix
from .backprop import Layer, forward_pass
from .heads import Head
from .parameters import Sizes, roll, to_layers


class FittedNetwork(NamedTuple):
    """All that predicting needs."""

    layers: list[Layer]
    activation: Activation
    head: Head

    @property
    def sizes(self) -> Sizes:
        """The units in each layer."""
        return (self.layers[0][1].shape[1], *(len(W) for _, W in self.layers))

    @property
    def thetas(self) -> list[Array]:
        """Copies of the layers as Θ matrices."""
        return [np.column_stack(layer) for layer in self.layers]

    def forward(self, X: Matrix, empty: Allocator = np.empty) -> tuple[list[Matrix], Array]:
        """Return the activations and z(L) of the rows X, in the weights' precision."""
        x = X.astype(self.layers[0][1].dtype, copy=False).T
        return forward_pass(self.layers, x, self.activation, empty)


class Architecture(NamedTuple):
    """All of a network but its weights."""

    sizes: Sizes
    activation: Activation
    head: Head

    def network(self, theta: Array) -> FittedNetwork:
        """Return the network whose layers are views of `theta`."""
        return FittedNetwork(to_layers(roll(theta, self.sizes)), self.activation, self.head)
