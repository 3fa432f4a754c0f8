"""Lets a function of tfrio's be recorded, and not run, while `tfrio.jit` traces."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class _Thread(threading.local):
    #: The `Recording` that this thread is making.
    recording: Any = None


thread = _Thread()


class Symbolic:
    """Stands for an array, of which only the dtype and the rank are sure to be known."""

    __slots__ = ()
    dtype: Any
    ndim: Any


def traceable(function: Callable[P, T]) -> Callable[P, T]:
    """The table in `_graph` must have an entry for the result."""

    @functools.wraps(function)
    def call(*args: P.args, **keywords: P.kwargs) -> T:
        if thread.recording is None:
            return function(*args, **keywords)
        recorded: T = thread.recording.call(call, *args, **keywords)
        return recorded

    return call
