"""Branches, loops and calls to Python, for code that gives them as functions of lists of traced values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tfrio._base.arrays import MAX_BATCH_BYTES, ArraySpec, common_shape
from tfrio._base.dtypes import DType, bool_, int64
from tfrio._graph.graph import Graph
from tfrio._graph.nodes import Dims, Leaf, Node
from tfrio._graph.recording import Recording, current, record, recorded
from tfrio._graph.table.basics import lift
from tfrio._graph.traced import Traced

Type: TypeAlias = tuple[DType, Dims | None]
Function: TypeAlias = Callable[[list[Traced]], Sequence[Any]]


def ensure(x: Traced, dims: Dims) -> Traced:
    """`x`, with the sizes that `dims` adds to its own. Using it is an error unless it has them."""
    own = x.held.dims
    if own is not None and len(own) == len(dims):
        dims = tuple(mine if size is None else size for mine, size in zip(own, dims, strict=True))
    return x if dims == own else Traced(record("ensure", None, [x.node], x.dtype, dims))


def branch(condition: Any, first: Callable[[], Sequence[Any]], second: Callable[[], Sequence[Any]]) -> Sequence[Any]:
    """The values of `first` where a scalar is true, and of `second` elsewhere. Neither may have any other effect."""
    if not isinstance(condition, Traced):
        return first() if condition else second()
    recording, outer = current(), current().branch
    rows, sides = [record("rows", side, [condition.node], bool_, ()) for side in (True, False)], []
    older, has_checks = len(recording.checks), False
    try:
        for recording.branch, side in zip(rows, (first, second), strict=True):
            values = [lift(value).node for value in side()]
            sides.append([*values, after(lift(True), recording.checks[older:]).node])
            has_checks |= bool(recording.checks[older:])
            del recording.checks[older:]
    finally:
        recording.branch = outer
    *merged, checks = (
        record("merge", None, [rows[0], one, rows[1], other], one.dtype, common_shape(one.dims, other.dims))
        for one, other in zip(*sides, strict=True)
    )
    recording.checks += [checks] * has_checks
    return [Traced(node) for node in merged]


def after(x: Traced, checks: Sequence[Node]) -> Traced:
    """`x`, once the checks have run."""
    return Traced(record("require", "", [x.node, lift(True).node, *checks], x.dtype, x.held.dims)) if checks else x


def in_python(function: Callable[..., Any], arguments: Sequence[Traced], types: Sequence[Type]) -> list[Traced]:
    """Has the workers call `function`, perhaps more than once.

    It takes a list of arrays. It gives another, and anything that is to live until the graph's run ends.
    """
    return _called({"host": function}, arguments, types)


def each(function: Function, lists: Sequence[Any], shared: Sequence[Any] = ()) -> list[Traced]:
    """The stacked results of `function` for each item of `lists`. It takes those items and then what is `shared`."""
    given, count = [lift(value) for value in (*lists, *shared)], len(lists)
    body = _graph(function, [(x.dtype, x.dims[1:]) for x in given[:count]] + _types(given[count:]))
    length = next((x.dims[0] for x in given[:count] if x.dims[0] is not None), None)
    types = [(node.dtype, (length, *Traced(node).dims)) for leaf in body.result for node in leaf.parts]
    return _called({"each": {"body": body, "count": count}}, given, types, body)


def repeated(condition: Function, body: Function, state: Sequence[Any], shared: Sequence[Any]) -> list[Traced]:
    """Replaces `state` by the results of `body` while that of `condition` is true. Both also take what is `shared`."""
    given = [lift(value) for value in (*state, *shared)]
    types, fixed = _types(given[: len(state)]), _types(given[len(state) :])
    while True:
        step = _graph(body, types + fixed)
        pairs = zip(types, step.result, strict=True)
        if types == (types := [(dtype, common_shape(dims, leaf.spec.shape)) for (dtype, dims), leaf in pairs]):
            break
    test = _graph(condition, types + fixed)
    return _called({"while": {"condition": test, "body": step}}, given, types, test, step)


def _types(values: Sequence[Traced]) -> list[Type]:
    return [(x.dtype, x.held.dims) for x in values]


def _graph(function: Function, types: Sequence[Type]) -> Graph:
    inputs = [Node("input", {"value": number, "part": 0}, (), *own) for number, own in enumerate(types)]
    outer, inner = current(), Recording()
    inner.line, inner.constants = outer.line, outer.constants
    with recorded(inner):
        results = [lift(value).node for value in function([Traced(node) for node in inputs])]
    leaves = (tuple(Leaf(ArraySpec(node.dims, node.dtype), [node]) for node in nodes) for nodes in (inputs, results))
    return Graph("", next(leaves), next(leaves), MAX_BATCH_BYTES, inner.checks)


def _called(attrs: Any, arguments: Sequence[Traced], types: Sequence[Type], *graphs: Graph) -> list[Traced]:
    inputs = [x.node for x in arguments]
    if graphs:
        draws = any(graph.uses("key") for graph in graphs)
        inputs.insert(0, record("key", None, [], int64, ()) if draws else lift(0).node)
    call = record("call", attrs, inputs, bool_, ())
    picks = [record("pick", number, [call], *own) for number, own in enumerate(types)]
    current().checks += picks[:1] * any(graph.checks for graph in graphs)
    return [Traced(node) for node in picks]
