"""The loss by iteration, and the score by λ."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier

from .._estimators.cv.base import AlphaSearch
from .._estimators.network.base import SingleNetwork
from .._inputs.regression import LOSSES
from ._shared import axes, find

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class LossCurveDisplay:
    """Training and validation cost by iteration.

    Parameters
    ----------
    loss_curve : array-like of shape (n_iterations,)
        J after each iteration.
    validation_loss_curve : array-like, default=None
        The held-out loss over the last of those iterations.
    kept_iteration : int, default=None
        The iteration, counted from 1, whose weights early stopping kept. It is marked.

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

    def __init__(
        self,
        loss_curve: ArrayLike,
        validation_loss_curve: ArrayLike | None = None,
        kept_iteration: int | None = None,
    ) -> None:
        self.loss_curve = loss_curve
        self.validation_loss_curve = validation_loss_curve
        self.kept_iteration = kept_iteration

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, *, ax: "Axes | None" = None, **line_kw: Any
    ) -> Self:
        """Draw a fitted model's curves.

        Parameters
        ----------
        estimator : BPClassifier, BPRegressor or their CV
            Alone, or inside a Pipeline or a search.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **line_kw
            Passed to ``Axes.plot``.
        """
        model, _ = find(estimator, SingleNetwork)
        if not model.loss_curve_:
            raise ValueError("This model has no loss curve: it was made by from_thetas.")
        kept, held_out = None, model.validation_loss_curve_
        if held_out:
            earlier = len(model.loss_curve_) - model.n_iter_
            kept = earlier + 1 + int(np.argmin(held_out[-model.n_iter_ :]))
        return cls(model.loss_curve_, held_out, kept).plot(ax, **line_kw)

    def plot(self, ax: "Axes | None" = None, **line_kw: Any) -> Self:
        """Draw, with the arguments of `from_estimator`."""
        self.ax_, self.figure_ = ax, _ = axes(ax)
        curves = {"training cost J": self.loss_curve}
        if self.validation_loss_curve is not None:
            curves["validation loss (no penalty)"] = self.validation_loss_curve
        iterations = np.arange(1, np.size(self.loss_curve) + 1)
        self.lines_ = [
            ax.plot(iterations[-np.size(curve) :], curve, **{"label": label, **line_kw})[0]
            for label, curve in curves.items()
        ]
        if kept := self.kept_iteration:
            ax.axvline(kept, color="black", linestyle=":", label=f"kept: iteration {kept}")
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
        alphas: ArrayLike,
        train_scores: ArrayLike,
        test_scores: ArrayLike,
        best_alpha: float,
        score_name: str = "score",
    ) -> None:
        self.alphas = alphas
        self.train_scores = train_scores
        self.test_scores = test_scores
        self.best_alpha = best_alpha
        self.score_name = score_name

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, *, ax: "Axes | None" = None, **line_kw: Any
    ) -> Self:
        """Draw a fitted model's path.

        Parameters
        ----------
        estimator : BPClassifierCV or BPRegressorCV
            Alone, or inside a Pipeline or a search.
        ax : matplotlib Axes, default=None
            Where to draw; by default, in a new figure.
        **line_kw
            Passed to ``Axes.plot``.
        """
        model, _ = find(estimator, AlphaSearch)
        folds = {k: v for k, v in model.cv_results_.items() if k.startswith("split")}
        train, test = (
            np.column_stack([v for k, v in folds.items() if k.endswith(suffix)])
            for suffix in ("train_score", "test_score")
        )
        default = "log_loss" if is_classifier(model) else LOSSES[model.loss].metric
        name = model.scoring or f"neg_{default}"
        name = name.replace("neg_", "negative ") if isinstance(name, str) else "score"
        display = cls(model.alphas_, train, test, model.alpha_, name.replace("_", " "))
        return display.plot(ax, **line_kw)

    def plot(self, ax: "Axes | None" = None, **line_kw: Any) -> Self:
        """Draw, with the arguments of `from_estimator`."""
        self.ax_, self.figure_ = ax, _ = axes(ax)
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
            # Linear from 0 to the weakest other λ, and logarithmic from there.
            weakest = alphas[alphas > 0].min()
            ax.set_xscale("symlog", linthresh=weakest, linscale=0.5)
            ax.set_xlim(-0.15 * weakest, 1.3 * alphas.max())
        else:
            ax.set_xlim(-0.05, 1)
        ax.set(xlabel="penalty λ (alpha)", ylabel=self.score_name)
        ax.legend()
        return self
