"""Clocks, memory gauges and Markdown."""

import multiprocessing
import os
import platform
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import psutil
from threadpoolctl import threadpool_info

from sklearn_bp._network import fused

DOCS = Path(__file__).parent.parent / "docs"


def settle():
    """Let the last contender's BLAS threads stop spinning."""
    time.sleep(0.3)


def timed(function, *args, **kwargs):
    """Return the seconds that one call takes."""
    settle()
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def fastest(function, *args, repeats=5, calls=1):
    """Return the seconds per call in the best of several rounds."""

    def run():
        for _ in range(calls):
            function(*args)

    return min(timed(run) for _ in range(repeats)) / calls


def peak_growth(function, *args):
    """Return by how many MB the resident memory grew at most, mapped files aside."""

    def used():
        info = process.memory_info()
        return info.rss - getattr(info, "shared", 0)

    def watch():
        while not done.wait(0.002):
            samples.append(used())

    process, done = psutil.Process(), threading.Event()
    samples = [used()]
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        _result = function(*args)
        samples.append(used())
    finally:
        done.set()
        watcher.join()
    return (max(samples) - samples[0]) / 1e6


def in_new_process(function, *args):
    """Run where no memory freed earlier can hide an allocation."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def on_each_core(function, items):
    """Run one-thread measurements side by side. One item's contenders share a core."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(function, items))


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def seconds(value):
    return f"{value:.3g} s" if value >= 1 else f"{value * 1000:.3g} ms"


def machine():
    blas = next(info for info in threadpool_info() if info["user_api"] == "blas")
    names = ["numpy", "scipy", "scikit-learn", "catboost", "torch", "dask"]
    return (
        f"Measured on {os.cpu_count()} {platform.machine()} cores ({blas['internal_api']} "
        f"with its {blas.get('architecture')} kernels), with Python "
        f"{platform.python_version()}, {', '.join(f'{n} {version(n)}' for n in names)}, "
        f"and {'with' if fused.compiled else 'without'} the compiled pass."
    )
