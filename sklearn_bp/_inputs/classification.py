"""The task of telling classes apart, and `class_weight`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._network.arrays import Array
from .._network.heads import HEADS, Head
from .._network.network import FittedNetwork
from .features import listing
from .labels import Labels, read_labels
from .sample_weight import check_some_weight
from .types import ClassWeight

# If y has more classes than half its rows, `fit` warns above the first number of classes,
# and raises above the second.
_FEW_CLASSES, _MANY_CLASSES = 30, 1000


@dataclass(frozen=True)
class Classification:
    """Classes, or labels of which a row may have several.

    It is made from an estimator's options, and then told of the data by `describe`.
    """

    loss: str = "logistic"
    class_weight: ClassWeight = None
    classes: Array = field(default_factory=lambda: np.empty(0))
    multilabel: str | None = None  # as in `Labels`
    # The sample weight of each class, or for multilabel that of all rows.
    totals: Array = field(default_factory=lambda: np.empty(0))
    n_rows: int = 0
    one_hot: bool = False  # multilabel, yet with just one label in every row

    def read(self, y: ArrayLike, n_rows: int | None = None) -> Labels:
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
            n_rows=len(y.codes),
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
        whole = self.describe(labels, np.concatenate(totals))
        return replace(whole, n_rows=sum(part.n_rows for part in parts))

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

    @property
    def class_totals(self) -> Array | None:
        """The sample weight of each class, if the rows have one class each."""
        return None if self.multilabel else self.totals

    def output_layer(self, n_outputs: int | None = None) -> tuple[int, Head]:
        """Return its size, which a fitted network may dictate, and its head."""
        lone = HEADS[self.loss].exclusive and len(self.classes) == 2 and not self.multilabel
        n_outputs = n_outputs or (1 if lone else len(self.classes))
        return n_outputs, HEADS[self.loss].for_layer(n_outputs, bool(self.multilabel))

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
        is_text = isinstance(labels[0], str)
        if unknown := [key for key in self.class_weight if isinstance(key, str) != is_text]:
            raise ValueError(self._no_class(unknown))
        return np.array([self.class_weight.get(label, 1) for label in labels], float)

    def in_own_units(self, network: FittedNetwork) -> FittedNetwork:
        """Return the network as it is: classes have no units."""
        return network

    in_training_units = in_own_units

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
                "classifier needs at least two. If y is one label of several, as in "
                "ClassifierChain, give BPClassifier the whole multilabel y instead."
            )

    def cautions(self) -> Iterator[str]:
        """Yield what the caller of `fit` may not have meant; raise if it is certain."""
        if self.one_hot:
            yield (
                "y is one-hot, but a 2-D y is read as multilabel: predict may give a row "
                "no label, or several. For exclusive classes pass 1-D labels, such as "
                "y.argmax(axis=1)."
            )
        n_classes = len(self.classes)
        if not self.multilabel and n_classes > max(_FEW_CLASSES, self.n_rows / 2):
            text = (
                f"y has {n_classes:,} different values in {self.n_rows:,} rows, so it "
                "seems to hold IDs or quantities, not classes. Check y, or use a regressor."
            )
            if n_classes > _MANY_CLASSES:
                raise ValueError(text)
            yield text
        if isinstance(self.class_weight, Mapping):
            # A fold may lack a class. It is suspect only if another class then has no
            # weight.
            labels, keys = set(self.classes.tolist()), set(self.class_weight)
            if keys - labels and labels - keys:
                yield self._no_class(sorted(keys - labels, key=str))

    def _no_class(self, keys: Iterable[object]) -> str:
        return (
            f"class_weight has keys that are no class: {listing(keys)}. The classes are "
            f"{listing(self.classes)}."
        )
