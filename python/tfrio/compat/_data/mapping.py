"""Stages that apply a user's function to each element."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tfrio.compat._autograph.calls import callee
from tfrio.compat._core import dtypes
from tfrio.compat._core.names import checking_flags
from tfrio.compat._core.tensor import Tensor, convert
from tfrio.compat._data.base import UNKNOWN, DatasetBase
from tfrio.compat._data.callables import Arrange
from tfrio.compat._data.elements import as_element, generated
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._data.native import Native, Passes, ended, keeping_marks, noted, selected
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


def inner_passes(function: Function) -> Passes:
    """A function that returns a dataset may shuffle it."""
    inner = function.result.passes
    return Passes(all(passes.seeded for passes in inner), tuple(seed for passes in inner for seed in passes.drawn))


def as_dataset(result: Any) -> DatasetBase:
    if not isinstance(result, DatasetBase):
        raise TypeError(f"The function must return a Dataset, not {type(result).__name__}")
    return result


def _expanding(
    dataset: DatasetBase, map_func: Any, expand: Callable[[Native, Scope], Native], *arguments: Any
) -> Dataset:
    """Maps that end the inner dataset and use nothing of the outer element are moved out, where they can be batched."""
    moved: list[tuple[Function, Any]] = []

    def without_maps(result: Any) -> DatasetBase:
        inner = as_dataset(result)
        while inner.mapping:
            parent, function, threads = inner.mapping
            if function.captures or isinstance(threads, Tensor):
                break
            moved.insert(0, (function, threads))
            inner = parent
        return inner

    function = traced(map_func, dataset.element_spec, without_maps)
    spec = function.result_specs.element_spec

    def stage(flow: Flow, scope: Scope) -> Flow:
        return flow.continued(expand(flow.mapped(function, scope).flattened(), scope), spec)

    passes, calls = inner_passes(function), noted("interleave", map_func)
    result = dataset.derive(
        stage, function.captures, arguments, element_spec=spec, count=unknown_count, passes=passes, calls=calls
    )
    for each, threads in moved:
        result = mapped(result, each, threads)
    return result


def in_python(
    dataset: DatasetBase,
    element_spec: Any,
    transform: Callable[[Iterator[Any], Scope], Iterator[Any]],
    *arguments: Any,
    count: Callable[[int, Scope], int] = lambda count, _: count,
) -> Dataset:
    """A stage that is a Python generator over eager elements."""

    def stage(flow: Flow, scope: Scope) -> Flow:
        flow = flow.settled()
        arrange = Arrange(flow.inputs, flow.element, "tensors")
        return generated(element_spec, lambda native: transform(map(arrange.apply, native), scope), flow.native)

    return dataset.derive(stage, *arguments, element_spec=element_spec, count=count)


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
        return _expanding(self, map_func, lambda native, _: native.flat_map(open_dataset))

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
        def expand(native: Native, scope: Scope) -> Native:
            return native.interleave(open_dataset, scope.python(cycle_length), scope.python(block_length) or 1)

        return _expanding(self, map_func, expand, cycle_length, block_length)

    def scan(self, initial_state: Any, scan_func: Any, name: Any = None) -> Dataset:
        first = as_element(initial_state)
        state_spec, settled = specs.each(specs.spec_of, first), False
        while not settled:
            function = traced(scan_func, (state_spec, self.element_spec))
            relaxed = specs.relaxed(state_spec, function.result_specs[0])
            state_spec, settled = relaxed, relaxed == state_spec
        program, count = function.program(), len(specs.components(first))

        def scanned(elements: Iterator[Any], scope: Scope) -> Iterator[Any]:
            state = [scope.array(tensor) for tensor in specs.components(first)]
            captured = [scope.array(tensor) for tensor in function.captures]
            for element in elements:
                arrays = program(
                    [*state, *(tensor.concrete("a value") for tensor in specs.components(element)), *captured]
                )
                state = arrays[:count]
                yield specs.assemble(function.result_specs[1], map(convert, arrays[count:]))

        return in_python(self, function.result_specs[1], scanned, first, function.captures)

    def unique(self, name: Any = None) -> Dataset:
        if getattr(self.element_spec, "dtype", None) not in (dtypes.int32, dtypes.int64, dtypes.string):
            raise TypeError("unique needs elements that are one int32, int64 or string tensor")

        def first_of_each(elements: Iterator[Any], scope: Scope) -> Iterator[Any]:
            seen = set()
            for element in elements:
                if (key := (element.dims, *element.value.flat)) not in seen:
                    seen.add(key)
                    yield element

        return in_python(self, self.element_spec, first_of_each, count=unknown_count)
