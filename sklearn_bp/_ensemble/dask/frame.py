"""A raw table on Dask's workers, in pieces that hold X, y and the weights together."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np
import pandas as pd  # type: ignore[import-untyped]
from dask.delayed import Delayed
from numpy.typing import ArrayLike

from ..._inputs.dask import measure_all, read_targets
from ..._inputs.data import Task
from ..._network.arrays import Array
from ..._rows.dask import group_borders, large_graphs
from ..._table.frame import Frame

_T = TypeVar("_T")


class Piece(NamedTuple):
    """The same rows of all three."""

    X: Any  # still raw: a pandas frame, or an array
    y: Any  # as the task reads it
    sample_weight: Array


class DaskFrame:
    """Delayed pieces, each within one partition of X and one group of rows."""

    def __init__(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None, task: Task
    ) -> None:
        given = measure_all(X, y, sample_weight, task)
        self.task = task
        self.shape: tuple[int, int] = given[0].n_rows, X.shape[1]
        # The first and last rows of what a worker keeps together, and the pieces' borders.
        self.groups = group_borders(*self.shape)
        self.cuts = np.union1d(given[0].borders, self.groups)
        read = dask.delayed(partial(_read_piece, task))
        self.pieces: list[Delayed] = [
            read(*(data.between(*rows) for data in given)) for rows in pairwise(self.cuts)
        ]

    def map(
        self, function: Callable[..., object], *others: Iterable[object]
    ) -> list[Delayed]:
        """Return a delayed `function` of each piece, and of its item of the `others`."""
        return list(map(dask.delayed(function), self.pieces, *others))

    def compute(self, function: Callable[..., _T], *others: Iterable[object]) -> list[_T]:
        """Compute what `map` returns."""
        with large_graphs():
            return list(dask.compute(*self.map(function, *others)))

    def apply(self, function: Callable[[Frame], Array]) -> Array:
        """Return `function` of all the rows of X, in this process."""
        return np.concatenate(self.compute(partial(_of_frame, function)))

    def measure(
        self, measure: Callable[..., _T], predict: Callable[[Frame], Array]
    ) -> list[_T]:
        """Return `measure` of each piece's predictions, y and weights."""
        return self.compute(partial(_measure, measure, predict))

    def gather(self, columns: list[int]) -> Piece:
        """Return some columns of all the rows, in this process."""
        return join(self.compute(partial(_of_columns, columns)))


def join(pieces: Sequence[Piece]) -> Piece:
    """Return the rows of several pieces as one."""
    y = np.concatenate([piece.y for piece in pieces])
    sample_weight = np.concatenate([piece.sample_weight for piece in pieces])
    parts = [piece.X for piece in pieces if len(piece.X)] or [pieces[0].X]
    if isinstance(parts[0], np.ndarray):
        return Piece(np.concatenate(parts), y, sample_weight)
    # Categories that differ between partitions would not stay categories.
    coded = {name for part in parts for name in part.select_dtypes("category")}
    plain = [part.astype(dict.fromkeys(coded, object)) for part in parts]
    X = pd.concat(plain, ignore_index=True).astype(dict.fromkeys(coded, "category"))
    return Piece(X, y, sample_weight)


# The rest runs on the workers.


def _read_piece(task: Task, X: list[Any], *others: list[Any]) -> Piece:
    y, s = read_targets(task, *others)
    return Piece(X[0], y, np.ones(Frame(X[0]).shape[0]) if s is None else s)


def _of_frame(function: Callable[[Frame], Array], piece: Piece) -> Array:
    return function(Frame(piece.X))


def _measure(
    measure: Callable[..., _T], predict: Callable[[Frame], Array], piece: Piece
) -> _T:
    return measure(predict(Frame(piece.X)), piece.y, piece.sample_weight)


def _of_columns(columns: list[int], piece: Piece) -> Piece:
    return piece._replace(X=piece.X.take(columns, axis=1))
