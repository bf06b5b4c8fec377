"""BPEnsembleRegressor."""

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ..._ensemble.fit import EnsembleFit, Settings, fit_ensemble
from ..._ensemble.targets import MAX_OUTPUTS, Targets
from ..._ensemble.wild_targets import wild_rows
from ..._forecast.fit import fit_forecast
from ..._inputs.features import listing
from ..._inputs.regression import LOSSES, Regression, squeeze
from ..._inputs.sample_weight import check_some_weight
from ..._inputs.splits import CV
from ..._inputs.types import Predictions, Seed
from ..._network.arrays import Array
from ..._network.heads import Linear
from ..._table.frame import Frame
from ..._table.signs import Monotonic
from ..._table.table import ColumnNames, Table
from ..base import PublicModule
from ..score import ScoredByR2
from .inspection import InspectableEnsemble


@dataclass(eq=False, repr=False, kw_only=True)
class BPEnsembleRegressor(ScoredByR2, InspectableEnsemble):
    """`BPEnsembleClassifier`'s sibling: it predicts quantities from a raw table.

    Parameters
    ----------
    loss : {"squared_error", "poisson", "tweedie", "gamma"}, default="squared_error"
        "poisson" suits counts and rates, which may be 0; "tweedie" amounts that may be 0;
        and "gamma" amounts above 0. Under all three, except in a forecast, predictions are
        positive, and those of the training rows add up to the total of y.
    power : float, default=1.5
        Under "tweedie", y's variance is taken to grow as this power of its mean. It is
        strictly between 1 (Poisson) and 2 (gamma). Other losses refuse any but the default.
    quantiles : list of float, default=None
        The levels that `predict_quantiles` is to give, such as [0.05, 0.5, 0.95]. They need
        a y of one column. Under `max_time` they take a share of the time, which leaves less
        for `predict`'s networks.
    cv : int, splitter or iterable of (train, test), default=5
        The folds. An integer means that many shuffled folds, which keep `groups` together
        if those are given. Duplicates of a row share a fold. Under `time_feature` they are
        the periods of a backtest.
    n_repeats, max_time, categorical_features, text_features : optional
        As in `BPEnsembleClassifier`, with the same defaults.
    monotonic_cst : array-like of int or dict, default=None
        With 1, the prediction never falls as a column rises and all else is equal. With -1
        it never rises, and 0 leaves it free. Give a value for each column, or a dict by
        name. It needs one output, and columns of numbers or durations. Missing values and
        recognised sentinels are outside the order. Quantiles are not constrained.
    time_feature : str or int, default=None
        The name or position of a column of dates or numbers, in which new rows come later
        than the training rows. The model is then a forecast: exponential smoothing holds
        each series' level, and the networks learn the rest.
    series_features : "auto", None or array-like, default="auto"
        With `time_feature`: the columns that name a series, such as shop and item, by name,
        by position or by a boolean mask. "auto" finds those that, with the time, tell the
        rows apart, or else a category whose levels differ greatly in size. None means one
        series.
    store_cv_predictions, n_jobs, random_state, verbose : optional
        As in `BPEnsembleClassifier`, with the same defaults.

    Attributes
    ----------
    cv_loss_ : float
        The out-of-fold mean squared error, or the mean deviance of the `loss`. Several
        outputs count alike, whatever their units: each is first given their mean scale.
        Under `time_feature` it is that of a backtest.
    cv_predictions_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        With `store_cv_predictions`, the predictions of which that is the loss.
    baseline_loss_ : float
        That of predicting the mean. `fit` warns unless `cv_loss_` is clearly lower.
    series_features_ : list
        The names of the columns that name a series, or their positions if X had no names.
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
    power: float = 1.5
    quantiles: Sequence[float] | None = None
    cv: CV = 5
    n_repeats: int = 1
    max_time: float | None = None
    categorical_features: ColumnNames = "from_dtype"
    text_features: ColumnNames = "auto"
    monotonic_cst: Monotonic = None
    time_feature: str | int | None = None
    series_features: ColumnNames = "auto"
    store_cv_predictions: bool = False
    n_jobs: int | None = None
    random_state: Seed = None
    verbose: int = False

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train the ensemble. If this fails or is interrupted, nothing changes.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            A pandas, polars or pyarrow table, an array, a dict of columns or a list of
            rows. It may hold missing values, text and dates. A large Dask DataFrame is
            searched on a sample and, except in a forecast, refitted on its cluster.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets, in any units. Under squared error, a few rows whose y is far from
            all the others, such as a total, may be left out with a warning.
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

    def predict(self, X: Any) -> Predictions:
        """Predict the mean of y. It stays within the range of y, except in a forecast.

        Parameters
        ----------
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            Rows with the columns of `fit`. They may have new levels and missing values.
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
        return self._predict(X, self._model().predict, squeeze)

    def predict_quantiles(self, X: Any) -> Predictions:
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
        model = self._model()
        if model.quantile_levels is None:
            raise ValueError(
                "This model was fitted without quantiles. Set them, as in "
                "quantiles=[0.05, 0.5, 0.95], and fit again."
            )
        return self._predict(X, model.predict_quantiles, np.asarray)

    def _decoder(self) -> Callable[[Array], Array]:
        return squeeze

    def _task(self) -> Regression:
        return Regression(self.loss, power=self.power)

    def _losses(self) -> Collection[str]:
        return LOSSES

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.quantiles is None
        tags.target_tags.positive_only = not LOSSES.get(
            str(self.loss), Linear()
        ).has_negative
        return tags

    def _read_targets(
        self, y: ArrayLike, s: Array | None, n_rows: int
    ) -> tuple[Targets, Array]:
        task = self._task()
        y = task.read(y, n_rows)
        check_some_weight(n_rows if s is None else s.sum())
        if y.ndim > 1 and y.shape[1] > MAX_OUTPUTS:
            raise ValueError(
                f"y has {y.shape[1]:,} outputs, and BPEnsembleRegressor takes at most "
                f"{MAX_OUTPUTS:,}. Reduce them first, as with PCA, or use BPRegressor."
            )
        if self.quantiles is not None and y.ndim > 1:
            raise ValueError(
                f"quantiles need a y of one column, but it has {y.shape[1]}. Fit a model "
                "for each."
            )
        return Targets.of_quantities(task, y, s), y

    def _without_wild_rows(self, targets: Targets, y: Array) -> Targets:
        rows = wild_rows(y, targets.counted)
        if not len(rows):
            return targets
        warnings.warn(
            f"Row {listing(rows)} (counting from 0) was left out: its y, "
            f"{listing(y[rows])}, is far from all the others, like a total or a typing "
            "error. If it is true, fit its logarithm, or use loss='poisson', 'tweedie' or "
            "'gamma'.",
            stacklevel=5,
        )
        weights = targets.sample_weight.copy()
        weights[rows] = 0
        return Targets.of_quantities(self._task(), y, weights)

    def _fit_table(
        self, frame: Frame, table: Table, targets: Targets, settings: Settings
    ) -> tuple[EnsembleFit, Table]:
        if table.time_column is None:
            if self.loss == "squared_error" and settings.cluster is None:
                targets = self._without_wild_rows(targets, settings.splitter.y)
            self._forecast, fit = None, fit_ensemble(table, targets, settings)
        else:
            self._forecast, fit, table = fit_forecast(
                frame,
                table,
                self._task(),
                settings.splitter.y,
                targets.sample_weight,
                settings,
            )
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        self.series_features_ = [names[index] for index in table.series_columns or []]
        return fit, table
