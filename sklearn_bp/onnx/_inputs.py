"""The graph's inputs, and a sample's values for them."""

import re
from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from .._encoder.levels import MISSING_SPELLINGS
from .._estimators.ensemble.base import TableEnsemble
from .._inputs.features import convert
from .._network.arrays import Array, dense
from .._table.column import Column, Factor, Name
from .._table.frame import Frame
from .._table.readers.base import Ignored, Reader
from .._table.readers.dates import Dates
from .._table.readers.levels import Categories
from .._table.schema import ignore
from .._table.times import DAY, stamps_as_dates
from ._graph import Graph, Value
from ._tracing import Traced

_OUTPUTS = {"label", "probabilities", "prediction", "quantiles"}
# float32 has no room for the last digits of larger whole numbers.
_MAX_EXACT = 2**24
_STAMPS = 1900_01_01, 2100_12_31  # the first and the last
_LAST_MONTH = 999_912  # a larger stamp has a day
_DAY_OF_1970 = 719_469  # of 1 January, if 1 March of the year 0 is day 1

Feed = dict[str, Array]


def check_columns(model: BaseEstimator, sample: Any) -> None:
    """Raise unless the sample has the model's columns, in their order."""
    if isinstance(model, TableEnsemble) and model._labels() and hasattr(sample, "columns"):
        return  # they are matched by name
    frame = Frame(sample[:1].toarray() if sparse.issparse(sample) else sample)
    expected = getattr(model, "n_features_in_", frame.shape[1])
    if frame.shape[1] != expected:
        raise ValueError(
            f"sample has {frame.shape[1]} features, but the model takes {expected}."
        )
    names = getattr(model, "feature_names_in_", None)
    names = frame.names if names is None else list(names)
    if frame.names not in (names, list(range(expected))):
        raise ValueError(f"sample must have the columns {names}, in that order.")


def one_matrix(sample: Any) -> tuple[Value, Feed]:
    """Return the input X."""
    if sparse.issparse(sample) or not any(c.is_text for c in Frame(sample)):
        matrix = dense(convert(sample))  # NaN may pass: a Pipeline may impute it
        matrix = matrix if matrix.dtype == np.float32 else matrix.astype(float)
        return Value("X", matrix.dtype, matrix.shape[1]), {"X": matrix}
    text = np.asarray(sample, dtype=str).astype(object)
    return Value("X", object, text.shape[1]), {"X": text}


def by_column(sample: Any, ensemble: TableEnsemble | None) -> tuple[list[Value], Feed]:
    """Return an input for each column, of the sample's type."""
    frame, inputs, feed = Frame(sample), [], {}
    if ensemble and frame.is_labelled and ensemble._labels():
        frame.select(ensemble._labels())
    for index, (label, column) in enumerate(zip(frame.names, frame, strict=True)):
        is_text, stamp = column.is_text, ""
        if ensemble:
            reader = ensemble._ensemble.encoder.schema.readers[index]
            stamp = _stamp_of(reader, column, label)
            if not stamp:
                column = _as_fed(reader, column, label)
            is_text = column.is_text or (column.kind == "gaps" and "text" in reader.gives)
            is_carried = column.kind != "text and numbers" or isinstance(
                reader, Categories | Ignored
            )
        else:
            is_carried = column.kind in ("numbers", "text", "gaps")
        if not is_carried:
            raise ValueError(
                f"ONNX cannot carry column {label!r}, which holds {column.kind}. Convert "
                "it to numbers or to text, and fit again."
            )
        name = label if isinstance(label, str) and label else f"x{index}"
        if ensemble is None:  # as skl2onnx names them
            name = re.sub(r"^(?=\d)", "_", re.sub(r"\W+", "_", name))
        name = re.sub("^/", "_", name)  # which begins the graph's own names
        while name in feed or name in _OUTPUTS:
            name += "_"
        if is_text:
            feed[name] = _text(column, ensemble, index)
        else:
            feed[name] = _numbers(column)
        dtype = object if feed[name].dtype.kind == "O" else feed[name].dtype
        spellings = column.levels().levels if is_text else ()
        inputs.append(Value(name, dtype, 1, label, spellings, stamp=stamp))
    return inputs, feed


