"""What a rewritten function calls in place of those functions that do not hand a traced value over to it."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tfrio._base.arrays import RaggedArray, SparseArray
from tfrio._base.dtypes import int64
from tfrio._graph.composite import TracedRagged, TracedSparse
from tfrio._graph.merging import choose, truth
from tfrio._graph.recording import current, refuse, users_frames
from tfrio._graph.table.basics import has_traced, lift, weak_kind
from tfrio._graph.table.draws import TracedGenerator
from tfrio._graph.traced import Memory, Traced
from tfrio._graph.watching import roots_of


def _stand_in(value: Any) -> Any:
    """A value of the type that the plain function would see."""
    if isinstance(value, TracedGenerator):
        return np.random.default_rng(0)
    return value.stand_in() if isinstance(value, Traced) else value


def _getattr(value: Any, name: str, *default: Any) -> Any:
    is_missing = isinstance(value, Traced) and not hasattr(value.stand_in(), name)
    return getattr(value.stand_in() if is_missing else value, name, *default)


def _extreme(builtin: Callable[..., Any], beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def call(*values: Any, **options: Any) -> Any:
        items = values if len(values) != 1 else list(values[0])
        if options or not has_traced(items):
            return builtin(items, **options)
        found = functools.reduce(lambda best, item: choose(beats(item, best), lambda: item, lambda: best), items)
        dtype = getattr(found, "dtype", int64)
        if dtype.kind in "biu" and dtype != int64 and not weak_kind(found) and any(map(weak_kind, items)):
            reason = f"{builtin.__name__} gives either {dtype} or one of Python's numbers, which overflow differently"
            refuse(reason, f"use np.{builtin.__name__}imum, or convert with astype(int) first")
        return found

    return call


def _search(ends_at: bool) -> Callable[[Iterable[Any]], Any]:
    """`any` or `all`. An item that comes after the answer is not computed, and so cannot fail."""

    def call(iterable: Iterable[Any]) -> Any:
        items, ended = iter(iterable), []

        def step() -> Any:
            for item in items:
                return truth(item) == ends_at
            ended.append(True)
            return False

        found: Any = False
        is_lazy = isinstance(iterable, Iterator)
        while not ended and found is not True:
            if is_lazy and found is not False:
                found = choose(found, lambda: True, step, *roots_of(users_frames()[:1]))
            else:
                found |= step()
        return found == ends_at

    return call


def _next(iterator: Any, *default: Any) -> Any:
    if any(id(iterator) in watch.seen for watch in current().watches):
        refuse("an iterator is advanced in a branch", "call next before the branch")
    return next(iterator, *default)


def _of_constant(function: Callable[..., Any]) -> Callable[..., Any]:
    """numpy looks for a traced value only in the first argument of these."""

    def call(*args: Any, **keywords: Any) -> Any:
        if args and not isinstance(args[0], Traced) and has_traced([*args, *keywords.values()]):
            memories = [Memory(args[0])] if isinstance(args[0], np.ndarray) else []
            args = Traced(lift(args[0]).node, memories=memories), *args[1:]
        return function(*args, **keywords)

    return call


_REPLACED: dict[Any, Callable[..., Any]] = {
    isinstance: lambda value, kinds: isinstance(_stand_in(value), kinds),
    hasattr: lambda value, name: hasattr(_stand_in(value), name),
    getattr: _getattr,
    np.isscalar: lambda value: np.isscalar(_stand_in(value)),
    type: lambda *arguments: type(*map(_stand_in, arguments)),
    repr: lambda value: str(value) if isinstance(value, Traced) else repr(value),
    bool: lambda value=False: truth(value),
    min: _extreme(min, operator.lt),
    max: _extreme(max, operator.gt),
    any: _search(True),
    all: _search(False),
    next: _next,
    SparseArray: TracedSparse,
    RaggedArray: TracedRagged,
    **{each: _of_constant(each) for each in (np.roll, np.repeat, np.pad, np.rot90, np.take, np.broadcast_to)},
}
#: Not everything that is called can be hashed.
BY_ID = {id(function): replacement for function, replacement in _REPLACED.items()}
