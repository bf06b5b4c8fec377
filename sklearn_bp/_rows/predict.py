"""Running a fitted network over rows, block by block."""

import threading
from collections.abc import Callable

import numpy as np

from .._network.arrays import Allocator, Array, Matrix
from .._network.network import FittedNetwork
from .local import block_borders, read_rows
from .threads import borrow_threads

# Up to this many multiply-adds, threads and the BLAS limit cost more than the work.
_SMALL = 2**17


def predict(
    network: FittedNetwork,
    method: Callable[[Array], Array],
    X: Matrix,
    single_thread: bool = False,
) -> Array:
    """Return `method` of z(L), with one row per sample and no second copy of them."""
    dtype = np.result_type(X.dtype, *(W.dtype for _, W in network.layers))
    layers = [(b, W.astype(dtype, copy=False)) for b, W in network.layers]
    network = network._replace(layers=layers)

    def apply(rows: Matrix, empty: Allocator) -> Array:
        _, z = network.forward(rows, empty)
        if not np.isfinite(z).all():
            raise ValueError(
                "The network's output is not finite: the scale of X is too large for it, "
                "or coefs_ or intercepts_ hold NaN or infinity."
            )
        return method(z).T

    if isinstance(X, np.ndarray) and (len(X) - 1) * sum(W.size for _, W in layers) < _SMALL:
        with np.errstate(all="ignore"):
            return np.ascontiguousarray(apply(np.ascontiguousarray(X), np.empty))

    borders = block_borders(X, X.shape[0], network.sizes)
    result: list[Array] = []
    lock = threading.Lock()

    def job(index: int, empty: Allocator) -> None:
        part = apply(read_rows(X, borders[index]), empty)
        with lock:
            if not result:
                result.append(np.empty((X.shape[0], *part.shape[1:]), part.dtype))
        result[0][borders[index]] = part

    with borrow_threads() as team:
        team.run(job, len(borders), single_thread)
    return result[0]