def as_read(node: Graph, reader: Reader, given: Value) -> Value:
    """Do in the graph what remains of a reader's work."""
    if isinstance(reader, Categories):
        return given._replace(key=reader.key)
    if not isinstance(reader, Dates):
        return given
    if given.stamp:
        return given._replace(name=_read_stamps(node, given), dtype=np.dtype(float))
    instants, offsets = reader.changes()
    utc = node.cast(given.name, float)
    has_passed = node.cast(node("Greater", utc, np.append(-np.inf, instants - 1e-6)), float)
    offset = node("MatMul", has_passed, np.diff(offsets, prepend=0)[:, np.newaxis])
    return given._replace(name=node("Add", utc, offset), dtype=np.dtype(float))


def _stamp_of(reader: Reader, column: Column, label: Name) -> str:
    """Tell how the sample spells its dates as numbers, in the terms of `Value`."""
    if not isinstance(reader, Dates) or column.kind != "numbers":
        return ""
    given = column.numbers()
    typical = np.nanquantile(given, [0.5], method="lower")  # and not a placeholder
    if stamps_as_dates(Column("numbers", typical)):
        return "day" if typical[0] > _LAST_MONTH else "month"
    if not np.allclose(given, _as_fed(reader, column, label).numbers(), equal_nan=True):
        raise ValueError(
            f"ONNX cannot read the dates in column {label!r} from numbers such as "
            f"{typical[0]:.0f}. Convert them in the sample, and feed seconds since 1970."
        )
    return ""


def _read_stamps(node: Graph, given: Value) -> str:
    """Return seconds, or NaN for a placeholder such as 0."""
    stamps = Traced(node, node.cast(given.name, float))
    if given.stamp == "month":
        stamps = 100 * stamps + 1
    is_date = node("Equal", stamps.name, stamps.clip(*_STAMPS).name)
    return node("Where", is_date, _stamps_as_seconds(stamps).name, np.nan)


def _stamps_as_seconds(stamps: Traced) -> Traced:
    """Do in the graph what `stamps_as_dates` does for numbers such as 20241231."""
    year, month, day = stamps // 10_000, stamps // 100 % 100, stamps % 100
    # Let years begin in March, so that a leap day is the last of its year.
    months = 12 * year + month - 3
    year, month = months // 12, months % 12
    before_year = 365 * year + year // 4 - year // 100 + year // 400
    before_month = (153 * month + 2) // 5
    return cast(Traced, (before_year + before_month + day - _DAY_OF_1970) * DAY)


def widened(node: Graph, inputs: list[Value], feed: Feed) -> list[Value]:
    """Give the numbers one precision, in which long whole numbers keep their digits."""
    whole = {name: np.abs(v).max() for name, v in feed.items() if v.dtype.kind in "iu"}
    long = {name for name, largest in whole.items() if largest > _MAX_EXACT}
    double = long or any(values.dtype == np.float64 for values in feed.values())

    def widen(x: Value) -> Value:
        if x.name in long or x.dtype == np.float16 or (double and x.dtype == np.float32):
            dtype = np.dtype(float if double else np.float32)
            return x._replace(name=node.cast(x.name, dtype), dtype=dtype)
        if x.name in whole:
            return x._replace(name=node.cast(x.name, np.int64), dtype=np.dtype(np.int64))
        return x

    return list(map(widen, inputs))


def _as_fed(reader: Reader, column: Column, label: Name) -> Column:
    """Return amounts as numbers, and dates that have a clock in UTC."""
    if isinstance(reader, Categories) or reader.gives not in (
        "numbers",
        "dates",
        "durations",
    ):
        is_time = column.kind in ("dates", "durations")
        return Column("numbers", column.numbers()) if is_time else column
    read = reader.read(column, label, ignore)
    if not isinstance(reader, Dates):
        return replace(read, kind="numbers")
    instants, offsets = reader.changes()
    local = read.numbers()
    return Column(
        "numbers", local - offsets[np.searchsorted(instants + offsets[1:], local, "right")]
    )


def _numbers(column: Column) -> Array:
    values = column.values
    if isinstance(values, Factor):
        values = np.array(values.levels)[values.codes]
    return (column.numbers() if values.dtype.kind == "O" else values)[:, np.newaxis]


def _text(column: Column, ensemble: TableEnsemble | None, index: int) -> Array:
    encodings = [] if ensemble is None else list(ensemble._ensemble.encoder)
    known = {v for e in encodings if e.column == index for v in getattr(e, "levels", [])}
    missing = next((text for text in MISSING_SPELLINGS if text not in known), "")
    levels, codes, _ = column.levels()
    return np.asarray(
        np.array([[missing if v is None else str(v)] for v in levels], object)[codes]
    )
