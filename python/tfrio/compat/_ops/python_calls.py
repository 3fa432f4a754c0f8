"""`tf.py_function` and `tf.numpy_function`."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tfrio.compat._core import context, dtypes, nest
from tfrio.compat._core.dtypes import Array, DType
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import SymbolicTensor, convert
from tfrio.compat._structures import specs
from tfrio.errors import InvalidArgumentError, OpError, OutOfRangeError, UnknownError


@contextmanager
def python_errors() -> Iterator[None]:
    """Reports an exception in a user's function as TensorFlow does."""
    try:
        yield
    except OpError:
        raise
    except StopIteration as error:
        raise OutOfRangeError("The Python function raised StopIteration") from error
    except Exception as error:
        kind = InvalidArgumentError if isinstance(error, ValueError | TypeError) else UnknownError
        raise kind(f"{type(error).__name__}: {error}") from error


@op(stateful=True, effect=True)
def _py_function(
    *arrays: Array, function: Any, argument_specs: Any, result_specs: list[Any], as_numpy: bool, salt: int
) -> Any:
    arguments, frame = specs.from_arrays(argument_specs, arrays), context.current_frame()
    frame.salt = frame.salt or salt  # An element has none, and the random ops that it is about to make need one.
    with python_errors(), context.running(frame):
        returned = function(*([argument.numpy() for argument in arguments] if as_numpy else arguments))
        if not result_specs:
            return [None]
        several = isinstance(returned, list | tuple) and (len(result_specs) > 1 or len(returned) == 1 or as_numpy)
        values = list(returned) if several else [returned]
        if len(values) != len(result_specs):
            raise ValueError(f"the function returned {len(values)} values, but {len(result_specs)} were declared")
        results = [_declared(value, spec.dtype, as_numpy) for value, spec in zip(values, result_specs, strict=True)]
    return [*(tensor.concrete("a value") for tensor in specs.components(results)), None]


def _declared(value: Any, dtype: DType, as_numpy: bool) -> Any:
    if isinstance(value, nest.Composite):
        return value
    # numpy_function takes the dtype as numpy finds it, and converts nothing.
    return convert(convert(value if dtype is dtypes.string else np.asarray(value)) if as_numpy else value, dtype)


def _call_python(func: Any, inp: Any, declared: Any, as_numpy: bool) -> Any:
    if inp is None:  # Used as a decorator.
        if func is None:
            return lambda function: _call_python(function, None, declared, as_numpy)
        return functools.wraps(func)(lambda *arguments: _call_python(func, arguments, declared, as_numpy))
    several = isinstance(declared, list | tuple)
    kinds = declared if several else [] if declared is None else [declared]
    result_specs = [kind if isinstance(kind, specs.TypeSpec) else specs.TensorSpec(None, kind) for kind in kinds]
    arguments = [specs.as_value(argument) for argument in inp]
    attrs = {"argument_specs": [specs.spec_of(argument) for argument in arguments], "result_specs": result_specs}
    types = [*specs.component_types(result_specs), (dtypes.operation, ())]
    *tensors, done = _py_function.multiple(
        specs.components(arguments), types, function=func, as_numpy=as_numpy, salt=context.current_frame().salt, **attrs
    )
    results = specs.assemble(result_specs, tensors)
    if not results:
        return done if isinstance(done, SymbolicTensor) else None
    return results if several else results[0]


@export("py_function")
def py_function(func: Any = None, inp: Any = None, Tout: Any = None, name: Any = None) -> Any:
    return _call_python(func, inp, Tout, as_numpy=False)


@export("numpy_function", v1="py_func")
def numpy_function(func: Any = None, inp: Any = None, Tout: Any = None, stateful: bool = True, name: Any = None) -> Any:
    return _call_python(func, inp, Tout, as_numpy=True)
