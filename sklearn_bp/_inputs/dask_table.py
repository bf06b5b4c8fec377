"""A raw table on Dask's workers, and a sample from all of its partitions."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import numpy as np
import pandas as pd  # type: ignore[import-untyped]

from .._network.arrays import Array
from .._rows.dask import group_borders, large_graphs, persisted
from .classification import Classification
from .columns import Frame
from .dask import is_shuffled, measure_all, read_targets
from .data import Task
from .labels import Labels, read_labels

# So many rows are drawn, unless that makes too many values, and some more of a rare class.
_ROWS, _VALUES, _ROWS_OF_RARE = 120_000, 10**7, (30, 1000)
_HELD_OUT = 1 / 6  # of those. The others are the sample.

# The same rows of X, which is still raw, and of y and the sample weights.
Piece = tuple[Any, Any, Array]


class DaskTable:
    """Delayed pieces, each within one partition of X and one group of rows."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, task: Task) -> None:
        given = measure_all(X, y, sample_weight, task)
        self.task: Any = task
        self.n_rows = given[0].n_rows
        self.groups = group_borders(self.n_rows, X.shape[1])
        self.cuts = np.union1d(given[0].borders, self.groups)
        read = dask.delayed(partial(_read_piece, task))
        self.pieces = [
            read(*(data.between(*rows) for data in given)) for rows in pairwise(self.cuts)
        ]
        self._n_drawn = min(_ROWS, _VALUES / X.shape[1])

    def map(self, function: Callable[..., Any], *others: Any) -> list[Any]:
        """Return a delayed `function` of each piece, and of its item of the `others`."""
        return list(map(dask.delayed(function), self.pieces, *others))

    def compute(self, function: Callable[..., Any], *others: Any) -> list[Any]:
        """Compute what `map` returns."""
        with large_graphs():
            return list(dask.compute(*self.map(function, *others)))

    def sample(self, seed: Callable[[], int], cleanup: ExitStack) -> Piece:
        """Draw the sample and the `held_out` rows, each with weights that stand for all."""
        if is_shuffled(self.pieces[0]):  # or the sample's rows could not be found again
            self.pieces = cleanup.enter_context(persisted(self.pieces))
        tasks, counts, counted = zip(
            *self.compute(partial(_describe, self.task)), strict=True
        )
        self.task, strata = self.task.merge(tasks), Classification().merge(counts)
        if isinstance(self.task, Classification):
            list(self.task.cautions())  # raises if every row is a class of its own
        self.n_counted = int(sum(counted))
        self.mean_weight = self.task.m / max(self.n_counted, 1)
        n_rows, sizes = self._n_drawn, strata.totals
        n_rows *= 1 + (2 * n_rows >= self.n_rows)  # all, if a refit would add little
        least = np.clip(n_rows / len(sizes), *_ROWS_OF_RARE)
        drawn = np.maximum(n_rows / self.n_rows, least / sizes).clip(max=1)
        self.is_sampled = bool((drawn < 1).any())
        held = drawn * _HELD_OUT * (sizes > _ROWS_OF_RARE[0]) * self.is_sampled
        self.seed = seed() if self.is_sampled else 0
        draw = partial(_draw, strata.classes, np.array([0 * held, held, drawn]), self.seed)
        held_out, sampled = zip(*self.compute(draw, self.cuts), strict=True)
        (self.held, self.held_out), (self.picked, sample) = map(_join, (held_out, sampled))
        if not isinstance(self.task, Classification):  # the networks keep its units
            self.task = self.task.describe(*sample[1:])
        return sample


def _join(drawn: Any) -> tuple[Any, Piece]:
    """Return the numbers of each piece's rows, and all the rows as one piece."""
    rows, parts, y, s = zip(*drawn, strict=True)
    parts = tuple(filter(len, parts)) or parts[:1]
    if isinstance(parts[0], np.ndarray):
        return rows, (np.concatenate(parts), np.concatenate(y), np.concatenate(s))
    # Categories that differ between partitions would not stay categories.
    coded = {name for part in parts for name in part.select_dtypes("category")}
    plain = [part.astype(dict.fromkeys(coded, object)) for part in parts]
    X = pd.concat(plain, ignore_index=True).astype(dict.fromkeys(coded, "category"))
    return rows, (X, np.concatenate(y), np.concatenate(s))


# The rest runs on the workers.


def _read_piece(task: Task, X: list[Any], *others: list[Any]) -> Piece:
    y, s = read_targets(task, *others)
    return X[0], y, np.ones(Frame(X[0]).shape[0]) if s is None else s


def _strata(y: Any) -> Labels:
    """Return the classes, or else whether y is other than zero, which may be as rare."""
    if isinstance(y, Labels) and not y.multilabel:
        return y
    values = np.asarray(y)
    return read_labels(values.reshape(len(values), -1).any(axis=1))


def _describe(task: Task, piece: Piece) -> tuple[Task, Classification, Any]:
    _, y, s = piece
    return task.describe(y, s), Classification().describe(_strata(y), None), np.sum(s > 0)


def _draw(strata: Array, borders: Array, seed: int, piece: Piece, start: int) -> Any:
    """Return the rows whose random number lies between two of their stratum's `borders`."""
    (X, y, s), found = piece, []
    numbers = np.random.default_rng([seed, start]).random(len(s))
    for low, high in pairwise(borders[:, _strata(y).recode(strata).codes]):
        rows = np.flatnonzero((low <= numbers) & (numbers < high))
        weights = s[rows] / (high - low)[rows]
        found.append((rows, X.take(rows, axis=0), np.asarray(y[rows]), weights))
    return found
