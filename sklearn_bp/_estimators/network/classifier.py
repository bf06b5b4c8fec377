"""BPClassifier."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from ..._inputs.classification import Classification
from ..._inputs.features import listing
from ..._inputs.labels import decode, read_classes, read_labels
from ..._inputs.options import network_sizes
from ..._inputs.sample_weight import check_some_weight
from ..._inputs.thetas import read_thetas
from ..._inputs.types import ClassWeight, LayerSizes, Predictions, Seed
from ..._network import inspection
from ..._network.activations import ACTIVATIONS
from ..._network.arrays import Array, Matrix
from ..._network.heads import HEADS, Head
from ..._network.network import Architecture
from ..._network.parameters import layer_sizes, unroll
from ..base import PublicModule
from .base import SingleNetwork
from .classes import NetworkClassifier


@dataclass(eq=False, repr=False)
class BPClassifier(NetworkClassifier, SingleNetwork):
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
    alpha : float or "auto", default="auto"
        The penalty λ. It means the same J under every solver. "auto" chooses it by
        cross-validation in up to three folds, and then minimises J on all rows. Under 20
        distinct rows it is 0.01. With "sgd", "adam", `partial_fit` or `early_stopping`
        there is no search, and it is 0.3. A warm start keeps `alpha_`.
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
        Seeds the starting weights, the folds, the validation split and the shuffling.
    verbose : bool or int, default=False
        1 shows a progress bar; 2 or more prints a line per iteration.
    warm_start : bool, default=False
        Whether `fit` goes on from the fitted weights. The manual's "Control the
        training" says when it starts afresh instead.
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
    alpha_ : float
        The λ of J, searched or given.
    coefs_ : list of ndarray of shape (n_inputs, n_units)
        Each layer's weights. Writing to them changes the model.
    intercepts_ : list of ndarray of shape (n_units,)
        Each layer's biases, likewise.
    thetas_ : list of ndarray of shape (n_units, n_inputs + 1)
        Copies of the same numbers as Θ matrices, with the biases in column 0.
    loss_ : float
        J at the returned weights.
    loo_loss_ : float
        The log loss on new rows, by approximate leave-one-out. If `alpha` is a number,
        `fit` warns when this is no better than guessing. NaN where there is no estimate:
        after "sgd", "adam" or early stopping, if a limit ended the fit in under ten
        iterations, on under 30 rows, with over 100 outputs, usually with over about 5,000
        features, and within `BPClassifierCV`.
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
    BPClassifierCV : Chooses `alpha` with your own folds, score or list of values.
    BPEnsembleClassifier : Predicts better on most tables, and takes them raw.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn_bp import BPClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = BPClassifier(10, random_state=0).fit(X, y)
    >>> model.stop_reason_, model.score(X, y) > 0.95
    ('converged', True)
    """

    __module__ = PublicModule(__name__)
    _fixed_alpha = 0.3

    hidden_layer_sizes: LayerSizes = (100,)
    activation: str = "logistic"
    _: KW_ONLY
    solver: str = "lbfgs"
    alpha: float | str = "auto"
    loss: str = "logistic"
    class_weight: ClassWeight = None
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
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Class labels, or a multilabel indicator matrix.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts. A weight of 2 equals a repeated row.
        X_val, y_val, sample_weight_val : like the three above, default=None
            With `early_stopping`: your own validation rows, such as later ones or other
            customers', in place of a random share of X.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
        >>> BPClassifier(random_state=0).fit(X, y).predict(X)
        array([0, 1, 1, 0])
        """
        return self._fit(X, y, sample_weight, (X_val, y_val, sample_weight_val))

    @available_if(SingleNetwork._can_partial_fit)  # type: ignore[untyped-decorator]
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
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
        with self._fitting():
            data = self._read_batch(X, y, sample_weight)
            data = replace(data, y=data.y.recode(self._all_classes(data.task, classes)))
            check_some_weight(data.task.totals.sum())
            # Rows of classes that class_weight switches off have nothing to teach.
            if data.task.m or not self.__sklearn_is_fitted__():
                self._train_one_epoch(data)
        return self

    @classmethod
    def from_thetas(
        cls, thetas: Sequence[ArrayLike], classes: ArrayLike | None = None, **params: Any
    ) -> Self:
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
        model._check_options()
        if network_sizes(sizes[0], model.hidden_layer_sizes, sizes[-1]) != sizes:
            raise ValueError(
                f"hidden_layer_sizes={model.hidden_layer_sizes!r} contradicts thetas, "
                f"whose hidden layers are {sizes[1:-1]}. Leave it out."
            )
        labels, thetas[-1] = read_classes(classes, thetas[-1])
        task = replace(model._task(), classes=labels)
        architecture = Architecture(
            sizes, ACTIVATIONS[model.activation], task.output_layer(sizes[-1])[1]
        )
        model._keep(architecture.network(unroll(thetas)), task)
        model._clear_history()
        model.alpha_ = model._alpha_without_search(resumed=False)
        return model

    def hidden_activations(self, X: Any, layer: int = -1) -> Predictions:
        """Return what a hidden layer computes, a(l).

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows.
        layer : int, default=-1
            An index into `hidden_layer_sizes`: 0 is the first, and -1 the last.

        Returns
        -------
        ndarray of shape (n_samples, n_units)
            The activations.

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> BPClassifier.from_thetas([[[0, 1]], [[0, 1]]]).hidden_activations([[0]])
        array([[0.5]])
        """
        self._check_fitted()
        count = len(self.coefs_) - 1
        if not isinstance(layer, Integral) or layer not in range(-count, count):
            raise ValueError(
                f"layer must be the index of one of the {count} hidden layers. Got "
                f"{layer!r}."
            )
        return self._apply(partial(inspection.hidden_activations, layer), X)

    def input_gradient(self, X: Any) -> Predictions:
        """Return the derivative of `decision_function` in each feature.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_samples, n_features)
            The rows at which to take it. The result is dense.

        Returns
        -------
        ndarray of shape (n_samples, n_classes, n_features) or (n_samples, n_features)
            The shape of `decision_function`, with a last axis of features.

        Examples
        --------
        >>> from sklearn_bp import BPClassifier
        >>> BPClassifier.from_thetas([[[1, 2, -3]]]).input_gradient([[0, 0]])
        array([[ 2., -3.]])
        """
        return self._apply(inspection.input_gradient, X)

    @property
    def loo_loss_(self) -> float:
        """The estimated log loss on new rows, or NaN."""
        self._check_fitted()
        return float(getattr(self, "_loo_loss", np.nan))

    def _multilabel_format(self) -> str | None:
        # The default serves a model whose public attributes were set by hand.
        fitted = HEADS[self.out_activation_]
        sigmoids = not fitted.exclusive and np.shape(self.coefs_[-1])[1] > 1
        guess = "dense" if sigmoids and HEADS.get(self.loss, fitted).exclusive else None
        return getattr(self, "_multilabel", guess)

    def _head(self) -> Head:
        head = HEADS[self.out_activation_]
        return head.for_layer(np.shape(self.coefs_[-1])[1], bool(self._multilabel_format()))

    def _decoder(self) -> Callable[[Array], Matrix]:
        classes = np.asarray(self.classes_)
        return partial(decode, classes=classes, multilabel=self._multilabel_format())

    def _keep_task(self, task: Classification) -> None:
        self.classes_, self._multilabel = task.classes, task.multilabel

    def _check_same_task(self, task: Classification, resumed_by: str) -> None:
        def describe(classes: Array, multilabel: str | None) -> str:
            return f"{len(classes)} multilabel columns" if multilabel else listing(classes)

        same_kind = bool(self._multilabel) == bool(task.multilabel)
        if not same_kind or self.classes_.tolist() != task.classes.tolist():
            raise ValueError(
                f"{resumed_by} cannot change the classes: the fitted model has "
                f"{describe(self.classes_, self._multilabel)}, but it was given "
                f"{describe(task.classes, task.multilabel)}. Fit afresh instead."
            )

    def _all_classes(self, batch: Classification, classes: ArrayLike | None) -> Array:
        """Return the classes for `partial_fit`, present in this batch or not."""
        if classes is not None:
            known = read_labels(classes).classes
        elif batch.multilabel:
            known = batch.classes
        elif self.__sklearn_is_fitted__():
            known = self.classes_
        else:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if len(known) < 2 or (batch.multilabel and len(known) != len(batch.classes)):
            raise ValueError(
                "classes must name at least two classes, and one for each column of a "
                f"multilabel y. Got {listing(known)}."
            )
        return known
