"""Reading and setting the thread counts of the BLAS libraries that are loaded."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

# Libraries, each with a thread count.
Counts = list[tuple[LibController, int]]


@cache
def libraries(user_api: str = "blas") -> list[LibController]:
    """Return those that can run on several threads."""
    found = ThreadpoolController().select(user_api=user_api).lib_controllers
    serial = {"disabled", "sequential"}
    return [x for x in found if getattr(x, "threading_layer", None) not in serial]


def allowed_threads(counts: Counts) -> int:
    """Return how many threads BLAS may use, or OpenMP where no BLAS can be asked."""
    allowed = [n for _, n in counts] or [x.num_threads for x in libraries("openmp")]
    # The largest, since another package may have loaded a BLAS that it keeps to one.
    return int(max(allowed, default=os.cpu_count() or 1))


@cache
def is_per_thread(library: LibController) -> bool:
    """Tell whether a count holds only in the thread that set it.

    That depends on the build and on threadpoolctl's version, so it is tried out. Ask it
    while the library is held to one thread.
    """
    seen = [1]
    other = threading.Thread(target=lambda: seen.append(library.num_threads))
    with suppress(RuntimeError):  # there are no other threads
        other.start()
        other.join()
    return seen[-1] != 1


def hold_to_one(which: Sequence[LibController]) -> None:
    """Give each library one thread."""
    restore([(library, 1) for library in which])


def restore(counts: Counts) -> None:
    """Set the counts, from whichever thread."""
    for library, count in counts:
        # Newer threadpoolctl heeds only the thread that last set OpenBLAS's count,
        # but of overlapping fits one sets it and another gives it back.
        release = getattr(library, "clear_controlling_thread", lambda force: None)
        release(force=True)
        library.set_num_threads(count)
        release(force=True)
