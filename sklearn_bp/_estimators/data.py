"""Checked training data, and its rows for the training floor."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._network.arrays import Array, Matrix
from .._network.parameters import Sizes
from .._rows.base import Rows
from .._rows.local import LocalRows
from .features import listing, read_features
from .targets import Targets, is_one_hot, read_targets
from .weights import check_some_weight, class_factors, class_totals, combine, read_weights


class Data(ABC):
    """What `fit` knows of X, y and the weights, wherever they live."""

    n_features: int
    classes: Array
    indicator: str | None  # as in `Targets`
    totals: Array  # as from `class_totals`
    one_hot: bool

    @abstractmethod
    def rows(self, sizes: Sizes, class_weight: Any) -> Rows:
        """Return the weighted rows, in blocks that suit a network of `sizes`."""

    def factors(self, class_weight: Any) -> Array:
        """Return each class's weight."""
        multilabel = self.indicator is not None
        return class_factors(class_weight, self.classes, self.totals, multilabel)

    def weight(self, class_weight: Any) -> float:
        """Return m, the total weight."""
        return float(self.factors(class_weight) @ self.totals)

    def check_two_classes(self, class_weight: Any) -> None:
        """Raise unless there is something to tell apart.

        Sample weights that leave one class pass, since bagging can draw them.
        """
        check_some_weight(self.weight(class_weight))
        counts = self.factors(class_weight) > 0
        if self.indicator is None and counts.sum() < 2:
            among = " with a weight above zero" if len(counts) > 1 else ""
            raise ValueError(
                f"y holds only one class{among}, {listing(self.classes[counts])}. A "
                "classifier needs at least two."
            )


class LocalData(Data):
    """Data in memory."""

    def __init__(self, X: Matrix, targets: Targets, weights: Array | None) -> None:
        self.X, self.targets, self.weights = X, targets, weights
        self.n_features = X.shape[1]
        self.classes, self.indicator = targets.classes, targets.indicator
        self.totals = class_totals(targets, weights)
        self.one_hot = is_one_hot(targets)

    @classmethod
    def read(
        cls, estimator: Any, X: Any, y: Any, sample_weight: Any, reset: bool
    ) -> "LocalData":
        """Check the arguments of `fit`."""
        X = read_features(X, estimator, reset=reset)
        return cls(X, read_targets(y, X.shape[0]), read_weights(sample_weight, X.shape[0]))

    def take(self, index: Array) -> "LocalData":
        """Copy some rows. All the classes are kept, present or not."""
        targets = Targets(self.classes, self.targets.codes[index], self.indicator)
        weights = None if self.weights is None else self.weights[index]
        return LocalData(self.X[index], targets, weights)

    def rows(self, sizes: Sizes, class_weight: Any) -> LocalRows:
        check_some_weight(self.weight(class_weight))
        weights = combine(self.targets, self.weights, self.factors(class_weight))
        return LocalRows(self.X, self.targets.codes, weights, sizes)


def hold_out(
    rows: LocalRows, fraction: float, rng: np.random.Generator
) -> tuple[LocalRows, LocalRows]:
    """Split into training and validation rows, stratified unless multilabel.

    Every class keeps a training row, so a class of one row is no error.
    """
    counted = np.ones(rows.shape[0], bool) if rows.weights is None else rows.weights > 0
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
