"""Pictures of a fitted network. Drawing needs the `plot` extra."""

import math
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._estimators.classifier import BPClassifier
from ._estimators.classifier_cv import BPClassifierCV
from ._network.arrays import Array

__all__ = ["AlphaPathDisplay", "LossCurveDisplay", "WeightsDisplay"]

_MAX_FEATURE_LABELS = 50


class LossCurveDisplay:
    """Training and validation cost by iteration.

    Parameters
    ----------
    loss_curve : array-like of shape (n_iterations,)
        J after each iteration.
    validation_loss_curve : array-like, default=None
        The held-out loss over the last of those iterations.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.
    lines_ : list of Line2D
        The training curve, and the validation curve if there is one.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_bp import BPClassifier
    >>> from sklearn_bp.plot import LossCurveDisplay
    >>> model = BPClassifier(early_stopping=True).fit(*load_iris(return_X_y=True))
    >>> len(LossCurveDisplay.from_estimator(model).lines_)
    2
    """

    def __init__(self, loss_curve: Any, validation_loss_curve: Any = None) -> None:
        self.loss_curve = loss_curve
        self.validation_loss_curve = validation_loss_curve

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None, **line_kw: Any) -> Self:
        """Draw a fitted model's curves.

        Parameters
        ----------
        estimator : BPClassifier or BPClassifierCV
            Alone, or inside a Pipeline or a search.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **line_kw
            Passed to ``Axes.plot``.
        """
        model, _ = _find(estimator, BPClassifier)
        if not model.loss_curve_:
            raise ValueError("This model has no loss curve: it was made by from_thetas.")
        return cls(model.loss_curve_, model.validation_loss_curve_).plot(ax, **line_kw)

    def plot(self, ax: Any = None, **line_kw: Any) -> Self:
        """Draw, with the arguments of `from_estimator`."""
        self.ax_, self.figure_ = ax, _ = _axes(ax)
        curves = {"training cost J": self.loss_curve}
        if self.validation_loss_curve is not None:
            curves["validation loss (no penalty)"] = self.validation_loss_curve
        iterations = np.arange(1, len(self.loss_curve) + 1)
        self.lines_ = [
            ax.plot(iterations[-len(curve) :], curve, **{"label": label, **line_kw})[0]
            for label, curve in curves.items()
        ]
        ax.set(xlabel="iteration", ylabel="cost", yscale="log")
        ax.legend()
        return self


class AlphaPathDisplay:
    """Training and validation score against λ, with the choice marked.

    The bands span one standard deviation over the folds, either way.

    Parameters
    ----------
    alphas : array-like of shape (n_alphas,)
        The values of λ, ascending.
    train_scores, test_scores : array-like of shape (n_alphas, n_folds)
        The scores.
    best_alpha : float
        The chosen λ.
    score_name : str, default="score"
        The label of the vertical axis.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.
    lines_ : list of Line2D
        The mean training and validation scores.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_bp import BPClassifierCV
    >>> from sklearn_bp.plot import AlphaPathDisplay
    >>> model = BPClassifierCV(5, random_state=0).fit(*load_iris(return_X_y=True))
    >>> AlphaPathDisplay.from_estimator(model).test_scores.shape
    (9, 5)
    """

    def __init__(
        self,
        alphas: Any,
        train_scores: Any,
        test_scores: Any,
        best_alpha: float,
        score_name: str = "score",
    ) -> None:
        self.alphas = alphas
        self.train_scores = train_scores
        self.test_scores = test_scores
        self.best_alpha = best_alpha
        self.score_name = score_name

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None, **line_kw: Any) -> Self:
        """Draw a fitted model's path.

        Parameters
        ----------
        estimator : BPClassifierCV
            Alone, or inside a Pipeline or a search.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **line_kw
            Passed to ``Axes.plot``.
        """
        model, _ = _find(estimator, BPClassifierCV)
        folds = {k: v for k, v in model.cv_results_.items() if k.startswith("split")}
        train, test = (
            np.column_stack([v for k, v in folds.items() if k.endswith(suffix)])
            for suffix in ("train_score", "test_score")
        )
        name = model.scoring or "neg_log_loss"
        name = name.replace("neg_", "negative ") if isinstance(name, str) else "score"
        display = cls(model.alphas_, train, test, model.alpha_, name.replace("_", " "))
        return display.plot(ax, **line_kw)

    def plot(self, ax: Any = None, **line_kw: Any) -> Self:
        """Draw, with the arguments of `from_estimator`."""
        self.ax_, self.figure_ = ax, _ = _axes(ax)
        alphas, self.lines_ = np.asarray(self.alphas), []
        for label, scores in [
            ("training", self.train_scores),
            ("validation", self.test_scores),
        ]:
            defined = np.asarray(scores)[:, np.isfinite(scores).all(axis=0)]
            mean, spread = defined.mean(axis=1), defined.std(axis=1)
            (line,) = ax.plot(alphas, mean, **{"label": label, "marker": "o", **line_kw})
            ax.fill_between(
                alphas, mean - spread, mean + spread, color=line.get_color(), alpha=0.2
            )
            self.lines_.append(line)
        chosen = f"chosen λ = {self.best_alpha:.3g}"
        ax.axvline(self.best_alpha, color="black", linestyle=":", label=chosen)
        if alphas.all():
            ax.set_xscale("log")
        elif alphas.any():
            ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min())
        ax.set(xlabel="penalty λ (alpha)", ylabel=self.score_name)
        ax.legend()
        return self


