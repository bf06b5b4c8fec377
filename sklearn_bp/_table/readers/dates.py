"""Dates and times, as seconds since 1970 on the column's own clock."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..._network.arrays import Array
from ..column import Column, Name
from ..times import DAY, YEAR, stamps_as_dates
from ..zones import changes_of, offsets_at
from .base import Cells, Reader, Warn
from .date_spellings import Moment, is_long_stamp, parse_moment

_SUMMER_TIME = 3600  # seconds
_CENTURY = 36_525 * DAY
_MOST_EPOCH = 1e10  # seconds from 1970. A larger count is of a finer unit.
_MANY_DAYS = 20  # so many different two-digit values suggest days, not years


@dataclass(frozen=True)
class Dates(Reader):
    """Knows which part of 01/02/2024 comes first, and in which zone the calendar lies."""

    name = "dates"
    first: str = ""  # "day", "month" or "year"; empty if no cell in `fit` had to tell
    zone: str = ""  # such as "Europe/Rome" or "UTC"; empty if it has no name
    # Without a name: the offsets from UTC that the times had, in seconds.
    offsets: list[float] = field(default_factory=list)
    last_short_year: int = 2068  # a later one that has two digits is of the century before
    reaches_1970: bool = False  # where counts of seconds and of milliseconds look alike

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
            first = _which_comes_first(moments, cells, name)
            reader = cls(first, last_short_year=_last_short_year(moments, first))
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
        reader = replace(reader, reaches_1970=bool((column.numbers() < YEAR).any()))
        return reader, reader.read(column, name, warn)

    def read(self, column: Column, name: Name, warn: Warn) -> Column:
        if column.kind == "numbers":
            column = stamps_as_dates(column) or self._from_epoch(column, name) or column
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
        # Without the zone's name, a time keeps its own offset if that is within an hour of
        # one in `fit`. An offset of 0 must match exactly, since JSON and databases convert
        # to UTC.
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

    def _from_epoch(self, column: Column, name: Name) -> Column | None:
        """Read counts of seconds since 1970 in UTC, or of a finer unit, as in JSON."""
        values = column.numbers()
        if np.isinf(values).any() or is_long_stamp(f"{np.fmax.reduce(values):.0f}"):
            return None
        is_small = abs(values) < _MOST_EPOCH
        if self.reaches_1970:  # then only whole days in milliseconds are beyond doubt
            if (values[is_small] % (1000 * DAY)).any():
                self.refuse(column, name)
            values = np.where(is_small, values / 1000, values)
        elif (values < YEAR).any():
            return None
        while (is_fine := abs(values) >= _MOST_EPOCH).any():
            values = np.where(is_fine, values / 1000, values)
        return Column("dates", values, offsets=np.zeros(len(values)))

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
            if (
                moment.has_short_year
                and seconds[code] >= (self.last_short_year - 1969) * YEAR
            ):
                seconds[code] -= _CENTURY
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
    rival = max(["day", "month"], key=votes.__getitem__)
    if votes["year"] == votes[rival]:
        votes["year"] += _vote_for_year(moments, rival, cells)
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


def _vote_for_year(moments: list[Moment | None], rival: str, cells: Cells) -> int:
    """Decide between 24/03/15 and 15/03/24: 1 for the year first, −1 against, or 0."""
    own, other = (len(_years(moments, first)) for first in ("year", rival))
    if max(own, other) >= max(_MANY_DAYS, 2 * min(own, other)):
        return 1 if own < other else -1
    # With a slash or a dot, a short year comes last unless it cannot.
    return 0 if any(re.match(r"\s*\d\d-", str(level)) for level in cells.levels) else -1


def _last_short_year(moments: list[Moment | None], first: str) -> int:
    """Return the century's pivot: the middle of the widest gap between two-digit years."""
    years = _years([m for m in moments if m and m.has_short_year], first)
    if not years:
        return Dates.last_short_year
    gaps = np.diff([*years, years[0] + 100])
    widest = int(np.argmax(gaps))
    return min(years[widest] + int(gaps[widest]) // 2, Dates.last_short_year)


def _years(moments: Iterable[Moment | None], first: str) -> list[int]:
    readings = (m.readings.get("", m.readings.get(first)) for m in moments if m)
    return sorted({1970 + int((s + DAY) // YEAR) for s in readings if s is not None})
