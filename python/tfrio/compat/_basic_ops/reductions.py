"""Sums, extremes, sorting and other ops that work along axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfrio.compat._basic_ops import elementwise
from tfrio.compat._core import arrays, dtypes, shapes
from tfrio.compat._core.composite import RaggedBase
from tfrio.compat._core.dtypes import BOOL, FLOAT, INEXACT, NUMBER, REAL, Array
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.op_def import Kernel
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import (
    Tensor,
    checked,
    convert,
    convert_alike,
    integers,
    known_entries,
    shape_dense,
    static,
)
from tfrio.errors import UnimplementedError


def axes_of(axis: Any) -> tuple[int, ...] | None:
    return None if axis is None else tuple(np.ravel(static(axis)).tolist())


def reduced(dims: Dims, axes: tuple[int, ...] | None, keepdims: bool) -> Dims:
    if dims is None:
        return () if axes is None and not keepdims else None
    chosen = range(len(dims)) if axes is None else [shapes.check_axis(axis, len(dims)) for axis in axes]
    return tuple(1 if axis in chosen else size for axis, size in enumerate(dims) if keepdims or axis not in chosen)


def _extreme(how: Any, sign: int, x: Any, *, axis: Any, keepdims: bool) -> Any:
    """That of nothing is the end of the type's range."""
    if arrays.is_traced(x) and all(x.dims[own] for own in axis or range(x.ndim)):
        return how(x, axis, keepdims=keepdims)
    end = sign * np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).max if sign > 0 else np.iinfo(x.dtype).min
    return how(x, axis, keepdims=keepdims, initial=end)


def _sum(x: Array, *, axis: Any, keepdims: bool = False) -> Any:
    # numpy adds one by one along outer axes, which in float32 loses far more than TensorFlow or the core does.
    return x.sum(axis, np.float64 if x.dtype.kind == "f" and not arrays.is_traced(x) else x.dtype, keepdims=keepdims)


