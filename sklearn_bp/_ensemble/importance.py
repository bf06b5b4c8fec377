"""Permutation importance, on the folds' held-out rows."""

import time
from collections.abc import Callable

import numpy as np

from .._network.arrays import Array
from .._rows.threads import borrowing_threads
from .model import Ensemble
from .table import Fold, Folds

# Over all the folds. A small table's rows are each permuted up to so many times.
_LEAST_ROWS, _VALUES, _MAX_TIMES = 300, 150_000, 4
_VALUES_PER_BLOCK = 2**14


@borrowing_threads
def importances(folds: Folds, of_fold: Callable[[int], Ensemble], deadline: float) -> Array:
    """Share out the rise of the loss, over as many folds as there is time for.

    Weights would tell less: a network can give large ones to a column of noise.
    """
    increases = np.zeros(len(folds.table.encoder.kinds))
    n_rows = min(_VALUES // len(increases), _MAX_TIMES * len(folds.held_out), 20_000)
    n_rows = max(n_rows, _LEAST_ROWS) // len(folds) + 1
    n_blocks = min(n_rows * len(increases) // _VALUES_PER_BLOCK + 1, n_rows)
    # From the whole table, since a column may be constant within a fold.
    counted = np.flatnonzero(folds.table.targets.sample_weight)
    for index, fold in enumerate(folds):
        others = np.random.default_rng(fold.seed).choice(counted, n_rows)
        ensemble, pairs = of_fold(index), np.array([np.resize(fold.test, n_rows), others])
        for block in np.array_split(pairs, n_blocks, axis=1):
            increases += _loss_increases(folds, fold, ensemble, *block)
        if time.monotonic() > deadline:
            break
    shares = increases.clip(min=0) if increases.max() > 0 else np.ones(len(increases))
    return np.asarray(shares / shares.sum())


def _loss_increases(
    folds: Folds, fold: Fold, ensemble: Ensemble, rows: Array, others: Array
) -> Array:
    """Return how far the summed loss rises when a column's values come from `others`."""
    encoder, head, n_rows = ensemble.encoder, ensemble.output.head, len(rows)
    slots, theirs = (
        encoder.slots(folds.encode(encoder, some, fold.train)) for some in (rows, others)
    )
    changes, n_columns = encoder.by_column(theirs - slots), len(encoder.kinds)
    changes.resize(((n_columns + 1) * n_rows, slots.shape[1]))  # and last, no change
    average = np.zeros(1)
    for stack in ensemble.stacks:
        for network, first in enumerate(np.hsplit(stack.first, len(stack.weights))):
            left = (changes @ first).reshape(-1, n_rows, first.shape[1]).swapaxes(0, 1)
            pairs = stack.predict_pairs(left, (slots @ first)[:, np.newaxis], head, network)
            average = average + stack.weights[network] * pairs.astype(float)
    targets = folds.table.targets.take(rows.repeat(n_columns + 1))
    losses = targets.losses(average.reshape(len(targets.values), -1).T)
    losses = (losses * targets.sample_weight).reshape(n_rows, -1).sum(axis=0)
    return np.asarray(losses[:-1] - losses[-1])
