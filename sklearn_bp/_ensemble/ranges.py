"""Quantiles: the mean, plus a multiple of the error that such a row can expect."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._encoder.encoder import Encoded, Encoder
from .._encoder.knots import Knots
from .._inputs.columns import Column
from .._network.arrays import Array
from .._network.heads import Poisson
from .._network.stack import Stack
from .averaging import average
from .trend import Trend


class Ranges(NamedTuple):
    """Small networks that predict an error's size, and the chance that it is positive.

    They see the histograms and the predicted mean. The chance tells the error's skew.
    """

    levels: Array
    knots: Array  # of the predicted mean
    stacks: list[Stack]
    multiples: Array  # of the size, for each level: an intercept, and a slope in the chance
    growth: Trend | None  # of the size, as a row lies further in the future

    def __call__(self, encoder: Encoder, rows: Encoded, mean: Array, floor: Array) -> Array:
        """Return a column for each level, given the predicted means as one column."""
        wider = self.widened(encoder)
        size, chance = average(
            wider, self.stacks, Poisson(), with_mean(encoder, wider, rows, mean)
        ).T
        if self.growth:
            size *= 1 + self.growth.reach(rows.times)
        intercept, slope = self.multiples
        values = mean + size[:, np.newaxis] * (
            intercept + np.outer(chance.clip(max=1), slope)
        )
        order = np.argsort(self.levels)
        values[:, order] = np.maximum.accumulate(values[:, order], axis=1)
        return np.asarray(values.clip(min=floor.round()))

    def widened(self, encoder: Encoder) -> Encoder:
        """Return the networks' encoder, given that of the ensemble."""
        return widen(encoder, Knots(0, "value", self.knots, []))

    def to_plain(self) -> dict[str, Any]:
        """Return it in built-in types and arrays, which is how it is stored."""
        stacks = [stack._asdict() for stack in self.stacks]
        return self._asdict() | {
            "stacks": stacks,
            "growth": self.growth and self.growth._asdict(),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        """Undo `to_plain`."""
        stacks = [Stack(**stack) for stack in plain["stacks"]]
        growth = plain["growth"] and Trend(**plain["growth"])
        return cls(plain["levels"], plain["knots"], stacks, plain["multiples"], growth)


def widen(encoder: Encoder, of_mean: Knots) -> Encoder:
    """Return the histograms, with that of the mean last, and without that of the time.

    One period's errors say nothing of the next one's.
    """
    kept = [e for place, e in enumerate(encoder.histograms) if place != encoder.clock]
    return replace(encoder, time_column=None, histograms=[*kept, of_mean], supervised=[])


def with_mean(encoder: Encoder, wider: Encoder, rows: Encoded, mean: Array) -> Encoded:
    """Return rows of `encoder` as the `wider` one takes them."""
    kept = np.delete(rows.positions, [] if encoder.clock is None else encoder.clock, axis=1)
    located = wider.histograms[-1].locate(Column("numbers", mean[:, 0]))
    positions = np.column_stack([kept, located.astype(np.float32)])
    return Encoded(positions, rows.scores[:, :0], rows.times)
