"""Sample weights and class weights."""

from typing import Any

import numpy as np

from .._network.arrays import Array
from .features import listing
from .targets import Targets, check_length


def read_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """Return one finite, non-negative float64 per row, or None."""
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers only ({error}).") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must be 1-D, but has shape {weights.shape}.")
    check_length("sample_weight", len(weights), n_rows)
    with np.errstate(all="ignore"):
        if not np.isfinite(weights.sum()):
            raise ValueError(
                "sample_weight and its sum must be finite, but hold NaN or infinity."
            )
    if (weights < 0).any():
        raise ValueError("sample_weight must not be negative.")
    return weights


def class_totals(targets: Targets, weights: Array | None) -> Array:
    """Return the weight of each class, or for multilabel that of all rows."""
    if targets.indicator:
        return np.array([len(targets.codes) if weights is None else weights.sum()], float)
    return np.bincount(targets.codes, weights, len(targets.classes)).astype(float)


def class_factors(
    class_weight: Any, classes: Array, totals: Array, multilabel: bool
) -> Array:
    """Return the factor by which `class_weight` multiplies each of `totals`."""
    if class_weight is None:
        return np.ones_like(totals)
    if multilabel:
        raise ValueError(
            "class_weight is not defined for a multilabel y, where a row has several "
            "classes. Use sample_weight."
        )
    if isinstance(class_weight, str):  # "balanced"
        present = totals > 0
        share = totals.sum() / max(present.sum(), 1)
        return np.asarray(np.divide(share, totals, out=np.ones_like(totals), where=present))
    labels = classes.tolist()
    unknown = [key for key in class_weight if key not in labels]
    if unknown:
        raise ValueError(
            f"class_weight has keys that are no class: {listing(unknown)}. The classes "
            f"are {listing(labels)}."
        )
    return np.array([class_weight.get(label, 1) for label in labels], float)


def combine(targets: Targets, weights: Array | None, factors: Array) -> Array | None:
    """Return sample weight × class weight, or None if that is 1 for every row."""
    if (factors != 1).any():
        weights = factors[targets.codes] * (1 if weights is None else weights)
    return None if weights is None or (weights == 1).all() else weights


def check_some_weight(total: float, rows: str = "Every row") -> None:
    """Raise if no row counts."""
    if total == 0:
        raise ValueError(
            f"{rows} has weight zero. Check sample_weight and class_weight: at least "
            "one row needs a weight above zero."
        )
