"""Free text: its words, and telling it from a category."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..column import Column, Factor, Level, Name
from ..identifiers import is_nearly_unique
from .base import Reader, Warn
from .levels import merged, tidied

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese
_CHARACTERS_PER_WORD = 2.5  # in those
_ROWS_FOR_DRIFT = 5000
_LOOKED_AT = 1000  # levels, of which each one's first 200 characters
# The mean number of words from which a column is prose, and that for a column whose values
# are nearly unique. Names of towns or jobs have few words, and recur.
_WORDS_IN_PROSE, _WORDS_IN_TITLES = 4, 2.5
_LEAST_LONE, _LEAST_LONE_SHARE = 10, 0.1  # rows whose value never recurs
_MANY_SENTENCES = 64  # are too many to be a list to pick from, however often they recur


@cache
def word_pattern() -> re.Pattern[str]:
    """Return what matches a word, a mark of punctuation, or one unspaced character."""
    # To Python a combining mark is no part of a word, though Hindi's vowels are such marks.
    characters = map(chr, range(0x300, 0x20000))
    marks = "".join(c for c in characters if unicodedata.category(c).startswith("M"))
    mark = rf"(?:(?![\x00-\u02ff])[{marks}])"  # Latin text skips the long list
    return re.compile(rf"[{_UNSPACED}]{mark}*|(?:[^\W{_UNSPACED}]+{mark}*)+|\S")


@dataclass(frozen=True)
class FreeText(Reader):
    """Reads text without its case and padding."""

    name = "text"

    def read(self, column: Column, name: Name, warn: Warn) -> Column:
        if column.kind in ("dates", "durations"):
            self.refuse(column, name)
        levels, codes, _ = column.levels()
        texts = [_plain_text(level) for level in levels]
        return Column("text", merged(Factor(texts, codes), texts))

    def for_drift(self, column: Column) -> Column:
        """Return each text's distinct words as rows, and missing values in proportion."""
        levels, codes, _ = column.levels()
        texts = [levels[code] for code in codes[:: 1 + len(codes) // _ROWS_FOR_DRIFT]]
        index: dict[Level, int] = {None: 0}
        words = [
            index.setdefault(word, len(index))
            for text in texts
            if text is not None
            for word in dict.fromkeys(word_pattern().findall(str(text)))
        ]
        n_missing = texts.count(None)
        if words:
            n_missing = round(n_missing * len(words) / (len(texts) - n_missing))
        return Column("text", Factor(list(index), np.array(words + [0] * n_missing)))


def _plain_text(level: Level) -> Level:
    if level is None:
        return None
    if (
        isinstance(level, float) and level.is_integer()
    ):  # as "42" comes back from a CSV file
        level = int(level)
    return tidied(str(level)).casefold() or None


def is_prose(column: Column) -> bool:
    """Tell whether the column's words say more than its whole values do."""
    levels, codes, _ = column.levels()
    texts = [level[:200] for level in levels[:_LOOKED_AT] if isinstance(level, str)]
    counts = np.bincount(codes, minlength=len(levels))[[v is not None for v in levels]]
    n_lone = np.count_nonzero(counts == 1)
    is_varied = n_lone >= max(_LEAST_LONE, _LEAST_LONE_SHARE * counts.sum())
    if not texts or not (is_varied or len(counts) > _MANY_SENTENCES):
        return False
    if len({re.sub(r"\b\d+\b", "", text) for text in texts}) == 1:
        return False  # as "Sent to customer no. 17" is an ID
    n_words = np.mean([_count_words(text) for text in texts])
    if not is_varied:
        return bool(n_words >= _WORDS_IN_PROSE + 1)
    return bool(
        n_words >= (_WORDS_IN_TITLES if is_nearly_unique(column) else _WORDS_IN_PROSE)
    )


def _count_words(text: str) -> float:
    spaced, n_unspaced = re.subn(f"[{_UNSPACED}]", " ", text)
    n_spaced = sum(any(map(str.isalpha, word)) for word in spaced.split())
    return n_spaced + n_unspaced / _CHARACTERS_PER_WORD
