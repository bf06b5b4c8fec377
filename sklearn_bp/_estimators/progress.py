"""What `verbose` shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from .._training.config import Report


@contextmanager
def progress(verbose: int, total: int, unit: str) -> Iterator[Callable[[str], None]]:
    """Yield a function to call after each step, with a few words on it."""
    if verbose != 1:
        steps = count(1)

        def line(status: str) -> None:
            if verbose:
                print(f"{unit.capitalize()} {next(steps)}, {status}", flush=True)

        yield line
        return

    # Imported late: in a notebook without widgets the import itself warns.
    from tqdm.auto import tqdm

    # tqdm's monitor thread would outlive the fit.
    with type("Bar", (tqdm,), {"monitor_interval": 0})(total=total, unit=unit) as bar:

        def advance(status: str) -> None:
            bar.set_postfix_str(status, refresh=False)
            bar.update()

        yield advance
        bar.total = bar.n  # converging early is finishing
        if hasattr(bar, "container"):  # a notebook's widget keeps a total of its own
            _, gauge, _ = bar.container.children
            gauge.max = bar.n


@contextmanager
def iteration_progress(verbose: int, max_iter: int) -> Iterator[Report]:
    """Yield a solver's report function."""
    with progress(verbose, max_iter, "iteration") as step:

        def report(cost: float, validation_loss: float | None) -> None:
            status = f"cost = {cost:.6g}"
            if validation_loss is not None:
                status += f", validation loss = {validation_loss:.6g}"
            step(status)

        yield report
