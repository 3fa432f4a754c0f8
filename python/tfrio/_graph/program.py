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


def program_of(
    outputs: Sequence[Node], limit: int, conditions: Sequence[Node] = (), keys: Sequence[Any] | None = None
) -> _native.Program:
    """A program of what the outputs and the conditions use, and of nothing else.

    Each node runs as late as it can: only for the rows that have passed all the conditions that do not need it.

    Args:
        limit: The most bytes that an array may take.
        keys: What an error in the batch of each output is to name.
    """
    wanted = fuse_crops(choose_first([*conditions, *outputs]))
    conditions, outputs, layout = wanted[: len(conditions)], wanted[len(conditions) :], _Layout(set(wanted))
    for condition in conditions:
        layout.keep(condition)
    layout.add(outputs)
    description = {
        "nodes": layout.nodes,
        "places": [place._asdict() for place in layout.places],
        "outputs": [layout.numbers[node] for node in outputs],
        "keys": [key if isinstance(key, str) else None for key in keys or outputs],
        "kept": layout.kept,
        "limit": limit,
    }
    return _native.Program(json.dumps(description), layout.constants)


class _Layout:
    def __init__(self, outputs: set[Node]) -> None:
        self._outputs = outputs
        self.nodes: list[dict[str, Any]] = []
        self.constants: list[Array] = []
        self.places: dict[Place, int] = {}
        self.numbers: dict[Node, int] = {}
        self.kept: int | None = None

    def keep(self, condition: Node) -> None:
        self.add([rows := Node("rows", True, [condition], bool_, ())])
        self.kept = self.numbers[rows]
        # A branch that later nodes lie in has fewer rows from here on.
        self.numbers = {node: number for node, number in self.numbers.items() if node.op != "rows"}

    def add(self, wanted: Sequence[Node]) -> None:
        for node in behind(wanted, self.numbers):
            attrs, self.numbers[node] = node.attrs, len(self.nodes)
            if node.op == "constant":
                attrs = len(self.constants)
                self.constants.append(node.attrs)
            self.nodes.append(
                {
                    "op": node.op if attrs is None else {node.op: attrs},
                    "inputs": [self.numbers[each] for each in node.inputs],
                    "within": self.kept if node.within is None else self.numbers[node.within],
                    "dtype": dtype_name(node.dtype),
                    "shape": node.dims if node.op in ("input", *DECODES) or node in self._outputs else None,
                    "place": self.places.setdefault(node.place, len(self.places)),
                }
            )
