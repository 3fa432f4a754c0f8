"""The core's ops on traced values, each with the dtype and the sizes of its result."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tfrio._base.arrays import RaggedArray, SparseArray, as_array
from tfrio._base.dtypes import Array, DType, as_dtype, bool_, float16, float32, float64, int32, int64, string, uint64
from tfrio._graph.nodes import Dims, Node, digest
from tfrio._graph.recording import TABLE, current, misfit, record, refuse
from tfrio._graph.traced import Memory, Traced
from tfrio.errors import InvalidArgumentError

F = TypeVar("F", bound=Callable[..., Any])

#: An `int`, or a traced integer.
Size = Any


def implements(*functions: Any, view: bool = False, array: bool = False) -> Callable[[F], F]:
    """Enters a function in the table. Its result is a new array, or with `view` may share the first argument's memory.

    With `array`, a result of rank 0 is an array too, and no scalar.
    """

    def enter(own: F) -> F:
        @functools.wraps(own)
        def call(*args: Any, **keywords: Any) -> Any:
            if not isinstance(result := own(*args, **keywords), Traced):
                return result
            first = args[0] if args else next(iter(keywords.values()))
            shares = view and isinstance(first, Traced) and first.is_array
            return Traced(result.node, memories=first.memories if shares else [Memory()] * array)

        TABLE.update(dict.fromkeys(functions, call))
        return own

    return enter


def op(name: str, attrs: Any, inputs: Sequence[Traced], dtype: DType, dims: Sequence[int | None]) -> Traced:
    return Traced(record(name, attrs, [each.node for each in inputs], dtype, tuple(dims)))


def has_traced(value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return isinstance(value, Traced)
    return not {int, float, bytes, str}.issuperset(map(type, value)) and any(map(has_traced, value))


def lift(value: Any) -> Traced:
    """What `np.asarray` would make of `value`, as a traced value."""
    if isinstance(value, Traced):
        return value
    if has_traced(value):
        stacked: Any = np.stack([lift(item) for item in value])
        return lift(stacked)
    if isinstance(value, SparseArray | RaggedArray):
        refuse(f"a {type(value).__name__} is not one array", "use its values, or to_dense()")
    array = as_array(value)
    if array.dtype.kind not in "biufcO" and array.dtype.name != "bfloat16":
        refuse(f"an array of {array.dtype} cannot be traced", "convert it outside the function")
    if array.dtype == string and (odd := [item for item in array.flat if not isinstance(item, bytes)]):
        refuse(f"{odd[0]!r} is neither a number of 64 bits nor bytes", "use only those, and arrays of them")
    return Traced(_constant(array))


def _constant(array: Array) -> Node:
    """A table that is used again is held once."""
    recording = current()
    key = (array.dtype, array.shape, digest(array)) if array.size > 256 and not recording.is_eager else None
    if key in recording.constants:
        return recording.constants[key]
    if key in recording.earlier:
        array = recording.earlier[key].attrs
    else:  # The copy is the value that it has now.
        array = array.astype(as_dtype(array.dtype.newbyteorder("=")), order="C", copy=not recording.is_eager)
    node = Node("constant", array, (), array.dtype, array.shape)
    return node if key is None else recording.constants.setdefault(key, node)


def weak_kind(value: Any) -> str | None:
    """For one of Python's numbers, traced or not: "b", "i" or "f"."""
    if isinstance(value, Traced):
        return value.dtype.kind if value.is_weak else None
    if isinstance(value, np.generic) or not isinstance(value, int | float):
        return None
    return "b" if isinstance(value, bool) else "i" if isinstance(value, int) else "f"


def promoted(*values: Any) -> DType:
    """numpy 2's common type, under numpy 1 too."""
    strong = [lift(value).dtype for value in values if not weak_kind(value)]
    if string in strong:
        if set(strong) != {string} or len(strong) < len(values):
            refuse("strings and numbers have no common type", "use bytes for both")
        return string
    dtype, kinds = np.result_type(bool_, *strong), set(map(weak_kind, values))
    if "f" in kinds and dtype.kind in "biu":
        return float64
    return int64 if "i" in kinds and dtype.kind == "b" else dtype


def operand(value: Any, dtype: DType) -> Traced:
    """`value` in the type of an operation. One of Python's integers must fit it."""
    if weak_kind(value) and not isinstance(value, Traced):
        if dtype.kind in "iu" and not np.iinfo(dtype).min <= int(value) <= np.iinfo(dtype).max:
            raise OverflowError(f"Python integer {int(value)} out of bounds for {dtype}")
        with np.errstate(over="ignore"):
            return lift(np.array(value, dtype))
    return (narrow if weak_kind(value) == "i" and dtype.kind in "iu" else astype)(lift(value), dtype)


