"""Choosing the average of candidates, and estimating its loss."""

import numpy as np

from .._network.arrays import Array
from .metrics import Metric

_PICKS = 20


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
