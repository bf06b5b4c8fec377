"""The one place that tells data in memory from Dask collections, for `fit`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .data import Data, LocalData
from .features import is_dask, refuse_dask


@contextmanager
def open_data(
    model: Any, X: Any, y: Any, sample_weight: Any, reset: bool
) -> Iterator[Data]:
    """Check the data, and free afterwards whatever was put on a cluster."""
    if not is_dask(X):
        yield LocalData.read(model, X, y, sample_weight, reset)
        return
    if model.solver != "lbfgs":
        refuse_dask(f"solver={model.solver!r}", X)
    if model.early_stopping:
        refuse_dask("early_stopping=True", X)

    from .distributed import DaskData

    with ExitStack() as cleanup:
        yield DaskData(model, X, y, sample_weight, reset, cleanup)
