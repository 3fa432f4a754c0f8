"""`tf.data.Dataset`: a recipe that knows its element's types, and becomes a native dataset when iterated."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from tfrio._base.arguments import Seed
from tfrio._plan.steps.order import Prefetch
from tfrio._plan.steps.padding import marked
from tfrio._read.epochs import Epochs
from tfrio._read.iterator import Iterator as NativeIterator
from tfrio._schema.schema import PADDING_KEY
from tfrio.compat._core import context, dtypes, nest
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op, placeholder
from tfrio.compat._core.literals import exact_array
from tfrio.compat._core.names import Described, checking_flags, export
from tfrio.compat._core.op_def import Type
from tfrio.compat._core.tensor import EagerTensor, SymbolicTensor, Tensor, convert
from tfrio.compat._data.flow import Flow, Native, Scope
from tfrio.compat._data.steps import Arrange
from tfrio.compat._structures import specs
from tfrio.compat._structures.specs import TypeSpec
from tfrio.compat._structures.tracing import Function
from tfrio.errors import FailedPreconditionError, InvalidArgumentError, OpError, OutOfRangeError

F = TypeVar("F", bound=Callable[..., Any])

AUTOTUNE = export("data.AUTOTUNE data.experimental.AUTOTUNE", v1="contrib.data.AUTOTUNE")(-1)
INFINITE = export("data.INFINITE_CARDINALITY data.experimental.INFINITE_CARDINALITY")(-1)
UNKNOWN = export("data.UNKNOWN_CARDINALITY data.experimental.UNKNOWN_CARDINALITY")(-2)


@dataclass(eq=False)
class Passes:
    """Counts the passes over a random stage. Every dataset built on the stage shares it, as in TensorFlow."""

    seeded: bool = True
    #: Seeds that were drawn for a fixed order, and that all processes must share if the dataset is sharded.
    drawn: tuple[Seed, ...] = ()
    count: int = 0
    record: Epochs = field(default_factory=Epochs)
    of_shards: dict[Any, Passes] = field(default_factory=dict)


class _Epochs(Epochs):
    """Moves on the random stages of a dataset."""

    def __init__(self, passes: list[Passes]) -> None:
        super().__init__(max((each.count for each in passes), default=0))
        self._passes = passes

    def move_to(self, epoch: int) -> None:
        for each in self._passes:
            each.count = epoch

    def count_repeat(self, epoch: int) -> int:
        return max((each.record.count_repeat(epoch) for each in self._passes), default=0)

    def is_first_pass(self) -> bool:
        return all([each.record.is_first_pass() for each in self._passes])  # noqa: C419 (each must take note)


@export("data.Dataset")
class Dataset(nest.Composite, Described):
    """A sequence of elements. Its stages are defined in the modules next to this one.

    Args:
        element_spec: The types of an element.
        plan: Builds the flow.
        parents: The datasets that this one reads.
        arguments: Its own arguments, among which symbolic tensors are looked for.
        count: Gives the cardinality.
        passes: Given if the stage is random.
    """

    #: For the result of `map`, what was mapped and how.
    mapping: tuple[Dataset, Function, Any] | None = None

    def __init__(
        self,
        element_spec: Any,
        plan: Callable[[Scope], Flow],
        parents: Sequence[Dataset] = (),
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
        self.fixed_epoch: int | None = parents[0].fixed_epoch if parents else None
        self.given_options: Any = parents[0].given_options if parents else None
        self._flow: Flow | None = None

    def derive(
        self,
        stage: Callable[[Flow, Scope], Flow],
        *arguments: Any,
        element_spec: Any = None,
        count: Callable[[int, Scope], int] = lambda count, _: count,
        passes: Passes | None = None,
    ) -> Dataset:
        """A dataset with one more stage."""
        return Dataset(
            self.element_spec if element_spec is None else element_spec,
            lambda scope: stage(self.plan(scope), scope),
            [self],
            arguments,
            lambda scope: count(self.count_elements(scope), scope),
            passes,
        )

    def bound(self, arrays: Sequence[Array]) -> Dataset:
        """The dataset with values for its `needs`."""
        scope, result = Scope(dict(zip(self.needs, arrays, strict=True))), copy.copy(self)
        result.plan, result.count_elements = lambda _: self.plan(scope), lambda _: self.count_elements(scope)
        result.needs, result.mapping, result._flow = [], None, None
        return result

    def flow(self) -> Flow:
        if self._flow is None:
            with context.running(context.current_frame()):
                self._flow = self.plan(Scope({})).finished()
        return self._flow

    def iterate(self, form: str, epoch: int | None = None) -> DatasetIterator:
        """Starts a pass: the next one, unless `epoch` says which."""
        flow, epoch = self.flow(), self.fixed_epoch if epoch is None else epoch
        epochs = _Epochs(self.passes) if epoch is None else Epochs(epoch, pinned=True)
        return DatasetIterator(_Arranged(flow, form, epochs), form, self.element_spec)

    def __iter__(self) -> Iterator[Any]:
        if context.thread.trace is None:
            return self.iterate("tensors")
        return _traced_elements(self.element_spec)

    def as_numpy_iterator(self) -> DatasetIterator:
        return self.iterate("numpy")

    def cardinality(self) -> Tensor:
        return _cardinality(self.components(), dtypes.int64, ())

    def __len__(self) -> int:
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
        for element in self:
            state = as_element(reduce_func(state, element))
        return state

    def get_single_element(self, name: Any = None) -> Any:
        types = specs.component_types(self.element_spec)
        return specs.assemble(self.element_spec, _single_element.multiple(self.components(), types))

    def to_tfrio(self) -> Native:
        """The same pipeline as one of tfrio's own datasets."""
        flow = self.flow()
        native = flow.native.map(Arrange(flow.inputs, flow.element, "native"))
        if self.fixed_epoch is not None:
            native.set_epoch(self.fixed_epoch)
        return native

    def to_torch(self, *args: Any, **kwargs: Any) -> Any:
        """See `tfrio.Dataset.to_torch`."""
        return self.to_tfrio().to_torch(*args, **kwargs)

    def explain(self) -> Any:
        """Prints and returns the plan: which stages the core runs, and which ops run in numpy."""
        return self.flow().native.explain()

    def distribute(self, rank: Any = None, world_size: Any = None, remainder: str = "drop") -> Dataset:
        """See `tfrio.Dataset.distribute`."""
        if not all(passes.seeded for passes in self.passes):
            raise FailedPreconditionError(
                "Ranks must agree on the order: seed every shuffle, or call tf.random.set_seed"
            )
        marks = specs.TensorSpec(None, dtypes.bool_)

        def stage(flow: Flow, _: Scope) -> Flow:
            if remainder != "pad":
                return flow.reordered(lambda native: native.distribute(rank, world_size, remainder))
            flow, mark = flow.settled(), marks.placeholder()
            native = flow.native.map(_in_dict).distribute(rank, world_size, remainder)
            native = native._then(_Unmarked())
            inputs = {"parts": flow.inputs if isinstance(flow.inputs, tuple) else (flow.inputs,), PADDING_KEY: mark}
            return Flow(native, inputs, marked(flow.element, mark), prefetch=flow.prefetch)

        result = self.derive(
            stage,
            element_spec=marked(self.element_spec, marks) if remainder == "pad" else None,
            count=lambda count, _: INFINITE if count == INFINITE else UNKNOWN,
        )
        # Passes that only some ranks made before this step must not count.
        result.passes, result.is_share, result.is_padded = [Passes()], True, remainder == "pad"
        return result

    def set_epoch(self, epoch: int) -> None:
        """See `tfrio.Dataset.set_epoch`."""
        self.fixed_epoch = epoch

    def type_spec(self) -> TypeSpec:
        return DatasetSpec(self.element_spec)

    def components(self) -> list[Any]:
        return [_make_dataset(self.needs, dtypes.variant, (), dataset=self)]

    def with_components(self, components: list[Any]) -> Any:
        return self.type_spec().from_components(components)

    def __repr__(self) -> str:
        return f"<Dataset element_spec={self.element_spec}>"


