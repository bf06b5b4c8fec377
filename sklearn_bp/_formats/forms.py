"""A small language that describes stored values, and the check of a value against it.

A form is a type or a tuple of types; a set of the allowed strings; a list of one form, for
a list; a dict of forms, for a dict with just those keys; or one of the classes here.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np


class Floats:
    """An array of finite floats. Within one dict, axes of one name have one length."""

    kind = "f"

    def __init__(self, *axes: str | int) -> None:
        self.axes = axes


class Integers(Floats):
    """An array of whole numbers."""

    kind = "i"


class OneOf:
    """A dict whose "type" says which of these forms the rest of it has."""

    def __init__(self, **forms: Mapping[str, object]) -> None:
        self.forms = forms


class Maybe(NamedTuple):
    """None, or the form."""

    form: object


def check_form(
    value: object, form: object, name: str, lengths: dict[str, int] | None = None
) -> None:
    """Raise unless `value` has the `form`. `lengths` holds the axes seen so far."""
    lengths = {} if lengths is None else lengths
    wrong = f"{name} is not as its format says"
    match form, value:
        case Maybe(), _:
            if value is not None:
                check_form(value, form.form, name, lengths)
        case OneOf(), dict():
            require(value.get("type") in form.forms, wrong)
            check_form(value, {"type": str, **form.forms[value["type"]]}, name, lengths)
        case dict(), dict():
            require(value.keys() == form.keys(), wrong)
            own_lengths: dict[str, int] = {}
            for key, part in form.items():
                check_form(value[key], part, f"{name}.{key}", own_lengths)
        case list(), list():
            for index, item in enumerate(value):
                check_form(item, form[0], f"{name}.{index}", dict(lengths))
        case set(), str():
            require(value in form, wrong)
        case Floats(), np.ndarray():
            require(value.dtype.kind == form.kind, wrong)
            require(value.ndim == len(form.axes), f"{name} has the wrong shape")
            for axis, length in zip(form.axes, value.shape, strict=True):
                known = lengths.setdefault(axis, length) if isinstance(axis, str) else axis
                require(length == known, f"{name} has the wrong shape")
            require(np.isfinite(value).all(), f"{name} holds NaN or infinity")
        case type() | tuple(), _:
            require(isinstance(value, form), wrong)
            if form is float:
                require(np.isfinite(np.array(value)), f"{name} is NaN or infinite")
        case _:
            require(False, wrong)


def require(condition: object, otherwise: str) -> None:
    """Raise unless the condition holds of a stored model."""
    if not condition:
        raise ValueError(f"it is inconsistent: {otherwise}.")
