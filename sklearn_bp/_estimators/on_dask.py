"""The ensembles' way to Dask, which is imported only for a Dask collection."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from .._ensemble.build import Outcome
from .._ensemble.model import Ensemble
from .._ensemble.table import Folds
from .._inputs.columns import Frame
from .._inputs.features import is_dask
from .._inputs.options import draw_seed
from .._inputs.sample_weight import check_some_weight
from .classes import count_hits
from .quantities import pooled_r_squared, sum_errors

Refit = Callable[..., tuple[Folds, Outcome]]  # `refit`, with its table given


class ScoreOnDask:
    """Scores a Dask collection where it lives."""

    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return a classifier's accuracy, or a regressor's R².

        Parameters
        ----------
        X : {DataFrame, array-like, Dask DataFrame} of shape (n_samples, n_features)
            Rows with the columns of `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their true labels or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            1 for exact predictions.

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleClassifier
        >>> X, y = [["a"], ["b"]] * 20, [0, 1] * 20
        >>> BPEnsembleClassifier().fit(X, y).score(X, y)
        1.0
        """
        if not is_dask(X):
            return float(super().score(X, y, sample_weight))  # type: ignore[misc]
        from .._inputs.dask_table import DaskTable

        predict = for_workers(self, X, self._decoder(), Ensemble.predict)
        measure = count_hits if is_classifier(self) else sum_errors
        table = DaskTable(X, y, sample_weight, self._task())
        parts = table.compute(partial(_measure, measure, predict))
        if not is_classifier(self):
            return pooled_r_squared(parts)
        hits, m, _ = zip(*parts, strict=True)
        check_some_weight(sum(m))
        return float(sum(hits) / sum(m))


def draw_sample(
    model: Any, X: Any, y: Any, sample_weight: Any, groups: Any, cleanup: ExitStack
) -> tuple[Any, Any, Any, Refit | None]:
    """Return X, y and the weights in memory, and a refit if they are not all the rows."""
    if not is_dask(X):
        return X, y, sample_weight, None
    for option, is_given in {
        "groups": groups is not None,
        "A cv that is not a number of folds": not isinstance(model.cv, Integral | None),
        "store_cv_predictions=True": model.store_cv_predictions,
    }.items():
        if is_given:
            raise ValueError(
                f"{option} cannot work on Dask collections, where the folds are of a "
                "sample. Do without, or call .compute() if the data fits in memory."
            )
    from .._encoder.schema import Schema
    from .._ensemble.refit import refit
    from .._inputs.dask import check_columns
    from .._inputs.dask_table import DaskTable

    check_columns(X, model, reset=True)
    # One row of gaps shows whether the options name columns that X has.
    header = X._meta.reindex([0]) if hasattr(X, "columns") else np.zeros((1, X.shape[1]))
    Schema(
        Frame(header), model.categorical_features, model.text_features, model.time_feature
    )
    table = DaskTable(X, y, sample_weight, model._task())
    sample = table.sample(partial(draw_seed, model.random_state), cleanup)
    return *sample, partial(refit, table) if table.is_sampled else None


def for_workers(model: Any, X: Any, finish: Any, method: Any) -> Callable[[Frame], Any]:
    """Check X's columns, and return `finish` of the fitted ensemble's `method`."""
    from .._inputs.dask import check_columns

    model._check_fitted()
    check_columns(X, model, reset=False)
    return partial(_predict, finish, partial(method, model._ensemble))


def _predict(finish: Any, method: Any, frame: Frame) -> Any:
    return finish(method(frame, warnings.warn))


def _measure(measure: Any, predict: Any, piece: Any) -> Any:
    X, y, s = piece
    return measure(predict(Frame(X)), y, s)
