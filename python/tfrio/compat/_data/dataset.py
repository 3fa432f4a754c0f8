"""`tf.data.Dataset`, and a dataset as a value."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from tfrio.compat._autograph.calls import callee
from tfrio.compat._basic_ops import debugging, elementwise, shaping
from tfrio.compat._core import context, dtypes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.op_def import Type
from tfrio.compat._core.tensor import EagerTensor, Tensor
from tfrio.compat._data import graph_iterators
from tfrio.compat._data.base import INFINITE, UNKNOWN, DatasetBase
from tfrio.compat._data.callables import Arrange
from tfrio.compat._data.combining import CombiningStages
from tfrio.compat._data.elements import as_element
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._data.grouping import GroupingStages
from tfrio.compat._data.iterators import DatasetIterator, OwnIterator
from tfrio.compat._data.mapping import stacked
from tfrio.compat._data.native import Native, NativePass, Passes
from tfrio.compat._data.options import Options
from tfrio.compat._data.ordering import OrderingStages
from tfrio.compat._data.sources import Constructors
from tfrio.compat._ops.control import while_loop
from tfrio.compat._structures import specs
from tfrio.compat._structures.specs import TypeSpec
from tfrio.errors import InvalidArgumentError


@export("data.Dataset", v1="contrib.data.Dataset")
class Dataset(Constructors, OrderingStages, GroupingStages, CombiningStages, graph_iterators.Outputs):
    """A sequence of elements. It inherits its stages, and adds the ways to read it."""

    @staticmethod
    def _new(
        element_spec: Any,
        plan: Callable[[Scope], Flow],
        parents: Sequence[DatasetBase] = (),
        arguments: Any = (),
        count: Callable[[Scope], int] = lambda _: UNKNOWN,
        passes: Passes | None = None,
    ) -> Dataset:
        return Dataset(element_spec, plan, parents, arguments, count, passes)

    @staticmethod
    def _spec(element_spec: Any) -> TypeSpec:
        return DatasetSpec(element_spec)

    def iterate(self, form: str, epoch: int | None = None) -> DatasetIterator:
        """Starts a pass: the next one, unless `epoch` says which."""
        flow, epoch = self.flow(), self.fixed_epoch if epoch is None else epoch
        native = NativePass(flow.native, Arrange(flow.inputs, flow.element, form).apply, self.passes, epoch)
        return DatasetIterator(native, form, self.element_spec)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.iterate("tensors") if context.thread.trace is None else self._traced_iterator())

    def _traced_iterator(self) -> DatasetIterator:
        return OwnIterator(self)

    def as_numpy_iterator(self) -> DatasetIterator:
        if context.building():
            raise RuntimeError("as_numpy_iterator() needs eager execution")
        if any(isinstance(spec, DatasetSpec) for spec in specs.leaves(self.element_spec)):
            raise TypeError("as_numpy_iterator() cannot give datasets: use flat_map to take them apart")
        return self.iterate("numpy")

    def make_one_shot_iterator(self) -> Any:
        context.imply_graph_mode()
        return graph_iterators.Iterator(self.element_spec, self) if context.building() else iter(self)

    def make_initializable_iterator(self, shared_name: Any = None) -> graph_iterators.Iterator:
        context.require_graph_mode("make_initializable_iterator()")
        iterator = graph_iterators.Iterator(self.element_spec)
        iterator.initializer = iterator.make_initializer(self)
        return iterator

    def options(self) -> Options:
        return self.given_options or Options()

    def with_options(self, options: Options, name: Any = None) -> Dataset:
        result = self.derive(lambda flow, _: flow)
        result.given_options = self.options().merge(options)
        return result

    def cardinality(self) -> Tensor:
        return _cardinality(self.components(), dtypes.int64, ())

    def __len__(self) -> int:
        if context.building():
            raise TypeError("The length of a dataset needs eager execution: use cardinality()")
        count = int(self.cardinality())
        if count < 0:
            raise TypeError("The dataset is infinite." if count == INFINITE else "The dataset length is unknown.")
        return count

    def __bool__(self) -> bool:
        return True

    def apply(self, transformation_func: Callable[[Dataset], Any]) -> Dataset:
        result = transformation_func(self)
        if not isinstance(result, Dataset):
            raise TypeError(f"`transformation_func` must return a Dataset, not {type(result).__name__}")
        return result

    def reduce(self, initial_state: Any, reduce_func: Any, name: Any = None) -> Any:
        state = as_element(initial_state)
        if context.thread.trace is not None:
            has, at = self._traced_iterator().turns()
            return while_loop(lambda _: has(0), lambda old: [as_element(callee(reduce_func)(old, at(0)))], [state])[0]
        for element in self:
            state, count = as_element(reduce_func(state, element)), len(specs.leaves(state))
            if len(specs.leaves(state)) != count:
                raise InvalidArgumentError("`reduce_func` must return a state of the initial state's structure")
        return state

    def get_single_element(self, name: Any = None) -> Any:
        if context.thread.trace is not None and self.batching and (rows := stacked(self.batching[0])) is not None:
            count, *others = (shaping.shape(leaf, dtypes.int64)[0] for leaf in specs.leaves(rows))
            is_one = (count > 0) & (count <= elementwise.cast(self.batching[1], dtypes.int64))
            for other in others:
                is_one &= elementwise.equal(count, other)
            return specs.each(
                partial(
                    debugging.require, is_one, "The slices must make exactly one batch, of parts that are equally long"
                ),
                rows,
            )
        types = specs.component_types(self.element_spec)
        return specs.assemble(self.element_spec, _single_element.multiple(self.components(), types))

    def to_tfrio(self) -> Native:
        """The same pipeline as one of tfrio's own datasets."""
        flow = self.flow()
        native = flow.native.map(Arrange(flow.inputs, flow.element, "native"))
        if self.fixed_epoch is not None:
            native.set_epoch(self.fixed_epoch)
        return native

    def to_torch(self, *, pin_memory: bool = False) -> Any:
        """See `tfrio.Dataset.to_torch`."""
        return self.to_tfrio().to_torch(pin_memory=pin_memory)

    def explain(self) -> Any:
        """Prints and returns the plan: which stages the core runs, and which ops run in numpy."""
        return self.flow().native.explain()

    def set_epoch(self, epoch: int) -> None:
        """See `tfrio.Dataset.set_epoch`."""
        self.fixed_epoch = epoch

    def __repr__(self) -> str:
        return f"<Dataset element_spec={self.element_spec}>"


