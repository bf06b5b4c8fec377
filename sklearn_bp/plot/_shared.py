"""Finding the model to draw, and where to draw it."""

from typing import TYPE_CHECKING, Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._estimators.cv.base import AlphaSearch
from .._estimators.ensemble.base import TableEnsemble
from .._estimators.network.base import SingleNetwork

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMES: dict[type, str] = {
    SingleNetwork: "BPClassifier or BPRegressor",
    AlphaSearch: "BPClassifierCV or BPRegressorCV",
    TableEnsemble: "BPEnsembleClassifier or BPEnsembleRegressor",
}


def find(estimator: BaseEstimator, wanted: type) -> tuple[Any, Any]:
    """Look inside Pipelines and searches. Return the model and its features' names."""
    names = None
    while not isinstance(estimator, wanted):
        if isinstance(estimator, Pipeline):
            try:
                names = estimator[:-1].get_feature_names_out(names)
            except (AttributeError, ValueError):  # a step does not name its outputs
                names = None
            estimator = estimator[-1]
        elif isinstance(estimator, AlphaSearch) or hasattr(estimator, "best_estimator_"):
            check_is_fitted(estimator)
            estimator = estimator.best_estimator_
        else:
            raise TypeError(
                f"Expected a {_NAMES[wanted]}, alone or in a fitted Pipeline or search. "
                f"Got {type(estimator).__name__}."
            )
    check_is_fitted(estimator)
    return estimator, getattr(estimator, "feature_names_in_", names)


def axes(ax: "Axes | None") -> tuple[Any, Any]:
    """Return the given Axes or new ones, and their Figure."""
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError(
                "Drawing needs matplotlib. Install sklearn_bp's 'plot' extra."
            ) from error
        _, ax = pyplot.subplots(layout="constrained")
    return ax, ax.figure
