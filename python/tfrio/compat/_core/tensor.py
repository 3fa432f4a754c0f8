"""Eager and symbolic tensors, and the conversion of Python values to them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from tfrio.compat._core import context, dtypes, shapes
from tfrio.compat._core.dtypes import Array, DType, DTypeError
from tfrio.compat._core.names import api, export, missing
from tfrio.compat._core.nest import Composite
from tfrio.compat._core.shapes import Dims, TensorShape

if TYPE_CHECKING:
    from tfrio.compat._core.graph import Node


def _forward(name: str) -> Callable[..., Any]:
    return lambda self, *others: api(name)(self, *others)


def _both_ways(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _forward(name), lambda self, other: api(name)(other, self)


def _logical_or_bitwise(logical: str, bitwise: str) -> Callable[..., Any]:
    return lambda self, *others: api(logical if self.dtype.is_bool else bitwise)(self, *others)


class Operators:
    """Python's operators, for dense and ragged tensors."""

    __slots__ = ()
    __array_priority__ = 100  # So that `array + tensor` is the tensor's to answer.

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("subtract")
    __mul__, __rmul__ = _both_ways("multiply")
    __truediv__, __rtruediv__ = _both_ways("truediv")
    __floordiv__, __rfloordiv__ = _both_ways("math.floordiv")
    __mod__, __rmod__ = _both_ways("math.floormod")
    __pow__, __rpow__ = _both_ways("pow")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__ = __rand__ = _logical_or_bitwise("logical_and", "bitwise.bitwise_and")
    __or__ = __ror__ = _logical_or_bitwise("logical_or", "bitwise.bitwise_or")
    __xor__ = __rxor__ = _logical_or_bitwise("math.logical_xor", "bitwise.bitwise_xor")
    __invert__ = _logical_or_bitwise("logical_not", "bitwise.invert")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __neg__, __abs__ = _forward("negative"), _forward("abs")

    def __eq__(self, other: object) -> Any:
        if other is None or context.in_tf1_graph():  # There, `==` asks whether two are the same tensor.
            return self is other
        if isinstance(self, Tensor) and isinstance(other, Tensor):
            try:
                shapes.broadcast(self.dims, other.dims)
            except ValueError:  # Unlike `tf.equal`, the operator has an answer for shapes that do not broadcast.
                return convert(False)
        return api("equal")(self, other)

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return not equal if isinstance(equal, bool) else ~equal

    # By identity, so that tensors can be the keys of a `feed_dict`.
    __hash__ = object.__hash__


class Shaped:
    """Shows a tensor's `dims` as the `TensorShape` that users know."""

    __slots__ = ()
    dims: Any

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.dims)

    def get_shape(self) -> TensorShape:
        return self.shape


@export("Tensor")
class Tensor(Operators, Shaped):
    """A dense tensor: eager if it has a value, symbolic if it stands for one in a graph."""

    __slots__ = ()
    dtype: DType
    dims: Dims

    @property
    def ndim(self) -> int | None:
        return None if self.dims is None else len(self.dims)

    def set_shape(self, shape: Any) -> None:
        shapes.merge(self.dims, shapes.as_dims(shape))

    def concrete(self, use: str) -> Array:
        """The value, which Python needs for `use`."""
        raise NotImplementedError

    def numpy(self) -> Any:
        value = self.concrete("numpy()")
        return value.copy() if value.ndim else value[()]

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        session = session or context.thread.session
        if session is None:
            raise ValueError("Cannot evaluate a tensor with eval(): there is no default session")
        return session.run(self, feed_dict)

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        self.eval(feed_dict, session)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.concrete("a numpy array"), dtype)

    def __bool__(self) -> bool:
        return bool(self.concrete("bool()"))

    def __int__(self) -> int:
        return int(self.concrete("int()").item())

    def __index__(self) -> int:
        return self.concrete("int()").__index__()

    def __float__(self) -> float:
        return float(self.concrete("float()").item())

    def __len__(self) -> int:
        if self.dims == ():
            raise TypeError("Scalar tensor has no `len()`")
        size = shapes.size_at(self.dims, 0)
        return int(api("shape")(self)[0]) if size is None else size

    def __iter__(self) -> Iterator[Tensor]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return api("__operators__.getitem")(self, key)


class EagerTensor(Tensor):
    """A tensor with a value. Constants are eager even inside a graph."""

    __slots__ = ("dims", "dtype", "value")

    def __init__(self, value: Array, dtype: DType) -> None:
        self.value, self.dtype, self.dims = value, dtype, value.shape

    def concrete(self, use: str) -> Array:
        return self.value

    def __format__(self, format_spec: str) -> str:
        return format(self.numpy(), format_spec)

    def __repr__(self) -> str:
        shown = self.value if self.value.ndim else self.value.item()
        return f"<tf.Tensor: shape={self.shape}, dtype={self.dtype.name}, numpy={shown!r}>"

    def __str__(self) -> str:
        separator = "\n" if self.value.ndim > 1 else ""
        return f"tf.Tensor({separator}{self.numpy()!s}, shape={self.shape}, dtype={self.dtype.name})"


