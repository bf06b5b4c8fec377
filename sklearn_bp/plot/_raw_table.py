"""The user's table: reading its columns, and making new rows of its own cells."""

from collections.abc import Iterable
from copy import copy
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from .._estimators.ensemble.base import TableEnsemble
from .._inputs.features import is_dask, listing
from .._network.arrays import Array
from .._table.column import Column, Name
from .._table.frame import Frame
from .._table.readers.base import Ignored, Reader
from .._table.readers.levels import Categories
from .._table.readers.numbers import Numbers
from .._table.readers.text import FreeText
from .._table.schema import ignore
from .._table.table import ColumnOptions, read_table


class RawTable:
    """X, kept in its own library and dtypes, which a Pipeline's steps may rely on."""

    def __init__(self, X: Any) -> None:
        if sparse.issparse(X) or is_dask(X):
            raise TypeError(
                "EffectDisplay needs a dense table in memory. Take a sample of the rows, "
                "and call its .toarray() or .compute()."
            )
        self.frame, self._is_list = Frame(X), isinstance(X, list)

    def find(self, features: Name | Iterable[Name]) -> list[int]:
        """Return the positions of columns that are given by name, or else by position."""
        names, found = self.frame.names, []
        is_one = isinstance(features, str) or not np.iterable(features)
        given: Any = [features] if is_one else features
        for feature in given:
            is_flag = isinstance(feature, bool | np.bool_)
            if not is_flag and feature in names:
                found.append(names.index(feature))
            elif not is_flag and feature in range(len(names)):
                found.append(int(feature))
            else:
                raise ValueError(
                    f"features holds {feature!r}, which is neither the name nor the "
                    f"position of a column. The columns are {listing(names)}."
                )
        if not found:
            raise ValueError("features is empty. Name at least one column.")
        return list(dict.fromkeys(found))

    def read(self, index: int, model: BaseEstimator) -> tuple[Reader, Column]:
        """Read a column as the model does or, if it has no reader, as an ensemble would."""
        name, column = self.frame.names[index], self.frame[index]
        reader = self._fitted_reader(index, model) or self._learn_reader(index)
        if isinstance(reader, Ignored | FreeText):
            reader = Numbers() if column.kind == "numbers" else Categories.learn(column)
        return reader, reader.read(column, name, ignore)

    def cells(self, index: int, rows: Array) -> list[Any]:
        """Return some of a column's cells, as the user has them."""
        X = self.frame.native
        if isinstance(X, np.ndarray):
            return list(X[rows, index])
        return list(self._series(index)[rows].to_list())

    def order_of_levels(self, index: int) -> list[Any]:
        """Return the levels of an ordered categorical column, or else none."""
        if isinstance(self.frame.native, np.ndarray):
            return []
        dtype = self._series(index).dtype
        return list(dtype.categories) if isinstance(dtype, nw.Enum) else []

    def mix(self, rows: Array, index: int, donors: Array) -> Any:
        """Return the `rows`, with one column's cells taken from the rows `donors`."""
        X, names = self.frame.native, self.frame.names
        if isinstance(X, np.ndarray):
            mixed = X[rows]
            mixed[:, index] = X[donors, index]
            if not self.frame.is_labelled:
                return mixed
            if self._is_list:
                return [dict(zip(names, row, strict=True)) for row in mixed]
            return dict(zip(names, mixed.T, strict=True))
        if nw.dependencies.is_pandas_dataframe(X):  # whose labels need not be strings
            mixed = X.iloc[rows].reset_index(drop=True)
            mixed.isetitem(index, X.iloc[donors, index].reset_index(drop=True))
            return mixed
        table = nw.from_native(X, eager_only=True)
        return table[rows].with_columns(self._series(index)[donors]).to_native()

    def _series(self, index: int) -> Any:
        return nw.from_native(self.frame.native, eager_only=True)[:, index]

    def _fitted_reader(self, index: int, model: BaseEstimator) -> Reader | None:
        """Return an ensemble's reader, unless some step may change the column first."""
        model = getattr(model, "best_estimator_", model)
        if isinstance(model, Pipeline) and len(model) == 1:
            return self._fitted_reader(index, model[0])
        if not isinstance(model, TableEnsemble):
            return None
        readers = model._ensemble.encoder.schema.readers
        if self.frame.is_labelled and (labels := model._labels()):
            return dict(zip(labels, readers, strict=True)).get(str(self.frame.names[index]))
        return readers[index]

    def _learn_reader(self, index: int) -> Reader:
        alone = copy(self.frame)
        alone.select([str(self.frame.names[index])])
        try:
            return read_table(alone, ColumnOptions()).schema.readers[0]
        except ValueError:  # such as mixed units, which the model takes for levels
            return Categories.learn(alone[0])
