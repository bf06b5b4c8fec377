"""How well a fit uses the processor, and how much memory it takes."""

import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from sklearn_bp import BPClassifier
from sklearn_bp._network.activations import ACTIVATIONS
from sklearn_bp._network.heads import Sigmoids
from sklearn_bp._network.network import Architecture
from sklearn_bp._network.parameters import count_weights
from sklearn_bp._rows.local import LocalRows
from sklearn_bp._rows.threads import borrowing_threads
from sklearn_bp._training.training_set import TrainingSet

from . import datasets
from .measure import fastest, in_new_process, peak_growth, seconds, table, timed


def peak():
    """One gradient's matrix products per second, against a large square product."""
    rng, rows = np.random.default_rng(0), []
    for dtype in map(np.dtype, ["float64", "float32"]):
        square = rng.standard_normal((3000, 3000)).astype(dtype)
        best = 2 * len(square) ** 3 / fastest(np.matmul, square, square)
        for name in ("fashion", "letter"):
            X, y = datasets.standardised(name)
            d, units, K = sizes = (X.shape[1], 100, y.max() + 1)
            architecture = Architecture(sizes, ACTIVATIONS["logistic"], Sigmoids())
            data = TrainingSet(LocalRows(X.astype(dtype), y, None, architecture))
            objective = data.objective(1, dtype)
            weights = rng.normal(scale=0.05, size=count_weights(sizes))
            spent, bare = (
                borrowing_threads(fastest)(J.cost_and_gradient, weights, calls=10)
                for J in (objective, replace(objective, fuse=False))
            )
            # Forward and gradient in both layers, and δ through the second.
            work = 2 * len(X) * (2 * d * units + 3 * units * K)
            shares = (f"{work / time / best:.0%}" for time in (spent, bare))
            rows.append(
                [f"{name} (100), {dtype}", seconds(spent), f"{best / 1e9:.0f}", *shares]
            )
    return table(["data", "one gradient", "peak GFLOP/s", "share", "numpy pass's"], rows)


def _growth(folder, method, mmap_mode):
    warnings.simplefilter("ignore")
    X, y = np.load(folder / "X.npy", mmap_mode), np.load(folder / "y.npy")
    model = BPClassifier(alpha=0.3, max_iter=10, random_state=0)
    if method == "fit":
        return peak_growth(model.fit, X, y)
    return peak_growth(getattr(model.fit(X[:100], y[:100]), method), X)


def _wide_growth(load):
    warnings.simplefilter("ignore")
    return peak_growth(
        BPClassifier(25, alpha=0.3, max_iter=20, random_state=0).fit, *load()
    )


def memory():
    X, y = datasets.tall(1_000_000)
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "X.npy", X)
        np.save(folder / "y.npy", y)
        for method in ("fit", "predict", "predict_proba"):
            growth = [in_new_process(_growth, folder, method, mode) for mode in (None, "r")]
            rows.append([f"`{method}`", *(f"{value:.0f} MB" for value in growth)])
    model = BPClassifier(alpha=0.3, max_iter=20, random_state=0)
    small, large = np.median(
        [[timed(model.fit, X[:n], y[:n]) for n in (100_000, 1_000_000)] for _ in range(2)],
        0,
    )
    sparse, dense = (
        in_new_process(_wide_growth, load)
        for load in (datasets.text_like, datasets.wide_dense)
    )
    return (
        table(["peak beyond X", "X in memory", "X a read-only memmap"], rows)
        + f"\n\nTwenty iterations take {seconds(small)} on 100,000 rows and "
        f"{seconds(large)} on 1,000,000: {large / small:.1f} times as long. On the wide "
        "inputs a fit peaks at "
        f"{sparse:.0f} MB (sparse) and {dense:.0f} MB (dense), where a features × features "
        "matrix would take 20,000 MB and 800 MB."
    )
