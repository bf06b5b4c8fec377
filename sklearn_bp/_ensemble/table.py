"""The encoded training table, and its folds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from .._encoder.base import Features
from .._encoder.encoder import Encoded, Encoder, side_by_side
from .._encoder.schema import CYCLE_OF
from .._network.arrays import Array, Matrix
from .._network.heads import ClassHead
from .._rows.base import Block, enough_for_rare_classes
from .targets import Targets
from .trend import Trend, damping, extend

_ROWS_PER_BLOCK = 4096
# The search sees this many rows of a fold, to train on and to judge by, if no class is
# rare.
_MAX_SEARCHED, _MAX_HELD_OUT = 16_000, 20_000


class Fold(NamedTuple):
    """Row numbers, and the seed of the fold's networks."""

    train: Array
    sample: Array  # of the training rows: those on which the search runs
    test: Array
    spare: Array  # further test rows, by which nothing is judged
    seed: int


class OpenFold(NamedTuple):
    """What all the members of a fold share, once its supervised encodings are fitted."""

    rows: Array
    scores: Array  # of those rows, cross-fitted
    features: list[Features]  # of the scores
    held_out: list[Matrix]  # slots; under a trend, also those of the rows moved back
    seed: int
    muted: list[int]  # histograms of a cycle that the rows do not span

    def take(self, rows: Array | slice) -> "OpenFold":
        """Return it with only some of its training rows."""
        return self._replace(rows=self.rows[rows], scores=self.scores[rows])


