"""A cached property without a lock."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")


class cached(Generic[_T]):
    """Like `functools.cached_property`, whose one lock in Python 3.11 serves all instances.

    Passes over the data would take turns under it, and a fork meanwhile would deadlock.
    """

    def __init__(self, compute: Callable[[Any], _T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
