"""Parsing one date, in the usual spellings."""

import datetime
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from ..column import Level
from ..times import DAY

_EPOCH = datetime.datetime(1970, 1, 1)
# fromisoformat takes any character for the T, and so would read 2024-01-15-01 as 1 o'clock.
_ISO = re.compile(r"(\d{4}-\d\d-\d\d|\d{4}-W\d\d(-\d)?)([T ]\d\d:.*)?|\d{8}T\d.*")
_DIGIT = re.compile(r"\d")
_TIME = re.compile(
    r"""(?:^|[t\ ,]|\ at\ |(?<=\d{4}):)\ *(?P<hour>\d\d?)
    (?::(?P<minute>[0-5]\d)|(?=\ ?[ap]m))
    (?::(?P<second>[0-5]\d(?:\.\d+)?))?
    \ ?(?:(?P<half>[ap])\.?m\b\.?)?
    \ ?(?P<zone>[a-z]{1,5}\b)?\ ?(?P<offset>[-+](?:\d\d:?\d\d|\d\d?))?""",
    re.VERBOSE,
)
_OFFSET_ALONE = re.compile(r"(?<=\d)(?P<offset>[-+]\d\d:\d\d|z)$")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_MONTH_NAME = re.compile(
    r"(jan)(?:uary)?|(feb)(?:ruary)?|(mar)(?:ch)?|(apr)(?:il)?|(may)|(jun)e?|(jul)y?"
    r"|(aug)(?:ust)?|(sep)(?:tember|t)?|(oct)(?:ober)?|(nov)(?:ember)?|(dec)(?:ember)?"
)
_QUARTER = re.compile(
    r"(?P<year>\d{4})[- ]?q(?P<q>[1-4])|q(?P<q2>[1-4])[-/ ]?(?P<year2>\d{4})"
)
# strptime's formats, once every separator is a space. The key says which comes first, where
# the digits do not.
_FORMATS = {
    "": ["%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"],
    "day": ["%d %m %Y", "%d %m %y"],
    "month": ["%m %d %Y", "%m %d %y"],
    "year": ["%y %m %d"],
}
_MONTH_FORMATS = ["%Y %m", "%m %Y", "%b %Y", "%Y %b"]


class Moment(NamedTuple):
    """What a cell may mean."""

    # Seconds since 1970 on the clock as written, by which part comes first: "day", "month"
    # or "year", or "" if the spelling leaves no choice.
    readings: dict[str, float]
    offset: float | None  # of that clock from UTC, in seconds
    has_short_year: bool = False  # which is read as 1969 to 2068


def is_long_stamp(text: str) -> bool:
    """Tell whether this is of the form 20241231235959."""
    return len(text) == 14 and text.isdigit() and text.startswith(("19", "20"))


def parse_moment(level: Level) -> Moment | None:
    """Return the readings of a date, with any time of day."""
    text = str(
        int(level) if isinstance(level, float) and level.is_integer() else level
    ).strip()
    if not 6 <= len(text) <= 60 or not _DIGIT.search(text):
        return None
    if is_long_stamp(text):
        text = f"{text[:8]}T{text[8:]}"
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.datetime.fromisoformat(text)
            seconds = (moment.replace(tzinfo=None) - _EPOCH).total_seconds()
            offset = moment.utcoffset()
            return Moment({"": seconds}, None if offset is None else offset.total_seconds())

    text, seconds, zone = " ".join(text.lower().split()), 0.0, None
    if found := _TIME.search(text):
        hour = int(found["hour"])
        if hour > 24:
            return None
        if found["half"]:
            hour = hour % 12 + 12 * (found["half"] == "p")
        seconds = 3600 * hour + 60 * int(found["minute"] or 0) + float(found["second"] or 0)
        zone = found["offset"] or found["zone"]
    elif found := _OFFSET_ALONE.search(text):
        zone = found["offset"]
    if found:
        text = f"{text[: found.start()]} {text[found.end() :]}".strip()
    days = _parse_day(text)
    if not days:
        return None
    return Moment(
        {first: DAY * day + seconds for first, day in days.items()},
        _offset(zone),
        not re.search(r"\d{4}", text),
    )


def _offset(zone: str | None) -> float | None:
    if zone in ("z", "utc", "gmt"):
        return 0
    if zone is None or zone[0] not in "+-":
        return None  # a name such as CST stands for several zones
    digits = zone[1:].replace(":", "")
    seconds = 3600 * int(digits[:2]) + 60 * int(digits[2:] or 0)
    return -seconds if zone[0] == "-" else seconds


@lru_cache(maxsize=4096)  # many times share a day
def _parse_day(text: str) -> dict[str, int]:
    """Return the days since 1970, by which part comes first."""
    if quarter := _QUARTER.fullmatch(text):
        month = 3 * int(quarter["q"] or quarter["q2"]) - 2
        text = f"{quarter['year'] or quarter['year2']}-{month}"
    if re.fullmatch(r"(19|20)\d{6}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    plain = re.sub(r"(?<=\d)(st|nd|rd|th)\b( of)?", "", _WEEKDAY.sub("", text))
    plain = _MONTH_NAME.sub(lambda name: f" {name[name.lastindex or 0]} ", plain)
    parts = re.sub(r"[-/., 年月日년월일]+", " ", plain).split()

    formats = _FORMATS
    if len(parts) == 2 and "." not in text:  # 2024.05 is a number
        is_excels = re.fullmatch(r"[a-z]{3}-\d\d", text)  # Jan-24
        formats = {"": ["%b %y"] if is_excels else _MONTH_FORMATS}
    elif len(parts) != 3:
        return {}
    days = {}
    for first, choices in formats.items():
        for choice in choices:
            with suppress(ValueError):
                date = datetime.datetime.strptime(" ".join(parts), choice)
                if len(parts) == 3 or 1900 <= date.year < 2100:  # or it is a part's number
                    days[first] = (date - _EPOCH).days
                    break
    return {"": days[""]} if "" in days else days
