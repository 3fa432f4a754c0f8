"""Sums, extremes and counts of the entries that share an id."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio.compat._basic_ops import creation, elementwise, reductions
from tfrio.compat._core import dtypes, shapes, validation
from tfrio.compat._core.dtypes import REAL, Array
from tfrio.compat._core.graph import Op, op
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import Tensor, checked, convert, integers, known_entries


def _segments(label: str, ufunc: np.ufunc, start: Callable[[np.dtype[Any]], Any]) -> Callable[..., Tensor]:
    def kernel(data: Array, ids: Array, count: Array) -> Any:
        result = np.full((int(count), *data.shape[ids.ndim :]), start(data.dtype), data.dtype)
        ufunc.at(result, ids[ids >= 0], data[ids >= 0])
        return result

    operation = Op(label, kernel)

    def function(data: Any, segment_ids: Any, num_segments: Any, name: Any = None) -> Tensor:
        data, ids, count = checked(data, REAL, label), integers(segment_ids, label), integers(num_segments, label)
        inner = None if ids.ndim is None else shapes.part(data.dims, ids.ndim)
        return operation([data, ids, count], data.dtype, shapes.join(known_entries(count), inner))

    return export(f"math.{label}", v1=label)(function)


unsorted_segment_sum = _segments("unsorted_segment_sum", np.add, lambda _: 0)
_segments("unsorted_segment_max", np.maximum, lambda dtype: dtypes.from_numpy(dtype).min)
_segments("unsorted_segment_min", np.minimum, lambda dtype: dtypes.from_numpy(dtype).max)


@export("math.segment_sum", v1="segment_sum")
def segment_sum(data: Any, segment_ids: Any, name: Any = None) -> Tensor:
    ids = validation.validated(integers(segment_ids, "segment_sum"), validation.ascending, "the segment id")
    return unsorted_segment_sum(data, ids, elementwise.maximum(reductions.reduce_max(ids), -1) + 1)


@op()
def _bincount(values: Array, weights: Array, shortest: Array, longest: Array) -> Any:
    if values.shape != weights.shape:
        raise ValueError("the weights must have the shape of the values")
    if values.min(initial=0) < 0:
        raise ValueError("the values must not be negative")
    kept = values < longest
    length = min(max(int(values.max(initial=-1)) + 1, int(shortest)), int(longest))
    if weights.dtype not in (np.int64, np.uint64):
        return np.bincount(values[kept], weights[kept], length)
    sums = np.zeros(length, weights.dtype)  # `np.bincount` adds in float64, which cannot hold these.
    np.add.at(sums, values[kept], weights[kept])
    return sums


@op()
def _histogram(values: Array, bounds: Array, count: Array) -> Any:
    low, high = bounds.astype(np.float64)
    if count <= 0 or not low < high:
        raise ValueError(f"need nbins above 0 and a range that rises, got {count} and {bounds.tolist()}")
    if np.isnan(values).any():
        raise ValueError("the values must not be NaN")
    step = float(bounds[1] - bounds[0]) / int(count)
    places = np.clip((np.maximum(values, bounds[0]) - bounds[0]).astype(np.float64) / step, 0, count - 1)
    return np.bincount(places.astype(np.int64).ravel(), minlength=int(count))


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
    limits = convert(0 if minlength is None else minlength), convert(2**62 if maxlength is None else maxlength)
    counts = _bincount([values, weights, *limits], weights.dtype, (None,))
    return elementwise.minimum(counts, 1) if binary_output else counts
