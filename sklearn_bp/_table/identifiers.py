"""Columns that say which row or which person it is, and nothing of y."""

import re

import numpy as np

from .._network.arrays import Array
from .column import Column, Name

# Of a column of IDs or free text, a model keeps nothing that fewer rows than this share.
LEAST_SHARED = 5

_FEW_ROWS = 20
_LOOKED_AT = 200  # levels
_PERSONAL = re.compile(
    r"""[^@\s]+@[^@\s]+\.\w+                      # an e-mail address
    | (?!(?:19|20)\d\d-\d\d-)                     # no lot code that begins with a date,
      \+?(?:\(?\d\)?[-\ .]?){9,19} | \d{3}-\d{4}  # but that of a phone, a card or a person
    | [0-9a-f]{8}-[0-9a-f-]{27} | [0-9a-f]{24,}   # a UUID or a hash
    | \d{1,3}(?:\.\d{1,3}){3}                     # an IP address
    | [a-z]{2}\d\d(?:\ ?\w{4}){3,7}\ ?\w{0,3}      # an IBAN""",
    re.VERBOSE | re.IGNORECASE,
)
_SAVED_INDEX = re.compile(r"|unnamed 0.*|index level \d|level 0|rownames|row names")
_ID_NAME = re.compile(r"(.* )?(id|idx|index|key|no|nr|num|number|row|rowid|serial|ssn)|#")
# A counter with such a name is an amount, as in a table of days or of a function's values.
_AMOUNT_NAME = re.compile(
    r".*\b(time|t|x\d*|step|period|tick|second|minute|hour|day|week|month|quarter|year|age"
    r"|trend|rank|size|count|dose|epoch|cycle)s?\b.*"
)


def is_nearly_unique(column: Column) -> bool:
    """Tell whether most values occur once, and they are most of the rows or nearly."""
    levels, codes, _ = column.levels()
    counts = np.bincount(codes, minlength=len(levels))[[v is not None for v in levels]]
    n_lone = np.count_nonzero(counts == 1)
    if n_lone == counts.sum():
        return bool(n_lone > 2)
    return bool(
        n_lone >= 10 and n_lone >= 0.6 * len(counts) and n_lone >= 0.45 * counts.sum()
    )


def is_personal(column: Column) -> bool:
    """Tell whether the values look like addresses or numbers of people."""
    texts = [v.strip() for v in column.levels().levels[:_LOOKED_AT] if isinstance(v, str)]
    if len(texts) < _FEW_ROWS:
        return False
    return sum(bool(_PERSONAL.fullmatch(text)) for text in texts) >= 0.8 * len(texts)


def is_named_as_row_number(column: Column, name: Name) -> bool:
    """Tell whether whole numbers are a saved index, or all differ and are called an ID."""
    if not isinstance(name, str):
        return False
    words = _words(name)
    is_saved_index = _SAVED_INDEX.fullmatch(words)
    if not is_saved_index and not (
        _ID_NAME.fullmatch(words) and not _AMOUNT_NAME.match(words)
    ):
        return False
    values = column.numbers()
    values = values[~np.isnan(values)]
    if not np.array_equal(values, np.floor(values)):
        return False
    distinct = np.unique(column.levels().codes)
    return bool(is_saved_index) or len(distinct) >= max(0.95 * len(values), _FEW_ROWS)


def counts_the_rows(column: Column, name: Name) -> bool:
    """Tell whether integers count up from 0 or 1, under a name that suits no amount."""
    values = column.values
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "iu":
        return False
    if len(values) < _FEW_ROWS or values[0] not in (0, 1) or not _steps_by_one(values):
        return False
    return not _AMOUNT_NAME.match(_words(str(name)))


def _steps_by_one(values: Array) -> bool:
    return bool(values[-1] - values[0] == len(values) - 1 and (np.diff(values) == 1).all())


def _words(name: str) -> str:
    """Return "customer id" for customerID, Customer_Id and the like."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_:.\- ]+", " ", name)
    return spaced.strip().lower()
