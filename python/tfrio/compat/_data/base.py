"""What every stage of a dataset builds on. Each topic's stages are a subclass, and `Dataset` inherits them all."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from tfrio.compat._core import context, dtypes, nest
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import Described, export
from tfrio.compat._core.tensor import SymbolicTensor, Tensor
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._data.native import Passes, ended
from tfrio.compat._data.options import Options
from tfrio.compat._structures.specs import TypeSpec
from tfrio.compat._structures.tracing import Function

if TYPE_CHECKING:
    from tfrio.compat._data.dataset import Dataset

AUTOTUNE = export("data.AUTOTUNE data.experimental.AUTOTUNE", v1="contrib.data.AUTOTUNE")(-1)
INFINITE = export("data.INFINITE_CARDINALITY data.experimental.INFINITE_CARDINALITY")(-1)
UNKNOWN = export("data.UNKNOWN_CARDINALITY data.experimental.UNKNOWN_CARDINALITY")(-2)


class DatasetBase(nest.Composite, Described):
    """A recipe that knows its element's types, and becomes a native dataset when it is iterated.

    Args:
        element_spec: The types of an element.
        plan: Builds the flow.
        parents: The datasets that this one reads.
        arguments: Its own arguments, among which symbolic tensors are looked for.
        count: Gives the cardinality.
        passes: Given if the stage is random.
    """

    #: For the result of `map`, what was mapped and how.
    mapping: tuple[DatasetBase, Function, Any] | None = None
    #: For that of a `batch` that keeps its remainder, what was batched and the size.
    batching: tuple[DatasetBase, Any] | None = None
    #: For that of `from_tensor_slices`, the tensors, if all are dense.
    slices: Any = None

    def __init__(
        self,
        element_spec: Any,
        plan: Callable[[Scope], Flow],
        parents: Sequence[DatasetBase] = (),
        arguments: Any = (),
        count: Callable[[Scope], int] = lambda _: UNKNOWN,
        passes: Passes | None = None,
    ) -> None:
        self.element_spec, self.plan, self.count_elements = element_spec, plan, count
        own = [leaf for leaf in nest.flatten(arguments, expand_composites=True) if isinstance(leaf, SymbolicTensor)]
        #: The symbolic tensors whose values a scope must have before the dataset can be planned.
        self.needs: list[Tensor] = list(dict.fromkeys([*(t for parent in parents for t in parent.needs), *own]))
        self.passes: list[Passes] = list(dict.fromkeys(each for parent in parents for each in parent.passes))
        self.passes += [passes] if passes else []
        #: Whether other processes take the rest of the elements, and so must stay in the same epoch.
        self.is_share: bool = any(parent.is_share for parent in parents)
        self.is_padded: bool = any(parent.is_padded for parent in parents)
        #: The calls that planning makes other steps of, in the order in which they were written.
        self.calls: list[dict[str, Any]] = [call for parent in parents for call in parent.calls]
        self.fixed_epoch: int | None = parents[0].fixed_epoch if parents else None
        self.given_options: Options | None = parents[0].given_options if parents else None
        self._flow: Flow | None = None

    @staticmethod
    def _new(
        element_spec: Any,
        plan: Callable[[Scope], Flow],
        parents: Sequence[DatasetBase] = (),
        arguments: Any = (),
        count: Callable[[Scope], int] = lambda _: UNKNOWN,
        passes: Passes | None = None,
    ) -> Dataset:
        """Makes a plain `Dataset`, whatever the class of this one."""
        raise NotImplementedError

    @staticmethod
    def _spec(element_spec: Any) -> TypeSpec:
        """Makes a `DatasetSpec`."""
        raise NotImplementedError

    def derive(
        self,
        stage: Callable[[Flow, Scope], Flow],
        *arguments: Any,
        element_spec: Any = None,
        count: Callable[[int, Scope], int] = lambda count, _: count,
        passes: Passes | None = None,
        calls: Sequence[dict[str, Any]] = (),
    ) -> Dataset:
        """A dataset with one more stage."""
        result = self._new(
            self.element_spec if element_spec is None else element_spec,
            lambda scope: stage(self.plan(scope), scope),
            [self],
            arguments,
            lambda scope: count(self.count_elements(scope), scope),
            passes,
        )
        result.calls += calls
        return result

    def bound(self, arrays: Sequence[Array]) -> Self:
        """The dataset with values for its `needs`."""
        scope, result = Scope(dict(zip(self.needs, arrays, strict=True))), copy.copy(self)
        result.plan, result.count_elements = lambda _: self.plan(scope), lambda _: self.count_elements(scope)
        result.needs, result.mapping, result.batching, result.slices, result._flow = [], None, None, None, None
        return result

    def flow(self) -> Flow:
        if self._flow is None:
            with context.running(context.current_frame()):
                flow = self.plan(Scope({})).finished()
                self._flow = replace(flow, native=ended(flow.native, self.calls))
        return self._flow

    def type_spec(self) -> TypeSpec:
        return self._spec(self.element_spec)

    def components(self) -> list[Any]:
        return [_make_dataset(self.needs, dtypes.variant, (), dataset=self)]

    def with_components(self, components: list[Any]) -> Any:
        return self.type_spec().from_components(components)


@op()
def _make_dataset(*arrays: Array, dataset: DatasetBase) -> Any:
    return dtypes.box(dataset.bound(arrays) if arrays else dataset)
