"""From an encoded table and its folds to the fitted ensemble."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._network.arrays import Array
from .._rows.base import enough_for_rare_classes
from .._rows.threads import borrowing_threads
from .features import block_diagonal
from .importance import loss_increases
from .members import Member, map_inputs, train_member
from .metrics import Metric
from .model import Ensemble, Stack
from .search import Candidate
from .selection import greedy_weights, nested_losses
from .table import Fold, Table

# The search sees this many rows of a fold, to train on and to judge by, if no class is
# rare.
_MAX_SEARCHED, _MAX_HELD_OUT = 16_000, 20_000
_PERMUTED_ROWS, _PERMUTED_VALUES = (300, 3_000), 300_000  # over all the folds


class Outcome(NamedTuple):
    """An ensemble, and what its held-out rows say of it."""

    ensemble: Ensemble
    weights: Array  # of the candidates
    loss: float
    baseline: float
    standard_error: float  # of their difference
    importances: Array
    held_out: Array  # row numbers
    outcomes: Array  # of the average, on those rows


def make_folds(
    splits: Iterable[tuple[Array, Array]],
    counted: Array,
    targets: Array,
    rng: np.random.Generator,
) -> list[Fold]:
    """Shuffle each split's `counted` rows, and sample them if they are many."""
    enough = 0
    if targets.ndim == 1:
        enough = int(enough_for_rare_classes(np.bincount(targets[counted])))
    folds = []
    for split in splits:
        train, test = (rng.permutation(rows[counted[rows]]) for rows in split)
        if len(train) and len(test):
            sample, test = (
                train[: max(_MAX_SEARCHED, enough)],
                test[: max(_MAX_HELD_OUT, enough)],
            )
            folds.append(Fold(train, sample, test, int(rng.integers(2**31))))
    return folds


@borrowing_threads
def combine(
    table: Table,
    folds: list[Fold],
    candidates: list[Candidate],
    metric: Metric,
    n_columns: int,
    deadline: float,
) -> Outcome:
    """Pick the average of the `candidates`, and judge it."""
    held_out = np.concatenate([fold.test for fold in folds])
    s = table.sample_weight[held_out]
    outcomes = np.array([candidate.outcomes for candidate in candidates])
    weights = greedy_weights(outcomes, s, metric)
    losses = nested_losses(outcomes, s, table.parts[held_out], metric)
    constant = np.concatenate([_constant_losses(table, fold, metric) for fold in folds])
    picked = [(w, c) for w, c in zip(weights, candidates, strict=True) if w]

    increases = _importances(table, folds, picked, metric, n_columns, deadline)
    everything = np.flatnonzero(table.sample_weight)
    trained = np.zeros(len(table.targets), bool)
    for fold in folds:
        trained[fold.train] = True
    # Splits in time order keep the newest rows, which matter most, from every member.
    if not trained[everything].all():
        picked = [
            (w, _on_all_rows(table, folds, c, everything, deadline)) for w, c in picked
        ]
    ensemble = _assemble(table, everything, picked, list(range(len(folds))))

    loss, baseline = (float(np.average(v, weights=s)) for v in (losses, constant))
    error = np.linalg.norm(s * (losses - constant - (loss - baseline))) / s.sum()
    importances = increases.clip(min=0) if increases.max() > 0 else np.ones(n_columns)
    return Outcome(
        ensemble,
        weights,
        loss,
        baseline,
        float(error),
        importances / importances.sum(),
        held_out,
        np.tensordot(weights, outcomes, 1),
    )


def _importances(
    table: Table,
    folds: list[Fold],
    picked: list[tuple[float, Candidate]],
    metric: Metric,
    n_columns: int,
    deadline: float,
) -> Array:
    """Sum the rises of the loss over as many folds as there is time for."""
    increases, counted = np.zeros(n_columns), np.flatnonzero(table.sample_weight)
    n_rows = np.clip(_PERMUTED_VALUES / n_columns, *_PERMUTED_ROWS) / len(folds)
    for index, fold in enumerate(folds):
        rows = fold.test[: math.ceil(n_rows)]
        # From the whole table, since a column may be constant within a fold.
        others = np.random.default_rng(fold.seed).choice(counted, len(rows))
        increases += loss_increases(
            _assemble(table, fold.train, picked, [index]),
            table.positions[rows],
            table.positions[others],
            table.targets[rows],
            table.sample_weight[rows],
            metric,
            n_columns,
        )
        if time.monotonic() > deadline:
            break
    return increases


def _on_all_rows(
    table: Table, folds: list[Fold], candidate: Candidate, rows: Array, deadline: float
) -> Candidate:
    """Train each member further on `rows`, while there is time."""
    recipe, members = replace(candidate.recipe, all_rows=True), list(candidate.members)
    for index, (fold, member) in enumerate(zip(folds, candidate.members, strict=True)):
        if (left := deadline - time.monotonic()) > 0:
            whole = fold._replace(train=np.random.default_rng(fold.seed).permutation(rows))
            members[index] = train_member(
                table, whole, recipe, member.scale, member.thetas, left
            )
    return candidate._replace(members=members)


def _constant_losses(table: Table, fold: Fold, metric: Metric) -> Array:
    y = table.head.targets(table.targets[fold.train], table.n_outputs)
    s = table.sample_weight[fold.train]
    z = table.head.best_constant(np.array([row @ s for row in y]) / s.sum(), s.sum())
    prediction = metric.prediction(np.repeat(z[:, np.newaxis], len(fold.test), axis=1))
    return metric.loss(metric.outcome(prediction, table.targets[fold.test]))


def _assemble(
    table: Table, rows: Array, picked: list[tuple[float, Candidate]], folds: list[int]
) -> Ensemble:
    """Average the members of `folds`, with the target means of `rows`."""
    tables = [means.table for means in table.target_means(rows)]
    families: dict[Any, list[tuple[float, Member]]] = defaultdict(list)
    for weight, (recipe, members, _, _) in picked:
        families[recipe.ramps, recipe.activation, recipe.layers] += [
            (weight, members[fold]) for fold in folds
        ]
    stacks = []
    for (ramps, activation, _), family in families.items():
        maps = [f.of_slots for f in table.features[ramps]] + [
            np.eye(t.shape[1]) for t in tables
        ]
        of_slots = block_diagonal(maps).T
        networks = [map_inputs(member.thetas, of_slots) for _, member in family]
        stacks.append(
            Stack.of(activation, [weight / len(folds) for weight, _ in family], networks)
        )
    return Ensemble(table.variables, tables, stacks)
