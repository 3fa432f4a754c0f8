"""Traces a function that has the mark of `tfrio.jit`, for the step that is being added."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tfrio._base import nest
from tfrio._base.arguments import Seed
from tfrio._base.dtypes import as_dtype
from tfrio._graph.graph import Graph, paired
from tfrio._graph.merging import truth
from tfrio._graph.nodes import Origin
from tfrio._graph.table.basics import require
from tfrio._graph.tracing import Raggedness, Tracer, inputs_for
from tfrio._plan.steps.base import Step, name_of
from tfrio._plan.steps.batches import Bucket, Grouping
from tfrio._plan.steps.caching import Cache
from tfrio._plan.steps.combine import Concatenate, Enumerate, Zip
from tfrio._plan.steps.kernels import Cast, Stack
from tfrio._plan.steps.order import Distribute, Prefetch
from tfrio._plan.steps.padding import has_dict, keeping_marks
from tfrio._plan.steps.values import Call, Filter, Map, Parse, limit_for

_marks = itertools.count()


def compiled(step: Call | Bucket) -> Step:
    """`step`, with the graph of its function in place of that. The types of its input must be known."""
    source, seed = step.input, getattr(step, "seed", None)
    if isinstance(step, Bucket):
        graph = _tracer_after(source).users(
            step.length, name_of(step.length), False, lambda call: call, only_looks=True
        )
        return step.on(source, length=graph, is_compiled=True)
    # Two steps with one seed must not draw the same numbers.
    number = 1 + sum(isinstance(each, Call) and each.seed is not None for each in source.walk())
    tracer = _tracer_after(source)._replace(salt=(seed.value if seed else 0) + number * 0x9E3779B97F4A7C15)

    def around(call: Callable[[Any], Any]) -> Callable[[Any], Any]:
        if isinstance(step, Filter):
            return lambda element: truth(call(element))
        return keeping_marks(call, check=_for_rows) if source.marks_padding and has_dict(source.spec) else call

    graph = tracer.users(step.function, name_of(step.function), seed is not None, around, isinstance(step, Filter))
    # A random crop follows the epoch too.
    return step.on(source, function=graph, is_compiled=True, seed=seed or (Seed(0) if graph.uses("key") else None))


def tracer_for(step: Step) -> Tracer:
    """For a function of the elements of a written step."""
    return Tracer(inputs_for(step.spec, lambda path: _raggedness(step, path)), limit_for(step))


def _tracer_after(step: Step) -> Tracer:
    tracer = tracer_for(step)
    _inherit(step, tracer.element)
    return tracer


def _inherit(step: Step, leaves: Any) -> None:
    """Tells `leaves` what the marked map that made them knows, if no step since has made arrays of them."""
    while _passes_on(step):
        step = step.input
    if isinstance(step, Map) and isinstance(step.function, Graph):
        mark = next(_marks)  # The arrays of two maps are never one.
        for made, leaf in paired(step.function.result, leaves):
            leaf.origins = tuple(_marked(each, mark) for each in made.origins)
    elif isinstance(step, Cache):  # It copies each array.
        _inherit(step.input, leaves)
        for leaf in nest.leaves(leaves):
            leaf.origins = tuple(_marked(each, next(_marks)) for each in leaf.origins)
    elif isinstance(step, Cast | Stack):
        _inherit(step.input, before := inputs_for(step.input.spec))
        if isinstance(step, Stack):
            leaves = {key: leaves[key] for key in leaves if key not in step.groups}
            before = {key: before[key] for key in leaves}
        for old, leaf in paired(before, leaves):
            leaf.origins = old.origins if old.spec == leaf.spec else ()
    elif isinstance(step, Distribute):  # It has added the mark of padding.
        _inherit(step.input, before := inputs_for(step.input.spec))
        origins = {path: leaf.origins for path, leaf in nest.with_paths(before)}
        for path, leaf in nest.with_paths(leaves):
            leaf.origins = origins.get(path, leaf.origins)
    elif isinstance(step, Enumerate):
        _inherit(step.input, leaves[1])
    elif isinstance(step, Zip):
        for source, (_, part) in zip(step.inputs, paired(step.model, leaves), strict=True):
            _inherit(source, part)
    elif isinstance(step, Concatenate):
        _inherit_from_all(step.inputs, leaves)


def _passes_on(step: Step) -> bool:
    pads = isinstance(step, Distribute) and step.remainder == "pad"
    is_order = step.only_orders and len(step.inputs) == 1 and not isinstance(step, Cache) and not pads
    return is_order or isinstance(step, Filter | Prefetch)


def _marked(origin: Origin, mark: int) -> Origin:
    """One that shares nothing with those of another mark."""
    return Origin(origin.is_weak, (mark, origin.identity), tuple((mark, own) for own in origin.memories))


def _inherit_from_all(steps: Sequence[Step], leaves: Any) -> None:
    """As across a branch, one of Python's numbers adapts unless it is one in all."""
    each = [nest.map_leaves(copy.copy, leaves) for _ in steps]
    for step, own in zip(steps, each, strict=True):
        _inherit(step, own)
    for leaf, *sides in zip(*map(nest.leaves, (leaves, *each)), strict=True):
        leaf.origins = tuple(
            Origin(
                all(origin.is_weak for origin in origins),
                tuple(origin.identity for origin in origins),
                tuple(memory for origin in origins for memory in origin.memories),
            )
            for origins in zip(*(side.origins for side in sides), strict=False)
        )


def _raggedness(step: Step, path: tuple[Any, ...]) -> Raggedness:
    """That which the step that made the array has given it."""
    batched = []
    for each in reversed(step.walk()):
        if isinstance(each, Grouping) and each.how.mode == "ragged":
            batched.append(each.how.row_splits_dtype)
        elif isinstance(graph := getattr(each, "function", None), Graph) and not isinstance(each, Filter):
            # A later zip may have put the result under further keys.
            made = (leaf for own, leaf in nest.with_paths(graph.result) if own == path[len(path) - len(own) :])
            if (leaf := next(made, None)) is None or leaf.kind != "ragged":
                break
            return Raggedness(leaf.parts[1].dtype, len(leaf.parts[0].dims))
        elif isinstance(each, Parse) and (column := path and each.schema.columns.get(path[-1])):
            is_own = "ragged" in column.layout and (column.spec.kind == "ragged" or not batched)
            batched[:0] = [column.layout["ragged"]] if is_own else []
            break
    return Raggedness(as_dtype([*batched, "int64"][0]))


def _for_rows(marks: Any, rows: list[Any], reason: str) -> Any:
    return require(marks, sum(size == marks.size for size in rows) > 0, reason)
