"""Reading a user's Θ matrices."""

import reprlib
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from .._network.arrays import Array

_LAYOUT = "Each Θ has one row per unit, and a bias column followed by one column per input."


def read_thetas(thetas: Sequence[ArrayLike], n_features: int | None = None) -> list[Array]:
    """Return finite float copies that chain, from `n_features` inputs if given."""
    if not isinstance(thetas, list | tuple) or not thetas:
        raise ValueError(
            "thetas must be a non-empty list of matrices, such as [Theta1, Theta2]. Got "
            f"{reprlib.repr(thetas)}. Reshape an unrolled vector into its matrices first."
        )
    matrices = [_read_matrix(Theta, index) for index, Theta in enumerate(thetas)]
    single = all(matrix.dtype == np.float32 for matrix in matrices)
    shapes = [matrix.shape for matrix in matrices]
    if not _chains(shapes, n_features):
        raise ValueError(f"{_explain(shapes, n_features)} {_LAYOUT}")
    return [np.array(m, np.float32 if single else np.float64, order="C") for m in matrices]


def _read_matrix(Theta: ArrayLike, index: int) -> Array:
    try:
        matrix = np.asarray(Theta)
    except ValueError as error:
        raise ValueError(f"thetas[{index}] is not a matrix ({error}).") from error
    if matrix.ndim != 2 or matrix.size == 0 or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"thetas[{index}] must be a 2-D matrix of real numbers, but has shape "
            f"{matrix.shape} and dtype {matrix.dtype}. {_LAYOUT}"
        )
    if not np.isfinite(matrix).all():
        raise ValueError(f"thetas[{index}] contains NaN or infinity.")
    return matrix


def _chains(shapes: list[tuple[int, ...]], n_features: int | None) -> bool:
    first = shapes[0][1] > 1 if n_features is None else shapes[0][1] == n_features + 1
    return first and all(b[1] == a[0] + 1 for a, b in pairwise(shapes))


def _explain(shapes: list[tuple[int, ...]], n_features: int | None) -> str:
    """Name the simplest mistake whose mending would make the shapes chain."""
    everything = list(range(len(shapes)))
    mistakes: dict[str, Callable[[int, int], tuple[int, int]]] = {
        "transposed": lambda rows, columns: (columns, rows),
        "missing the bias column": lambda rows, columns: (rows, columns + 1),
    }
    findings = []
    for which in [everything, *([index] for index in everything)]:
        for mistake, mend in mistakes.items():
            mended = [mend(*s) if i in which else s for i, s in enumerate(shapes)]
            if _chains(mended, n_features):
                findings.append(
                    ", and ".join(
                        f"thetas[{i}] has shape {shapes[i]} and seems {mistake}: "
                        f"expected {mended[i]}"
                        for i in which
                    )
                )
    if findings:
        return "; or ".join(dict.fromkeys(findings)) + "."
    inputs = [n_features or max(shapes[0][1] - 1, 1), *(rows for rows, _ in shapes)]
    i = next(i for i in everything if shapes[i][1] != inputs[i] + 1)
    source = (
        f"the {inputs[i]} units of thetas[{i - 1}]" if i else f"X's {inputs[0]} features"
    )
    return (
        f"thetas[{i}] has shape {shapes[i]} and does not chain with {source}: expected "
        f"{(shapes[i][0], inputs[i] + 1)}."
    )
