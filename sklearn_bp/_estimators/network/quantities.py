"""What the regressors of one network share: their predictions and their task."""

from collections.abc import Callable, Collection
from typing import Any

from sklearn.utils import Tags

from ..._inputs.regression import LOSSES, Regression, squeeze
from ..._inputs.sample_weight import check_some_weight
from ..._inputs.types import Predictions
from ..._network.arrays import Array
from ..score import ScoredByR2
from .diagnosis import FOR_QUANTITIES
from .predicting import NetworkPredictor


class NetworkRegressor(ScoredByR2, NetworkPredictor):
    """Predicts quantities with one network."""

    _wording = FOR_QUANTITIES

    def predict(self, X: Any) -> Predictions:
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
        return Regression(self.loss, self.normalize_y, power=self.power)

    def _check_task(self, task: Regression) -> None:
        check_some_weight(task.m)

    def _decoder(self) -> Callable[[Array], Array]:
        return squeeze
