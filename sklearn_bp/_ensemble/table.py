"""The encoded training table, and the rows of its folds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from .._network.arrays import Array, Matrix
from .._network.heads import Head
from .._rows.base import Block
from .encoder import MAX_BINS, Variable, learn_variable, to_slots
from .features import Features, make_features
from .target_means import MAX_OUTPUTS, TargetMeans, target_means

_ROWS_PER_BLOCK = 4096
# Few rows, or very many variables, get fewer bins.
_ROWS_PER_BIN, _BINS_IN_ALL = 4, 40_000


class Fold(NamedTuple):
    """Row numbers, and the seed of the fold's networks."""

    train: Array
    sample: Array  # of the training rows: those on which the search runs
    test: Array
    seed: int


@dataclass
class Table:
    """The rows as positions among their variables' knots and levels."""

    variables: list[Variable]
    positions: Array  # a column per variable
    targets: Array
    sample_weight: Array  # with a mean of 1
    parts: Array  # a random cut of the rows that keeps groups together, for cross-fitting
    head: Head
    n_outputs: int
    features: dict[bool, list[Features]]  # without and with ramps

    def target_means(self, rows: Array) -> Iterator[TargetMeans]:
        """Encode each variable of many levels by the targets of `rows`."""
        for index, variable in enumerate(self.variables):
            if variable.has_many_levels:
                yield target_means(
                    self.positions[rows, index].astype(int),
                    len(variable.levels),
                    self._few_targets(rows),
                    self.sample_weight[rows],
                    self.parts[rows],
                )

    def open_fold(
        self, fold: Fold, rows: Array, ramps: bool
    ) -> tuple[list[Block], Matrix, list[Features]]:
        """Return blocks of the slots of `rows`, the held-out slots, and their features."""
        means = list(self.target_means(rows))
        cross_fitted = np.hstack(
            [np.empty((len(rows), 0)), *(m.cross_fitted for m in means)]
        )
        count = -(-len(rows) // _ROWS_PER_BLOCK)
        count += count > 1 and count % 2  # an odd block would idle a thread
        blocks = []
        for start, stop in pairwise(len(rows) * i // count for i in range(count + 1)):
            which = rows[start:stop]
            X = to_slots(self.variables, self.positions[which], cross_fitted[start:stop])
            y = self.head.targets(self.targets[which], self.n_outputs)
            y = y.astype(np.float32) if y.dtype.kind == "f" else y
            s = self.sample_weight[which].astype(np.float32)
            blocks.append(Block(X, y, None if (s == 1).all() else s, np.empty))
        held_out = encode(
            self.variables, self.positions[fold.test], [m.table for m in means]
        )
        extra = [
            Features(np.eye(v.shape[1]), v.T @ v / len(v))
            for v in (m.cross_fitted for m in means)
        ]
        return blocks, held_out, self.features[ramps] + extra

    def _few_targets(self, rows: Array) -> Array:
        """Return y or, for many outputs, a few fixed random mixtures of them."""
        targets = self.targets[rows]
        if self.n_outputs <= MAX_OUTPUTS:
            return self.head.targets(targets, self.n_outputs)
        mix = np.random.default_rng(0).standard_normal((self.n_outputs, MAX_OUTPUTS))
        return np.transpose(mix[targets] if targets.ndim == 1 else targets @ mix)


def encode(variables: list[Variable], positions: Array, tables: list[Array]) -> Matrix:
    """Return the slots of new rows, given the `tables` of target means."""
    many = [index for index, variable in enumerate(variables) if variable.has_many_levels]
    means = [t[positions[:, i].astype(int)] for i, t in zip(many, tables, strict=True)]
    return to_slots(variables, positions, np.hstack([positions[:, :0], *means]))


def learn_encoding(
    columns: Iterable[tuple[int, str, Any]], n_columns: int, counted: Array
) -> tuple[list[Variable], Array, dict[bool, list[Features]]]:
    """Return the variables that vary in the `counted` rows, positions and features."""
    most = min(counted.sum() // _ROWS_PER_BIN, _BINS_IN_ALL // n_columns)
    n_bins = int(np.clip(most, 2, MAX_BINS))
    variables: list[Variable] = []
    positions = []
    features: dict[bool, list[Features]] = {False: [], True: []}
    # A table with nothing to learn from gets one constant, and gives a constant model.
    constant = 0, "levels", [None] * len(counted)
    for item in chain(columns, [constant]):
        variable = learn_variable(*item, counted, n_bins)
        located = variable.locate(item[2]).astype(np.float32)
        if np.ptp(located[counted]) or (item is constant and not variables):
            if item is constant:
                variable = variable._replace(levels=[])
            variables.append(variable)
            positions.append(located)
            square = _mean_square(variable, located[counted])
            for ramps, family in features.items():
                family.append(make_features(variable, square, ramps))
    return variables, np.column_stack(positions), features


def _mean_square(variable: Variable, positions: Array) -> Array:
    """Return the mean of s·sᵀ over the rows' slots s, which is tridiagonal."""
    n = variable.n_slots
    share, below = np.modf(np.minimum(positions, n - 1, dtype=float))

    def mean(values: Array) -> Array:
        return np.bincount(below.astype(int), values, n) / len(positions)

    beside = np.diag(mean(share * (1 - share))[:-1], 1)
    diagonal = mean((1 - share) ** 2) + np.roll(mean(share**2), 1)
    return np.asarray(np.diag(diagonal) + beside + beside.T)
