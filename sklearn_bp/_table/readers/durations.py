"""Durations and times of day, in seconds."""

import math
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..column import Column, Level, Name
from ..times import DAY, YEAR
from .base import Cells, Reader, Warn

_SECONDS = {
    "ms|millisecond": 1e-3,
    "s|sec|second": 1,
    "m|min|minute": 60,
    "h|hr|hour": 3600,
    "d|day": DAY,
    "w|wk|week": 7 * DAY,
    "mo|month": YEAR / 12,
    "y|yr|year": YEAR,
}
_UNITS = {name: seconds for names, seconds in _SECONDS.items() for name in names.split("|")}
_FEW_HOURS = 2
_TERM = re.compile(r"(-?\d+(?:\.\d+)?) ?([a-z]+),? ?(?:and )?")
_CLOCK = re.compile(
    r"([-+]?)(\d+)[:h]([0-5]\d(?:\.\d+)?)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?$"
)
_ISO = re.compile(r"(-?)p((?:-?[\d.]+[wd])*)(?:t((?:[\d.]+[hms])+))?")


@dataclass(frozen=True)
class Durations(Reader):
    """Reads "14:30", "2:30 pm", "1 days 02:00:00", "1h 30m" and ISO 8601's "PT90M"."""

    name = "durations"
    has_minutes_first: bool = False  # whether 59:30 is minutes and seconds

    @classmethod
    def learn(cls, column: Column) -> Self | None:
        """Return the reader for text that holds durations, or else None."""
        cells, reader = Cells(column), cls()
        if not cells.seem(reader.parse):
            return None
        if not cells.are_mostly(
            np.array([reader.parse(v) is not None for v in cells.levels])
        ):
            return None
        # As in a race's results, where 59:30 comes before 1:00:10.
        clocks = [found for v in cells.levels if (found := _CLOCK.match(str(v).strip()))]
        hours = [int(clock[2]) for clock in clocks if clock[4]]
        shorts = [int(clock[2]) for clock in clocks if not clock[4] and not clock[5]]
        most = max(shorts, default=0)
        return cls(bool(hours) and (most > 24 or max(hours) <= _FEW_HOURS < most))

    def read(self, column: Column, name: Name, warn: Warn) -> Column:
        if column.is_text:
            cells = Cells(column)
            parsed = (self.parse(level) for level in cells.levels)
            values = [math.nan if seconds is None else seconds for seconds in parsed]
            return Column("durations", cells.spread(values, "durations", name, warn))
        if column.kind not in ("durations", "gaps"):
            self.refuse(column, name)  # plain numbers do not say their unit
        return column

    def parse(self, level: Level) -> float | None:
        """Return one cell's seconds."""
        if not isinstance(level, str) or not 0 < len(level) <= 60:
            return None
        text = level.strip().lower()
        if iso := _ISO.fullmatch(text):
            seconds = _sum_of_terms(iso[2] + (iso[3] or ""))
            return -seconds if seconds and iso[1] else seconds
        clock = _CLOCK.search(text)
        if not clock:
            # Without a space, "12D" is more often a seat than twelve days.
            return None if re.fullmatch(r"\d+[A-Z]", level.strip()) else _sum_of_terms(text)
        days = _sum_of_terms(text[: clock.start()]) if clock.start() else 0
        sign, hours, minutes, given_seconds, half = clock.groups()
        if days is None:
            return None
        whole_hours = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
        seconds = 3600 * whole_hours + 60 * float(minutes) + float(given_seconds or 0)
        if (self.has_minutes_first or "." in minutes) and not given_seconds:
            seconds /= 60
        return days - seconds if sign == "-" else days + seconds


def _sum_of_terms(text: str) -> float | None:
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text):
        return None
    total, has_years = 0.0, terms[0][1].startswith("y")
    for count, unit in terms:
        unit = "mo" if has_years and unit == "m" else unit
        seconds = _UNITS.get(unit) or _UNITS.get(unit.removesuffix("s"))
        if seconds is None:
            return None
        total += abs(float(count)) * seconds
    return -total if text.startswith("-") else total
