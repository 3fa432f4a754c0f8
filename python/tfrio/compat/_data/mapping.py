"""Stages that apply a user's function to each element."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tfrio._base.collate import copy_leaf
from tfrio.compat._autograph.calls import callee
from tfrio.compat._core import dtypes, nest
from tfrio.compat._core.names import checking_flags
from tfrio.compat._core.tensor import Tensor
from tfrio.compat._data.base import UNKNOWN, DatasetBase
from tfrio.compat._data.callables import Step, flat
from tfrio.compat._data.elements import as_element, resolved, to_native
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._data.native import (
    Native,
    Passes,
    ended,
    from_own_generator,
    keeping_marks,
    noted,
    selected,
    unbatched,
)
from tfrio.compat._ops import control
from tfrio.compat._structures import specs
from tfrio.compat._structures.specs import TensorSpec
from tfrio.compat._structures.tracing import Function, trace

if TYPE_CHECKING:
    from tfrio.compat._data.dataset import Dataset


def spread(function: Callable[..., Any], element: Any) -> Any:
    """Calls a user's function: a plain tuple is spread over its arguments, and a list that it returns is a tuple."""
    result = callee(function)(*element if type(element) is tuple else [element])
    return tuple(result) if isinstance(result, list) else result


def traced(function: Callable[..., Any], element_spec: Any, finish: Callable[[Any], Any] = as_element) -> Function:
    return trace(lambda element: finish(spread(function, element)), element_spec)


def passes_of(function: Function) -> Passes | None:
    return Passes() if any(op.stateful for op in function.program().ops()) else None


def unknown_count(count: int, scope: Scope) -> int:
    return UNKNOWN


def mapped(dataset: DatasetBase, function: Function, threads: Any = None) -> Dataset:
    result = dataset.derive(
        lambda flow, scope: flow.mapped(function, scope, scope.python(threads)),
        function.captures,
        threads,
        passes=passes_of(function),
        calls=function.calls,
    )
    result.element_spec, result.mapping = function.result_specs, (dataset, function, threads)
    return result


def _predicate(function: Any, element_spec: Any) -> Function:
    predicate = traced(function, element_spec)
    result = predicate.result
    if not isinstance(result, Tensor) or not TensorSpec((), dtypes.bool_).is_compatible_with(result):
        raise ValueError(f"The predicate must return a scalar boolean tensor, but returns {predicate.result_specs}")
    return predicate


def _selecting(dataset: DatasetBase, function: Any, ends: bool) -> Dataset:
    predicate = _predicate(function, dataset.element_spec)

    def stage(flow: Flow, scope: Scope) -> Flow:
        flow = flow.settled()
        return replace(flow, native=selected(flow.native, flow.function(predicate, scope), ends))

    calls = noted("filter", function)
    return dataset.derive(stage, predicate.captures, count=unknown_count, passes=passes_of(predicate), calls=calls)


def open_dataset(dataset: DatasetBase) -> Native:
    """The native form of a dataset that a function has returned."""
    return ended(dataset.plan(Scope({})).flattened(), dataset.calls)


def inner_passes(dataset: DatasetBase) -> Passes:
    """A function that returns a dataset may shuffle it."""
    inner = dataset.passes
    return Passes(all(passes.seeded for passes in inner), tuple(seed for passes in inner for seed in passes.drawn))


def as_dataset(result: Any) -> DatasetBase:
    if not isinstance(result, DatasetBase):
        raise TypeError(f"The function must return a Dataset, not {type(result).__name__}")
    return result


def _expanding(dataset: DatasetBase, map_func: Any, cycle: Any, block: Any) -> Dataset:
    """Maps that end the inner dataset and use nothing of the outer element are moved out, where they can be batched.

    An inner dataset of slices is never made: the core takes its tensors apart.
    """
    moved: list[tuple[Function, Any]] = []
    inners: list[DatasetBase] = []

    def without_maps(result: Any) -> Any:
        inner = as_dataset(result)
        while inner.mapping:
            parent, function, threads = inner.mapping
            if function.captures or isinstance(threads, Tensor):
                break
            moved.insert(0, (function, threads))
            inner = parent
        inners.append(inner)
        return inner if inner.slices is None else inner.slices

    function = traced(map_func, dataset.element_spec, without_maps)
    (inner,) = inners

    def stage(flow: Flow, scope: Scope) -> Flow:
        native, turns = flow.mapped(function, scope).flattened(), (scope.python(cycle), scope.python(block) or 1)
        native = native.interleave(open_dataset, *turns) if inner.slices is None else unbatched(native, *turns)
        return flow.continued(native, inner.element_spec)

    options: dict[str, Any] = {"element_spec": inner.element_spec, "passes": inner_passes(inner)}
    calls = noted("interleave", map_func)
    result = dataset.derive(stage, function.captures, cycle, block, count=unknown_count, calls=calls, **options)
    for each, threads in moved:
        result = mapped(result, each, threads)
    return result


