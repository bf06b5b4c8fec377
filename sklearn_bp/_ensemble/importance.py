"""Permutation importance, on the folds' held-out rows."""

import math
import time
from collections.abc import Callable

import numpy as np

from .._network.arrays import Array
from .._rows.threads import borrowing_threads
from .model import Ensemble
from .table import Fold, Folds

_PERMUTED_ROWS, _PERMUTED_VALUES = (300, 3_000), 300_000  # over all the folds


@borrowing_threads
def importances(folds: Folds, of_fold: Callable[[int], Ensemble], deadline: float) -> Array:
    """Share out the rise of the loss, over as many folds as there is time for.

    Weights would tell less: a network can give large ones to a column of noise.
    """
    increases = np.zeros(len(folds.table.encoder.kinds))
    n_rows = np.clip(_PERMUTED_VALUES / len(increases), *_PERMUTED_ROWS) / len(folds)
    for index, fold in enumerate(folds):
        increases += _loss_increases(folds, fold, of_fold(index), math.ceil(n_rows))
        if time.monotonic() > deadline:
            break
    shares = increases.clip(min=0) if increases.max() > 0 else np.ones(len(increases))
    return np.asarray(shares / shares.sum())


def _loss_increases(folds: Folds, fold: Fold, ensemble: Ensemble, n_rows: int) -> Array:
    """Return how far the summed loss rises when a column's values come from other rows."""
    encoder, rows, head = ensemble.encoder, fold.test[:n_rows], ensemble.output.head
    targets, columns = folds.table.targets.take(rows), np.unique(encoder.owners)
    # From the whole table, since a column may be constant within a fold.
    counted = np.flatnonzero(folds.table.targets.sample_weight)
    others = np.random.default_rng(fold.seed).choice(counted, len(rows))
    slots = encoder.slots(folds.encode(encoder, rows, fold.train))
    changes = (encoder.slots(folds.encode(encoder, others, fold.train)) - slots).tocsc()
    sums = [slots @ stack.first for stack in ensemble.stacks]

    def loss(column: int | None) -> float:
        own = np.flatnonzero(encoder.owners == column)
        change, average = changes[:, own], np.zeros(1)
        for stack, z in zip(ensemble.stacks, sums, strict=True):
            average = average + stack.predict_sums(z + change @ stack.first[own], head)
        return float(targets.losses(np.transpose(average)) @ targets.sample_weight)

    increases = np.zeros(len(encoder.kinds))
    increases[columns] = np.subtract(list(map(loss, columns)), loss(None))
    return increases
