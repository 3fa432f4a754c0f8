"""Notices what some code has changed among the objects that it can reach."""

from __future__ import annotations

import contextlib
import functools
import gc
import itertools
import operator
import pickle
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import CellType, CodeType, FrameType, FunctionType, GeneratorType, MethodType, ModuleType
from typing import Any

import numpy as np

from tfrio._base.arrays import RaggedArray, SparseArray
from tfrio._base.traceable import thread
from tfrio._graph.mark import Marked
from tfrio._graph.nodes import digest
from tfrio._graph.recording import current, refuse, users_line
from tfrio._graph.traced import Traced

_ATOMS = frozenset({int, float, bool, bytes, str, type(None)})
GENERATORS = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
#: The other objects of libraries, such as loggers, lead to much that no function of an element changes.
_HOLDERS = ("argparse", "collections", "types")
#: An array of more bytes is checked once for the whole trace, and not at every branch.
_LARGE = 2**22


def is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    return package in ("tfrio", "numpy") or package in sys.stdlib_module_names


class Globals:
    """The global variables that some code names."""

    def __init__(self, variables: dict[str, Any], code: CodeType) -> None:
        self.variables, self.code, self.names = variables, code, set(_names(code))


def identity(thing: Any) -> Any:
    return (id(thing.variables), id(thing.code)) if type(thing) is Globals else id(thing)


def roots_of(frames: Iterable[FrameType]) -> list[Any]:
    return [root for frame in frames for root in (*frame.f_locals.values(), Globals(frame.f_globals, frame.f_code))]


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
            return {digest(array): None} if (array := np.asarray(thing)).nbytes <= _LARGE else None
        case type():
            own = {} if is_library(thing.__module__) else vars(thing)
            return {name: value for name, value in own.items() if not name.endswith("__")}
        case GeneratorType():
            return {thing.gi_frame.f_lasti: None, **thing.gi_frame.f_locals} if thing.gi_frame else {}
        case Iterator() if is_library(type(thing).__module__):
            return {repr(thing) if isinstance(thing, itertools.count) else operator.length_hint(thing): None}
    if isinstance(thing, GENERATORS) and not isinstance(thing, random.SystemRandom):
        return {pickle.dumps(thing.getstate() if isinstance(thing, random.Random) else thing): None}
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
            return [own, *(thing.__closure__ or ()), thing.__defaults__, thing.__kwdefaults__, vars(thing)]
        case MethodType():
            return thing.__func__, thing.__self__
        case functools.partial():
            return thing.func, thing.args, thing.keywords
        case Marked():
            return [thing.func]
        case tuple() | frozenset():
            return thing
        case np.ndarray():
            return [thing.base]
        case Globals():
            values = (held or {}).values()
            modules = [each for each in values if isinstance(each, ModuleType) and not is_library(each.__name__)]
            return [*values, *(Globals(vars(module), thing.code) for module in modules)]
        case type():
            # A method is watched once it is called.
            return [*thing.__bases__, *(each for each in (held or {}).values() if not hasattr(type(each), "__get__"))]
        case ModuleType() | FunctionType():
            return ()
        case Iterator() if is_library(type(thing).__module__):
            return [each for each in gc.get_referents(thing) if isinstance(each, Iterator | tuple)]
    if is_library(module := type(thing).__module__) and module not in _HOLDERS:
        return [*(held or {}).values(), getattr(thing, "__self__", None)]
    return [*(held or {}).values(), getattr(thing, "__dict__", None), type(thing)]


def reachable(roots: Iterable[Any], instead: Mapping[int, dict[Any, Any]] | None = None) -> dict[Any, Any]:
    """Every object that `roots` lead to, by its `identity`. `instead` has other contents for some."""
    seen: dict[Any, Any] = {}
    waiting, instead = list(roots), instead or {}
    while waiting:
        if type(thing := waiting.pop()) not in _ATOMS and (key := identity(thing)) not in seen:
            seen[key] = thing
            held = instead[key] if key in instead else None if isinstance(thing, np.ndarray) else contents(thing)
            waiting += _reached(thing, held)
    return seen


class Watch:
    """Attributes:
    seen: Every object that was reached, by its `identity`.
    """

    def __init__(self, *roots: Any, is_deep: bool = True) -> None:
        self.seen: dict[Any, Any] = {}
        self._before: list[tuple[Any, dict[Any, Any]]] = []
        self.add(*roots, is_deep=is_deep)

    def add(self, *roots: Any, is_deep: bool = True) -> None:
        waiting = list(roots)
        while waiting:
            if type(thing := waiting.pop()) in _ATOMS or (key := identity(thing)) in self.seen:
                continue
            self.seen[key] = thing
            if (held := contents(thing)) is not None:
                self._before.append((thing, held))
            elif isinstance(thing, np.ndarray | bytearray) and thread.recording and key not in current().large:
                current().large[key] = thing, digest(np.asarray(thing)), users_line()
            waiting += _reached(thing, held) if is_deep else ()

    def changes(self) -> Iterator[tuple[Any, dict[Any, Any], dict[Any, Any]]]:
        """Each object that has changed, with its contents before and now."""
        for thing, before in self._before:
            if differ(before, now := contents(thing) or {}):
                yield thing, before, now


def check_large() -> None:
    for array, before, line in current().large.values():
        if digest(np.asarray(array)) != before:
            refuse(
                "a large constant array is changed in or after a branch", "change it before, or make a new one", line
            )
