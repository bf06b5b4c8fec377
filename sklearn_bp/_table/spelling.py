"""What text turns out to hold: dates, numbers, missing values, or respelt levels."""

import datetime
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

from .column import Column, Level
from .frame import from_objects

_MISSING = {"", "?", "-", "na", "n/a", "<na>", "nan", "nat", "none", "null"}
# Punctuation counts as words, and so does each character of scripts that have no spaces.
WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]|\w+|\S")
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


def is_missing_text(level: Level) -> bool:
    """Tell whether this is missing, or how a file would spell that."""
    return level is None or str(level).strip().lower() in _MISSING


def read_dates(column: Column, name: str | int) -> Column:
    """Read text in ISO 8601, and raise a ValueError for any other."""

    def read(level: Level) -> datetime.datetime | None:
        if is_missing_text(level):
            return None
        if _ISO.fullmatch(text := str(level).strip()):
            with suppress(ValueError):
                is_month = len(text) == len("2024-12")
                return datetime.datetime.fromisoformat(f"{text}-01" if is_month else text)
        raise ValueError(
            f"Column {name!r} must hold dates, but {text[:40]!r} is no date in ISO 8601, "
            "such as '2024-12-31'. Convert it, for example with pandas.to_datetime. If "
            "the values are codes, name the column in categorical_features when you fit."
        )

    levels, codes, _ = column.levels()
    return from_objects(list(map(read, levels)), name).take(codes)


def loosely(level: Level) -> str:
    """Return what is left of a level without its case, padding, type and last digits."""
    if is_missing_text(level):
        return ""
    text = " ".join(unicodedata.normalize("NFKC", str(level)).casefold().split())
    with suppress(ArithmeticError, ValueError):
        number = Decimal(text)
        return str(number.normalize()) if number % 1 == 0 else f"{float(number):.6g}"
    return text
