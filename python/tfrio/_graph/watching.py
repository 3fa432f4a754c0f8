"""Notices what some code has changed among the objects that it can reach."""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tfrio._base.arrays import RaggedArray, SparseArray
from tfrio._graph.mark import Marked
from tfrio._graph.traced import Traced

_ATOMS = frozenset({int, float, bool, bytes, str, type(None)})


def is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    return package in ("tfrio", "numpy") or package in sys.stdlib_module_names


class Globals:
    """The global variables that some code names."""

    def __init__(self, variables: dict[str, Any], code: CodeType) -> None:
        self.variables, self.names = variables, set(_names(code))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names(constant) if isinstance(constant, CodeType) else ()


def contents(thing: Any) -> dict[Any, Any] | None:
    """What a changeable object holds, by key. Where that cannot be put back, the key is a checksum of it."""
    match thing:
        case Traced():
            return {0: thing.held}
        case dict():
            return dict(thing)
        case list() | deque():
            return dict(enumerate(thing))
        case set():
            return dict.fromkeys(thing)
        case CellType():
            with contextlib.suppress(ValueError):
                return {0: thing.cell_contents}
            return {}
        case Globals():
            return {name: thing.variables[name] for name in sorted(thing.names) if name in thing.variables}
        case np.ndarray() | bytearray():
            return {zlib.crc32(thing if isinstance(thing, bytearray) else thing.tobytes()): None}
    slots = [name for kind in type(thing).__mro__ for name in getattr(kind, "__slots__", ())]
    if slots and (isinstance(thing, SparseArray | RaggedArray) or not is_library(type(thing).__module__)):
        return {name: getattr(thing, name) for name in slots if hasattr(thing, name)}
    return None


def put_back(thing: Any, held: dict[Any, Any]) -> bool:
    """Gives whether such an object can be given its `contents`."""
    match thing:
        case Traced():
            thing.held = held[0]
        case dict():
            thing.clear()
            thing.update(held)
        case list():
            thing[:] = held.values()
        case CellType() if held:
            thing.cell_contents = held[0]
        case CellType():
            del thing.cell_contents
        case _:
            return False
    return True


def differ(first: dict[Any, Any], second: dict[Any, Any]) -> bool:
    return list(first) != list(second) or not all(map(operator.is_, first.values(), second.values()))


def _reached(thing: Any, held: dict[Any, Any] | None) -> Iterable[Any]:
    match thing:
        case Traced():
            return thing.base[:1] if thing.base else ()
        case FunctionType() if not is_library(thing.__module__):
            own = Globals(thing.__globals__, thing.__code__)
            return [own, *(thing.__closure__ or ()), thing.__defaults__, thing.__kwdefaults__]
        case MethodType():
            return thing.__func__, thing.__self__
        case functools.partial():
            return thing.func, thing.args, thing.keywords
        case Marked():
            return [thing.func]
        case tuple() | frozenset():
            return thing
        case ModuleType() | type() | FunctionType():
            return ()
    # The objects of libraries, such as loggers, lead to much that no function of an element changes.
    is_users = not is_library(type(thing).__module__) or isinstance(thing, SimpleNamespace)
    return [*(held or {}).values(), getattr(thing, "__dict__", None) if is_users else getattr(thing, "__self__", None)]


class Watch:
    """Attributes:
    seen: Every object that was reached, by its id.
    """

    def __init__(self, *roots: Any, is_deep: bool = True) -> None:
        self.seen: dict[int, Any] = {}
        self._before: list[tuple[Any, dict[Any, Any]]] = []
        self.add(*roots, is_deep=is_deep)

    def add(self, *roots: Any, is_deep: bool = True) -> None:
        waiting = list(roots)
        while waiting:
            if type(thing := waiting.pop()) in _ATOMS or id(thing) in self.seen:
                continue
            self.seen[id(thing)] = thing
            if (held := contents(thing)) is not None:
                self._before.append((thing, held))
            waiting += _reached(thing, held) if is_deep else ()

    def changes(self) -> Iterator[tuple[Any, dict[Any, Any], dict[Any, Any]]]:
        """Each object that has changed, with its contents before and now."""
        for thing, before in self._before:
            if differ(before, now := contents(thing) or {}):
                yield thing, before, now
