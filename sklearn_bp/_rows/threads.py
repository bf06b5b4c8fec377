"""Threads for blocks of rows, taken from BLAS.

numpy and scipy each load their own BLAS, and the two thread pools fight. So BLAS
is held to one thread while we work, and we run as many threads of our own as it
was allowed before. `threadpool_limits` and joblib's workers then act on us as
they would on BLAS.
"""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._network.arrays import Allocator, Array
from . import blas

# The allocator itself is quick to reuse arrays with fewer entries than this.
_SMALL = 2**13


class _Scratch(threading.local):
    """Per-thread buffers that one block after another reuses."""

    def __init__(self) -> None:
        self.buffers: dict[int, Array] = {}
        self.taken = 0

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        if math.prod(shape) < _SMALL:
            return np.empty(shape, dtype)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        buffer = self.buffers.get(self.taken)
        if buffer is None or buffer.size < size:
            buffer = self.buffers[self.taken] = np.empty(size, np.uint8)
        self.taken += 1
        return np.ndarray(shape, dtype, buffer)


class Team:
    """The calling thread and its helpers."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.helpers = ThreadPoolExecutor(
            max(size - 1, 1), "sklearn_bp", blas.hold_to_one, (blas.libraries()[1],)
        )
        self._scratch = _Scratch()

    def run(
        self, job: Callable[[int, Allocator], None], count: int, single_thread: bool = False
    ) -> None:
        """Call `job` on 0 … count − 1. No thread still works when this ends."""
        waiting = list(reversed(range(count)))
        n_helpers = 0 if single_thread else min(self.size, count) - 1
        futures = []
        try:
            for _ in range(n_helpers):
                futures.append(self.helpers.submit(self._work, job, waiting))
            self._work(job, waiting)
        finally:
            waiting.clear()
            # A helper that has not started is busy with another fit.
            started = [future for future in futures if not future.cancel()]
            for future in started:
                future.exception()  # waits
        for future in started:
            future.result()

    @contextmanager
    def meanwhile(self, job: Callable[[], float]) -> Iterator[Callable[[], float]]:
        """Start `job` on a helper, and yield a function that returns its result."""
        if self.size == 1:
            yield job
            return
        future = self.helpers.submit(np.errstate(all="ignore")(job))
        try:
            yield lambda: job() if future.cancel() else future.result()
        finally:
            if not future.cancel():
                future.exception()  # waits

    def _work(self, job: Callable[[int, Allocator], None], waiting: list[int]) -> None:
        # Overflow is either harmless, as in the sigmoid, or shows in the result.
        with np.errstate(all="ignore"):
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                self._scratch.taken = 0
                job(index, self._scratch.empty)


class _Lease:
    """Counts its users: the first holds BLAS to one thread, and the last lets go."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._this_thread = threading.local()

    def __enter__(self) -> Team:
        with self._lock:
            shared, per_thread = blas.libraries()
            own = blas.hold_to_one(per_thread)
            vars(self._this_thread).setdefault("counts", []).append(own)
            if self._users == 0:
                self._counts = blas.hold_to_one(shared)
                self._team = Team(min((n for _, n in self._counts + own), default=1))
            self._users += 1
            return self._team

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            blas.restore(self._this_thread.counts.pop())
            if self._users == 0:
                blas.restore(self._counts)
                self._team.helpers.shutdown()
                del self._team


_LEASE = _Lease()


def borrow_threads() -> _Lease:
    """Return a context in which BLAS has one thread, and the `Team` has the rest."""
    return _LEASE
