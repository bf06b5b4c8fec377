"""Heads: what the output layer computes, and what it pays for a mistake."""

from .base import Head
from .classes import ClassHead, Sigmoids, Softmax, SquaredError
from .quantities import Gamma, Linear, Poisson, QuantityHead

__all__ = [
    "HEADS",
    "ClassHead",
    "Gamma",
    "Head",
    "Linear",
    "Poisson",
    "QuantityHead",
    "Sigmoids",
    "Softmax",
]

# By the name of the loss.
HEADS: dict[str, Head] = {
    head.name: head
    for head in (Sigmoids(), Softmax(), SquaredError(), Linear(), Poisson(), Gamma())
}
