"""Reading sample weights."""

import numpy as np
from numpy.typing import ArrayLike

from .._network.arrays import Array
from .labels import check_length


def read_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Array | None:
    """Return one finite, non-negative float64 per row, or None."""
    if sample_weight is None:
        return None
    try:
        values = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers only ({error}).") from error
    if values.ndim == 0:
        values = np.full(n_rows, values)
    if values.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D, but has shape {values.shape}.")
    check_length("sample_weight", len(values), n_rows)
    with np.errstate(all="ignore"):
        if not np.isfinite(values.sum()):
            raise ValueError(
                "sample_weight and its sum must be finite, but hold NaN or infinity."
            )
    if (values < 0).any():
        raise ValueError("sample_weight must not be negative.")
    return values


def check_some_weight(total: float, rows: str = "Every row") -> None:
    """Raise if no row counts."""
    if total == 0:
        raise ValueError(
            f"{rows} has weight zero. Check sample_weight and class_weight: at least "
            "one row needs a weight above zero."
        )
