"""A block's training pass, or a stack's predictions, in one call, if that was built."""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Matrix, Product, Sparse
from ..heads import Head, Tweedie
from ..network import Architecture
from ..parameters import count_weights

compiled: Callable[..., float] | None = None
with suppress(ImportError):  # installed without a compiler
    _compiled: Any = import_module("._compiled", __name__)
    compiled = _compiled.sum_block

# The numbers by which pass.h knows them.
_ACTIVATIONS = {"logistic": 0, "tanh": 1, "relu": 2, "identity": 3}
_HEADS = {"logistic": 0, "softmax": 1, "linear": 2, "poisson": 3, "gamma": 4, "tweedie": 5}
# More weights do not stay in cache from one tile to the next. And each call lays them out
# anew, which only enough rows repay.
_MAX_WEIGHTS, _MAX_WEIGHTS_PER_ROW = 100_000, 1000


def suits(architecture: Architecture, X: Matrix) -> bool:
    """Tell whether `sum_gradients` can take this block, and is the quicker."""
    sizes, _, head = architecture
    if compiled is None or head.name not in _HEADS or 0 in X.shape:
        return False
    if isinstance(X, Product):
        return len(sizes) > 2
    most = min(_MAX_WEIGHTS, _MAX_WEIGHTS_PER_ROW * X.shape[0])
    return isinstance(X, np.ndarray) and count_weights(sizes) <= most


def sum_gradients(
    architecture: Architecture, theta: Array, X: Matrix, y: Array, s: Array | None
) -> tuple[float, Array]:
    """Sum the rows' terms of J and their gradients, under the sample weights `s`."""
    assert compiled
    sizes, g, head = architecture
    codes = _ACTIVATIONS[g.name], _HEADS[head.name]
    power = head.power if isinstance(head, Tweedie) else 0.0
    theta, y = _plain(theta), _plain(y, bool if y.dtype == bool else float)
    s, gradient = None if s is None else _plain(s, float), np.empty_like(theta)
    x: Any = (None, *map(_csr, X.factors)) if isinstance(X, Product) else (_plain(X),)
    return compiled(theta, sizes, *codes, power, y, s, gradient, *x), gradient


class Networks(NamedTuple):
    """A stack's layers, as stack.h takes them."""

    activation: int
    head: int
    biases: list[Array]
    deeper: list[Array]
    n_predictions: int


def networks(
    activation: str, head: Head, biases: list[Array], deeper: list[Array]
) -> Networks | None:
    """Return them for predicting, or None if numpy must do that."""
    k, lone = biases[-1].shape[1], head.name == "logistic"
    if (
        not compiled
        or head.name not in _HEADS
        or biases[0].itemsize > 4
        or (lone and k > 1)
    ):
        return None
    biases, deeper = ([_plain(x, np.float32) for x in part] for part in (biases, deeper))
    return Networks(_ACTIVATIONS[activation], _HEADS[head.name], biases, deeper, k + lone)


def predict_slots(networks: Networks, weights: Array, first: Array, slots: Sparse) -> Array:
    """Do the work of `Stack.predict`."""
    out = np.zeros((slots.shape[0], networks.n_predictions))
    tables = _plain(weights, float), _plain(first, np.float32)
    _compiled.predict_slots(networks, *tables, (*_csr(slots)[:3], len(first)), out)
    return out


def predict_pairs(networks: Networks, left: Array, right: Array) -> Array:
    """Do the work of `Stack.predict_pairs`."""
    out = np.zeros((*left.shape[:2], right.shape[1], networks.n_predictions), np.float32)
    _compiled.predict_pairs(
        networks, _plain(left, np.float32), _plain(right, np.float32), out
    )
    return out


def _csr(X: Sparse) -> tuple[Array, Array, Array, int]:
    places = _plain(X.indptr, np.intc), _plain(X.indices, np.intc)
    return *places, _plain(X.data, np.float32), X.shape[1]


def _plain(values: Array, dtype: type | None = None) -> Array:
    """Return the array in C order, and aligned, as one that came over a wire may not be."""
    values = np.ascontiguousarray(values, dtype)
    return values if values.flags.aligned else values.copy()
