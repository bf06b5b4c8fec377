"""Checked training data, and its rows for the training floor."""

import math
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._network.arrays import Array, Matrix
from .._network.network import Architecture
from .._rows.local import LocalRows, Rows
from .classification import Classification
from .features import read_features
from .regression import Regression
from .sample_weight import check_some_weight, read_sample_weight

Task: TypeAlias = Classification | Regression


class Data(Protocol):
    """What `fit` knows of X, y and the sample weights, wherever they live."""

    task: Any  # a `Task`, described

    def rows(self, architecture: Architecture) -> Rows:
        """Return the weighted rows, in blocks that suit `architecture`."""


@dataclass
class LocalData:
    """Data in memory."""

    X: Matrix
    y: Any  # from `task.read`
    sample_weight: Array | None
    task: Any

    def __post_init__(self) -> None:
        self.task = self.task.describe(self.y, self.sample_weight)

    @classmethod
    def read(
        cls,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        task: Task,
        owner: BaseEstimator,
        reset: bool,
    ) -> Self:
        """Check the arguments of `fit`, as `read_features` does X."""
        X = read_features(X, owner, reset=reset)
        n_rows = X.shape[0]
        return cls(X, task.read(y, n_rows), read_sample_weight(sample_weight, n_rows), task)

    def describe(self, rows: Array) -> Task:
        """Return the task for some rows. All the classes are kept, present or not."""
        sample_weight = None if self.sample_weight is None else self.sample_weight[rows]
        task: Task = self.task.describe(self.y[rows], sample_weight)
        return task

    def rows(self, architecture: Architecture) -> LocalRows:
        check_some_weight(self.task.m)
        targets, sample_weight = self.task.encode(self.y, self.sample_weight)
        return LocalRows(self.X, targets, sample_weight, architecture)

    def rows_for(self, task: Any, architecture: Architecture) -> LocalRows:
        """Return these rows for validating a fit on others, whose `task` it is."""
        try:
            task.check_matches(self.task)
            targets, sample_weight = task.encode(self.y, self.sample_weight)
        except ValueError as error:
            raise ValueError(f"In y_val: {error}") from error
        check_some_weight(
            1 if sample_weight is None else sample_weight.sum(), "Every row of X_val"
        )
        return LocalRows(self.X, targets, sample_weight, architecture)


def hold_out(
    rows: LocalRows, fraction: float, rng: np.random.Generator
) -> tuple[LocalRows, LocalRows]:
    """Split into training and validation rows, stratified unless multilabel.

    Every class keeps a training row, so a class of one row is no error.
    """
    given = rows.sample_weight
    counted = np.ones(rows.shape[0], bool) if given is None else given > 0
    order = rng.permutation(np.flatnonzero(counted))
    strata = rows.targets[order] if rows.targets.ndim == 1 else np.zeros_like(order)
    by_class = np.argsort(strata, kind="stable")
    spare = order[by_class][1:][np.diff(strata[by_class]) == 0]
    size = min(math.ceil(fraction * len(order)), len(spare))
    if size < 2:
        raise ValueError(
            f"The validation set is too small: validation_fraction={fraction} of "
            f"{len(order)} rows leaves {size}. Raise it, or set early_stopping=False."
        )
    # Evenly spaced picks from rows sorted by class give each class its share.
    validation = np.sort(spare[((np.arange(size) + 0.5) * len(spare) / size).astype(int)])
    counted[validation] = False
    return rows.take(np.flatnonzero(counted)), rows.take(validation)
