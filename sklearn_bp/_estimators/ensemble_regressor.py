"""BPEnsembleRegressor."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .._ensemble.model import Ensemble
from .._ensemble.targets import Targets
from .._inputs.regression import LOSSES, Regression
from .._inputs.sample_weight import check_some_weight
from .._network.arrays import Array
from .._network.heads import Linear
from .base import PublicModule
from .on_dask import ScoreOnDask
from .quantities import squeeze
from .trust import InspectableEnsemble


@dataclass(eq=False, repr=False, kw_only=True)
class BPEnsembleRegressor(ScoreOnDask, RegressorMixin, InspectableEnsemble):  # type: ignore[misc]
    """`BPEnsembleClassifier`'s sibling: it predicts quantities from a raw table.

    Parameters
    ----------
    loss : {"squared_error", "poisson", "gamma"}, default="squared_error"
        "poisson" suits counts and rates, which may be 0, and "gamma" suits amounts above
        0. Under both, predictions are positive, and those of the training rows add up to
        the total of y.
    quantiles : list of float, default=None
        The levels that `predict_quantiles` is to give, such as [0.05, 0.5, 0.95]. They
        need a y of one column, and do not change `predict`.
    cv : int, splitter or iterable of (train, test), default=5
        The folds. An integer means that many shuffled folds, which keep `groups`
        together if those are given. Under `time_feature` they are in time order.
    n_repeats, max_time, categorical_features, text_features, time_feature : optional
        As in `BPEnsembleClassifier`, with the same defaults.
    store_cv_predictions, n_jobs, random_state, verbose : optional
        As in `BPEnsembleClassifier`, with the same defaults.

    Attributes
    ----------
    cv_loss_ : float
        The out-of-fold mean squared error, or mean Poisson or gamma deviance. Several
        outputs count alike, whatever their units: each is first given their mean scale.
    cv_predictions_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        With `store_cv_predictions`, the predictions of which that is the loss.
    baseline_loss_ : float
        That of predicting the mean. `fit` warns unless `cv_loss_` is lower.
    cv_results_, feature_importances_, is_categorical_, is_text_
        As in `BPEnsembleClassifier`.
    n_features_in_, feature_names_in_
        As in `BPEnsembleClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn_bp import BPEnsembleRegressor
    >>> model = BPEnsembleRegressor(random_state=0).fit(*load_diabetes(return_X_y=True))
    >>> model.cv_loss_ < 0.6 * model.baseline_loss_
    True
    """

    __module__ = PublicModule(__name__)

    loss: str = "squared_error"
    quantiles: Any = None
    cv: Any = 5
    n_repeats: int = 1
    max_time: float | None = None
    categorical_features: Any = "from_dtype"
    text_features: Any = None
    time_feature: Any = None
    store_cv_predictions: bool = False
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the ensemble. If this fails or is interrupted, nothing changes.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            A pandas, polars or pyarrow table, or an array, with any gaps, text and dates.
            A Dask DataFrame is searched on a sample, and then refitted on its cluster.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets, in any units.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. Only their ratios matter.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group, such as a customer, stay in one fold.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleRegressor
        >>> X, y = [["flat", 1.5], ["house", None]] * 20, [2e5, 5e5] * 20
        >>> BPEnsembleRegressor().fit(X, y).is_categorical_
        array([ True, False])
        """
        return self._fit(X, y, sample_weight, groups)

    def predict(self, X: Any) -> Any:
        """Predict the networks' average, within the range of y but for any trend.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            Rows with the columns of `fit`. They may have new gaps and levels.
            A Dask DataFrame gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            In y's own units.

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleRegressor
        >>> model = BPEnsembleRegressor().fit([["a"], ["b"]] * 20, [10, 30] * 20)
        >>> model.predict([["b"]]).round()
        array([30.])
        """
        return self._predict(X, squeeze)

    def predict_quantiles(self, X: Any) -> Any:
        """Predict the `quantiles` of y. A higher level never gives a lower value.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            Rows with the columns of `fit`.
            A Dask DataFrame gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles)
            In the order of `quantiles`, and in y's own units.

        Examples
        --------
        >>> from sklearn_bp import BPEnsembleRegressor
        >>> X, y = [["near"], ["far"]] * 100, [9, 20, 11, 40] * 50
        >>> model = BPEnsembleRegressor(quantiles=[0.1, 0.9], random_state=0).fit(X, y)
        >>> near, far = model.predict_quantiles([["near"], ["far"]])
        >>> bool(far[1] - far[0] > 5 * (near[1] - near[0]))
        True
        """
        self._check_fitted()
        if not self._ensemble.ranges:
            raise ValueError(
                "This model was fitted without quantiles. Set them, as in "
                "quantiles=[0.05, 0.5, 0.95], and fit again."
            )
        return self._predict(X, np.asarray, Ensemble.predict_quantiles)

    def _decoder(self) -> Any:
        return squeeze

    def _task(self) -> Regression:
        return Regression(self.loss)

    def _losses(self) -> Collection[str]:
        return LOSSES

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.quantiles is None
        tags.target_tags.positive_only = not LOSSES.get(str(self.loss), Linear).has_negative
        return tags

    def _read_targets(self, y: Any, s: Array | None, n_rows: int) -> tuple[Targets, Array]:
        y = Regression(self.loss).read(y, n_rows)
        task = Regression(self.loss).describe(y, s)
        layer, scale = task.output_layer(), task.offset_and_unit()
        check_some_weight(task.m)
        if self.quantiles is not None and y.ndim > 1:
            raise ValueError(
                f"quantiles need a y of one column, but it has {y.shape[1]}. Fit a model "
                "for each."
            )
        counted = y.reshape(n_rows, -1)[slice(None) if s is None else s > 0]
        extremes = np.array([counted.min(axis=0), counted.max(axis=0)])
        return Targets.of(*task.encode(y, s), *layer, *scale, extremes), y
