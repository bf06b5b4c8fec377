"""Training a network, with no estimator."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from .._network.arrays import Array
from .._rows.threads import borrowing_threads
from .config import FitConfig, Report, Result
from .stopping import ignore
from .training_set import TrainingSet

# Opens a report for each run of the solver.
Progress = Callable[[], AbstractContextManager[Report]]


@borrowing_threads
def train(
    data: TrainingSet,
    config: FitConfig,
    starts: Iterable[Array] | None = None,
    progress: Progress = lambda: nullcontext(ignore),
) -> Result:
    """Minimise J from each start, by default fresh ones, and keep the lowest."""

    def run(start: Array) -> Result:
        with progress() as report:
            return config.solver.run(data, config, start, report)

    with np.errstate(all="ignore"):
        starts = fresh_starts(data, config, config.n_init) if starts is None else starts
        return min(map(run, starts), key=lambda result: result.cost)


def fresh_starts(data: TrainingSet, config: FitConfig, count: int) -> Iterator[Array]:
    """Yield starting weights. A larger `count` only adds to them."""
    rng = np.random.default_rng(config.seed + 2)
    return (config.solver.start(data, config, rng) for _ in range(count))
