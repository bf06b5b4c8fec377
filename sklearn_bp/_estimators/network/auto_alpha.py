"""`alpha="auto"`: the folds on which one network searches for its λ.

They depend only on which distinct rows there are, and on the total weight of each. So a
weight of 2 finds the same λ as a repeated row, and the order of the rows does not matter.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._inputs.duplicates import find_duplicates, row_keys
from ..._inputs.splits import shuffled_splits
from ..._network.arrays import Array
from ..._rows.base import enough_for_rare_classes
from ..._rows.local import LocalRows, Rows
from ..._training.alpha_search import (
    Scales,
    Verdict,
    held_out_losses,
    rows_to_search,
    search_alpha,
    still_falling,
)
from ..._training.config import FitConfig
from ..._training.solvers import LBFGS
from ..._training.train import train
from ..._training.training_set import TrainingSet

_N_FOLDS = 3
# Once so many rows have been held out, further folds would hardly change the choice.
_ENOUGH_HELD_OUT = 600
# Fewer distinct rows cannot be cross-validated. They get a λ that is weak enough to fit
# them, as XOR and parity need.
_FEWEST_ROWS, _ALPHA_FOR_FEW = 20, 0.01
# The most rows to sample, and the most if a class is rare.
_MAX_ROWS, _MAX_ROWS_FOR_RARE = 30_000, 300_000


class Choice(NamedTuple):
    """The λ to train with."""

    alpha: float
    has_learned: bool | None = None  # on held-out rows; None if there was no search


def choose_alpha(
    rows: Rows, class_totals: Array | None, seed: int, report: Callable[[str], None]
) -> Choice:
    """Cross-validate λ on the rows, or on a sample of them, and `report` each value."""
    for_rare = 0 if class_totals is None else enough_for_rare_classes(class_totals)
    distinct, repeats = _distinct(_sample(rows, for_rare))
    assert distinct.sample_weight is not None
    if not len(repeats):  # the sample missed the few rows that have any weight
        return Choice(_ALPHA_FOR_FEW)
    scales = Scales.of(distinct.X, distinct.sample_weight / repeats)
    if len(repeats) < _FEWEST_ROWS:
        return Choice(_ALPHA_FOR_FEW * scales.weight)
    n_folds = math.ceil(_N_FOLDS * max(_ENOUGH_HELD_OUT, for_rare) / len(repeats))
    folds = _folds(distinct, repeats, np.random.default_rng(seed))[:n_folds]

    def cross_validate(config: FitConfig) -> Verdict:
        measures = []
        for training, held_out in folds:
            result = train(training, config)
            network = rows.architecture.network(result.theta)
            losses = held_out_losses(network, training, held_out)
            measures.append([*losses, still_falling(result)])
        means = np.nan_to_num(np.mean(measures, axis=0), nan=np.inf)
        loss, constant_loss, unsettled = means.tolist()
        report(f"alpha = {config.alpha:.3g}, loss = {loss:.4g}")
        return Verdict(-loss, loss, constant_loss, unsettled)

    config = FitConfig(LBFGS(), alpha=0, seed=seed)
    alpha, verdict = search_alpha(cross_validate, config, scales)
    return Choice(alpha, verdict.has_learned)


def _sample(rows: Rows, for_rare: float) -> LocalRows:
    """Bring as many rows as the search needs into this process."""
    size = min(rows_to_search(rows.architecture.sizes) / (1 - 1 / _N_FOLDS), _MAX_ROWS)
    size = max(size, min(for_rare, _MAX_ROWS_FOR_RARE))
    if size < rows.shape[0]:
        rows = rows.sample(size / rows.shape[0])
    return rows.collect().counted().collect()


def _distinct(rows: LocalRows) -> tuple[LocalRows, Array]:
    """Merge equal rows, in a fixed order, and return how many rows each stands for."""
    # y only breaks ties, so that its units do not change the order.
    _, rank_of_x = np.unique(row_keys(rows.X), return_inverse=True)
    keys = np.column_stack([rank_of_x, rows.targets])
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    repeats = np.bincount(merged.ravel())
    weights = np.bincount(merged.ravel(), rows.sample_weight).astype(float)
    if (weights % 1 == 0).all():  # they count rows
        repeats = np.ceil(weights / max(weights.sum() / _MAX_ROWS, 1)).astype(int)
    return replace(rows.take(first).collect(), sample_weight=weights), repeats


def _folds(
    distinct: LocalRows, repeats: Array, rng: np.random.Generator
) -> list[tuple[TrainingSet, LocalRows]]:
    """Return the training and the held-out rows of shuffled, stratified folds.

    Duplicates share a fold. But rows that repeat because the features have few values are
    dealt out one by one, or no fold would train on the values that it is tested on.
    """
    assert distinct.sample_weight is not None
    source = np.arange(len(repeats)).repeat(repeats)
    y = distinct.targets[source]
    duplicates = find_duplicates(distinct.X, y, source=source)
    strata = y.reshape(len(y), -1)[:, 0]
    splits = shuffled_splits(_N_FOLDS, None, y, None, strata, rng, duplicates)
    weight_of_one = distinct.sample_weight / repeats

    def rows_of(part: Array) -> LocalRows:
        counts = np.bincount(source[part], minlength=len(repeats))
        rows = replace(distinct, sample_weight=counts * weight_of_one).counted().collect()
        if np.all(rows.sample_weight == 1):
            return replace(rows, sample_weight=None)
        return rows

    return [(TrainingSet(rows_of(a), rough=True), rows_of(b)) for a, b in splits]
