"""`score`, for every estimator, from rows in memory or on Dask.

An estimator supplies `_per_group`, which returns a measure of its predictions, y and the
weights for each group of rows.
"""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score

from .._inputs.features import listing
from .._inputs.labels import Labels
from .._inputs.regression import Regression, root_sum_of_squares
from .._inputs.sample_weight import check_some_weight
from .._network.arrays import Array, Matrix
from .._network.heads.quantities import r_squared


class ScoredByAccuracy(ClassifierMixin):  # type: ignore[misc]
    """A classifier's `score`."""

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy. A multilabel row counts if all its labels are right.

        Parameters
        ----------
        X : {array-like, DataFrame, Dask collection} of shape (n_samples, n_features)
            Rows like those of `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            The weighted share of correct rows.

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> BPClassifier.from_thetas([[[0, 2]]]).score([[-1], [3]], [1, 1])
        0.5
        """
        hits, m, labels = zip(
            *self._per_group(_count_hits, X, y, sample_weight), strict=True
        )
        check_some_weight(sum(m))
        self._check_labels(set().union(*labels))
        return float(sum(hits) / sum(m))

    def _check_labels(self, labels: set[Any]) -> None:
        """Warn of labels that are the classes renamed, like the course's 1 … K."""
        classes = set(np.asarray(self.classes_).tolist())
        numbers = all(isinstance(label, Real) for label in labels | classes)
        shifted = numbers and any({k + step for k in labels} == classes for step in (-1, 1))
        if shifted or (len(labels) > 1 and not labels & classes):
            warnings.warn(
                f"y holds the labels {listing(sorted(labels))}, but the model's classes "
                f"are {listing(self.classes_)}. Name them alike, for example with the "
                "classes argument of from_thetas.",
                stacklevel=3,
            )


class ScoredByR2(RegressorMixin):  # type: ignore[misc]
    """A regressor's `score`."""

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return R², averaged over the outputs.

        Parameters
        ----------
        X : {array-like, DataFrame, Dask collection} of shape (n_samples, n_features)
            Rows like those of `fit`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        float
            1 for exact predictions, and 0 for those of y's mean.

        Examples
        --------
        >>> from sklearn_bp import BPRegressor
        >>> X, y = [[0], [1], [2]], [5, 7, 9]
        >>> round(BPRegressor((), alpha=0).fit(X, y).score(X, y), 4)
        1.0
        """
        errors, parts = zip(*self._per_group(_sum_errors, X, y, sample_weight), strict=True)
        whole = parts[0].merge(parts)
        check_some_weight(whole.m)
        error = root_sum_of_squares(np.full(len(errors), 1 / whole.m), np.array(errors))
        unit = np.where(whole.spread > 0, whole.spread, np.where(error > 0, error, 1))
        return r_squared((error / unit) ** 2, (whole.spread / unit) ** 2)


def _count_hits(
    predicted: Matrix, y: Labels, s: Array
) -> tuple[float, float, list[object]]:
    """Return the weight of the correct rows and of all, and the labels in y."""
    hits = 0.0
    if s.any():
        hits = accuracy_score(np.asarray(y), predicted, normalize=False, sample_weight=s)
    return hits, s.sum(), y.classes.tolist()


def _sum_errors(predicted: Array, y: Array, s: Array) -> tuple[Array, Regression]:
    """Return the root of the summed squared errors, and the moments of y."""
    if predicted.shape != y.shape:
        raise ValueError(
            f"y has shape {y.shape}, but the predictions have {predicted.shape}."
        )
    errors = (predicted - y).reshape(len(y), -1)
    return root_sum_of_squares(s, errors), Regression().describe(y, s)
