"""Branches on a traced condition. Both sides are traced, one after the other, and what they leave is merged."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from types import CellType
from typing import Any

import numpy as np

from tfrio._base import nest
from tfrio._base.arrays import RaggedArray, SparseArray
from tfrio._base.dtypes import bool_, string
from tfrio._graph import composite
from tfrio._graph.graph import split
from tfrio._graph.nodes import Node
from tfrio._graph.recording import current, is_at_hand, record, refuse, users_line
from tfrio._graph.table import basics
from tfrio._graph.table.basics import weak_kind
from tfrio._graph.traced import Memory, Traced
from tfrio._graph.watching import Globals, Watch, put_back

#: Stands for a value on a side that has left the function, and so will never use it.
UNUSED: Any = object()

_ARRAYS = (Traced, np.ndarray, np.generic, int, float, bytes)


class UnlikeError(Exception):
    """The two sides have left values that cannot be one."""


def truth(value: Any) -> Any:
    """A traced boolean, or Python's own."""
    if not isinstance(value, Traced):
        return bool(value)
    if any(size not in (1, None) for size in value.dims):
        refuse("an array of several elements is neither true nor false", "use any(), all() or np.where")
    scalar = basics.with_axes(value, [])
    return Traced((scalar != b"" if scalar.dtype == string else basics.astype(scalar, bool_)).node, is_weak=True)


