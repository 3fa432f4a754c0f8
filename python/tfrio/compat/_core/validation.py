"""Checks on values whose fault would otherwise drop or misplace entries. Each runs when the value does."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.tensor import Tensor, convert


@op(listed=False)
def _validate(x: Array, *others: Array, check: Callable[..., None], what: str) -> Any:
    check(what, x, *others)
    return x


def validated(x: Any, check: Callable[..., None], what: str, *others: Any) -> Tensor:
    """`x`, once `check(what, x, *others)` has passed."""
    return _validate.like(convert(x), *map(convert, others), check=check, what=what)


def in_range(what: str, indices: Array, limits: Any) -> None:
    bad = (indices < 0) | (indices >= limits)
    if bad.any():
        raise ValueError(f"{what} {indices[bad][0]} is not in [0, {np.broadcast_to(limits, bad.shape)[bad][0]})")


def ascending(what: str, ids: Array, limit: Any = np.inf) -> None:
    in_range(what, ids, limit)
    if (falls := ids[1:] < ids[:-1]).any():
        raise ValueError(f"{what} {ids[1:][falls][0]} follows a larger one: they must be sorted")


def at_least(what: str, sizes: Array, least: Array) -> None:
    if (sizes < least).any():
        raise ValueError(f"{what} must be at least {least.tolist()}, but is {sizes.tolist()}")


def as_long(what: str, x: Array, other: Array, spare: Any = 0) -> None:
    if len(x) != len(other) - spare:
        raise ValueError(f"{what} has length {len(x)}, where {len(other) - spare} is needed")


def fills(what: str, values: Array, splits: Array) -> None:
    if len(values) != splits[-1]:
        raise ValueError(f"{what} has length {len(values)}, but the rows hold {splits[-1]} values")


def alike(what: str, _: Array, first: Array, second: Array) -> None:
    if not np.array_equal(first, second):
        raise ValueError(f"{what} must be equal")


def ragged_right(what: str, indices: Array) -> None:
    rows, columns = indices.T
    if not np.array_equal(columns, np.arange(len(rows)) - np.searchsorted(rows, rows)):
        raise ValueError(f"{what} must fill each row from the left, in order and without gaps")
