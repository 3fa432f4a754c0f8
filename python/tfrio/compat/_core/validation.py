"""Checks on values whose fault would otherwise drop or misplace entries. Each runs when the value does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio._graph.table.basics import within
from tfrio._graph.traced import Traced
from tfrio.compat._core import arrays
from tfrio.compat._core.arrays import require
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.tensor import Tensor, convert


@op()
def _validate(x: Array, *others: Array, check: Callable[..., Any], what: str) -> Any:
    return check(what, x, *others)


def validated(x: Any, check: Callable[..., Any], what: str, *others: Any) -> Tensor:
    """`x`, once `check(what, x, *others)` has passed it."""
    return _validate.like(convert(x), *map(convert, others), check=check, what=what)


def in_range(what: str, indices: Array, limits: Any) -> Any:
    if isinstance(indices, Traced) and indices.dtype in (np.int32, np.int64) and not np.ndim(limits):
        return within(indices, limits, what)
    good = (indices >= 0) & (indices < limits)
    if arrays.is_traced(good):
        return require(indices, good, f"{what} {{}} is not in [0, {{}})", indices, limits)
    if not good.all():
        raise ValueError(f"{what} {indices[~good][0]} is not in [0, {np.broadcast_to(limits, good.shape)[~good][0]})")
    return indices


def ascending(what: str, ids: Array, limit: Any = 2**63 - 1) -> Any:
    ids = in_range(what, ids, limit)
    return require(ids, ids[1:] >= ids[:-1], f"{what} in {{}} follows a larger one: they must be sorted", ids)


def at_least(what: str, sizes: Array, least: Array) -> Any:
    return require(sizes, sizes >= least, f"{what} must be at least {{}}, but is {{}}", least, sizes)


def as_long(what: str, x: Array, other: Array, spare: Any = 0) -> Any:
    own, needed = x.shape[0], other.shape[0] - spare
    return require(x, own == needed, f"{what} has length {{}}, where {{}} is needed", own, needed)


def fills(what: str, values: Array, splits: Array) -> Any:
    own, needed = values.shape[0], splits[-1]
    return require(values, own == needed, f"{what} has length {{}}, but the rows hold {{}} values", own, needed)


def alike(what: str, x: Array, first: Array, second: Array) -> Any:
    first = require(first, arrays.are_equal(first.shape, second.shape), f"{what} must be equal")
    return require(x, first == second, f"{what} must be equal")


def ragged_right(what: str, indices: Array) -> Any:
    rows, columns = indices[:, 0], indices[:, 1]
    in_place = columns == arrays.arange(rows.shape[0]) - np.searchsorted(rows, rows)
    return require(indices, in_place, f"{what} must fill each row from the left, in order and without gaps")
