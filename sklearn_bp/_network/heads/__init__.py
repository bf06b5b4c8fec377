"""Heads: what the output layer computes, and what it pays for a mistake."""

from .base import Head
from .classes import ClassHead, Sigmoids, Softmax, SquaredError
from .quantities import DEFAULT_POWER, Gamma, Linear, Poisson, QuantityHead, Tweedie

__all__ = [
    "DEFAULT_POWER",
    "HEADS",
    "ClassHead",
    "Gamma",
    "Head",
    "Linear",
    "Poisson",
    "QuantityHead",
    "Sigmoids",
    "Softmax",
    "Tweedie",
    "head_of",
]

# By the name of the loss.
HEADS: dict[str, Head] = {
    head.name: head
    for head in (
        Sigmoids(),
        Softmax(),
        SquaredError(),
        Linear(),
        Poisson(),
        Tweedie(),
        Gamma(),
    )
}


def head_of(loss: str, power: float) -> Head:
    """Return the head of a loss. Only "tweedie" has a power."""
    # As Python's float, since numpy's would widen float32 arrays.
    return Tweedie(float(power)) if loss == Tweedie.name else HEADS[loss]
