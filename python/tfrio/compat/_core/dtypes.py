"""TensorFlow's dtypes, each a name over a numpy dtype."""

from __future__ import annotations

import importlib
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from tfrio.compat._core.names import export
from tfrio.errors import InvalidArgumentError, UnimplementedError

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"


class DTypeError(InvalidArgumentError, TypeError):
    """A wrong dtype, which TensorFlow reports as `TypeError` in a graph and as `InvalidArgumentError` eagerly."""


@export("DType dtypes.DType")
class DType:
    """An element type. There is one instance for each, so `is` compares them."""

    def __init__(self, name: str, kind: str, code: int) -> None:
        self.name, self.kind, self.as_datatype_enum = name, kind, code
        self.is_floating = kind == "f"
        self.is_integer = kind in "iu"
        self.is_unsigned = kind == "u"
        self.is_complex = kind == "c"
        self.is_bool = kind == "b"
        self.is_numeric = kind in "iufc"
        self.is_quantized = False
        self.base_dtype = self

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.name != "bfloat16":
            return np.dtype(object if self.kind in "SO" else self.name)
        try:
            return np.dtype(importlib.import_module("ml_dtypes").bfloat16)  # type: ignore[no-any-return]
        except ImportError:
            raise UnimplementedError("numpy has no bfloat16: install the ml_dtypes package") from None

    @property
    def as_numpy_dtype(self) -> Any:
        return object if self.kind in "SO" else self.numpy.type

    @property
    def size(self) -> int:
        return self.numpy.itemsize

    @property
    def real_dtype(self) -> DType:
        return {complex64: float32, complex128: float64}.get(self, self)

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    def _limits(self) -> Any:
        if self.kind not in "iuf":
            raise TypeError(f"{self!r} has no smallest or largest value")
        if self is bfloat16:
            return importlib.import_module("ml_dtypes").finfo(self.numpy)
        return np.finfo(self.numpy) if self.is_floating else np.iinfo(self.numpy)

    def is_compatible_with(self, other: Any) -> bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> bool:
        try:
            return other is not None and self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"


_KNOWN: dict[Any, DType] = {}


def _define(name: str, kind: str, code: int, *aliases: str) -> DType:
    dtype = DType(name, kind, code)
    _KNOWN[code] = dtype
    for spelling in (name, *aliases):
        _KNOWN[spelling] = export(f"{spelling} dtypes.{spelling}")(dtype)
    return dtype


float32 = _define("float32", "f", 1)
float64 = _define("float64", "f", 2, "double")
int32 = _define("int32", "i", 3)
uint8 = _define("uint8", "u", 4)
int16 = _define("int16", "i", 5)
int8 = _define("int8", "i", 6)
string = _define("string", "S", 7)
complex64 = _define("complex64", "c", 8)
int64 = _define("int64", "i", 9)
bool_ = _define("bool", "b", 10)
bfloat16 = _define("bfloat16", "f", 14)
uint16 = _define("uint16", "u", 17)
complex128 = _define("complex128", "c", 18)
float16 = _define("float16", "f", 19, "half")
#: Holds one Python object, such as a nested dataset.
variant = _define("variant", "O", 21)
uint32 = _define("uint32", "u", 22)
uint64 = _define("uint64", "u", 23)
#: The result of an op that is run only for its effect. `Session.run` gives `None` for it.
operation = _KNOWN["operation"] = DType("operation", "O", 0)
#: Holds the contents of a `TensorArray`.
items = _KNOWN["items"] = DType("items", "O", -1)
_KNOWN.update({"float": float32, float: float32, int: int64})

# The kinds that an op may accept, as numpy's letters.
INTEGER, FLOAT, INEXACT, REAL, NUMBER, BOOL, STRING = "iu", "f", "fc", "iuf", "iufc", "b", "S"


@export("as_dtype dtypes.as_dtype")
def as_dtype(type_value: Any) -> DType:
    """Converts a name, a numpy or Python type, or TensorFlow's own dtype."""
    if isinstance(type_value, DType):
        return type_value
    if isinstance(type_value, np.dtype):
        return from_numpy(type_value)
    key = getattr(type_value, "name", type_value)
    if isinstance(key, str | int | type) and key in _KNOWN:
        return _KNOWN[key]
    if isinstance(type_value, type):
        return from_numpy(np.dtype(type_value))
    raise TypeError(f"Cannot convert {type_value!r} to a TensorFlow DType")


def as_integer(type_value: Any) -> DType:
    """Converts the dtype that is asked for indices or sizes."""
    dtype = as_dtype(type_value)
    if not dtype.is_integer:
        raise DTypeError(f"Indices and sizes are integers, not {dtype.name}")
    return dtype


_FROM_NUMPY: dict[np.dtype[Any], DType] = {}


def from_numpy(dtype: np.dtype[Any]) -> DType:
    if dtype.kind in "OSUT":
        return string
    if dtype not in _FROM_NUMPY:
        if dtype.name not in _KNOWN:
            raise TypeError(f"Cannot convert numpy's {dtype} to a TensorFlow DType")
        _FROM_NUMPY[dtype] = _KNOWN[dtype.name]
    return _FROM_NUMPY[dtype]


def zero(dtype: DType) -> Array:
    """The value that pads and fills by default."""
    return np.asarray(b"" if dtype is string else 0, dtype.numpy)


def box(value: Any) -> Array:
    """A scalar array that holds `value` itself, whatever it is."""
    array = np.empty((), object)
    array[()] = value
    return array
