"""Threads change no bit, and leave the process as they found it."""

import _thread
import linecache
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from itertools import count
from unittest.mock import patch

import numpy as np
import pytest
from helpers import SOLVERS, cut_short, small, state_of
from numpy.testing import assert_equal
from scipy import sparse
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_bp._rows import blas, threads
from sklearn_bp._rows.threads import borrowing_threads, team
from sklearn_bp._training import objective
from sklearn_bp._training.solvers import stochastic

pytestmark = cut_short


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


@contextmanager
def watch_blocks(action):
    """Call `action` in whichever thread computes a block's gradient."""
    kernel = objective._sum_by_either_pass

    def watched(*args):
        action()
        return kernel(*args)

    with patch.object(objective, "_sum_by_either_pass", watched):
        yield


@pytest.fixture
def tall():
    X = np.random.default_rng(0).normal(size=(9000, 30))
    return X, X[:, :3].argmax(axis=1)


@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("solver", ["lbfgs", "adam"])
def test_bit_identical_for_any_thread_count(tall, solver, container):
    X, y, outcomes = container(tall[0]), tall[1], []
    for n in (1, 2, 5):
        with threadpool_limits(n):
            model = small(200, solver=solver, batch_size=3000, max_iter=6).fit(X, y)
            outcomes.append([model.thetas_, model.loss_curve_, model.predict_proba(X)])
    assert_equal(outcomes[1], outcomes[0])
    assert_equal(outcomes[2], outcomes[0])


@pytest.mark.parametrize("allowed", [1, 3])
def test_our_threads_replace_those_of_blas(tall, allowed):
    idents, limits = set(), set()

    def note():
        idents.add(threading.get_ident())
        limits.update(blas_threads())

    with threadpool_limits(allowed), watch_blocks(note):
        small(200, max_iter=4).fit(*tall)
        assert blas_threads() == {allowed}
    assert limits == {1}
    assert min(allowed, 2) <= len(idents) <= allowed


def test_overlapping_the_cost_with_the_next_epoch_changes_nothing(tall):
    def fit():
        model = small(50, solver="sgd", learning_rate="adaptive", early_stopping=True)
        return state_of(model.set_params(tol=1, n_iter_no_change=2, max_iter=9).fit(*tall))

    with patch.object(stochastic, "_WORK_TO_OVERLAP", (0, 0)):
        in_turn = fit()
    with patch.object(stochastic, "_WORK_TO_OVERLAP", (0, np.inf)), threadpool_limits(2):
        assert_equal(fit(), in_turn)


def test_joblib_workers_get_only_their_share():
    from joblib import cpu_count

    def team_size():
        return borrowing_threads(lambda: team().size)()

    assert max(Parallel(2)(delayed(team_size)() for _ in range(2))) <= max(
        cpu_count() // 2, 1
    )


def test_overlapping_fits_restore_the_limit(iris):
    both_inside, first_done = threading.Barrier(2, timeout=30), threading.Event()
    role, seen_alone = threading.local(), []

    def meet():
        if role.__dict__.pop("is_new", False):
            both_inside.wait()
            if not role.is_first:
                assert first_done.wait(30)
                seen_alone.append(blas_threads())

    def fit(is_first):
        role.is_new, role.is_first = True, is_first
        model = small().fit(*iris)
        first_done.set()
        return model.thetas_

    with threadpool_limits(3):
        with watch_blocks(meet), ThreadPoolExecutor(2) as pool:
            first, second = pool.map(fit, [True, False])
        assert blas_threads() == {3}
    assert seen_alone == [{1}]
    assert_equal(first, second)


def test_a_blas_with_a_count_per_thread(tall):
    class Library(threading.local):
        num_threads = 3

        def set_num_threads(self, count):
            self.num_threads = count

    library, seen = Library(), set()
    with (
        patch.object(blas, "libraries", return_value=[library]),
        watch_blocks(lambda: seen.add((threading.get_ident(), library.num_threads))),
    ):
        small(200, max_iter=4).fit(*tall)
    assert len(seen) > 1
    assert ({count for _, count in seen}, library.num_threads) == ({1}, 3)


