"""A time zone's offsets from UTC, as a table that numpy and ONNX can both look up."""

import datetime
import re
from bisect import bisect_left
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from .._network.arrays import Array
from .times import DAY, YEAR

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_FIRST, _LAST = int(-70 * YEAR), int(130 * YEAR)  # the years 1900 and 2100


@cache
def name_of(zone: str) -> str:
    """Return the IANA name in any library's text for a zone, or "" if it has none."""
    name = re.sub(r"^tzfile\('(.*zoneinfo/)?|'\)$|^dateutil/", "", zone)
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return ""
    return name


@cache
def changes_of(zone: str) -> tuple[Array, Array]:
    """Return when the clocks change, and the offsets before, between and after."""
    info = ZoneInfo(zone)

    def offset(seconds: int) -> float:
        local = (_EPOCH + datetime.timedelta(seconds=seconds)).astimezone(info)
        return (local.utcoffset() or datetime.timedelta()).total_seconds()

    instants, offsets = [], [offset(_FIRST)]
    for start in range(_FIRST, _LAST, 7 * DAY):
        week = range(start, start + 7 * DAY + 1)
        if offset(week[-1]) != offsets[-1]:
            change = week[bisect_left(week, True, key=lambda t: offset(t) != offsets[-1])]
            instants.append(change)
            offsets.append(offset(week[-1]))
    return np.array(instants, float), np.array(offsets)


def offsets_at(zone: str, utc: Array) -> Array:
    """Return how many seconds the zone's clocks are ahead of UTC at these instants."""
    instants, offsets = changes_of(zone)
    return np.asarray(offsets[np.searchsorted(instants, utc, side="right")])
