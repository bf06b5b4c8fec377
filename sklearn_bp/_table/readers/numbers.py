"""Numbers, also as text with separators, a currency or a unit."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..._inputs.features import listing
from ..column import Column, Level, Name
from .base import Cells, Reader, Warn

_CURRENCY = (
    r"(?:US|CA|AU|NZ|HK|[ACRS])?[$€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK"
    r"|PLN|BRL|MXN|ZAR|Rs\.?|kr\.?|Rp"
)
_NUMBER = re.compile(
    rf"""(?P<sign>[-+−–(])?\ ?(?P<currency>{_CURRENCY})?\ ?(?P<second_sign>[-−(])?
    (?P<digits>\d(?:[\d.,'’\ ]*\d)?\.?|[.,]\d+)(?P<exponent>[eE][-+]?\d+)?(?:[.,]-)?
    \ ?(?P<unit>{_CURRENCY}|[%‰]|°?[^\W\d_]{{1,12}}(?:[./\ ][^\W\d_]{{1,6}})?[23.]?|°)?
    (?:/[a-z]{{1,6}})?(?P<last_sign>[-)])?""",
    re.VERBOSE,
)
# By the decimal mark. Groups have three digits or, as in India, two before the last.
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}([{other}'’ ])(?:\d{{2,3}}\1)*\d{{3}})(?:[{mark}]\d*)?"
    )
    for mark, other in [(".", ","), (",", ".")]
}
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "-inf": -math.inf}
_CODE = re.compile(r"0\d+|\+\d[\d ]{8,}|\d{16,}")  # postcodes, phones and cards
_CODE_SHARE = 0.05  # of the values, unless all have one length
_ACCOUNTING_ZERO = re.compile(rf"(?:{_CURRENCY}) *-|- *(?:{_CURRENCY})")
_SCALES = ("%", "‰", "k", "m", "bn")  # beside which a bare number is on another scale
_MEASURE = re.compile(
    rf"{_CURRENCY}|%|[kmc]?[mgl]|lb|oz|mi|ft|in|[kmgt]b|k|bn|°[cf]", re.IGNORECASE
)
_MANY_VALUES, _FEW_BARE = 20, 3


class _Written(NamedTuple):
    """A number's text, taken apart."""

    digits: str  # with any separators
    scale: str  # a format string that adds the sign and the exponent to the digits
    unit: str


@dataclass(frozen=True)
class Numbers(Reader):
    """Reads "1.234,50 €" as 1234.5, once it has learned the column's marks and unit."""

    name = "numbers"
    decimal_mark: str = ""  # empty if not known. Then each cell must show its own.
    unit: str = ""

    @classmethod
    def learn(cls, column: Column) -> Self | None:
        """Return the reader for text that holds numbers, or else None."""
        cells = Cells(column)
        if not cells.seem(lambda level: _take_apart(level) or _plain(level)):
            return None
        if _are_codes([level.strip() for level in cells.levels if isinstance(level, str)]):
            return None
        written = [_take_apart(level) for level in cells.levels]
        units: Counter[str] = Counter()
        for parts, count in zip(written, cells.counts, strict=True):
            if parts and parts.digits.strip("0.,"):  # a zero often goes without its unit
                units[parts.unit] += count
        unit = max(units, key=units.__getitem__, default="")
        if unit in _SCALES and units[""]:
            return None

        marks = [".", ",", ""]
        if _dots_group_thousands([parts.digits for parts in written if parts], unit):
            marks = [",", ".", ""]
        readers = [cls(mark, unit) for mark in marks]
        parsed = [~np.isnan([r.parse(level) for level in cells.levels]) for r in readers]
        best = int(np.argmax([cells.counts[is_parsed].sum() for is_parsed in parsed]))
        return readers[best] if cells.are_mostly(parsed[best]) else None

    def read(self, column: Column, name: Name, warn: Warn) -> Column:
        if column.is_text:
            cells = Cells(column)
            values = [self.parse(level) for level in cells.levels]
            return Column("numbers", cells.spread(values, "numbers", name, warn))
        if column.kind not in ("numbers", "gaps"):
            self.refuse(column, name)
        if self.unit in ("%", "‰") and column.kind == "numbers":
            raise ValueError(
                f"Column {name!r} held text such as '5{self.unit}' in fit, and now plain "
                "numbers, which may or may not be fractions. Write them as in fit."
            )
        return column

    def takes_every_unit(self, column: Column) -> bool:
        """Tell whether no cell has another unit, as "1 month" has beside "18 days"."""
        written = map(_take_apart, column.levels().levels) if self.unit else []
        return all(parts.unit in ("", self.unit) for parts in written if parts)

    def parse(self, level: Level) -> float:
        """Return one cell's number, or NaN."""
        parts = _take_apart(level)
        if parts is None:
            plain = _plain(level)
            return math.nan if plain is None else plain
        is_money = not self.unit and re.fullmatch(_CURRENCY, parts.unit)
        if parts.unit and parts.unit != self.unit and not is_money:
            return math.nan
        marks = [mark for mark, digits in _DIGITS.items() if digits.fullmatch(parts.digits)]
        if self.decimal_mark:
            marks = [mark for mark in marks if mark == self.decimal_mark]
        elif len(marks) == 2 and "," in parts.digits:
            return math.nan  # 1,200 is a thousand times more in one country than in another
        if not marks:
            return math.nan
        plain_digits = re.sub(rf"[^\d{marks[0]}]", "", parts.digits).replace(",", ".")
        return float(parts.scale.format(plain_digits))


def refuse_mixed_units(column: Column, name: Name) -> None:
    """Raise for amounts in several units, which would otherwise be taken for codes."""
    cells = Cells(column)
    if len(cells.levels) < _MANY_VALUES or not cells.seem(_take_apart):
        return
    written = [_take_apart(level) for level in cells.levels]
    units = sorted({parts.unit for parts in written if parts})
    is_parsed = np.array([parts is not None for parts in written])
    if (
        len(units) > 1
        and cells.are_mostly(is_parsed)
        and all(map(_MEASURE.fullmatch, filter(None, units)))
    ):
        raise ValueError(
            f"Column {name!r} holds numbers in several units: {listing(units)}. Convert "
            "them to one or, if they are codes, name the column in categorical_features."
        )


def _are_codes(texts: list[str]) -> bool:
    codes = list(filter(_CODE.fullmatch, texts))
    lengths = {len(text) for text in texts if text.isdigit()}
    return len(codes) > _CODE_SHARE * len(texts) or (bool(codes) and len(lengths) == 1)


def _plain(level: Level) -> float | None:
    if isinstance(level, str):
        if _ACCOUNTING_ZERO.fullmatch(level.strip()):
            return 0.0
        return _WORDS.get(level.strip().lower())
    return None if level is None else float(level)


def _take_apart(level: Level) -> _Written | None:
    if not isinstance(level, str) or len(level) > 60:
        return None
    found = _NUMBER.fullmatch(unicodedata.normalize("NFKC", level).strip())
    if not found:
        return None
    signs = {found["sign"], found["second_sign"], found["last_sign"]} - {None, "+"}
    if ("(" in signs) != (")" in signs):
        return None
    unit = found["unit"] or ""
    if not re.fullmatch(_CURRENCY, unit):  # "1 Year" and "2 years" have one unit
        unit = re.sub(r"(?<=..)s$", "", unit.lower().rstrip("."))
    scale = ("-{}" if signs else "{}") + (found["exponent"] or "")
    return _Written(found["digits"], scale, (found["currency"] or "") + unit)


def _dots_group_thousands(digits: list[str], unit: str) -> bool:
    """Tell whether dots group thousands, as in 1.200 beside 950."""
    dotted = [text for text in digits if "." in text]
    bare = [text for text in digits if text.isdigit()]
    return (
        len(dotted) >= _MANY_VALUES / 2
        and all(re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", text) for text in dotted)
        and max(map(len, bare), default=0) <= 3
        and (len(bare) >= _FEW_BARE or unit == "€")
    )
