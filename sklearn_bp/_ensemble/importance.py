"""Permutation importance, on the folds' held-out rows."""

import numpy as np

from .._network.arrays import Array
from .budget import Budget
from .encoded import EncodedTable
from .folds import CrossValidation
from .model import Ensemble
from .selection import Average, ensemble_of_fold

# Over all the folds. A small table's rows are each permuted up to so many times.
_LEAST_ROWS, _MOST_ROWS, _MOST_VALUES, _MAX_TIMES = 300, 20_000, 80_000, 2
_VALUES_PER_BLOCK = 2**14


def importances(validation: CrossValidation, average: Average, budget: Budget) -> Array:
    """Return each column's share of the rise of the loss, in as many folds as time allows.

    Weights would tell less: a network can give large ones to a column of noise.
    """
    table = validation.table
    n_columns = table.encoder.schema.n_columns
    in_all = min(
        _MOST_VALUES // n_columns, _MAX_TIMES * len(validation.held_out), _MOST_ROWS
    )
    n_rows = max(in_all, _LEAST_ROWS) // len(validation.folds) + 1
    n_blocks = min(n_rows * n_columns // _VALUES_PER_BLOCK + 1, n_rows)
    counted = np.flatnonzero(table.targets.counted)
    increases = np.zeros(n_columns)
    for index, fold in enumerate(validation.folds):
        ensemble = ensemble_of_fold(validation, average, index)
        # From the whole table, since a column may be constant within a fold.
        others = np.random.default_rng(fold.seed).choice(counted, n_rows)
        pairs = np.array([np.resize(fold.test, n_rows), others])
        for rows, others in np.array_split(pairs, n_blocks, axis=1):
            increases += _loss_increases(table, ensemble, rows, others)
        if budget.is_spent():
            break
    return as_shares(increases)


def as_shares(increases: Array) -> Array:
    """Return rises of the loss as shares of their total, or equal shares if none rose."""
    shares = increases.clip(min=0) if increases.max() > 0 else np.ones(len(increases))
    return np.asarray(shares / shares.sum())


def _loss_increases(
    table: EncodedTable, ensemble: Ensemble, rows: Array, others: Array
) -> Array:
    """Return how far the summed loss rises when a column's values come from `others`.

    z(2) is a sum over the columns, so each swap only adds its change to the row's z(2).
    """
    encoder, head, n_rows = ensemble.encoder, ensemble.output.head, len(rows)
    n_columns = encoder.schema.n_columns
    slots = encoder.slots(table.encode(encoder, rows))
    changes = encoder.by_column(encoder.slots(table.encode(encoder, others)) - slots)
    changes.resize(((n_columns + 1) * n_rows, slots.shape[1]))  # and last, no change
    average = np.zeros(1)  # grows to (n_rows, n_columns + 1, 1, n_values)
    for stack in ensemble.stacks:
        for network, first in enumerate(np.hsplit(stack.first, len(stack.weights))):
            changed = (changes @ first).reshape(-1, n_rows, first.shape[1]).swapaxes(0, 1)
            unchanged = (slots @ first)[:, np.newaxis]
            predictions = stack.predict_pairs(changed, unchanged, head, network)
            average = average + stack.weights[network] * predictions.astype(float)
    targets = table.targets.take(rows.repeat(n_columns + 1))
    losses = targets.losses(average.reshape(len(targets.values), -1).T)
    losses = (losses * targets.sample_weight).reshape(n_rows, -1).sum(axis=0)
    return np.asarray(losses[:-1] - losses[-1])
