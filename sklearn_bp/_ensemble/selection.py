"""Choosing the average of candidates, and estimating its loss."""

import numpy as np

from .._network.arrays import Array
from .targets import Targets

_PICKS = 20
# More networks would make predicting slower, and lower the loss by only 0.05%.
_NETWORKS, _NETWORKS_PER_FOLD = 15, 3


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


def share_out(weights: Array, n_folds: int) -> list[Array]:
    """Return the folds whose networks each pick keeps: the more, the more it weighs.

    The folds take turns, so that all the rows keep their say.
    """
    counts = np.ones(len(weights), int)
    for _ in range(max(_NETWORKS, _NETWORKS_PER_FOLD * n_folds) - len(weights)):
        counts[np.argmax(weights / (counts + 0.5) * (counts < n_folds))] += 1
    counts = counts.clip(max=n_folds)
    return np.split(np.arange(counts.sum()) % n_folds, np.cumsum(counts)[:-1])
