"""The network's equations as functions of Θ, through the code that `fit` runs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.features import check_no_ones, read_features, refuse_dask
from .._inputs.labels import check_length
from .._inputs.options import check_alpha, check_options
from .._inputs.regression import QUANTITY_HEADS, check_domain, read_quantities
from .._inputs.sample_weight import check_some_weight, read_sample_weight
from .._inputs.thetas import read_thetas
from .._network.activations import ACTIVATIONS
from .._network.arrays import Array, Matrix, dense, precision_of
from .._network.backprop import backward_pass, forward_pass, weighted_input
from .._network.heads import QuantityHead, head_of
from .._network.network import Architecture
from .._network.parameters import layer_sizes, roll, to_layers, unroll
from .._network.penalty import Penalty
from .._rows.local import LocalRows
from .._rows.threads import borrowing_threads
from .._training.objective import Objective


class ForwardPass(NamedTuple):
    """The values in layers 2 … L, each with one row per sample."""

    z: list[Array]
    a: list[Array]


def forward(
    thetas: Sequence[ArrayLike],
    X: Any,
    *,
    activation: str = "logistic",
    loss: str = "logistic",
    power: float = 1.5,
) -> ForwardPass:
    """Compute z(l+1) = Θ(l)·[1; a(l)] and a(l+1) = g(z(l+1)), layer by layer.

    Parameters
    ----------
    thetas : list of array-like of shape (n_units, n_inputs + 1)
        Θ(1) … Θ(L−1), with the biases in column 0.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The inputs a(1), without a column of ones.
    activation : {"logistic", "tanh", "relu", "identity"}, default="logistic"
        The function g of the hidden layers.
    loss : str, default="logistic"
        `BPClassifier`'s "logistic", "softmax" or "squared_error", or `BPRegressor`'s
        "poisson", "tweedie", "gamma" or "linear", which it calls "squared_error".
    power : float, default=1.5
        That of "tweedie", strictly between 1 and 2. Other losses refuse any but the
        default.

    Returns
    -------
    z : list of ndarray of shape (n_samples, n_units)
        z(2) … z(L).
    a : list of ndarray of shape (n_samples, n_units)
        a(2) … a(L). The last is the hypothesis h.

    Examples
    --------
    >>> from sklearn_bp import forward
    >>> z, a = forward([[[-1, 1, 1]]], [[0, 1], [1, 1]])
    >>> z[0].ravel(), a[0].ravel().round(3)
    (array([0., 1.]), array([0.5  , 0.731]))
    """
    architecture, thetas, X = read_network(thetas, X, activation, loss, power)
    layers = to_layers(thetas)
    with np.errstate(all="ignore"):
        activations, scores = forward_pass(layers, X.T, ACTIVATIONS[activation])
        # The pass overwrites each hidden z with its a, so those are taken again.
        z = [*map(weighted_input, layers[:-1], activations), scores]
        h = architecture.head.output(scores, np.empty_like(scores))
    _check_finite(*z)
    return ForwardPass([part.T for part in z], [a.T for a in [*activations[1:], h]])


def backward(
    thetas: Sequence[ArrayLike],
    X: Any,
    Y: ArrayLike,
    *,
    activation: str = "logistic",
    loss: str = "logistic",
    power: float = 1.5,
) -> list[Array]:
    """Compute the error terms δ(l): the derivatives of each row's loss in z(l).

    Parameters
    ----------
    thetas : list of array-like of shape (n_units, n_inputs + 1)
        Θ(1) … Θ(L−1), with the biases in column 0.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The inputs, without a column of ones.
    Y : array-like of shape (n_samples, n_outputs)
        One-hot targets; one column of 0 and 1 for a lone output. Under "linear",
        "poisson", "tweedie" and "gamma", the quantities themselves.
    activation : {"logistic", "tanh", "relu", "identity"}, default="logistic"
        The function g of the hidden layers.
    loss : str, default="logistic"
        As in `forward`.
    power : float, default=1.5
        As in `forward`.

    Returns
    -------
    list of ndarray of shape (n_samples, n_units)
        δ(2) … δ(L).

    Examples
    --------
    >>> from sklearn_bp import backward
    >>> backward([[[-1, 1, 1]]], [[0, 1]], [[1]])  # h − y, with h = ½
    [array([[-0.5]])]
    """
    architecture, thetas, X = read_network(thetas, X, activation, loss, power)
    y = _read_targets(Y, X.shape[0], architecture).T
    layers, g = to_layers(thetas), ACTIVATIONS[activation]
    with np.errstate(all="ignore"):
        activations, z = forward_pass(layers, X.T, g)
        _, output_delta = architecture.head.loss_and_delta(z, y, np.empty)
        deltas = backward_pass(layers, activations, output_delta, g)
    _check_finite(z, *deltas)
    return [delta.T for delta in deltas]


@borrowing_threads
def cost_and_gradient(
    thetas: Sequence[ArrayLike],
    X: Any,
    Y: ArrayLike,
    alpha: float = 0.0,
    *,
    sample_weight: ArrayLike | None = None,
    activation: str = "logistic",
    loss: str = "logistic",
    power: float = 1.5,
) -> tuple[float, list[Array]]:
    """Compute the regularised cost J and its gradient.

    Parameters
    ----------
    thetas : list of array-like of shape (n_units, n_inputs + 1)
        Θ(1) … Θ(L−1), with the biases in column 0.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The inputs, without a column of ones.
    Y : array-like of shape (n_samples, n_outputs)
        One-hot targets; one column of 0 and 1 for a lone output. Under "linear",
        "poisson", "tweedie" and "gamma", the quantities themselves.
    alpha : float, default=0.0
        The penalty λ, which spares the biases.
    sample_weight : array-like of shape (n_samples,), default=None
        Multiplies each row's loss; m becomes the weights' sum.
    activation : {"logistic", "tanh", "relu", "identity"}, default="logistic"
        The function g of the hidden layers.
    loss : str, default="logistic"
        As in `forward`.
    power : float, default=1.5
        As in `forward`.

    Returns
    -------
    cost : float
        J.
    gradients : list of ndarray
        ∂J/∂Θ(l), each in the shape of its Θ.

    Examples
    --------
    >>> from sklearn_bp import cost_and_gradient
    >>> J, gradients = cost_and_gradient([[[-1, 1, 1]]], [[0, 1]], [[1]])
    >>> round(J, 4), gradients  # ln 2, and δ·[1; x]ᵀ
    (0.6931, [array([[-0.5,  0. , -0.5]])])
    """
    architecture, thetas, X = read_network(thetas, X, activation, loss, power)
    objective = make_objective(architecture, X, Y, alpha, sample_weight)
    with np.errstate(all="ignore"):
        cost, gradient = objective.cost_and_gradient(unroll(thetas).astype(np.float64))
        gradient = gradient.astype(X.dtype, copy=False)
    _check_finite(cost, gradient)
    return cost, roll(gradient, architecture.sizes)


def read_network(
    thetas: Sequence[ArrayLike], X: Any, activation: str, loss: str, power: float
) -> tuple[Architecture, list[Array], Matrix]:
    """Check the arguments that all the functions share, and give them one dtype."""
    check_options(activation=activation, loss=loss, power=power)
    refuse_dask("This function", X)
    X = read_features(X)
    n_inputs = None
    with suppress(IndexError, KeyError, TypeError, ValueError):  # read_thetas says why
        n_inputs = np.shape(thetas[0])[1] - 1
    check_no_ones(X, n_inputs)
    thetas = read_thetas(thetas, X.shape[1])
    dtype, sizes = np.result_type(precision_of(X), thetas[0].dtype), layer_sizes(thetas)
    architecture = Architecture(
        sizes, ACTIVATIONS[activation], head_of(loss, power).for_layer(sizes[-1])
    )
    return (
        architecture,
        [Theta.astype(dtype) for Theta in thetas],
        X.astype(dtype, copy=False),
    )


def make_objective(
    architecture: Architecture,
    X: Matrix,
    Y: ArrayLike,
    alpha: float,
    sample_weight: ArrayLike | None,
) -> Objective:
    """Check the remaining arguments, and return the J that they define."""
    check_alpha(alpha)
    s = read_sample_weight(sample_weight, X.shape[0])
    m = X.shape[0] if s is None else float(s.sum())
    check_some_weight(m)
    rows = LocalRows(X, _read_targets(Y, X.shape[0], architecture), s, architecture)
    return Objective(rows, m, Penalty(float(alpha) / m, architecture.sizes), X.dtype)


def _read_targets(Y: ArrayLike, n_rows: int, architecture: Architecture) -> Array:
    Y = dense(Y)
    n_outputs = architecture.sizes[-1]
    if Y.ndim == 1 and n_outputs == 1:
        Y = Y[:, np.newaxis]
    if isinstance(architecture.head, QuantityHead):
        Y = read_quantities(Y, "y")
        check_length("y", len(Y), n_rows)
        check_domain(Y, architecture.head, QUANTITY_HEADS)
        Y = Y.reshape(n_rows, -1)
        if Y.shape[1] != n_outputs:
            raise ValueError(
                f"Y must have {n_outputs} column(s), one for each row of the last Θ."
            )
        return np.asarray(Y)
    if Y.shape[1:] != (n_outputs,) or not set(Y.ravel().tolist()) <= {0, 1}:
        raise ValueError(
            f"Y must be one-hot: only 0 and 1, in shape {(n_rows, n_outputs)}, with a "
            f"column for each row of the last Θ. Got shape {Y.shape}. "
            f"{_one_hot_advice(Y, n_outputs)}"
        )
    check_length("Y", len(Y), n_rows)
    if architecture.head.exclusive and (Y.sum(axis=1) != 1).any():
        raise ValueError(
            "loss='softmax' needs a one-hot Y, with exactly one 1 per row. For "
            "multilabel targets use loss='logistic'."
        )
    return np.asarray(Y, dtype=bool)


def _one_hot_advice(Y: Array, n_outputs: int) -> str:
    from_one = Y.dtype.kind in "iuf" and Y.size > 0 and Y.min() >= 1
    if n_outputs == 1:
        return "For labels 1 and 2, pass y - 1." if from_one else ""
    labels = "y" + ".ravel()" * (Y.ndim == 2) + ".astype(int)" * (Y.dtype.kind == "f")
    if from_one:
        return f"For labels 1 … K, as in the course, pass numpy.eye(K)[{labels} - 1]."
    return f"For labels 0 … K−1, pass numpy.eye(K)[{labels}]."


def _check_finite(*values: Array | float) -> None:
    if not all(np.isfinite(value).all() for value in values):
        raise ValueError("The result overflowed: the scale of X or of thetas is too large.")