def _mean(x: Array, *, axis: Any, keepdims: bool = False) -> Any:
    count = arrays.product([x.shape[own] for own in (range(x.ndim) if axis is None else axis)])
    if x.dtype.kind not in dtypes.INTEGER:
        return _sum(x.astype(np.float32) if x.dtype == np.float16 else x, axis=axis, keepdims=keepdims) / count
    total = x.sum(axis, np.int64, keepdims=keepdims)
    return np.sign(total) * (np.abs(total) // np.maximum(count, 1))


def _variance(x: Array, *, axis: Any, keepdims: bool = False) -> Any:
    return _mean(np.square(x - _mean(x, axis=axis, keepdims=True)), axis=axis, keepdims=keepdims)


def _logsumexp(x: Array, *, axis: Any, keepdims: bool) -> Any:
    largest = np.nan_to_num(x.max(axis, keepdims=True, initial=-np.inf), posinf=0, neginf=0)
    result = np.log(_sum(np.exp(x - largest), axis=axis, keepdims=True)) + largest
    return result if keepdims else result.squeeze(axis)


def _reduction(label: str, kernel: Kernel, kinds: str, top_level: bool = True) -> Callable[..., Any]:
    operation = Op(label, kernel)

    def function(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: Any = None) -> Any:
        axes = axes_of(axis)
        if isinstance(input_tensor, RaggedBase):
            if axes == ():
                return input_tensor
            refuse(label, keepdims=keepdims)
            return _reduce_ragged(function, operation, input_tensor, axes)
        x = checked(input_tensor, kinds, label)
        return operation([x], x.dtype, reduced(x.dims, axes, keepdims), axis=axes, keepdims=bool(keepdims))

    function.__name__ = label
    names = f"{label} math.{label}" if top_level else f"math.{label}"
    order = "input_tensor axis keepdims name reduction_indices keep_dims"
    return export(names, v1_order=order, reduction_indices="axis", keep_dims="keepdims")(function)


@op()
def _reduce_rows(values: Array, splits: Array, *, reduction: Op) -> Any:
    rows = [reduction.kernel(row, axis=(0,), keepdims=False) for row in np.split(values, splits[1:-1])]
    result = np.reshape(rows[: len(splits) - 1], (len(splits) - 1, *values.shape[1:]))
    if values.dtype.kind == "f" and reduction.name in ("reduce_max", "reduce_min"):
        # As a segment's does, a row's extreme starts from the finite end of the range.
        end = np.finfo(values.dtype).max
        return np.maximum(result, -end) if reduction.name == "reduce_max" else np.minimum(result, end)
    return result


def _reduce_ragged(function: Callable[..., Any], reduction: Op, x: RaggedBase, axes: Any) -> Any:
    if reduction.name == "reduce_mean" and x.dtype.is_integer:
        x = elementwise.cast(x, dtypes.float64)
    if axes is None:
        return function(x.flat_values)
    axis = shapes.check_axis(axes[0], len(x.shape))
    if len(axes) > 1 or axis < x.ragged_rank:
        raise UnimplementedError("A ragged tensor can be reduced whole, or along its last ragged axis or a later one")
    if axis > 1:
        return x.with_values(function(x.values, axis - 1))
    return _reduce_rows([x.values, x.row_splits], x.dtype, shapes.splice(x.dims, 1), reduction=reduction)


reduce_sum = _reduction("reduce_sum", _sum, NUMBER)
reduce_mean = _reduction("reduce_mean", _mean, NUMBER)
reduce_prod = _reduction("reduce_prod", lambda x, **axes: x.prod(dtype=x.dtype, **axes), NUMBER)
reduce_max = _reduction("reduce_max", partial(_extreme, np.max, -1), REAL)
reduce_min = _reduction("reduce_min", partial(_extreme, np.min, 1), REAL)
reduce_any = _reduction("reduce_any", np.any, BOOL)
reduce_all = _reduction("reduce_all", np.all, BOOL)
reduce_logsumexp = _reduction("reduce_logsumexp", _logsumexp, FLOAT)
reduce_variance = _reduction("reduce_variance", _variance, FLOAT, top_level=False)
reduce_std = _reduction("reduce_std", lambda x, **axes: np.sqrt(_variance(x, **axes)), FLOAT, top_level=False)


@export("math.count_nonzero", v1="count_nonzero", input_tensor="input", reduction_indices="axis", keep_dims="keepdims")
def count_nonzero(
    input: Any, axis: Any = None, keepdims: bool | None = None, dtype: Any = dtypes.int64, name: Any = None
) -> Any:
    x = convert(input)
    nonzero = ~elementwise.equal(x, dtypes.zero(x.dtype))
    return elementwise.cast(reduce_sum(elementwise.cast(nonzero, dtypes.int64), axis, keepdims), dtype)


@export("nn.moments", v1_order="x axes shift name keep_dims keepdims", keep_dims="keepdims")
def moments(x: Any, axes: Any, shift: Any = None, keepdims: Any = False, name: Any = None) -> Any:
    return reduce_mean(x, axes, keepdims), reduce_variance(x, axes, keepdims)


@export("norm linalg.norm", keep_dims="keepdims")
def norm(tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: bool | None = None, name: Any = None) -> Any:
    is_matrix = len(axes_of(axis) or ()) > 1
    if not (ord in ("euclidean", is_matrix and "fro") if isinstance(ord, str) else ord > 0):
        raise ValueError(f"Argument `ord` must be positive, 'euclidean', or for a matrix 'fro', not {ord!r}")
    size = abs(checked(tensor, INEXACT, "norm"))
    if ord not in ("euclidean", "fro") and is_matrix:
        refuse("norm of a matrix", ord=ord)
    if ord in ("euclidean", "fro", 2):
        return elementwise.sqrt(reduce_sum(size * size, axis, keepdims))
    return reduce_max(size, axis, keepdims) if ord == np.inf else reduce_sum(size**ord, axis, keepdims) ** (1 / ord)


@export("math.l2_normalize linalg.l2_normalize nn.l2_normalize")
def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12, name: Any = None, dim: Any = None) -> Any:
    squares = reduce_sum(elementwise.square(x), dim if axis is None else axis, keepdims=True)
    return x * elementwise.rsqrt(elementwise.maximum(squares, epsilon))


