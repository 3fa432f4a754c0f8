"""The value that stands for an array while a function is traced."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from tfrio._base.dtypes import Array, DType, int64, string
from tfrio._base.traceable import Symbolic
from tfrio._graph.nodes import Dims, Node, digest
from tfrio._graph.recording import current, is_at_hand, record, refuse, users_line

_METHODS = frozenset(
    {"all", "any", "argmax", "argmin", "argsort", "clip", "cumsum", "dot", "max", "mean", "min", "nonzero", "prod"}
    | {"ravel", "repeat", "round", "searchsorted", "squeeze", "std", "sum", "swapaxes", "take", "var"}
)


class Memory:
    """What numpy's array would lie in. A view shares it, and so is out of date once another has been written to.

    Attributes:
        constant: The array that is not traced, if it is the memory of one.
        line: That of the last write.
    """

    def __init__(self, constant: Array | None = None) -> None:
        self.constant, self.line, self._writes = constant, "", 0
        self._digest = None if constant is None else digest(constant)

    @property
    def writes(self) -> int:
        return self._writes if self.constant is None else int(digest(self.constant) != self._digest)

    def write(self) -> None:
        self._writes, self.line = self._writes + 1, users_line()


def python_operator(ufunc: np.ufunc, *operands: Any) -> Any:
    """The key in the table for an operator, which unlike its ufunc keeps Python's numbers what they are."""


def _operators(ufunc: np.ufunc) -> tuple[Callable[..., Any], ...]:
    def forward(*operands: Any) -> Any:
        return current().call(python_operator, ufunc, *operands)

    def in_place(self: Traced, other: Any) -> Any:
        return ufunc(self, other, out=self) if self.is_array else forward(self, other)

    return forward, lambda self, other: forward(other, self), in_place


def _refused(what: str, advice: str) -> Callable[..., NoReturn]:
    return lambda *_, **__: refuse(f"{what} needs a value, and a traced one has none yet", advice)


#: To a type checker it is anything, since it goes wherever numpy takes an array.
_ArrayLike: Any = Symbolic


