"""The forward and backward pass of a block in one compiled call, where that was built."""

from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

import numpy as np

from ..arrays import Array, Matrix
from ..heads import Linear, Sigmoids, Softmax
from ..network import Architecture
from ..parameters import count_weights

compiled: Callable[..., float] | None = None
with suppress(ImportError):  # installed without a compiler
    compiled = import_module("._compiled", __name__).sum_gradients

# The numbers by which pass.h knows them.
_ACTIVATIONS = {"logistic": 0, "tanh": 1, "relu": 2, "identity": 3}
_HEADS = {Sigmoids: 0, Softmax: 1, Linear: 2}
# More weights do not stay in cache from one tile to the next. And each call lays them out
# anew, which only enough rows repay.
_MAX_WEIGHTS, _MAX_WEIGHTS_PER_ROW = 100_000, 1000


def suits(architecture: Architecture, X: Matrix) -> bool:
    """Tell whether `sum_gradients` can take this block, and is the quicker."""
    most = min(_MAX_WEIGHTS, _MAX_WEIGHTS_PER_ROW * X.shape[0])
    return (
        compiled is not None
        and isinstance(X, np.ndarray)
        and X.size > 0
        and type(architecture.head) in _HEADS
        and count_weights(architecture.sizes) <= most
    )


def sum_gradients(
    architecture: Architecture, theta: Array, X: Array, y: Array, s: Array | None
) -> tuple[float, Array]:
    """Sum the rows' terms of J and their gradients, under the sample weights `s`."""
    assert compiled
    sizes, g, head = architecture
    codes = _ACTIVATIONS[g.name], _HEADS[type(head)]
    theta, X, y = _plain(theta), _plain(X), _plain(y, bool if y.dtype == bool else float)
    s, gradient = None if s is None else _plain(s, float), np.empty_like(theta)
    return compiled(theta, sizes, *codes, X, y, s, gradient), gradient


def _plain(values: Array, dtype: type | None = None) -> Array:
    """Return the array in C order, and aligned, as one that came over a wire may not be."""
    values = np.ascontiguousarray(values, dtype)
    return values if values.flags.aligned else values.copy()
