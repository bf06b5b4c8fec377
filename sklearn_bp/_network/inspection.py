"""Looking inside a network. Each result has one row per sample."""

import numpy as np

from .arrays import Array, Matrix
from .backprop import backward_pass
from .heads import ClassHead
from .network import FittedNetwork


def hidden_activations(
    layer: int, network: FittedNetwork, activations: list[Matrix], z: Array
) -> Array:
    """Return a(l) of one of the hidden layers."""
    return np.asarray(activations[1:][layer].T)


def input_gradient(network: FittedNetwork, activations: list[Matrix], z: Array) -> Array:
    """Return ∂ decision_function / ∂x: the backward pass, taken one layer further."""
    layers, g, head = network
    assert isinstance(head, ClassHead)
    gradients = [
        backward_pass(layers, activations, slopes, g)[0].T @ layers[0][1]
        for slopes in head.decision_slopes(z)
    ]
    return gradients[0] if len(gradients) == 1 else np.stack(gradients, axis=1)
