"""Making tensors: constants, fills, ranges and one-hot codes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfrio.compat._basic_ops import elementwise, reductions, shaping
from tfrio.compat._core import arrays, dtypes, shapes
from tfrio.compat._core.composite import RaggedBase
from tfrio.compat._core.dtypes import REAL, Array, DType, DTypeError
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import (
    EagerTensor,
    Tensor,
    checked,
    convert,
    convert_alike,
    integers,
    known_entries,
    scalar,
    static,
)

export("newaxis")(None)


def optional_dtype(dtype: Any) -> DType | None:
    return None if dtype is None else dtypes.as_dtype(dtype)


@export("convert_to_tensor", v1_order="value dtype name preferred_dtype dtype_hint", preferred_dtype="dtype_hint")
def convert_to_tensor(value: Any, dtype: Any = None, dtype_hint: Any = None, name: Any = None) -> Tensor:
    if dtype is None and dtype_hint is not None:
        try:
            return convert(value, dtypes.as_dtype(dtype_hint))
        except DTypeError:
            pass  # A hint is only a preference.
    return convert(value, optional_dtype(dtype))


@export("constant")
def constant(value: Any, dtype: Any = None, shape: Any = None, name: Any = "Const") -> Tensor:
    tensor = convert(value, optional_dtype(dtype))
    if shape is None:
        return tensor
    array, dims = tensor.concrete("a constant"), shapes.as_dims(shape)
    if not shapes.is_static(dims) or array.size not in (1, math.prod(dims)):
        raise TypeError(f"Cannot make a constant of shape {shape} from {array.size} values")
    full = np.full(dims, array.reshape(()), array.dtype) if array.size == 1 else array.reshape(dims)
    return EagerTensor(full, tensor.dtype)


@export(v1="constant")
def constant_v1(value: Any, dtype: Any = None, shape: Any = None, name: Any = None, verify_shape: bool = False) -> Any:
    if verify_shape and shape is not None and constant(value, dtype).shape != shape:
        raise TypeError(f"Expected a value of shape {shape}, but it has the shape {constant(value, dtype).shape}")
    return constant(value, dtype, shape)


@export("get_static_value")
def get_static_value(tensor: Any) -> Any:
    return tensor if not isinstance(tensor, Tensor) else tensor.numpy() if isinstance(tensor, EagerTensor) else None


@op()
def _fill(shape: Array, value: Array) -> Any:
    if value.ndim:
        raise ValueError("the value must be a scalar")
    return arrays.broadcast(value, arrays.numbers(shape))


@export("fill")
def fill(dims: Any, value: Any, name: Any = None) -> Tensor:
    shape, value = integers(dims, "fill", 0, 1), convert(value)
    return _fill([shape, value], value.dtype, known_entries(shape))


def _sizes(shape: Any) -> Any:
    """`zeros` and `ones` cast the tensors in a list of sizes, whatever their type."""
    if not isinstance(shape, list | tuple):
        return shape
    is_float = [isinstance(size, Tensor) and size.dtype.is_floating for size in shape]
    return [elementwise.cast(size, dtypes.int32) for size in shape] if any(is_float) else shape


@export("zeros")
def zeros(shape: Any, dtype: Any = dtypes.float32, name: Any = None) -> Tensor:
    return fill(_sizes(shape), dtypes.zero(dtypes.as_dtype(dtype)))


@export("ones")
def ones(shape: Any, dtype: Any = dtypes.float32, name: Any = None) -> Tensor:
    return fill(_sizes(shape), convert(1, dtypes.as_dtype(dtype)))


@op()
def _full_like(x: Array, *, value: Array) -> Any:
    return arrays.broadcast(value, x.shape)


def _filled_like(x: Any, dtype: Any, one: bool) -> Any:
    if isinstance(x, RaggedBase):
        return x.with_values(_filled_like(x.values, dtype, one))
    x = convert(x)
    dtype = optional_dtype(dtype) or x.dtype
    return _full_like([x], dtype, x.dims, value=np.ones((), dtype.numpy) if one else dtypes.zero(dtype))


@export("zeros_like", tensor="input")
def zeros_like(input: Any, dtype: Any = None, name: Any = None, optimize: bool = True) -> Any:
    return _filled_like(input, dtype, one=False)


@export("ones_like", tensor="input")
def ones_like(input: Any, dtype: Any = None, name: Any = None, optimize: bool = True) -> Any:
    return _filled_like(input, dtype, one=True)


@op()
def _range(start: Array, limit: Array, delta: Array) -> Any:
    if start.dtype.kind == "f":
        count = arrays.number(np.ceil((limit - start) / delta)) if arrays.is_traced(start, limit, delta) or delta else 0
        reaches, ends = (delta != 0) & ((limit - start) * delta >= 0), ()
    else:
        ends = start, limit, delta = tuple(map(arrays.number, (start, limit, delta)))
        count = -((start - limit) // (delta + (delta == 0)))
        reaches = (delta != 0) & ((limit - start) * np.sign(delta) >= 0)
    reason = "a range from {} to {} in steps of {} never ends" if ends else "the steps of a range never reach its end"
    steps = arrays.arange(arrays.require(count, reaches, reason, *ends))
    if ends and not arrays.is_traced(start, delta) and (start, delta) == (0, 1):
        return steps
    return start + (steps if ends else steps.astype(start.dtype)) * delta


@export("range")
def range_(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: Any = "range") -> Tensor:
    bounds = (0, start, delta) if limit is None else (start, limit, delta)
    given = [checked(bound, REAL, "range").dtype for bound in bounds]
    dtype = optional_dtype(dtype) or max(given, key=lambda each: (each.is_floating, each.size))
    exact = (bound if isinstance(bound, Tensor) else convert(bound, dtype) for bound in bounds)
    return _range([elementwise.cast(bound, dtype) for bound in exact], dtype, (None,))


@op()
def _linspace(start: Array, stop: Array, count: Array, *, axis: int) -> Any:
    return np.linspace(start, stop, int(count), axis=axis)


@export("linspace", v1="lin_space")
def linspace(start: Any, stop: Any, num: Any, name: Any = None, axis: int = 0) -> Tensor:
    (start, stop), count = convert_alike(start, stop), integers(num, "linspace")
    dims = shapes.insert(shapes.broadcast(start.dims, stop.dims), axis, shapes.size_at(known_entries(count), 0))
    return _linspace([start, stop, count], dtypes.float64 if start.dtype.is_integer else start.dtype, dims, axis=axis)


@export("eye linalg.eye")
def eye(
    num_rows: Any, num_columns: Any = None, batch_shape: Any = None, dtype: Any = dtypes.float32, name: Any = None
) -> Any:
    matrix = one_hot(range_(num_rows), num_rows if num_columns is None else num_columns, dtype=dtype)
    if batch_shape is None:
        return matrix
    batch = integers(batch_shape, "eye")
    return shaping.broadcast_to(matrix, shaping.concat([batch, shaping.shape(matrix, batch.dtype)], 0))


@op()
def _one_hot(indices: Array, depth: Array, on: Array, off: Array, *, axis: int) -> Any:
    count = arrays.number(depth)
    count = arrays.require(count, count >= 0, "depth must not be negative, but is {}", count)
    if isinstance(count, int) and count <= 64 and not arrays.is_traced(on, off):  # A row of a table is one move.
        places = indices.astype(np.int32 if indices.dtype.itemsize < 4 or indices.dtype == np.int32 else np.int64)
        table = np.where(np.arange(count + 1)[:, None] == np.arange(count), on, off)
        return np.moveaxis(arrays.take(table, np.clip(places, -1, count)), -1, axis)
    return np.moveaxis(np.where(indices[..., None] == arrays.arange(count), on, off), -1, axis)


@export("one_hot")
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: Any = None,
) -> Any:
    if isinstance(indices, RaggedBase):
        inner_axis = axis if axis is None or axis < 0 else axis - 1
        return indices.with_values(one_hot(indices.values, depth, on_value, off_value, inner_axis, dtype))
    given = {convert_to_tensor(value, dtype_hint=dtype).dtype for value in (on_value, off_value) if value is not None}
    if len(given) > 1:
        raise DTypeError("on_value and off_value must have one dtype")
    dtype = optional_dtype(dtype) or (given.pop() if given else dtypes.float32)
    on, off = scalar(1 if on_value is None else on_value, dtype), scalar(0 if off_value is None else off_value, dtype)
    indices, depth, axis = (
        integers(indices, "one_hot"),
        integers(depth, "one_hot", 0),
        -1 if axis is None else static(axis),
    )
    if axis < -1:
        raise ValueError(f"The axis of one_hot must be -1 or more, not {axis}")
    dims = shapes.insert(indices.dims, axis, shapes.size_at(known_entries(depth), 0))
    return _one_hot([indices, depth, on, off], dtype, dims, axis=axis)


@export("sequence_mask")
def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool_, name: Any = None) -> Any:
    lengths = convert(lengths)
    positions = range_(elementwise.maximum(reductions.reduce_max(lengths), 0) if maxlen is None else scalar(maxlen))
    return elementwise.cast(positions < elementwise.cast(lengths[..., None], positions.dtype), dtype)


@export("meshgrid")
def meshgrid(*args: Any, indexing: str = "xy", name: Any = None) -> list[Tensor]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"Argument `indexing` must be 'xy' or 'ij', not {indexing!r}")
    vectors = [shaping.reshape(vector, [-1]) for vector in args]
    places = list(range(len(vectors)))
    if indexing == "xy":
        places[:2] = places[1::-1]
    shape = [shaping.size(vectors[place]) for place in places]
    lines = (
        shaping.reshape(vector, [-1 if axis == place else 1 for axis in range(len(places))])
        for vector, place in zip(vectors, places, strict=True)
    )
    return [shaping.broadcast_to(line, shape) for line in lines]
