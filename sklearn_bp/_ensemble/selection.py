"""Choosing the average of candidates, and estimating its loss."""

import numpy as np

from .._network.arrays import Array
from .targets import Targets

_PICKS = 20


def greedy_weights(outcomes: Array, targets: Targets) -> Array:
    """Pick candidates one by one, with replacement (Caruana et al., 2004)."""
    counts, total = np.zeros(len(outcomes)), np.zeros_like(outcomes[0])
    for picks in range(1, _PICKS + 1):
        losses = targets.head.deviance((total + outcomes) / picks, targets.values)
        best = np.argmin(losses @ targets.sample_weight)
        counts[best] += 1
        total += outcomes[best]
    return counts / _PICKS


def nested_weights(outcomes: Array, targets: Targets, parts: Array) -> Array:
    """Return each candidate's weight in each row, as picked without the row's part.

    The loss on the rows that picked the average would flatter it.
    """
    weights = np.empty((len(parts), len(outcomes)))
    for part in np.unique(parts):
        own = parts == part
        weights[own] = greedy_weights(outcomes[..., ~own], targets.take(~own))
    return weights.T
