"""Checking a gradient against central differences of the cost."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._inputs.options import check_options
from .._inputs.types import Seed
from .._network.arrays import Array
from .._network.heads import DEFAULT_POWER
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
    _notes: tuple[str, ...] = ()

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
        return "\n".join([*lines, *self._notes])


def check_gradient(
    thetas: Sequence[ArrayLike],
    X: Any,
    Y: ArrayLike,
    alpha: float = 0.0,
    *,
    function: Callable[..., Any] | None = None,
    sample_weight: ArrayLike | None = None,
    activation: str = "logistic",
    loss: str = "logistic",
    power: float = 1.5,
    step: float = 1e-5,
    tol: float = 1e-6,
    n_directions: int = 50,
    random_state: Seed = 0,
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
        The targets, as in `cost_and_gradient`.
    alpha : float, default=0.0
        The penalty λ. A gradient that passes at 0 is checked at 1 too.
    function : callable, default=None
        Your own ``function(thetas, X, Y, alpha) -> (J, gradients)``, whose gradients
        are checked against its own J. They may be one unrolled vector. By default,
        `cost_and_gradient`. It is also given those of the next four arguments that
        differ from their defaults.
    sample_weight : array-like of shape (n_samples,), default=None
        As in `cost_and_gradient`.
    activation : {"logistic", "tanh", "relu", "identity"}, default="logistic"
        As in `cost_and_gradient`. Exactly at its kink, relu has no gradient to check.
    loss : str, default="logistic"
        As in `cost_and_gradient`.
    power : float, default=1.5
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
        It prints as a table, with a note if your J is not the course's. `layer_errors`
        holds ‖a − n‖ / (‖a‖ + ‖n‖) for each Θ, with a and n the analytic and numerical
        slopes. `relative_error` is the largest of those, and `passed` says whether that
        is at most `tol`.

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
    architecture, thetas, X = read_network(thetas, X, activation, loss, power)
    m = make_objective(architecture, X, Y, alpha, sample_weight).m  # also for its checks
    thetas, X = [Theta.astype(np.float64) for Theta in thetas], X.astype(np.float64)
    Y = Y if hasattr(Y, "toarray") else np.asarray(Y, dtype=np.float64)
    named = {"activation": activation, "loss": loss}
    options: dict[str, Any] = {k: v for k, v in named.items() if v != "logistic"}
    if power != DEFAULT_POWER:
        options["power"] = power
    if sample_weight is not None:
        options["sample_weight"] = sample_weight

    def evaluate(alpha: float, order: Any, point: list[Array]) -> tuple[float, list[Array]]:
        copies = [Theta.copy() for Theta in point]  # a faulty function may write to them
        result = (function or cost_and_gradient)(copies, X, Y, alpha, **options)
        return _read_result(result, point, order)

    def errors_at(alpha: float, order: str) -> list[float]:
        rng = check_random_state(random_state)
        return _errors(
            partial(evaluate, alpha, order), thetas, rng, n_directions, step, tol
        )

    # An unrolled gradient runs along the rows in numpy, and down the columns in Octave.
    rows, columns = (evaluate(alpha, order, thetas)[1] for order in "CF")
    orders = "C" if all(map(np.array_equal, rows, columns)) else "CF"
    errors, order = min(((errors_at(alpha, o), o) for o in orders), key=lambda e: sum(e[0]))
    notes = []
    if alpha == 0 and max(errors) <= tol < max(penalised := errors_at(1.0, order)):
        errors = penalised
        notes.append(
            "It is right at alpha=0. These errors are at alpha=1: see the penalty."
        )
    if function is not None:
        theirs, _ = evaluate(alpha or 1.0, order, thetas)
        ours, _ = cost_and_gradient(thetas, X, Y, alpha or 1.0, **options)
        biases = sum(Theta[:, 0] @ Theta[:, 0] for Theta in thetas) * (alpha or 1) / (2 * m)
        if not math.isclose(theirs, ours, rel_tol=1e-6):
            penalises = math.isclose(theirs - ours, biases, rel_tol=1e-3)
            notes.append(
                f"At alpha={alpha or 1:g} your J is {theirs:.6g}, but the course's is "
                f"{ours:.6g}" + (": yours penalises the biases." if penalises else ".")
            )
    if not any(Theta.any() for Theta in thetas):
        notes.append("All-zero weights hide most mistakes. Check at small random ones.")
    worst = float(np.max(errors))
    return GradientCheck(worst <= tol, worst, errors, tol, tuple(notes))


def _errors(
    evaluate: _Evaluate,
    thetas: list[Array],
    rng: np.random.Generator,
    n_directions: int,
    step: float,
    tol: float,
) -> list[float]:
    """Return each layer's relative error."""
    errors = []
    for layer, gradient in enumerate(evaluate(thetas)[1]):
        slopes = [
            _compare(evaluate, thetas, layer, d, float((gradient * d).sum()), step, tol)
            for d in _directions(gradient.shape, n_directions, rng)
        ]
        analytic, numerical, rounding = np.transpose(slopes)
        size = max(norm(analytic) + norm(numerical), norm(rounding) / tol)
        errors.append(float(norm(analytic - numerical) / size))
    return errors


def _directions(
    shape: tuple[int, ...], count: int, rng: np.random.Generator
) -> Iterator[Array]:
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


def _read_result(result: Any, thetas: list[Array], order: Any) -> tuple[float, list[Array]]:
    expected = [Theta.shape for Theta in thetas]
    try:
        cost, gradients = result
        cost = np.asarray(cost, dtype=np.float64).item()
        borders = np.cumsum([Theta.size for Theta in thetas])
        if getattr(gradients, "shape", ())[:2] in [(borders[-1],), (borders[-1], 1)]:
            parts = zip(np.split(gradients.ravel(), borders[:-1]), expected, strict=True)
            gradients = [part.reshape(shape, order=order) for part, shape in parts]
        gradients = [np.asarray(gradient, dtype=np.float64) for gradient in gradients]
    except (TypeError, ValueError) as error:
        raise ValueError(f"function must return (J, gradients): {error}.") from error
    if (shapes := [gradient.shape for gradient in gradients]) != expected:
        got = shapes if len(shapes) <= len(expected) else f"{len(shapes)} items"
        raise ValueError(
            f"function must return one gradient per Θ, in shapes {expected}. Got {got}."
        )
    return cost, gradients