def stacked(dataset: DatasetBase) -> Any:
    """All the elements as one batch, if they are slices that have only been mapped to dense tensors. Else `None`."""
    if dataset.mapping is None or not all(type(spec) is TensorSpec for spec in nest.flatten(dataset.element_spec)):
        return dataset.slices
    parent, function, _ = dataset.mapping
    if (rows := stacked(parent)) is None:
        return None
    if passes_of(function):  # A second pass must draw other numbers, so it goes the long way.
        dataset.mapping = None
    return control.over_rows(function, specs.leaves(rows))


def _scan(step: Step, state: tuple[Any, ...], elements: Iterator[Any]) -> Iterator[Any]:
    for element in elements:
        results = step(state, element)
        state = tuple(map(copy_leaf, results[: len(state)]))
        yield flat(results[len(state) :])


def _unique(elements: Iterator[Any]) -> Iterator[Any]:
    seen = set()
    for element in elements:
        if (key := (np.shape(element), *np.asarray(element, object).flat)) not in seen:
            seen.add(key)
            yield element


class MappingStages(DatasetBase):
    """The methods of `Dataset` that take a function."""

    @checking_flags
    def map(
        self,
        map_func: Any,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: Any = None,
    ) -> Dataset:
        function = keeping_marks(lambda parts: spread(map_func, parts)) if self.is_padded else map_func
        result = traced(function, self.element_spec)
        result.calls = noted("map", map_func)
        return mapped(self, result, num_parallel_calls)

    def filter(self, predicate: Any, name: Any = None) -> Dataset:
        return _selecting(self, predicate, ends=False)

    def take_while(self, predicate: Any, name: Any = None) -> Dataset:
        return _selecting(self, predicate, ends=True)

    def flat_map(self, map_func: Any, name: Any = None) -> Dataset:
        return _expanding(self, map_func, 1, 1)

    @checking_flags
    def interleave(
        self,
        map_func: Any,
        cycle_length: Any = None,
        block_length: Any = None,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: Any = None,
    ) -> Dataset:
        return _expanding(self, map_func, cycle_length, block_length)

    def scan(self, initial_state: Any, scan_func: Any, name: Any = None) -> Dataset:
        first = as_element(initial_state)
        state_spec, settled = specs.each(specs.spec_of, first), False
        while not settled:
            function = traced(scan_func, (state_spec, self.element_spec))
            relaxed = specs.relaxed(state_spec, function.result_specs[0])
            state_spec, settled = relaxed, relaxed == state_spec
        spec = function.result_specs[1]

        def stage(flow: Flow, scope: Scope) -> Flow:
            flow, state = flow.settled(), specs.placeholders(state_spec)
            result, effects = function.inline((state, flow.element), scope.constants(function.captures))
            step = Step((tuple(specs.leaves(state)), flow.inputs), specs.leaves(result), effects)
            start = tuple(to_native(leaf) for leaf in specs.leaves(resolved(first, scope)))
            return flow.continued(
                from_own_generator(partial(_scan, step, start), flow.native, is_pure=not step.stateful), spec
            )

        calls, passes = noted("scan", scan_func), passes_of(function)
        return self.derive(stage, first, function.captures, element_spec=spec, passes=passes, calls=calls)

    def unique(self, name: Any = None) -> Dataset:
        if getattr(self.element_spec, "dtype", None) not in (dtypes.int32, dtypes.int64, dtypes.string):
            raise TypeError("unique needs elements that are one int32, int64 or string tensor")

        def stage(flow: Flow, _: Scope) -> Flow:
            return flow.continued(from_own_generator(_unique, flow.flattened()), self.element_spec)

        return self.derive(stage, count=unknown_count, calls=noted("unique"))
