"""Makes a graph of the core's of a traced function."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from tfrio._base import nest
from tfrio._base.arrays import MAX_BATCH_BYTES
from tfrio._graph import composite, nodes
from tfrio._graph.graph import Graph
from tfrio._graph.recording import Recording, recorded
from tfrio._graph.table import calls
from tfrio._graph.table.basics import lift
from tfrio._graph.traced import Traced
from tfrio.compat._core import context, dtypes
from tfrio.compat._core.graph import nodes_behind
from tfrio.compat._core.lowering import Call, InNumpy
from tfrio.compat._core.program import Program
from tfrio.compat._core.tensor import Node, Tensor
from tfrio.compat._data.callables import flat
from tfrio.compat._structures import specs
from tfrio.compat._structures.sparse_tensor import SparseTensor


class Compiled(Graph):
    """`reseeded` gives it as another process would have traced it."""

    reseeded: Callable[[], Any]
    stateful: bool

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "reseeded"}


def needs_python(node: Node) -> bool:
    """Whether it must run once and in its turn, or handles objects such as datasets."""
    has_objects = any(tensor.dtype is dtypes.variant for tensor in (*node.inputs, *node.outputs))
    return has_objects or not all(op.is_pure for op in Call(node).ops())


def compiled(
    inputs: Any,
    results: Sequence[Any],
    effects: Sequence[Tensor],
    checked: Sequence[Tensor] = (),
    is_query: bool = False,
    twist: int = 0,
) -> Compiled | None:
    """Takes what `Step` does. Gives `None` if the core cannot run it.

    Args:
        checked: Inputs that are to be read even if nothing uses them.
        is_query: Whether the result is one scalar that decides what becomes of the element.
    """
    given, outputs = specs.components(inputs), specs.components(results)
    if not outputs or any(tensor.dtype.kind == "O" for tensor in (*given, *outputs)):
        return None
    if any(map(needs_python, nodes_behind([*outputs, *effects]))):
        return None
    program, frame, numbers = Program(given, outputs, effects), context.Frame(salt=0), itertools.count()
    frame.twist = twist
    values: dict[Tensor, Any] = {}

    def as_input(leaf: Any) -> nodes.Leaf:
        number = next(numbers)
        for part, tensor in enumerate(_parts(leaf)):
            values[tensor] = Traced(
                nodes.Node("input", {"value": number, "part": part}, (), tensor.dtype.numpy, tensor.dims)
            )
        return as_leaf(leaf, values)

    def as_leaf(leaf: Any, known: dict[Tensor, Any]) -> nodes.Leaf:
        parts = [lift(known[t]) if t.dims is None else calls.ensure(lift(known[t]), t.dims) for t in _parts(leaf)]
        return composite.as_leaf(composite.of_parts("sparse" if isinstance(leaf, SparseTensor) else "dense", parts))

    with context.running(frame), recorded(Recording()) as recording:
        try:
            recording.line = ""
            element = nest.map_leaves(as_input, inputs)
            made = dict(zip(outputs, program([values[tensor] for tensor in given]), strict=True))
            recording.line = ""
            if is_query:  # Its checks must come before it drops the element.
                made = {outputs[0]: calls.after(calls.ensure(lift(made[outputs[0]]), ()), recording.checks)}
            result = flat([as_leaf(leaf, made) for leaf in results])
        except TypeError:  # The rank of a sparse or ragged value is not known.
            return None
    checks = [*(values[tensor].held for tensor in checked), *recording.checks * (not is_query)]
    graph = Compiled("traced", element, result, MAX_BATCH_BYTES, checks)
    if names := ", ".join(dict.fromkeys(_in_numpy(graph))):
        graph.__name__ = f"traced, with numpy[{names}]"
    graph.stateful = any(op.stateful for op in program.ops())
    graph.reseeded = partial(compiled, inputs, results, effects, checked, is_query, int(context.process.seed is None))
    return graph


def _parts(leaf: Any) -> list[Tensor]:
    """In the core's order."""
    return [leaf.values, leaf.indices, leaf.dense_shape] if isinstance(leaf, SparseTensor) else specs.components(leaf)


def _in_numpy(graph: Graph) -> Iterator[str]:
    for node in graph.nodes:
        for callee in nest.leaves(node.attrs) if node.op == "call" else ():
            if isinstance(callee, InNumpy):
                yield from (op.name for op in callee.call.ops())
            elif isinstance(callee, Graph):
                yield from _in_numpy(callee)
