"""Ops that report a tensor's shape, or lay its entries out in another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from tfrio._graph.table import calls
from tfrio.compat._basic_ops.elementwise import cast, conj
from tfrio.compat._basic_ops.reductions import axes_of, reduce_prod
from tfrio.compat._core import arrays, context, dtypes, nest, shapes
from tfrio.compat._core.composite import RaggedBase, SparseBase
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import (
    EagerTensor,
    Node,
    Tensor,
    convert,
    convert_alike,
    describes_shape,
    integers,
    known_entries,
    scalar,
    shape_dense,
    stack_dense,
    static,
    with_joined_entries,
    with_known,
)
from tfrio.errors import InvalidArgumentError


@export("shape", v1_order="input name out_type")
def shape(input: Any, out_type: Any = None, name: Any = None) -> Any:
    dtype = dtypes.as_integer(out_type or dtypes.int32)
    if isinstance(input, SparseBase):
        return cast(input.dense_shape, dtype)
    if isinstance(input, RaggedBase):
        return input.bounding_shape(out_type=dtype)
    return shape_dense(convert(input), dtype)


@op()
def _size(x: Array) -> Any:
    return arrays.product(arrays.shape_of(x))


@export("size", v1_order="input name out_type")
def size(input: Any, out_type: Any = None, name: Any = None) -> Any:
    x = input.flat_values if isinstance(input, RaggedBase) else input
    count = reduce_prod(shape(x, out_type))
    return _size([x], count.dtype, ()) if isinstance(x, Tensor) and not shapes.is_static(x.dims) else count


@export("rank")
def rank(input: Any, name: Any = None) -> Any:
    return size(shape(input))


@op()
def _identity(x: Array) -> Any:
    return x


def deferred(x: Tensor) -> Tensor:
    """`x` as a node of a graph, even if it is a constant."""
    return Node(_identity, [x], [(x.dtype, x.dims)], {}, context.thread.control_inputs).outputs[0]


@export("identity stop_gradient")
def identity(input: Any, name: Any = None) -> Any:
    if isinstance(input, nest.Composite):
        return input.with_components([identity(component) for component in input.components()])
    x = convert(input)
    return deferred(x) if context.thread.control_inputs else _identity.like(x)  # A constant too must wait for them.


@op()
def _ensure_shape(x: Any, *, dims: Dims) -> Any:
    if arrays.is_traced(x):
        return x if dims is None else calls.ensure(x, dims)
    shapes.merge(x.shape, dims)
    return x


@export("ensure_shape")
def ensure_shape(x: Any, shape: Any, name: Any = None) -> Tensor:
    x, dims = convert(x), shapes.as_dims(shape)
    return _ensure_shape([x], x.dtype, shapes.merge(x.dims, dims), dims=dims)


def reshaped(dims: Dims, entries: Dims) -> Dims:
    """Resolves the -1 of a requested shape for a tensor of shape `dims`."""
    if entries is None:
        return None
    others = tuple(entry for entry in entries if entry != -1)
    if len(entries) - len(others) > 1 or any(entry is not None and entry < 0 for entry in others):
        raise InvalidArgumentError(f"A shape has one -1 at most, and no other negative size, but got {list(entries)}")
    count, fixed, free = shapes.size_of(dims), shapes.size_of(others), None
    if count is not None and fixed is not None:
        # Where both shapes are empty, TensorFlow leaves their zeros out.
        free = count // fixed if fixed else math.prod(filter(None, dims or ())) // math.prod(filter(None, others))
        if (free if -1 in entries else 1) * fixed != count:
            raise InvalidArgumentError(f"Cannot reshape a tensor with {count} values to shape {list(entries)}")
    return tuple(free if entry == -1 else entry for entry in entries)


@op()
def _reshape(x: Any, shape: Array) -> Any:
    sizes = arrays.numbers(shape)
    if not arrays.is_traced(x, sizes):
        return x.reshape(reshaped(x.shape, tuple(sizes)))
    free = [place for place, size in enumerate(sizes) if not arrays.is_traced(size) and size == -1]
    others = [size for place, size in enumerate(sizes) if place not in free]
    if len(free) == 1 and (arrays.is_traced(others) or 0 in others):
        whole, given = (arrays.product([np.maximum(n, 1) for n in own]) for own in (arrays.shape_of(x), others))
        sizes[free[0]] = np.where(arrays.product(others) == 0, whole // given, -1)[()]
    return np.reshape(x, sizes)


@export("reshape", v1="manip.reshape")
def reshape(tensor: Any, shape: Any, name: Any = None) -> Tensor:
    x, shape = convert(tensor), integers(shape, "reshape", 0, 1)
    return _reshape([x, shape], x.dtype, reshaped(x.dims, known_entries(shape)))


@op()
def _expand_dims(x: Array, *, axis: int) -> Any:
    return np.expand_dims(x, axis)


@export("expand_dims", dim="axis")
def expand_dims(input: Any, axis: Any, name: Any = None) -> Any:
    (axis,) = axes_of(axis) or ()
    if isinstance(input, RaggedBase):
        return input.expanded(axis)
    x = convert(input)
    return _expand_dims([x], x.dtype, shapes.insert(x.dims, axis, 1), axis=axis)


@op()
def _squeeze(x: Array, *, axis: tuple[int, ...] | None) -> Any:
    return x.squeeze(axis and tuple(dict.fromkeys(axis)))


@export("squeeze", squeeze_dims="axis")
def squeeze(input: Any, axis: Any = None, name: Any = None) -> Tensor:
    x, axes = convert(input), axes_of(axis) or None
    dims: Dims = None
    if axes is None and shapes.is_static(x.dims):
        dims = tuple(size for size in x.dims if size != 1)
    elif axes is not None and x.dims is not None:
        chosen = {shapes.check_axis(each, len(x.dims)) for each in axes}
        if any(x.dims[each] not in (1, None) for each in chosen):
            raise InvalidArgumentError(f"Can not squeeze axes {list(axes)} of a tensor of shape {x.shape}")
        dims = tuple(size for each, size in enumerate(x.dims) if each not in chosen)
    return _squeeze([x], x.dtype, dims, axis=axes)


@op()
def _transpose(x: Array, *, order: tuple[int, ...] | None) -> Any:
    return np.transpose(x, order)


@export("transpose", v1_order="a perm name conjugate")
def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: Any = "transpose") -> Tensor:
    x, order = convert(a), static(perm)
    if conjugate:
        x = conj(x)
    if order is None and x.dims is not None:
        order = tuple(reversed(range(len(x.dims))))
    dims = None
    if order is not None:
        sizes = x.shape.with_rank(len(order)).as_list()
        dims = tuple(sizes[shapes.check_axis(axis, len(order))] for axis in order)
    return _transpose([x], x.dtype, dims, order=order)


@export("linalg.matrix_transpose", v1="matrix_transpose linalg.transpose")
def matrix_transpose(a: Any, name: Any = None, conjugate: bool = False) -> Tensor:
    count = len(convert(a).shape.with_rank_at_least(2))
    return transpose(a, [*range(count - 2), count - 1, count - 2], conjugate)


def _first_ragged(values: Sequence[Any]) -> RaggedBase | None:
    return next((value for value in values if isinstance(value, RaggedBase)), None)


@op()
def _concat(*parts: Array, axis: int) -> Any:
    return np.concatenate(parts, axis)


@export("concat")
def concat(values: Any, axis: Any, name: Any = "concat") -> Any:
    values, (axis,) = values if isinstance(values, list | tuple) else [values], axes_of(axis) or ()
    if (ragged := _first_ragged(values)) is not None:
        return ragged.concatenated(values, axis)
    parts = convert_alike(*values)
    if len(parts) == 1:
        return identity(parts[0])
    sizes = [shapes.size_at(part.dims, axis) for part in parts]
    dims = reduce(shapes.merge, (shapes.splice(part.dims, axis, None) for part in parts))
    dims = shapes.splice(dims, axis, None if None in sizes else sum(size or 0 for size in sizes))
    return with_joined_entries(_concat(parts, parts[0].dtype, dims, axis=axis), parts)


@export("stack")
def stack(values: Any, axis: Any = 0, name: Any = "stack") -> Any:
    axis = static(axis)
    if isinstance(values, Tensor | np.ndarray) and axis == 0:
        return convert(values)
    values = list(values)
    if not values:
        return convert(values)
    if (ragged := _first_ragged(values)) is not None:
        return ragged.stacked(values, axis)
    return stack_dense(convert_alike(*values), axis)


export("parallel_stack")(lambda values, name=None: stack(values))


@op()
def _unstack(x: Array, *, axis: int, count: int) -> Any:
    x = arrays.require(x, x.shape[axis] == count, f"axis {axis} has size {{}}, not {count}", x.shape[axis])
    return [arrays.item(np.moveaxis(x, axis, 0), place) for place in range(count)]


@export("unstack")
def unstack(value: Any, num: int | None = None, axis: int = 0, name: Any = "unstack") -> list[Tensor]:
    x = convert(value)
    count = shapes.size_at(x.dims, axis) if num is None else static(num)
    if count is None:
        raise ValueError(f"Cannot infer argument `num` from shape {x.shape}")
    parts = _unstack.multiple([x], [(x.dtype, shapes.splice(x.dims, axis))] * count, axis=axis, count=count)
    if describes_shape(x) and len(entries := known_entries(x) or ()) == count:
        return [with_known(part, (entry,)) for part, entry in zip(parts, entries, strict=True)]
    return parts


def _split_sizes(total: int | None, sizes: tuple[int | None, ...]) -> tuple[int | None, ...]:
    given = [size for size in sizes if size != -1]
    rest = None if total is None or None in given else total - sum(size or 0 for size in given)
    if rest is not None and (rest < 0 or (rest and -1 not in sizes)):
        raise InvalidArgumentError(f"Cannot split an axis of size {total} into sizes {list(sizes)}")
    return tuple(rest if size == -1 else size for size in sizes)


@op()
def _split(x: Array, sizes: Array, *, axis: int) -> Any:
    total, counts = arrays.shape_of(x)[axis], arrays.numbers(sizes)
    counts = counts if sizes.ndim else [total // counts[0]] * counts[0]
    rest = total - sum(np.maximum(count, 0) for count in counts)
    counts = [np.where(n == -1, rest, n)[()] if arrays.is_traced(n) else rest if n == -1 else n for n in counts]
    fits = arrays.every([sum(counts) == total, *(count >= 0 for count in counts)])
    first = arrays.require(0, fits, "cannot split an axis of size {} into the sizes {}", total, counts)
    return [arrays.window(x, axis, *pair) for pair in zip(accumulate([first, *counts]), counts, strict=False)]


@export("split")
def split(value: Any, num_or_size_splits: Any, axis: Any = 0, num: Any = None, name: Any = "split") -> list[Tensor]:
    x, request, axis = convert(value), integers(num_or_size_splits, "split", 0, 1), static(axis)
    total = shapes.size_at(x.dims, axis)
    if request.dims == ():
        count = static(request)
        if count < 1 or (total is not None and total % count):
            raise InvalidArgumentError(f"Cannot split an axis of size {total} evenly into {count}")
        sizes = (None if total is None else total // count,) * count
    elif request.dims in (None, (None,)) and num is None:
        raise ValueError(f"Cannot infer argument `num` from shape {request.shape}")
    else:
        sizes = _split_sizes(total, known_entries(request) or (None,) * num)
        if num is not None and num != len(sizes):
            raise InvalidArgumentError(f"Argument `num` is {num}, but there are {len(sizes)} sizes")
    return _split.multiple([x, request], [(x.dtype, shapes.splice(x.dims, axis, size)) for size in sizes], axis=axis)


@op()
def _tile(x: Array, multiples: Array) -> Any:
    if multiples.shape != (x.ndim,):
        raise ValueError(f"expected {x.ndim} multiples, but got {multiples.size}")
    return np.tile(x, arrays.numbers(multiples))


@export("tile", v1="manip.tile")
def tile(input: Any, multiples: Any, name: Any = None) -> Tensor:
    x, multiples = convert(input), integers(multiples, "tile", 1)
    entries = known_entries(multiples)
    dims = shapes.unknown(x.ndim)
    if entries is not None:
        pairs = zip(x.shape.with_rank(len(entries)), entries, strict=True)
        dims = tuple(shapes.size_of(pair) for pair in pairs)
    return _tile([x, multiples], x.dtype, dims)


@op()
def _repeat(x: Array, repeats: Array, *, axis: int) -> Any:
    return np.repeat(x, repeats if repeats.ndim else arrays.number(repeats), axis)


@export("repeat")
def repeat(input: Any, repeats: Any, axis: int | None = None, name: Any = None) -> Tensor:
    x, repeats = convert(input), integers(repeats, "repeat", 0, 1)
    if axis is None or x.dims == ():
        x, axis = reshape(x, [-1]), 0
    total = None
    if isinstance(repeats, EagerTensor):
        counts = repeats.value
        total = shapes.size_of((shapes.size_at(x.dims, axis), counts.item())) if counts.size == 1 else int(counts.sum())
    return _repeat([x, repeats], x.dtype, shapes.splice(x.dims, axis, total), axis=axis)


@op()
def _pad(x: Array, paddings: Array, value: Array, *, mode: Any) -> Any:
    if paddings.shape != (x.ndim, 2):
        raise ValueError(f"paddings must be {x.ndim} pairs, but have the shape {list(paddings.shape)}")
    pairs = [arrays.numbers(arrays.item(paddings, axis)) for axis in range(x.ndim)]
    for pair, size in zip(pairs, arrays.shape_of(x), strict=True):
        fits = np.minimum(*pair) >= 0
        if mode != "constant":
            fits = fits & (np.maximum(*pair) <= np.maximum(size - (mode == "reflect"), 0))
        pair[1] = arrays.require(pair[1], fits, "the paddings {} are negative, or too wide to mirror {}", pair, size)
    options = {"constant_values": value if arrays.is_traced(value) else value[()]} if mode == "constant" else {}
    return np.pad(x, pairs, mode, **options) if pairs else x


@export("pad", v1_order="tensor paddings mode name constant_values")
def pad(tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0, name: Any = None) -> Tensor:
    x, widths = convert(tensor), integers(paddings, "pad", 2)
    if mode.lower() not in ("constant", "reflect", "symmetric"):
        raise ValueError(f"Argument `mode` must be CONSTANT, REFLECT or SYMMETRIC, not {mode!r}")
    default = isinstance(constant_values, int) and constant_values == 0
    value = scalar(dtypes.zero(x.dtype) if default else constant_values, x.dtype)
    count = shapes.size_at(widths.dims, 0)
    dims = shapes.unknown(x.ndim if count is None else count)
    if count is not None and (isinstance(widths, EagerTensor) or isinstance(paddings, list | tuple)):
        pairs = (known_entries(integers(pair, "pad")) or (None,) for pair in paddings)
        terms = [(size, *pair) for size, pair in zip(x.shape.with_rank(count), pairs, strict=True)]
        dims = tuple(sum(each) if shapes.is_static(each) else None for each in terms)
    return _pad([x, widths, value], x.dtype, dims, mode=mode.lower())


@op()
def _reverse(x: Array, *, axis: tuple[int, ...]) -> Any:
    return np.flip(x, axis)


@export("reverse", v1="reverse_v2 manip.reverse")
def reverse(tensor: Any, axis: Any, name: Any = None) -> Tensor:
    return _reverse.like(convert(tensor), axis=static(integers(axis, "reverse", 1)))


@op()
def _roll(x: Array, shift: Array, axis: Array) -> Any:
    if not x.ndim or shift.ndim > 1 or shift.shape != axis.shape:
        raise ValueError("need a tensor that has axes, and as shift and axis two scalars, or two vectors of one size")
    return np.roll(x, arrays.numbers(shift), tuple(arrays.numbers(axis)))


@export("roll", v1="manip.roll")
def roll(input: Any, shift: Any, axis: Any, name: Any = None) -> Tensor:
    x, shift, axis = convert(input), integers(shift, "roll", 0, 1), integers(axis, "roll", 0, 1)
    x.shape.with_rank_at_least(1)
    shapes.merge(shift.dims, axis.dims)
    return _roll.like(x, shift, axis)


@op()
def _broadcast_to(x: Array, shape: Array) -> Any:
    return arrays.broadcast(x, arrays.numbers(shape))


@export("broadcast_to")
def broadcast_to(input: Any, shape: Any, name: Any = None) -> Tensor:
    x, shape = convert(input), integers(shape, "broadcast_to", 1)
    return _broadcast_to([x, shape], x.dtype, known_entries(shape))
