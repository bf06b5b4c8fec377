"""From the candidates of a search to the fitted ensemble."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._encoder.encoder import Encoder
from .._network.arrays import Array
from .._rows.threads import borrowing_threads
from .features import block_diagonal
from .importance import importances
from .members import Member, map_inputs, train_member
from .model import Ensemble, Stack
from .output import Output
from .search import Candidate
from .selection import greedy_weights, nested_losses
from .table import Folds, Table

# The candidates of the average, each with its weight.
Picks = list[tuple[float, Candidate]]


class HeldOut(NamedTuple):
    """The average's out-of-fold predictions. A row comes once per fold that tests it."""

    rows: Array
    folds: Array
    predictions: Array  # in the networks' units, with one column per sample


class Outcome(NamedTuple):
    """An ensemble, and what its held-out rows say of it."""

    ensemble: Ensemble
    weights: Array  # of the candidates
    loss: float
    baseline: float
    standard_error: float  # of their difference
    importances: Array
    held_out: HeldOut


@borrowing_threads
def combine(folds: Folds, candidates: list[Candidate], deadline: float) -> Outcome:
    """Pick the average of the `candidates`, and judge it."""
    table, rows = folds.table, folds.held_out
    head, tested = table.targets.head, table.targets.take(rows)
    outcomes = np.array(
        [head.outcome(head.expected(c.out_of_fold), tested.values) for c in candidates]
    )
    weights = greedy_weights(outcomes, tested)
    picks = [(w, c) for w, c in zip(weights, candidates, strict=True) if w]
    held_out = HeldOut(
        rows,
        np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds]),
        np.asarray(sum(w * head.expected(c.out_of_fold) for w, c in picks)),
    )
    output = Output.learn(table.targets, rows, held_out.predictions)

    s, losses = tested.sample_weight, nested_losses(outcomes, tested, folds.parts[rows])
    guesses = [table.targets.take(f.train).constant(len(f.test)) for f in folds]
    constant = tested.losses(np.hstack(guesses))
    loss, baseline = (float(np.average(v, weights=s)) for v in (losses, constant))
    error = np.linalg.norm(s * (losses - constant - (loss - baseline))) / s.sum()

    of_folds = (
        _assemble(table, folds.encoder(i, True), picks, [i], output)
        for i in range(len(folds))
    )
    shares = importances(folds, of_folds, deadline)
    encoder, picks = _on_all_rows(folds, picks, deadline)
    ensemble = _assemble(table, encoder, picks, range(len(folds)), output)
    return Outcome(ensemble, weights, loss, baseline, float(error), shares, held_out)


def _on_all_rows(folds: Folds, picks: Picks, deadline: float) -> tuple[Encoder, Picks]:
    """Fit the encoder on all the rows, and refit the members if no fold had some of them.

    Splits in time order keep the newest rows, which matter most, from every member.
    """
    rows = np.flatnonzero(folds.table.targets.sample_weight)
    encoder, whole = folds.fit(rows, rows[:1], 0)
    trained = np.zeros(rows[-1] + 1, bool)
    for fold in folds:
        trained[fold.train] = True
    if trained[rows].all():
        return encoder, picks

    def refit(candidate: Candidate, member: Member) -> Member:
        if (left := deadline - time.monotonic()) <= 0:
            return member
        recipe = replace(candidate.recipe, all_rows=True)
        return train_member(folds.table, whole, recipe, member.scale, member.thetas, left)

    order = np.random.default_rng(folds[0].seed).permutation(len(rows))
    whole = whole._replace(rows=rows[order], scores=whole.scores[order])
    return encoder, [
        (w, c._replace(members=[refit(c, member) for member in c.members]))
        for w, c in picks
    ]


def _assemble(
    table: Table, encoder: Encoder, picks: Picks, folds: Sequence[int], output: Output
) -> Ensemble:
    """Average the members of `folds`, with their first layers moved onto the slots."""
    families: dict[Any, list[tuple[float, Member]]] = defaultdict(list)
    for weight, (recipe, members, _) in picks:
        families[recipe.ramps, recipe.activation, recipe.layers] += [
            (weight / len(folds), members[fold]) for fold in folds
        ]
    stacks = []
    for (ramps, activation, _), family in families.items():
        maps = [features.of_slots for features in table.features[ramps]]
        of_slots = block_diagonal(maps + [np.eye(e.width) for e in encoder.supervised]).T
        networks = [map_inputs(member.thetas, of_slots) for _, member in family]
        stacks.append(Stack.of(activation, [weight for weight, _ in family], networks))
    return Ensemble(encoder, stacks, output)
