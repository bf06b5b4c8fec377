"""Cutting a table into folds, so that rows which belong together stay together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._encoder.levels import FEW_LEVELS
from .._inputs.duplicates import duplicates_of_text, find_duplicates
from .._inputs.splits import (
    CV,
    Split,
    join_groups,
    parted_duplicates,
    read_groups,
    shuffled_splits,
)
from .._network.arrays import Array
from .._table.column import Column
from .._table.readers.text import word_pattern
from .._table.table import Role, Table

N_PARTS = 5  # for cross-fitting
_LONG_TEXT = 5  # words; texts of this length are not equal by chance


class Fold(NamedTuple):
    """Shuffled numbers of rows that have weight, and the seed of the fold's members."""

    train: Array
    test: Array
    seed: int


@dataclass(frozen=True, kw_only=True)
class Partition:
    """How the rows are held out."""

    folds: list[Fold]
    # (n_rows,) a second cut, on which scores are cross-fitted and averages are judged.
    parts: Array
    mean_duplicates: float = 1  # how often the average row occurs
    warning: str | None = None


@dataclass(frozen=True, kw_only=True)
class Splitter:
    """The user's `cv`, with all that it may ask for."""

    cv: CV
    n_repeats: int
    X: Any  # as it was given
    y: Array  # (n_rows,) or (n_rows, n_outputs)
    groups: ArrayLike | None
    # (n_rows,) numbers. Rows with the same one have correlated errors, and so share a part.
    shared_luck: Array | None = None

    def partition(
        self, table: Table, counted: Array, rng: np.random.Generator
    ) -> Partition:
        """Return the folds and the parts. Duplicates of a row share both."""
        duplicates = _duplicates(table, self.y, counted)
        # An iterator of splits can be read only once.
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv
        strata = np.where(counted, self.y.reshape(table.n_rows, -1)[:, 0], np.inf)
        splits = []
        for _ in range(self.n_repeats):
            splits += shuffled_splits(
                cv, self.X, self.y, self.groups, strata, rng, duplicates
            )
        folds = make_folds(splits, counted, rng)

        together = np.arange(table.n_rows)
        if self.groups is not None:
            together = read_groups(self.groups, table.n_rows)
        together = join_groups(together, duplicates, N_PARTS)
        together = join_groups(together, self.shared_luck, N_PARTS)
        mean_duplicates = 1.0
        if duplicates is not None:
            mean_duplicates = float(np.bincount(duplicates)[duplicates].mean())
        return Partition(
            folds=folds,
            parts=(rng.permutation(together.max() + 1) % N_PARTS)[together],
            mean_duplicates=mean_duplicates,
            warning=parted_duplicates(splits, duplicates),
        )


def make_folds(splits: list[Split], counted: Array, rng: np.random.Generator) -> list[Fold]:
    """Shuffle each split's rows that have weight, so that any prefix is a sample."""
    folds = []
    for split in splits:
        train, test = (rng.permutation(rows[counted[rows]]) for rows in split)
        if len(train) and len(test):
            folds.append(Fold(train, test, int(rng.integers(2**31))))
    if not folds:
        raise ValueError(
            "No fold has both training and test rows with a weight above zero. Check "
            "cv and sample_weight."
        )
    return folds


def _duplicates(table: Table, y: Array, counted: Array) -> Array | None:
    """Return a number per row that its duplicates share, or None if there are too few."""
    # An ID or a row number stays zero, since it would make every row differ.
    matrix = np.zeros((table.n_rows, len(table.columns)), order="F")
    for index, (column, role) in enumerate(zip(table.columns, table.roles, strict=True)):
        if role is Role.AMOUNT:
            matrix[:, index] = column.numbers()
        elif role not in (Role.ID, Role.IGNORED):
            matrix[:, index] = column.levels().codes
    duplicates = find_duplicates(matrix, y, counted)
    for index in np.flatnonzero(table.has_role(Role.TEXT)).tolist():
        same_text = duplicates_of_text(_long_texts(table.columns[index]), y)
        if same_text is not None:
            duplicates = join_groups(same_text, duplicates, N_PARTS)
    return duplicates


def _long_texts(column: Column) -> Array:
    """Return a number per row, which only rows with the same long text share."""
    levels, codes, _ = column.levels()
    is_long = np.zeros(len(levels), bool)
    if len(levels) > FEW_LEVELS:  # fewer are a list to pick from, and repeat by chance
        for code in np.flatnonzero(np.bincount(codes) > 1).tolist():
            is_long[code] = len(word_pattern().findall(str(levels[code]))) >= _LONG_TEXT
    return np.where(is_long[codes], codes, len(levels) + np.arange(len(codes)))
