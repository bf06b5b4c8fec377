"""What text turns out to hold: dates, numbers, gaps, or known levels in another form."""

import datetime
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Any

from .columns import Column, from_objects

_GAPS = {"", "?", "-", "na", "n/a", "<na>", "nan", "nat", "none", "null"}
_LETTERS = r"[^\W\d]{3,10}\.?"
LOOKS = {
    "dates": re.compile(
        rf"""\s*({_LETTERS},?\ )?(                          # a weekday
        \d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}
        | \d{{1,4}}(st|nd|rd|th|\.)?[-/\ ]{_LETTERS}[-/\ ,]+\d{{2,4}}
        | {_LETTERS}[-/\ ]+\d{{1,2}}(st|nd|rd|th)?[-/\ ,]+([\d:]+\ (\w+\ )?)?\d{{2,4}}
        | (\d\d)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/\ ]?\d{{2,4}}
        | (\d\d?/|Q[1-4][-/\ ]?)(19|20)\d\d | (19|20)\d\d([-/](\d\d?|W\d\d)|[-\ ]?Q[1-4])
        | \d{{4}}[年년]\ ?\d\d?[月월].*
        )([\ T,:].{{0,30}})?""",
        re.VERBOSE | re.IGNORECASE,
    ),
    "numbers": re.compile(r"\s*[-+−]?[$€£]?(\d[\d,. ']*|\.\d+)([eE][-+]?\d+)?\s*%?\s*"),
}
_ISO = re.compile(r"(19|20)\d\d-W?\d\d|\d{4}-W?\d\d-\d.*|\d{8}T.*")


def is_gap(level: Any) -> bool:
    """Tell whether this is a gap, or how a file would spell one."""
    return level is None or str(level).strip().lower() in _GAPS


def read_dates(column: Column, name: Any) -> Column:
    """Read text in ISO 8601, and raise a ValueError for any other."""

    def read(level: Any) -> datetime.datetime | None:
        if is_gap(level):
            return None
        if _ISO.fullmatch(text := str(level).strip()):
            with suppress(ValueError):
                is_month = len(text) == len("2024-12")
                return datetime.datetime.fromisoformat(text + "-01" * is_month)
        raise ValueError(
            f"Column {name!r} must hold dates, but {text[:40]!r} is no date in ISO 8601, "
            "such as '2024-12-31'. Convert it, for example with pandas.to_datetime. If "
            "the values are codes, name the column in categorical_features when you fit."
        )

    levels, codes, _ = column.levels()
    return from_objects(list(map(read, levels)), name).take(codes)


def loosely(level: Any) -> str:
    """Return what is left of a level without its case, padding, type and last digits."""
    if is_gap(level):
        return ""
    text = " ".join(unicodedata.normalize("NFKC", str(level)).casefold().split())
    with suppress(ArithmeticError, ValueError):
        number = Decimal(text)
        return str(number.normalize()) if number % 1 == 0 else f"{float(number):.6g}"
    return text
