"""Permutation importance, on the folds' held-out rows."""

import math
import time
from collections.abc import Iterable

import numpy as np

from .._network.arrays import Array
from .model import Ensemble
from .table import Fold, Folds

_PERMUTED_ROWS, _PERMUTED_VALUES = (300, 3_000), 300_000  # over all the folds


def importances(folds: Folds, ensembles: Iterable[Ensemble], deadline: float) -> Array:
    """Share out the rise of the loss, over as many folds as there is time for.

    Weights would tell less: a network can give large ones to a column of noise.
    """
    increases = np.zeros(len(folds.table.encoder.kinds))
    n_rows = np.clip(_PERMUTED_VALUES / len(increases), *_PERMUTED_ROWS) / len(folds)
    for fold, ensemble in zip(folds, ensembles, strict=True):
        increases += _loss_increases(folds, fold, ensemble, math.ceil(n_rows))
        if time.monotonic() > deadline:
            break
    shares = increases.clip(min=0) if increases.max() > 0 else np.ones(len(increases))
    return np.asarray(shares / shares.sum())


def _loss_increases(folds: Folds, fold: Fold, ensemble: Ensemble, n_rows: int) -> Array:
    """Return how far the summed loss rises when a column's values come from other rows."""

    def loss(sums: list[Array]) -> float:
        pairs = zip(stacks, sums, strict=True)
        average = np.asarray(sum(stack.predict(z, output.head) for stack, z in pairs))
        return float(targets.losses(average) @ targets.sample_weight)

    (encoder, stacks, output), rows = ensemble, fold.test[:n_rows]
    targets = folds.table.targets.take(rows)
    # From the whole table, since a column may be constant within a fold.
    counted = np.flatnonzero(folds.table.targets.sample_weight)
    others = np.random.default_rng(fold.seed).choice(counted, len(rows))
    slots = encoder.slots(folds.encode(encoder, rows)).astype(float)
    changes = (encoder.slots(folds.encode(encoder, others)) - slots).tocsc()
    sums = [slots @ stack.first for stack in stacks]
    plain, increases = loss(sums), np.zeros(len(encoder.kinds))
    for column in np.unique(encoder.owners):
        own = np.flatnonzero(encoder.owners == column)
        change = changes[:, own]
        shifted = [z + change @ s.first[own] for s, z in zip(stacks, sums, strict=True)]
        increases[column] = loss(shifted) - plain
    return increases
