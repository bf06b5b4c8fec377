"""Predicting with one network, from rows in memory or on Dask."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

from sklearn.utils import Tags

from .._inputs.features import is_dask, read_features
from .._network.arrays import Matrix
from .._rows.predict import predict
from .base import Estimator


class NetworkPredictor(Estimator):
    """An estimator that predicts with one network.

    A subclass has `_network()`, and `_decoder()`, which returns the function from the
    head's predictions to the user's y.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _function(self, method: str, on_worker: bool = False) -> Callable[[Matrix], Any]:
        """Return the function from checked rows to the head's `method` of them."""
        self._check_fitted()
        # A copy, so that later changes to the model do not reach lazy predictions.
        network = deepcopy(self._network()) if on_worker else self._network()
        read = getattr(network.head, method)
        function = partial(predict, network, read, single_thread=on_worker)
        return (
            partial(_compose, self._decoder(), function)
            if method == "predict"
            else function
        )

    def _apply(self, method: str, X: Any) -> Any:
        function = self._function(method, on_worker=is_dask(X))
        if is_dask(X):
            from .._inputs.dask import check_columns, map_lazily

            check_columns(X, self, reset=False)
            return map_lazily(function, X)
        return function(read_features(X, self))


def _compose(outer: Callable[[Any], Any], inner: Callable[[Any], Any], X: Matrix) -> Any:
    return outer(inner(X))
