"""The task of telling classes apart, and `class_weight`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._network.arrays import Array
from .._network.heads import HEADS, Head
from .features import listing
from .labels import Labels, read_labels
from .sample_weight import check_some_weight


@dataclass(frozen=True)
class Classification:
    """Classes, or labels of which a row may have several.

    It is made from an estimator's options, and then told of the data by `describe`.
    """

    loss: str = "logistic"
    class_weight: Any = None
    classes: Array = field(default_factory=lambda: np.empty(0))
    multilabel: str | None = None  # as in `Labels`
    # The sample weight of each class, or for multilabel that of all rows.
    totals: Array = field(default_factory=lambda: np.empty(0))
    one_hot: bool = False  # multilabel, yet with just one label in every row

    def read(self, y: Any, n_rows: int | None = None) -> Labels:
        """Check y."""
        return read_labels(y, n_rows)

    def describe(self, y: Labels, sample_weight: Array | None) -> Self:
        """Return the task for these rows."""
        if y.multilabel:
            totals = np.bincount(np.zeros(len(y.codes), int), sample_weight)
        else:
            totals = np.bincount(y.codes, sample_weight, len(y.classes))
        return replace(
            self,
            classes=y.classes,
            multilabel=y.multilabel,
            totals=totals.astype(float),
            one_hot=bool(y.multilabel and (y.codes.sum(axis=1) == 1).all()),
        )

    def merge(self, parts: Sequence[Self]) -> Self:
        """Return the task for all the rows, given those for groups of rows."""
        totals = [part.totals for part in parts]
        if parts[0].multilabel:
            one_hot = all(part.one_hot for part in parts)
            return replace(parts[0], totals=np.sum(totals, axis=0), one_hot=one_hot)
        classes = [part.classes for part in parts]
        mixed = len({part.dtype.kind for part in classes}) > 1
        labels = read_labels(np.concatenate(classes, dtype=object if mixed else None))
        return self.describe(labels, np.concatenate(totals))

    def encode(self, y: Labels, sample_weight: Array | None) -> tuple[Array, Array | None]:
        """Return the targets and the sample weights to train on."""
        codes, factors, s = y.recode(self.classes).codes, self.factors, sample_weight
        if (factors != 1).any():
            s = factors[codes] * (1 if s is None else s)
        return codes, None if s is None or (s == 1).all() else s

    @property
    def m(self) -> float:
        """The total of those sample weights."""
        return float(self.factors @ self.totals)

    def output_layer(self, n_outputs: int | None = None) -> tuple[int, Head]:
        """Return its size, which a fitted network may dictate, and its head."""
        lone = self.loss == "softmax" and len(self.classes) == 2 and not self.multilabel
        n_outputs = n_outputs or (1 if lone else len(self.classes))
        return n_outputs, HEADS[self.loss].build(n_outputs, bool(self.multilabel))

    @property
    def factors(self) -> Array:
        """The factor by which `class_weight` multiplies each of `totals`."""
        totals, ones = self.totals, np.ones_like(self.totals)
        if self.class_weight is None:
            return ones
        if self.multilabel:
            raise ValueError(
                "class_weight is not defined for a multilabel y, where a row has several "
                "classes. Use sample_weight."
            )
        if isinstance(self.class_weight, str):  # "balanced"
            share = totals.sum() / max((totals > 0).sum(), 1)
            return np.asarray(np.divide(share, totals, out=ones, where=totals > 0))
        labels = self.classes.tolist()
        if unknown := [key for key in self.class_weight if key not in labels]:
            raise ValueError(
                f"class_weight has keys that are no class: {listing(unknown)}. The classes "
                f"are {listing(labels)}."
            )
        return np.array([self.class_weight.get(label, 1) for label in labels], float)

    def check_matches(self, other: Self) -> None:
        """Raise unless the other y has the shape of this one."""
        shapes = [len(t.classes) if t.multilabel else 1 for t in (self, other)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"y must have {shapes[0]} column(s), but has {shapes[1]}.")

    def check_two_classes(self) -> None:
        """Raise unless there is something to tell apart.

        Sample weights that leave one class pass, since bagging can draw them.
        """
        check_some_weight(self.m)
        counts = self.factors > 0
        if not self.multilabel and counts.sum() < 2:
            among = " with a weight above zero" if len(counts) > 1 else ""
            raise ValueError(
                f"y holds only one class{among}, {listing(self.classes[counts])}. A "
                "classifier needs at least two."
            )
