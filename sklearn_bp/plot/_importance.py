"""An ensemble's feature importances."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._estimators.ensemble.base import TableEnsemble
from ._shared import axes, find

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_BARS = 40


class ImportanceDisplay:
    """A bar per column, the most important at the top. Past 40, the rest are left out.

    Parameters
    ----------
    importances : array-like of shape (n_features,)
        An ensemble's `feature_importances_`.
    feature_names : array-like of shape (n_features,), default=None
        The bars' labels; by default, the columns' positions.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.
    bars_ : BarContainer
        The bars.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_bp import BPEnsembleClassifier
    >>> from sklearn_bp.plot import ImportanceDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> len(ImportanceDisplay.from_estimator(BPEnsembleClassifier().fit(X, y)).bars_)
    4
    """

    def __init__(
        self, importances: ArrayLike, feature_names: Collection[str] | None = None
    ) -> None:
        self.importances = importances
        self.feature_names = feature_names

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        *,
        feature_names: Collection[str] | None = None,
        ax: "Axes | None" = None,
        **bar_kw: Any,
    ) -> Self:
        """Draw a fitted ensemble's importances.

        Parameters
        ----------
        estimator : BPEnsembleClassifier or BPEnsembleRegressor
            Alone, or inside a Pipeline or a search.
        feature_names : array-like of shape (n_features,), default=None
            By default, the names that reach the ensemble.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **bar_kw
            Passed to ``Axes.barh``.
        """
        model, names = find(estimator, TableEnsemble)
        names = names if feature_names is None else feature_names
        return cls(model.feature_importances_, names).plot(ax, **bar_kw)

    def plot(self, ax: "Axes | None" = None, **bar_kw: Any) -> Self:
        """Draw, with the `ax` and `bar_kw` of `from_estimator`."""
        values, n = np.asarray(self.importances), np.size(self.importances)
        names = list(range(n) if self.feature_names is None else self.feature_names)
        if len(names) != n:
            raise ValueError(f"feature_names must name all {n} features. Got {len(names)}.")
        self.ax_, self.figure_ = ax, _ = axes(ax)
        shown = np.argsort(-values, kind="stable")[:_MAX_BARS]
        self.bars_ = ax.barh(range(len(shown)), values[shown], **bar_kw)
        size = "x-small" if len(shown) > 20 else None
        # parse_math=False below, or a name with two dollar signs is read as a formula.
        labels = [str(names[index]) for index in shown]
        ax.set_yticks(range(len(shown)), labels, fontsize=size, parse_math=False)
        ax.set(
            xlabel="share of the rise in loss when permuted", ylim=(len(shown) - 0.4, -0.6)
        )
        if n > len(shown):
            ax.set_ylabel(f"the first {len(shown)} of {n:,} columns")
        return self
