"""BPClassifier."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._network.arrays import Array
from .._network.losses import loss_in_effect
from .._network.parameters import layer_sizes, roll, to_layers, to_thetas, unroll
from .._rows.threads import borrow_threads
from .._training.objective import Network
from .._training.settings import Result
from .._training.stochastic import new_state
from .._training.trainer import Trainer
from . import fitting
from .base import BaseNetworkClassifier
from .data import Data, LocalData
from .diagnosis import diagnose, overflow_explained
from .features import refuse_dask
from .options import check_options, network_sizes
from .progress import iteration_progress
from .sources import open_data
from .targets import read_classes, warn_of_one_hot
from .thetas import read_thetas
from .warm_start import warm_run
from .weights import check_some_weight


def _has_mini_batches(model: "BPClassifier") -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='sgd' or 'adam', not 'lbfgs'.")
    return True


class BPClassifier(BaseNetworkClassifier):
    """A neural network classifier, trained by back-propagation.

    It minimises J = (1/m)·Σ loss + (λ/2m)·Σ‖Θ without its bias column‖², where m
    is the rows' total weight.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
        The units in each hidden layer. An integer is one layer; ``()`` is none.
    activation : {"logistic", "tanh", "relu", "identity"}, default="logistic"
        The function g of the hidden layers.
    solver : {"lbfgs", "sgd", "adam"}, default="lbfgs"
        Preconditioned L-BFGS on all rows at once, or a mini-batch method.
    alpha : float, default=0.3
        The penalty λ. It means the same J under every solver.
    loss : {"logistic", "softmax", "squared_error"}, default="logistic"
        Cross-entropy on one sigmoid per class; MLPClassifier's softmax (one sigmoid
        for two classes, one per label for multilabel); or ½·Σ(h − y)² on sigmoids.
    class_weight : dict or "balanced", default=None
        Multiplies each row's weight, by its class. "balanced" gives every class
        the same total weight. Not for multilabel y.
    max_iter : int, default=1000
        The most iterations (epochs, for "sgd" and "adam") in one run of `fit`.
    tol : float, default=1e-4
        "lbfgs" stops when J fell by less than `tol` of itself per iteration over
        the last `n_iter_no_change`. The other solvers, and early stopping, stop
        when more than that many iterations in a row miss the best value by `tol`.
    n_init : int, default=1
        How many starts `fit` tries, keeping the lowest J. A warm start is one.
    random_state : int or RandomState, default=None
        Seeds the starting weights, the validation split and the shuffling.
    verbose : bool or int, default=False
        1 shows a progress bar; 2 or more prints a line per iteration.
    warm_start : bool, default=False
        Whether `fit` goes on from the fitted weights. A collapsed network starts
        afresh, and a run that converges at a lowered `alpha` must beat a fresh one.
    batch_size : int or "auto", default="auto"
        For "sgd" and "adam": the most rows per step. "auto" is 200.
    learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
        For "sgd": keep the rate; divide it by (rows seen + 1) ** `power_t` before
        each epoch; or divide it by 5 instead of stopping, down to 1e-6.
    learning_rate_init : float, default=0.001
        For "sgd" and "adam": the first learning rate.
    power_t : float, default=0.5
        For "sgd": the exponent of "invscaling".
    shuffle : bool, default=True
        For "sgd" and "adam": whether each epoch takes the rows in a new order.
    momentum : float, default=0.9
        For "sgd": the share of the last step that is kept.
    nesterovs_momentum : bool, default=True
        For "sgd": whether to use Nesterov's look-ahead.
    early_stopping : bool, default=False
        Whether to hold out a stratified share of the rows, stop when their loss
        no longer falls, and return the weights at which it was lowest.
    validation_fraction : float, default=0.1
        With `early_stopping`: that share.
    beta_1 : float, default=0.9
        For "adam": the decay of the gradient's running mean.
    beta_2 : float, default=0.999
        For "adam": the decay of its running mean square.
    epsilon : float, default=1e-8
        For "adam": added to the step's divisor.
    n_iter_no_change : int, default=10
        How many iterations `tol` looks back over.
    max_fun : int, default=15000
        For "lbfgs": the most evaluations of J in one run.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, or for multilabel the column numbers.
    coefs_ : list of ndarray of shape (n_inputs, n_units)
        Each layer's weights. Writing to them changes the model.
    intercepts_ : list of ndarray of shape (n_units,)
        Each layer's biases, likewise.
    thetas_ : list of ndarray of shape (n_units, n_inputs + 1)
        Copies of the same numbers as Θ matrices, with the biases in column 0.
    loss_ : float
        J at the returned weights.
    loss_curve_ : list of float
        J after each iteration. Warm starts and `partial_fit` append to the curves.
    best_loss_ : float or None
        The lowest value in `loss_curve_`; None with early stopping.
    validation_loss_curve_ : list of float or None
        With early stopping, the held-out rows' J, without its penalty.
    validation_scores_ : list of float or None
        With early stopping, their weighted accuracy.
    best_validation_score_ : float or None
        The highest value in `validation_scores_`.
    stop_reason_ : {"converged", "early_stopping", "max_iter", "max_fun", "line_search"}
        Why training ended. `fit` warns of the last three.
    n_iter_ : int
        The iterations of the last call, from the start that was kept.
    t_ : int
        The rows that "sgd" and "adam" have seen, over all epochs.
    n_layers_ : int
        L, counting the input and output layers.
    n_outputs_ : int
        The units in the output layer.
    out_activation_ : {"logistic", "softmax"}
        The function of the output layer.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    See Also
    --------
    BPClassifierCV : Chooses `alpha` by cross-validation.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_bp import BPClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BPClassifier(10, random_state=0).fit(X, y)
    >>> model.stop_reason_, model.score(X, y) > 0.95
    ('converged', True)
    """

    # Pickles name the class by its public path, so that this file can move.
    __module__ = "sklearn_bp"

    loss_curve_: list[float]

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "logistic",
        *,
        solver: str = "lbfgs",
        alpha: float = 0.3,
        loss: str = "logistic",
        class_weight: Any = None,
        max_iter: int = 1000,
        tol: float = 1e-4,
        n_init: int = 1,
        random_state: Any = None,
        verbose: int = False,
        warm_start: bool = False,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        shuffle: bool = True,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        max_fun: int = 15000,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.loss = loss
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.tol = tol
        self.n_init = n_init
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.shuffle = shuffle
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.max_fun = max_fun

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the network. If this fails or is interrupted, nothing changes.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows. Dask collections need "lbfgs" and no early stopping.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Class labels, or a multilabel indicator matrix.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A weight of 2 equals a repeated row.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
        >>> BPClassifier(alpha=0.001, random_state=0).fit(X, y).predict(X)
        array([0, 1, 1, 0])
        """
        check_options(**self.get_params(deep=False))
        warm = bool(self.warm_start) and self.__sklearn_is_fitted__()
        with (
            fitting.all_or_nothing(self),
            open_data(self, X, y, sample_weight, reset=not warm) as data,
        ):
            data.check_two_classes(self.class_weight)
            if data.one_hot:
                warn_of_one_hot()
            if problem := self._train(data, warm):
                warnings.warn(problem, ConvergenceWarning, stacklevel=2)
        return self

    @available_if(_has_mini_batches)  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None
    ) -> Self:
        """Train for one epoch on these rows, with "sgd" or "adam".

        The m of the penalty is all the weight seen so far, so small batches do not
        inflate it. `loss_` is these rows' mean loss plus that penalty.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows; one is enough.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their labels, which need not cover every class.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts.
        classes : array-like of shape (n_classes,), default=None
            Every class that will ever occur. Required in the first call.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> model = BPClassifier(solver="adam")
        >>> model.partial_fit([[0.5, 1.0]], ["a"], classes=["a", "b"]).t_
        1
        """
        check_options(**self.get_params(deep=False))
        refuse_dask("partial_fit", X)
        fitting.check_incremental(self)
        resumed = self.__sklearn_is_fitted__()
        with fitting.all_or_nothing(self):
            data = LocalData.read(self, X, y, sample_weight, reset=not resumed)
            data = fitting.with_all_classes(self, data, classes, resumed)
            check_some_weight(data.totals.sum())
            # Rows of classes that class_weight switches off have nothing to teach.
            if not resumed or data.weight(self.class_weight):
                self._train_one_epoch(data, resumed)
        return self

    @classmethod
    def from_thetas(cls, thetas: Any, classes: Any = None, **params: Any) -> Self:
        """Make a fitted model from Θ matrices.

        Parameters
        ----------
        thetas : list of array-like of shape (n_units, n_inputs + 1)
            One matrix per layer, with the biases in column 0.
        classes : array-like of shape (n_classes,), default=None
            The label of each output unit, by default 0 … K−1. A lone unit means two
            classes and stands for the second. `classes_` is always sorted: the
            output units are reordered with it.
        **params
            Constructor parameters, such as `activation`, `loss` or `warm_start`.

        Returns
        -------
        BPClassifier
            Its curves are empty, and its `loss_` and `stop_reason_` are None.

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> logical_and = BPClassifier.from_thetas([[[-30, 20, 20]]])
        >>> logical_and.predict([[0, 0], [0, 1], [1, 0], [1, 1]])
        array([0, 0, 0, 1])
        """
        thetas = read_thetas(thetas)
        sizes = layer_sizes(thetas)
        model = cls(**{"hidden_layer_sizes": sizes[1:-1], **params})
        check_options(**model.get_params(deep=False))
        if network_sizes(sizes[0], model.hidden_layer_sizes, sizes[-1]) != sizes:
            raise ValueError(
                f"hidden_layer_sizes={model.hidden_layer_sizes!r} contradicts thetas, "
                f"whose hidden layers are {sizes[1:-1]}. Leave it out."
            )
        classes, thetas[-1] = read_classes(classes, thetas[-1])
        network = Network(sizes, model.activation, loss_in_effect(model.loss, sizes[-1]))
        model._set_network(network, unroll(thetas), classes, None)
        model._clear_history()
        return model

    @property
    def thetas_(self) -> list[Array]:
        """Copies of the weights as Θ matrices, with the biases in column 0."""
        check_is_fitted(self)
        return to_thetas(self.coefs_, self.intercepts_)

    def _train(self, data: Data, warm: bool = False) -> str | None:
        """Fit to checked data, and return what is wrong with the result, if anything."""
        network = fitting.plan_network(self, data, "warm_start" if warm else None)
        seed = fitting.draw_seed(self.random_state)
        if warm:
            self.loss_curve_ = self.loss_curve_.copy()  # a warning may yet undo this fit
        else:
            self._clear_history()
        with borrow_threads(), overflow_explained(self):
            trainer = fitting.make_trainer(self, data, network, seed)
            if warm:
                result = warm_run(self, trainer, seed)
            else:
                starts = fitting.random_starts(trainer, self.n_init, seed)
                result = fitting.best_run(trainer, self.alpha, starts, seed, self.verbose)
            problem = diagnose(trainer, self.alpha, result)
        self._set_network(network, result.weights, data.classes, data.indicator)
        self._record(result, trainer.summary.weight)
        return problem

    def _train_one_epoch(self, data: LocalData, resumed: bool) -> None:
        network = fitting.plan_network(self, data, "partial_fit" if resumed else None)
        settings = replace(fitting.settings_of(self), max_iter=1)
        if not resumed:
            self._clear_history()
        state = self._solver_state or new_state(
            fitting.draw_seed(self.random_state), self.t_
        )
        with borrow_threads(), overflow_explained(self):
            trainer = Trainer(
                network, data.rows(network.sizes, self.class_weight), settings, None
            )
            objective = trainer.objective(self.alpha, self._weight_seen)
            if resumed:
                weights = unroll(self.thetas_)
                objective = replace(objective, dtype=np.result_type(weights, np.float32))
            else:
                (weights,) = fitting.random_starts(trainer, 1, state["seed"])
            with iteration_progress(self.verbose, 1) as report:
                result = trainer.run(objective, weights, report, state)
        self._set_network(network, result.weights, data.classes, data.indicator)
        self._record(result, self._weight_seen + trainer.summary.weight)

    def _set_network(
        self, network: Network, weights: Array, classes: Array, indicator: str | None
    ) -> None:
        layers = to_layers(roll(weights, network.sizes))
        self.coefs_ = [W.T.copy() for _, W in layers]
        self.intercepts_ = [b.copy() for b, _ in layers]
        self.classes_ = classes
        self.n_features_in_, self.n_outputs_ = network.sizes[0], network.sizes[-1]
        self.n_layers_ = len(network.sizes)
        self.out_activation_ = "softmax" if network.loss == "softmax" else "logistic"
        self._activation = network.activation  # set_params must not change predictions
        self._indicator = indicator

    def _clear_history(self) -> None:
        self.loss_: float | None = None
        self.loss_curve_ = []
        self.best_loss_: float | None = None
        self.validation_loss_curve_: list[float] | None = None
        self.validation_scores_: list[float] | None = None
        self.best_validation_score_: float | None = None
        self.stop_reason_: str | None = None
        self.n_iter_ = self.t_ = 0
        self._alpha = self._weight_seen = 0.0
        self._solver_state: dict[str, Any] = {}

    def _record(self, result: Result, weight_seen: float) -> None:
        """Add a run to the history."""
        self.loss_, self.stop_reason_ = result.cost, result.stop_reason
        self.n_iter_ = len(result.costs)
        if self.early_stopping:
            losses, scores = self.validation_loss_curve_, self.validation_scores_
            self.validation_loss_curve_ = (losses or []) + result.validation_losses
            self.validation_scores_ = (scores or []) + result.validation_scores
            self.best_validation_score_ = max(self.validation_scores_)
            self.best_loss_ = None
        else:
            self.validation_loss_curve_ = self.validation_scores_ = None
            self.best_validation_score_ = None
            earlier = self.loss_curve_ if self.best_loss_ is None else [self.best_loss_]
            self.best_loss_ = min(earlier + result.costs)
        self.t_ = result.state.get("rows_seen", self.t_)
        self._alpha, self._weight_seen = float(self.alpha), weight_seen
        self._solver_state = result.state
        # In place, or many calls of partial_fit would take quadratic time. Last, as
        # it cannot be undone.
        self.loss_curve_ += result.costs
