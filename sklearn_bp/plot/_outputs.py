"""What is drawn of a model, and y in the same form."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._inputs.labels import check_length, read_labels
from .._inputs.regression import read_quantities
from .._network.arrays import Array
from ._dependence import Evidence
from ._raw_table import RawTable


def for_classifier(
    model: BaseEstimator, X: Any, table: RawTable, y: ArrayLike | None, weights: Array
) -> tuple[Evidence, list[str]]:
    """Return the evidence on the classes that are drawn, and their names."""
    probabilities, classes = model.predict_proba(X), np.asarray(model.classes_)
    first = np.zeros(1, int)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        is_multilabel = model.predict(table.mix(first, 0, first)).ndim == 2
    drawn = slice(1 if len(classes) == 2 and not is_multilabel else 0, None)
    names, actual = list(map(str, classes)), None
    if y is not None:
        codes = read_labels(y, len(weights)).recode(classes).codes
        actual = codes.reshape(len(codes), -1)
        _check_outputs(actual, len(classes) if is_multilabel else 1)
        if not is_multilabel:
            actual = actual == np.arange(len(classes))
        actual = actual[:, drawn]
        if is_multilabel:
            names = _names_in(y) or names
    evidence = Evidence(
        table=table,
        predict=lambda rows: model.predict_proba(rows)[:, drawn],
        predictions=probabilities[:, drawn],
        y=actual,
        weights=weights,
    )
    return evidence, names[drawn]


def for_regressor(
    model: BaseEstimator, X: Any, table: RawTable, y: ArrayLike | None, weights: Array
) -> tuple[Evidence, list[str]]:
    """Return the evidence on a regressor's outputs, and their names."""
    predictions, actual = np.reshape(model.predict(X), (len(weights), -1)), None
    if y is not None:
        actual = read_quantities(y, "y")
        check_length("y", len(actual), len(weights))
        actual = actual.reshape(len(actual), -1)
        _check_outputs(actual, predictions.shape[1])
    evidence = Evidence(
        table=table,
        predict=model.predict,
        predictions=predictions,
        y=actual,
        weights=weights,
    )
    n_outputs = predictions.shape[1]
    names = [f"output {k}" for k in range(n_outputs)] if n_outputs > 1 else ["mean of y"]
    return evidence, _names_in(y) or names


def _check_outputs(actual: Array, n_outputs: int) -> None:
    if actual.shape[1] != n_outputs:
        raise ValueError(
            f"y has {actual.shape[1]} column(s), but in fit it had {n_outputs}."
        )


def _names_in(y: Any) -> list[str]:
    """Return the names of a frame's columns, or that of a series, if they are text."""
    names = getattr(y, "column_names", getattr(y, "columns", [getattr(y, "name", None)]))
    return list(names) if all(name and isinstance(name, str) for name in names) else []
