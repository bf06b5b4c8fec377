"""Quantiles: the mean, plus a multiple of the error that such a row can expect."""

from dataclasses import dataclass, replace

import numpy as np

from .._encoder.encoder import Encoded, Encoder
from .._encoder.knots import Knots
from .._network.arrays import Array
from .._network.heads import Poisson
from .._network.stack import Stack
from .._table.column import Column
from .averaging import average, can_average
from .bounds import Bounds


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantileModel:
    """Small networks that predict an error's size, and the chance that it is positive.

    They see the unsupervised encodings and the predicted mean. The chance tells the skew.
    """

    levels: Array  # (n_quantiles,)
    knots: Array  # (n_knots,) of the predicted mean
    stacks: list[Stack]
    # (2, n_quantiles) of the size: an intercept, and a slope in the chance.
    multiples: Array
    bounds: Bounds | None

    def predict(self, encoder: Encoder, rows: Encoded, mean: Array) -> Array:
        """Return (n_rows, n_quantiles), given the ensemble's (n_rows, 1) predictions."""
        wider = with_mean_as_input(encoder, self.knots)
        inputs = Encoded(add_mean(wider, rows.positions, mean), rows.scores[:, :0])
        size, chance = average(wider, self.stacks, Poisson(), inputs).T
        intercept, slope = self.multiples
        multiples = intercept + np.outer(chance.clip(max=1), slope)
        values: Array = mean + size[:, np.newaxis] * multiples
        order = np.argsort(self.levels)
        values[:, order] = np.maximum.accumulate(values[:, order], axis=1)  # none may cross
        return self.bounds(values, mean) if self.bounds else values

    def is_valid(self, encoder: Encoder) -> bool:
        """Tell whether networks that were loaded suit the ensemble's `encoder`."""
        return can_average(
            with_mean_as_input(encoder, self.knots), self.stacks, Poisson(), 2
        )


def with_mean_as_input(encoder: Encoder, knots: Array) -> Encoder:
    """Return the unsupervised encodings, and after them one of the predicted mean."""
    of_mean = Knots(0, "value", knots, [])
    return replace(encoder, unsupervised=[*encoder.unsupervised, of_mean], supervised=[])


def add_mean(wider: Encoder, positions: Array, mean: Array) -> Array:
    """Return the rows' positions under the encoder from `with_mean_as_input`."""
    located = wider.unsupervised[-1].locate(Column("numbers", mean[:, 0]))
    return np.column_stack([positions, located.astype(np.float32)])
