"""How the networks' predictions are averaged, and how the average is judged."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from .._network.arrays import Array
from .._network.heads import Head, Linear, Softmax
from .members import Recipe


class Metric(NamedTuple):
    """Its arrays have one column per sample."""

    prediction: Callable[[Array], Array]  # what is averaged, from z(L)
    # All that the loss needs of a prediction, given the targets. It is linear in it.
    outcome: Callable[[Array, Array], Array]
    loss: Callable[[Array], Array]  # each sample's, from its outcome
    head: Callable[[int], Head]  # what the networks are trained with, by their outputs
    families: list[Recipe]  # each one's first try


def _probabilities(z: Array) -> Array:
    return np.asarray(expit(z * [[-1], [1]]) if len(z) == 1 else softmax(z, axis=0))


def _of_true_class(probabilities: Array, codes: Array) -> Array:
    return np.take_along_axis(probabilities, codes[np.newaxis], axis=0)


def _log_loss(p: Array) -> Array:
    return np.asarray(-np.log(np.maximum(p[..., 0, :], 1e-15)))


LOG_LOSS = Metric(
    _probabilities,
    _of_true_class,
    _log_loss,
    Softmax.build,
    [Recipe(True, (32, 32), 30), Recipe(False, (32,), 10)],
)


def _errors(predictions: Array, targets: Array) -> Array:
    return np.asarray(predictions - targets.T)


def _mean_square(errors: Array) -> Array:
    return np.asarray(np.square(errors).mean(axis=-2))


# tanh levels off, which guards against rows that are extreme in many columns at once.
SQUARED_ERROR = Metric(
    np.asarray,
    _errors,
    _mean_square,
    Linear.build,
    [Recipe(True, (32, 32), 4, "tanh"), Recipe(True, (32, 32), 10)],
)
