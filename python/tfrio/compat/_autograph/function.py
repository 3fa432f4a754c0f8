"""`tf.function` and `tf.autograph`."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import numpy as np

from tfrio.compat._autograph.calls import callee
from tfrio.compat._core import context, nest, shapes
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import convert
from tfrio.compat._structures import specs


@export("autograph.experimental.do_not_convert")
def do_not_convert(func: Any = None) -> Any:
    """Hides `func` behind a function of tfrio's, which is never rewritten."""
    return do_not_convert if func is None else functools.wraps(func)(lambda *args, **kwargs: func(*args, **kwargs))


@export("autograph.experimental.set_loop_options")
def set_loop_options(
    parallel_iterations: Any = None,
    swap_memory: Any = None,
    maximum_iterations: Any = None,
    shape_invariants: Any = None,
) -> None:
    """`maximum_iterations` is read from the source of the loop. The others do not change a result."""


@export("function")
def function(
    func: Any = None,
    input_signature: Any = None,
    autograph: bool = True,
    *,
    jit_compile: Any = None,
    reduce_retracing: Any = None,
    experimental_attributes: Any = None,
    experimental_autograph_options: Any = None,
    experimental_compile: Any = None,
    experimental_follow_type_hints: Any = None,
    experimental_implements: Any = None,
    experimental_relax_shapes: Any = None,
) -> Any:
    """Calls `func`, with arguments and results converted to tensors: inside `map` it is traced in place."""
    # The keywords choose how TensorFlow compiles a function, and not what it gives.
    if func is None:
        return functools.partial(function, input_signature=input_signature, autograph=autograph)

    def from_numpy(value: Any) -> Any:
        return convert(value) if isinstance(value, np.ndarray | np.generic) else value

    def as_declared(spec: Any, value: Any) -> Any:
        value = convert(value, spec.dtype) if isinstance(spec, specs.TensorSpec) else value
        if not shapes.compatible(spec.dims, value.dims):
            raise TypeError(f"An argument of shape {value.shape} does not fit the signature's {spec}")
        return value

    @functools.wraps(func)
    def call(*args: Any, **kwargs: Any) -> Any:
        if input_signature:  # It describes the leading parameters, however they are passed, but not a method's `self`.
            bound = inspect.signature(func).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
            own = int(next(iter(bound.arguments), None) in ("self", "cls"))
        arguments = [nest.map_structure(from_numpy, value) for value in args]
        keywords = nest.map_structure(from_numpy, kwargs)
        if input_signature:
            described = slice(own, own + len(input_signature))
            given = nest.flatten_up_to(list(input_signature), arguments[described])
            declared = map(as_declared, nest.flatten(list(input_signature)), given)
            arguments[described] = nest.pack_sequence_as(list(input_signature), declared)
        with context.restoring():
            result = (callee(func) if autograph else func)(*arguments, **keywords)
        return specs.each(lambda leaf: convert(leaf) if np.isscalar(leaf) else from_numpy(leaf), result)

    call.python_function = func  # type: ignore[attr-defined]
    return call
