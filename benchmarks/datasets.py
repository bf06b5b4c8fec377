"""Arrays of numbers for the timings of one network."""

import gzip
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import LabelEncoder, scale

from . import tables

# From Debian's dataset-fashion-mnist. Without that, it is fetched from OpenML.
FASHION = Path("/usr/share/datasets/fashion-mnist")

BUNDLED = {
    "iris": datasets.load_iris,
    "breast cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
}


@cache
def load(name):
    """Return a public data set as raw float64 X and labels 0 … K−1."""
    if name in BUNDLED:
        X, y = BUNDLED[name](return_X_y=True)
    elif name == "fashion":
        X, y = _fashion()
    else:
        X, y = tables.load(name)
    return np.array(X, dtype=float, order="C"), LabelEncoder().fit_transform(y)


def standardised(name):
    """Return `load(name)` with every feature at mean 0 and variance 1."""
    X, y = load(name)
    return scale(X), y


def _fashion(n_rows=10_000):
    if FASHION.exists():
        images = gzip.decompress((FASHION / "train-images-idx3-ubyte.gz").read_bytes())
        labels = gzip.decompress((FASHION / "train-labels-idx1-ubyte.gz").read_bytes())
        X = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784)
        y = np.frombuffer(labels, np.uint8, offset=8)
    else:
        X, y = datasets.fetch_openml(
            "Fashion-MNIST", version=1, return_X_y=True, as_frame=False
        )
    return X[:n_rows], y[:n_rows]


def text_like(n_rows=5_000, n_words=50_000, n_topics=10, length=150):
    """Return tf-idf of documents drawn from Zipf's law, tilted by their topic."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_topics, size=n_rows)
    words = np.empty((n_rows, length), dtype=int)
    for topic in range(n_topics):
        p = rng.lognormal(sigma=0.5, size=n_words) / np.arange(10, n_words + 10)
        words[y == topic] = rng.choice(n_words, ((y == topic).sum(), length), p=p / p.sum())
    entries = np.ones(words.size), (np.arange(n_rows).repeat(length), words.ravel())
    counts = sparse.csr_matrix(entries, shape=(n_rows, n_words))
    return TfidfTransformer().fit_transform(counts), y


def wide_dense():
    """Return 200 rows of 10,000 features, of which few matter."""
    X, y = datasets.make_classification(
        200, 10_000, n_informative=50, n_redundant=500, n_classes=4, random_state=0
    )
    return scale(X), y


def tall(n_rows, seed=0):
    """Return rows of 50 features, in 10 classes that a fixed random network sets."""
    teacher = np.random.default_rng(0)
    first, second = teacher.normal(size=(50, 20)) / 5, teacher.normal(size=(20, 10))
    X = np.random.default_rng([1, seed]).standard_normal((n_rows, 50))
    return X, (np.tanh(X @ first) @ second).argmax(axis=1)