class _Unmarked(Prefetch):
    """From here on the mark is a tensor of the graph, which the native steps need not look after."""

    count: int = 0

    @property
    def marks_padding(self) -> bool:
        return False


def _in_dict(*parts: Any) -> dict[str, Any]:
    return {"parts": parts}


def method(function: F) -> F:
    """Adds a function to `Dataset`, so that its many stages can be defined by topic."""
    setattr(Dataset, function.__name__.rstrip("_"), checking_flags(function))
    return function


def static_method(function: F) -> F:
    setattr(Dataset, function.__name__.rstrip("_"), staticmethod(checking_flags(function)))
    return function


@op()
def _make_dataset(*arrays: Array, dataset: Dataset) -> Any:
    return dtypes.box(dataset.bound(arrays) if arrays else dataset)


@op()
def _cardinality(handle: Array) -> Any:
    return handle.item().count_elements(Scope({}))


@op(stateful=True)
def _single_element(handle: Array) -> Any:
    elements = list(itertools.islice(handle.item().iterate("arrays"), 2))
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

    def to_numpy(self, native: Any) -> Any:
        return native.as_numpy_iterator()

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


def as_element(value: Any) -> Any:
    """Converts to a dataset's element: tuples and dicts give it structure, and a list is one tensor."""
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        value = exact_array(value)  # Unlike `tf.constant`, which would make any integers int32.
    if isinstance(value, list):
        try:
            return convert(value)
        except (TypeError, ValueError):
            if not any(isinstance(leaf, Tensor | nest.Composite) for leaf in nest.flatten(value)):
                raise
            value = tuple(value)
    if nest.is_nested(value):
        return nest.rebuild(value, [as_element(child) for child in nest.children(value)])
    if hasattr(value, "columns"):  # A pandas frame, which numpy would read as objects.
        value = value.to_numpy()
    return None if value is None else specs.as_value(value)


