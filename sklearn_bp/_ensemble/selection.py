"""Choosing the average of candidates, and estimating its loss."""

import numpy as np

from .._network.arrays import Array
from .metrics import Metric
from .table import Table

_PICKS = 20
_TAILS = np.array([0, 0.001, 0.0025, 0.005, 0.01])


def greedy_weights(outcomes: Array, sample_weight: Array, metric: Metric) -> Array:
    """Pick candidates one by one, with replacement (Caruana et al., 2004)."""
    counts, total = np.zeros(len(outcomes)), np.zeros_like(outcomes[0])
    for picks in range(1, _PICKS + 1):
        best = np.argmin(metric.loss((total + outcomes) / picks) @ sample_weight)
        counts[best] += 1
        total += outcomes[best]
    return counts / _PICKS


def nested_losses(
    outcomes: Array, sample_weight: Array, parts: Array, metric: Metric
) -> Array:
    """Return each row's loss under an average that was picked without its part.

    The loss on the rows that picked the average would flatter it.
    """
    losses = np.empty(len(parts))
    for part in np.unique(parts):
        own = parts == part
        weights = greedy_weights(outcomes[..., ~own], sample_weight[~own], metric)
        losses[own] = metric.loss(np.tensordot(weights, outcomes[..., own], 1))
    return losses


def prediction_limits(table: Table, held_out: Array, errors: Array) -> Array:
    """Return the lowest and the highest prediction to allow, for each output.

    They are the targets' extremes, or a little inside those if the held-out rows show that
    the most extreme predictions overshoot.
    """
    y, s = table.targets[held_out].T, table.sample_weight[held_out]
    counted, limits = table.targets[table.sample_weight > 0], []
    for shares, draw_in in [(_TAILS, np.maximum), (1 - _TAILS, np.minimum)]:
        options = np.quantile(counted, shares, axis=0)
        losses = [
            (draw_in(y + errors, limit[:, np.newaxis]) - y) ** 2 @ s for limit in options
        ]
        limits.append(options[np.argmin(losses, axis=0), np.arange(len(y))])
    return np.array(limits)
