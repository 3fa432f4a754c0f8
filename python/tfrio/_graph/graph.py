"""A function that has been traced."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base import nest
from tfrio._base.arrays import ArraySpec, RaggedArray, SparseArray, as_array
from tfrio._graph.nodes import Leaf, Node, behind, digest, rebuilt
from tfrio._graph.program import program_of
from tfrio.errors import InvalidArgumentError


class Graph:
    """It holds none of the function's code, so it always pickles. Calling it runs it in the core, on one element.

    Attributes:
        element: What the function takes, and `result` what it gives: structures of `Leaf`.
        limit: The most bytes that an array may take.
        checks: Nodes that run for every element that is delivered, whatever uses them.
    """

    def __init__(self, name: str, element: Any, result: Any, limit: int, checks: Sequence[Node] = ()) -> None:
        # First and in order, so that pickling finds each node's inputs done and does not recurse.
        self.nodes = behind([*parts_of(result), *checks])
        self.__name__, self.element, self.result, self.limit, self.checks = name, element, result, limit, tuple(checks)
        self._program: _native.Program | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_program": None}

    @property
    def spec(self) -> Any:
        return specs_of(self.result)

    def uses(self, *ops: str) -> bool:
        return any(node.op in ops for node in self.nodes)

    def is_like(self, other: Graph) -> bool:
        return self._outline() == other._outline()

    def _outline(self) -> tuple[Any, ...]:
        numbers: dict[Node | None, int] = {None: -1} | {node: n for n, node in enumerate(self.nodes)}

        def outline(node: Node) -> tuple[Any, ...]:
            own = node.attrs
            attrs = (own.tolist() if own.dtype == object else digest(own)) if node.op == "constant" else own
            return node.op, attrs, [numbers[each] for each in (*node.inputs, node.within)], node.dtype, node.dims

        return list(map(outline, self.nodes)), nest.map_leaves(
            lambda leaf: [*map(numbers.get, leaf.parts)], self.result
        )

    def applied_to(self, element: Any, skips: bool) -> tuple[Any, list[Node]]:
        """The result and the checks, built again on the leaves of `element`. With `skips`, a fault drops it."""
        pairs = paired(self.element, element)
        given = {own: other for ours, theirs in pairs for own, other in zip(ours.parts, theirs.parts, strict=True)}

        def rule(old: Node, node: Node) -> Node:
            return given.get(old) or node.but(place=node.place._replace(skips=skips))

        parts = iter(rebuilt([*parts_of(self.result), *self.checks], rule))
        return nest.map_leaves(lambda leaf: Leaf(leaf.spec, [next(parts) for _ in leaf.parts]), self.result), [*parts]

    def program(self) -> _native.Program:
        if self._program is None:
            self._program = program_of(parts_of(self.result), self.limit, checks=self.checks)
        return self._program

    def __call__(self, *arguments: Any) -> Any:
        values = arrays_of(self.element, arguments if type(self.element) is tuple else arguments[0])
        arrays = iter(self.program().run(values))
        return nest.map_leaves(lambda leaf: joined(leaf.kind, [next(arrays) for _ in leaf.parts]), self.result)


def parts_of(leaves: Any) -> list[Node]:
    return [part for leaf in nest.leaves(leaves) for part in leaf.parts]


def specs_of(leaves: Any) -> Any:
    return nest.map_leaves(lambda leaf: leaf.spec, leaves)


def paired(model: Any, other: Any) -> Iterator[tuple[Any, Any]]:
    """Each leaf of `model`, with what `other` has under the same keys."""
    if not isinstance(model, Mapping) and not nest.is_tuple(model):
        yield model, other
        return
    nest.check_alike(model, [other], "the element that the function was traced for, and this one,")
    for key in nest.keys(model):
        yield from paired(model[key], other[key])


def split(value: Any) -> list[Any]:
    """A dense, sparse or ragged array as the parts of a `Leaf`."""
    if isinstance(value, SparseArray):
        return [value.values, value.indices, value.dense_shape]
    if isinstance(value, RaggedArray):
        values, *inner = split(value.values)
        return [values, value.row_splits, *inner]
    return [value]


def joined(kind: str, parts: list[Any], sparse: Any = SparseArray, ragged: Any = RaggedArray) -> Any:
    """The inverse of `split`."""
    values, *others = parts
    if kind == "sparse":
        return sparse(others[0], values, others[1])
    for splits in reversed(others):
        values = ragged(values, splits)
    return values


def arrays_of(leaves: Any, element: Any) -> list[list[Any]]:
    """The parts of each value of an element, in the order of the `leaves` that stand for it."""
    return [_arrays_of(value, leaf) for leaf, value in paired(leaves, element)]


def _arrays_of(value: Any, leaf: Leaf) -> list[Any]:
    parts = [np.asarray(as_array(part)) for part in split(value)]
    if len(parts) != len(leaf.parts):
        raise InvalidArgumentError(f"the function was traced for {leaf.spec}, found {ArraySpec.like(value)}")
    return parts
