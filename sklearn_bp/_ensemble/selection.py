"""Choosing the average of the candidates, and estimating its loss."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._encoder.encoder import Encoder
from .._network.arrays import Array
from .._network.heads import ClassHead
from .._network.stack import Stack
from .candidates import Candidate, predict_held_out
from .encoded import EncodedTable
from .features import through
from .folds import CrossValidation
from .members import Member, MemberConfig, stack_of
from .model import Ensemble
from .output import Output
from .targets import Losses, Targets

_N_PICKS = 20
# More networks would make predicting slower, and hardly lower the loss.
_NETWORKS, _NETWORKS_PER_FOLD = 15, 3


class Pick(NamedTuple):
    """Members of one config, which share its weight in the average."""

    weight: float
    config: MemberConfig
    members: list[Member]


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """Rows that were predicted without being trained on. A row may come several times."""

    positions: Array  # (n_rows, n_unsupervised)
    targets: Targets
    predictions: Array  # (n_values, n_rows), in the networks' units
    parts: Array  # (n_rows,) as in `Partition`
    losses: Losses


@dataclass(frozen=True, kw_only=True)
class Average:
    """The weighted candidates, with one member per fold, and how well they did."""

    weights: Array  # (n_candidates,)
    picks: list[Pick]  # those of the candidates that have any weight
    output: Output
    held_out: HeldOut


def choose_average(validation: CrossValidation, candidates: list[Candidate]) -> Average:
    """Weigh the candidates by their out-of-fold predictions, and judge the result."""
    table, rows, tested = validation.table, validation.held_out, validation.tested

    def predict(candidate: Candidate) -> Array:  # with many classes, too large to keep
        return predict_held_out(candidate.members)

    outcomes = np.array(
        [tested.head.outcome(predict(c), tested.values) for c in candidates]
    )
    weights = greedy_weights(outcomes, tested)
    picked = [(w, c) for w, c in zip(weights, candidates, strict=True) if w]
    output = Output.learn(
        table.targets, rows, np.asarray(sum(w * predict(c) for w, c in picked))
    )

    nested = nested_weights(outcomes, tested, table.parts[rows])
    predictions = np.asarray(
        sum(w * predict(c) for w, c in zip(nested, candidates, strict=True))
    )
    predictions = predictions.clip(min=tested.in_network_units(output.floor[np.newaxis]))
    constants = [
        table.targets.take(f.train).constant(len(f.test)) for f in validation.folds
    ]
    return Average(
        weights=weights,
        picks=[Pick(w, c.config, c.members) for w, c in picked],
        output=output,
        held_out=HeldOut(
            positions=table.positions[rows],
            targets=tested,
            predictions=predictions,
            parts=table.parts[rows],
            losses=tested.judge(predictions, np.hstack(constants)),
        ),
    )


def greedy_weights(outcomes: Array, targets: Targets) -> Array:
    """Pick candidates one by one, with replacement (Caruana et al., 2004).

    `outcomes` has the head's `outcome` of each candidate along its first axis.
    """
    counts, total = np.zeros(len(outcomes)), np.zeros_like(outcomes[0])
    for n_picks in range(1, _N_PICKS + 1):
        losses = targets.head.deviance((total + outcomes) / n_picks, targets.values)
        best = np.argmin(losses @ targets.sample_weight)
        counts[best] += 1
        total += outcomes[best]
    return counts / _N_PICKS


def nested_weights(outcomes: Array, targets: Targets, parts: Array) -> Array:
    """Return (n_candidates, n_rows) weights, as picked without each row's part.

    The loss on the rows that chose the weights would be optimistic.
    """
    weights = np.empty((len(parts), len(outcomes)))
    for part in np.unique(parts):
        own = parts == part
        weights[own] = greedy_weights(outcomes[..., ~own], targets.take(~own))
    return weights.T


def with_fewer_members(picks: list[Pick]) -> list[Pick]:
    """Keep about 15 networks in all. The more a pick weighs, the more it keeps."""
    weights, n_folds = np.array([pick.weight for pick in picks]), len(picks[0].members)
    return [
        pick._replace(members=[pick.members[fold] for fold in folds])
        for pick, folds in zip(picks, share_out(weights, n_folds), strict=True)
    ]


def share_out(weights: Array, n_folds: int) -> list[Array]:
    """Return the folds whose members each pick keeps.

    The folds take turns, so that every row was trained on by about as many members.
    """
    counts = np.ones(len(weights), int)
    for _ in range(max(_NETWORKS, _NETWORKS_PER_FOLD * n_folds) - len(weights)):
        claims = np.where(counts < n_folds, weights / (counts + 0.5), 0)
        counts[np.argmax(claims)] += 1
    counts = counts.clip(max=n_folds)
    return np.split(np.arange(counts.sum()) % n_folds, np.cumsum(counts)[:-1])


def ensemble_of_fold(validation: CrossValidation, average: Average, index: int) -> Ensemble:
    """Return the average of one fold's members, which have not seen its test rows."""
    encoder = validation.fitted(index, all_rows=True).encoder
    picks = [pick._replace(members=[pick.members[index]]) for pick in average.picks]
    stacks = stacks_of(picks, validation.table, encoder)
    return Ensemble(encoder=encoder, stacks=stacks, output=average.output)


def out_of_fold_predictions(validation: CrossValidation, average: Average) -> Array:
    """Return (n_rows, n_values): each row's last such prediction, or NaN if it has none."""
    table, predictions = validation.table, average.held_out.predictions
    result = np.full((len(table.positions), len(predictions)), np.nan)
    for index, fold in enumerate(validation.folds):
        if len(fold.spare):
            ensemble = ensemble_of_fold(validation, average, index)
            spare = table.encode(ensemble.encoder, fold.spare)
            result[fold.spare] = ensemble.predict_rows(spare)
    values = table.targets.in_user_units(predictions)
    if isinstance(table.targets.head, ClassHead):
        values /= values.sum(axis=1, keepdims=True)  # they were rounded to float32
    result[validation.held_out] = values.clip(min=average.output.floor)
    return result


def stacks_of(picks: list[Pick], table: EncodedTable, encoder: Encoder) -> list[Stack]:
    """Stack the members of one family, with their first layers moved onto the slots."""
    by_family: dict[MemberConfig, list[Pick]] = defaultdict(list)
    for pick in picks:
        by_family[pick.config.family].append(pick)
    stacks = []
    for family, alike in by_family.items():
        of_slots = table.features[family.ramps].of_slots
        if n_scores := sum(encoding.width for encoding in encoder.supervised):
            of_slots = sparse.block_diag([of_slots, sparse.eye_array(n_scores)], "csr")
        weights = [p.weight / len(p.members) for p in alike for _ in p.members]
        networks = [through(of_slots, m.thetas) for p in alike for m in p.members]
        stacks.append(stack_of(family, table.targets, table.constraints, weights, networks))
    return stacks
