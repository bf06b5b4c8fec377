"""Checking a gradient against central differences of the cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.linalg import norm
from sklearn.utils import check_random_state

from .._inputs.options import check_options
from .._network.arrays import Array
from .functions import cost_and_gradient, make_objective, read_network

# J and the gradients, from the Θ matrices alone.
_Evaluate = Callable[[list[Array]], tuple[float, list[Array]]]


@dataclass(frozen=True, repr=False)
class GradientCheck:
    """The result of `check_gradient`. It is true if the check passed."""

    passed: bool
    relative_error: float
    layer_errors: list[float]
    tol: float

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = [
            f"Gradient check {'passed' if self.passed else 'FAILED'}: relative error "
            f"{self.relative_error:.1e} (tolerance {self.tol:.0e})"
        ]
        for index, error in enumerate(self.layer_errors):
            verdict = "ok" if error <= self.tol else "WRONG"
            lines.append(f"  layer {index + 1}, thetas[{index}]: {error:.1e}  {verdict}")
        return "\n".join(lines)


def check_gradient(
    thetas: Any,
    X: Any,
    Y: Any,
    alpha: float = 0.0,
    *,
    function: Callable[..., Any] | None = None,
    sample_weight: Any = None,
    activation: str = "logistic",
    loss: str = "logistic",
    step: float = 1e-5,
    tol: float = 1e-6,
    n_directions: int = 50,
    random_state: Any = 0,
) -> GradientCheck:
    """Compare a gradient with (J(Θ + ε·d) − J(Θ − ε·d)) / 2ε, layer by layer.

    The work is done in float64. A gradient too small for differences of J to resolve,
    as at a minimum, passes if it agrees with them to within their rounding.

    Parameters
    ----------
    thetas : list of array-like of shape (n_units, n_inputs + 1)
        The Θ at which to check.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The inputs. A few rows are enough.
    Y : array-like of shape (n_samples, n_outputs)
        One-hot targets.
    alpha : float, default=0.0
        The penalty λ.
    function : callable, default=None
        Your own ``function(thetas, X, Y, alpha) -> (J, gradients)``, whose gradients
        are checked against its own J. By default, `cost_and_gradient`. It is also
        given those of the next three arguments that differ from their defaults.
    sample_weight : array-like of shape (n_samples,), default=None
        As in `cost_and_gradient`.
    activation : {"logistic", "tanh", "relu", "identity"}, default="logistic"
        As in `cost_and_gradient`. Exactly at its kink, relu has no gradient to check.
    loss : {"logistic", "softmax", "squared_error"}, default="logistic"
        As in `cost_and_gradient`.
    step : float, default=1e-5
        ε. Where it gives a mismatch, ε/10 and ε/100 are tried too, since a step
        may cross a kink or be too long for large features.
    tol : float, default=1e-6
        The largest relative error that passes.
    n_directions : int, default=50
        A Θ with at most this many entries is checked entry by entry, and a larger
        one along this many random directions d.
    random_state : int, RandomState or None, default=0
        Seeds those directions.

    Returns
    -------
    result
        It prints as a table. `layer_errors` holds ‖a − n‖ / (‖a‖ + ‖n‖) for each Θ,
        with a and n the analytic and numerical slopes. `relative_error` is the
        largest of those, and `passed` says whether that is at most `tol`.

    Examples
    --------
    >>> from sklearn_bp import check_gradient, cost_and_gradient
    >>> thetas, X, Y = [[[0.1, 0.2]], [[0.3, 0.4]]], [[1.0], [2.0]], [[0], [1]]
    >>> check_gradient(thetas, X, Y, alpha=1).passed
    True
    >>> def faulty(thetas, X, Y, alpha):
    ...     J, (first, second) = cost_and_gradient(thetas, X, Y, alpha)
    ...     return J, [2 * first, second]
    >>> check_gradient(thetas, X, Y, function=faulty)  # doctest: +ELLIPSIS
    Gradient check FAILED: relative error 3.3e-01 (tolerance 1e-06)
      layer 1, thetas[0]: 3.3e-01  WRONG
      layer 2, thetas[1]: ...  ok
    """
    check_options(step=step, tol=tol, n_directions=n_directions, random_state=random_state)
    if tol == 0:
        raise ValueError("The 'tol' parameter must be above 0: differences are not exact.")
    if function is not None and not callable(function):
        raise TypeError(f"The 'function' parameter must be callable. Got {function!r}.")
    architecture, thetas, X = read_network(thetas, X, activation, loss)
    make_objective(architecture, X, Y, alpha, sample_weight)  # for its checks
    thetas, X = [Theta.astype(np.float64) for Theta in thetas], X.astype(np.float64)
    Y = Y if hasattr(Y, "toarray") else np.asarray(Y, dtype=np.float64)
    named = {"activation": activation, "loss": loss}
    options: dict[str, Any] = {k: v for k, v in named.items() if v != "logistic"}
    if sample_weight is not None:
        options["sample_weight"] = sample_weight

    def evaluate(point: list[Array]) -> tuple[float, list[Array]]:
        copies = [Theta.copy() for Theta in point]  # a faulty function may write to them
        return _read_result(
            (function or cost_and_gradient)(copies, X, Y, alpha, **options), point
        )

    rng = check_random_state(random_state)
    _, gradients = evaluate(thetas)
    errors = []
    for layer, gradient in enumerate(gradients):
        slopes = [
            _compare(evaluate, thetas, layer, d, float((gradient * d).sum()), step, tol)
            for d in _directions(gradient.shape, n_directions, rng)
        ]
        analytic, numerical, rounding = np.transpose(slopes)
        size = max(norm(analytic) + norm(numerical), norm(rounding) / tol)
        errors.append(float(norm(analytic - numerical) / size))
    worst = float(np.max(errors))
    return GradientCheck(worst <= tol, worst, errors, tol)


def _directions(shape: tuple[int, ...], count: int, rng: Any) -> Iterator[Array]:
    size = shape[0] * shape[1]
    for index in range(min(size, count)):
        d = np.eye(1, size, index) if size <= count else rng.standard_normal(size)
        yield d.reshape(shape) / np.linalg.norm(d)


def _compare(
    evaluate: _Evaluate,
    thetas: list[Array],
    layer: int,
    direction: Array,
    analytic: float,
    step: float,
    tol: float,
) -> tuple[float, float, float]:
    """Return both slopes along `direction`, and the numerical one's rounding error."""
    attempts = []
    for epsilon in (step, step / 10, step / 100):
        ahead, behind = (
            evaluate(
                [*thetas[:layer], thetas[layer] + e * direction, *thetas[layer + 1 :]]
            )[0]
            for e in (epsilon, -epsilon)
        )
        numerical = (ahead - behind) / (2 * epsilon)
        rounding = 4 * np.finfo(float).eps * max(abs(ahead), 1) / epsilon
        attempts.append((analytic, numerical, rounding))
        if abs(analytic - numerical) <= max(tol * abs(numerical) / 10, rounding):
            return attempts[-1]
    return min(attempts, key=lambda attempt: abs(attempt[0] - attempt[1]))


def _read_result(result: Any, thetas: list[Array]) -> tuple[float, list[Array]]:
    expected = [Theta.shape for Theta in thetas]
    try:
        cost, gradients = result
        cost = np.asarray(cost, dtype=np.float64).item()
        gradients = [np.asarray(gradient, dtype=np.float64) for gradient in gradients]
    except (TypeError, ValueError) as error:
        raise ValueError(f"function must return (J, gradients): {error}.") from error
    if (shapes := [gradient.shape for gradient in gradients]) != expected:
        got = shapes if len(shapes) <= len(expected) else f"{len(shapes)} items"
        raise ValueError(
            f"function must return one gradient per Θ, in shapes {expected}. Got {got}."
        )
    return cost, gradients
