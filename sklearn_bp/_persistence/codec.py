"""Between an estimator and a JSON document with named arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._estimators.base import Estimator
from .._estimators.cv.classifier import BPClassifierCV
from .._estimators.cv.regressor import BPRegressorCV
from .._estimators.ensemble.classifier import BPEnsembleClassifier
from .._estimators.ensemble.regressor import BPEnsembleRegressor
from .._estimators.network.classifier import BPClassifier
from .._estimators.network.regressor import BPRegressor
from .._formats import FORMATS, STAMP, VERSION
from .._network.arrays import Array
from .._table.signs import by_name
from .schema import check_names

ESTIMATORS: dict[str, Any] = {
    kind.__name__: kind
    for pair in [
        (BPClassifier, BPRegressor),
        (BPClassifierCV, BPRegressorCV),
        (BPEnsembleClassifier, BPEnsembleRegressor),
    ]
    for kind in pair
}
# A range takes no room in the file, but its items are checked one by one.
_MAX_RANGE = 10_000


class JsonWriter:
    """Collects the arrays, and the names of the settings that cannot be stored."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.left_out: list[str] = []

    def encode(self, value: Any, name: str = "model") -> Any:
        """Return JSON for `value`. Every JSON object has one key, which is a type."""
        if isinstance(value, np.bool_ | np.number | np.str_):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in ESTIMATORS.values():
            return {"estimator": self._estimator(value, name)}
        if isinstance(value, Mapping):
            pairs = value.items()
            return {
                "dict": [[self.encode(k), self.encode(v, f"{name}.{k}")] for k, v in pairs]
            }
        if isinstance(value, range):
            return {"range": [value.start, value.stop, value.step]}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.arrays[name] = value
            return {"array": name}
        if isinstance(value, list | tuple | np.ndarray):
            items = [self.encode(item, f"{name}.{i}") for i, item in enumerate(value)]
            if isinstance(value, list):
                return items
            return {"tuple" if isinstance(value, tuple) else "objects": items}
        raise TypeError(f"{name} holds a {type(value).__name__}, which cannot be stored.")

    def _estimator(self, model: Estimator, name: str) -> dict[str, Any]:
        kind, defaults = type(model).__name__, type(model)().get_params()
        parameters, attributes = {}, {}
        state = model.__getstate__()
        for key in vars(model):
            value = _without_pandas(key, state[key])
            if key in FORMATS[VERSION][kind].attributes:
                attributes[key] = self.encode(value, f"{name}.{key}")
            elif key in defaults and _can_store(value):
                parameters[key] = self.encode(value, f"{name}.{key}")
            else:
                self.left_out.append(f"{name}.{key}".removeprefix("model."))
                if key in defaults:
                    parameters[key] = self.encode(defaults[key])
        return {"class": kind, "parameters": parameters, "attributes": attributes}


def _without_pandas(key: str, value: Any) -> Any:
    """Turn a pandas Series or Index into the dict or the list that means the same."""
    if isinstance(value, np.ndarray) or getattr(value, "ndim", None) != 1:
        return value
    if key == "monotonic_cst":
        return by_name(value) or list(value)
    return list(value)


def _can_store(value: object) -> bool:
    try:
        JsonWriter().encode(value)
    except TypeError:
        return False
    return True


class JsonReader:
    """The inverse of `JsonWriter`. It builds no object but those named here."""

    def __init__(self, take_array: Callable[[str], Array], version: int) -> None:
        self._take_array, self._version = take_array, version

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        match kind:
            case "array":
                return self._take_array(content)
            case "objects":
                return np.array(self.decode(content), dtype=object)
            case "tuple":
                return tuple(self.decode(content))
            case "dict":
                return dict(self.decode(content))
            case "range":
                if len(values := range(*content)) > _MAX_RANGE:
                    raise ValueError(
                        f"it is oversized: it holds a range of {len(values):,} items."
                    )
                return values
            case "estimator":
                return self._estimator(content)
        raise ValueError(f"it holds a value of the unknown type {kind!r}.")

    def _estimator(self, content: dict[str, Any]) -> Any:
        kind, stored = content["class"], content["parameters"] | content["attributes"]
        check_names(FORMATS[self._version][kind], stored)
        state = {key: self.decode(node) for key, node in stored.items()}
        model = ESTIMATORS[kind]()
        model.__setstate__(state | {STAMP: self._version})  # as for a pickle
        return model
