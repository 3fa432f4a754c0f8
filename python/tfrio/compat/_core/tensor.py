"""Dense tensors, eager and symbolic, and applying an op to them.

An operator gives a tensor, and converting a list of tensors is an op, so these all need each other.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from tfrio._graph.recording import line_of
from tfrio.compat._core import context, dtypes, operators, shapes
from tfrio.compat._core.dtypes import Array, DType, DTypeError
from tfrio.compat._core.literals import to_array
from tfrio.compat._core.names import export
from tfrio.compat._core.op_def import OpDef, Type
from tfrio.compat._core.shapes import Dims, TensorShape
from tfrio.errors import InvalidArgumentError, OpError, UnimplementedError


class Operators:
    """Python's operators, for dense and ragged tensors. If either operand is ragged, so is the result."""

    __slots__ = ()
    __array_priority__ = 100  # So that `array + tensor` is the tensor's to answer.
    dtype: Any

    def __add__(self, other: Any) -> Any:
        return apply_binary(operators.ADD, self, other)

    def __radd__(self, other: Any) -> Any:
        return apply_binary(operators.ADD, other, self)

    def __sub__(self, other: Any) -> Any:
        return apply_binary(operators.SUBTRACT, self, other)

    def __rsub__(self, other: Any) -> Any:
        return apply_binary(operators.SUBTRACT, other, self)

    def __mul__(self, other: Any) -> Any:
        return apply_binary(operators.MULTIPLY, self, other)

    def __rmul__(self, other: Any) -> Any:
        return apply_binary(operators.MULTIPLY, other, self)

    def __floordiv__(self, other: Any) -> Any:
        return apply_binary(operators.FLOORDIV, self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return apply_binary(operators.FLOORDIV, other, self)

    def __mod__(self, other: Any) -> Any:
        return apply_binary(operators.FLOORMOD, self, other)

    def __rmod__(self, other: Any) -> Any:
        return apply_binary(operators.FLOORMOD, other, self)

    def __pow__(self, other: Any) -> Any:
        return apply_binary(operators.POW, self, other)

    def __rpow__(self, other: Any) -> Any:
        return apply_binary(operators.POW, other, self)

    def __truediv__(self, other: Any) -> Any:
        return true_divide(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return true_divide(other, self)

    def __matmul__(self, other: Any) -> Tensor:
        return matmul_dense(self, other)

    def __rmatmul__(self, other: Any) -> Tensor:
        return matmul_dense(other, self)

    def __and__(self, other: Any) -> Any:
        return apply_binary(operators.LOGICAL_AND if self.dtype.is_bool else operators.BITWISE_AND, self, other)

    def __or__(self, other: Any) -> Any:
        return apply_binary(operators.LOGICAL_OR if self.dtype.is_bool else operators.BITWISE_OR, self, other)

    def __xor__(self, other: Any) -> Any:
        return apply_binary(operators.LOGICAL_XOR if self.dtype.is_bool else operators.BITWISE_XOR, self, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> Any:
        return apply_unary(operators.LOGICAL_NOT if self.dtype.is_bool else operators.INVERT, self)

    def __neg__(self) -> Any:
        return apply_unary(operators.NEGATIVE, self)

    def __abs__(self) -> Any:
        return apply_unary(operators.ABS, self)

    def __lt__(self, other: Any) -> Any:
        return apply_binary(operators.LESS, self, other)

    def __le__(self, other: Any) -> Any:
        return apply_binary(operators.LESS_EQUAL, self, other)

    def __gt__(self, other: Any) -> Any:
        return apply_binary(operators.GREATER, self, other)

    def __ge__(self, other: Any) -> Any:
        return apply_binary(operators.GREATER_EQUAL, self, other)

    def __eq__(self, other: object) -> Any:
        if other is None or context.in_tf1_graph():  # There, `==` asks whether two are the same tensor.
            return self is other
        if isinstance(self, Tensor) and isinstance(other, Tensor):
            try:
                shapes.broadcast(self.dims, other.dims)
            except ValueError:  # Unlike `tf.equal`, the operator has an answer for shapes that do not broadcast.
                return convert(False)
        return apply_binary(operators.EQUAL, self, other)

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return not equal if isinstance(equal, bool) else ~equal

    # By identity, so that tensors can be the keys of a `feed_dict`.
    __hash__ = object.__hash__


class RaggedOperand(Operators):
    """All that an elementwise op knows of a ragged tensor."""

    def on_values(self, function: Callable[..., Any], *operands: Any) -> Any:
        """Applies `function` to the values of `operands`, which are dense or have this tensor's rows."""
        raise NotImplementedError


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

    def _numpy(self) -> Any:
        """TensorFlow Datasets calls it by this name."""
        return self.numpy()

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
        return int(shape_dense(self, dtypes.int32)[0]) if size is None else size

    def __iter__(self) -> Iterator[Tensor]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, key: Any) -> Tensor:
        if isinstance(key, bool) or getattr(key, "dtype", None) == dtypes.bool_:
            return mask_dense(self, convert(key), 0)
        return _sliced(self, tuple(key) if isinstance(key, tuple | list) else (key,))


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
            raise context.thread.trace.refusal(self, use)
        if context.process.mode is context.Mode.IMPLIED_GRAPH:
            return self.node.force(self)
        raise TypeError(f"Cannot take {use} of the symbolic tensor {self}: pass it to Session.run for its value")

    def __repr__(self) -> str:
        return f"<tf.Tensor {self.name!r} shape={self.shape} dtype={self.dtype.name}>"


_numbers = itertools.count()


def next_number() -> int:
    """Nodes are numbered as they are made, which is an order in which they can run."""
    return next(_numbers)


def _users_line() -> str:
    frame: Any = sys._getframe(2)
    while frame and str(frame.f_globals.get("__name__")).startswith("tfrio."):
        frame = frame.f_back
    return (frame and line_of(frame, frame.f_lineno)) or ""


class Node:
    """A recorded call of an op. `after` are tensors that must be computed first, though it does not read them."""

    __slots__ = ("after", "attrs", "forced", "inputs", "line", "number", "op", "outputs")

    def __init__(
        self,
        op: OpDef,
        inputs: Sequence[Tensor],
        types: Sequence[Type],
        attrs: dict[str, Any],
        after: Sequence[Tensor] = (),
    ) -> None:
        self.op, self.inputs, self.attrs, self.after = op, tuple(inputs), attrs, tuple(after)
        self.number, self.line = next_number(), _users_line()
        self.outputs = tuple(SymbolicTensor(self, dtype, dims) for dtype, dims in types)
        self.forced: dict[Tensor, Array] = {}

    def force(self, output: SymbolicTensor) -> Array:
        """Computes an output outside any session. Each node runs once, so related tensors stay consistent.

        The attribute `earlier` names a tensor that eager code would have computed before this one.
        """
        if not self.forced:
            if (earlier := self.attrs.get("earlier")) is not None:
                earlier.concrete("a value")
            values = {tensor: tensor.concrete("a value") for tensor in (*self.after, *self.inputs)}
            self.evaluate(values)
            self.forced = {tensor: values[tensor] for tensor in self.outputs}
        return self.forced[output]

    def evaluate(self, values: dict[Tensor, Array]) -> None:
        """Runs the node on `values`, and adds its results to them."""
        arrays = [tensor.value if isinstance(tensor, EagerTensor) else values[tensor] for tensor in self.inputs]
        with np.errstate(all="ignore"), context.running(context.current_frame()):
            results = self.op.run(arrays, self.attrs, [output.dtype.numpy for output in self.outputs])
        values.update(zip(self.outputs, results, strict=True))


def apply(op: OpDef, inputs: Sequence[Tensor], types: Sequence[Type], attrs: dict[str, Any]) -> list[Tensor]:
    """Runs an op at once if that is possible, or else records it as a node. `types` are those of its results."""
    arrays = [tensor.value for tensor in inputs if isinstance(tensor, EagerTensor)]
    if len(arrays) == len(inputs) and not (op.stateful and context.building()):
        try:
            with np.errstate(all="ignore"):
                results = op.run(arrays, attrs, [dtype.numpy for dtype, _ in types])
            return [EagerTensor(result, dtype) for result, (dtype, _) in zip(results, types, strict=True)]
        except OpError:
            if not context.building():  # In a graph, it is an error only if the node is ever run.
                raise
    node = Node(op, inputs, types, attrs, context.thread.control_inputs)
    if op.effect and context.thread.trace is not None:
        context.thread.trace.effects.append(node.outputs[0])
    return list(node.outputs)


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
        return _packed(value, dtype or first.dtype, casts=dtype not in (None, first.dtype))
    array = to_array(value, dtype)
    return EagerTensor(array, dtype or dtypes.from_numpy(array.dtype))


def _packed(item: Any, dtype: DType, casts: bool) -> Tensor:
    """TensorFlow casts the tensors in a list if it is asked for another dtype than that of the first."""
    if isinstance(item, list | tuple) and _first_tensor(item) is not None:
        return stack_dense([_packed(part, dtype, casts) for part in item], 0)
    if casts and isinstance(item, Tensor) and dtypes.string not in (item.dtype, dtype):
        return cast_dense(item, dtype)
    # Eager TensorFlow reads scalar tensors in a list as numbers, so `[int64 tensor, int32 tensor]` converts.
    if isinstance(item, Tensor) and item.dtype.is_integer and dtype.is_integer:
        values = item.value if isinstance(item, EagerTensor) else np.array([item.dtype.min, item.dtype.max], object)
        if ((dtype.min <= values) & (values <= dtype.max)).all():
            item = cast_dense(item, dtype)
    return convert(item, dtype)


def _first_tensor(items: list[Any] | tuple[Any, ...]) -> Tensor | None:
    if {int, float, str, bytes}.issuperset(map(type, items)):
        return None
    for item in items:
        found = _first_tensor(item) if isinstance(item, list | tuple) else item
        if isinstance(found, Tensor):
            return found
    return None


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
    if not values:
        raise InvalidArgumentError("Expected one or more tensors, but got none")
    leader = _first_tensor(values)
    if leader is None:
        leader = convert(next((value for value in values if hasattr(value, "dtype")), values[0]))
    return [convert(value, leader.dtype) for value in values]


def integers(value: Any, what: str, *ranks: int) -> Tensor:
    """Converts a shape, a size or indices, which must have one of the `ranks` if any is given."""
    tensor = checked(value, dtypes.INTEGER, what)
    if ranks and tensor.ndim not in (None, *ranks):
        raise InvalidArgumentError(f"{what} takes integers of rank {ranks[-1]} here, not of the shape {tensor.shape}")
    return tensor


def scalar(value: Any, dtype: DType | None = None) -> Tensor:
    tensor = convert(value, dtype)
    shapes.merge(tensor.dims, ())
    return tensor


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


def with_joined_entries(result: Tensor, parts: Sequence[Tensor]) -> Tensor:
    if not describes_shape(result):
        return result
    # A part of unknown rank can only have been stacked, so it is a scalar.
    return with_known(result, shapes.join(*((None,) if x.dims is None else known_entries(x) for x in parts)))


def first_ragged(*operands: Any) -> RaggedOperand | None:
    for operand in operands:
        if isinstance(operand, RaggedOperand):
            return operand
    return None


def apply_unary(rule: operators.Unary, x: Any) -> Any:
    if isinstance(x, RaggedOperand):
        return x.on_values(partial(apply_unary, rule), x)
    x = checked(x, rule.kinds, rule.op.name)
    return apply(rule.op, [x], [(rule.result(x.dtype) if rule.result else x.dtype, x.dims)], {})[0]


def apply_binary(rule: operators.Binary, x: Any, y: Any) -> Any:
    if (ragged := first_ragged(x, y)) is not None:
        return ragged.on_values(partial(apply_binary, rule), x, y)
    x, y = convert_alike(x, y)
    checked(x, rule.kinds, rule.op.name)
    return apply(rule.op, [x, y], [(rule.result or x.dtype, shapes.broadcast(x.dims, y.dims))], {})[0]


def true_divide(x: Any, y: Any) -> Any:
    """Python 3's division: integers become float32 up to 16 bits, and float64 above."""
    if (ragged := first_ragged(x, y)) is not None:
        return ragged.on_values(true_divide, x, y)
    x, y = convert_alike(x, y)
    if x.dtype.is_integer:
        x, y = (cast_dense(value, dtypes.float32 if x.dtype.size <= 2 else dtypes.float64) for value in (x, y))
    return apply_binary(operators.REALDIV, x, y)


def matmul_dense(a: Any, b: Any) -> Tensor:
    a, b = convert_alike(a, b)
    checked(a, dtypes.NUMBER, "matmul")
    return apply(operators.MATMUL, [a, b], [(a.dtype, operators.product_dims(a.dims, b.dims))], {})[0]


def cast_dense(x: Tensor, dtype: DType) -> Tensor:
    if x.dtype is dtype:
        return x
    if dtypes.string in (x.dtype, dtype):
        raise UnimplementedError(f"Cast {x.dtype.name} to {dtype.name} is not supported: see tf.strings")
    (result,) = apply(operators.CAST, [x], [(dtype, x.dims)], {"dtype": dtype})
    return with_known(result, known_entries(x)) if describes_shape(x) and describes_shape(result) else result


def shape_dense(x: Tensor, dtype: DType) -> Tensor:
    return with_known(apply(operators.SHAPE, [x], [(dtype, (x.ndim,))], {})[0], x.dims)


def stack_dense(parts: Sequence[Tensor], axis: int) -> Tensor:
    dims = shapes.insert(reduce(shapes.merge, (part.dims for part in parts)), axis, len(parts))
    return with_joined_entries(apply(operators.STACK, parts, [(parts[0].dtype, dims)], {"axis": axis})[0], parts)


def mask_dense(x: Tensor, mask: Tensor, axis: int) -> Tensor:
    dims = None
    if x.dims is not None and mask.dims is not None:
        axis = shapes.check_axis(axis, len(x.dims))
        shapes.merge(x.dims[axis : axis + len(mask.dims)], mask.dims)
        dims = (*x.dims[:axis], None, *x.dims[axis + len(mask.dims) :])
    return apply(operators.BOOLEAN_MASK, [x, mask], [(x.dtype, dims)], {"axis": axis})[0]


def _sliced(x: Tensor, key: tuple[Any, ...]) -> Tensor:
    bounds: list[Tensor] = []

    def resolve(item: Any) -> Any:
        if item is None or item is ... or type(item) is int:
            return item
        index = convert(item)
        if not index.dtype.is_integer or index.ndim:
            raise TypeError(
                f"Only integers, slices, `...`, None and scalar integer tensors are valid indices: {item!r}"
            )
        if isinstance(index, EagerTensor):
            return int(index)
        bounds.append(index)
        return operators.INPUT

    key = operators.map_key(resolve, key)
    if key.count(...) > 1:
        raise InvalidArgumentError("An index has one `...` at most")
    dims = operators.sliced_dims(x.dims, key)
    (result,) = apply(operators.STRIDED_SLICE, [x, *bounds], [(x.dtype, dims)], {"key": key})
    if isinstance(x, SymbolicTensor) and x.known is not None and x.ndim == 1 and not bounds:
        return with_known(result, tuple(np.ravel(np.array(x.known, object)[key])))
    return result
