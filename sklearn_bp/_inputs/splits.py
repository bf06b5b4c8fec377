"""Reading `cv`."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import GroupKFold, check_cv

from .._network.arrays import Array
from .labels import check_length

Split = tuple[Array, Array]

_TESTED = 0.5  # of the rows, by splits in time order


def read_splits(splits: Any, n_rows: int) -> list[Split]:
    """Return the row numbers of each (train, test) that a splitter gave."""
    rows = np.arange(n_rows)
    try:
        read = [(rows[np.asarray(train)], rows[np.asarray(test)]) for train, test in splits]
    except IndexError as error:
        raise ValueError(
            f"cv must give indices into the {n_rows} rows ({error})."
        ) from error
    if not read or not all(len(train) and len(test) for train, test in read):
        raise ValueError(
            "cv must give at least one split, each with training and test rows."
        )
    return read


def read_groups(groups: Any, n_rows: int) -> Array:
    """Number the groups in the order in which they appear."""
    values = np.asarray(groups)
    if values.ndim != 1:
        raise ValueError(f"groups must be 1-D, but has shape {values.shape}.")
    check_length("groups", len(values), n_rows)
    index: dict[str, int] = {}
    return np.array([index.setdefault(str(v), len(index)) for v in values.tolist()])


def shuffled_splits(
    cv: Any,
    X: Any,
    y: Array,
    groups: Any,
    strata: Array,
    rng: np.random.Generator,
    copies: Array | None = None,
) -> list[Split]:
    """Return a splitter's splits, or for a count, new random folds.

    Those keep groups together, or else share out each of the `strata`, however small.
    They also keep together the `copies` of a row, as numbered by `find_copies`.
    """
    cv, n_rows = 5 if cv is None else cv, len(y)
    if not isinstance(cv, Integral):
        return read_splits(check_cv(cv).split(X, y, groups), n_rows)
    if groups is not None:
        splitter = GroupKFold(cv, shuffle=True, random_state=rng.integers(2**31))
        groups = join_groups(read_groups(groups, n_rows), copies, int(cv))
        return read_splits(splitter.split(y, groups=groups), n_rows)
    if n_rows < int(cv):
        raise ValueError(f"cv={cv} needs at least {cv} rows, but n_samples={n_rows}.")
    if copies is None or copies.max() + 1 < int(cv):
        copies = np.arange(n_rows)
    strata = strata[np.unique(copies, return_index=True)[1]]
    order, folds = rng.permutation(len(strata)), np.empty(len(strata), int)
    folds[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(order)) % int(cv)
    folds = folds[copies]
    return [
        (np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(int(cv))
    ]


def forward_splits(
    n_folds: int, times: Array, groups: Any, rng: np.random.Generator
) -> list[Split]:
    """Cut the later rows into periods, and test each on a fit to all the earlier rows.

    Rows without a time only train. With `groups`, each period tests some groups alone.
    """
    known = np.sort(times[~np.isnan(times)])
    if not len(known) or known[0] == known[-1]:
        raise ValueError("time_feature must hold at least two different times.")
    ranks = np.linspace(1 - _TESTED, 1, n_folds, endpoint=False) * len(known)
    starts = np.unique(known[ranks.astype(int)].clip(min=known[known > known[0]][0]))
    masks = [
        (~(times >= start), (times >= start) & (times < stop))
        for start, stop in zip(starts, [*starts[1:], np.inf], strict=True)
    ]
    if groups is not None:
        numbers = read_groups(groups, len(times))
        turns = rng.permutation(numbers.max() + 1)[numbers] % n_folds
        # A group that has no earlier rows can be tested at no cost.
        tested = [
            np.isin(numbers, numbers[train], invert=True) | (turns == k)
            for k, (train, _) in enumerate(masks)
        ]
        masks = [(a & ~t, b & t) for (a, b), t in zip(masks, tested, strict=True)]
    return [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in masks]


def join_groups(groups: Array, copies: Array | None, n_folds: int) -> Array:
    """Join the numbered groups that share copies, unless too few would be left."""
    if copies is None:
        return groups
    n = len(groups)
    links = sparse.coo_matrix((np.ones(n), (groups, n + copies)), shape=(2 * n, 2 * n))
    joined = np.unique(connected_components(links)[1][groups], return_inverse=True)[1]
    sizes = np.bincount(joined)
    return joined if len(sizes) >= n_folds and sizes.max() <= n / 2 else groups


def splits_of_originals(splitter: Any, y: Array, copies: Array) -> list[Split]:
    """Split the first of each row's copies, and let the others follow it."""
    firsts = np.sort(np.unique(copies, return_index=True)[1])
    tests = (
        np.isin(copies, copies[firsts[test]])
        for _, test in splitter.split(firsts, y[firsts])
    )
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]


def parted_copies(splits: list[Split], copies: Array | None) -> str | None:
    """Return a warning if many validation rows have a copy among their training rows."""
    if copies is None:
        return None
    share = np.mean([np.isin(copies[test], copies[train]).mean() for train, test in splits])
    if share < 0.1:
        return None
    return (
        f"cv separates copies of a row: {share:.0%} of the validation rows are also "
        "training rows, so the scores are too good and the penalty too weak. Let cv be a "
        "number of folds, or drop the repeated rows and pass their counts as sample_weight."
    )