@dataclass(frozen=True)
class Table:
    """All that training a member needs of the rows, in any fold."""

    encoder: Encoder  # of the histograms alone
    positions: Array
    times: Array
    targets: Targets
    features: dict[bool, list[Features]]  # by whether they have ramps

    @classmethod
    def of(
        cls, encoder: Encoder, positions: Array, times: Array, targets: Targets, ramps: bool
    ) -> Self:
        """Work out the features from the rows that count, with `ramps` too if asked."""
        counted, wanted = targets.sample_weight > 0, {False, ramps}
        pairs = zip(encoder.histograms, positions.T, strict=True)
        found = zip(*(e.features(own[counted], wanted) for e, own in pairs), strict=True)
        features = dict(zip(wanted, map(list, found), strict=True))
        bare = replace(encoder, supervised=[])
        return cls(bare, np.ascontiguousarray(positions), times, targets, features)

    def blocks(self, fold: OpenFold) -> list[Block]:
        """Return the slots and targets of the fold's training rows."""
        count = -(-len(fold.rows) // _ROWS_PER_BLOCK)
        count += count > 1 and count % 2  # an odd block would idle a thread
        blocks = []
        for start, stop in pairwise(len(fold.rows) * i // count for i in range(count + 1)):
            rows = fold.rows[start:stop]
            X = self.encoder.slots(
                Encoded(self.positions[rows], fold.scores[start:stop], self.times[rows])
            )
            targets = self.targets.take(rows)
            y, s = targets.y(), targets.sample_weight.astype(np.float32)
            y = y.astype(np.float32) if y.dtype.kind == "f" else y
            blocks.append(Block(X, y, None if (s == 1).all() else s, np.empty))
        return blocks


class Folds(list[Fold]):
    """The folds of a table. Each set of rows has its supervised encodings fitted once."""

    def __init__(
        self,
        folds: Iterable[Fold],
        table: Table,
        encoder: Encoder,
        located: list[Any],
        parts: Array,
        n_copies: float = 1,
    ) -> None:
        super().__init__(folds)
        self.table, self._encoder, self._located = table, encoder, located
        self.parts = parts  # a cut of the rows that keeps groups together
        self.n_copies = n_copies  # how often the average row occurs
        self.held_out = np.concatenate([fold.test for fold in self])
        self.is_sampled = any(len(fold.sample) < len(fold.train) for fold in self)
        self.tested = table.targets.take(self.held_out)
        self.reach: Any = None  # of the trend, in each held-out row
        if encoder.clock is not None:
            reaches = [self.trend(f.sample).reach(table.times[f.test]) for f in self]
            self.reach = np.concatenate(reaches)
        self._opened: dict[tuple[int, int], tuple[Encoder, OpenFold]] = {}

    def trend(self, rows: Array | None = None) -> Trend:
        """Return the undamped trend of a fit on `rows`, or on all that count."""
        rows = self.table.targets.sample_weight > 0 if rows is None else rows
        return Trend.of(self._encoder, self.table.times[rows])

    def forecast(self, expected: Array) -> tuple[Array, float]:
        """Return the held-out rows' predictions, and the best share of any trend in them.

        `expected` has a prediction for each item of `OpenFold.held_out`.
        """
        if self.reach is None:
            return expected[0], 0.0
        now, then = expected
        starts = np.cumsum([0, *(len(fold.test) for fold in self[:-1])])
        share = damping(self.tested, now, then, self.reach, starts)
        return extend(self.tested.head, now, then, share * self.reach), share

    def open(self, index: int, all_rows: bool) -> OpenFold:
        """Return a fold, with all its training rows or with their sample."""
        return self._open(index, all_rows)[1]

    def encoder(self, index: int, all_rows: bool) -> Encoder:
        """Return the encoder that was fitted on those rows."""
        return self._open(index, all_rows)[0]

    def encode(self, encoder: Encoder, rows: Array, seen: Any = slice(0)) -> Encoded:
        """Return some of the table's rows as if they were new to a fit on those `seen`."""
        positions, times = self.table.positions[rows], self.table.times[rows]
        if encoder.clock is not None and np.isfinite(known := self.table.times[seen]).any():
            # A fit on those alone would have no knots beyond them, and be flat there.
            last, place = seen[np.nanargmax(known)], encoder.clock
            positions[times > self.table.times[last], place] = self.table.positions[
                last, place
            ]
        located = self._located[: len(encoder.supervised)]
        return encoder.scored(positions, (x[rows] for x in located), times)

    def fit(self, rows: Array, test: Array, seed: int) -> tuple[Encoder, OpenFold]:
        """Fit the supervised encodings on any `rows`."""
        targets = self.table.targets.take(rows)
        encoder, scores = self._encoder.fit(
            (x[rows] for x in self._located),
            targets.few(),
            targets.sample_weight,
            self.parts[rows],
        )
        held_out = [self.encode(encoder, test, rows)]
        if encoder.clock is not None:
            held_out.append(self.trend(rows).moved_back(encoder, held_out[0]))
        return encoder, OpenFold(
            rows,
            side_by_side(scores, len(rows)),
            [Features(np.eye(v.shape[1]), v.T @ v / len(v)) for v in scores],
            list(map(encoder.slots, held_out)),
            seed,
            self._unspanned(rows),
        )

    def _unspanned(self, rows: Array) -> list[int]:
        times, encoder = self.table.times[rows], self._encoder
        span = np.fmax.reduce(times) - np.fmin.reduce(times)
        return [
            place
            for place, e in enumerate(encoder.histograms)
            if e.column == encoder.time_column and span < CYCLE_OF.get(e.aspect, 0)
        ]

    def _open(self, index: int, all_rows: bool) -> tuple[Encoder, OpenFold]:
        train, sample, test, _, seed = self[index]
        rows = train if all_rows else sample
        if (key := (index, len(rows))) not in self._opened:
            self._opened[key] = self.fit(rows, test, seed)
        return self._opened[key]


def make_folds(
    splits: Iterable[tuple[Array, Array]], targets: Targets, rng: np.random.Generator
) -> list[Fold]:
    """Shuffle each split's rows that count, and sample them if they are many."""
    counted, enough = targets.sample_weight > 0, 0
    if isinstance(targets.head, ClassHead):
        enough = int(enough_for_rare_classes(np.bincount(targets.values[counted])))
    folds = []
    for split in splits:
        train, test = (rng.permutation(rows[counted[rows]]) for rows in split)
        if len(train) and len(test):
            sample = train[: max(_MAX_SEARCHED, enough)]
            test, spare = np.split(test, [max(_MAX_HELD_OUT, enough)])
            folds.append(Fold(train, sample, test, spare, int(rng.integers(2**31))))
    if not folds:
        raise ValueError(
            "No fold has both training and test rows with a weight above zero. Check "
            "cv and sample_weight."
        )
    return folds
