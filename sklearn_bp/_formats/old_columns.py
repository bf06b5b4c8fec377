"""Reading columns as releases 1.1 and 1.2 did, for the models that they stored."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass

from .._table.column import Column, Level, Name
from .._table.objects import from_objects
from .._table.readers.base import Reader, Warn

_MISSING = {"", "?", "-", "na", "n/a", "<na>", "nan", "nat", "none", "null"}
_ISO = re.compile(r"(19|20)\d\d-W?\d\d|\d{4}-W?\d\d-\d.*|\d{8}T.*")


@dataclass(frozen=True)
class OldColumn(Reader):
    """Levels match exactly, dates are in UTC, and only ISO 8601 is parsed."""

    name = "old"
    kind: str
    zone: str  # of dates: "naive", "zoned", or empty for UTC

    @property
    def gives(self) -> str:
        return self.kind

    def read(self, column: Column, name: Name, warn: Warn) -> Column:
        if self.kind == "dates" and column.kind == "text":
            levels, codes, _ = column.levels()
            column = from_objects([_date(level, name) for level in levels], name).take(
                codes
            )
        is_part_of_mix = self.kind == "text and numbers" and column.kind in (
            "text",
            "numbers",
        )
        if len({self.kind, column.kind} - {"gaps"}) > 1 and not is_part_of_mix:
            self.refuse(column, name)
        if column.kind == "dates":
            has_lost = self.zone == "zoned" and column.offsets is None
            has_gained = (
                self.zone == "naive"
                and column.offsets is not None
                and (abs(column.offsets) > 0).any()
            )
            if has_lost or has_gained:
                warn(
                    f"Column {name!r} has gained or lost a time zone since fit. Times "
                    "without one count as UTC, so the hours may be shifted. Give the "
                    "times as in fit."
                )
        return column


def _date(level: Level, name: Name) -> datetime.datetime | None:
    text = str(level).strip()
    if text.lower() in _MISSING:
        return None
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            is_month = len(text) == len("2024-12")
            return datetime.datetime.fromisoformat(f"{text}-01" if is_month else text)
    raise ValueError(
        f"Column {name!r} must hold dates, but {text[:40]!r} is no date in ISO 8601, such "
        "as '2024-12-31'. Convert it, or refit the model, which then reads other "
        "spellings."
    )
