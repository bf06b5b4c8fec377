"""Forecasts that were stored by release 1.2. No fit makes one.

Beyond the last training time, a row's prediction goes on along the model's own slope: that
prediction, less the one for the same row at an earlier time.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy.special import softmax

from .._encoder.encoder import Encoded
from .._ensemble.model import Ensemble
from .._network.arrays import Array
from .._network.heads import ClassHead
from .._network.heads.base import floored_log
from .._table.frame import Frame
from .._table.schema import Warn, ignore


class Trend(NamedTuple):
    """A straight line for each row, on the scale of z(L)."""

    start: float  # the time from which it goes on
    earlier: float  # the position, among the time's knots, from which it comes
    rate: float  # how often each unit of time repeats the rise between those

    def reach(self, times: Array) -> Array:
        """Return (n_rows, 1): how often each row repeats the rise."""
        ahead: Array = np.nan_to_num(times - self.start, posinf=0).clip(min=0)
        return self.rate * ahead[:, np.newaxis]


@dataclass(frozen=True, eq=False, kw_only=True)
class TrendForecast:
    """A layer around an ensemble. Its first methods are those of `Model`."""

    ensemble: Ensemble
    time_column: int
    trend: Trend | None  # of the mean
    growth: Trend | None  # of the quantiles' distance from it

    @property
    def quantile_levels(self) -> Array | None:
        return self.ensemble.quantile_levels

    def predict(self, frame: Frame, warn: Warn) -> Array:
        return self._mean(self.ensemble.encoder.encode(frame, warn), self._times(frame))

    def predict_quantiles(self, frame: Frame, warn: Warn) -> Array:
        ensemble = self.ensemble
        assert ensemble.quantiles
        rows, times = ensemble.encoder.encode(frame, warn), self._times(frame)
        mean = self._mean(rows, times)
        values = ensemble.quantiles.predict(ensemble.encoder, rows, mean)
        if self.growth:
            values += (values - mean) * self.growth.reach(times)
        return np.asarray(values.clip(min=ensemble.output.floor.round()))

    def explain(
        self, frame: Frame, background: Frame, picked: Array, warn: Warn
    ) -> NoReturn:
        self.refuse("explain")

    def refuse(self, what: str) -> NoReturn:
        """Raise for a method that such a model does not support."""
        raise ValueError(
            "This model was stored by release 1.2, whose forecasts continue a trend in "
            f"another way. It still predicts as it did. Refit it to use {what}."
        )

    def is_valid(self) -> bool:
        """Tell whether the ensemble has an encoding of the time."""
        return any(e.column == self.time_column for e in self.ensemble.encoder.unsupervised)

    def _times(self, frame: Frame) -> Array:
        return self.ensemble.encoder.schema.read(frame, self.time_column, ignore).numbers()

    def _mean(self, rows: Encoded, times: Array) -> Array:
        ensemble, head = self.ensemble, self.ensemble.output.head
        now = ensemble.predict_rows(rows)
        if not self.trend:
            return now
        columns = [encoding.column for encoding in ensemble.encoder.unsupervised]
        positions = rows.positions.copy()
        positions[:, columns.index(self.time_column)] = self.trend.earlier
        then = ensemble.predict_rows(Encoded(positions, rows.scores))
        reach = self.trend.reach(times)
        if isinstance(head, ClassHead):
            logs = floored_log(now)
            later = softmax(logs + reach * (logs - floored_log(then)), axis=1)
        elif head.has_log_link:
            later = now * head.expected(reach * (floored_log(now) - floored_log(then)))
        else:
            later = now + reach * (now - then)
        return np.where(reach > 0, later.clip(min=ensemble.output.floor), now)


def split_off_trend(ensemble: dict[str, Any]) -> dict[str, Any] | None:
    """Upgrade a stored ensemble from version 3, in place, and return its forecast."""
    time_column, trend = ensemble.pop("time_column"), ensemble.pop("trend")
    ranges, growth = ensemble["ranges"], None
    if ranges:
        growth = ranges.pop("growth")
        # Its networks did not see the time's slots. Now they do, with weights of zero.
        start = 0
        for encoding in ensemble["encodings"]:
            width = len(encoding.get("knots", encoding.get("levels", []))) + 1
            if encoding["column"] == time_column:
                ranges["stacks"] = [
                    stack | {"first": np.insert(stack["first"], [start] * width, 0, axis=0)}
                    for stack in ranges["stacks"]
                ]
                break
            start += width
    if not trend and not growth:
        return None
    return {"type": "trend", "time_column": time_column, "trend": trend, "growth": growth}
