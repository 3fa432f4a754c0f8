"""Sums, extremes and counts of the entries that share an id."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio.compat._basic_ops import creation, elementwise, indexing, reductions
from tfrio.compat._core import arrays, dtypes, shapes, validation
from tfrio.compat._core.dtypes import REAL, Array
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import Tensor, checked, convert, integers, known_entries, scalar


def _segments(label: str, how: str, start: Callable[[np.dtype[Any]], Any]) -> Callable[..., Tensor]:
    def kernel(data: Array, ids: Array, count: Array) -> Any:
        shape = [arrays.number(count), *data.shape[ids.ndim :]]
        places = validation.in_range("the segment id", ids[ids >= 0].astype(np.int64), shape[0])
        empty = arrays.broadcast(np.array(start(data.dtype), data.dtype), shape)
        return indexing.scattered(empty, places, 1, data[ids >= 0], how)

    operation = Op(label, kernel)

    def function(data: Any, segment_ids: Any, num_segments: Any, name: Any = None) -> Tensor:
        data, ids, count = checked(data, REAL, label), integers(segment_ids, label), integers(num_segments, label, 0)
        inner = None if ids.ndim is None else shapes.part(data.dims, ids.ndim)
        return operation([data, ids, count], data.dtype, shapes.join(known_entries(count), inner))

    return export(f"math.{label}", v1=label)(function)


unsorted_segment_sum = _segments("unsorted_segment_sum", "sum", lambda _: 0)
_segments("unsorted_segment_max", "max", lambda dtype: dtypes.from_numpy(dtype).min)
_segments("unsorted_segment_min", "min", lambda dtype: dtypes.from_numpy(dtype).max)


@export("math.segment_sum", v1="segment_sum")
def segment_sum(data: Any, segment_ids: Any, name: Any = None) -> Tensor:
    ids = validation.validated(integers(segment_ids, "segment_sum"), validation.ascending, "the segment id")
    return unsorted_segment_sum(data, ids, elementwise.maximum(reductions.reduce_max(ids), -1) + 1)


@op()
def _bincount(values: Array, weights: Array, shortest: Array, longest: Array) -> Any:
    fits = arrays.are_equal(values.shape, weights.shape)
    values = arrays.require(values.astype(np.int64), fits, "the weights must have the shape of the values")
    values = arrays.require(values, values >= 0, "the values must not be negative")
    length = np.minimum(np.maximum(values.max(initial=-1) + 1, shortest), longest)
    kept, wide = values < longest, np.float64 if weights.dtype.kind == "f" else weights.dtype
    empty = arrays.broadcast(np.zeros((), wide), [arrays.number(length)])
    return arrays.updated(empty, values[kept], weights[kept].astype(wide), "sum")


@op()
def _histogram(values: Array, bounds: Array, count: Array) -> Any:
    low, high, bins = bounds[0], bounds[1], arrays.number(count)
    bins = arrays.require(bins, (bins > 0) & (low < high), "need a range that rises, and nbins above 0, not {}", bins)
    values = arrays.require(values, values == values, "the values must not be NaN")
    step = (high - low).astype(np.float64) / bins
    places = np.minimum((np.maximum(values, low) - low).astype(np.float64) / step, bins - 1).astype(np.int64)
    return arrays.updated(arrays.broadcast(np.int64(0), [bins]), places.ravel(), np.int64(1), "sum")


@export("histogram_fixed_width")
def histogram_fixed_width(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: Any = None
) -> Tensor:
    values, count = checked(values, REAL, "histogram_fixed_width"), integers(nbins, "histogram_fixed_width")
    return _histogram([values, convert(value_range, values.dtype), count], dtypes.as_dtype(dtype), known_entries(count))


@export("math.bincount", v1="bincount")
def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: Any = None,
    axis: Any = None,
    binary_output: bool = False,
) -> Any:
    refuse("math.bincount", axis=axis or None)
    if binary_output and weights is not None:
        raise ValueError("Give `weights` or `binary_output`, but not both")
    values = integers(arr, "bincount")
    weights = creation.ones_like(values, dtype) if weights is None else convert(weights)
    limits = scalar(0 if minlength is None else minlength), scalar(2**62 if maxlength is None else maxlength)
    counts = _bincount([values, weights, *limits], weights.dtype, (None,))
    return elementwise.minimum(counts, 1) if binary_output else counts
