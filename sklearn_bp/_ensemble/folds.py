"""The folds of an encoded table, and the sample of each that a search sees."""

from dataclasses import dataclass

import numpy as np

from .._encoder.encoder import Encoder
from .._network.arrays import Array, Sparse
from .._network.heads import ClassHead
from .._rows.base import enough_for_rare_classes
from .encoded import EncodedTable, TableRows
from .splitting import Fold
from .targets import Targets

# The search sees this many rows of a fold, to train on and to judge by, if no class is
# rare.
_MAX_SEARCHED, _MAX_HELD_OUT = 16_000, 20_000


@dataclass(frozen=True, kw_only=True)
class SampledFold:
    """A fold's row numbers. In a small table the sample is all of `train`."""

    train: Array
    sample: Array  # of the training rows: those on which the search runs
    test: Array  # by which the members are judged
    spare: Array  # further test rows, used only for `cv_predictions_`
    seed: int


@dataclass(frozen=True)
class FittedFold:
    """A fold once its supervised encodings are fitted."""

    encoder: Encoder
    rows: TableRows
    test_slots: Sparse  # (n_test_rows, n_slots)


def sample_folds(folds: list[Fold], targets: Targets) -> list[SampledFold]:
    """Limit the rows that the search trains on and judges by."""
    for_rare = 0
    if isinstance(targets.head, ClassHead):
        for_rare = int(
            enough_for_rare_classes(np.bincount(targets.values[targets.counted]))
        )
    n_searched, n_held_out = max(_MAX_SEARCHED, for_rare), max(_MAX_HELD_OUT, for_rare)
    return [
        SampledFold(
            train=fold.train,
            sample=fold.train[:n_searched],
            test=fold.test[:n_held_out],
            spare=fold.test[n_held_out:],
            seed=fold.seed,
        )
        for fold in folds
    ]


class CrossValidation:
    """A table and its folds. Each set of rows has its supervised encodings fitted once."""

    def __init__(self, table: EncodedTable, folds: list[SampledFold]) -> None:
        self.table = table
        self.folds = folds
        # The test rows, fold after fold, and their targets.
        self.held_out = np.concatenate([fold.test for fold in folds])
        self.tested = table.targets.take(self.held_out)
        self._fitted: dict[tuple[int, int], FittedFold] = {}

    @property
    def is_sampled(self) -> bool:
        """Whether the search sees only some of the training rows."""
        return any(len(fold.sample) < len(fold.train) for fold in self.folds)

    @property
    def trains_on_every_row(self) -> bool:
        """Whether each row is in some training fold. In time order the last are in none."""
        is_left = self.table.targets.counted
        for fold in self.folds:
            is_left[fold.train] = False
        return not is_left.any()

    def fitted(self, index: int, *, all_rows: bool) -> FittedFold:
        """Return a fold, fitted on all its training rows or on their sample."""
        fold = self.folds[index]
        train = fold.train if all_rows else fold.sample
        key = index, len(train)
        if key not in self._fitted:
            encoder, rows = self.table.fit_encoder(train)
            test_slots = encoder.slots(self.table.encode(encoder, fold.test))
            self._fitted[key] = FittedFold(encoder, rows, test_slots)
        return self._fitted[key]
