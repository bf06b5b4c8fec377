"""Mini-batch gradient descent and Adam, on the same gradient as L-BFGS."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..._network.arrays import Array
from ..._rows.local import LocalRows
from ..._rows.threads import borrowing_threads, team
from ..config import FitConfig, Report, Result
from ..initialize import initial_theta
from ..objective import Objective
from ..stopping import History, Patience
from ..training_set import TrainingSet

State = dict[str, Any]

_AUTO_BATCH_SIZE = 200
_SLOWDOWN = 5  # what the "adaptive" schedule divides the rate by
_MIN_RATE = 1e-6  # and where it gives up
# A run that ends this many times above its starting cost has diverged.
_BLOW_UP = 1e3
# The range of multiply-adds in which J is computed on another thread. Less is not worth the
# overhead, and more would delay Ctrl-C.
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


@dataclass(frozen=True)
class MiniBatch(ABC):
    """Epochs of steps, each on a few rows."""

    learning_rate_init: float
    batch_size: int | str
    shuffle: bool

    name: ClassVar[str]
    n_moments: ClassVar[int]  # how many running averages it keeps
    # The features' spreads are clipped to these for the starting weights. A fixed learning
    # rate could not undo the large weights that small features would get.
    spread_limits = (1, math.inf)

    def start(
        self, data: TrainingSet, config: FitConfig, rng: np.random.Generator
    ) -> Array:
        """Draw starting weights."""
        return initial_theta(data.architecture, data.typical, self.spread_limits, rng)

    def run(
        self, data: TrainingSet, config: FitConfig, start: Array, report: Report
    ) -> Result:
        """Train from `start` and from rest."""
        objective = data.objective(config.alpha, data.precision())
        history = History(objective, data.validation, report)
        state = new_state(config.seed, config.rows_seen)
        return self.resume(objective, config, start, history, state)

    @borrowing_threads
    def resume(
        self,
        objective: Objective,
        config: FitConfig,
        start: Array,
        history: History,
        state: State,
    ) -> Result:
        """Train for at most `max_iter` more epochs. No argument is modified."""
        theta, state = start.astype(objective.dtype), deepcopy(state)
        if len(state["moments"]) != self.n_moments:
            moments = [np.zeros_like(theta) for _ in range(self.n_moments)]
            state.update(moments=moments, steps=0)
        patience = Patience(config.tol, state["best"], state["misses"])
        least, most = _WORK_TO_OVERLAP
        worth_overlapping = least < objective.rows.shape[0] * len(theta) < most
        stop_reason, ahead, window = "max_iter", None, config.n_iter_no_change

        for epoch in range(1, config.max_iter + 1):
            theta = self._epoch(objective, theta, state) if ahead is None else ahead
            may_stop = epoch == config.max_iter or patience.misses >= window
            if may_stop or not worth_overlapping:
                ahead, cost = None, objective.cost(theta)
            else:
                # Small batches leave the helpers idle. Whatever this J is, another
                # epoch follows, so it need not wait.
                with team().meanwhile(partial(objective.cost, theta)) as result:
                    ahead, cost = self._epoch(objective, theta, state), result()
            if not math.isfinite(cost):
                raise FloatingPointError("the cost overflowed")
            held_out = history.record(theta, cost)
            patience.update(cost if held_out is None else held_out)
            if patience.misses > window:
                if not self._slow_down(state):
                    stop_reason = "converged" if held_out is None else "early_stopping"
                    break
                patience.misses = 0

        outcome = history.result(theta, stop_reason)
        if outcome.cost > _BLOW_UP and outcome.cost > _BLOW_UP * objective.cost(start):
            raise FloatingPointError(f"the cost grew to {outcome.cost:.3g}")
        state.update(best=patience.best, misses=patience.misses)
        return replace(outcome, state=state)

    def _epoch(self, objective: Objective, start: Array, state: State) -> Array:
        """Return the weights after one step for each batch, and advance `state`."""
        theta, pull, rate = start.copy(), np.empty_like(start), self._rate(state)
        _, decay = objective.penalty.value_and_gradient(np.ones_like(start))
        for gradient in self._batch_gradients(objective, theta, state):
            gradient += np.multiply(decay, theta, out=pull)
            state["steps"] += 1
            theta -= self._step(gradient, rate, state)
        state["rows_seen"] += objective.rows.shape[0]
        return theta

    def _batch_gradients(
        self, objective: Objective, theta: Array, state: State
    ) -> Iterator[Array]:
        """Yield one epoch's estimates of the loss's gradient, as `theta` moves."""
        rows = objective.rows
        assert isinstance(rows, LocalRows)
        n_rows = rows.shape[0]
        order = np.arange(n_rows)
        if self.shuffle:
            # Seeded by the position in training, so that no generator need be kept.
            np.random.default_rng([state["seed"], state["rows_seen"]]).shuffle(order)
        size = _AUTO_BATCH_SIZE if self.batch_size == "auto" else int(self.batch_size)
        kernel = objective.gradient_kernel(theta)
        for first in range(0, n_rows, size):
            batch = order[first : first + size]
            _, total = rows.take(batch).sum(kernel)
            # Divided by the weight that such a batch has on average, not by its own:
            # heavy rows must count for more, even in batches of one.
            total *= n_rows / (len(batch) * objective.m)
            yield total.astype(theta.dtype, copy=False)

    def _rate(self, state: State) -> float:
        return self.learning_rate_init

    def _slow_down(self, state: State) -> bool:
        """Lower the rate instead of stopping, and tell whether that was done."""
        return False

    @abstractmethod
    def _step(self, gradient: Array, rate: float, state: State) -> Array:
        """Return what to subtract from the weights. It may overwrite `gradient`."""


@dataclass(frozen=True)
class SGD(MiniBatch):
    """v ← μ·v + η·∂J; the step is v, or μ·v + η·∂J with Nesterov's look-ahead."""

    learning_rate: str
    power_t: float
    momentum: float
    nesterovs_momentum: bool

    name, n_moments = "sgd", 1
    spread_limits = (1, 3)  # its steps grow with a feature, and would swamp small weights

    def _rate(self, state: State) -> float:
        factor = 1.0
        if self.learning_rate == "invscaling":
            factor = (state["rows_seen"] + 1) ** -float(self.power_t)
        elif self.learning_rate == "adaptive":
            factor = _SLOWDOWN ** -state["slowdowns"]
        return self.learning_rate_init * factor

    def _slow_down(self, state: State) -> bool:
        slower = self.learning_rate == "adaptive" and self._rate(state) > _MIN_RATE
        state["slowdowns"] += slower
        return slower

    def _step(self, gradient: Array, rate: float, state: State) -> Array:
        velocity: Array = state["moments"][0]
        gradient *= rate
        velocity *= self.momentum
        velocity += gradient
        return self.momentum * velocity + gradient if self.nesterovs_momentum else velocity


@dataclass(frozen=True)
class Adam(MiniBatch):
    """Kingma and Ba's step: η·m̂ / (√v̂ + ε)."""

    beta_1: float
    beta_2: float
    epsilon: float

    name, n_moments = "adam", 2

    def _step(self, gradient: Array, rate: float, state: State) -> Array:
        # On a small batch this costs as much as the gradient. So it works in place, and
        # keeps decayed sums, whose divisors are folded into η and ε.
        total, squares = state["moments"]
        total *= self.beta_1
        total += gradient
        squares *= self.beta_2
        squares += np.square(gradient, out=gradient)
        count_1, count_2 = (
            (1 - beta ** state["steps"]) / (1 - beta) for beta in (self.beta_1, self.beta_2)
        )
        step = np.sqrt(squares, out=gradient)
        step += self.epsilon * math.sqrt(count_2)
        np.divide(total, step, out=step)
        step *= rate * math.sqrt(count_2) / count_1
        return gradient
