"""Columns that say which row or which person it is, and nothing of y."""

import re

import numpy as np

from .column import Column, Name

# Of a column of IDs or free text, a model keeps nothing that fewer rows than this share.
LEAST_SHARED = 5

_FEW_ROWS = 20
_LOOKED_AT = 200  # levels
_PERSONAL = re.compile(
    r""".*\w@[\w-]+\.\w.*                         # an e-mail address
    | (?!(?:19|20)\d\d-\d\d-)                     # no lot code that begins with a date,
      \+?(?:\(?\d\)?[-/\ .]?){9,19} | \d{3}-\d{4} # but a number of a phone or a card
    | [0-9a-f]{8}-[0-9a-f-]{27} | [0-9a-f]{24,}   # a UUID or a hash
    | \d{1,3}(?:\.\d{1,3}){3}                     # an IP address
    | [a-z]{2}\d\d(?:\ ?\w{4}){3,7}\ ?\w{0,3}     # an IBAN""",
    re.VERBOSE | re.IGNORECASE,
)
_PERSON_ID = re.compile(
    r"(customer|cust|user|client|patient|member|employee|person|student|account|passport)"
    r" ?(id|key|no|nr|number|name)|(first|last|full|sur) ?name"
)
_CONTACT = re.compile(r"(.* )?(e ?mail|(tele)?phone|mobile|tel|ssn|iban)( number| no)?")
_LEAST_CONTACT = 10**6  # as a number; a smaller one is a flag or a count
_SAVED_INDEX = re.compile(r"|unnamed 0.*|index level \d|level 0|rownames|row names")
_ID_NAME = re.compile(
    r"(.* )?(id|idx|key|no|nr|rowid|serial)|id .*|#|index|row|num(ber)?"
    r"|(row|line|record|serial|order|invoice|case|ticket) (index|num|number)"
)
# A counter with such a name is an amount, as in a table of days or of a function's values.
_AMOUNT_NAME = re.compile(
    r".*\b(time|t|x\d*|step|period|tick|second|minute|hour|day|week|month|quarter|year|age"
    r"|trend|rank|size|count|dose|epoch|cycle)s?\b.*"
)
_YEARS = range(1600, 2100)


def is_nearly_unique(column: Column) -> bool:
    """Tell whether most values occur once, and those fill about half the rows or more."""
    levels, codes, _ = column.levels()
    counts = np.bincount(codes, minlength=len(levels))[[v is not None for v in levels]]
    n_lone = np.count_nonzero(counts == 1)
    if n_lone == counts.sum():
        return bool(n_lone > 2)
    return bool(n_lone >= max(10, 0.6 * len(counts), 0.45 * counts.sum()))


def is_personal(column: Column, name: Name) -> bool:
    """Tell by its name or its values whether text or whole numbers identify people."""
    words = _words(name)
    if column.is_text:
        levels = column.levels().levels[:_LOOKED_AT]
        texts = [level.strip()[:100] for level in levels if isinstance(level, str)]
        n_personal = sum(bool(_PERSONAL.fullmatch(text)) for text in texts)
        is_named = _PERSON_ID.fullmatch(words) or _CONTACT.fullmatch(words)
        return bool(is_named) or n_personal > len(texts) / 2
    if _CONTACT.fullmatch(words):
        return _are_whole(column) and np.nanmedian(column.numbers()) >= _LEAST_CONTACT
    return bool(_PERSON_ID.fullmatch(words)) and _are_whole(column)


def is_named_as_row_number(column: Column, name: Name) -> bool:
    """Tell whether whole numbers are a saved index, or all differ and are called an ID."""
    words = _words(name)
    if _SAVED_INDEX.fullmatch(words):
        return _are_whole(column)
    if not _ID_NAME.fullmatch(words) or _AMOUNT_NAME.match(words) or not _are_whole(column):
        return False
    n_known = np.count_nonzero(~np.isnan(column.numbers()))
    return len(np.unique(column.levels().codes)) >= max(0.95 * n_known, _FEW_ROWS)


def counts_the_rows(column: Column, name: Name) -> bool:
    """Tell whether integers rise by one in each row, under a name that suits no amount."""
    values = column.values
    if not isinstance(values, np.ndarray) or len(values) < _FEW_ROWS:
        return False
    if values.dtype.kind == "f" and np.isnan(values[-1]):  # a last row of totals has none
        values = values[:-1]
    elif values.dtype.kind not in "iu":
        return False
    if (
        float(values[-1]) - float(values[0]) != len(values) - 1
        or (np.diff(values) != 1).any()
    ):
        return False
    is_amount = _AMOUNT_NAME.match(_words(name)) or int(values[0]) in _YEARS
    return name == "X" or not is_amount  # which is what R calls a saved index


def _are_whole(column: Column) -> bool:
    values = column.numbers()
    return column.kind == "numbers" and np.array_equal(values, np.floor(values), True)


def _words(name: Name) -> str:
    """Return "customer id" for customerID, Customer_Id and the like."""
    if not isinstance(name, str):
        return str(name)
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_:.\- ]+", " ", name).strip().lower()
