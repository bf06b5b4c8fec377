"""What the user should know of a column in `fit`."""

from collections.abc import Iterator, Mapping

import numpy as np

from .._inputs.features import listing
from .column import Column
from .spelling import LOOKS, WORD, is_missing_text

# A column is taken for numbers, dates or IDs if this share of its values looks like them.
_MOSTLY = 0.8
_LOOKED_AT = 1000  # levels
# Prose has at least so many words in a value, and so many rows whose values never recur.
_WORDS_IN_PROSE, _LONE_ROWS, _LONE_SHARE = 3, 10, 0.1

_CONVERT = "or, if they are codes, name them in categorical_features."
_MESSAGES = {
    "prose": "The values in {} look like free text, but were read as categories, so their "
    "words are not used. Name them in text_features, or pass text_features='auto'.",
    "ids": "The text in {} differs in every row, or nearly, like an ID. A value that does "
    "not recur was dropped. Drop the column or, if it is free text, use text_features.",
    "numbers": "The values in {} look like numbers stored as text, so their order is lost. "
    f"Convert them to numbers {_CONVERT}",
    "dates": "The values in {} look like dates stored as text, but not all in ISO 8601, "
    f"so their order is lost. Convert them to dates {_CONVERT}",
    "digits": "The values in {} differ only in digits that float64 cannot hold. Subtract "
    f"the smallest from them {_CONVERT}",
    "strays": "A few times in {} lie far from all the others, like typing errors or "
    "placeholders, so they were read as missing. Correct them, or leave them empty.",
}


def find_fault_in_text(column: Column, meant_as_levels: bool) -> str | None:
    """Say why this text makes a poor category, if it does."""
    levels, codes, _ = column.levels()
    counts = np.bincount(codes)[[level is not None for level in levels]]
    spelt = [
        str(level)[:200] for level in levels[:_LOOKED_AT] if not is_missing_text(level)
    ]
    if len(spelt) <= 2:
        return None
    if not meant_as_levels:
        for kind, pattern in LOOKS.items():
            if np.mean([bool(pattern.fullmatch(text)) for text in spelt]) >= _MOSTLY:
                return kind
    lone = np.count_nonzero(counts == 1)
    n_words = np.mean([sum(w[0].isalpha() for w in WORD.findall(t)) for t in spelt])
    is_varied = lone >= max(_LONE_ROWS, _LONE_SHARE * counts.sum())
    if n_words >= _WORDS_IN_PROSE and is_varied:
        return "prose"
    is_id = lone == counts.sum() or (is_varied and lone >= _MOSTLY * len(counts))
    return "ids" if is_id and lone >= counts.sum() / 2 else None


def has_too_many_digits(column: Column) -> bool:
    """Tell whether most of the column's distinct values are the same as floats."""
    exact = column.values if column.exact is None else column.exact
    if isinstance(exact, np.ndarray) and (exact.itemsize < 8 or exact.dtype.kind == "f"):
        return False
    exact = (
        exact[:_LOOKED_AT] if isinstance(exact, np.ndarray) else exact.codes[:_LOOKED_AT]
    )
    return 2 * len(np.unique(column.numbers()[:_LOOKED_AT])) <= len(np.unique(exact))


def word_faults(faults: Mapping[str, list[str | int]]) -> Iterator[str]:
    """Yield a warning for each fault, given the names of the columns that have it."""
    for fault, names in faults.items():
        noun = "columns" if len(names) > 1 else "column"
        yield _MESSAGES[fault].format(f"{noun} {listing(names)}")
