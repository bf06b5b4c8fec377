"""Setting the thread counts of the BLAS libraries that are loaded."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Libraries, each with the thread count to give back to it.
Counts = list[tuple[Any, int]]


@cache
def libraries() -> tuple[list[Any], list[Any]]:
    """Return the libraries whose count is process-wide, and those where it is per thread.

    That depends on the build and on threadpoolctl's version, so it is tried out.
    """
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    before = hold_to_one(found)
    try:
        with ThreadPoolExecutor(1) as other:
            shared = other.submit(lambda: [x for x in found if x.num_threads == 1]).result()
    finally:
        restore(before)
    return shared, [library for library in found if library not in shared]


def hold_to_one(which: Sequence[Any]) -> Counts:
    """Give each library one thread, and return what it had."""
    before = [(library, library.num_threads) for library in which]
    restore([(library, 1) for library in which])
    return before


def restore(counts: Counts) -> None:
    """Set the counts, from whichever thread."""
    for library, count in counts:
        # Newer threadpoolctl heeds only the thread that last set OpenBLAS's count,
        # but of overlapping fits one sets it and another gives it back.
        release = getattr(library, "clear_controlling_thread", lambda force: None)
        release(force=True)
        library.set_num_threads(count)
        release(force=True)
