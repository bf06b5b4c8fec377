"""What the regressors of one network share: their predictions and their task."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .._inputs.regression import LOSSES, Regression, root_sum_of_squares
from .._inputs.sample_weight import check_some_weight
from .._network.arrays import Array
from .._network.heads.quantities import r_squared
from .diagnosis import FOR_QUANTITIES
from .predicting import NetworkPredictor


class NetworkRegressor(RegressorMixin, NetworkPredictor):  # type: ignore[misc]
    """Predicts quantities with one network."""

    _wording = FOR_QUANTITIES

    def predict(self, X: Any) -> Any:
        """Predict the targets, in their own units.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows. A Dask collection gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The outputs h.

        Examples
        --------
        >>> from sklearn_bp import BPRegressor
        >>> BPRegressor((), alpha=0).fit([[0], [1], [2]], [5, 7, 9]).predict([[3]]).round(2)
        array([11.])
        """
        return self._apply("predict", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², averaged over the outputs.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows.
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
        return pooled_r_squared(self._per_group(sum_errors, X, y, sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = any(
            self.loss == name and not head.has_negative for name, head in LOSSES.items()
        )
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    def _losses(self) -> Collection[str]:
        return LOSSES

    def _task(self) -> Regression:
        return Regression(self.loss, self.normalize_y)

    def _check_task(self, task: Regression) -> None:
        check_some_weight(task.m)

    def _decoder(self) -> Callable[[Array], Array]:
        return squeeze


def squeeze(predictions: Array) -> Array:
    """Give a lone output one dimension."""
    return predictions[:, 0] if predictions.shape[1] == 1 else predictions


def pooled_r_squared(groups: list[Any]) -> float:
    """Return R², given `sum_errors` of each group of rows."""
    errors, parts = zip(*groups, strict=True)
    whole = parts[0].merge(parts)
    check_some_weight(whole.m)
    error = root_sum_of_squares(np.full(len(errors), 1 / whole.m), np.array(errors))
    unit = np.where(whole.spread > 0, whole.spread, np.where(error > 0, error, 1))
    return r_squared((error / unit) ** 2, (whole.spread / unit) ** 2)


def sum_errors(predicted: Array, y: Array, s: Array) -> tuple[Array, Regression]:
    """Return the root of the summed squared errors, and the moments of y."""
    if predicted.shape != y.shape:
        raise ValueError(
            f"y has shape {y.shape}, but the predictions have {predicted.shape}."
        )
    errors = (predicted - y).reshape(len(y), -1)
    return root_sum_of_squares(s, errors), Regression().describe(y, s)