def fail():
    raise MemoryError


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("trouble", "error"), [(_thread.interrupt_main, KeyboardInterrupt), (fail, MemoryError)]
)
def test_an_interrupted_fit_leaves_nothing_behind(iris, tall, solver, trouble, error):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread can be interrupted")
    model = small(200, solver=solver, batch_size=3000, max_iter=20).fit(*iris)
    before, alive, blocks = deepcopy(state_of(model)), set(threading.enumerate()), count()
    with threadpool_limits(3):
        with watch_blocks(lambda: next(blocks) == 10 and trouble()), pytest.raises(error):
            model.fit(*tall)
        assert blas_threads() == {3}
    assert next(blocks) <= 20, "it went on past the sum that was under way"
    assert set(threading.enumerate()) <= alive
    assert_equal(state_of(model), before)


def test_ctrl_c_at_any_line_of_the_lease_gives_blas_its_threads_back(tall):
    model = small(200, max_iter=1).fit(*tall)

    def interrupt_at(target):
        lines = count()

        def trace(frame, event, _):
            name = frame.f_code.co_qualname
            ours = (
                name.startswith(("_Lease.", "Team.dismiss"))
                or frame.f_code.co_filename == blas.__file__
            )
            # An exception as a `with` ends skips its exit, which no real signal does.
            text = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
            if ours and event == "line" and "with " not in text and next(lines) == target:
                raise KeyboardInterrupt
            return trace

        sys.settrace(trace)
        try:
            model.predict(tall[0])
        except KeyboardInterrupt:
            return True
        finally:
            sys.settrace(None)
        return False

    with threadpool_limits(2):
        for target in count():
            interrupted = interrupt_at(target)
            assert (blas_threads(), threads._LEASE.users) == ({2}, {})
            if not interrupted:
                break
    assert target > 30


def test_a_serial_blas_or_none_does_not_hold_us_to_one_thread():
    class Serial:
        num_threads = 1

        def set_num_threads(self, count):
            pass

    real, size = blas.libraries, borrowing_threads(lambda: team().size)
    for found in ([Serial(), *real()], []):
        with (
            threadpool_limits(3),
            patch.object(
                blas,
                "libraries",
                lambda api="blas", f=found: f if api == "blas" else real(api),
            ),
        ):
            assert size() == 3


def run(program):
    start = """
import os, threading, time, numpy as np, sklearn_bp, threadpoolctl
threadpoolctl.threadpool_limits(2)
X = np.random.default_rng(0).normal(size=(9000, 30))
def fit(): return sklearn_bp.BPClassifier(alpha=1, max_iter=3).fit(X, X[:, 0] > 0)
"""
    command = [sys.executable, "-W", "ignore", "-c", start + program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, check=True)
    return done.stdout.strip() + done.stderr


def test_a_fit_may_outlive_the_main_thread():
    program = """
def job():
    threading.main_thread().join()
    print(fit().n_iter_)
threading.Thread(target=job).start()"""
    assert run(program) == "3"


def test_a_platform_without_threads():
    program = """
def refuse(self): raise RuntimeError("can't start new thread")
threading.Thread.start = refuse
ensemble = sklearn_bp.BPEnsembleClassifier(cv=2).fit(X[:200, :2], X[:200, 0] > 0)
print(fit().n_iter_, len(ensemble.predict(X[:, :2])))"""
    assert run(program) == "3 9000"


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_a_child_forked_during_a_call_works_and_has_its_blas_threads():
    program = """
import signal
model, done = fit(), threading.Event()
def busy():
    while not done.is_set(): model.predict(X)
threading.Thread(target=busy).start()
codes = set()
for _ in range(25):
    if not (child := os.fork()):
        signal.alarm(20)
        model.predict(X)
        info = threadpoolctl.threadpool_info()
        os._exit(min(i["num_threads"] for i in info if i["user_api"] == "blas"))
    codes.add(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
done.set()
print(codes)"""
    assert run(program) == "{2}"
