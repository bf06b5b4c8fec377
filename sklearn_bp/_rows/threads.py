"""Threads for blocks of rows, taken from BLAS.

numpy and scipy each load their own BLAS, and the two thread pools fight. So BLAS
is held to one thread while we work, and we run as many threads of our own as it
was allowed before. `threadpool_limits` and joblib's workers then act on us as
they would on BLAS.
"""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from .._network.arrays import Allocator, Array


class _Scratch(threading.local):
    """Per-thread buffers that one block after another reuses."""

    def __init__(self) -> None:
        self.buffers: dict[int, Array] = {}
        self.taken = 0

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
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
        self.helpers = ThreadPoolExecutor(max(size - 1, 1), "sklearn_bp")
        self._scratch = _Scratch()

    def run(
        self, job: Callable[[int, Allocator], None], count: int, alone: bool = False
    ) -> None:
        """Call `job` on 0 … count − 1. No thread still works when this ends."""
        waiting = list(reversed(range(count)))
        n_helpers = 0 if alone else min(self.size, count) - 1
        futures = []
        try:
            for _ in range(n_helpers):
                futures.append(self.helpers.submit(self._work, job, waiting))
            self._work(job, waiting)
        finally:
            waiting.clear()
            # A helper that has not started is busy with another fit.
            started = [future for future in futures if not future.cancel()]
            if started:
                wait(started)
        for future in started:
            future.result()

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


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _Lease:
    """The BLAS limit is process-wide: the first user sets it, the last lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._cleanup = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[Team]:
        with self._lock:
            if self._users == 0:
                allowed = [library["num_threads"] for library in _blas().info()]
                self._team = Team(min(allowed, default=1))
                self._cleanup.enter_context(_blas().limit(limits=1))
                self._cleanup.enter_context(self._team.helpers)
            self._users += 1
        try:
            yield self._team
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    del self._team
                    self._cleanup.close()


borrow_threads = _Lease()
