"""Gives the function to call in place of another. A rewritten function finds all that it needs here."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from tfrio._graph import source
from tfrio._graph.syntax import CONTROL
from tfrio._graph.watching import is_library
from tfrio.compat._autograph.rewriting import Rewriter
from tfrio.compat._autograph.state import defined
from tfrio.compat._autograph.statements import If, Loop, Rows, both, choose, either, negated, truth
from tfrio.compat._basic_ops import creation, elementwise, reductions, shaping
from tfrio.compat._core import context, dtypes, nest, shapes
from tfrio.compat._core.tensor import SymbolicTensor, Tensor, convert_alike
from tfrio.compat._ops import control, strings
from tfrio.compat._ops.tensor_array import TensorArray

__all__ = ["If", "Loop", "both", "callee", "choose", "defined", "either", "negated", "truth"]

#: Besides Python's own library, these have no control flow on tensors, and much code to rewrite.
_LIBRARIES = ("PIL.", "absl.", "google.protobuf.", "matplotlib.", "pandas.", "scipy.", "tensorflow_datasets.core.")


def _is_dataset(value: Any) -> bool:
    return isinstance(value, nest.Composite) and hasattr(type(value), "_traced_iterator")


def _len(value: Any, /) -> Any:
    if isinstance(value, Tensor) and value.dims != () and shapes.size_at(value.dims, 0) is None:
        return shaping.shape(value)[0]
    return value.size() if isinstance(value, TensorArray) else value.cardinality() if _is_dataset(value) else len(value)


def _range(*bounds: Any) -> Any:
    if len(bounds) < 3:  # Unlike `tf.range`, it may end before it starts.
        start, stop = (0, *bounds)[-2:]
        bounds = start, elementwise.maximum(start, stop)
    return creation.range_(*bounds)


def _number(dtype: dtypes.DType, value: Tensor) -> Any:
    return (strings.to_number if value.dtype is dtypes.string else elementwise.cast)(value, dtype)


def _extreme(reduction: Callable[..., Any], *values: Any) -> Any:
    tensor = values[0] if len(values) == 1 else shaping.stack(convert_alike(*values))
    if tensor.ndim not in (0, 1, None):
        raise ValueError("min and max take scalars or one vector: use tf.minimum, tf.maximum or a reduction")
    return reduction(tensor)


def _on_tensors(builtin: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return (replacement if any(isinstance(each, Tensor) for each in args) else builtin)(*args, **kwargs)

    return call


def _zip(*parts: Any, **options: Any) -> Any:
    if parts and all(map(_is_dataset, parts)):
        return parts[0].zip(parts, **options)
    columns = tuple(part.columns if isinstance(part, Rows) else part for part in parts)
    if all(isinstance(part, Tensor | Rows) for part in parts) and any(map(_is_open, nest.flatten(columns))):
        return Rows(columns, **options)
    return zip(*parts, **options)  # noqa: B905


def _enumerate(iterable: Any, start: Any = 0) -> Any:
    if _is_dataset(iterable):
        return iterable.enumerate(start)
    if isinstance(iterable, Rows) or _is_open(iterable):
        first = nest.flatten(getattr(iterable, "columns", iterable))[0]
        return _zip(creation.range_(_len(first)) + start, iterable)
    return enumerate(iterable, start)


def _is_open(value: Any) -> bool:
    """Whether it is a tensor whose rows Python cannot count."""
    return isinstance(value, SymbolicTensor) and shapes.size_at(value.dims, 0) is None


_REPLACED: dict[Any, Callable[..., Any]] = {
    len: _len,
    zip: _zip,
    enumerate: _enumerate,
    range: _on_tensors(range, _range),
    int: _on_tensors(int, functools.partial(_number, dtypes.int32)),
    float: _on_tensors(float, functools.partial(_number, dtypes.float32)),
    min: _on_tensors(min, functools.partial(_extreme, reductions.reduce_min)),
    max: _on_tensors(max, functools.partial(_extreme, reductions.reduce_max)),
    iter: lambda value, *end: (
        value._traced_iterator() if hasattr(type(value), "_traced_iterator") else iter(value, *end)
    ),
    locals: lambda: {name: value for name, value in sys._getframe(1).f_locals.items() if not name.startswith(CONTROL)},
}
#: Not everything that is called can be hashed.
_BY_ID = {id(function): replacement for function, replacement in _REPLACED.items()}


def callee(function: Any) -> Any:
    """While a graph is built, a twin of `function` whose control flow may depend on tensors."""
    if function is not locals and not context.traces_control_flow():
        return function
    if replacement := _BY_ID.get(id(function)):
        return replacement
    if (
        function is map
        or function is filter
        or getattr(function, "__module__", "") in (control.__name__, nest.__name__)
    ):
        return lambda *args, **kwargs: function(*map(_passed, args), **{key: _passed(x) for key, x in kwargs.items()})
    if type(function) is functools.partial:
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    if isinstance(function, MethodType):
        return MethodType(callee(function.__func__), function.__self__)
    if isinstance(function, FunctionType):
        module = function.__globals__.get("__name__")
        if is_library(module) or f"{module}.".startswith(_LIBRARIES):
            return function
        with contextlib.suppress(RecursionError):  # As by a chain of hundreds of `elif`.
            return source.rewritten(function, Rewriter, sys.modules[__name__])
    own = next((vars(kind)["__call__"] for kind in type(function).__mro__ if "__call__" in vars(kind)), None)
    return callee(MethodType(own, function)) if isinstance(own, FunctionType) else function


def _passed(value: Any) -> Any:
    """An argument of a function that calls the functions which it is given."""
    return callee(value) if isinstance(value, FunctionType | MethodType | functools.partial) else value