def _traced_elements(element_spec: Any) -> Iterator[Any]:
    """Asking for a count marks the traced function as one that must be called on each element."""
    return (specs.placeholders(element_spec) for _ in range(placeholder(dtypes.int64, ())))


class _Arranged(NativeIterator):
    """Gives elements in the user's structure."""

    def __init__(self, flow: Flow, form: str, epochs: Epochs) -> None:
        self._present = Arrange(flow.inputs, flow.element, form).apply
        super().__init__(flow.native._op, epochs, flow.native._prepare_pass())


@export("data.Iterator data.NumpyIterator")
class DatasetIterator:
    """One pass over a dataset. It can be saved and resumed as tfrio's own iterators can."""

    def __init__(self, native: Any, form: str, element_spec: Any) -> None:
        self._native, self._form, self.element_spec = native, form, element_spec

    def __iter__(self) -> Iterator[Any]:
        return self if context.thread.trace is None else _traced_elements(self.element_spec)

    def __next__(self) -> Any:
        if context.thread.trace is not None:
            return self.get_next_as_optional()._value_or(OutOfRangeError)
        for element in self._native:  # After a call to `next`, Python would let Ctrl-C in, and lose the element.
            return element
        raise StopIteration

    next = __next__

    def get_next(self) -> Any:
        try:
            return next(self)
        except StopIteration:
            raise OutOfRangeError("End of sequence") from None

    def get_next_as_optional(self) -> Optional:
        if self._form == "numpy":
            raise TypeError("A numpy iterator cannot be read in a traced function or as an optional: use iter(dataset)")
        with nullcontext() if context.thread.trace else context.running(context.current_frame()):
            return Optional(_take_next([], dtypes.variant, (), iterator=self), self.element_spec)

    def state_dict(self) -> Any:
        return self._native.state_dict()

    def load_state_dict(self, state: Any) -> None:
        self._native.load_state_dict(state)


@op(stateful=True, effect=True, consumes=True)
def _take_next(*, iterator: DatasetIterator) -> Any:
    with context.running(context.current_frame()):
        return dtypes.box([[t.concrete("a value") for t in specs.components(e)] for e in itertools.islice(iterator, 1)])


@op()
def _has_value(handle: Array) -> Any:
    return bool(handle.item())


@op()
def _get_value(handle: Array, *, error: type[OpError]) -> Any:
    if not handle.item():
        raise error("End of sequence: the iterator has no further element")
    return handle.item()[0]


@dataclass
class Optional:
    """The next element, if there was one. The handle holds a list of its components, or of nothing."""

    _handle: Tensor
    element_spec: Any

    def has_value(self, name: Any = None) -> Tensor:
        return _has_value([self._handle], dtypes.bool_, ())

    def get_value(self, name: Any = None) -> Any:
        return self._value_or(InvalidArgumentError)

    def _value_or(self, error: type[OpError]) -> Any:
        types = specs.component_types(self.element_spec)
        return specs.assemble(self.element_spec, _get_value.multiple([self._handle], types, error=error))
