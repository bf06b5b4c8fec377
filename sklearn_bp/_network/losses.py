"""The losses. Each works from the raw scores z(L), never from a clipped h."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .activations import sigmoid
from .arrays import Allocator, Array


class Loss(NamedTuple):
    """What the output layer computes, and what it pays for a mistake."""

    # h, from z(L) and an array to write into.
    output: Callable[[Array, Array], Array]
    # Each sample's term of J, and δ(L), from z(L) and boolean targets.
    terms_and_delta: Callable[[Array, Array, Allocator], tuple[Array, Array]]
    # The term's second derivative in each z(L), or a positive stand-in, from h.
    curvature: Callable[[Array], Array]


def softmax(z: Array, out: Array) -> Array:
    """h = exp(z) / Σ exp(z), down each column."""
    np.subtract(z, z.max(axis=0), out=out)
    np.exp(out, out=out)
    out /= out.sum(axis=0)
    return out


def _logistic(z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
    """Σ −[y·ln h + (1 − y)·ln(1 − h)], and δ = h − y.

    With t = (1 − 2y)·z these are Σ ln(1 + eᵗ) and (1 − 2y)·eᵗ / (1 + eᵗ), in
    which nothing cancels.
    """
    sign, t, e, terms = empty((4, *z.shape), z.dtype)
    np.multiply(y, z.dtype.type(-2), out=sign)
    sign += 1
    np.multiply(sign, z, out=t)
    # Past t = 40 the two equal t and ±1 to the last bit, so eᵗ need not overflow.
    np.exp(np.minimum(t, 40, out=e), out=e)
    np.maximum(np.log1p(e, out=terms), t, out=terms)
    e /= np.add(e, 1, out=t)
    return terms.sum(axis=0), np.multiply(e, sign, out=e)


def _softmax(z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
    """−ln h of the true class, and δ = h − y."""
    shifted, h = empty((2, *z.shape), z.dtype)
    np.subtract(z, z.max(axis=0), out=shifted)
    total = np.exp(shifted, out=h).sum(axis=0)
    h /= total
    shifted *= y
    return np.log(total) - shifted.sum(axis=0), np.subtract(h, y, out=h)


def _squared_error(z: Array, y: Array, empty: Allocator) -> tuple[Array, Array]:
    """½ Σ (h − y)², and δ = (h − y) ⊙ h ⊙ (1 − h)."""
    h, error = empty((2, *z.shape), z.dtype)
    np.subtract(sigmoid(z, h), y, out=error)
    terms = 0.5 * np.einsum("ki,ki->i", error, error)
    error *= h
    error *= np.subtract(1, h, out=h)
    return terms, error


def _variance(h: Array) -> Array:
    return np.asarray(h * (1 - h))


def _squared_slope(h: Array) -> Array:
    return _variance(h) ** 2


LOSSES = {
    "logistic": Loss(sigmoid, _logistic, _variance),
    "softmax": Loss(softmax, _softmax, _variance),
    "squared_error": Loss(sigmoid, _squared_error, _squared_slope),
}


def loss_in_effect(name: str, n_outputs: int, multilabel: bool = False) -> str:
    """Return `name`, or "logistic" where there is nothing to take a softmax over."""
    return "logistic" if name == "softmax" and (multilabel or n_outputs == 1) else name