class Traced(_ArrayLike):  # type: ignore[misc]
    """An array, a numpy scalar or `bytes`, or if `is_weak` one of Python's numbers, which yield to an array's dtype.

    Attributes:
        held: The node of its present value. Writing to the array replaces it.
        is_array: Unlike a scalar, an array of rank 0 can be written to. It is made by giving it `memories`.
        base: The array and the key, if indexing has made this view.
    """

    __slots__ = ("base", "held", "is_array", "is_weak", "memories", "seen")

    def __init__(self, node: Node, is_weak: bool = False, memories: Sequence[Memory] = ()) -> None:
        self.held, self.is_weak, self.memories = node, is_weak, tuple(memories) or (Memory(),)
        self.seen, self.is_array = self._writes(), node.dims != () or bool(memories)
        self.base: tuple[Traced, Any] | None = None

    def _writes(self) -> int:
        return sum(memory.writes for memory in self.memories)

    @property
    def is_stale(self) -> bool:
        return self.seen != self._writes()

    @property
    def node(self) -> Node:
        if self.is_stale:
            line = users_line() or max(memory.line for memory in self.memories) or self.held.place.line
            reason = "an array is used that shares memory with one that has been written to"
            refuse(reason, "make a new array, as x = x + 1 does", line)
        if not is_at_hand(self.held):
            line = users_line() or self.held.place.line
            refuse("this value was made in a branch and kept outside it", "assign it to a variable on both sides", line)
        return self.held

    def assign(self, value: Any) -> None:
        """Writes to the whole array."""
        if any(memory.constant is not None for memory in self.memories):
            refuse("this array may be a constant, which cannot be written to", "make a new array, as x = x + 1 does")
        self.held = value.node
        if self.base is not None:
            self.base[0][self.base[1]] = value
        for memory in self.memories * (self.base is None):
            memory.write()
        self.seen = self._writes()

    # What is known

    def stand_in(self) -> Any:
        """A value of the type that the plain function would see."""
        array = np.full([0] * self.ndim, b"" if self.dtype == string else 0, self.dtype)
        return array if self.is_array else array.item() if self.is_weak else array[()]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance`, `match` and `singledispatch` go by this, in code that is not rewritten too."""
        frame: Any = sys._getframe(1)
        frame = frame.f_back if frame.f_globals.get("__name__") == "abc" else frame
        is_ours = str(frame.f_globals.get("__name__")).startswith("tfrio.")
        return Traced if is_ours else np.ndarray if self.is_array else type(self.stand_in())

    @property
    def dtype(self) -> DType:
        return self.held.dtype

    @property
    def dims(self) -> Dims:
        if self.held.dims is None:
            refuse("the rank of this value is not known", "give its TensorFeature a shape, with None for any size")
        return self.held.dims

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    def size_at(self, axis: int) -> Any:
        if (size := self.dims[axis]) is not None:
            return size
        return Traced(record("size", axis % self.ndim, [self.node], int64, ()), is_weak=True)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(self.size_at, range(self.ndim)))

    @property
    def size(self) -> Any:
        return product(self.shape)

    def __len__(self) -> int:
        if not self.ndim and self.dtype != string:
            raise TypeError("len() of unsized object")
        if not self.ndim or self.dims[0] is None:
            refuse("len() needs a number, and this size varies", "use shape[0], or for a string compare it with b''")
        return self.dims[0]

    def __iter__(self) -> Iterator[Any]:
        if self.dims[:1] == (None,):
            refuse("a loop must have a fixed length, and this size varies", "work on the whole array")
        return (self[place] for place in range(len(self)))

    def __repr__(self) -> str:
        return f"Traced({self.dtype}, shape={self.held.dims})"

    # numpy's dispatch

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, out: Any = None, **options: Any) -> Any:
        if method != "__call__" or options:
            given = (
                f"{ufunc.__name__}.{method}" if method != "__call__" else f"{ufunc.__name__}({next(iter(options))}=)"
            )
            refuse(f"{given} does not work on traced values", "use astype, np.where, or a function such as np.sum")
        result = current().call(ufunc, *operands)
        if out is None:
            return result
        if not isinstance(target := out[0], Traced):
            refuse("a traced value cannot be written into a constant array", "write x = x + y, not x += y")
        if not np.can_cast(result.dtype, target.dtype, "same_kind"):
            refuse(f"numpy cannot write {result.dtype} into an array of {target.dtype}", "write x = x + y, not x += y")
        target.assign(np.broadcast_to(result.astype(target.dtype), target.shape))
        return target

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        return current().call(function, *args, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name == "copy":
            return self.__copy__
        if name in _METHODS:
            return functools.partial(getattr(np, name), self)
        if not name.startswith("_") and (hasattr(np.ndarray, name) or hasattr(bytes, name)):
            refuse(f"a traced value has no {name}", "use a function that docs/jit.md lists")
        raise AttributeError(f"a traced value has no attribute {name!r}")

    def astype(self, dtype: Any, *, copy: bool = True) -> Any:
        if not copy and self.dtype == dtype:
            return self
        return Traced(current().call(Traced.astype, self, dtype).node, memories=[Memory()] * self.is_array)

    def reshape(self, *shape: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self) -> Any:
        return self.ravel().copy()

    def __copy__(self, _: Any = None) -> Traced:
        return Traced(self.node, self.is_weak, [Memory()] * self.is_array)

    __deepcopy__ = __copy__

    @property
    def T(self) -> Any:
        return np.transpose(self)

    def __getitem__(self, key: Any) -> Any:
        return current().call(operator.getitem, self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        current().call(operator.setitem, self, key, value)

    def __contains__(self, value: Any) -> bool:
        if self.dtype == string and not self.ndim:
            refuse("the bytes of a string cannot be searched", "compare whole strings, or parse them with RawFeature")
        return bool(self)

    # Operators

    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __pow__, __rpow__, __ipow__ = _operators(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _operators(np.matmul)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift)
    __lt__, __gt__, _ = _operators(np.less)
    __le__, __ge__, _ = _operators(np.less_equal)
    __eq__: Any = _operators(np.equal)[0]
    __ne__: Any = _operators(np.not_equal)[0]
    __neg__, __pos__ = _operators(np.negative)[0], _operators(np.positive)[0]
    __abs__, __invert__ = _operators(np.absolute)[0], _operators(np.invert)[0]

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    # What neither Python nor numpy dispatches

    __bool__ = _refused(
        "this condition",
        "use np.where, or an if statement in a function that is called by name and whose source can be found. "
        "Conditions are not traced in a constructor, a property, a generator, a comprehension's if, beside :=, "
        "or where a library tests them, as sorted does",
    )
    __array__ = _refused(
        "making a numpy array",
        "use np.stack for np.array, astype for np.float32 and the like, tfrio.ops.take to index a constant, "
        "and ops.full for np.zeros to make an array that a traced value is written into",
    )
    __index__ = _refused(
        "an index, a count or a shape",
        "use tfrio.ops.take to index a constant, ops.arange for range and np.arange, and ops.full for np.zeros",
    )
    __int__ = __float__ = __complex__ = __trunc__ = _refused(
        "int(), float(), a function of math or an item of a constant array",
        "use astype, or numpy's function; np.stack builds an array, and ops.full makes one to write into",
    )
    __round__ = __floor__ = __ceil__ = _refused("Python's rounding", "use np.round, np.floor or np.ceil, then astype")
    __str__ = __format__ = _refused("text", "call the function directly, on one element, to print from it")
    __hash__: Any = _refused("a key of a dict or a set", "use tfrio.ops.lookup or np.isin")


def product(sizes: Sequence[Any]) -> Any:
    """Of sizes, which cannot overflow."""
    total: Any = 1
    for size in sizes:
        if not isinstance(total, Traced) and (total == 1 or not isinstance(size, Traced)):
            total = size if total == 1 else total * size
        else:
            total = Traced(np.multiply(total, size).node, is_weak=True)
    return total
