"""The first layer's weights."""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._estimators.network.base import SingleNetwork
from .._network.arrays import Array
from ._shared import axes, find

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_FEATURE_LABELS = 50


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
        The heat map's labels. Past 50 features, those with the largest weights are shown.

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
        weights: ArrayLike,
        *,
        image_shape: tuple[int, int] | None = None,
        order: str = "C",
        feature_names: Collection[str] | None = None,
    ) -> None:
        self.weights = weights
        self.image_shape = image_shape
        self.order = order
        self.feature_names = feature_names

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        *,
        image_shape: tuple[int, int] | None = None,
        order: str = "C",
        feature_names: Collection[str] | None = None,
        ax: "Axes | None" = None,
        **im_kw: Any,
    ) -> Self:
        """Draw a fitted model's weights.

        Parameters
        ----------
        estimator : BPClassifier, BPRegressor or their CV
            Alone, or inside a Pipeline or a search.
        image_shape, order, feature_names
            As for the class. The names default to those that reach the model.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **im_kw
            Passed to ``Axes.imshow``.
        """
        model, names = find(estimator, SingleNetwork)
        if feature_names is not None or image_shape is not None:
            names = feature_names
        display = cls(
            model.coefs_[0], image_shape=image_shape, order=order, feature_names=names
        )
        return display.plot(ax, **im_kw)

    def plot(self, ax: "Axes | None" = None, **im_kw: Any) -> Self:
        """Draw, with the `ax` and `im_kw` of `from_estimator`."""
        weights = np.asarray(self.weights)
        self._check(len(weights))
        self.ax_, self.figure_ = ax, figure = axes(ax)
        limit = abs(weights).max() or 1
        style: dict[str, Any] = {"cmap": "RdBu_r", "interpolation": "nearest"}
        if "norm" not in im_kw:
            style |= {"vmin": -limit, "vmax": limit}
        if self.image_shape is None:
            shown, label = np.arange(len(weights)), "feature"
            if len(weights) > _MAX_FEATURE_LABELS:
                strength = np.linalg.norm(weights, axis=1)
                shown = np.argsort(-strength, kind="stable")[:_MAX_FEATURE_LABELS]
                label = f"the {len(shown)} strongest of {len(weights):,} features"
            self.im_ = ax.imshow(weights[shown], **{"aspect": "auto", **style, **im_kw})
            names = (
                shown
                if self.feature_names is None
                else np.asarray(self.feature_names)[shown]
            )
            size = "xx-small" if len(shown) > 30 else "x-small" if len(shown) > 20 else None
            # parse_math=False, or a name with two dollar signs is read as a formula.
            ax.set_yticks(range(len(shown)), names, fontsize=size, parse_math=False)
            ax.xaxis.get_major_locator().set_params(integer=True)
            ax.set(xlabel="unit", ylabel=label)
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
        assert self.image_shape is not None
        height, width = self.image_shape
        columns = math.ceil(math.sqrt(weights.shape[1]))
        rows = math.ceil(weights.shape[1] / columns)
        tiles = np.full((rows, height + 1, columns, width + 1), np.nan)
        for unit, column in enumerate(weights.T):
            image = column.reshape((height, width), order=self.order)
            tiles[unit // columns, :-1, unit % columns, :-1] = image
        return tiles.reshape(rows * (height + 1), -1)[:-1, :-1]
