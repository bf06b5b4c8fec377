"""Threads for blocks of rows, taken from BLAS.

numpy and scipy each load their own BLAS, and the two thread pools fight. So BLAS
is held to one thread while we work, and we run as many threads of our own as it
was allowed before. `threadpool_limits` and joblib's workers then act on us as
they would on BLAS.
"""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial, wraps
from queue import SimpleQueue
from typing import Any, Generic, ParamSpec, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from .._network.arrays import Allocator, Array
from . import blas

_P = ParamSpec("_P")
_T = TypeVar("_T")

# The allocator itself is quick to reuse arrays with fewer entries than this.
_SMALL = 2**13


class _Scratch(threading.local):
    """Per-thread buffers that one block after another reuses."""

    def __init__(self) -> None:
        self.buffers: dict[int, Array] = {}
        self.taken = 0

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        if math.prod(shape) < _SMALL:
            return np.empty(shape, dtype)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        buffer = self.buffers.get(self.taken)
        if buffer is None or buffer.size < size:
            buffer = self.buffers[self.taken] = np.empty(size, np.uint8)
        self.taken += 1
        return np.ndarray(shape, dtype, buffer)


class _Task(Generic[_T]):
    """A job that is run by a helper, unless the caller takes it back first.

    Not a `Future`, whose condition Ctrl-C can leave half released.
    """

    def __init__(self, job: Callable[[], _T]) -> None:
        self._job = job
        self._claims: dict[str, str] = {}  # setdefault is atomic, and may be repeated
        self._running = threading.Lock()
        self._error: BaseException | None = None

    def run(self) -> None:
        """Do the job, as a helper."""
        with self._running:
            if self._claims.setdefault("by", "helper") == "helper":
                try:
                    self._value = self._job()
                except BaseException as error:
                    self._error = error

    def cancel(self) -> bool:
        """Take the job back, and tell whether that was in time."""
        return self._claims.setdefault("by", "caller") == "caller"

    def wait(self) -> None:
        """Return once no helper is at it."""
        with self._running:
            pass

    def result(self) -> _T:
        """Return or raise what the helper got."""
        self.wait()
        if self._error:
            raise self._error
        return self._value


class Team:
    """The calling thread and its helpers. The caller does whatever no helper takes up."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._scratch = _Scratch()
        # Not an executor, which refuses work once the main thread has ended.
        self._helpers: list[threading.Thread] = []
        self._queue: SimpleQueue[_Task[Any] | None] = SimpleQueue()

    def run(
        self, job: Callable[[int, Allocator], None], count: int, single_thread: bool = False
    ) -> None:
        """Call `job` on 0 … count − 1. No thread still works when this ends."""
        waiting = list(reversed(range(count)))
        n_helpers = 0 if single_thread else min(self.size, count) - 1
        tasks = []
        try:
            for _ in range(n_helpers):
                tasks.append(self._submit(partial(self._work, job, waiting)))
            self._work(job, waiting)
        finally:
            waiting.clear()
            # A helper that has not started is busy with another fit.
            started = [task for task in tasks if not task.cancel()]
            for task in started:
                task.wait()
        for task in started:
            task.result()

    @contextmanager
    def meanwhile(self, job: Callable[[], float]) -> Iterator[Callable[[], float]]:
        """Start `job` on a helper, and yield a function that returns its result."""
        task = self._submit(np.errstate(all="ignore")(job))
        try:
            yield lambda: job() if task.cancel() else task.result()
        finally:
            if not task.cancel():
                task.wait()

    def dismiss(self) -> None:
        """End the helpers."""
        for _ in self._helpers:
            self._queue.put(None)
        for helper in self._helpers:
            if helper.is_alive():
                helper.join()

    def _submit(self, job: Callable[[], _T]) -> _Task[_T]:
        if len(self._helpers) < self.size - 1:
            helper = threading.Thread(target=self._help, name="sklearn_bp", daemon=True)
            self._helpers.append(helper)
            with suppress(RuntimeError):  # a platform without threads
                helper.start()
        task = _Task(job)
        if any(helper.ident for helper in self._helpers):
            self._queue.put(task)
        return task

    def _help(self) -> None:
        blas.hold_to_one([x for x in blas.libraries() if blas.is_per_thread(x)])
        for task in iter(self._queue.get, None):
            task.run()
            del task  # which may hold a whole data set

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
    """Counts the calling threads: the first limits BLAS to one, and the last restores it.

    Ctrl-C can strike between any two steps, so each is recorded before it is taken, and is
    safe to undo twice.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.team: Team | None = None
        self.users: dict[int, blas.Counts] = {}  # and the counts that each one found
        self._first_counts: blas.Counts = []

    def enter(self) -> None:
        with self.lock:
            counts = [(library, library.num_threads) for library in blas.libraries()]
            self.users[threading.get_ident()] = counts
            if self.team is None:
                self._first_counts = counts
                self.team = Team(blas.allowed_threads(counts))
            blas.hold_to_one(blas.libraries())
            for library in blas.libraries():
                blas.is_per_thread(library)

    def leave(self) -> None:
        with self.lock:
            own = self.users.get(threading.get_ident(), [])
            if self.users.keys() - {threading.get_ident()}:
                blas.restore([(x, n) for x, n in own if blas.is_per_thread(x)])
            elif self.team:
                if own is not self._first_counts:
                    blas.restore([(x, n) for x, n in own if blas.is_per_thread(x)])
                    own = [
                        (x, n) for x, n in self._first_counts if not blas.is_per_thread(x)
                    ]
                self._first_counts = self.users[threading.get_ident()] = own
                blas.restore(own)
                self.team.dismiss()
                self.team = None
            self.users.pop(threading.get_ident(), None)

    def reset_in_child(self) -> None:
        """Give BLAS its threads back after a fork, which no other thread survives."""
        if self.team:
            blas.restore(self._first_counts)
        self.team, self.users = None, {}
        self.lock.release()


_LEASE = _Lease()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_LEASE.lock.acquire,
        after_in_parent=_LEASE.lock.release,
        after_in_child=_LEASE.reset_in_child,
    )


def borrowing_threads(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Run `function` with BLAS held to one thread, while `team()` has the rest.

    It is no context manager, since Ctrl-C can strike as `__exit__` begins.
    """

    @wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        if threading.get_ident() in _LEASE.users:
            return function(*args, **kwargs)
        try:
            try:
                _LEASE.enter()
                return function(*args, **kwargs)
            finally:
                _LEASE.leave()
        finally:
            if threading.get_ident() in _LEASE.users:
                _LEASE.leave()

    return wrapper


def team() -> Team:
    """Return the threads of a function that is `borrowing_threads`."""
    assert _LEASE.team
    return _LEASE.team


@borrowing_threads
def run_blocks(
    job: Callable[[int, Allocator], None], count: int, single_thread: bool = False
) -> None:
    """Call `job` on 0 … count − 1, on as many threads as BLAS was allowed."""
    team().run(job, count, single_thread)
