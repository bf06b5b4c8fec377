"""What the ensembles share: checking a call, and keeping its result as attributes."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from ..._ensemble.budget import Budget
from ..._ensemble.fit import EnsembleFit, Settings
from ..._ensemble.model import Ensemble, Model
from ..._ensemble.search import MAX_CANDIDATES
from ..._ensemble.splitting import Splitter
from ..._ensemble.targets import Targets
from ..._forecast.later_rows import LaterRows
from ..._forecast.model import Forecast
from ..._formats import plain
from ..._formats.trend import TrendForecast
from ..._inputs.classification import Classification
from ..._inputs.features import check_names, is_dask
from ..._inputs.options import draw_seed
from ..._inputs.regression import Regression, squeeze
from ..._inputs.sample_weight import read_sample_weight
from ..._inputs.types import Predictions
from ..._network.arrays import Array
from ..._table.frame import Frame
from ..._table.schema import Warn
from ..._table.signs import read_signs
from ..._table.table import ColumnOptions, Role, Table, read_table
from ..base import Estimator
from ..progress import progress

if TYPE_CHECKING:
    from ..._ensemble.dask.sample import SampledFrame

_T = TypeVar("_T")


class TableEnsemble(Estimator):
    """Averages networks on a raw table."""

    _ensemble: Ensemble
    _forecast: Forecast | TrendForecast | None  # a layer around it

    def get_metadata_routing(self) -> MetadataRequest:
        """Say which metadata `fit` asks for. That includes `groups` if `cv` needs them.

        Returns
        -------
        MetadataRequest
            See scikit-learn's guide to metadata routing.

        Examples
        --------
        >>> from sklearn.model_selection import GroupKFold
        >>> from sklearn_bp import BPEnsembleClassifier
        >>> request = BPEnsembleClassifier(cv=GroupKFold()).get_metadata_routing()
        >>> request.consumes("fit", ["groups"])
        {'groups'}
        """
        request = super().get_metadata_routing()
        needed = get_routing_for_object(self.cv).consumes("split", ["groups"])
        if needed and request.fit.requests.get("groups") is None:
            request.fit.add_request(param="groups", alias=True)
        return request

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_ensemble" in state:
            state["_ensemble"] = plain.ensemble_to_plain(self._ensemble)
            state["_forecast"] = self._forecast and plain.forecast_to_plain(self._forecast)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_ensemble" in state:
            ensemble, forecast = vars(self)["_ensemble"], vars(self)["_forecast"]
            self._ensemble = plain.ensemble_from_plain(ensemble)
            if forecast is not None:
                self._forecast = plain.forecast_from_plain(forecast, self._ensemble)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_loss_")

    def _read_targets(
        self, y: ArrayLike, s: Array | None, n_rows: int
    ) -> tuple[Targets, Array]:
        """Return the targets, and y as a splitter is to see it."""
        raise NotImplementedError

    def _fit_table(
        self, frame: Frame, table: Table, targets: Targets, settings: Settings
    ) -> tuple[EnsembleFit, Table]:
        """Set `_forecast`. Return the fit, and the table with its final roles."""
        raise NotImplementedError

    def _fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
    ) -> Self:
        with self._fitting(), ExitStack() as cleanup:
            budget, cluster = Budget.from_now(self.max_time), None
            if is_dask(X):
                sampled = self._draw_sample(X, y, sample_weight, groups, cleanup)
                X, y, sample_weight = sampled.sample.rows
                cluster = None if sampled.is_whole else sampled
            frame = Frame(X)
            self._keep_names(frame)
            weights = read_sample_weight(sample_weight, frame.shape[0])
            targets, y = self._read_targets(y, weights, frame.shape[0])
            table = read_table(frame, self._column_options())
            _check_one_output(table, targets)
            for message in table.warnings:
                warnings.warn(message, stacklevel=3)

            levels = getattr(self, "quantiles", None)
            splitter = Splitter(
                cv=self.cv, n_repeats=self.n_repeats, X=X, y=y, groups=groups
            )
            with progress(self.verbose, MAX_CANDIDATES, "candidate") as report:
                settings = Settings(
                    splitter=splitter,
                    budget=budget,
                    rng=np.random.default_rng(draw_seed(self.random_state)),
                    n_jobs=self.n_jobs,
                    report=report,
                    quantile_levels=None if levels is None else np.array(levels, float),
                    wants_cv_predictions=self.store_cv_predictions,
                    cluster=cluster,
                )
                fit, table = self._fit_table(frame, table, targets, settings)
            self._keep(fit, table)
            self._warn(fit)
        return self

    def _column_options(self) -> ColumnOptions:
        names = {field.name for field in fields(ColumnOptions)} & vars(self).keys()
        return ColumnOptions(**{name: getattr(self, name) for name in names})

    def _draw_sample(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        cleanup: ExitStack,
    ) -> "SampledFrame":
        """Check what can be checked of a Dask collection, before any work on it."""
        from ..._ensemble.dask.frame import DaskFrame
        from ..._ensemble.dask.sample import draw_sample
        from ..._inputs.dask import check_columns

        for option, is_given in {
            "groups": groups is not None,
            "A cv that is not a number of folds": not isinstance(self.cv, Integral | None),
            "store_cv_predictions=True": self.store_cv_predictions,
        }.items():
            if is_given:
                raise ValueError(
                    f"{option} cannot work on Dask collections, where the folds are of a "
                    "sample. Do without, or call .compute() if the data fits in memory."
                )
        check_columns(X, self, reset=True)
        # One blank row shows whether the options name columns that X has.
        blank = X._meta.reindex([0]) if hasattr(X, "columns") else np.zeros((1, X.shape[1]))
        self._column_options().find_in(Frame(blank))
        read_signs(self.monotonic_cst, Frame(blank))
        frame = DaskFrame(X, y, sample_weight, self._task())
        return draw_sample(frame, partial(draw_seed, self.random_state), cleanup)

    def _keep(self, fit: EnsembleFit, table: Table) -> None:
        self._ensemble = fit.ensemble
        self.is_categorical_ = table.has_role(Role.CATEGORY, Role.ID)
        self.is_text_ = table.has_role(Role.TEXT)
        self.feature_importances_ = fit.importances
        self.cv_loss_ = fit.losses.loss
        self.baseline_loss_ = fit.losses.baseline
        self.cv_results_ = fit.cv_results
        if fit.cv_predictions is not None:
            self.cv_predictions_ = squeeze(fit.cv_predictions)
        elif hasattr(self, "cv_predictions_"):
            del self.cv_predictions_

    def _warn(self, fit: EnsembleFit) -> None:
        for message in fit.warnings:
            warnings.warn(message, stacklevel=4)
        if not fit.losses.beats_baseline:
            warnings.warn(
                "The ensemble is no better than a constant prediction, beyond chance: "
                f"cv_loss_ is {self.cv_loss_:.4g} and baseline_loss_ is "
                f"{self.baseline_loss_:.4g}. The columns may say nothing about y, the rows "
                "may be too few, or y may be in another order than X.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _model(self) -> Model:
        self._check_fitted()
        return self._forecast or self._ensemble

    def _read(self, X: Any) -> Frame:
        self._check_fitted()
        frame = Frame(X)
        if frame.is_labelled and (labels := self._labels()):
            frame.select(labels)
        else:
            check_names(self, frame.native, reset=False)
        return frame

    def _read_lazily(self, X: Any) -> Any:
        """Return the Dask collection with the columns of `fit`, in their order."""
        from ..._inputs.dask import check_columns

        if hasattr(X, "columns") and self._labels():
            return X[self._read(X._meta.reindex([0])).names]
        check_columns(X, self, reset=False)
        return X

    def _keep_names(self, frame: Frame) -> None:
        self.n_features_in_ = frame.shape[1]
        for name in {"feature_names_in_", "_column_labels"} & vars(self).keys():
            delattr(self, name)
        if all(isinstance(name, str) for name in frame.names):
            self.feature_names_in_ = np.array(frame.names, object)
        elif frame.is_labelled:
            self._column_labels = list(map(str, frame.names))

    def _labels(self) -> list[str]:
        """Return those of the columns in `fit`, or none if it was given an array."""
        return list(getattr(self, "feature_names_in_", getattr(self, "_column_labels", [])))

    def _predict(
        self,
        X: Any,
        method: Callable[[Frame, Warn], Array],
        finish: Callable[[Array], Array],
    ) -> Predictions:
        """Return `finish` of one of the model's methods: an array, or a lazy Dask array."""
        function = self._function(method, finish)
        if not is_dask(X):
            return function(self._read(X))
        from ..._inputs.dask import map_lazily

        return map_lazily(function, self._read_lazily(X), Frame, np.nan)

    def _per_group(
        self,
        measure: Callable[..., _T],
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
    ) -> list[_T]:
        """Return `measure` of the predictions, y and the weights, by groups of rows."""
        predict = self._function(self._model().predict, self._decoder())
        task = Classification() if is_classifier(self) else Regression()
        if is_dask(X):
            from ..._ensemble.dask.frame import DaskFrame

            frame = DaskFrame(self._read_lazily(X), y, sample_weight, task)
            return frame.measure(measure, predict)
        predictions = predict(self._read(X))
        n_rows = len(predictions)
        weights = read_sample_weight(1 if sample_weight is None else sample_weight, n_rows)
        return [measure(predictions, task.read(y, n_rows), weights)]

    def _function(
        self, method: Callable[[Frame, Warn], Array], finish: Callable[[Array], Array]
    ) -> Callable[[Frame], Array]:
        """Return the function of raw rows, which may be sent to a worker."""
        later_rows = None
        if self.time_feature is None and self._forecast is None:
            later_rows = LaterRows(self._ensemble, self.feature_importances_)
        return partial(_predict_frame, method, finish, later_rows)


def _check_one_output(table: Table, targets: Targets) -> None:
    if table.signs.any() and targets.n_outputs > 1:
        kind = "outputs" if targets.values.ndim > 1 else "classes"
        raise ValueError(
            f"monotonic_cst needs two classes or one output, but y has {targets.n_outputs} "
            f"{kind}. Fit a model for each."
        )


def _predict_frame(
    method: Callable[[Frame, Warn], Array],
    finish: Callable[[Array], Array],
    later_rows: LaterRows | None,
    frame: Frame,
) -> Array:
    predictions = method(frame, warn_of_column)
    if later_rows:
        later_rows.check(frame, warn_of_column)
    return finish(predictions)


def warn_of_column(message: str) -> None:
    """Pass on what the model finds in new rows."""
    warnings.warn(message, stacklevel=7)
