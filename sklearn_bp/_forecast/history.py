"""All the training rows as a forecast needs them, from memory or from a cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from .._network.arrays import Array
from .._table.column import Column
from .._table.frame import Frame
from .._table.schema import ignore
from .._table.table import Table
from .._table.times import without_strays

if TYPE_CHECKING:
    from .._ensemble.dask.sample import SampledFrame


@dataclass(frozen=True, kw_only=True)
class History:
    """The time, the series and y of every row. The other columns stay where they are."""

    times: Array  # (n_rows,), NaN for a row that has no time or no weight
    series_columns: dict[int, Column]  # by their place in the table
    y: Array  # (n_rows, n_outputs)
    sample_weight: Array  # (n_rows,)
    in_table: Array  # which of the rows the table holds, in its order
    # Applies a function of raw rows to all of them, and joins its results.
    apply: Callable[[Callable[[Frame], Array]], Array]

    @classmethod
    def in_memory(cls, frame: Frame, table: Table, y: Array, sample_weight: Array) -> Self:
        """Take the rows from a table that has them all."""
        return cls(
            times=table.times_of(sample_weight > 0),
            series_columns={i: table.columns[i] for i in table.series_columns or []},
            y=y.reshape(len(y), -1),
            sample_weight=sample_weight,
            in_table=np.arange(table.n_rows),
            apply=lambda function: function(frame),
        )

    @classmethod
    def on_cluster(cls, cluster: "SampledFrame", table: Table) -> Self:
        """Gather those few columns of all the rows, of which the table is a sample."""
        assert table.time_column is not None
        series = table.series_columns or []
        indices = [table.time_column, *series]
        X, y, sample_weight = cluster.frame.gather(indices)
        frame, readers = Frame(X), table.schema.readers
        time, *names = (
            readers[index].read(frame[place], frame.names[place], ignore)
            for place, index in enumerate(indices)
        )
        return cls(
            times=np.where(sample_weight > 0, without_strays(time.numbers()), np.nan),
            series_columns=dict(zip(series, names, strict=True)),
            y=y.reshape(len(y), -1),
            sample_weight=sample_weight,
            in_table=cluster.row_numbers,
            apply=cluster.frame.apply,
        )
