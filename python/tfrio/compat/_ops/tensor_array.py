"""`tf.TensorArray`: a list of tensors that loops can carry."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrio.compat._basic_ops import elementwise, indexing, shaping
from tfrio.compat._core import context, dtypes, shapes, validation
from tfrio.compat._core.dtypes import Array, DType
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import Described, export
from tfrio.compat._core.nest import Composite
from tfrio.compat._core.op_def import Type
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import Tensor, convert, integers, known_entries
from tfrio.compat._structures.specs import TypeSpec

# The handle is a scalar that holds the size, the place and the value of the last write, and what it held before that.
# So a write costs the same however many there have been.


@op()
def _new_list(size: Array) -> Any:
    return dtypes.box((int(size), None, None, None))


@op()
def _list_of_rows(x: Array) -> Any:
    return dtypes.box((len(x), None, x, None))


@op()
def _write_item(handle: Array, index: Array, value: Array, *, grow: bool) -> Any:
    (size, *_), position = handle.item(), int(index)
    if position < 0 or (position >= size and not grow):
        raise ValueError(f"cannot write index {position} of a TensorArray of size {size}")
    return dtypes.box((max(size, position + 1), position, value, handle.item()))


def _items(handle: Array) -> list[Any]:
    """With `None` for those not written yet."""
    size, position, value, before = handle.item()
    written: dict[int, Array] = {}
    while position is not None:
        written.setdefault(position, value)
        _, position, value, before = before
    rows = 0 if value is None else len(value)
    return [written[at] if at in written else value[at, ...] if at < rows else None for at in range(size)]


def _filled(handle: Array, dtype: DType, dims: Dims) -> list[Array]:
    """The items, with zeros for those never written."""
    items = _items(handle)
    shape = next((item.shape for item in items if item is not None), tuple(size or 0 for size in dims or ()))
    return [np.full(shape, dtypes.zero(dtype)) if item is None else item for item in items]


@op()
def _read_item(handle: Array, index: Array, *, dtype: DType, dims: Dims) -> Any:
    size, position, value, before = handle.item()
    wanted = int(validation.in_range("index", index, size))
    while position not in (None, wanted):
        _, position, value, before = before
    if position is None:
        return value[wanted] if value is not None and wanted < len(value) else _filled(handle, dtype, dims)[wanted]
    return value


@op()
def _join_items(handle: Array, *, dtype: DType, dims: Dims, stack: bool) -> Any:
    if items := _filled(handle, dtype, dims):
        return np.stack(items) if stack else np.concatenate(items)
    return np.zeros((0, *(size or 0 for size in (dims or ())[0 if stack else 1 :])))


@op()
def _item_lengths(handle: Array) -> Any:
    return np.array([len(item) if item is not None and item.ndim else 0 for item in _items(handle)])


class _TensorArraySpec(TypeSpec):
    """`dims` are those of the items; `written` is false while there are none to learn them from."""

    def __init__(self, dims: Dims, dtype: DType, grow: bool, written: bool, count: int | None) -> None:
        super().__init__(dims, dtype)
        self.grow, self.written, self.count = grow, written, count

    def component_types(self) -> list[Type]:
        return [(dtypes.items, ()), (dtypes.int32, ())]

    def from_components(self, components: Sequence[Tensor]) -> TensorArray:
        array = TensorArray.__new__(TensorArray)
        (array.flow, array._size), array.spec = components, self
        return array

    def to_arrays(self, native: Any) -> list[Array]:
        return [dtypes.box(native), np.array(native[0], np.int32)]

    def relaxed(self, other: Any) -> Any:
        spec = super().relaxed(other) if self.written and other.written else other if other.written else self
        count = self.count if self.count == other.count else None
        return _TensorArraySpec(spec.dims, spec.dtype, spec.grow, spec.written, count)

    def _key(self) -> tuple[Any, ...]:
        return *super()._key(), self.written


@export("TensorArray")
class TensorArray(Composite, Described):
    """Writing gives a new array, which the caller must keep in a graph."""

    def __init__(
        self,
        dtype: Any,
        size: Any = 0,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        *,
        infer_shape: bool = True,
        element_shape: Any = None,
        name: Any = None,
    ) -> None:
        length = integers(size, "TensorArray")
        count = None if dynamic_size else shapes.size_of(known_entries(length))
        self.spec = _TensorArraySpec(
            shapes.as_dims(element_shape), dtypes.as_dtype(dtype), bool(dynamic_size), False, count
        )
        self.flow, self._size = _new_list([length], dtypes.items, ()), elementwise.cast(length, dtypes.int32)

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    def _holding(self, flow: Tensor, size: Tensor, dims: Dims) -> TensorArray:
        spec = self.spec.relaxed(_TensorArraySpec(dims, self.dtype, self.spec.grow, True, self.spec.count))
        if not context.building():  # Eager code may rely on the array itself changing.
            self.flow, self._size, self.spec = flow, size, spec
        array: TensorArray = spec.from_components([flow, size])
        return array

    def write(self, index: Any, value: Any, name: Any = None) -> TensorArray:
        value, index = convert(value, self.dtype), convert(index)
        size = (
            elementwise.maximum(self._size, elementwise.cast(index, dtypes.int32) + 1) if self.spec.grow else self._size
        )
        return self._holding(_write_item.like(self.flow, index, value, grow=self.spec.grow), size, value.dims)

    def unstack(self, value: Any, name: Any = None) -> TensorArray:
        rows = convert(value, self.dtype)
        return self._holding(_list_of_rows([rows], dtypes.items, ()), shaping.shape(rows)[0], shapes.part(rows.dims, 1))

    def read(self, index: Any, name: Any = None) -> Tensor:
        return _read_item(
            [self.flow, convert(index)], self.dtype, self.spec.dims, dtype=self.dtype, dims=self.spec.dims
        )

    def _join(self, inner: Dims, stack: bool) -> Tensor:
        dims = shapes.join((self.spec.count if stack else None,), inner)
        return _join_items([self.flow], self.dtype, dims, dtype=self.dtype, dims=self.spec.dims, stack=stack)

    def stack(self, name: Any = None) -> Tensor:
        return self._join(self.spec.dims, stack=True)

    def concat(self, name: Any = None) -> Tensor:
        return self._join(shapes.part(self.spec.dims, 1), stack=False)

    def gather(self, indices: Any, name: Any = None) -> Any:
        return indexing.gather(self.stack(), indices)

    def lengths(self) -> Tensor:
        return _item_lengths([self.flow], dtypes.int64, (None,))

    def size(self, name: Any = None) -> Any:
        return self._size

    def type_spec(self) -> TypeSpec:
        return self.spec

    def components(self) -> list[Any]:
        return [self.flow, self._size]

    def with_components(self, components: list[Any]) -> TensorArray:
        return self.spec.from_components(components)
