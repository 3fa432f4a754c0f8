"""Arrays whose shape or content is traced, though no argument is an array that numpy would dispatch on."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio._base.dtypes import as_dtype, float64, int64
from tfrio._graph.table import basics
from tfrio._graph.table.basics import astype, lift
from tfrio._graph.traced import Traced


def arange(*bounds: Any) -> Traced:
    if not basics.has_traced(bounds):
        return lift(np.arange(*bounds))
    if len(bounds) > 3 or any(np.ndim(bound) for bound in bounds):
        raise TypeError("arange takes a stop, or a start, a stop and perhaps a step, each one number")
    dtype = float64 if basics.promoted(*bounds).kind == "f" else int64
    given = [0, *bounds, 1] if len(bounds) == 1 else [*bounds, 1]
    start, stop, step = (astype(basics.numeric(bound, "arange"), dtype) for bound in given[:3])
    step = basics.require(step, step != 0, "arange's step must not be 0")
    if dtype == int64:
        count, second = -((start - stop) // step), start + step
    else:  # numpy does these two sums in the bounds' own type
        span, own = given[1] - given[0], basics.promoted(*bounds)
        count = basics.narrow(np.ceil(astype(lift(span), own) / astype(step, own)), int64)
        second = astype(lift(given[0] + given[2]), dtype)
    steps: Traced = start + basics.arange(np.maximum(count, 0)) * (second - start)
    return steps


def full(shape: Any, value: Any, dtype: Any) -> Traced:
    filler = lift(value) if dtype is None else basics.operand(value, as_dtype(dtype))
    return basics.broadcast(filler, basics.as_sizes(shape))


def one_hot(indices: Any, depth: Any, dtype: Any) -> Traced:
    places = basics.integers(indices, "one_hot's indices")
    return astype(places[..., None] == basics.arange(basics.as_size(depth, "depth")), dtype)
