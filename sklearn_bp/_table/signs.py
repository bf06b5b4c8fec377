"""Reading `monotonic_cst`."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from .._inputs.features import listing
from .._network.arrays import Array
from .frame import Frame

# −1, 0 or 1 for each column, or for some of them by name.
Monotonic: TypeAlias = Mapping[str, int] | Sequence[int] | Array | None


def by_name(given: object) -> dict[str, int]:
    """Return a pandas Series as a dict if its labels are names, and else an empty one."""
    labelled: dict[str, int] = getattr(given, "to_dict", dict)()
    return labelled if any(isinstance(label, str) for label in labelled) else {}


def read_signs(given: Monotonic, frame: Frame) -> Array:
    """Return the (n_columns,) signs. The values were checked with the other parameters."""
    names = frame.names
    if given is None:
        return np.zeros(len(names), int)
    given = by_name(given) or given
    if not isinstance(given, Mapping):
        if len(given) != len(names):
            raise ValueError(
                f"monotonic_cst has {len(given)} values, but X has {len(names)} columns."
            )
        return np.array(given, int)
    if unknown := [name for name in given if name not in names]:
        raise ValueError(
            f"monotonic_cst names {listing(unknown)}, which X lacks. Its columns are "
            f"{listing(names)}."
        )
    return np.array([given.get(name, 0) for name in names], int)  # type: ignore[arg-type]
