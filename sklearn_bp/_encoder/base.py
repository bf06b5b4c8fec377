"""What the other parts may ask of an encoding."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from .._network.arrays import Array

# What an encoding keeps of a column, with one entry or row per sample: positions, indices
# of levels, or a text's terms. Each encoding reads only its own.
Located: TypeAlias = Any


class Features(NamedTuple):
    """The centred features that a network is trained on, as a map of some slots."""

    of_slots: Array  # (n_slots, n_features)
    covariance: Array  # (n_features, n_features)


class Basis(NamedTuple):
    """From which rows an encoding learns, and how much of them it may keep."""

    counted: Array  # (n_rows,) whether each has any weight
    n_bins: int  # for numbers
    least_rows: int = 2  # that share a level or a word
    n_levels: int = 64  # that get a slot of their own
    is_monotonic: bool = False  # whether predictions must keep the column's order


@dataclass(frozen=True, eq=False)
class Encoding(ABC):
    """Turns one aspect of one column into slots. Its fields are its stored form."""

    column: int
    aspect: str  # a key of `ASPECTS`

    name: ClassVar[str]  # under which it is stored
    by_name: ClassVar[dict[str, type["Encoding"]]] = {}

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            cls.by_name[cls.name] = cls

    @classmethod
    @abstractmethod
    def learn(cls, column: int, aspect: str, values: Any, basis: Basis) -> Self | None:
        """Look at the counted rows, and return None if they need no such encoding."""

    @property
    @abstractmethod
    def width(self) -> int:
        """How many slots it takes."""

    @abstractmethod
    def locate(self, values: Any) -> Located:
        """Return what is kept of the values, with one entry or row per sample."""

    def doubt(self, values: Any, located: Located) -> str | None:
        """Say what is suspect about new rows, in words that follow the column's name."""
        return None

    def is_valid(self) -> bool:
        """Tell whether fields that were loaded agree with each other."""
        return True


class Unsupervised(Encoding):
    """Is learned from X alone, and shares each row between two neighbouring slots.

    The last slot takes what is unknown. `locate` gives positions: 2.25 puts three
    quarters in slot 2 and the rest in slot 3.
    """

    @abstractmethod
    def feature_map(self, share: Array, covariance: Array, ramps: bool) -> Array:
        """Return a row of features per slot, given the slots' means and covariance."""

    def features(self, positions: Array, ramps: Iterable[bool]) -> Iterator[Features]:
        """Yield the features for each of `ramps`, centred on rows at these positions."""
        square = self._mean_square(positions)
        share = square.sum(axis=0)
        covariance = square - np.outer(share, share)
        for has_ramps in ramps:
            values = self.feature_map(share, covariance, has_ramps)
            values = values - share @ values
            if not share[-1]:
                values[-1] = 0  # what training never saw counts as the average
            # Rounded, since a change of units moves the last bits.
            values = values.astype(np.float32).astype(float)
            yield Features(values, values.T @ covariance @ values)

    def _mean_square(self, positions: Array) -> Array:
        """Return the mean of s·sᵀ over the rows' slots s, which is tridiagonal."""
        below = positions.astype(np.intp)
        share = positions.astype(float) - below

        def mean(values: Array) -> Array:
            return np.bincount(below, values, self.width) / len(positions)

        beside = np.diag(mean(share * (1 - share))[:-1], 1)
        diagonal = mean((1 - share) ** 2) + np.roll(mean(share**2), 1)
        return np.asarray(np.diag(diagonal) + beside + beside.T)


class Supervised(Encoding):
    """Fills each of its slots with a score that it learns from y, anew in every fold."""

    takes_logs: ClassVar[bool] = False  # whether it learns from ln y, if effects multiply

    @abstractmethod
    def fit(
        self, located: Located, y: Array, sample_weight: Array, parts: Array
    ) -> tuple[Self, Array]:
        """Return the fitted encoding, and each row's scores from the other `parts` alone.

        y has one column per sample. A row's own target must not be in its scores, or a
        network would only read it back.
        """

    @abstractmethod
    def scores(self, located: Located) -> Array:
        """Return a row of `width` scores for each new row."""
