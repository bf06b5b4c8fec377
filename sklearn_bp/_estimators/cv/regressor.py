"""BPRegressorCV."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from numpy.typing import ArrayLike

from ..._inputs.splits import CV
from ..._inputs.types import Alphas, LayerSizes, Scorer, Seed
from ..base import PublicModule
from ..network.quantities import NetworkRegressor
from ..network.regressor import BPRegressor
from .base import AlphaSearch


@dataclass(eq=False, repr=False)
class BPRegressorCV(NetworkRegressor, AlphaSearch):
    """A `BPRegressor` whose penalty λ is chosen by cross-validation.

    Parameters
    ----------
    hidden_layer_sizes, activation, normalize_y : optional
        As in `BPRegressor`, with the same defaults.
    alphas : "auto", int or sequence of float, default="auto"
        As in `BPClassifierCV`.
    cv : int, splitter or iterable of (train, test), default=5
        An integer means that many folds of consecutive rows. Duplicates of a row then share
        a fold.
    scoring : str or callable, default=None
        Any scorer. None is the negative mean squared error or deviance, as `loss` says.
        Under `normalize_y` it weighs several outputs alike, whatever their units.
    n_jobs : int, default=None
        How many folds joblib runs at once. It does not change the result.
    loss : {"squared_error", "poisson", "tweedie", "gamma"}, default="squared_error"
        As in `BPRegressor`.
    power : float, default=1.5
        That of "tweedie", as in `BPRegressor`.
    max_iter, tol, n_init, random_state, verbose : optional
        As in `BPClassifierCV`, with the same defaults.

    Attributes
    ----------
    best_estimator_ : BPRegressor
        The model fitted on all rows at `alpha_`. It makes the predictions.
    alpha_, alphas_, best_score_, cv_results_, n_iter_, n_features_in_, feature_names_in_
        As in `BPClassifierCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.preprocessing import scale
    >>> from sklearn_bp import BPRegressorCV
    >>> X, y = load_diabetes(return_X_y=True)
    >>> BPRegressorCV(random_state=0).fit(scale(X), y).score(scale(X), y) > 0.5
    True
    """

    __module__ = PublicModule(__name__)
    _searched = BPRegressor

    hidden_layer_sizes: LayerSizes = (100,)
    activation: str = "logistic"
    _: KW_ONLY
    normalize_y: bool = True
    alphas: Alphas = "auto"
    cv: CV = 5
    scoring: str | Scorer | None = None
    n_jobs: int | None = None
    loss: str = "squared_error"
    power: float = 1.5
    max_iter: int = 1000
    tol: float = 1e-4
    n_init: int = 1
    random_state: Seed = None
    verbose: int = False

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: object
    ) -> Self:
        """Choose λ, and train with it. If this fails, nothing changes.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts, in training and in the scores.
        **params
            `groups`, for the splitter. With metadata routing, whatever the splitter
            and the scorer request.

        Returns
        -------
        self

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn_bp import BPRegressorCV
        >>> X = np.random.default_rng(0).normal(size=(100, 2))
        >>> BPRegressorCV(5, alphas=[0.1]).fit(X, X[:, 0]).alpha_
        0.1
        """
        return self._fit(X, y, sample_weight, params)
