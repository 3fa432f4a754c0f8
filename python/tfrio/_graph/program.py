"""Lays a graph out as the core takes it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from tfrio import _native
from tfrio._base.dtypes import Array, bool_, dtype_name
from tfrio._graph.crops import fuse_crops
from tfrio._graph.frames import DECODES, choose_first
from tfrio._graph.nodes import Node, Place, behind

#: The ops that need to know the shape of their result.
_SHAPED = ("input", "pick", "ensure", *DECODES)
#: The ops whose nodes are told apart by their numbers, or that are read only once.
_UNSHARED = ("rows", "call", "pick")
_FEW = 16


def program_of(
    outputs: Sequence[Node],
    limit: int,
    conditions: Sequence[Node] = (),
    keys: Sequence[Any] | None = None,
    checks: Sequence[Node] = (),
) -> _native.Program:
    """A program of what the outputs, the conditions and the checks use, and of nothing else.

    Each node runs as late as it can: only for the rows that have passed all the conditions that do not need it.

    Args:
        limit: The most bytes that an array may take.
        keys: What an error in the batch of each output is to name.
    """
    wanted = iter(fuse_crops(choose_first([*conditions, *checks, *outputs])))
    conditions, checks, outputs = ([next(wanted) for _ in group] for group in (conditions, checks, outputs))
    layout = _Layout({*conditions, *outputs})
    for condition in conditions:
        layout.keep(condition)
    layout.add(checks)
    layout.add(outputs)
    description = {
        "nodes": layout.nodes,
        "places": [place._asdict() for place in layout.places],
        "outputs": [layout.numbers[node] for node in outputs],
        "keys": [key if isinstance(key, str) else None for key in keys or outputs],
        "kept": layout.kept,
        "limit": limit,
    }
    return _native.Program(json.dumps(description), layout.constants, layout.programs, layout.functions)


def _as_constant(node: Node) -> Array | None:
    """Its value, if it is a constant or a scalar one with more axes."""
    if node.op == "axes" and (scalar := node.inputs[0]).op == "constant" and not scalar.attrs.ndim:
        return scalar.attrs.reshape(node.dims)  # type: ignore[no-any-return]
    return node.attrs if node.op == "constant" else None


class _Layout:
    def __init__(self, outputs: set[Node]) -> None:
        self._outputs = outputs
        self.nodes: list[dict[str, Any]] = []
        self.constants: list[Array] = []
        self.programs: list[_native.Program] = []
        self.functions: list[Any] = []
        self.places: dict[Place, int] = {}
        self.numbers: dict[Node, int] = {}
        self.kept: int | None = None
        self._made: dict[Any, int] = {}

    def keep(self, condition: Node) -> None:
        self.add([rows := Node("rows", True, [condition], bool_, ())])
        self.kept = self.numbers[rows]
        # A branch that later nodes lie in has fewer rows from here on.
        self.numbers = {node: number for node, number in self.numbers.items() if node.op != "rows"}

    def add(self, wanted: Sequence[Node]) -> None:
        for node in behind(wanted, self.numbers):
            if node in self._outputs or _as_constant(node) is None:
                self._number(node)

    def _number(self, node: Node) -> int:
        """A constant is laid out when it is used, in the shape in which it is, and a value that is made twice once."""
        if node in self.numbers:
            return self.numbers[node]
        op, attrs, inputs = node.op, node.attrs, node.inputs
        if (constant := _as_constant(node)) is not None:
            op, attrs, inputs = "constant", self._constant(constant), ()
        elif op == "call":
            attrs = self._numbered(attrs)
        within = None if op == "constant" else self.kept if node.within is None else self._number(node.within)
        entry = {
            "op": op if attrs is None else {op: attrs},
            "inputs": [self._number(each) for each in inputs],
            "within": within,
            "dtype": dtype_name(node.dtype),
            "shape": node.dims if op in _SHAPED or node in self._outputs else None,
        }
        key = node if op in _UNSHARED else (repr(entry), node.place.feature, node.place.skips)
        number = self.numbers[node] = self._made.setdefault(key, len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(entry | {"place": self.places.setdefault(node.place, len(self.places))})
        return number

    def _constant(self, array: Array) -> int:
        key = (array.dtype, array.shape, array.tobytes() if array.size <= _FEW else id(array))
        if (number := self._made.setdefault(key, len(self.constants))) == len(self.constants):
            self.constants.append(array)
        return number

    def _numbered(self, attrs: Any) -> Any:
        """Those of a call, with a number in place of each graph or function."""
        if isinstance(attrs, dict):
            return {name: self._numbered(own) for name, own in attrs.items()}
        if not callable(attrs):
            return attrs
        callees, callee = (self.programs, attrs.program()) if hasattr(attrs, "nodes") else (self.functions, attrs)
        callees.append(callee)
        return len(callees) - 1
