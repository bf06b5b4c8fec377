"""How each column of a table is read: decided in `fit`, and held to afterwards."""

import re
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from .._inputs.columns import NOT_DENSE, Column, Frame
from .._inputs.features import listing
from .._network.arrays import Array
from .aspects import ASPECTS
from .base import Encoding
from .knots import Knots
from .levels import Levels
from .target_means import TargetMeans

MAX_COLUMNS = 20_000

# What is taken of each sort of column, and how that is encoded.
Plan = list[tuple[str, type[Encoding]]]
_NUMBERS: Plan = [("value", Knots)]
_CATEGORIES: Plan = [("levels", Levels), ("levels", TargetMeans)]
_DATES: Plan = [("value", Knots), ("month", Levels), ("weekday", Levels), ("hour", Knots)]

_NUMBER = re.compile(r"\s*[-+−]?[$€£]?(\d[\d,. ']*|\.\d+)([eE][-+]?\d+)?\s*%?\s*")
_DATE = re.compile(r"\s*\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T].*)?")
# Text is taken for numbers or dates if this share of it looks like them.
_MOSTLY = 0.8
_SPELT_GAPS = {"", "?", "-", "na", "n/a", "nan", "none", "null"}


class Schema:
    """Learns each column's kind while `read` goes through the table."""

    def __init__(self, frame: Frame, categorical_features: Any) -> None:
        # pandas gives a frame this accessor if all its columns are sparse.
        if hasattr(getattr(frame.native, "sparse", None), "to_coo"):
            raise TypeError(NOT_DENSE)
        if frame.shape[1] > MAX_COLUMNS:
            raise ValueError(
                f"X has {frame.shape[1]:,} columns, and the ensembles take at most "
                f"{MAX_COLUMNS:,}. Select columns first, or use BPClassifierCV or "
                "BPRegressorCV."
            )
        self._frame, self._named = frame, _named_mask(categorical_features, frame.names)
        self._from_dtype = isinstance(categorical_features, str)
        self.n_columns = frame.shape[1]
        self.kinds: list[str] = []
        self.is_categorical = np.zeros(frame.shape[1], bool)
        self._findings: dict[str, list[Any]] = {"ids": [], "dates": [], "numbers": []}

    def read(self) -> Iterator[tuple[type[Encoding], int, str, Any]]:
        """Yield each encoding to try, with its column, its aspect and their values."""
        for index, column in enumerate(self._frame):
            name = self._frame.names[index]
            is_text, named = column.kind.startswith("text"), self._named[index]
            by_dtype = self._from_dtype and column.is_category and column.kind == "numbers"
            self.kinds.append(column.kind)
            self.is_categorical[index] = named or is_text or by_dtype
            if is_text and not self._is_usable(column, name, named or column.is_category):
                continue
            plan = _DATES if column.kind == "dates" else _NUMBERS
            for aspect, kind in _CATEGORIES if self.is_categorical[index] else plan:
                yield kind, index, aspect, ASPECTS[aspect](column)

    def warnings(self) -> Iterator[str]:
        """Yield what the user should know of the columns that were read."""
        if names := self._findings["ids"]:
            yield (
                f"The text in {_columns(names)} differs in every row, like an ID or free "
                "text, so it was dropped. Drop it yourself, or make features from it."
            )
        for kind in ("numbers", "dates"):
            if names := self._findings[kind]:
                yield (
                    f"The values in {_columns(names)} look like {kind} stored as text, so "
                    f"their order is lost. Convert them to {kind} or, if they are codes, "
                    "name them in categorical_features."
                )

    def _is_usable(self, column: Column, name: Any, meant_as_levels: bool) -> bool:
        levels, codes = column.levels()
        counts = np.bincount(codes)[[level is not None for level in levels]]
        spelt = [str(level) for level in levels[:1000] if level is not None]
        spelt = [text for text in spelt if text.strip().lower() not in _SPELT_GAPS]
        if len(spelt) > 2 and not meant_as_levels:
            for kind, pattern in [("dates", _DATE), ("numbers", _NUMBER)]:
                if np.mean([bool(pattern.fullmatch(text)) for text in spelt]) >= _MOSTLY:
                    self._findings[kind].append(name)
                    break
        if len(counts) == counts.sum() > 2:
            self._findings["ids"].append(name)
            return False
        return True


def check_kind(column: Column, name: Any, fitted: str) -> None:
    """Raise unless the column still holds what it held in `fit`."""
    mixed = fitted == "text and numbers" and column.kind in {"text", "numbers"}
    if column.kind not in {fitted, "gaps"} and not mixed:
        raise ValueError(
            f"Column {name!r} held {fitted} in fit, but now it holds {column.kind}. "
            f"Convert it to {fitted}."
        )


def _columns(names: list[Any]) -> str:
    return f"column{'s' * (len(names) > 1)} {listing(names)}"


def _named_mask(given: Any, names: list[Any]) -> Array:
    """Return which columns `categorical_features` names, by name, position or mask."""
    mask = np.zeros(len(names), bool)
    items = [] if given is None or isinstance(given, str) else list(given)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(
                f"categorical_features is a mask of {len(items)} values, but X has "
                f"{len(names)} columns."
            )
        return np.array(items)
    for item in items:
        if isinstance(item, Integral) and 0 <= int(item) < len(names):
            mask[int(item)] = True
        elif isinstance(item, str) and item in names:
            mask[names.index(item)] = True
        else:
            raise ValueError(
                f"categorical_features holds {item!r}, which is neither the name nor the "
                f"position of a column. The columns are {listing(names)}."
            )
    return mask
