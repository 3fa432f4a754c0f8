"""Sparse and ragged arrays whose parts are traced."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any

import numpy as np

from tfrio._base import nest
from tfrio._base.arrays import ArraySpec, RaggedArray, SparseArray, filled
from tfrio._base.dtypes import bool_, float64, int64
from tfrio._graph.graph import joined, split
from tfrio._graph.nodes import Leaf, Node, Origin
from tfrio._graph.recording import refuse
from tfrio._graph.table import basics
from tfrio._graph.table.basics import lift, require
from tfrio._graph.traced import Memory, Traced, product


def _filler(shape: Any, like: Any, value: Any) -> Traced:
    own = (
        basics.operand(value, like.dtype)
        if isinstance(value, Traced)
        else lift(filled(np.shape(value), like.dtype, value))
    )
    return basics.broadcast(own, shape)


class TracedSparse(SparseArray):
    __slots__ = ()

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        parts: Any = basics.integers(indices), lift(values), basics.integers(dense_shape)
        self.indices, self.values, self.dense_shape = parts

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(Traced(lift(size).node, is_weak=True) for size in self.dense_shape)

    def to_dense(self, default_value: Any = None) -> Any:
        shape, indices = self.shape, lift(self.indices)
        indices = require(indices, (indices >= 0) & (indices < self.dense_shape), "an index lies outside the shape")
        places: Any = sum(indices[:, axis] * product(shape[axis + 1 :]) for axis in range(len(shape)))
        places = require(places, np.diff(np.sort(places)) > 0, "an index is given twice")
        flat = basics.put(_filler([product(shape)], self.values, default_value), places, lift(self.values))
        return basics.reshape(flat, shape)

    def __getitem__(self, index: Any) -> Any:
        refuse("a SparseArray cannot be indexed", "use its values, or to_dense()")


class TracedRagged(RaggedArray):
    __slots__ = ()

    def __init__(self, values: Any, row_splits: Any) -> None:
        parts: Any = as_traced(values), lift(row_splits)
        self.values, self.row_splits = parts

    @property
    def shape(self) -> tuple[Any, ...]:
        return (self.row_splits.size - 1, None, *self.values.shape[1:])

    def with_flat_values(self, values: Any) -> RaggedArray:
        nested = isinstance(self.values, RaggedArray)
        return TracedRagged(self.values.with_flat_values(values) if nested else values, self.row_splits)

    def to_dense(self, default_value: Any = None) -> Any:
        values: Any = self.values.to_dense(default_value) if isinstance(self.values, RaggedArray) else self.values
        splits: Any = basics.astype(lift(self.row_splits), int64)
        count, lengths = values.shape[0], np.diff(splits)
        are_whole = (splits[0] == 0) & (splits[-1] == count) & np.all(lengths >= 0)
        longest = require(lengths.max(initial=0), are_whole, "row_splits must rise from 0 to the number of values")
        steps: Any = basics.arange(longest)
        padded = basics.join([values, _filler([1, *values.shape[1:]], values, default_value)], 0)
        return basics.take(padded, np.where(steps < lengths[:, None], splits[:-1, None] + steps, count))

    def __getitem__(self, index: Any) -> Any:
        refuse("the rows of a traced RaggedArray cannot be indexed", "use its values, or to_dense()")


def as_traced(value: Any) -> Any:
    """A leaf of an element, as a dense, sparse or ragged traced value."""
    kind = "sparse" if isinstance(value, SparseArray) else "dense"
    return of_parts(kind, [lift(part) for part in split(value)])


def of_parts(kind: str, parts: list[Traced]) -> Any:
    return joined(kind, parts, TracedSparse, TracedRagged)


def of_leaves(leaves: Any) -> Any:
    """An element of traced values."""
    made: dict[Any, Traced] = {}
    memories: dict[Any, Memory] = {}

    def part(node: Node, origin: Origin | None) -> Traced:
        if origin is None:
            return Traced(node)
        own = [memories.setdefault(key, Memory()) for key in origin.memories]
        return made.setdefault(origin.identity, Traced(node, origin.is_weak, own))

    return nest.map_leaves(
        lambda leaf: of_parts(leaf.kind, [part(*pair) for pair in zip_longest(leaf.parts, leaf.origins)]), leaves
    )


def as_leaves(element: Any) -> Any:
    """The inverse of `of_leaves`."""
    numbers: dict[int, int] = {}

    def number(thing: Any) -> int:
        return numbers.setdefault(id(thing), len(numbers))

    def origin(value: Any, node: Node) -> Origin:
        is_weak = basics.weak_kind(value) is not None and node.dtype in (bool_, int64, float64)
        if isinstance(value, Traced):
            return Origin(is_weak, number(value), tuple(map(number, value.memories)) * value.is_array)
        owners = [value.base if isinstance(value.base, np.ndarray) else value] if isinstance(value, np.ndarray) else []
        return Origin(is_weak, number(value), tuple(map(number, owners)))

    def leaf_of(value: Any) -> Leaf:
        leaf = as_leaf(value)
        leaf.origins = tuple(map(origin, split(value), leaf.parts))
        return leaf

    return nest.map_leaves(leaf_of, element)


def as_leaf(value: Any) -> Leaf:
    values, *others = parts = [lift(part).node for part in split(value)]
    if isinstance(value, SparseArray):
        return Leaf(ArraySpec((None,) * len(value.dense_shape), values.dtype, "sparse"), parts)
    if not others:
        return Leaf(ArraySpec(values.dims, values.dtype), parts)
    (splits,) = others[0].dims or ()
    shape = (splits and splits - 1, *[None] * len(others), *(values.dims or ())[1:])
    return Leaf(ArraySpec(shape, values.dtype, "ragged"), parts)
