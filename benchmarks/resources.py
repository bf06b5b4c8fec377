"""How much memory one network takes."""

import tempfile
import warnings
from pathlib import Path

import numpy as np

from sklearn_bp import BPClassifier

from . import datasets
from .measure import in_new_process, peak_growth, seconds, table, timed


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