class SymbolicTensor(Tensor):
    """One output of a node.

    Attributes:
        known: For an integer vector that describes a shape, the entries that are known already.
    """

    __slots__ = ("dims", "dtype", "known", "node")

    def __init__(self, node: Node, dtype: DType, dims: Dims) -> None:
        self.node, self.dtype, self.dims = node, dtype, dims
        self.known: Dims = None

    @property
    def name(self) -> str:
        position = next(i for i, output in enumerate(self.node.outputs) if output is self)
        return f"{self.node.op.name}_{self.node.number}:{position}"

    def set_shape(self, shape: Any) -> None:
        self.dims = shapes.merge(self.dims, shapes.as_dims(shape))

    def concrete(self, use: str) -> Array:
        if context.thread.trace is not None:
            return context.thread.trace.guess(self, use)
        if context.process.mode is context.Mode.IMPLIED_GRAPH:
            return self.node.force(self)
        raise TypeError(f"Cannot take {use} of the symbolic tensor {self}: pass it to Session.run for its value")

    def __repr__(self) -> str:
        return f"<tf.Tensor {self.name!r} shape={self.shape} dtype={self.dtype.name}>"


class _DescribedClass(type):
    def __getattr__(cls, name: str) -> Any:
        raise missing(f"{cls.__name__}.{name}")


class Described(metaclass=_DescribedClass):
    """Reports a missing method as a missing name, as the `tf.*` modules do."""

    def __getattr__(self, name: str) -> Any:
        raise missing(f"{type(self).__name__}.{name}")


def eager(value: Array) -> EagerTensor:
    """Wraps an array that nobody else will write to."""
    return EagerTensor(value, dtypes.from_numpy(value.dtype))


def convert(value: Any, dtype: DType | None = None) -> Tensor:
    """`tf.convert_to_tensor`: Python and numpy values take `dtype`, and a tensor must have it already."""
    if isinstance(value, Tensor):
        if dtype is not None and value.dtype is not dtype:
            raise DTypeError(f"Expected a tensor of dtype {dtype.name}, but got one of {value.dtype.name}")
        return value
    if isinstance(value, list | tuple) and (first := _first_tensor(value)) is not None:
        stacked: Tensor = api("stack")([_stackable(item, dtype or first.dtype) for item in value])
        return stacked
    array = _to_array(value, dtype)
    return EagerTensor(array, dtype or dtypes.from_numpy(array.dtype))


def _stackable(item: Any, dtype: DType) -> Tensor:
    # Eager TensorFlow reads scalar tensors in a list as numbers, so `[int64 tensor, int32 tensor]` converts.
    if isinstance(item, Tensor) and item.dtype.is_integer and dtype.is_integer:
        values = item.value if isinstance(item, EagerTensor) else np.array([item.dtype.min, item.dtype.max], object)
        if ((dtype.min <= values) & (values <= dtype.max)).all():
            item = api("cast")(item, dtype)
    return convert(item, dtype)


def _first_tensor(items: list[Any] | tuple[Any, ...]) -> Tensor | None:
    if {int, float, str, bytes}.issuperset(map(type, items)):
        return None
    for item in items:
        found = _first_tensor(item) if isinstance(item, list | tuple) else item
        if isinstance(found, Tensor):
            return found
    return None


def _first_leaf(value: Any) -> Any:
    while isinstance(value, list | tuple) and value:
        value = value[0]
    return value


def as_bytes(text: Any, encoding: str = "utf-8") -> bytes:
    if isinstance(text, str):
        return text.encode(encoding)
    if isinstance(text, bytes | bytearray):
        return bytes(text)
    raise TypeError(f"Expected binary or unicode string, got {text!r}")


def _to_array(value: Any, dtype: DType | None) -> Array:
    if value is None or isinstance(value, Composite):
        raise DTypeError(f"Cannot convert {'None' if value is None else type(value).__name__} to a dense tensor")
    if isinstance(value, TensorShape):
        value.assert_is_fully_defined()
        return np.array(value.sizes, (dtype or dtypes.int32).numpy)
    leaf = _first_leaf(value)
    array = np.array(value, object) if isinstance(leaf, str | bytes) else exact_array(value, dtype)
    if array.dtype.kind in "OSUT":
        if dtype not in (None, dtypes.string):
            raise DTypeError(f"Cannot convert {_brief(value)} to a tensor of dtype {dtype.name}")
        try:
            return np.array([as_bytes(item) for item in array.flat], object).reshape(array.shape)
        except TypeError:
            raise DTypeError(f"Cannot convert {_brief(value)} to a tensor") from None
    from_python, listed = not hasattr(leaf, "dtype"), isinstance(value, list | tuple)
    if dtype is None:
        return _with_default_dtype(array) if from_python or (listed and array.dtype.kind in dtypes.INTEGER) else array
    if array.size and not _converts(array, dtype, from_python or (listed and isinstance(leaf, np.generic))):
        raise DTypeError(f"Cannot convert {_brief(value)} to a tensor of dtype {dtype.name}")
    with np.errstate(all="ignore"):
        return array.astype(dtype.numpy, copy=False)


