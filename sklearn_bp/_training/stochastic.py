"""Mini-batch gradient descent and Adam, on the same gradient as L-BFGS."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._network.arrays import Array
from .._network.parameters import without_biases
from .._rows.local import LocalRows
from .._rows.threads import borrow_threads
from .objective import Objective
from .settings import Result, Settings
from .stopping import History, Patience

State = dict[str, Any]

_AUTO_BATCH_SIZE = 200
_SLOWDOWN = 5  # what the "adaptive" schedule divides the rate by
_MIN_RATE = 1e-6  # and where it gives up
# A run that ends this many times above its starting cost has diverged.
_BLOW_UP = 1e3
# Multiply-adds in a pass that repays a hand-over, yet does not hold up Ctrl-C.
_WORK_TO_OVERLAP = (2**23, 2**33)


def new_state(seed: int, rows_seen: int = 0) -> State:
    """Return the state of a solver at rest. It is pickled, so it stays plain."""
    return {
        "seed": seed,
        "rows_seen": rows_seen,
        "steps": 0,
        "moments": [],
        "slowdowns": 0,
        "best": math.inf,
        "misses": 0,
    }


def run_epochs(
    objective: Objective, start: Array, settings: Settings, history: History, state: State
) -> Result:
    """Train from `start` for at most `max_iter` epochs. No argument is modified."""
    weights, state = start.astype(objective.dtype), deepcopy(state)
    _, n_moments = _STEPS[settings.solver]
    if len(state["moments"]) != n_moments:
        state.update(moments=[np.zeros_like(weights) for _ in range(n_moments)], steps=0)
    patience = Patience(settings.tol, state["best"], state["misses"])
    least, most = _WORK_TO_OVERLAP
    worth_overlapping = least < objective.rows.shape[0] * len(weights) < most
    stop_reason, ahead = "max_iter", None

    with borrow_threads() as team:
        for epoch in range(1, settings.max_iter + 1):
            if ahead is None:
                ahead = _epoch(objective, weights, settings, state)
            weights, ahead = ahead, None
            may_stop = (
                epoch == settings.max_iter or patience.misses >= settings.n_iter_no_change
            )
            if may_stop or not worth_overlapping:
                cost = objective.cost(weights)
            else:
                # Small batches leave the helpers idle. Whatever this J is, another
                # epoch follows, so it need not wait.
                with team.meanwhile(partial(objective.cost, weights)) as result:
                    ahead = _epoch(objective, weights, settings, state)
                    cost = result()
            if not math.isfinite(cost):
                raise FloatingPointError("the cost overflowed")
            validation_loss = history.record(weights, cost)
            patience.update(cost if validation_loss is None else validation_loss)
            if patience.misses > settings.n_iter_no_change:
                if (
                    _schedule(settings) != "adaptive"
                    or _learning_rate(settings, state) <= _MIN_RATE
                ):
                    stop_reason = (
                        "converged" if validation_loss is None else "early_stopping"
                    )
                    break
                state["slowdowns"] += 1
                patience.misses = 0

    outcome = history.result(weights, stop_reason)
    if outcome.cost > _BLOW_UP and outcome.cost > _BLOW_UP * objective.cost(start):
        raise FloatingPointError(f"the cost grew to {outcome.cost:.3g}")
    state.update(best=patience.best, misses=patience.misses)
    return replace(outcome, state=state)


def _epoch(objective: Objective, start: Array, settings: Settings, state: State) -> Array:
    """Return the weights after one step for each batch, and advance `state`."""
    step, rate = _STEPS[settings.solver][0], _learning_rate(settings, state)
    weights, pull = start.copy(), np.empty_like(start)
    decay = without_biases(np.full_like(start, objective.decay), objective.network.sizes)
    for gradient in _batch_gradients(objective, weights, settings, state):
        gradient += np.multiply(decay, weights, out=pull)
        state["steps"] += 1
        weights -= step(gradient, rate, settings, state)
    state["rows_seen"] += objective.rows.shape[0]
    return weights


def _batch_gradients(
    objective: Objective, weights: Array, settings: Settings, state: State
) -> Iterator[Array]:
    """Yield one epoch's estimates of the loss's gradient, at the current weights."""
    rows = objective.rows
    assert isinstance(rows, LocalRows)
    n_rows = rows.shape[0]
    order = np.arange(n_rows)
    if settings.shuffle:
        # Seeded by the position in training, so that no generator need be kept.
        np.random.default_rng([state["seed"], state["rows_seen"]]).shuffle(order)
    size = _AUTO_BATCH_SIZE if settings.batch_size == "auto" else int(settings.batch_size)
    kernel = partial(objective.network.loss_and_gradient, weights)
    for first in range(0, n_rows, size):
        batch = order[first : first + size]
        _, total = rows.take(batch).sum(kernel)
        # Divided by the weight that such a batch has on average, not by its own:
        # heavy rows must count for more, even in batches of one.
        total *= n_rows / (len(batch) * objective.rows_weight)
        yield total.astype(weights.dtype, copy=False)


def _schedule(settings: Settings) -> str:
    return settings.learning_rate if settings.solver == "sgd" else "constant"


def _learning_rate(settings: Settings, state: State) -> float:
    factor = 1.0
    if _schedule(settings) == "invscaling":
        factor = (state["rows_seen"] + 1) ** -float(settings.power_t)
    elif _schedule(settings) == "adaptive":
        factor = _SLOWDOWN ** -state["slowdowns"]
    return settings.learning_rate_init * factor


def _sgd_step(gradient: Array, rate: float, settings: Settings, state: State) -> Array:
    """v ← μ·v + η·∂J; the step is v, or μ·v + η·∂J with Nesterov's look-ahead."""
    velocity: Array = state["moments"][0]
    gradient *= rate
    velocity *= settings.momentum
    velocity += gradient
    if settings.nesterovs_momentum:
        return settings.momentum * velocity + gradient
    return velocity


def _adam_step(gradient: Array, rate: float, settings: Settings, state: State) -> Array:
    """Kingma and Ba's step: η·m̂ / (√v̂ + ε).

    On a small batch this costs as much as the gradient. So it works in place, and
    keeps decayed sums, whose divisors are folded into η and ε.
    """
    total, squares = state["moments"]
    total *= settings.beta_1
    total += gradient
    squares *= settings.beta_2
    squares += np.square(gradient, out=gradient)
    count_1, count_2 = (
        (1 - beta ** state["steps"]) / (1 - beta)
        for beta in (settings.beta_1, settings.beta_2)
    )
    step = np.sqrt(squares, out=gradient)
    step += settings.epsilon * math.sqrt(count_2)
    np.divide(total, step, out=step)
    step *= rate * math.sqrt(count_2) / count_1
    return gradient


# Each solver's step, and how many running averages it keeps.
_STEPS = {"sgd": (_sgd_step, 1), "adam": (_adam_step, 2)}