class Branch:
    """Once made, the side where `condition` is true is being traced."""

    def __init__(self, condition: Traced, *reachable: Any) -> None:
        self._recording, self.line = current(), users_line()
        self._outer = self._recording.branch
        self._sides = [record("rows", side, [condition.node], bool_, ()) for side in (True, False)]
        self._watch = Watch(*reachable)
        self._changes: list[dict[int, Any]] = []
        self._made: dict[tuple[int, int], tuple[Any, ...]] = {}
        self._recording.watches.append(self._watch)
        self._recording.branch = self._sides[0]

    def switch(self) -> None:
        """Undoes what the first side has changed, and starts on the second."""
        self._undo()
        self._recording.branch = self._sides[1]

    def close(self) -> None:
        """Ends the second side, and gives each object that either has changed the contents of both."""
        self._undo()
        self._recording.branch = self._outer
        self._recording.watches.pop()
        changed = (self._changes[0] | self._changes[1]).items()
        # Arrays first, since the containers may hold them.
        for key, (thing, before, _) in sorted(changed, key=lambda item: not isinstance(item[1][0], Traced)):
            first, second = (side[key][2] if key in side else before for side in self._changes)
            try:
                if isinstance(thing, Traced):
                    put_back(thing, {0: self._merged_node({0: first[0], 1: second[0]})})
                else:
                    put_back(thing, self._merged_entries(first, second))
            except UnlikeError as error:
                if not isinstance(thing, CellType):
                    refuse(f"a {type(thing).__name__} is changed in a branch, and {error}", ALIKE, self.line)
                put_back(thing, {0: None})
                put_back(thing, {})

    def _undo(self) -> None:
        changes = list(self._watch.changes())
        for thing, before, _ in changes:
            if not put_back(thing, before):
                kind = "global variable" if isinstance(thing, Globals) else type(thing).__name__
                refuse(f"a {kind} is changed in a branch", "make a new value on each side, or use np.where", self.line)
        self._changes.append({id(change[0]): change for change in changes})

    def merged(self, first: Any, second: Any) -> Any:
        """The value that is `first` where the condition is true, and `second` elsewhere."""
        if (key := (id(first), id(second))) not in self._made:
            self._made[key] = self._merge(first, second), first, second
        return self._made[key][0]

    def _merge(self, first: Any, second: Any) -> Any:
        sides = {side: value for side, value in enumerate((first, second)) if value is not UNUSED}
        model = next(iter(sides.values()), UNUSED)
        if first is second or (len(sides) == 1 and id(model) in self._watch.seen):
            return model
        if all(isinstance(value, _ARRAYS) for value in sides.values()):
            is_constant = not any(isinstance(value, Traced) for value in sides.values())
            is_same = is_constant and type(first) is type(second) and not np.ndim(first) and repr(first) == repr(second)
            return model if is_same or (is_constant and len(sides) == 1) else self._merged_array(sides)
        kinds = {SparseArray: "sparse", RaggedArray: "ragged"}
        for kind, name in kinds.items():
            if all(isinstance(value, kind) for value in sides.values()):
                parts = self._merge(*(UNUSED if value is UNUSED else tuple(split(value)) for value in (first, second)))
                return composite.of_parts(name, list(parts))
        for kind in (Mapping, list, tuple):
            if all(isinstance(value, kind) for value in sides.values()):
                return self._merged_container(model, first, second)
        if len(sides) == 1 or (isinstance(first, str | np.dtype | range | slice) and repr(first) == repr(second)):
            return model
        raise UnlikeError(f"one side has {_described(first)} where the other has {_described(second)}")

    def _merged_container(self, model: Any, *sides: Any) -> Any:
        def entries(side: Any) -> dict[Any, Any]:
            own = (
                dict(each) if isinstance(each := model if side is UNUSED else side, Mapping) else dict(enumerate(each))
            )
            return dict.fromkeys(own, UNUSED) if side is UNUSED else own

        parts = self._merged_entries(*map(entries, sides))
        if isinstance(model, tuple):
            return nest.rebuild(model, parts)
        made = parts if isinstance(model, Mapping) else list(parts.values())
        older = [side for side in sides if id(side) in self._watch.seen]
        self._recording.merged.append((Watch(made, is_deep=False), Watch(*older, is_deep=False), self.line))
        return made

    def _merged_entries(self, first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
        if first.keys() != second.keys():
            raise UnlikeError(f"only one side has the keys or places {[*first.keys() ^ second.keys()]}")
        return {key: self.merged(first[key], second[key]) for key in first}

    def _merged_array(self, sides: dict[int, Any]) -> Traced:
        values = list(sides.values())
        if any(isinstance(value, Traced) and value.is_stale for value in values):
            raise UnlikeError("it shares memory with an array that has been written to")
        strong = {basics.lift(value).dtype for value in values if not weak_kind(value)}
        if len(strong) > 1 or (string in strong and any(map(weak_kind, values))) or strong - {basics.promoted(*values)}:
            raise UnlikeError(f"one side has {_described(values[0])} where the other has {_described(values[-1])}")
        nodes = {}
        for side, value in sides.items():
            self._recording.branch = self._sides[side]
            nodes[side] = basics.operand(value, basics.promoted(*values)).node
        self._recording.branch = self._outer
        node = self._merged_node(nodes)
        shared = [own for value in values if isinstance(value, Traced) for own in value.memories]
        shared += [Memory(is_constant=True)] * any(isinstance(value, np.ndarray) for value in values)
        return Traced(node, not strong, list(dict.fromkeys(shared)) if any(map(_is_array, values)) else ())

    def _merged_node(self, nodes: dict[int, Node]) -> Node:
        first, *_ = every = list(nodes.values())
        if len({None if node.dims is None else len(node.dims) for node in every}) > 1:
            raise UnlikeError(f"the sides differ in rank: {every[0].dims} and {every[1].dims}")
        if all(node is first for node in every) and is_at_hand(first):
            return first
        sizes = zip(*(node.dims or () for node in every), strict=True)
        dims = None if first.dims is None else tuple(own[0] if len(set(own)) == 1 else None for own in sizes)
        return record(
            "merge", None, [each for side in nodes for each in (self._sides[side], nodes[side])], first.dtype, dims
        )


ALIKE = "give both sides one structure, rank and dtype"


def _is_array(value: Any) -> bool:
    return value.is_array if isinstance(value, Traced) else isinstance(value, np.ndarray)


def _described(value: Any) -> str:
    if isinstance(value, Traced) and not value.is_weak:
        return f"{value.dtype} of shape {value.held.dims}"
    return f"Python's {value.dtype.name.removesuffix('64')}" if isinstance(value, Traced) else f"{value!r:.60}"


def choose(condition: Any, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
    """`first() if condition else second()`."""
    if not isinstance(flag := truth(condition), Traced):
        return first() if flag else second()
    branch = Branch(flag, first, second, dict(sys._getframe(1).f_locals))
    one = first()
    branch.switch()
    other = second()
    branch.close()
    try:
        return branch.merged(one, other)
    except UnlikeError as error:
        refuse(str(error), ALIKE)
