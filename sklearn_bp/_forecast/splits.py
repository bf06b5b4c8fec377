"""Folds for rows that have a time."""

from dataclasses import replace
from itertools import pairwise
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from .._ensemble.splitting import Splitter
from .._inputs.splits import N_FOLDS, Split, read_groups
from .._network.arrays import Array

_TESTED = 0.5  # of the rows, by splits in time order
_N_BLOCKS = 60  # of consecutive times


def in_time_order(splitter: Splitter, times: Array, rng: np.random.Generator) -> Splitter:
    """Return the splitter whose folds test later rows, unless the user gave other folds.

    `times` is NaN where a row has no time, or no weight.
    """
    check_two_times(times)
    _, same_time = np.unique(times, return_inverse=True, equal_nan=False)
    cv = splitter.cv
    if isinstance(cv, Integral | None):
        cv = forward_splits(int(cv or N_FOLDS), times, splitter.groups, rng)
    return replace(splitter, cv=cv, shared_luck=same_time)


def in_blocks(splitter: Splitter, times: Array, rng: np.random.Generator) -> Splitter:
    """Return the splitter that holds out blocks of consecutive times, from the whole span.

    Each fold then sees every season, but not the times right beside a test row's.
    """
    n_folds = int(splitter.cv) if isinstance(splitter.cv, Integral) else N_FOLDS
    distinct, same_time = np.unique(np.nan_to_num(times), return_inverse=True)
    splitter = replace(splitter, cv=n_folds, shared_luck=same_time)
    if splitter.groups is not None:  # the user asks how it does on new groups
        return splitter
    n_blocks = min(max(_N_BLOCKS, n_folds), len(distinct))
    blocks = same_time * n_blocks // len(distinct)
    splits = []
    for _ in range(splitter.n_repeats):
        # In a fixed order, a fold could get all the rows of one weekday or one month.
        turns = np.concatenate(
            [rng.permutation(n_folds) for _ in range(0, n_blocks, n_folds)]
        )
        folds = turns[blocks]
        for fold in np.unique(folds):
            splits.append((np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)))
    return replace(splitter, cv=splits, n_repeats=1)


def forward_splits(
    n_folds: int, times: Array, groups: ArrayLike | None, rng: np.random.Generator
) -> list[Split]:
    """Cut the later rows into periods, and test each on a fit to all the earlier rows.

    Rows without a time only train. With `groups`, each period tests some groups alone.
    """
    known = np.sort(times[~np.isnan(times)])
    ranks = np.linspace(1 - _TESTED, 1, n_folds, endpoint=False) * len(known)
    second_time = known[known > known[0]][0]
    starts = np.unique(known[ranks.astype(int)].clip(min=second_time))
    if groups is not None:
        numbers = read_groups(groups, len(times))
        turns = rng.permutation(numbers.max() + 1)[numbers] % n_folds
    splits = []
    for fold, (start, stop) in enumerate(pairwise([*starts, np.inf])):
        train, test = ~(times >= start), (times >= start) & (times < stop)
        if groups is not None:
            # A group that has no earlier rows can be tested at no cost.
            is_tested = np.isin(numbers, numbers[train], invert=True) | (turns == fold)
            train, test = train & ~is_tested, test & is_tested
        if train.any() and test.any():
            splits.append((np.flatnonzero(train), np.flatnonzero(test)))
    return splits


def check_two_times(times: Array) -> None:
    """Raise unless some rows come later than others."""
    if not np.fmax.reduce(times) > np.fmin.reduce(times):
        raise ValueError("time_feature must hold at least two different times.")
