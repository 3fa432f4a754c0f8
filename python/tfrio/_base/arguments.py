"""Checks on arguments, made when a dataset or a writer is built."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from tfrio.errors import InvalidArgumentError

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2
ENDLESS = 2**64 - 1

# The numbers are TensorFlow 1's.
_COMPRESSIONS = {0: "", 1: "ZLIB", 2: "GZIP", "": "", "NONE": "", "ZLIB": "ZLIB", "GZIP": "GZIP"}

T = TypeVar("T")
Function = Callable[..., Any]


def whole(name: str, value: Any) -> int:
    """`True` is refused, since it is far more likely a flag in the wrong place than 1."""
    try:
        return operator.index(None if isinstance(value, bool) else value)  # type: ignore[arg-type]
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def integer(name: str, value: Any, least: int | None = None) -> int:
    number = whole(name, value)
    if least is not None and number < least:
        raise InvalidArgumentError(f"{name} must be at least {least}, not {number}")
    if abs(number) >= 2**63:
        raise InvalidArgumentError(f"{name} must fit in 64 bits, not {number}")
    return number


def flag(name: str, value: Any) -> bool:
    """True or false. Anything else, such as `"false"` or a dict, would count as true."""
    if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def optional_flag(name: str, value: Any, default: bool) -> bool:
    return default if value is None else flag(name, value)


def in_order(name: str, values: Iterable[T]) -> list[T]:
    """The items of a list or the like. A string is one value, a dict would give its keys, and a set has no order."""
    if isinstance(values, str | bytes | Mapping | set | frozenset) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, not {values!r}")
    return list(values)


def tunable(name: str, value: Any) -> int | None:
    """A positive integer, `AUTOTUNE` or `None`."""
    if value is None:
        return None
    return AUTOTUNE if value == AUTOTUNE else integer(name, value, 1)


def choice(name: str, value: T, *choices: T) -> T:
    if value not in choices:
        raise InvalidArgumentError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def share(count_name: str, count: Any, index_name: str, index: Any) -> tuple[int, int]:
    """A number of parts, and the index of one of them."""
    count, index = integer(count_name, count, 1), integer(index_name, index, 0)
    if index >= count:
        raise InvalidArgumentError(f"{index_name} must be below {count_name} ({count}), not {index}")
    return count, index


def function(name: str, value: Function) -> Function:
    if not callable(value):
        raise TypeError(f"{name} must be a function, not {value!r}")
    return value


def compression(value: Any, *, allow_auto: bool = False) -> str | None:
    """`"GZIP"`, `"ZLIB"` or `""`, from options, a name in any case, or a number. `None` if the value leaves it open."""
    while hasattr(value, "compression_type"):
        value = value.compression_type
    key = os.fsdecode(value).upper() if isinstance(value, str | bytes) else value
    if key is None or (allow_auto and isinstance(key, str) and key == "AUTO"):
        return None
    if not isinstance(key, str | int) or isinstance(key, bool) or key not in _COMPRESSIONS:
        raise InvalidArgumentError(f'compression_type must be "GZIP", "ZLIB", "" or None, not {value!r}')
    return _COMPRESSIONS[key]


class Drawn(int):
    """A number that was left to chance, so that results which were made with another will do as well."""


class Seed:
    """A seed that was given, or else one drawn now, so that copies of a dataset agree and a state can carry it."""

    def __init__(self, value: Any) -> None:
        self.given = value is not None
        self.value = whole("seed", value) % 2**64 if self.given else int.from_bytes(os.urandom(7), "little")
        #: The same in each copy, whatever `value` becomes.
        self.name = str(self.value)
        self.is_fixed = self.has_served = False

    @classmethod
    def of(cls, value: Any) -> Seed:
        return value if isinstance(value, cls) else cls(value)

    def fix(self, number: int, is_one_order: bool = False) -> None:
        """Takes a value that other processes take too. Datasets that share the seed follow, so a split stays one."""
        if is_one_order and self.has_served and not self.is_fixed:
            raise InvalidArgumentError(
                "a shuffle with a fixed order and no seed has been read already, and a shard or a cache on disk needs "
                "another order, which would undo any split that was made of it; give the shuffle a seed"
            )
        if not self.is_fixed:
            self.value, self.is_fixed = number, True

    def __repr__(self) -> str:
        return str(self.value if self.given else None)
