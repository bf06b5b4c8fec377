"""A small language that describes stored values, and the check of a value against it.

A form is a type or a tuple of types; a set of the allowed strings; a list of one form, for
a list; a dict of forms, for a dict with just those keys; or one of the classes here.
"""

from typing import Any, NamedTuple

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

    def __init__(self, **forms: dict[str, Any]) -> None:
        self.forms = forms


class Maybe(NamedTuple):
    """None, or the form."""

    form: Any


def check_form(value: Any, form: Any, name: str, lengths: dict[Any, int]) -> None:
    """Raise unless `value` has the `form`. `lengths` holds the axes seen so far."""
    match form:
        case Maybe():
            if value is not None:
                check_form(value, form.form, name, lengths)
        case OneOf():
            require(isinstance(value, dict) and value.get("type") in form.forms, name)
            check_form(value, {"type": str} | form.forms[value["type"]], name, lengths)
        case dict():
            require(isinstance(value, dict) and value.keys() == form.keys(), name)
            lengths = {}
            for key, part in form.items():
                check_form(value[key], part, f"{name}.{key}", lengths)
        case list():
            require(isinstance(value, list), name)
            for index, item in enumerate(value):
                check_form(item, form[0], f"{name}.{index}", dict(lengths))
        case set():
            require(isinstance(value, str) and value in form, name)
        case Floats():
            require(isinstance(value, np.ndarray) and value.dtype.kind == form.kind, name)
            require(value.ndim == len(form.axes), name, "has the wrong shape")
            for axis, length in zip(form.axes, value.shape, strict=True):
                known = lengths.setdefault(axis, length) if isinstance(axis, str) else axis
                require(length == known, name, "has the wrong shape")
            require(np.isfinite(value).all(), name, "holds NaN or infinity")
        case _:
            require(isinstance(value, form), name)
            require(form is not float or np.isfinite(value), name, "is NaN or infinite")


def require(condition: Any, name: str, fault: str = "is not as its format says") -> None:
    """Raise unless the condition holds of the stored value `name`."""
    if not condition:
        raise ValueError(f"it is inconsistent: {name} {fault}.")