@implements(Traced.astype, *[np.astype] if hasattr(np, "astype") else [])
def astype(value: Any, dtype: Any) -> Traced:
    if (x := lift(value)).dtype == (dtype := as_dtype(dtype)):
        return x
    if string in (x.dtype, dtype) or "c" in (x.dtype.kind, dtype.kind):
        refuse(f"{x.dtype} cannot be converted to {dtype}", "tfrio.ops.lookup and hash_bucket make numbers of strings")
    if x.node.op == "arange" and dtype == int32:
        return Traced(x.node.but(dtype=dtype))
    is_half = [each.name in ("float16", "bfloat16") for each in (x.dtype, dtype)]
    if any(is_half) and float32 not in (x.dtype, dtype) and (x.dtype, dtype) != (float64, float16):
        x = astype(x, float32)
    return op("elementwise", "astype", [x], dtype, x.dims)


def narrow(x: Traced, dtype: DType) -> Traced:
    """As `astype`, but a value that does not fit is an error."""
    return x if x.dtype == dtype else Traced(record("narrow", None, [x.node], dtype, x.held.dims))


def numeric(value: Any, what: str) -> Traced:
    if (x := lift(value)).dtype.kind not in "biuf":
        refuse(f"{what} takes real numbers of numpy's own types, not {x.dtype}", "convert them with astype first")
    return x


def wide(x: Traced) -> Traced:
    """In one of the five types that the less common kernels take."""
    return astype(
        x, np.promote_types(x.dtype, float32 if x.dtype.kind == "f" else int32) if x.dtype != uint64 else uint64
    )


def integers(value: Any, what: str = "an index") -> Traced:
    x = lift(np.array(value, int64) if isinstance(value, list | tuple) and not value else value)
    if x.dtype.kind not in "iu":
        refuse(f"{what} must be of integers, not of {x.dtype}", "convert it with astype")
    return (narrow if x.dtype == uint64 else astype)(x, int64)


def as_size(value: Any, what: str = "a size") -> Size:
    if not isinstance(value, Traced):
        return max(min(operator.index(value), 2**63 - 1), 1 - 2**63)
    if value.ndim:
        refuse(f"{what} must be one integer, not an array", "index it, or reduce it")
    return integers(value, what)


def as_sizes(shape: Any) -> list[Size]:
    return [as_size(size) for size in (shape if isinstance(shape, list | tuple) or np.ndim(shape) else [shape])]


def known(size: Size) -> int | None:
    return None if isinstance(size, Traced) else int(size)


def as_axis(axis: Any, rank: int) -> int:
    if not -rank <= operator.index(axis) < rank:
        raise np.exceptions.AxisError(axis, rank)
    return operator.index(axis) % rank


def as_axes(axes: Any, rank: int) -> list[int]:
    """`None` is all of them."""
    if not rank and type(axes) is int and axes in (0, -1):  # As numpy allows.
        return []
    found = [as_axis(axis, rank) for axis in (range(rank) if axes is None else np.ravel(axes).tolist())]
    if len(set(found)) < len(found):
        raise ValueError(f"an axis is given twice in {axes}")
    return found


def with_axes(x: Traced, order: Sequence[int | None]) -> Traced:
    """`None` is a new axis. One that is left out must have the size 1."""
    if list(order) == list(range(x.ndim)):
        return x
    if any(size not in (1, None) for axis, size in enumerate(x.dims) if axis not in order):
        misfit(ValueError(f"expected axes of size 1, found the shape {x.dims}"))
    return op("axes", list(order), [x], x.dtype, [1 if axis is None else x.dims[axis] for axis in order])


def with_rank(x: Traced, rank: int) -> Traced:
    if x.ndim > rank:
        raise ValueError(f"expected at most {rank} axes, found the shape {x.dims}")
    return with_axes(x, [*[None] * (rank - x.ndim), *range(x.ndim)])


def common_dims(*shapes: Dims) -> Dims:
    """Of shapes that have one rank."""

    def common(sizes: tuple[int | None, ...]) -> int | None:
        long = {size for size in sizes if size not in (1, None)}
        if len(long) > 1:
            misfit(ValueError(f"operands of the shapes {shapes} cannot be broadcast together"))
        return long.pop() if long else None if None in sizes else 1

    return tuple(map(common, zip(*shapes, strict=True)))


def aligned(*operands: Traced) -> tuple[list[Traced], Dims]:
    """The operands in one rank, and the sizes that they broadcast to."""
    alike = [with_rank(x, max(x.ndim for x in operands)) for x in operands]
    return alike, common_dims(*(x.dims for x in alike))


def loop(name: str, dtype: DType, *operands: Traced) -> Traced:
    """One of `kernels/elementwise.rs`."""
    alike, dims = aligned(*operands)
    return op("elementwise", name, alike, dtype, dims)


