"""Reading `cv`."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import GroupKFold, check_cv

from .._network.arrays import Array
from .labels import check_length

Split = tuple[Array, Array]

N_FOLDS = 5  # where `cv` is None


class HasSplit(Protocol):
    """One of scikit-learn's splitters, or its like."""

    @property
    def split(self) -> Callable[..., Iterable[Split]]:
        """Yields the row numbers to train on and to test on."""


CV: TypeAlias = int | HasSplit | Iterable[tuple[ArrayLike, ArrayLike]] | None


def read_splits(splits: Iterable[Split], n_rows: int) -> list[Split]:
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


def given_splits(
    cv: CV, X: Any, y: Array, groups: ArrayLike | None, n_rows: int
) -> list[Split]:
    """Return the splits of a splitter, or of a list of them."""
    return read_splits(check_cv(cv).split(X, y, groups), n_rows)


def read_groups(groups: ArrayLike, n_rows: int) -> Array:
    """Number the groups in the order in which they appear."""
    values = np.asarray(groups)
    if values.ndim != 1:
        raise ValueError(f"groups must be 1-D, but has shape {values.shape}.")
    check_length("groups", len(values), n_rows)
    index: dict[str, int] = {}
    return np.array([index.setdefault(str(v), len(index)) for v in values.tolist()])


def shuffled_splits(
    cv: CV,
    X: Any,
    y: Array,
    groups: ArrayLike | None,
    strata: Array,
    rng: np.random.Generator,
    duplicates: Array | None = None,
) -> list[Split]:
    """Return a splitter's splits, or for a count, new random folds.

    Those keep groups together, or else share out each of the `strata`, however small.
    They also keep together the `duplicates` of a row, as numbered by `find_duplicates`.
    """
    cv, n_rows = N_FOLDS if cv is None else cv, len(y)
    if not isinstance(cv, Integral):
        return given_splits(cv, X, y, groups, n_rows)
    if groups is not None:
        splitter = GroupKFold(cv, shuffle=True, random_state=rng.integers(2**31))
        groups = join_groups(read_groups(groups, n_rows), duplicates, int(cv))
        return read_splits(splitter.split(y, groups=groups), n_rows)
    if n_rows < int(cv):
        raise ValueError(f"cv={cv} needs at least {cv} rows, but n_samples={n_rows}.")
    if duplicates is None or duplicates.max() + 1 < int(cv):
        duplicates = np.arange(n_rows)
    strata = strata[np.unique(duplicates, return_index=True)[1]]
    order, folds = rng.permutation(len(strata)), np.empty(len(strata), int)
    folds[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(order)) % int(cv)
    folds = folds[duplicates]
    return [
        (np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(int(cv))
    ]


def join_groups(groups: Array, duplicates: Array | None, n_folds: int) -> Array:
    """Join the numbered groups that share duplicates, unless too few would be left."""
    if duplicates is None:
        return groups
    n = len(groups)
    links = sparse.coo_matrix((np.ones(n), (groups, n + duplicates)), shape=(2 * n, 2 * n))
    joined = np.unique(connected_components(links)[1][groups], return_inverse=True)[1]
    sizes = np.bincount(joined)
    return joined if len(sizes) >= n_folds and sizes.max() <= n / 2 else groups


def splits_of_originals(splitter: HasSplit, y: Array, duplicates: Array) -> list[Split]:
    """Split the first of each row's duplicates, and let the others follow it."""
    firsts = np.sort(np.unique(duplicates, return_index=True)[1])
    tests = (
        np.isin(duplicates, duplicates[firsts[test]])
        for _, test in splitter.split(firsts, y[firsts])
    )
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]


def parted_duplicates(splits: list[Split], duplicates: Array | None) -> str | None:
    """Return a warning if many validation rows have a duplicate in training."""
    if duplicates is None:
        return None
    share = np.mean(
        [np.isin(duplicates[test], duplicates[train]).mean() for train, test in splits]
    )
    if share < 0.1:
        return None
    return (
        f"cv separates duplicates of a row: {share:.0%} of the validation rows are also "
        "training rows, so the scores are too good and the penalty too weak. Let cv be a "
        "number of folds, or drop the repeated rows and pass their counts as sample_weight."
    )
