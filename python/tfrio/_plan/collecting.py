"""Has the core make the batches that `collate` would, of what a compiled function gives."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio._base.arrays import ArraySpec, RaggedArray, SparseArray
from tfrio._base.batching import Batching
from tfrio._base.collate import collate, padded_sizes, row_splits, sparse_batch
from tfrio._base.dtypes import DType, as_dtype, int64
from tfrio._graph import composite
from tfrio._graph.graph import Graph, parts_of, split
from tfrio._graph.nodes import Dims, Leaf, Node
from tfrio._graph.table import basics
from tfrio._graph.traced import Traced
from tfrio._graph.tracing import Tracer
from tfrio._plan.steps.computing import Batches
from tfrio._schema.columns import NotNativeError, pad_layout


def collecting(tracer: Tracer, how: Batching) -> tuple[Graph, Batches, Graph | None]:
    """What each row gives, how that is put together, and what then makes any sparse or ragged arrays of it."""
    collector = _Collector()
    whole = tracer.ours(lambda element: collate([element], how, batch_leaf=collector.leaf), "batch")
    each_row = Graph("batch", tracer.element, _leaves(collector.rows), tracer.limit)
    if parts_of(whole.result) == collector.arrays:
        return each_row, Batches(collector.layouts, collector.keys, whole.result), None
    after = Graph("batch", _leaves(collector.arrays), whole.result, tracer.limit)
    return each_row, Batches(collector.layouts, collector.keys, after.element), after


def _leaves(nodes: list[Node]) -> tuple[Leaf, ...]:
    return tuple(Leaf(ArraySpec(node.dims, node.dtype), [node]) for node in nodes)


class _Collector:
    """Attributes:
    rows: What each row gives, each with a layout and a key.
    arrays: What the layouts make of those.
    """

    def __init__(self) -> None:
        self.rows: list[Node] = []
        self.layouts: list[Any] = []
        self.keys: list[Any] = []
        self.arrays: list[Node] = []

    def leaf(self, items: Any, how: Batching, parent: Batching, key: Any, *_: Any) -> tuple[Any, Any]:
        """As `collate`'s own, for elements whose sizes it is not told."""
        (x,), self._key = items, key
        if how.mode == "pad" and (not isinstance(x, Traced) or x.ndim or how.sizes(0)):
            return self._padded(x, how.for_leaf(parent, x.dtype))
        if isinstance(x, SparseArray):
            return self._sparse(x), None
        if isinstance(x, RaggedArray) or (how.mode == "ragged" and x.ndim):
            return self._ragged(
                x, x.row_splits.dtype if isinstance(x, RaggedArray) else as_dtype(how.row_splits_dtype)
            ), None
        return self._stacked(x), None

    def _add(self, x: Traced, layout: Any, *made: tuple[DType, Dims]) -> list[Any]:
        self.rows.append(x.node)
        self.layouts.append(layout)
        self.keys.append(self._key)
        self.arrays += (nodes := [Node("input", None, (), *each) for each in made])
        return [Traced(node) for node in nodes]

    def _stacked(self, x: Traced) -> Any:
        return self._add(x, "stack" if None in x.dims else {"fixed": x.dims}, (x.dtype, (None, *x.dims)))[0]

    def _joined(self, x: Any) -> list[Any]:
        """The rows end to end, and the length of each."""
        return self._add(x, "join", (x.dtype, (None, *x.dims[1:])), (int64, (None,)))

    def _padded(self, x: Any, how: Batching) -> tuple[Any, Any]:
        known, report = None, "length"
        if isinstance(x, Traced):
            report = report if x.ndim == 1 else "shape"
        else:
            value, lists = how.value(x.dtype), len(split(x))
            known = (
                (None,) * len(x.shape)
                if isinstance(x, SparseArray)
                else (None,) * lists + (1,) * (len(x.shape) - lists)
            )
            x = x.to_dense(value)
        sizes, multiples = padded_sizes(how, x.ndim, known, None)
        is_kept = all(
            own is not None and (size or own) == own and (size or own % multiple == 0) and size != 0
            for own, size, multiple in zip(x.dims, sizes, multiples, strict=True)
        )
        if is_kept and not how.with_lengths:
            return self._stacked(x), None
        options = {
            "sizes": sizes,
            "multiples": multiples,
            "truncate": how.truncate,
            "report": report if how.with_lengths else None,
        }
        lengths: list[Any] = [(int64, (None,) if report == "length" else (None, x.ndim))] * how.with_lengths
        padded, *told = self._add(
            x, pad_layout(how.value(x.dtype), **options), (x.dtype, (None,) * (1 + x.ndim)), *lengths
        )
        return padded, told[0] if told else None

    def _sparse(self, x: Any) -> SparseArray:
        (values, counts), (indices, _), shapes = (
            self._joined(x.values),
            self._joined(x.indices),
            self._stacked(x.dense_shape),
        )
        indices, shape = sparse_batch(basics.arange(counts.size), counts, indices, shapes)
        return composite.TracedSparse(indices, values, shape)

    def _ragged(self, x: Any, dtype: DType) -> Any:
        values, *levels = split(x)
        if None in values.dims[1:]:
            raise NotNativeError  # Whether those axes become ragged depends on the rows.
        joined = [self._joined(each) for each in (*map(np.diff, levels), values)]
        lengths = [joined[0][1], *(level for level, _ in joined[:-1])]
        splits = [basics.narrow(basics.lift(row_splits(each)), dtype) for each in lengths]
        return composite.of_parts("ragged", [joined[-1][0], *splits])
