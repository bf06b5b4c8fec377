"""Random starting weights with which every layer is alive."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._network.arrays import Array
from .._network.parameters import unroll
from .objective import Network
from .summary import Summary


class _Scale(NamedTuple):
    first: float  # the spread of z in the first hidden layer
    deeper: float  # the spread of later layers' weights, times √fan_in
    centre: float  # a typical value of the activation


_SCALES = {
    "logistic": _Scale(first=1.5, deeper=4.0, centre=0.5),
    "tanh": _Scale(first=0.5, deeper=1.0, centre=0.0),
    "relu": _Scale(first=0.7, deeper=1.4, centre=0.3),
    "identity": _Scale(first=0.5, deeper=1.0, centre=0.0),
}
# The spreads that features count as having, by solver. Steps of a fixed size could not
# undo the large weights of small features. sgd's steps also grow with a feature, and
# would swamp the small weights of a large one.
_SPREAD_LIMITS = {"lbfgs": (0, np.inf), "adam": (1, np.inf), "sgd": (1, 3)}
# The output layer starts smaller, so that the first guesses are not confident.
_OUTPUT_SHRINK = 0.75


def initial_weights(
    network: Network, summary: Summary, rng: np.random.Generator, solver: str
) -> Array:
    """Draw weights that suit the features' moments and the class frequencies."""
    scale = _SCALES[network.activation]
    thetas: list[Array] = []
    for inputs, units in pairwise(network.sizes):
        W = rng.standard_normal((units, inputs))
        if thetas:
            W *= scale.deeper / np.sqrt(inputs)
            centre = np.full(inputs, scale.centre)
        else:
            W *= scale.first * _feature_scales(summary, *_SPREAD_LIMITS[solver])
            centre = summary.mean
        thetas.append(np.column_stack([-W @ centre, W]))
    thetas[-1] *= _OUTPUT_SHRINK
    thetas[-1][:, 0] += _prior_scores(network, summary)
    return unroll(thetas)


def _feature_scales(summary: Summary, min_spread: float, max_spread: float) -> Array:
    """Return the spread of each feature's weights that gives z a spread near 1."""
    spread = summary.spread.clip(max=max_spread)
    varies = spread > 0
    # A nearly constant feature must not get a huge weight.
    typical = max(float(np.median(spread[varies])) if varies.any() else 1.0, min_spread)
    # A constant's size stands in for its spread, or float32 would lose the bias.
    size = np.where(varies, spread, abs(summary.mean))
    return np.asarray(1 / (np.maximum(size, typical) * np.sqrt(len(size))))


def _prior_scores(network: Network, summary: Summary) -> Array:
    """Return the z(L) that predicts the class frequencies."""
    # Smoothed, since a first partial_fit may bring one row or lack a class.
    p = (summary.frequencies * summary.weight + 0.5) / (summary.weight + 1)
    p = p.clip(1e-12, 1 - 1e-12)
    return np.asarray(np.log(p if network.loss == "softmax" else p / (1 - p)))
