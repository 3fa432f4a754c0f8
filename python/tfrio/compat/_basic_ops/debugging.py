"""Assertions and printing."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tfrio._graph.recording import current
from tfrio._graph.table import calls
from tfrio._graph.table.basics import lift
from tfrio.compat._basic_ops import dependencies, elementwise, reductions, shaping
from tfrio.compat._core import arrays, dtypes, nest
from tfrio.compat._core.dtypes import BOOL, FLOAT, Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import EagerTensor, Tensor, checked, convert, convert_alike
from tfrio.errors import InvalidArgumentError

_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)}
_ESCAPES |= {ord(letter): f"\\{escape}" for letter, escape in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)}


def _entry(value: Any) -> str:
    if isinstance(value, bytes):
        return f'"{value.decode(errors="surrogateescape").translate(_ESCAPES)}"'
    if value.dtype.kind in "iubc":
        return str(value if value.dtype.kind == "c" else int(value))
    # Few digits if they give the number back, and otherwise enough.
    kind, few, enough = (np.float64, 15, 17) if value.itemsize == 8 else (np.float32, 6, 9)
    brief = f"{float(value):.{few}g}"
    return brief if kind(brief) == kind(value) else f"{float(value):.{enough}g}"


def render(array: Array, summarize: int) -> bytes:
    """A tensor as `tf.strings.format` shows it: `summarize` entries from each end of an axis, or all if it is -1."""
    if not array.ndim:
        return _entry(array[()]).encode(errors="surrogateescape")
    threshold = sys.maxsize if summarize < 0 else 0
    text = np.array2string(
        array,
        sys.maxsize,
        formatter={"all": _entry, "object": _entry},
        threshold=threshold,
        edgeitems=max(summarize, 1),
    )
    return text.encode(errors="surrogateescape")


def _printed(array: Array, summarize: int) -> str:
    """As `tf.print` shows it, with a lone string unquoted."""
    text: bytes = array.item() if array.dtype == object and not array.ndim else render(array, summarize)
    return text.decode(errors="replace")


@op(effect=True)
def _assert(condition: Any, *data: Any, summarize: int) -> None:
    if arrays.is_traced(condition):  # Only an element that fails needs Python, for the message.
        fail = partial(calls.in_python, partial(_fail, summarize=summarize), [*map(lift, data)], [(np.dtype(bool), ())])
        (done,) = calls.branch(np.all(condition) if condition.ndim else condition, lambda: [True], fail)
        current().checks.append(done.node)
    elif not condition.all():
        _fail(data, summarize)


def _fail(data: Sequence[Any], summarize: int) -> None:
    shown = (_printed(np.asarray(item, object if isinstance(item, bytes) else None), summarize) for item in data)
    raise InvalidArgumentError("assertion failed: " + " ".join(shown))


@export("Assert debugging.Assert")
def assert_(condition: Any, data: Any, summarize: int | None = None, name: Any = None) -> Tensor | None:
    return _assert.perform([checked(condition, BOOL, "Assert"), *map(convert, data)], summarize=summarize or 3)


def _comparison(label: str, symbol: str, holds: Callable[[Any, Any], Any], top_level: bool = False) -> None:
    def v1_function(
        x: Any, y: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None
    ) -> Any:
        x, y = convert_alike(x, y)
        report = data or [message or "", f"Condition x {symbol} y did not hold: x =", x, "y =", y]
        return assert_(holds(x, y), report, summarize)

    def function(x: Any, y: Any, message: Any = None, summarize: Any = None, name: Any = None) -> Any:
        return v1_function(x, y, None, summarize, message)

    export(f"debugging.{label} {label}" if top_level else f"debugging.{label}")(function)
    export(v1=f"debugging.{label} {label}")(v1_function)


_comparison("assert_equal", "==", elementwise.equal, top_level=True)
_comparison("assert_less", "<", operator.lt, top_level=True)
_comparison("assert_greater", ">", operator.gt, top_level=True)
_comparison("assert_none_equal", "!=", lambda x, y: ~elementwise.equal(x, y))
_comparison("assert_less_equal", "<=", operator.le)
_comparison("assert_greater_equal", ">=", operator.ge)


def _sign(label: str, symbol: str, holds: Callable[[Any, Any], Any]) -> None:
    def function(x: Any, message: Any = None, summarize: Any = None, name: Any = None) -> Any:
        x = convert(x)
        return assert_(holds(x, 0), [message or "", f"Condition x {symbol} 0 did not hold: x =", x], summarize)

    export(f"debugging.{label}", v1=label)(function)


_sign("assert_positive", ">", operator.gt)
_sign("assert_negative", "<", operator.lt)
_sign("assert_non_negative", ">=", operator.ge)
_sign("assert_non_positive", "<=", operator.le)


@export("debugging.assert_near", v1="assert_near")
def assert_near(x: Any, y: Any, rtol: Any = None, atol: Any = None, message: Any = None, *, name: Any = None) -> Any:
    x, y = convert_alike(checked(x, FLOAT, "assert_near"), y)
    rtol, atol = (10 * np.finfo(x.dtype.numpy).eps if given is None else given for given in (rtol, atol))
    return assert_(abs(x - y) <= atol + rtol * abs(y), [message or "", "x and y are not close: x =", x, "y =", y])


@export("assert_rank debugging.assert_rank")
def assert_rank(x: Any, rank: Any, message: Any = None, name: Any = None) -> Any:
    holds = elementwise.equal(shaping.rank(x), rank)
    return assert_(holds, [message or "", "Expected rank", rank, "but the shape is", shaping.shape(x)])


@export("debugging.assert_shapes")
def assert_shapes(shapes: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None) -> Any:
    """An entry of a shape is a size, `None` or "." for any size, or a name. A first `...` or "*" is any axes."""
    named: dict[Any, Any] = {}
    checks = []
    for x, spec in shapes.items() if isinstance(shapes, dict) else shapes:
        wanted = [] if spec is None else list(spec)
        is_open = [size is ... or (isinstance(size, str) and size == "*") for size in wanted]
        if any(is_open[1:]):
            raise ValueError(f"Only the first entry of the shape {spec} can stand for any axes")
        wanted, rank, sizes = wanted[any(is_open) :], shaping.rank(x), shaping.shape(x)
        # A scalar counts as a vector of one.
        fits = [rank >= len(wanted) if spec is None or any(is_open) else elementwise.equal(rank, len(wanted))]
        fits[0] |= (rank < 2) & (len(wanted) < 2) & (bool(wanted) | elementwise.equal(shaping.size(x), 1))
        sizes = shaping.concat([[1] * len(wanted), sizes], 0) if wanted else sizes
        for axis, size in enumerate(wanted, -len(wanted)):
            if isinstance(size, str) and size != ".":
                fits.append(
                    elementwise.equal(sizes[axis], int(size) if size.isdigit() else named.setdefault(size, sizes[axis]))
                )
            elif size is not None and not isinstance(size, str):
                fits.append(elementwise.equal(sizes[axis], elementwise.cast(size, sizes.dtype)))
        holds = reductions.reduce_all(fits)
        report = f"{message or ''} Expected the shape {spec}, but got".strip()
        if isinstance(holds, EagerTensor) and not holds:
            raise InvalidArgumentError(f"{report} {convert(x).shape}")
        checks.append(assert_(holds, data or [report, shaping.shape(x)], summarize))
    return dependencies.group(checks)


export("debugging.is_numeric_tensor", v1="is_numeric_tensor")(
    lambda tensor: isinstance(tensor, Tensor) and tensor.dtype.is_numeric
)


@export("debugging.assert_type", v1="assert_type")
def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: Any = None) -> None:
    if tensor.dtype != tf_type:
        raise TypeError(f"{message or ''} The tensor must be of type {tf_type!r}, not {tensor.dtype!r}".strip())


@op()
def _check_numerics(x: Array, *, message: str) -> Any:
    reason = message.replace("{}", "{ }") if arrays.is_traced(x) else message.replace("{", "{{").replace("}", "}}")
    x = arrays.require(x, x == x, f"{reason} : Tensor had NaN values")
    return arrays.require(x, np.isfinite(x), f"{reason} : Tensor had Inf values")


@export("debugging.check_numerics", v1="check_numerics")
def check_numerics(tensor: Any, message: str, name: Any = None) -> Tensor:
    return _check_numerics.like(checked(tensor, FLOAT, "check_numerics"), message=message)


@export("debugging.assert_all_finite", v1="verify_tensor_all_finite", t="x", msg="message")
def assert_all_finite(x: Any, message: str, name: Any = None) -> Tensor:
    return check_numerics(x, message)


def _show(item: Any, remaining: Any, summarize: int) -> str:
    if item is Tensor:
        return _printed(next(remaining), summarize)
    if not nest.is_nested(item):
        return str(item)
    if isinstance(item, dict):
        return "{" + ", ".join(f"{key!r}: {_show(item[key], remaining, summarize)}" for key in sorted(item)) + "}"
    return ("[{}]" if isinstance(item, list) else "({})").format(
        ", ".join(_show(i, remaining, summarize) for i in item)
    )


@op(stateful=True, effect=True)
def _print(*values: Array, layout: Any, stream: Any, summarize: int, sep: str, end: str) -> None:
    remaining = iter(values)
    print(*(_show(item, remaining, summarize) for item in layout), sep=sep, end=end, file=stream or sys.stderr)


@export("print")
def print_(
    *inputs: Any, output_stream: Any = None, summarize: int = 3, sep: str = " ", end: str = "\n", name: Any = None
) -> Tensor | None:
    inputs = nest.map_structure(lambda leaf: leaf.components() if isinstance(leaf, nest.Composite) else leaf, inputs)
    layout = nest.map_structure(lambda leaf: Tensor if isinstance(leaf, Tensor) else leaf, inputs)
    tensors = [leaf for leaf in nest.flatten(inputs) if isinstance(leaf, Tensor)]
    return _print.perform(tensors, layout=layout, stream=output_stream, summarize=summarize, sep=sep, end=end)


@export(v1="Print")
def print_v1(input_: Any, data: Any, message: str | None = None, *, summarize: int = 3, name: Any = None) -> Any:
    with dependencies.control_dependencies([print_(message or "", *data, summarize=summarize)]):
        return shaping.identity(input_)


def require(condition: Any, message: str, tensor: Any) -> Any:
    """`tensor`, but an error where `condition` does not hold."""
    holds = reductions.reduce_all(convert(condition, dtypes.bool_))
    if isinstance(holds, EagerTensor):
        if not holds:
            raise InvalidArgumentError(message)
        return tensor
    with dependencies.control_dependencies([assert_(holds, [message])]):
        return shaping.identity(tensor)