def exact_array(value: Any, dtype: DType | None = None) -> Array:
    """`np.array`, except that it turns neither integers into floats nor numbers into text."""
    array = np.array(value)
    if isinstance(value, np.ndarray) or array.dtype.kind not in "fOSU":
        return array
    if array.dtype.kind in "SU":
        return np.array(value, object)
    if np.asarray(_first_leaf(value)).dtype.kind == "f":
        return array
    items = np.array(value, object).ravel()
    if not items.size or not all(isinstance(item, int) or np.asarray(item).dtype.kind in "iu" for item in items):
        return array
    if dtype is not None and dtype.is_floating:
        return array.astype(np.float64)
    for kind in (np.int64, np.uint64):
        with suppress(OverflowError):
            return np.array([int(item) for item in items], kind).reshape(array.shape)
    raise DTypeError(f"No 64-bit dtype holds the integers {_brief(value)}")


#: The kinds of dtype that a Python value of each kind may take.
_WIDER_KINDS = {"b": "biufc", "i": "iufc", "u": "iufc", "f": "fc", "c": "c"}


def _converts(array: Array, dtype: DType, from_python: bool) -> bool:
    """numpy's numbers are cast to any dtype of numbers; Python's must keep their meaning."""
    if dtype.is_bool and array.dtype.kind == "i" and np.isin(array, (0, 1)).all():
        return True
    if from_python and dtype.is_integer and {array.dtype.kind, dtype.kind} == {"i", "u"}:
        # TensorFlow lets an int64 wrap to fewer bits, and nothing else.
        return int(array.min()) >= 0 if dtype is dtypes.uint64 else int(array.max()) < 2**63
    return dtype.kind in (_WIDER_KINDS.get(array.dtype.kind, "f") if from_python else "biufc")


def _with_default_dtype(array: Array) -> Array:
    if array.dtype.kind in dtypes.INTEGER:
        fits = int(array.min(initial=0)) >= -(2**31) and int(array.max(initial=0)) < 2**31
        return array.astype(np.int32) if fits else array
    try:
        with np.errstate(over="raise", under="ignore"):
            return array.astype(np.float32) if array.dtype.kind == "f" else array
    except FloatingPointError:
        raise DTypeError(f"{_brief(array.tolist())} is out of range for float32: pass dtype=tf.float64") from None


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def checked(value: Any, kinds: str, what: str) -> Tensor:
    """Converts an argument of `what`, which takes only dtypes of the given kinds."""
    tensor = convert(value)
    if tensor.dtype.kind not in kinds:
        if not shapes.size_of(tensor.dims) and isinstance(value, list | tuple) and kinds in ("iu", "S"):
            return convert(value, dtypes.string if kinds == "S" else dtypes.int32)
        raise DTypeError(f"{what} does not take a tensor of dtype {tensor.dtype.name}")
    return tensor


def convert_alike(*values: Any) -> list[Tensor]:
    """Converts the operands of an op that needs one dtype: that of the first tensor, or else of the first value."""
    leader = _first_tensor(values)
    if leader is None:
        leader = convert(next((value for value in values if hasattr(value, "dtype")), values[0]))
    return [convert(value, leader.dtype) for value in values]


def integers(value: Any, what: str) -> Tensor:
    """Converts a shape, a size or indices."""
    return checked(value, dtypes.INTEGER, what)


def static(value: Any) -> Any:
    """The Python value of an argument that is fixed when its op is built, such as an axis."""
    if isinstance(value, list | tuple):
        return tuple(static(item) for item in value)
    if isinstance(value, Tensor):
        value = value.concrete("a fixed argument")
    return static(value.tolist()) if isinstance(value, np.ndarray | np.generic) else value


def known_entries(tensor: Tensor) -> Dims:
    """What is known of the entries of an integer scalar or vector."""
    if isinstance(tensor, EagerTensor):
        return tuple(tensor.value.ravel().tolist())
    assert isinstance(tensor, SymbolicTensor)
    return tensor.known if tensor.known is not None else shapes.unknown(shapes.size_of(tensor.dims))


def with_known(tensor: Tensor, entries: Dims) -> Tensor:
    """Notes what is known of the entries of `tensor`, which becomes a constant if that is all of them."""
    if not isinstance(tensor, SymbolicTensor) or entries is None or not shapes.is_static(tensor.dims):
        return tensor
    if shapes.is_static(entries):
        return EagerTensor(np.array(entries).astype(tensor.dtype.numpy).reshape(tensor.dims), tensor.dtype)
    tensor.known = entries
    return tensor


def describes_shape(tensor: Tensor) -> bool:
    """Whether `tensor` is a short integer scalar or vector, whose entries are worth following through ops."""
    size = shapes.size_of(tensor.dims)
    return tensor.dtype in (dtypes.int32, dtypes.int64) and tensor.ndim in (0, 1) and size is not None and size <= 16
