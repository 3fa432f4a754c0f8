"""Branches, loops and control dependencies."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from tfrio._base.traceable import thread
from tfrio._graph.table import calls
from tfrio._graph.table.basics import lift
from tfrio.compat._basic_ops import debugging, reductions, shaping
from tfrio.compat._basic_ops.dependencies import control_dependencies
from tfrio.compat._basic_ops.elementwise import cast
from tfrio.compat._core import context, dtypes, nest, shapes, validation
from tfrio.compat._core.dtypes import BOOL, Array
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.names import export
from tfrio.compat._core.program import Program
from tfrio.compat._core.tensor import EagerTensor, Tensor, checked, convert
from tfrio.compat._ops.tensor_array import TensorArray
from tfrio.compat._structures import specs
from tfrio.compat._structures.ragged_tensor import RaggedTensor
from tfrio.compat._structures.tracing import Function, trace


def as_values(structure: Any) -> Any:
    return specs.each(specs.as_value, structure)


def _call_graphs(
    operation: Op, inputs: list[Tensor], functions: Sequence[Function], result_specs: Any, **attrs: Any
) -> Any:
    """Applies an op that runs `functions`. Their captures follow its own inputs."""
    captures = [tensor for function in functions for tensor in function.captures]
    attrs |= {"programs": [f.program() for f in functions], "counts": [len(f.captures) for f in functions]}
    types = [*specs.component_types(result_specs), (dtypes.operation, ())]
    *results, done = operation.multiple([*inputs, *captures], types, **attrs)
    if context.thread.trace is not None and any(function.effects for function in functions):
        context.thread.trace.effects.append(done)
    return specs.assemble(result_specs, results)


def _bound(values: Sequence[Array], programs: list[Program], counts: list[int]) -> list[Callable[..., list[Array]]]:
    """The programs as functions of their parameters alone. The captures are the last of `values`."""
    ends = list(accumulate([len(values) - sum(counts), *counts]))
    return [
        lambda *own, run=program, captured=values[start:end]: run([*own, *captured])
        for program, start, end in zip(programs, ends, ends[1:], strict=False)
    ]


@op(stateful=True)
def _switch(index: Array, *captured: Array, programs: list[Program], counts: list[int]) -> Any:
    *others, last = _bound(captured, programs, counts)
    chosen = index.reshape(())
    for number, branch in reversed(list(enumerate(others))):
        last = partial(calls.branch, ~chosen if index.dtype == bool else chosen == number, branch, last)  # type: ignore[assignment]
    return [*last(), None]


def _unpack_single(result: Any) -> Any:
    """Without `strict`, a list of one result stands for that result."""
    return result[0] if isinstance(result, list | tuple) and len(result) == 1 else result


def _branch(index: Tensor, branches: Sequence[Callable[[], Any]]) -> Any:
    """Calls the branch that `index` names, or the last if it names none."""
    if isinstance(index, EagerTensor):
        result = branches[int(index) if 0 <= int(index) < len(branches) else -1]()
        return as_values(result) if context.building() else result
    functions = [trace(lambda _, branch=branch: as_values(branch()), ()) for branch in branches]  # type: ignore[misc]
    return switch(index, functions, specs.relaxed(*(function.result_specs for function in functions)))


def switch(index: Tensor, functions: Sequence[Function], result_specs: Any) -> Any:
    return _call_graphs(_switch, [index], functions, result_specs)


@export("cond")
def cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: Any = None) -> Any:
    return _branch(cast(checked(pred, BOOL + dtypes.REAL, "cond"), dtypes.bool_), [false_fn, true_fn])


@export(v1="cond")
def cond_v1(
    pred: Any,
    true_fn: Any = None,
    false_fn: Any = None,
    strict: bool = False,
    name: Any = None,
    fn1: Any = None,
    fn2: Any = None,
) -> Any:
    result = cond(pred, true_fn or fn1, false_fn or fn2)
    return result if strict else _unpack_single(result)


@export("switch_case")
def switch_case(branch_index: Any, branch_fns: Any, default: Any = None, name: Any = None) -> Any:
    numbered = dict(
        enumerate(branch_fns) if not isinstance(branch_fns, Mapping) and callable(branch_fns[0]) else branch_fns
    )
    if sorted(numbered) != list(range(len(numbered))):
        raise ValueError(f"The branches must be numbered from 0 without gaps, but are {sorted(numbered)}")
    branches = [numbered[number] for number in sorted(numbered)]
    return _branch(convert(branch_index), [*branches, default] if default else branches)


@export("case")
def case(
    pred_fn_pairs: Any, default: Any = None, exclusive: bool = False, strict: bool = False, name: Any = None
) -> Any:
    conditions, branches = zip(
        *(pred_fn_pairs.items() if isinstance(pred_fn_pairs, Mapping) else pred_fn_pairs), strict=True
    )
    true = cast(shaping.stack([shaping.reshape(condition, []) for condition in conditions]), dtypes.int32)
    count = reductions.reduce_sum(true)
    allowed = ((count <= 1) | (not exclusive)) & ((count > 0) | (default is not None))
    with control_dependencies([debugging.assert_(allowed, ["tf.case found this many true conditions:", count])]):
        first = shaping.identity(reductions.argmax(shaping.concat([true, [1]], 0)))
    result = _branch(first, [*branches, default] if default else branches)
    return result if strict else _unpack_single(result)


@op(stateful=True)
def _while(*values: Array, programs: list[Program], counts: list[int]) -> Any:
    count = len(values) - sum(counts)
    state, captured = list(values[:count]), values[count:]
    if thread.recording is None:
        proceed, step = _bound(values, programs, counts)
        while proceed(*state)[0]:
            state = step(*state)
        return [*state, None]
    test, body = (partial(_turn, number, count, programs, counts) for number in (0, 1))
    return [*calls.repeated(test, body, state, captured), None]


def _turn(number: int, count: int, programs: list[Program], counts: list[int], values: list[Any]) -> list[Any]:
    results = _bound(values, programs, counts)[number](*values[:count])
    return results if number else [lift(results[0]).reshape(())]


def repeat(proceed: Callable[[Any], Tensor], step: Function, first: list[Tensor], state_specs: Any) -> Any:
    return _call_graphs(_while, first, [trace(proceed, state_specs), step], state_specs)


@export(
    "while_loop",
    v1_order="cond body loop_vars shape_invariants parallel_iterations back_prop swap_memory name maximum_iterations",
)
def while_loop(
    cond: Any,
    body: Any,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: Any = None,
) -> Any:
    """Shapes may change between iterations, so `shape_invariants` is never needed."""
    given = as_values(loop_vars if nest.is_nested(loop_vars) else [loop_vars])

    def proceed(state: Any) -> Tensor:
        wanted = convert(cond(*state[1]))
        if maximum_iterations is not None:
            wanted &= state[0] < cast(maximum_iterations, dtypes.int32)
        return wanted

    def step(state: Any) -> Any:
        before = nest.flatten(given)
        after = nest.flatten(body(*state[1]))
        values = [
            convert(new, old.dtype) if isinstance(old, Tensor) else new for old, new in zip(before, after, strict=True)
        ]
        return state[0] + 1, nest.pack_sequence_as(given, values)

    state = convert(0), given  # The number of iterations so far, and the loop's variables.
    if not context.building():
        while proceed(state):
            state = step(state)
    else:
        state_specs, settled = specs.each(specs.spec_of, state), False
        while not settled:
            stepped = trace(step, state_specs)
            relaxed = specs.relaxed(state_specs, stepped.result_specs)
            state_specs, settled = relaxed, relaxed == state_specs
        state = repeat(proceed, stepped, specs.components(state), state_specs)
    return state[1] if nest.is_nested(loop_vars) else state[1][0]


def _as_long_as(leader: Any, rows: Any) -> Any:
    if not isinstance(rows, Tensor) or not isinstance(leader, Tensor):
        shapes.merge(shapes.part(rows.dims, 0, 1), shapes.part(leader.dims, 0, 1))
        return rows
    return validation.validated(rows, validation.as_long, "a part of `elems`", leader)


def _accumulate(step: Callable[[Any, Any], Any], elems: Any, first: Any, result_types: Any, start: int = 0) -> Any:
    """Stacks `step(previous result, row)` over the rows of `elems`."""
    elems = specs.each(specs.as_value, elems)
    leader, *others = nest.flatten(elems)
    elems = nest.pack_sequence_as(elems, [leader, *(_as_long_as(leader, other) for other in others)])
    count = shaping.shape(leader)[0]
    ragged = specs.each(lambda kind: isinstance(kind, specs.RaggedTensorSpec), result_types)
    arrays = specs.each(lambda kind: TensorArray(getattr(kind, "dtype", kind), dynamic_size=True), result_types)

    def body(position: Any, previous: Any, arrays: Any) -> Any:
        result = step(previous[0], specs.each(lambda rows: rows[position], elems))
        written = [
            a.write(position - start, r) for a, r in zip(nest.flatten(arrays), nest.flatten(result), strict=True)
        ]
        return position + 1, [None if first is None else result], nest.pack_sequence_as(arrays, written)

    arrays = while_loop(lambda position, *_: position < count, body, (start, [first], arrays))[2]

    def finish(array: TensorArray, is_ragged: bool) -> Any:
        rows = int(count) - start if isinstance(count, EagerTensor) else None
        if is_ragged:
            return RaggedTensor.from_row_lengths(
                array.concat(), shaping.ensure_shape(array.lengths(), [rows]), validate=False
            )
        stacked = array.stack()
        stacked.set_shape(shapes.join((rows,), shapes.part(stacked.dims, 1)))
        return stacked

    return specs.each(finish, arrays, ragged)


@op(stateful=True)
def _map_rows(*values: Any, programs: list[Program], counts: list[int], rows: list[Any]) -> Any:
    lists, captured = values[: len(values) - counts[0]], values[len(values) - counts[0] :]
    if thread.recording is not None:
        return [*calls.each(programs[0], lists, captured), None]
    items = zip(*([each[row, ...] for row in range(len(each))] for each in lists), strict=True)
    if results := [programs[0]([*own, *captured]) for own in items]:
        return [*map(np.stack, zip(*results, strict=True)), None]
    return [*(np.empty([0, *(size or 0 for size in spec.dims or ())], spec.dtype.numpy) for spec in rows), None]


@export("map_fn")
def map_fn(
    fn: Any,
    elems: Any,
    dtype: Any = None,
    parallel_iterations: Any = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: Any = None,
    fn_output_signature: Any = None,
) -> Any:
    elems = as_values(elems)
    row_specs = specs.each(lambda rows: specs.spec_of(rows).unbatched(), elems)
    wanted, lists = fn_output_signature or dtype or row_specs, nest.flatten(elems)
    is_ragged = any(isinstance(kind, specs.RaggedTensorSpec) for kind in nest.flatten(wanted))
    if not context.building() or is_ragged or not all(isinstance(rows, Tensor) for rows in lists):
        return _accumulate(lambda _, row: fn(row), elems, None, wanted)

    def body(row: Any) -> list[Tensor]:
        pairs = zip(nest.flatten(fn(row)), nest.flatten(wanted), strict=True)
        return [convert(value, dtypes.as_dtype(getattr(kind, "dtype", kind))) for value, kind in pairs]

    return nest.pack_sequence_as(wanted, over_rows(trace(body, row_specs), lists))


def over_rows(function: Function, lists: list[Tensor]) -> Any:
    """The stacked results of `function` for each row of `lists`."""
    count = shapes.size_at(reduce(shapes.merge, (shapes.part(rows.dims, 0, 1) for rows in lists)), 0)
    stacked = specs.each(lambda spec: spec.batched(count), function.result_specs)
    return _call_graphs(_map_rows, lists, [function], stacked, rows=specs.leaves(function.result_specs))


@export("vectorized_map")
def vectorized_map(fn: Any, elems: Any, fallback_to_while_loop: bool = True, warn: bool = True) -> Any:
    row_specs = specs.each(lambda rows: specs.spec_of(rows).unbatched(), elems)
    return map_fn(fn, elems, trace(lambda row: as_values(fn(row)), row_specs).result_specs)


@export("scan")
def scan(fn: Any, elems: Any, initializer: Any = None, *, reverse: bool = False, name: Any = None) -> Any:
    order = slice(None, None, -1 if reverse else 1)
    elems = specs.each(lambda rows: convert(rows)[order], elems)
    first = specs.each(lambda rows: rows[0], elems) if initializer is None else as_values(initializer)
    results = _accumulate(fn, elems, first, specs.each(specs.spec_of, first), start=int(initializer is None))
    if initializer is None:
        results = specs.each(lambda head, rest: shaping.concat([head[None], rest], 0), first, results)
    return specs.each(lambda rows: rows[order], results)
