"""Dates and times, as seconds since 1970 on the column's own clock."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..._network.arrays import Array
from ..column import Column, Name
from ..times import stamps_as_dates
from ..zones import changes_of, offsets_at
from .base import Cells, Reader, Warn
from .date_spellings import Moment, parse_moment

_SUMMER_TIME = 3600  # seconds
# Seconds since 1970 lie within these for the years 1973 to 5138, and so do thousandths of
# milliseconds, and so on.
_LEAST_EPOCH, _MOST_EPOCH = 1e8, 1e11


@dataclass(frozen=True)
class Dates(Reader):
    """Knows which part of 01/02/2024 comes first, and in which zone the calendar lies."""

    name = "dates"
    first: str = ""  # "day", "month" or "year"; empty if no cell in `fit` had to tell
    zone: str = ""  # such as "Europe/Rome" or "UTC"; empty if it has no name
    # Without a name: the offsets from UTC that the times had, in seconds.
    offsets: list[float] = field(default_factory=list)

    @classmethod
    def learn(cls, column: Column, name: Name, warn: Warn) -> tuple[Self, Column] | None:
        """Return the reader and the column as read, or None if it holds no dates."""
        reader = cls()
        if column.kind != "dates":
            cells = Cells(column)
            if not cells.seem(parse_moment):
                return None
            moments = [parse_moment(level) for level in cells.levels]
            if not cells.are_mostly(np.array([moment is not None for moment in moments])):
                return None
            reader = cls(_which_comes_first(moments, cells, name))
            column = reader._from_moments(moments, cells, name, warn)
        if column.zone:
            reader = replace(reader, zone=column.zone)
        elif column.offsets is not None:
            offsets = np.unique(column.offsets[~np.isnan(column.offsets)]).tolist()
            reader = (
                replace(reader, zone="UTC")
                if offsets == [0]
                else replace(reader, offsets=offsets)
            )
        return reader, reader.read(column, name, warn)

    def read(self, column: Column, name: Name, warn: Warn) -> Column:
        if column.kind == "numbers":
            column = stamps_as_dates(column) or _from_epoch(column) or column
        if column.is_text or column.kind == "numbers":
            cells = Cells(column)
            moments = [parse_moment(level) for level in cells.levels]
            column = self._from_moments(moments, cells, name, warn)
        elif column.kind not in ("dates", "gaps"):
            self.refuse(column, name)
        if column.offsets is None:  # a time without a zone is in the zone of `fit`
            return column
        is_zoned, utc = ~np.isnan(column.offsets), column.numbers()
        offsets = np.where(is_zoned, self._offsets_of(column, name), 0)
        return Column("dates", utc + offsets, exact=column.exact)

    def changes(self) -> tuple[Array, Array]:
        """Return what takes UTC to the column's clock, in the form of `changes_of`."""
        if self.zone:
            return changes_of(self.zone)
        return np.empty(0), np.array(self.offsets if len(self.offsets) == 1 else [0.0])

    def _offsets_of(self, column: Column, name: Name) -> Array:
        """Return how far the clock of `fit` is ahead of UTC at each of the times."""
        assert column.offsets is not None
        if self.zone and self.zone != column.zone:
            return offsets_at(self.zone, column.numbers())
        if not self.offsets:
            return column.offsets
        # Without the zone's name, a time keeps its own clock if that may be the same one.
        # UTC is not, since JSON and databases convert to it.
        own = column.offsets
        distances = abs(own[:, np.newaxis] - self.offsets).min(axis=1)
        is_foreign = distances > np.where(own == 0, 0, _SUMMER_TIME)
        if len(self.offsets) > 2 or not is_foreign.any():  # then they are of many places
            return own
        if len(self.offsets) == 1:
            return np.where(is_foreign, self.offsets[0], own)
        raise ValueError(
            f"Column {name!r} has times in another zone than in fit, where they had "
            "offsets but no named zone to convert to. Give them with their local offset, "
            "or fit on a column that has a time zone."
        )

    def _from_moments(
        self, moments: list[Moment | None], cells: Cells, name: Name, warn: Warn
    ) -> Column:
        seconds, offsets = np.full((2, len(moments)), np.nan)
        for code, moment in enumerate(moments):
            if moment is None:
                continue
            readings = moment.readings
            if not self.first and len(set(readings.values())) > 1:
                raise _ambiguous(name, cells.levels[code])
            if self.first and "" not in readings:
                seconds[code] = readings.get(self.first, math.nan)
            else:
                seconds[code] = next(iter(readings.values()))
            if moment.offset is not None:
                offsets[code] = moment.offset
        utc = cells.spread(seconds - np.nan_to_num(offsets), "dates", name, warn)
        return Column(
            "dates", utc, offsets=None if np.isnan(offsets).all() else offsets[cells.codes]
        )


def _which_comes_first(moments: list[Moment | None], cells: Cells, name: Name) -> str:
    """Return the order in which most cells are dates, or raise if that decides nothing."""
    votes: Counter[str] = Counter()
    for moment, count in zip(moments, cells.counts, strict=True):
        if moment and "" not in moment.readings:
            votes.update(dict.fromkeys(moment.readings, count))
    if not votes:
        return ""
    (first, most), *others = votes.most_common()
    fits = [bool(m and m.readings.keys() & {"", first}) for m in moments]
    if (
        not cells.are_mostly(np.array(fits))
        or len(cells.levels) - sum(fits) > len(fits) / 10 + 3
    ):
        raise ValueError(
            f"Column {name!r} has some dates with the day first and some with the month "
            "first. Write them in one way."
        )
    is_tied = others and others[0][1] == most
    return "" if is_tied else first  # "" raises at the first cell that has two meanings


def _ambiguous(name: Name, level: object) -> ValueError:
    return ValueError(
        f"Column {name!r} holds dates such as {level!r}, and does not show whether the "
        "day or the month comes first. Convert it, as with pandas.to_datetime(…, "
        "dayfirst=True). If the values are codes, name the column in "
        "categorical_features."
    )


def _from_epoch(column: Column) -> Column | None:
    """Read a count of seconds since 1970 in UTC, or of a finer unit, as JSON has them."""
    values = column.numbers()
    if (abs(values) < _LEAST_EPOCH).any() or np.isinf(values).any():
        return None
    while np.fmax.reduce(abs(values)) >= _MOST_EPOCH:
        values = values / 1000
    return Column("dates", values, offsets=np.zeros(len(values)))
