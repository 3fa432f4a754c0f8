"""What a branch or a loop changes: variables, items and attributes."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Sequence
from types import CellType
from typing import Any

from tfrio._graph.recording import line_of
from tfrio._graph.syntax import CONTROL
from tfrio._graph.watching import Globals, Watch, contents, put_back, reachable, roots_of
from tfrio.compat._core import context, nest
from tfrio.compat._core.tensor import SymbolicTensor, Tensor, next_number

MISSING: Any = object()


class Undefined(Tensor):
    """What has no one type after a branch or a loop. That is an error only if it is used."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("__") else ValueError(self.reason)

    def concrete(self, use: str) -> Any:
        raise ValueError(self.reason)


def defined(value: Any) -> Any:
    return value.concrete("a value") if type(value) is Undefined else value


def copied(value: Any) -> Any:
    """A copy of the structure, if it can be one of tensors. It does not count as reading a dict's padding mark."""
    with contextlib.suppress(TypeError):
        if nest.is_nested(value):
            items = nest.children(dict(value) if isinstance(value, dict) else value)
            return nest.rebuild(value, list(map(copied, items)))
    return value


class Place:
    """A variable, an item or an attribute."""

    def __init__(self, holder: Any, key: Any, name: str = "") -> None:
        self.holder, self.key = holder, key
        self.name = name or (f"item {key!r}" if isinstance(holder, dict | list) else "an outer variable or attribute")

    def __hash__(self) -> int:
        return hash((id(self.holder), self.key))

    def __eq__(self, other: Any) -> bool:
        return self.holder is other.holder and self.key == other.key

    def get(self) -> Any:
        return (contents(self.holder) or {}).get(self.key, MISSING)

    def set(self, value: Any) -> None:
        holder, key = self.holder, self.key
        if value is self.get():
            return
        if isinstance(holder, CellType):
            put_back(holder, {} if value is MISSING else {0: value})
        elif isinstance(holder, list):
            holder[key:] = [] if value is MISSING else [value, *holder[key + 1 :]]
        elif isinstance(holder, dict):
            holder.pop(key) if value is MISSING else holder.update({key: value})
        else:
            delattr(holder, key) if value is MISSING else setattr(holder, key, value)


def variables_of(closure: Any) -> dict[str, Place]:
    code = closure.__code__
    places = {name: Place(closure.__globals__, name, f"`{name}`") for name in code.co_names}
    cells = zip(code.co_freevars, closure.__closure__ or (), strict=True)
    return places | {name: Place(cell, 0, f"`{name}`") for name, cell in cells if name != CONTROL}


class State:
    """Follows what a statement assigns, and any place where it or a function that it calls puts a tensor.

    Other changes are Python's side effects, which happen once, while it is traced.

    Attributes:
        before: What each of those places held at the start.
    """

    def __init__(self, scope: Sequence[Any]) -> None:
        frame: Any = sys._getframe()
        while CONTROL not in frame.f_code.co_freevars:
            frame = frame.f_back
        self.line, self.start = line_of(frame, frame.f_lineno), next_number()
        self.variables, self._watch = variables_of(scope[0]), Watch(*roots_of([frame]))
        self.before = {place: place.get() for place in self.variables.values()}
        self._dims = [(each, each.dims) for each in self._watch.seen.values() if isinstance(each, SymbolicTensor)]
        self._holders: set[int] = set()
        for holder in scope[1:]:
            with contextlib.suppress(Exception):  # The statement itself may make it.
                self._holders |= {id(holder()), id(getattr(holder(), "__dict__", None))}

    def changes(self) -> dict[Place, Any]:
        """The present value of all that has changed. It adds the places to follow to `before`."""
        found = {place: place.get() for place in self.before}
        for thing, before, now in self._watch.changes():
            holder = thing.variables if isinstance(thing, Globals) else thing
            for key in before | now:
                if (old := before.get(key, MISSING)) is (new := now.get(key, MISSING)):
                    continue
                is_attribute = isinstance(key, str) and not isinstance(holder, set | Iterator)
                if is_attribute or isinstance(holder, dict | list | CellType):
                    found[place := Place(holder, key)] = new
                    values = reachable([old, new]).values()
                    if id(holder) in self._holders or any(isinstance(x, Tensor | nest.Composite) for x in values):
                        self.before.setdefault(place, old)
                elif id(holder) in self._holders:
                    raise TypeError(f"A {type(holder).__name__} cannot be changed under a tensor's control {self.line}")
        return found

    def put(self, values: dict[Place, Any]) -> None:
        """Gives each place that is followed its value among these, or else the one that it started with."""
        for place, value in self.before.items():
            place.set(values.get(place, value))
        for tensor, dims in self._dims:  # What a branch tells `set_shape` holds only there.
            tensor.dims = dims

    def close(self) -> None:
        """From now on, it is an error to use a tensor that the statement has made."""
        if context.thread.trace is not None:
            context.thread.trace.statements.append(range(self.start, next_number()))
