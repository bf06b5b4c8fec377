"""How the prediction depends on each column, and how it compares with y."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from .._inputs.sample_weight import check_some_weight, read_sample_weight
from .._table.column import Name
from ._bins import cut
from ._dependence import Effect
from ._outputs import for_classifier, for_regressor
from ._panel import Colours, draw_panel, legend_entries, vertical_range
from ._raw_table import RawTable
from ._shared import panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_OUTPUTS = 10  # as many as there are colours
_MAX_ACROSS = 4  # panels
_ENTRY_WIDTH = 1.2  # inches, in the legend


class EffectDisplay:
    """A panel per column: its partial dependence, over a histogram of the rows.

    The partial dependence is the mean prediction if every row had that value, and kept its
    other columns. Given y, the panels also have the actual and the predicted mean of the
    rows in each bin. They share their vertical range, so that effects can be compared.

    An axis ends where about 1% of the rows are left, and those count in its end bins.
    Missing values and sentinels such as −9999 stand beside it. Of many levels, the twelve
    most frequent are shown, and the others are pooled.

    Of two classes, the second is drawn. More classes get a colour each, and a regressor's
    outputs get their own panels. Past ten, the rest are left out of the picture.

    Parameters
    ----------
    effects : dict
        For each column, its numbers by bin, as `from_estimator` makes them.
        ``grid_values`` has the bins' numbers, dates or labels, ``counts`` their numbers of
        rows, and ``weights`` those rows' weight. ``partial_dependence``, ``actual`` and
        ``predicted`` are (n_bins,) or (n_bins, n_outputs). Without y, the last two are
        None.
    output_names : list of str
        The classes or the outputs.
    are_classes : bool, default=False
        Whether the values are probabilities.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        The panels, column by column. For several outputs, output by output.
    ax_, figure_ : matplotlib Axes and Figure
        The first panel, and where they were all drawn.

    Examples
    --------
    >>> from sklearn_bp import BPEnsembleRegressor
    >>> from sklearn_bp.plot import EffectDisplay
    >>> X = {"home": ["flat", "house", "flat", None] * 30, "rooms": [1, 2, 3] * 40}
    >>> y = [100, 300, 100, 200] * 30
    >>> model = BPEnsembleRegressor(random_state=0).fit(X, y)
    >>> display = EffectDisplay.from_estimator(model, X, ["home", "rooms"], y=y)
    >>> display.effects["home"].grid_values
    ['flat', 'house', '(missing)']
    >>> display.effects["home"].partial_dependence.round(-1)
    array([100., 300., 200.])
    """

    def __init__(
        self,
        effects: Mapping[Name, Effect],
        output_names: Sequence[str],
        are_classes: bool = False,
    ) -> None:
        self.effects = effects
        self.output_names = output_names
        self.are_classes = are_classes

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        X: Any,
        features: Name | Iterable[Name],
        *,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        ax: "Axes | Sequence[Axes] | None" = None,
    ) -> Self:
        """Draw the effects of some columns on a fitted model's predictions.

        Parameters
        ----------
        model : estimator
            An ensemble or a network: alone, or inside a Pipeline or a search.
        X : {DataFrame, array-like} of shape (n_samples, n_features)
            Rows as `model.predict` takes them. The partial dependence is the mean over at
            most 1,000 of them, picked evenly from the lowest prediction to the highest.
        features : str, int or list of those
            The columns, by name or by position.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            The rows' true values, to compare with their predictions.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights, in the histogram and in all the means.
        ax : matplotlib Axes or array-like of them, default=None
            Where to draw: an Axes for each panel, or one whose space they share. By
            default, in a new figure.
        """
        if not hasattr(model, "predict_proba" if is_classifier(model) else "predict"):
            raise TypeError(
                "Expected a regressor, or a classifier with predict_proba. "
                f"Got {type(model).__name__}."
            )
        check_is_fitted(model)
        table = RawTable(X)
        indices, n_rows = table.find(features), table.frame.n_rows
        weights = read_sample_weight(1 if sample_weight is None else sample_weight, n_rows)
        assert weights is not None
        check_some_weight(weights.sum())

        read = for_classifier if is_classifier(model) else for_regressor
        evidence, output_names = read(model, X, table, y, weights)
        effects = {}
        for index in indices:
            bins = cut(table, index, model, weights)
            effects[table.frame.names[index]] = evidence.effect(index, bins)
        return cls(effects, output_names, is_classifier(model)).plot(ax)

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None) -> Self:
        """Draw, with the `ax` of `from_estimator`."""
        # The outputs that share panels, each with its colour.
        outputs = self._shown_outputs()
        groups: list[Colours] = [{output: None} for output in outputs]
        if self.are_classes and len(outputs) > 1:
            groups = [{output: f"C{k}" for k, output in enumerate(outputs)}]

        n_effects = len(self.effects)
        across = math.ceil(n_effects / math.ceil(n_effects / _MAX_ACROSS))
        if len(groups) > 1:
            across = n_effects
        self.axes_ = panels(ax, len(groups) * n_effects, across)
        self.ax_, self.figure_ = self.axes_[0], self.axes_[0].figure
        for colours, axes in zip(groups, np.split(self.axes_, len(groups)), strict=True):
            limits = vertical_range(self.effects.values(), list(colours))
            for panel, (name, effect) in zip(axes, self.effects.items(), strict=True):
                label = name if isinstance(name, str) else f"column {name}"
                draw_panel(panel, label, effect, colours, limits)
            for panel in axes[:: across if ax is None else 1]:
                panel.set_ylabel(self._vertical_label(list(colours)), parse_math=False)
        self._add_legend(groups[0], is_own_figure=ax is None)
        return self

    def _shown_outputs(self) -> list[int]:
        """Return the first outputs, or the most probable classes."""
        outputs = np.arange(len(self.output_names))
        if self.are_classes:
            effect = next(iter(self.effects.values()))
            shares = effect.weights @ effect.partial_dependence.reshape(-1, len(outputs))
            outputs = np.argsort(-shares, kind="stable")
        return sorted(outputs[:_MAX_OUTPUTS].tolist())

    def _vertical_label(self, outputs: list[int]) -> str:
        if len(outputs) > 1:
            return "probability"
        name = self.output_names[outputs[0]]
        return f"probability of {name}" if self.are_classes else name

    def _add_legend(self, colours: Colours, *, is_own_figure: bool) -> None:
        entries = legend_entries(list(self.effects.values()), colours, self.output_names)
        style: dict[str, Any] = {"fontsize": "small"}
        if (n := len(self.output_names)) > _MAX_OUTPUTS:
            what = "classes" if self.are_classes else "outputs"
            style["title"] = f"{_MAX_OUTPUTS} of {n:,} {what}"
        if is_own_figure:
            ncols = round(self.figure_.get_figwidth() / _ENTRY_WIDTH)
            style |= {"loc": "outside upper center", "frameon": False, "ncols": ncols}
        labels, handles = zip(*entries, strict=True)
        # The labels come afterwards, since matplotlib may drop one such as "_other".
        owner = self.figure_ if is_own_figure else self.ax_
        legend = owner.legend(handles, [" "] * len(labels), **style)
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, parse_math=False)
