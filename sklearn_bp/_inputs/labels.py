"""Reading y: class labels, or a multilabel indicator matrix."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse
from sklearn import get_config
from sklearn.utils import column_or_1d

from .._network.arrays import Array, Matrix
from .features import listing

_MISSING = (
    "y contains missing labels (NaN, None or NA) or infinity. Drop those rows, or give "
    "them a label."
)


@dataclass(frozen=True)
class Labels:
    """y, coded."""

    classes: Array  # sorted; for multilabel, the column numbers
    codes: Array  # indices into `classes`; for multilabel, a boolean matrix
    multilabel: str | None  # the matrix's format, "dense" or "sparse"; else None

    def __getitem__(self, rows: Array) -> "Labels":
        return replace(self, codes=self.codes[rows])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return self.codes.view(np.int8) if self.multilabel else self.classes[self.codes]

    def recode(self, classes: Array) -> "Labels":
        """Return the same rows as indices into `classes`, which must hold them all."""
        if self.multilabel:
            return self
        index = {label: code for code, label in enumerate(classes.tolist())}
        unknown = [label for label in self.classes.tolist() if label not in index]
        if unknown:
            raise ValueError(
                f"y holds labels that are not among the classes ({listing(classes)}): "
                f"{listing(unknown)}."
            )
        codes = np.array([index[label] for label in self.classes.tolist()], np.int32)
        return replace(self, classes=classes, codes=codes[self.codes])


def decode(codes: Array, classes: Array, multilabel: str | None) -> Matrix:
    """Return labels of the kind that `fit` was given, or a matrix of 0 and 1."""
    if multilabel == "sparse":
        as_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if as_array else sparse.csr_matrix)(codes).astype(int)
    return classes[codes] if multilabel is None else codes.astype(int)


def read_labels(y: Any, n_rows: int | None = None) -> Labels:
    """Check y, against the length of X if that is given, and code it."""
    if sparse.issparse(y) and y.shape[1:] > (1,) and np.isin(y.tocsr().data, [0, 1]).all():
        y = y.astype(bool)  # before it is made dense
    labels = to_array(y)
    if labels.dtype.kind == "T":  # numpy cannot search its long strings
        labels = labels.astype(object)
    if n_rows is not None:
        check_length("y", len(labels), n_rows)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = column_or_1d(labels, warn=True)
    if labels.dtype == object:
        labels = _narrow(labels, keep_objects=hasattr(y, "__array__"))
    kind = labels.dtype.kind
    if kind in "fMm" and not np.isfinite(labels).all():
        raise ValueError(_MISSING)
    if kind == "c" or (kind == "f" and (labels % 1).any()):
        raise ValueError(
            "Unknown label type: y is continuous, but a classifier needs classes. Bin "
            "the values, or use a regressor."
        )
    if kind in "SV":
        raise ValueError("Unknown label type: y holds bytes. Decode them to strings.")
    if labels.ndim == 1:
        classes = np.unique(labels)
        return Labels(classes, classes.searchsorted(labels).astype(np.int32), None)
    if kind != "b" and not (
        kind in "iuf" and any(np.isin(labels, [no, 1]).all() for no in (0, -1))
    ):
        raise ValueError(
            "A 2-D y is read as multilabel and must hold only 0 and 1. For several "
            "multiclass outputs, wrap the model in MultiOutputClassifier."
        )
    multilabel = "sparse" if sparse.issparse(y) else "dense"
    return Labels(
        np.arange(labels.shape[1]), labels if kind == "b" else labels > 0, multilabel
    )


def read_classes(classes: ArrayLike | None, Theta: Array) -> tuple[Array, Array]:
    """Return the output units' labels sorted, and the last Θ reordered to match."""
    count = max(len(Theta), 2)
    named = read_labels(np.arange(count) if classes is None else classes)
    if named.codes.shape != (count,) or len(named.classes) != count:
        raise ValueError(
            f"classes must hold {count} different labels, since the last Θ has shape "
            f"{Theta.shape}. Got {classes!r}."
        )
    if len(Theta) == 1:
        return named.classes, Theta if named.codes[1] else -Theta
    return named.classes, Theta[np.argsort(named.codes)]


def check_length(name: str, length: int, n_rows: int) -> None:
    """Raise unless there is one entry for each row of X."""
    if length != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: X has {n_rows} rows and "
            f"{name} has {length}."
        )


def to_array(y: Any) -> Array:
    """Return y as a 1-D or 2-D array, its labels still unchecked."""
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None."
        )
    if np.ma.is_masked(y):
        raise ValueError(_MISSING)
    if sparse.issparse(y):
        labels = y.toarray()
    else:
        # Left to itself, numpy would turn the list [1, "a"] into strings.
        labels = np.asarray(y, dtype=None if hasattr(y, "__array__") else object)
    if labels.ndim not in {1, 2} or 0 in labels.shape[1:]:
        raise ValueError(
            f"y should be a 1d array or a 2d matrix, but has shape {labels.shape}."
        )
    return np.asarray(labels)


def _narrow(labels: Array, keep_objects: bool) -> Array:
    """Give labels that are Python objects the one type that they must share."""
    types = set(map(type, labels.flat))
    if all(issubclass(kind, str) for kind in types):
        return labels if keep_objects else labels.astype(str)
    if all(issubclass(kind, Real | np.bool_) for kind in types):
        return np.array(labels.tolist())
    if any(map(is_missing, labels.flat)):
        raise ValueError(_MISSING)
    raise ValueError(
        f"Unknown label type: y holds {'mixed types' if len(types) > 1 else 'the type'} "
        f"{listing(sorted(kind.__name__ for kind in types))}. Labels must be all strings "
        "or all numbers."
    )


def is_missing(label: object) -> bool:
    """Tell a missing value in any spelling."""
    if isinstance(label, float | np.floating):
        return bool(np.isnan(label))
    return type(label).__name__ in {"NoneType", "NAType", "NaTType"}
