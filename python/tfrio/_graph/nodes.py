"""The nodes of a graph. `rust/core/src/graph/op.rs` has the ops that they may name."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tfrio._base.arrays import ArraySpec
from tfrio._base.dtypes import Array, DType

#: `None` is a size that varies.
Dims: TypeAlias = tuple[int | None, ...]

_numbers = itertools.count()


class Place(NamedTuple):
    """What an error at a node says, and whether it only drops the element."""

    line: str = ""
    feature: str | None = None
    skips: bool = False


class Node:
    """One call of an op, and the value that it makes.

    Attributes:
        dims: `None` if even the rank varies. Such a value can only be passed on.
        within: The `rows` node of the branch that it lies in.
        number: Nodes can run in the order of these.
    """

    __slots__ = ("attrs", "dims", "dtype", "inputs", "number", "op", "place", "within")

    def __init__(
        self,
        op: str,
        attrs: Any,
        inputs: Sequence[Node],
        dtype: DType,
        dims: Dims | None,
        within: Node | None = None,
        place: Place = Place(),  # noqa: B008
    ) -> None:
        self.op, self.attrs, self.inputs, self.dtype, self.dims = op, attrs, tuple(inputs), dtype, dims
        self.within, self.place, self.number = within, place, next(_numbers)

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__ if name != "number"}

    def but(self, **changes: Any) -> Node:
        return Node(**self.fields() | changes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self.op, self.attrs, self.inputs, self.dtype, self.dims, self.within, self.place)


def digest(array: Array) -> bytes:
    """Of an array's bytes, which are copied only if they lie apart. Objects count by their identity."""
    flat: Any = array.tobytes() if array.dtype.hasobject else np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return hashlib.sha1(flat, usedforsecurity=False).digest()


class Origin(NamedTuple):
    """What the next function could tell of a value that a plain one had returned, beyond its dtype and shape.

    Attributes:
        identity: Equal for the leaves that are one object.
        memories: Stand for what it lies in. A scalar has none.
    """

    is_weak: bool
    identity: Any
    memories: tuple[Any, ...]


class Leaf:
    """One array of an element.

    Attributes:
        parts: Its values, and then its row splits, outermost first, or its indices and its shape.
        origins: One for each part, if it comes from a marked function.
    """

    origins: tuple[Origin, ...] = ()

    def __init__(self, spec: ArraySpec, parts: Sequence[Node]) -> None:
        self.spec, self.kind, self.parts = spec, spec.kind, tuple(parts)


def behind(wanted: Iterable[Node], known: Container[Node] = ()) -> list[Node]:
    """The nodes that it takes to compute `wanted` from those `known`, in an order in which they can run."""
    found: set[Node] = set()
    waiting: list[Node | None] = list(wanted)
    while waiting:
        if (node := waiting.pop()) is not None and node not in known and node not in found:
            found.add(node)
            waiting += (*node.inputs, node.within)
    return sorted(found, key=lambda node: node.number)


def rebuilt(wanted: Sequence[Node], rule: Callable[[Node, Node], Node]) -> list[Node]:
    """`wanted` again, with what `rule` makes of each node and of its copy on the rebuilt inputs."""
    made: dict[Node | None, Any] = {None: None}
    for node in behind(wanted):
        made[node] = rule(node, node.but(inputs=[made[each] for each in node.inputs], within=made[node.within]))
    return [made[node] for node in wanted]
