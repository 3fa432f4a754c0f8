"""Branches on a traced condition. Both sides are traced, one after the other, and what they leave is merged."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from types import CellType
from typing import Any

import numpy as np

from tfrio._base import nest
from tfrio._base.arrays import RaggedArray, SparseArray
from tfrio._base.dtypes import bool_, string
from tfrio._graph import composite
from tfrio._graph.chosen import Chosen
from tfrio._graph.graph import split
from tfrio._graph.nodes import Node
from tfrio._graph.recording import current, is_at_hand, record, refuse, users_line
from tfrio._graph.table import basics
from tfrio._graph.table.basics import weak_kind
from tfrio._graph.traced import Memory, Traced
from tfrio._graph.watching import Globals, Watch, put_back, reachable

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
    """Once made, the side where `condition` is true is being traced.

    Attributes:
        kept: For each side that has returned, all that can be read afterwards.
        is_last: Whether the whole trace ends with it, so that the order and the class of a dict no longer matter.
    """

    def __init__(self, condition: Traced, *roots: Any) -> None:
        self._recording, self.line = current(), users_line()
        self._outer = self._recording.branch
        self._sides = [record("rows", side, [condition.node], bool_, ()) for side in (True, False)]
        self._watch = Watch(*roots)
        self._changes: list[dict[int, Any]] = []
        self._made: dict[tuple[int, int], tuple[Any, ...]] = {}
        self._copies: dict[int, list[Any]] = {}
        self._readable: dict[int, dict[Any, Any]] = {}
        self._older_chosen = len(self._recording.chosen)
        self.kept: dict[int, list[Any]] = {}
        self.is_last = False
        self._recording.watches.append(self._watch)
        self._recording.branch = self._sides[0]

    def switch(self) -> None:
        """Undoes what the first side has changed, and starts on the second."""
        for thing in self._undo():
            self._refuse_change(thing)
        self._renew_chosen()
        self._recording.branch = self._sides[1]

    def close(self) -> None:
        """Ends the second side, and gives each object that either has changed the contents of both."""
        for thing in self._undo():
            if self._is_read(0, thing):
                self._refuse_change(thing)
            del self._changes[1][id(thing)]
        self._recording.branch = self._outer
        self._recording.watches.pop()
        changed = [thing for thing, *_ in (self._changes[0] | self._changes[1]).values()]
        # Arrays first, since the containers may hold them.
        for thing in sorted(changed, key=lambda thing: not isinstance(thing, Traced)):
            try:
                put_back(thing, self._merged_contents(thing))
            except UnlikeError as error:
                if not isinstance(thing, CellType):
                    refuse(f"a {type(thing).__name__} is changed in a branch, and {error}", ALIKE, self.line)
                self._recording.unbound[""] = f"after the branch {self.line}, {error}"
                put_back(thing, {0: None})
                put_back(thing, {})
        self._renew_chosen()

    def _undo(self) -> list[Any]:
        """Gives the objects whose change cannot be undone."""
        for each in self._recording.chosen[self._older_chosen :]:
            each.look()
        changes = list(self._watch.changes())
        self._changes.append({id(change[0]): change for change in changes})
        return [thing for thing, before, _ in changes if not put_back(thing, before)]

    def _renew_chosen(self) -> None:
        for each in self._recording.chosen[self._older_chosen :]:
            each.renew()

    def _refuse_change(self, thing: Any) -> None:
        if isinstance(thing, Iterator):
            refuse("an iterator is advanced in a branch", "make a list of it before the branch", self.line)
        kind = "global variable" if isinstance(thing, Globals) else "class" if isinstance(thing, type) else None
        reason = f"a {kind or type(thing).__name__} is changed in a branch"
        refuse(reason, "make a new value on each side, or use np.where", self.line)

    def readable(self, side: int) -> dict[Any, Any]:
        """The objects that outlive a side that has returned."""
        if side not in self._readable:
            self._readable[side] = reachable(self.kept[side], self._contents(side))
        return self._readable[side]

    def _is_read(self, side: int, thing: Any) -> bool:
        return side not in self.kept or isinstance(thing, Globals | CellType | type) or id(thing) in self.readable(side)

    def _contents(self, side: int) -> dict[int, dict[Any, Any]]:
        """What each object that either side has changed held at the end of this one."""
        before = {key: change[1] for key, change in self._changes[1 - side].items()}
        return before | {key: change[2] for key, change in self._changes[side].items()}

    def _merged_contents(self, thing: Any) -> dict[Any, Any]:
        first, second = (self._contents(side)[id(thing)] for side in (0, 1))
        if isinstance(thing, Traced):
            return {0: self._merged_node({0: first[0], 1: second[0]})}
        if isinstance(thing, CellType) and first.keys() != second.keys():
            raise UnlikeError("only one side gives it a value")
        try:
            return self._merged_entries(first, second)
        except UnlikeError:
            if not self._is_read(0, thing):
                return self._merged_entries(dict.fromkeys(second, UNUSED), second)
            if not self._is_read(1, thing):
                return self._merged_entries(first, dict.fromkeys(first, UNUSED))
            raise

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
                return self._merged_container(model, sides)
        if len(sides) == 1 or (isinstance(first, str | np.dtype | range | slice) and repr(first) == repr(second)):
            return model
        raise UnlikeError(f"one side has {_described(first)} where the other has {_described(second)}")

    def _merged_container(self, model: Any, sides: dict[int, Any]) -> Any:
        def entries(side: int) -> dict[Any, Any]:
            value = sides.get(side, model)
            own = self._contents(side if side in sides else 1 - side).get(id(value))
            if own is None:
                own = dict(value) if isinstance(value, Mapping) else dict(enumerate(value))
            return own if side in sides else dict.fromkeys(own, UNUSED)

        kind, *others = {self._kind(value) for value in sides.values()}
        if others or not issubclass(kind, dict | list | tuple):
            names = " and ".join(f"a {type(value).__name__}" for value in sides.values())
            raise UnlikeError(f"{names} cannot be made one value")
        parts = self._merged_entries(entries(0), entries(1))
        if isinstance(model, tuple):
            return nest.rebuild(model, parts)
        put_back(made := {} if kind is dict else copy.copy(model), parts)
        # Two copies of one object stand for each other too.
        sources = [value for value in sides.values() if id(value) in self._watch.seen]
        for value in sides.values():
            sources += self._copies.setdefault(id(value), [])
            self._copies[id(value)].append(made)
        if (chosen := Chosen(made, list(sides.values()), sources, self.line)).ends[1]:
            self._recording.chosen.append(chosen)
        return made

    def _kind(self, value: Any) -> type:
        is_ours = type(value).__module__.startswith("tfrio.")
        return dict if isinstance(value, Mapping) and (self.is_last or is_ours) else type(value)

    def _merged_entries(self, first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
        if first.keys() != second.keys():
            raise UnlikeError(f"only one side has the keys or places {[*first.keys() ^ second.keys()]}")
        if list(first) != list(second) and not self.is_last:
            raise UnlikeError(f"the sides have their keys in different orders: {list(first)} and {list(second)}")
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
        shared += [Memory(value) for value in values if isinstance(value, np.ndarray)]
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


def choose(condition: Any, first: Callable[[], Any], second: Callable[[], Any], *roots: Any) -> Any:
    """`first() if condition else second()`. `roots` lead to anything else that the two may change."""
    if not isinstance(flag := truth(condition), Traced):
        return first() if flag else second()
    branch = Branch(flag, first, second, *roots)
    one = first()
    branch.switch()
    other = second()
    branch.close()
    try:
        return branch.merged(one, other)
    except UnlikeError as error:
        refuse(str(error), ALIKE)
