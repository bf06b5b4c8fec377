"""Running a fitted network over rows, block by block."""

import threading
from collections.abc import Callable

import numpy as np

from .._network.arrays import Allocator, Array, Matrix, precision_of
from .._network.network import FittedNetwork
from .local import block_borders, read_rows
from .threads import run_blocks

# Up to this many multiply-adds, threads and the BLAS limit cost more than the work.
_SMALL = 2**17


# A result with one row per sample, from the network, its activations and z(L).
Readout = Callable[[FittedNetwork, list[Matrix], Array], Array]


def of_scores(
    method: Callable[[Array], Array],
    network: FittedNetwork,
    activations: list[Matrix],
    z: Array,
) -> Array:
    """The readout that needs only z(L)."""
    return method(z).T


def read_out(
    network: FittedNetwork,
    readout: Readout,
    X: Matrix,
    single_thread: bool = False,
) -> Array:
    """Stack the results of `readout` on each block, with no second copy of them."""
    dtype = np.result_type(precision_of(X), *(W.dtype for _, W in network.layers))
    layers = [(b, W.astype(dtype, copy=False)) for b, W in network.layers]
    network = network._replace(layers=layers)

    def apply(rows: Matrix, empty: Allocator) -> Array:
        activations, z = network.forward(rows, empty)
        if not np.isfinite(z).all():
            raise ValueError(
                "The network's output is not finite: the scale of X is too large for it, "
                "or coefs_ or intercepts_ hold NaN or infinity."
            )
        return readout(network, activations, z)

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

    run_blocks(job, len(borders), single_thread)
    return result[0]
