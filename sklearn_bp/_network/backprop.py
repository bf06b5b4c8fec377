"""The forward pass and the backward pass. fused/ repeats them, compiled, for speed.

A layer is the pair (b, W): column 0 of its Θ, and Θ without column 0. So
Θ·[1; a] is b + W·a. docs/derivation.md derives every line.
"""

from collections.abc import Sequence

import numpy as np

from .activations import Activation
from .arrays import Allocator, Array, Matrix, product

Layer = tuple[Array, Array]


def weighted_input(layer: Layer, a: Matrix, empty: Allocator = np.empty) -> Array:
    """z(l+1) = Θ(l)·[1; a(l)]."""
    b, W = layer
    z = product(W, a, out=empty((*b.shape, a.shape[-1]), W.dtype))
    z += b[..., np.newaxis]
    return z


def forward_pass(
    layers: Sequence[Layer], x: Matrix, g: Activation, empty: Allocator = np.empty
) -> tuple[list[Matrix], Array]:
    """Return [a(1), …, a(L−1)] and z(L). What becomes of z(L) is up to the loss."""
    activations = [x]
    for layer in layers[:-1]:
        z = weighted_input(layer, activations[-1], empty)
        g.value(z, z)  # a(l+1) = g(z(l+1)), in place
        activations.append(z)
    return activations, weighted_input(layers[-1], activations[-1], empty)


def backward_pass(
    layers: Sequence[Layer],
    activations: Sequence[Matrix],
    output_delta: Array,
    g: Activation,
    empty: Allocator = np.empty,
) -> list[Array]:
    """Return [δ(2), …, δ(L)], where δ(l) = W(l)ᵀ·δ(l+1) ⊙ g′(z(l))."""
    deltas = [output_delta]
    for (_, W), a in zip(layers[:0:-1], activations[:0:-1], strict=True):
        delta = product(W.T, deltas[0], out=empty(a.shape, a.dtype))
        slope = empty(a.shape, a.dtype)
        g.slope(a, slope)
        delta *= slope
        deltas.insert(0, delta)
    return deltas


def accumulate(
    activations: Sequence[Matrix], deltas: Sequence[Array], out: Sequence[Array]
) -> None:
    """Write each Δ(l) = Σ over samples of δ(l+1)·[1; a(l)]ᵀ into `out`."""
    ones = np.ones(deltas[0].shape[1], deltas[0].dtype)
    for a, delta, Delta in zip(activations, deltas, out, strict=True):
        Delta[:, 0] = delta @ ones
        product(delta, a.T, out=Delta[:, 1:])
