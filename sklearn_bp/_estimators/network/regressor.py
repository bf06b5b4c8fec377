"""BPRegressor."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from ..._inputs.regression import LOSSES, Regression
from ..._inputs.types import LayerSizes, Seed
from ..._network.heads import Head
from ..base import PublicModule
from .base import SingleNetwork
from .quantities import NetworkRegressor


@dataclass(eq=False, repr=False)
class BPRegressor(NetworkRegressor, SingleNetwork):
    """A neural network regressor: `BPClassifier`'s network, for quantities.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The units in each hidden layer. An integer is one layer; ``()`` is none.
    activation : {"logistic", "tanh", "relu", "identity"}, default="logistic"
        The function g of the hidden layers.
    normalize_y : bool, default=True
        Whether to train on each output standardised (where h = exp(z), divided by its
        mean), so that λ means the same in any unit. Without it J is MLPRegressor's.
    solver : {"lbfgs", "sgd", "adam"}, default="lbfgs"
        Preconditioned L-BFGS on all rows at once, or a mini-batch method.
    alpha : float or "auto", default="auto"
        The penalty λ. "auto" chooses it as in `BPClassifier`. With "sgd", "adam",
        `partial_fit` or `early_stopping` there is no search, and it is 3.
    loss : {"squared_error", "poisson", "tweedie", "gamma"}, default="squared_error"
        ½·Σ(h − y)² with h = z, or half a deviance with h = exp(z): Poisson's for counts,
        which may be 0; Tweedie's for amounts that may be 0; and gamma's for positive
        amounts, whose errors grow with their size.
    power : float, default=1.5
        Under "tweedie", y's variance is taken to grow as this power of its mean. It is
        strictly between 1 (Poisson) and 2 (gamma). Other losses refuse any but the default.
    max_iter, tol, n_init, random_state, verbose, warm_start : optional
        As in `BPClassifier`, with the same defaults.
    batch_size, learning_rate, learning_rate_init, power_t, shuffle, momentum : optional
        Likewise, for the solvers named there.
    nesterovs_momentum, early_stopping, validation_fraction, beta_1, beta_2 : optional
        Likewise. The validation rows are a plain random share.
    epsilon, n_iter_no_change, max_fun : optional
        Likewise.

    Attributes
    ----------
    alpha_ : float
        The λ of J, searched or given.
    coefs_, intercepts_, thetas_ : list of ndarray
        The weights, laid out as in `BPClassifier`, and in y's own units.
    loss_, loss_curve_, best_loss_, validation_loss_curve_ : float or list of float
        As in `BPClassifier`. With `normalize_y` they are those of the normalised targets.
    validation_scores_, best_validation_score_ : list of float, float or None
        With early stopping, the held-out rows' R².
    out_activation_ : {"identity", "exp"}
        The function of the output layer.
    stop_reason_, n_iter_, t_, n_layers_, n_outputs_, n_features_in_, feature_names_in_
        As in `BPClassifier`.

    See Also
    --------
    BPRegressorCV : Chooses `alpha` with your own folds, score or list of values.
    BPEnsembleRegressor : Predicts better on most tables, and takes them raw.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_bp import BPRegressor
    >>> X = np.linspace(-2, 2, 500)[:, np.newaxis]
    >>> dollars = 300_000 + 50_000 * X[:, 0] ** 2
    >>> BPRegressor(random_state=0).fit(X, dollars).score(X, dollars) > 0.95
    True
    """

    __module__ = PublicModule(__name__)
    _fixed_alpha = 3.0

    hidden_layer_sizes: LayerSizes = (100,)
    activation: str = "logistic"
    _: KW_ONLY
    normalize_y: bool = True
    solver: str = "lbfgs"
    alpha: float | str = "auto"
    loss: str = "squared_error"
    power: float = 1.5
    max_iter: int = 1000
    tol: float = 1e-4
    n_init: int = 1
    random_state: Seed = None
    verbose: int = False
    warm_start: bool = False
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    shuffle: bool = True
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Train the network. If this fails or is interrupted, nothing changes.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows. Dask collections need "lbfgs" and no early stopping.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A weight of 2 equals a repeated row.
        X_val, y_val, sample_weight_val : like the three above, default=None
            With `early_stopping`: your own validation rows.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn_bp import BPRegressor
        >>> BPRegressor(()).fit([[0], [5], [9]], [[1, 2], [3, 5], [4, 9]]).n_outputs_
        2
        """
        return self._fit(X, y, sample_weight, (X_val, y_val, sample_weight_val))

    @available_if(SingleNetwork._can_partial_fit)  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train for one epoch on these rows, with "sgd" or "adam".

        The penalty's m, and the moments for `normalize_y`, are those of all rows so far.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows; one is enough.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn_bp import BPRegressor
        >>> BPRegressor(solver="adam").partial_fit([[0.5, 1.0]], [3.2]).t_
        1
        """
        with self._fitting():
            data = self._read_batch(X, y, sample_weight)
            self._check_task(data.task)
            if self.__sklearn_is_fitted__():
                self._check_same_task(data.task, "partial_fit")
                earlier = Regression(self.loss, True, self._m_seen, *self._target_moments)
                data.task = data.task.merge([earlier, data.task])
            self._train_one_epoch(data)
        return self

    def _head(self) -> Head:
        # Predicting needs only the fitted link, which set_params must not change.
        return next(h for h in LOSSES.values() if h.out_activation == self.out_activation_)

    def _keep_task(self, task: Regression) -> None:
        self._target_moments = np.array([task.mean, task.spread])

    def _check_same_task(self, task: Regression, resumed_by: str) -> None:
        n_outputs, head = task.output_layer()
        if (n_outputs, head.out_activation) != (self.n_outputs_, self.out_activation_):
            raise ValueError(
                f"{resumed_by} cannot change the loss to one of another link, or the "
                f"number of outputs from {self.n_outputs_}. Got loss={self.loss!r} and "
                f"{n_outputs} output(s). Fit afresh instead."
            )
