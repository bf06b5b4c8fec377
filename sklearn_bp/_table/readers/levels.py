"""Categories, whose levels are the same whatever their padding, form, type or case."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from ..column import Column, Factor, Level, Name
from .base import Reader, Warn

_NUMBER = re.compile(r"-?\d{1,30}(\.\d{1,30})?", re.ASCII)
_PADDED_NUMBER = re.compile(r"-?0\d.*|.*\.\d*[1-9]0+", re.ASCII)
_FLAGS = {"true": 1, "false": 0}
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\ufeff"))


def tidied(text: str) -> str:
    """Return text in one Unicode form, without padding, and with single spaces."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return " ".join(text.split())


@dataclass(frozen=True)
class Categories(Reader):
    """Gives each level a key, by which it is matched. It keeps its commonest spelling."""

    name = "categories"
    kind: str = "text"  # of the column in `fit`
    short_code: int = 1  # text of up to this length keeps its case, as "a" and "A" do
    keeps_zeros: bool = False  # whether "07" differs from "7", and "1.10" from "1.1"

    @property
    def gives(self) -> str:
        return self.kind

    @classmethod
    def learn(cls, column: Column) -> Self:
        """Find which differences of spelling mean something in this column."""
        texts = [tidied(v) for v in column.levels().levels if isinstance(v, str)]
        spellings = defaultdict(set)
        for text in filter(_NUMBER.fullmatch, texts):
            spellings[_number(text)].add(re.sub(r"\.0+$", "", text))
        return cls(
            column.kind,
            short_code=2 if max(map(len, texts), default=0) <= 2 else 1,
            keeps_zeros=any(len(alike) > 1 for alike in spellings.values()),
        )

    def read(self, column: Column, name: Name, warn: Warn) -> Column:
        kinds = {column.kind, self.kind}
        if kinds & {"dates", "durations"} and len(kinds - {"gaps"}) > 1:
            self.refuse(column, name)
        levels, codes, _ = column.levels()
        if len(levels) > 1:
            levels, codes, _ = merged(Factor(levels, codes), list(map(self.key, levels)))
        return Column(column.kind, Factor(levels, codes), key=self.key)

    def key(self, level: Level) -> Level:
        """Return what all the spellings of one level have in common."""
        if isinstance(level, str):
            return _key_of_text(level, self.short_code, self.keeps_zeros)
        if isinstance(level, float) and level % 1 and abs(level) < 2**24:
            single = np.float32(level)
            return float(str(single)) if float(single) == level else level  # 0.1 in float32
        return level


def merged(factor: Factor, keys: list[Level]) -> Factor:
    """Join the levels that have one key, under their commonest spelling."""
    if len(set(keys)) == len(keys) and keys.count(None) == factor.levels.count(None):
        return factor
    counts = np.bincount(factor.codes, minlength=len(keys))
    places: dict[Level, int] = {}
    levels: list[Level] = []
    for code in np.argsort(-counts, kind="stable").tolist():
        if places.setdefault(keys[code], len(levels)) == len(levels):
            levels.append(None if keys[code] is None else factor.levels[code])
    return Factor(levels, np.array([places[key] for key in keys])[factor.codes])


@lru_cache(maxsize=1024)
def _key_of_text(level: str, short_code: int, keeps_zeros: bool) -> Level:
    text = tidied(level)
    if _NUMBER.fullmatch(text) and not (keeps_zeros and _PADDED_NUMBER.fullmatch(text)):
        return _number(text)  # as it would come back from a CSV file
    if len(text) <= short_code:
        return text or None
    return _FLAGS.get(text.casefold(), text.casefold())


def _number(text: str) -> float:
    whole, _, fraction = text.partition(".")
    return float(text) if fraction.strip("0") else int(whole)
