"""Predicting with one network, from rows in memory or on Dask."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ..._inputs.data import LocalData
from ..._inputs.features import is_dask, read_features
from ..._inputs.types import Predictions
from ..._network.arrays import Matrix
from ..._rows.predict import Readout, of_scores, read_out
from ..base import Estimator


class NetworkPredictor(Estimator):
    """An estimator that predicts with one network.

    A subclass has `_network()`, and `_decoder()`, which returns the function from the
    head's predictions to the user's y.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _function(self, what: str | Readout, on_worker: bool) -> Callable[[Matrix], Any]:
        """Return the function from checked rows to a readout or a head's method."""
        self._check_fitted()
        # A copy, so that later changes to the model do not reach lazy predictions.
        network = deepcopy(self._network()) if on_worker else self._network()
        readout = (
            partial(of_scores, getattr(network.head, what))
            if isinstance(what, str)
            else what
        )
        function = partial(read_out, network, readout, single_thread=on_worker)
        return (
            partial(_compose, self._decoder(), function) if what == "predict" else function
        )

    def _apply(self, what: str | Readout, X: Any) -> Predictions:
        function = self._function(what, on_worker=is_dask(X))
        if is_dask(X):
            from ..._inputs.dask import check_columns, map_lazily

            check_columns(X, self, reset=False)
            return map_lazily(function, X)
        return function(read_features(X, self))

    def _per_group(
        self,
        measure: Callable[..., Any],
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
    ) -> list[Any]:
        """Return `measure` of the predictions, y and the weights, by groups of rows."""
        function = partial(_measure, measure, self._function("predict", is_dask(X)))
        if is_dask(X):
            from ..._inputs.dask import check_columns, map_groups

            check_columns(X, self, reset=False)
            return list(map_groups(function, X, y, sample_weight, self._task()))
        data = LocalData.read(X, y, sample_weight, self._task(), self, reset=False)
        return [function((data.X, data.y, data.sample_weight))]


def _measure(
    measure: Callable[..., Any], predict: Callable[[Matrix], Any], group: Any
) -> Any:
    X, y, sample_weight = group
    return measure(
        predict(X), y, np.ones(X.shape[0]) if sample_weight is None else sample_weight
    )


def _compose(outer: Callable[[Any], Any], inner: Callable[[Any], Any], X: Matrix) -> Any:
    return outer(inner(X))