@op()
def _cardinality(handle: Array) -> Any:
    return handle.item().count_elements(Scope({}))


@op(stateful=True)
def _single_element(handle: Array) -> Any:
    elements = list(itertools.islice(handle.item().iterate("arrays", context.inner_epoch()), 2))
    if len(elements) != 1:
        raise InvalidArgumentError("Dataset had more than one element." if elements else "Dataset was empty.")
    return elements[0]


@export("data.DatasetSpec")
class DatasetSpec(TypeSpec):
    """A dataset as a value, such as a window. Its one component is a variant that holds it."""

    value_type = Dataset

    def __init__(self, element_spec: Any) -> None:
        super().__init__((), dtypes.variant)
        self.element_spec = element_spec

    def component_types(self) -> list[Type]:
        return [(dtypes.variant, ())]

    def from_components(self, components: Sequence[Tensor]) -> Any:
        (handle,) = components
        if isinstance(handle, EagerTensor):
            return handle.value.item()
        return _Handle(self.element_spec, handle)

    def to_arrays(self, native: Any) -> list[Array]:
        return [dtypes.box(native)]

    def batched(self, size: int | None) -> TypeSpec:
        raise TypeError("Nested datasets cannot be batched: use flat_map to batch each of them")

    def relaxed(self, other: Any) -> Any:
        return DatasetSpec(specs.relaxed(self.element_spec, other.element_spec))

    def _key(self) -> tuple[Any, ...]:
        return *super()._key(), self.element_spec


class _Handle(Dataset):
    """The dataset that a symbolic variant will hold."""

    def __init__(self, element_spec: Any, handle: Tensor) -> None:
        def held(scope: Scope) -> Dataset:
            dataset: Dataset = scope.array(handle).item()
            return dataset

        super().__init__(element_spec, lambda s: held(s).plan(s), (), handle, lambda s: held(s).count_elements(s))

    def components(self) -> list[Any]:
        return self.needs or super().components()
