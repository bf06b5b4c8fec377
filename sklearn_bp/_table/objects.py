"""From numpy's arrays and Python's objects to columns."""

import datetime
import enum
import re
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from .._network.arrays import Array
from .column import Column, Factor, Level, Name
from .zones import name_of

_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


def from_array(values: Array, name: Name) -> Column:
    """Read an array of any dtype."""
    kind = values.dtype.kind
    if kind in "biuf":
        return Column("numbers", values)
    if kind in "Mm":
        return Column(
            "dates" if kind == "M" else "durations", seconds_of(values), exact=values
        )
    items = values.tolist()
    types = set(map(type, items))
    if types <= {float, np.float64} or types == {np.int64}:
        return Column("numbers", np.array(items))
    if types == {int} and max(map(abs, items)) < 2**63:
        return Column("numbers", np.array(items, np.int64))
    return from_objects(items, name)


def seconds_of(values: Array) -> Array:
    """Return dates as seconds since 1970, or durations as seconds."""
    unit, _ = np.datetime_data(values.dtype)
    unit = unit if unit in _PER_SECOND else "s"
    counts = values.astype(f"{values.dtype.kind}8[{unit}]", copy=False).astype(np.int64)
    # Split off the whole seconds, so that every unit gives the same float and none
    # overflows.
    whole, part = np.divmod(counts, _PER_SECOND.get(unit, 1))
    return np.where(np.isnat(values), np.nan, whole + part / _PER_SECOND.get(unit, 1))


def from_objects(values: Sequence[Any], name: Name) -> Column:
    """Read Python's objects, each distinct one once."""
    try:
        read = {value: _from_object(value) for value in dict.fromkeys(values)}
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} cannot be read ({error}). Each value of the X argument must "
            "be a string, a number, a date or missing."
        ) from error
    kinds = {kind for kind, _ in read.values()} - {"gaps"}
    if kinds in ({"text", "dates"}, {"text", "durations"}):  # as a spreadsheet may give
        return from_objects(
            [None if read[v][0] == "gaps" else str(v) for v in values], name
        )
    if len(kinds) > 1 and kinds != {"text", "numbers"}:
        raise TypeError(f"Column {name!r} mixes {' and '.join(sorted(kinds))}. Convert it.")
    if kinds == {"dates"}:
        return _from_dates(values)
    index: dict[Level, int] = {}
    code = {
        value: index.setdefault(level, len(index)) for value, (_, level) in read.items()
    }
    codes = np.fromiter(map(code.__getitem__, values), np.intp, len(values))
    former: dict[int, Level] = {
        code[value]: str(value) if kind == "text" else float(value)
        for value, (kind, _) in read.items()
        if (kind == "text" and type(value) is not str) or isinstance(value, Decimal)
    }
    kind = "text and numbers" if len(kinds) > 1 else next(iter(kinds), "gaps")
    return Column(kind, Factor(list(index), codes, former))


def _from_dates(values: Sequence[Any]) -> Column:
    # One by one, since the two readings of the hour that repeats in autumn compare equal.
    seconds = np.array([_from_object(value)[1] for value in values], float)
    zones = [getattr(value, "tzinfo", None) for value in values]
    if not any(zones):
        return Column("dates", seconds)
    offsets = [
        value.utcoffset().total_seconds() if zone else np.nan
        for value, zone in zip(values, zones, strict=True)
    ]
    names = {name_of(str(zone)) for zone in zones if zone}
    zone = names.pop() if len(names) == 1 else ""
    return Column("dates", seconds, offsets=np.array(offsets), zone=zone)


def _from_object(value: Any) -> tuple[str, Level]:
    if type(value) is str:
        return "text", value
    if type(value) is int:
        return "numbers", value
    if isinstance(value, enum.Enum) and isinstance(value.value, str):
        return "text", value.value
    if isinstance(value, bytes):
        return "text", value.decode(errors="backslashreplace")
    if type(value).__name__ in _MISSING_TYPES:
        return "gaps", None
    value = getattr(value, "start_time", value)  # of a period
    value = getattr(value, "asm8", value)  # pandas' own, with their nanoseconds
    if isinstance(value, np.datetime64 | np.timedelta64):
        if np.isnat(value):
            return "gaps", None
        kind = "dates" if isinstance(value, np.datetime64) else "durations"
        return kind, float(seconds_of(np.array([value]))[0])
    if value != value:
        return "gaps", None
    if isinstance(value, Real | Decimal | np.bool_):
        is_whole = isinstance(value, int | np.integer) or (
            isinstance(value, Decimal) and value.is_finite() and value == int(value)
        )
        return "numbers", int(value) if is_whole else float(value)  # type: ignore[arg-type]
    if isinstance(value, datetime.date):
        if not isinstance(value, datetime.datetime):
            value = datetime.datetime.combine(value, datetime.time())
        zoned = value if value.tzinfo else value.replace(tzinfo=datetime.UTC)
        return "dates", (zoned - _EPOCH).total_seconds()
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EPOCH, value, datetime.UTC) - _EPOCH
    if isinstance(value, datetime.timedelta):
        return "durations", value.total_seconds()
    if isinstance(value, complex | np.complexfloating):
        raise TypeError("Complex data not supported")
    if type(value).__name__ == "Interval":  # a missing value turns its ends into floats
        return "text", re.sub(r"\.0(?=[,)\]])", "", str(value))
    return "text", str(value)  # such as a UUID