@export("clip_by_norm")
def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: Any = None) -> Any:
    x = convert(t)
    clipped = x * clip_norm / elementwise.maximum(norm(x, axis=axes, keepdims=True), clip_norm)
    shapes.merge(x.dims, clipped.dims)
    return clipped


@export(v1="clip_by_average_norm")
def clip_by_average_norm(t: Any, clip_norm: Any, name: Any = None) -> Any:
    x = convert(t)
    return clip_by_norm(x, clip_norm * reduce_prod(elementwise.cast(shape_dense(x, dtypes.int64), x.dtype)))


@export("clip_by_global_norm")
def clip_by_global_norm(t_list: Any, clip_norm: Any, use_norm: Any = None, name: Any = None) -> Any:
    whole = norm([norm(x) for x in t_list if x is not None]) if use_norm is None else convert(use_norm)
    scale = clip_norm / elementwise.maximum(whole, clip_norm) + whole * 0  # NaN, if the norm is infinite.
    return [None if x is None else x * scale for x in t_list], whole


@export("nn.log_softmax math.log_softmax", dim="axis")
def log_softmax(logits: Any, axis: Any = None, name: Any = None) -> Any:
    axis = -1 if axis is None else axis
    shifted = logits - reduce_max(logits, axis, keepdims=True)
    return shifted - reduce_logsumexp(shifted, axis, keepdims=True)


@export("nn.softmax math.softmax", dim="axis")
def softmax(logits: Any, axis: Any = None, name: Any = None) -> Any:
    return elementwise.exp(log_softmax(logits, axis))


def _position_of(label: str, kernel: Kernel) -> Callable[..., Tensor]:
    operation = Op(label, kernel)

    def function(input: Any, axis: Any = None, output_type: Any = dtypes.int64, name: Any = None) -> Tensor:
        x, axis = checked(input, REAL + BOOL, label), static(axis) or 0
        return operation([x], dtypes.as_integer(output_type), shapes.splice(x.dims, axis), axis=axis)

    function.__name__ = label
    return export(f"{label} math.{label}", v1_order="input axis name dimension output_type", dimension="axis")(function)


def _argmax(x: Array, *, axis: int) -> Any:
    """TensorFlow starts from the lowest finite number and looks for greater ones, so it passes over NaN."""
    dtype = dtypes.from_numpy(x.dtype)
    return np.argmax(np.where(x > dtype.min, x, dtype.min) if dtype.is_floating else x, axis)


def _argmin(x: Array, *, axis: int) -> Any:
    dtype = dtypes.from_numpy(x.dtype)
    return np.argmin(np.where(x < dtype.max, x, dtype.max) if dtype.is_floating else x, axis)


argmax = _position_of("argmax", _argmax)
argmin = _position_of("argmin", _argmin)


def _running(label: str, names: str, accumulate: Kernel, identity: int) -> Callable[..., Tensor]:
    def kernel(x: Array, *, axis: int, exclusive: bool, reverse: bool) -> Any:
        x = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
        if exclusive:
            x = np.concatenate([np.full_like(x[:1], identity), x[:-1]])
        return np.moveaxis(accumulate(x, 0, x.dtype)[:: -1 if reverse else 1], 0, axis)

    operation = Op(label, kernel)

    def function(x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: Any = None) -> Tensor:
        return operation.like(checked(x, NUMBER, label), axis=static(axis), exclusive=exclusive, reverse=reverse)

    return export(names, v1=label)(function)


