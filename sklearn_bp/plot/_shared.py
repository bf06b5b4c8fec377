"""Finding the model to draw, and where to draw it."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._estimators.cv.base import AlphaSearch
from .._estimators.ensemble.base import TableEnsemble
from .._estimators.network.base import SingleNetwork
from .._network.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PANEL_WIDTH, _PANEL_HEIGHT = 3.8, 3.1  # inches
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
        _, ax = _pyplot().subplots(layout="constrained")
    return ax, ax.figure


def panels(ax: Any, count: int, across: int) -> Array:
    """Return so many Axes: the given ones, or a grid in the given one or a new figure."""
    down = math.ceil(count / across)
    if ax is None:
        size = max(_PANEL_WIDTH * across, 5.6), max(_PANEL_HEIGHT * down + 0.3, 4)
        figure = _pyplot().figure(figsize=size, layout="constrained")
        grid = figure.add_gridspec(down, across)
    elif np.size(ax) == count:
        return np.ravel(ax)
    elif np.ndim(ax) == 0 and ax.get_subplotspec():
        figure, grid = ax.figure, ax.get_subplotspec().subgridspec(down, across)
        ax.set_axis_off()
    else:
        raise ValueError(
            f"ax must be one subplot, or an Axes for each of the {count} panels. "
            f"Got {np.size(ax)}."
        )
    return np.array([figure.add_subplot(grid[place]) for place in range(count)])


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Drawing needs matplotlib. Install sklearn_bp's 'plot' extra."
        ) from error
    return pyplot
