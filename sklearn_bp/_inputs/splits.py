"""Reading `cv`."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from .._network.arrays import Array
from .labels import check_length

Split = tuple[Array, Array]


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
    cv: Any, X: Any, y: Array, groups: Any, strata: Array, rng: np.random.Generator
) -> list[Split]:
    """Return a splitter's splits, or for a count, new random folds.

    Those keep groups together, or else share out each of the `strata`, however small.
    """
    cv, n_rows = 5 if cv is None else cv, len(y)
    if not isinstance(cv, Integral):
        return read_splits(check_cv(cv).split(X, y, groups), n_rows)
    if groups is not None:
        splitter = GroupKFold(cv, shuffle=True, random_state=rng.integers(2**31))
        return read_splits(splitter.split(y, groups=read_groups(groups, n_rows)), n_rows)
    if n_rows < int(cv):
        raise ValueError(f"cv={cv} needs at least {cv} rows, but n_samples={n_rows}.")
    order = rng.permutation(n_rows)
    folds = np.empty(n_rows, int)
    folds[order[np.argsort(strata[order], kind="stable")]] = np.arange(n_rows) % int(cv)
    return [
        (np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(int(cv))
    ]
