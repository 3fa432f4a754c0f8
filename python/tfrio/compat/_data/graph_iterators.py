"""TF1's iterators, whose `get_next` is a node that a session runs."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tfrio.compat._core import context, dtypes, nest
from tfrio.compat._core.context import require_graph_mode
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.names import export
from tfrio.compat._core.op_def import Type
from tfrio.compat._core.program import Program
from tfrio.compat._core.tensor import Node, SymbolicTensor, Tensor, convert
from tfrio.compat._structures import specs
from tfrio.compat._structures.sparse_tensor import SparseTensor
from tfrio.errors import FailedPreconditionError, OutOfRangeError, UnimplementedError

if TYPE_CHECKING:
    from tfrio.compat._data.dataset import Dataset


class Cursor:
    """A session's place in a dataset. Threads may share it."""

    def __init__(self, dataset: Dataset, epoch: int) -> None:
        self.epoch, self._elements, self._lock = epoch, dataset.iterate("arrays", epoch), threading.Lock()

    def take(self, count: int) -> list[list[Array]]:
        """The components of up to `count` elements, and of one at least."""
        with self._lock:
            elements = list(itertools.islice(self._elements, count))
        if not elements:
            raise OutOfRangeError("End of sequence")
        return elements


def _of_class(spec: specs.TensorSpec, kind: type) -> specs.TypeSpec:
    if issubclass(kind, Tensor):
        return spec
    if kind is not SparseTensor:
        raise UnimplementedError(f"`output_classes` may name Tensor and SparseTensor, not {kind.__name__}")
    return specs.SparseTensorSpec(spec.dims, spec.dtype)


@export(v1="data.get_output_types")
def get_output_types(dataset_or_iterator: Any) -> Any:
    return specs.each(lambda spec: spec.dtype, dataset_or_iterator.element_spec)


@export(v1="data.get_output_shapes")
def get_output_shapes(dataset_or_iterator: Any) -> Any:
    return specs.each(lambda spec: spec.shape, dataset_or_iterator.element_spec)


@export(v1="data.get_output_classes")
def get_output_classes(dataset_or_iterator: Any) -> Any:
    return specs.each(lambda spec: spec.value_type, dataset_or_iterator.element_spec)


class Outputs:
    """TF1's description of the elements of a dataset or an iterator."""

    output_types = property(get_output_types)
    output_shapes = property(get_output_shapes)
    output_classes = property(get_output_classes)


@export(v1="data.Iterator")
class Iterator(Outputs):
    """Starts on `dataset` by itself if that is given, and otherwise when an initialiser is run."""

    _numbers = itertools.count()
    _starting = threading.RLock()

    def __init__(self, element_spec: Any, dataset: Dataset | None = None) -> None:
        self.element_spec, self.dataset = element_spec, dataset
        self.initializer: Tensor | None = None
        self._name = b"iterator %d" % next(self._numbers)
        self._chooser: list[Tensor] = []  # For `from_string_handle`, the handle of the iterator to read.
        self._latest: Tensor | None = None
        # A function that `map` runs has a frame for each element, so it captures the session's through this.
        self._session = Node(_session_frame, (), [(dtypes.variant, ())], {}).outputs[0]

    @staticmethod
    def from_structure(
        output_types: Any, output_shapes: Any = None, shared_name: Any = None, output_classes: Any = None
    ) -> Iterator:
        require_graph_mode("tf.data.Iterator.from_structure()")
        element_spec = specs.from_types_and_shapes(output_types, output_shapes)
        if output_classes is not None:
            classes = nest.flatten_up_to(element_spec, output_classes)
            element_spec = specs.with_leaves(element_spec, map(_of_class, specs.leaves(element_spec), classes))
        return Iterator(element_spec)

    @staticmethod
    def from_string_handle(
        string_handle: Any, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        iterator = Iterator.from_structure(output_types, output_shapes, output_classes=output_classes)
        iterator._chooser = [convert(string_handle, dtypes.string)]
        return iterator

    def string_handle(self, name: Any = None) -> Tensor:
        return _string_handle([], dtypes.string, (), iterator=self, handle=self._name)

    def make_initializer(self, dataset: Dataset, name: Any = None) -> Tensor | None:
        compatible = specs.each(specs.TypeSpec.is_compatible_with, self.element_spec, dataset.element_spec)
        if not all(specs.leaves(compatible)):
            raise TypeError(f"Expected a dataset of {self.element_spec}, but got one of {dataset.element_spec}")
        return _initialize.perform(dataset.components(), iterator=self)

    def get_next(self, name: Any = None) -> Any:
        types = specs.component_types(self.element_spec)
        return specs.assemble(self.element_spec, self.read(GET_NEXT, self._chooser, types))

    def read(self, operation: Op, inputs: list[Tensor], types: list[Type]) -> list[Tensor]:
        """Applies an op that takes elements from the iterator."""
        if context.thread.trace is not None:
            return operation.multiple([*inputs, self._session], types, iterator=self, captured=True)
        if context.thread.frame is not None:
            raise UnimplementedError(
                "A TF1 iterator or queue cannot be read by Python code that runs for each element, "
                "such as a py_function: read it in the traced function, or use Dataset.zip"
            )
        # Outside a session, results that are asked for out of order must still get their own elements.
        pending = isinstance(self._latest, SymbolicTensor) and not self._latest.node.forced
        results = operation.multiple(inputs, types, iterator=self, earlier=self._latest if pending else None)
        self._latest = results[0]
        return results

    def cursor(self, frame: context.Frame) -> Cursor:
        with self._starting, context.running(frame):
            if self not in frame.resources:
                if self.dataset is None:
                    raise FailedPreconditionError("The iterator has not been initialized: run its initializer first")
                needed = Program(list(frame.feeds), self.dataset.needs)(list(frame.feeds.values()))
                frame.resources[self] = Cursor(self.dataset.bound(needed), 0)
        cursor: Cursor = frame.resources[self]
        return cursor


@op(stateful=True)
def _session_frame() -> Any:
    return dtypes.box(context.current_frame())


def frame_of(inputs: Sequence[Array], captured: bool) -> context.Frame:
    """The frame that holds the cursor, for the kernel of an op that `Iterator.read` applied."""
    frame: context.Frame = inputs[-1].item() if captured else context.current_frame()
    return frame


@op(stateful=True, effect=True, consumes=True)
def _get_next(*inputs: Array, iterator: Iterator, captured: bool = False, earlier: Tensor | None = None) -> Any:
    frame = frame_of(inputs, captured)
    chosen = frame.resources[inputs[0].item()] if len(inputs) > captured else iterator
    return chosen.cursor(frame).take(1)[0]


GET_NEXT = _get_next


@op(stateful=True)
def _initialize(handle: Array, *, iterator: Iterator) -> None:
    resources = context.current_frame().resources
    dataset = handle.item().bound([])  # A copy is planned anew, so what has no seed draws its own.
    resources[iterator] = Cursor(dataset, resources[iterator].epoch + 1 if iterator in resources else 0)


@op(stateful=True)
def _string_handle(*, iterator: Iterator, handle: bytes) -> Any:
    context.current_frame().resources[handle] = iterator
    return handle
