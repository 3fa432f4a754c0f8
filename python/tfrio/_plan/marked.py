"""Traces a function that has the mark of `tfrio.jit`, for the step that is being added."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfrio._base import nest
from tfrio._base.arguments import Seed
from tfrio._base.dtypes import DType, as_dtype
from tfrio._graph.graph import Graph
from tfrio._graph.merging import truth
from tfrio._graph.table.basics import require
from tfrio._graph.tracing import Tracer, inputs_for
from tfrio._plan.steps.base import Step, name_of
from tfrio._plan.steps.batches import Bucket, Grouping
from tfrio._plan.steps.padding import has_dict, keeping_marks
from tfrio._plan.steps.values import Call, Filter, Parse, limit_for


def compiled(step: Call | Bucket) -> Step:
    """`step`, with the graph of its function in place of that. The types of its input must be known."""
    source, seed = step.input, getattr(step, "seed", None)
    if isinstance(step, Bucket):
        graph = tracer_for(source).users(step.length, name_of(step.length), False, lambda call: call, only_looks=True)
        return step.on(source, length=graph, is_compiled=True)
    # Two steps with one seed must not draw the same numbers.
    number = 1 + sum(isinstance(each, Call) and each.seed is not None for each in source.walk())
    tracer = tracer_for(source)._replace(salt=(seed.value if seed else 0) + number * 0x9E3779B97F4A7C15)

    def around(call: Callable[[Any], Any]) -> Callable[[Any], Any]:
        if isinstance(step, Filter):
            return lambda element: truth(call(element))
        return keeping_marks(call, check=_for_rows) if source.marks_padding and has_dict(source.spec) else call

    graph = tracer.users(step.function, name_of(step.function), seed is not None, around, isinstance(step, Filter))
    # A random crop follows the epoch too.
    return step.on(source, function=graph, is_compiled=True, seed=seed or (Seed(0) if graph.uses("key") else None))


def tracer_for(step: Step) -> Tracer:
    """For a function of the elements of a written step."""
    return Tracer(inputs_for(step.spec, lambda key: _splits_of(step, key)), limit_for(step))


def _splits_of(step: Step, key: Any) -> DType:
    """The dtype of a ragged array's row splits, which no spec tells: that which the step that made it has given it."""
    batched = []
    for each in reversed(step.walk()):
        if isinstance(each, Grouping) and each.how.mode == "ragged":
            batched.append(each.how.row_splits_dtype)
        elif isinstance(graph := getattr(each, "function", None), Graph) and not isinstance(each, Filter):
            leaves = (
                [graph.result[key]]
                if isinstance(graph.result, dict) and key in graph.result
                else nest.leaves(graph.result)
            )
            made = [leaf.parts[1].dtype for leaf in nest.leaves(tuple(leaves)) if leaf.kind == "ragged"]
            return as_dtype([*made, *batched, "int64"][0])
        elif isinstance(each, Parse) and (column := each.schema.columns.get(key)) and "ragged" in column.layout:
            is_own = column.spec.kind == "ragged" or not batched
            return as_dtype(column.layout["ragged"] if is_own else batched[0])
    return as_dtype([*batched, "int64"][0])


def _for_rows(marks: Any, rows: list[Any], reason: str) -> Any:
    return require(marks, sum(size == marks.size for size in rows) > 0, reason)
