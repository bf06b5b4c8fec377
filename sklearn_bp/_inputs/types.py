"""The types of the estimators' parameters. Only X may be anything that holds rows."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias, Union

import numpy as np

from .._network.arrays import Matrix

if TYPE_CHECKING:
    import dask.array

LayerSizes: TypeAlias = int | Sequence[int]
Seed: TypeAlias = int | np.random.RandomState | None
Alphas: TypeAlias = str | int | Sequence[float]
Scorer: TypeAlias = Callable[..., float]
ClassWeight: TypeAlias = str | Mapping[str, float] | Mapping[int, float] | None
# An array, a sparse matrix for a sparse multilabel y, or a lazy array for a Dask X.
Predictions: TypeAlias = Union[Matrix, "dask.array.Array"]
