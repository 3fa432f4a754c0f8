"""Static shapes: plain tuples inside, `TensorShape` for users."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, TypeAlias, TypeGuard

from tfrio.compat._core.names import export
from tfrio.errors import InvalidArgumentError

#: `None` is an unknown size, or in place of the tuple an unknown rank.
Dims: TypeAlias = "tuple[int | None, ...] | None"


def is_static(dims: Dims) -> TypeGuard[tuple[int, ...]]:
    return dims is not None and None not in dims


def size_of(dims: Dims) -> int | None:
    return math.prod(dims) if is_static(dims) else None


def unknown(rank: int | None) -> Dims:
    return None if rank is None else (None,) * rank


def join(*parts: Dims) -> Dims:
    """The shapes one after another."""
    return None if None in parts else tuple(size for part in parts for size in part or ())


def part(dims: Dims, start: int | None, stop: int | None = None) -> Dims:
    return None if dims is None else dims[start:stop]


def size_at(dims: Dims, axis: int) -> int | None:
    return None if dims is None else dims[check_axis(axis, len(dims))]


def splice(dims: Dims, axis: int, *sizes: int | None) -> Dims:
    """`dims` with `sizes` in place of `axis`."""
    if dims is None:
        return None
    axis = check_axis(axis, len(dims))
    return (*dims[:axis], *sizes, *dims[axis + 1 :])


def insert(dims: Dims, axis: int, size: int | None) -> Dims:
    if dims is None:
        return None
    axis = check_axis(axis, len(dims) + 1)
    return (*dims[:axis], size, *dims[axis:])


def check_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidArgumentError(f"Axis {axis} is out of range for rank {rank}")
    return axis % rank


def compatible(a: Dims, b: Dims) -> bool:
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(x is None or y is None or x == y for x, y in zip(a, b, strict=True))


def merge(a: Dims, b: Dims) -> Dims:
    """All that is known of a shape that is both `a` and `b`."""
    if not compatible(a, b):
        raise InvalidArgumentError(f"Shapes {TensorShape(a)} and {TensorShape(b)} are not compatible")
    if a is None or b is None:
        return b if a is None else a
    return tuple(y if x is None else x for x, y in zip(a, b, strict=True))


def relax(a: Dims, b: Dims) -> Dims:
    """All that is known of a shape that is either `a` or `b`."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def broadcast(a: Dims, b: Dims) -> Dims:
    if a is None or b is None:
        return None
    if a == b or not b:
        return a
    sizes = []
    for x, y in zip_longest(reversed(a), reversed(b), fillvalue=1):
        if x not in (None, 1) and y not in (None, 1, x):
            raise InvalidArgumentError(f"Incompatible shapes: {list(a)} vs. {list(b)}")
        sizes.append(y if x == 1 or (x is None and y != 1) else x)
    return tuple(reversed(sizes))


def as_dims(shape: Any) -> Dims:
    if shape is None or isinstance(shape, TensorShape):
        return None if shape is None else shape.sizes
    if hasattr(shape, "as_list"):  # TensorFlow's own TensorShape.
        return None if shape.rank is None else tuple(shape.as_list())
    try:
        sizes = list(shape)
    except TypeError:
        sizes = [shape]
    dims = tuple(None if _is_unknown(size) else operator.index(size) for size in sizes)
    if any(size is not None and size < 0 for size in dims):
        raise ValueError(f"Dimensions must be 0 or more, or None, but the shape is {list(dims)}")
    return dims


def _is_unknown(size: Any) -> bool:
    return size is None or isinstance(size, UnknownDimension)


class Dimension(int):
    """A known size. It is an `int` that also has the `value` that TF1 code asks for."""

    @property
    def value(self) -> int:
        return int(self)


class UnknownDimension:
    """An entry of `TensorShape.dims` whose size is not known."""

    value = None

    def __repr__(self) -> str:
        return "Dimension(None)"


@export("compat.dimension_value", v1="dimension_value Dimension")
def dimension_value(dimension: Any) -> Dimension | None:
    return None if _is_unknown(dimension) else Dimension(dimension)


@export("TensorShape")
class TensorShape:
    """What is known of a tensor's shape before it has a value."""

    __slots__ = ("sizes",)

    def __init__(self, dims: Any) -> None:
        self.sizes: Dims = as_dims(dims)

    @property
    def rank(self) -> int | None:
        return None if self.sizes is None else len(self.sizes)

    ndims = rank

    @property
    def dims(self) -> list[Dimension | UnknownDimension] | None:
        return None if self.sizes is None else [UnknownDimension() if n is None else Dimension(n) for n in self.sizes]

    def as_list(self) -> list[int | None]:
        if self.sizes is None:
            raise ValueError("as_list() is not defined on an unknown TensorShape.")
        return list(self.sizes)

    def num_elements(self) -> int | None:
        return size_of(self.sizes)

    def is_fully_defined(self) -> bool:
        return is_static(self.sizes)

    def is_compatible_with(self, other: Any) -> bool:
        return compatible(self.sizes, as_dims(other))

    def merge_with(self, other: Any) -> TensorShape:
        return TensorShape(merge(self.sizes, as_dims(other)))

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        return TensorShape(relax(self.sizes, as_dims(other)))

    def concatenate(self, other: Any) -> TensorShape:
        return TensorShape(join(self.sizes, as_dims(other)))

    def with_rank(self, rank: int) -> TensorShape:
        return self.merge_with(unknown(rank))

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self.sizes is not None and len(self) < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self.sizes is not None and len(self) > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        self.with_rank(rank)

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def __getitem__(self, key: int | slice) -> Any:
        if isinstance(key, slice):
            return TensorShape(None if self.sizes is None else self.sizes[key])
        size = None if self.sizes is None else self.sizes[key]
        return None if size is None else Dimension(size)

    def __len__(self) -> int:
        if self.sizes is None:
            raise ValueError("Cannot take the length of shape with unknown rank.")
        return len(self.sizes)

    def __iter__(self) -> Iterator[int | None]:
        return (self[axis] for axis in range(len(self)))

    def __bool__(self) -> bool:
        return self.sizes is not None

    def __add__(self, other: Any) -> TensorShape:
        return self.concatenate(other)

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        try:
            return self.sizes == as_dims(other)
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self.sizes)

    def __repr__(self) -> str:
        return f"TensorShape({None if self.sizes is None else list(self.sizes)})"

    def __str__(self) -> str:
        return "<unknown>" if self.sizes is None else str(self.sizes)