class WeightsDisplay:
    """The weights into the first hidden layer, or into the outputs if there is none.

    All units share one colour scale, so those that the penalty has silenced are blank.

    Parameters
    ----------
    weights : array-like of shape (n_features, n_units)
        The first of `coefs_`.
    image_shape : (height, width), default=None
        Draw each unit as an image of this shape. By default, draw one heat map.
    order : {"C", "F"}, default="C"
        Whether the features run along the image's rows, or down its columns as in
        MATLAB.
    feature_names : array-like of shape (n_features,), default=None
        The heat map's labels. Past 50, only evenly spaced ones are shown.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
        Where it was drawn.
    im_ : AxesImage
        The image.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn_bp import BPClassifier
    >>> from sklearn_bp.plot import WeightsDisplay
    >>> model = BPClassifier(9).fit(*load_digits(return_X_y=True))
    >>> display = WeightsDisplay.from_estimator(model, image_shape=(8, 8))
    >>> display.im_.get_array().shape  # 3 × 3 tiles, with gaps
    (26, 26)
    """

    def __init__(
        self,
        weights: Any,
        *,
        image_shape: Any = None,
        order: str = "C",
        feature_names: Any = None,
    ) -> None:
        self.weights = weights
        self.image_shape = image_shape
        self.order = order
        self.feature_names = feature_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        image_shape: Any = None,
        order: str = "C",
        feature_names: Any = None,
        ax: Any = None,
        **im_kw: Any,
    ) -> Self:
        """Draw a fitted model's weights.

        Parameters
        ----------
        estimator : BPClassifier or BPClassifierCV
            Alone, or inside a Pipeline or a search.
        image_shape, order, feature_names
            As for the class. The names default to those that reach the model.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **im_kw
            Passed to ``Axes.imshow``.
        """
        model, names = _find(estimator, BPClassifier)
        if feature_names is not None or image_shape is not None:
            names = feature_names
        display = cls(
            model.coefs_[0], image_shape=image_shape, order=order, feature_names=names
        )
        return display.plot(ax, **im_kw)

    def plot(self, ax: Any = None, **im_kw: Any) -> Self:
        """Draw, with the `ax` and `im_kw` of `from_estimator`."""
        weights = np.asarray(self.weights)
        self._check(len(weights))
        self.ax_, self.figure_ = ax, figure = _axes(ax)
        limit = abs(weights).max() or 1
        style: dict[str, Any] = {"cmap": "RdBu_r", "interpolation": "nearest"}
        if "norm" not in im_kw:
            style |= {"vmin": -limit, "vmax": limit}
        if self.image_shape is None:
            self.im_ = ax.imshow(weights, **{"aspect": "auto", **style, **im_kw})
            names = (
                range(len(weights)) if self.feature_names is None else self.feature_names
            )
            shown = np.arange(
                0, len(weights), math.ceil(len(weights) / _MAX_FEATURE_LABELS)
            )
            size = "x-small" if len(shown) > 20 else None
            ax.set_yticks(shown, np.asarray(names)[shown], fontsize=size)
            ax.xaxis.get_major_locator().set_params(integer=True)
            ax.set(xlabel="unit", ylabel="feature")
        else:
            self.im_ = ax.imshow(self._tiles(weights), **{**style, **im_kw})
            ax.set(xticks=[], yticks=[], facecolor="0.4")
        figure.colorbar(self.im_, ax=ax, label="weight")
        return self

    def _check(self, n_features: int) -> None:
        shape, names = self.image_shape, self.feature_names
        if self.order not in {"C", "F"}:
            raise ValueError(f"order must be 'C' or 'F'. Got {self.order!r}.")
        if shape is None and self.order != "C":
            raise ValueError("order is for images. Pass image_shape too.")
        if shape is not None and (np.shape(shape) != (2,) or np.prod(shape) != n_features):
            raise ValueError(
                f"image_shape must be a (height, width) that holds the {n_features} "
                f"features. Got {shape!r}."
            )
        if names is not None and (shape is not None or len(names) != n_features):
            raise ValueError(
                f"feature_names must name all {n_features} features, and is for the heat "
                "map only: leave out image_shape."
            )

    def _tiles(self, weights: Array) -> Array:
        height, width = self.image_shape
        columns = math.ceil(math.sqrt(weights.shape[1]))
        rows = math.ceil(weights.shape[1] / columns)
        tiles = np.full((rows, height + 1, columns, width + 1), np.nan)
        for unit, column in enumerate(weights.T):
            image = column.reshape((height, width), order=self.order)
            tiles[unit // columns, :-1, unit % columns, :-1] = image
        return tiles.reshape(rows * (height + 1), -1)[:-1, :-1]


def _find(estimator: Any, wanted: type) -> tuple[Any, Any]:
    """Look inside Pipelines and searches. Return the model and its features' names."""
    names = None
    while not isinstance(estimator, wanted):
        if isinstance(estimator, Pipeline):
            try:
                names = estimator[:-1].get_feature_names_out(names)
            except (AttributeError, ValueError):  # a step does not name its outputs
                names = None
            estimator = estimator[-1]
        elif isinstance(estimator, BPClassifierCV) or hasattr(estimator, "best_estimator_"):
            check_is_fitted(estimator)
            estimator = estimator.best_estimator_
        else:
            raise TypeError(
                f"Expected a {wanted.__name__}, alone or in a fitted Pipeline or search. "
                f"Got {type(estimator).__name__}."
            )
    check_is_fitted(estimator)
    return estimator, getattr(estimator, "feature_names_in_", names)


def _axes(ax: Any) -> tuple[Any, Any]:
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError(
                "Drawing needs matplotlib. Install sklearn_bp's 'plot' extra."
            ) from error
        _, ax = pyplot.subplots(layout="constrained")
    return ax, ax.figure