def require(x: Traced, condition: Any, reason: str, *numbers: Any) -> Traced:
    """`x`, but using it is an error unless all of `condition` is true. The `numbers` fill the `{}` of the reason."""
    if not isinstance(condition, Traced):
        if np.all(condition):
            return x
        misfit(InvalidArgumentError(reason))
    inputs = [x.node, lift(condition).node, *(astype(each, int64).node for each in numbers)]
    return Traced(record("require", reason, inputs, x.dtype, x.held.dims))


def within(indices: Traced, limit: Size, what: str) -> Traced:
    """`indices`, of int32 or int64, but using them is an error unless all lie from 0 to below `limit`."""
    return op("within", what, [indices, astype(limit, int64)], indices.dtype, indices.dims)


def reshape(x: Traced, sizes: Sequence[Size]) -> Traced:
    dims, own = [known(size) for size in sizes], x.held.dims
    if own is not None and None not in (*own, *dims):
        try:
            dims = list(np.broadcast_to(0, x.shape).reshape(sizes).shape)
        except ValueError as error:
            misfit(error)
    dims = [None if size is None or size < 0 else size for size in dims]
    if tuple(dims) == own and (None not in dims or [known(size) for size in sizes] == [-1]):
        return x
    return op("reshape", None, [x, *map(lift, sizes)], x.dtype, dims)


def broadcast(x: Traced, sizes: Sequence[Size]) -> Traced:
    x, dims = with_rank(x, len(sizes)), tuple(map(known, sizes))
    if any(
        size is not None and (size < 0 or own not in (1, None, size)) for own, size in zip(x.dims, dims, strict=True)
    ):
        misfit(ValueError(f"cannot broadcast the shape {x.dims} to {dims}"))
    if dims == x.dims and None not in dims:
        return x
    return op("broadcast", None, [x, *map(lift, sizes)], x.dtype, [size and max(size, 0) for size in dims])


def sliced(x: Traced, axis: int, part: slice) -> Traced:
    start, stop, step = (
        None if each is None else as_size(each, "a bound") for each in (part.start, part.stop, part.step)
    )
    if start is stop is step is None:
        return x
    size = x.dims[axis]
    count = None if size is None or has_traced([start, stop, step]) else len(range(size)[start:stop:step])
    given = [lift(bound) for bound in (1 if step is None else step, start, stop) if bound is not None]
    attrs = {"axis": axis, "bounds": [start is not None, stop is not None]}
    return op("slice", attrs, [x, *given], x.dtype, [*x.dims[:axis], count, *x.dims[axis + 1 :]])


def take(x: Traced, indices: Any, axis: int = 0) -> Traced:
    if isinstance(indices, int) and (size := x.dims[axis]) is not None and not -size <= indices < size:
        misfit(IndexError(f"index {indices} is out of bounds for a size of {size}"))
    places = indices if isinstance(indices, Traced) and indices.dtype == int32 else integers(indices)
    return op("take", axis, [x, places], x.dtype, [*x.dims[:axis], *places.dims, *x.dims[axis + 1 :]])


def join(parts: Sequence[Traced], axis: int) -> Traced:
    """Of parts that have one dtype."""
    if len({part.ndim for part in parts}) > 1:
        raise ValueError(f"cannot join arrays of different ranks: {[part.dims for part in parts]}")
    dims: list[int | None] = []
    for own, sizes in enumerate(zip(*(part.dims for part in parts), strict=True)):
        fixed = [size for size in sizes if size is not None]
        if own != axis and len(set(fixed)) > 1:
            misfit(ValueError(f"cannot join the shapes {[part.dims for part in parts]}"))
        dims.append((None if None in sizes else sum(fixed)) if own == axis else next(iter(fixed), None))
    return parts[0] if len(parts) == 1 else op("concatenate", axis, parts, parts[0].dtype, dims)


def arange(count: Size) -> Traced:
    return op("arange", None, [lift(count)], int64, [known(count) and max(count, 0)])


def put(flat: Traced, places: Traced, values: Traced) -> Traced:
    """A copy of `flat` with `values` at `places`, which have the same shape."""
    places, values = reshape(places, [-1]), reshape(values, [-1])
    if flat.dtype != string:
        return op("put", None, [flat, places, values], flat.dtype, flat.dims)
    return take(join([flat, values], 0), put(arange(flat.size), places, arange(values.size) + flat.size))


def accumulate(how: str, flat: Traced, places: Traced, values: Traced) -> Traced:
    """As `put`, but each value is combined with what is there: by its "sum", "prod", "min" or "max"."""
    inputs = [wide(numeric(flat, how)), reshape(places, [-1]), wide(reshape(values, [-1]))]
    return astype(op("accumulate", how, inputs, inputs[0].dtype, flat.dims), flat.dtype)


def nonzero(mask: Traced) -> Traced:
    """Flat places."""
    return op("nonzero", None, [astype(mask, bool_)], int64, [None])
