"""What every public estimator shares: its name, its stored form, and safe failure."""

import inspect
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._formats import STAMP, VERSION, upgrade
from .._inputs.options import check_options


class PublicModule(str):
    """A class's `__module__` that reads "sklearn_bp", yet finds the defining module.

    Pickles and skops store the text, so a file can move and a list of trusted names
    stays valid. `inspect.getsource` looks it up in `sys.modules`, and needs the file.
    """

    _defining: str

    def __new__(cls, defining: str) -> "PublicModule":
        self = super().__new__(cls, "sklearn_bp")
        self._defining = defining
        return self

    def __hash__(self) -> int:
        return hash(self._defining)

    def __eq__(self, other: object) -> bool:
        return other in (str(self), self._defining)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


class Estimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose pickles outlive this code."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), STAMP: VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parameters = inspect.signature(type(self)).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        self.__dict__.update(upgrade(state, defaults))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # only for its error: too slow for every prediction

    def _losses(self) -> Collection[str]:
        return []

    def _check_options(self) -> None:
        check_options(self._losses(), **vars(self))

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        """Check the parameters, and undo every assignment on an error or on Ctrl-C."""
        self._check_options()
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise
