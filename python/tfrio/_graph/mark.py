"""`tfrio.jit`. The mark does nothing by itself, so the tracer is loaded only when a dataset meets one."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class Marked(Generic[P, T]):
    def __init__(self, function: Callable[P, T]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.func = function

    def __call__(self, *args: P.args, **keywords: P.kwargs) -> T:
        return self.func(*args, **keywords)

    def __get__(self, instance: Any, _: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        """A decorated function has lost its name to the mark, which is then found by that name."""
        name = getattr(self, "__qualname__", "")
        found: object = sys.modules.get(self.__module__)
        for part in name.split("."):
            found = getattr(found, part, None)
        return name if found is self else (Marked, (self.func,))


def jit(function: Callable[P, T]) -> Marked[P, T]:
    """Marks a numpy function, so that a dataset traces it and then runs it on all cores with no GIL.

    `map`, `filter`, `take_while` and `bucket_by_sequence_length` take a marked function. It is traced when the step is
    added, so outer values are read and side effects happen only then. What cannot be traced is a `TypeError` that names
    the line. The manual's page on compiled functions lists what can.

    Called directly, it is the plain function. It also runs as Python after a plain `map`, where the types of the
    elements are unknown.

    Args:
        function: The function, which takes one element.
    """
    if not callable(function):
        raise TypeError(f"jit takes a function, not {function!r}")
    return function if isinstance(function, Marked) else Marked(function)


def is_marked(function: Any) -> bool:
    """Also for a marked method, an object whose `__call__` is one, and a `functools.partial` of any of these."""
    while isinstance(function, functools.partial):
        function = function.func
    return any(isinstance(each, Marked) for each in (getattr(function, "__func__", function), type(function).__call__))
