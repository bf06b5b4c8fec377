"""Starting weights at which no layer is saturated or dead."""

from itertools import pairwise

import numpy as np

from .._network.arrays import Array
from .._network.network import Architecture
from .._network.parameters import roll, unroll
from .objective import Objective
from .summary import Summary

# The output layer starts smaller, so that the first guesses are not confident.
_OUTPUT_SHRINK = 0.75


def initial_theta(
    architecture: Architecture,
    summary: Summary,
    spread_limits: tuple[float, float],
    rng: np.random.Generator,
) -> Array:
    """Draw weights that suit the moments of the features and of the targets."""
    sizes, g, head = architecture
    thetas: list[Array] = []
    for inputs, units in pairwise(sizes):
        W = rng.standard_normal((units, inputs))
        if thetas:
            W *= g.deeper_spread / np.sqrt(inputs)
            centre = np.full(inputs, g.centre)
        else:
            W *= g.first_spread * _feature_scales(summary, *spread_limits)
            centre = summary.mean
        thetas.append(np.column_stack([-W @ centre, W]))
    thetas[-1] *= _OUTPUT_SHRINK
    thetas[-1][:, 0] += head.best_constant(summary.target_mean, summary.m)
    return unroll(thetas)


def temper(theta: Array, loss: Objective, baseline: float) -> None:
    """Shrink the output layer, in place, until the `loss` is near that of guessing.

    Weights that have not seen the outliers can be wildly wrong on them. J is then nearly
    piecewise linear, and gives L-BFGS no curvature to use.
    """
    worst = 2 * max(baseline, loss.cost(np.zeros_like(theta)))
    for _ in range(10):
        if (cost := loss.cost(theta)) <= worst:
            return
        output_layer = roll(theta, loss.rows.architecture.sizes)[-1]
        output_layer *= min(max(1e-3, worst / cost), 0.5)


def _feature_scales(summary: Summary, min_spread: float, max_spread: float) -> Array:
    """Return the spread of each feature's weights that gives z a spread near 1."""
    spread = summary.spread.clip(max=max_spread)
    varies = spread > 0
    # A nearly constant feature must not get a huge weight.
    typical = max(float(np.median(spread[varies])) if varies.any() else 1.0, min_spread)
    # A constant's size stands in for its spread, or float32 would lose the bias.
    size = np.where(varies, spread, abs(summary.mean))
    return np.asarray(1 / (np.maximum(size, typical) * np.sqrt(len(size))))
