"""Permutation importance, on the folds' held-out rows."""

import numpy as np

from .._network.arrays import Array
from .metrics import Metric
from .model import Ensemble


def loss_increases(
    ensemble: Ensemble,
    positions: Array,
    others: Array,
    targets: Array,
    sample_weight: Array,
    metric: Metric,
    n_columns: int,
) -> Array:
    """Return how far the summed loss rises when a column's values come from `others`.

    Weights would tell less: a network can give large ones to a column of noise.
    """

    def loss(sums: list[Array]) -> float:
        prediction = sum(s.predict(z, metric) for s, z in zip(stacks, sums, strict=True))
        outcomes = metric.outcome(np.asarray(prediction), targets)
        return float(metric.loss(outcomes) @ sample_weight)

    variables, tables, stacks = ensemble
    slots = ensemble.slots(positions).astype(float)
    sums = [slots @ stack.first for stack in stacks]
    owners = np.repeat(
        [v.column for v in variables] + [v.column for v in variables if v.has_many_levels],
        [v.n_slots for v in variables] + [table.shape[1] for table in tables],
    )
    changes = (ensemble.slots(others) - slots).tocsc()
    plain, increases = loss(sums), np.zeros(n_columns)
    for column in np.unique(owners).astype(int):
        own = np.flatnonzero(owners == column)
        change = changes[:, own]
        shifted = [z + change @ s.first[own] for s, z in zip(stacks, sums, strict=True)]
        increases[column] = loss(shifted) - plain
    return increases