cumsum = _running("cumsum", "cumsum math.cumsum", np.cumsum, 0)
cumprod = _running("cumprod", "math.cumprod", np.cumprod, 1)


@op()
def _argsort(x: Array, *, axis: int, descending: bool) -> Any:
    # Equal values keep their order in either direction.
    return np.argsort((-x if x.dtype.kind == "f" else ~x) if descending else x, axis, kind="stable")


@op()
def _sort(x: Array, *, axis: int, descending: bool) -> Any:
    return np.flip(np.sort(x, axis), axis) if descending else np.sort(x, axis)


def _is_descending(direction: str) -> bool:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"Argument `direction` should be ASCENDING or DESCENDING, not {direction!r}")
    return direction == "DESCENDING"


@export("argsort")
def argsort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", stable: bool = False, name: Any = None
) -> Tensor:
    x = checked(values, REAL, "argsort")
    return _argsort([x], dtypes.int32, x.dims, axis=static(axis), descending=_is_descending(direction))


@export("sort")
def sort(values: Any, axis: Any = -1, direction: str = "ASCENDING", name: Any = None) -> Tensor:
    return _sort.like(checked(values, REAL, "sort"), axis=static(axis), descending=_is_descending(direction))


class TopKV2(NamedTuple):
    values: Tensor
    indices: Tensor


@op()
def _top_k(x: Array, k: Array) -> Any:
    count, columns = arrays.number(k), x.shape[-1]
    start = arrays.require(0, (count >= 0) & (count <= columns), "k is {}, but there are {} columns", count, columns)
    order = arrays.window(_argsort.kernel(x, axis=-1, descending=True), -1, start, count)
    return [x[(*arrays.grid(order.shape, x.ndim - 1), order)], order]


@export("math.top_k nn.top_k")
def top_k(input: Any, k: Any = 1, sorted: bool = True, index_type: Any = dtypes.int32, name: Any = None) -> TopKV2:
    x, k = checked(input, REAL, "top_k"), integers(k, "top_k", 0)
    dims = shapes.join(shapes.part(x.dims, 0, -1), known_entries(k))
    return TopKV2(*_top_k.multiple([x, k], [(x.dtype, dims), (dtypes.as_integer(index_type), dims)]))


@op()
def _searchsorted(sequences: Array, values: Array, *, side: Any) -> Any:
    if sequences.ndim == 1:
        return np.searchsorted(sequences, values, side)
    rows = zip(*(x.reshape(math.prod(x.shape[:-1]), x.shape[-1]) for x in (sequences, values)), strict=True)
    return np.reshape([np.searchsorted(sequence, row, side) for sequence, row in rows], values.shape)


@export("searchsorted")
def searchsorted(
    sorted_sequence: Any, values: Any, side: str = "left", out_type: Any = dtypes.int32, name: Any = None
) -> Tensor:
    sequence, values = convert_alike(sorted_sequence, values)
    shapes.merge(shapes.splice(sequence.dims, -1), shapes.splice(values.dims, -1))
    return _searchsorted([sequence, values], dtypes.as_integer(out_type), values.dims, side=side)


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


@op()
def _unique(x: Array) -> Any:
    if x.ndim != 1:
        raise ValueError("expects a 1D vector")
    values, first, inverse, counts = np.unique(x, True, True, True, equal_nan=False)
    order = np.argsort(first)
    return [values[order], np.argsort(order)[inverse], counts[order]]


@export("unique_with_counts")
def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: Any = None) -> UniqueWithCounts:
    x, index = convert(x), dtypes.as_integer(out_idx)
    return UniqueWithCounts(*_unique.multiple([x], [(x.dtype, (None,)), (index, x.dims), (index, (None,))]))


@export("unique")
def unique(x: Any, out_idx: Any = dtypes.int32, name: Any = None) -> Unique:
    return Unique(*unique_with_counts(x, out_idx)[:2])
