"""From the candidates of a search to the fitted ensemble."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._encoder.encoder import Encoder
from .._network.arrays import Array
from .._network.stack import Stack
from .._rows.threads import borrowing_threads
from .features import block_diagonal
from .members import MUTED, Member, map_inputs
from .model import Ensemble
from .output import Output
from .search import Candidate, Workers
from .selection import greedy_weights, nested_weights, share_out
from .table import Folds, Table

# The candidates of the average, each with its weight.
Picks = list[tuple[float, Candidate]]

_REFIT_ITERATIONS = 25


class HeldOut(NamedTuple):
    """The average's out-of-fold predictions. A row comes once per fold that tests it."""

    rows: Array
    predictions: Array  # in the networks' units, with one column per sample


class Outcome(NamedTuple):
    """An ensemble, and what its held-out rows say of it."""

    ensemble: Ensemble
    weights: Array  # of the candidates
    loss: float
    baseline: float
    standard_error: float  # of their difference
    held_out: HeldOut
    of_fold: Callable[[int], Ensemble]  # that fold's own members alone


@borrowing_threads
def combine(
    folds: Folds, candidates: list[Candidate], workers: Workers | None, deadline: float
) -> Outcome:
    """Pick the average of the `candidates`, and judge it. Any `workers` refit it."""
    table, rows, tested, head = folds.table, folds.held_out, folds.tested, folds.tested.head

    def forecasts() -> Iterator[Array]:
        return (folds.forecast(candidate.expected(head))[0] for candidate in candidates)

    outcomes = np.array([head.outcome(each, tested.values) for each in forecasts()])
    weights = greedy_weights(outcomes, tested)
    picks = [(w, c) for w, c in zip(weights, candidates, strict=True) if w]
    average, share = folds.forecast(np.asarray(sum(w * c.expected(head) for w, c in picks)))
    output = Output.learn(table.targets, rows, average)

    nested = nested_weights(outcomes, tested, folds.parts[rows])
    average = np.asarray(sum(w * each for w, each in zip(nested, forecasts(), strict=True)))
    floor = (output.floor - tested.offset) / np.where(tested.unit > 0, tested.unit, 1)
    average = average.clip(min=floor[:, np.newaxis])
    guesses = np.hstack([table.targets.take(f.train).constant(len(f.test)) for f in folds])
    s, losses, constant = (
        tested.sample_weight,
        tested.losses(average),
        tested.losses(guesses),
    )
    loss, baseline = (float(np.average(v, weights=s)) for v in (losses, constant))
    error = np.linalg.norm(s * (losses - constant - (loss - baseline))) / s.sum()

    def of_fold(index: int) -> Ensemble:
        encoder = folds.encoder(index, all_rows=True)
        trend = folds.trend(folds[index].train).times(share) if share else None
        own = [(w, c._replace(members=[c.members[index]])) for w, c in picks]
        return Ensemble(encoder, stacks_of(table, encoder, own), output, trend)

    kept = zip(picks, share_out(weights[weights > 0], len(folds)), strict=True)
    fewer = [(w, c._replace(members=[c.members[i] for i in own])) for (w, c), own in kept]
    encoder, refitted = _on_all_rows(folds, fewer, workers, deadline)
    trend = folds.trend().times(share) if share else None
    ensemble = Ensemble(encoder, stacks_of(table, encoder, refitted), output, trend)
    if head.has_log_link:
        counted = np.flatnonzero(table.targets.sample_weight)
        fitted = ensemble.average(folds.encode(encoder, counted))
        ensemble = ensemble._replace(
            output=output.balanced(table.targets.take(counted), fitted)
        )
    held_out = HeldOut(rows, average)
    return Outcome(ensemble, weights, loss, baseline, float(error), held_out, of_fold)


def cv_predictions(folds: Folds, outcome: Outcome) -> Array:
    """Return each row's last out-of-fold prediction in the user's units, or NaN."""
    (rows, predictions), targets = outcome.held_out, folds.table.targets
    result = np.full((len(targets.values), len(predictions)), np.nan)
    for index, fold in enumerate(folds):
        if len(fold.spare):
            ensemble = outcome.of_fold(index)
            spare = folds.encode(ensemble.encoder, fold.spare, fold.train)
            result[fold.spare] = ensemble.predict_rows(spare)
    values = targets.offset + targets.unit * predictions.T
    result[rows] = values.clip(min=outcome.ensemble.output.floor)
    return result


def _on_all_rows(
    folds: Folds, picks: Picks, workers: Workers | None, deadline: float
) -> tuple[Encoder, Picks]:
    """Fit the encoder on all the rows, and train the members further on them.

    A large table gains little from that, unless some rows were in no training fold. Splits
    in time order keep the newest rows, which matter most, from every member.
    """
    table, trained = folds.table, np.zeros(len(folds.parts), bool)
    rows = np.flatnonzero(table.targets.sample_weight)
    encoder, whole = folds.fit(rows, rows[:1], 0)
    for fold in folds:
        trained[fold.train] = True
    saw_all, members = trained[rows].all(), [(c, m) for _, c in picks for m in c.members]
    least = 2 * sum(member.pace for _, member in members)
    if not workers or (saw_all and folds.is_sampled) or time.monotonic() + least > deadline:
        return encoder, picks

    whole = whole.take(np.random.default_rng(folds[0].seed).permutation(len(rows)))
    # The trend's share was chosen for the cycles that most folds had.
    muted = sorted((folds.open(i, False).muted for i in range(len(folds))), key=len)
    whole = whole._replace(muted=muted[(len(muted) - 1) // 2])
    tries = [
        (
            whole,
            replace(c.recipe, max_iter=_REFIT_ITERATIONS) if saw_all else c.recipe,
            for_refit(table, c.recipe.ramps, member.scale),
            member.thetas,
        )
        for c, member in members
    ]
    refitted = iter(workers.train(table, tries, deadline))
    return encoder, [
        (w, c._replace(members=[next(refitted) for _ in c.members])) for w, c in picks
    ]


def for_refit(table: Table, ramps: bool, scale: Array) -> Array:
    """Give the time its say again, since a fold never saw the newest ramps or seasons."""
    if table.encoder.clock is not None:
        widths = [len(f.covariance) for f in table.features[ramps]]
        own = slice(*np.cumsum([0, *widths])[table.encoder.clock :][:2])
        scale = np.where(scale == MUTED, 1, scale)
        scale[own] = scale[own].clip(min=np.sqrt(np.mean(scale[own] ** 2)))
    return scale


def stacks_of(table: Table, encoder: Encoder, picks: Picks) -> list[Stack]:
    """Stack the members, with their first layers moved onto the slots."""
    families: dict[Any, list[tuple[float, Member]]] = defaultdict(list)
    for weight, (recipe, members, _) in picks:
        families[recipe.ramps, recipe.activation, recipe.layers] += [
            (weight / len(members), member) for member in members
        ]
    stacks = []
    for (ramps, activation, _), family in families.items():
        maps = [features.of_slots for features in table.features[ramps]]
        of_slots = block_diagonal(maps + [np.eye(e.width) for e in encoder.supervised]).T
        networks = [map_inputs(member.thetas, of_slots) for _, member in family]
        stacks.append(Stack.of(activation, [weight for weight, _ in family], networks))
    return stacks
