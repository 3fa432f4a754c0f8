"""Turns a call of an op into nodes of the core's graph, by running its kernel on traced values.

A kernel that needs the values themselves stays in numpy, and the core's workers call it there.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from tfrio._base.dtypes import bool_, int64
from tfrio._graph.recording import current, recorded
from tfrio._graph.table import calls, draws, entries
from tfrio._graph.table.basics import astype, has_traced, lift
from tfrio._graph.traced import Traced
from tfrio.compat._core import context, dtypes, shapes
from tfrio.compat._core.dtypes import Array, DType
from tfrio.compat._core.op_def import OpDef
from tfrio.compat._core.shapes import Dims
from tfrio.compat._core.tensor import Node
from tfrio.errors import OpError

__all__ = ["Call", "entries"]

#: Shapes up to this size are held to what was inferred, since kernels go through such values one by one.
_SMALL_SIZE = 64


class Call:
    """What a node does, without its tensors."""

    def __init__(self, node: Node) -> None:
        self.op, self.attrs, self.line = node.op, node.attrs, node.line
        self.takes = [tensor.dtype for tensor in node.inputs]
        self.gives = [(output.dtype, output.dims) for output in node.outputs]
        self._types = [dtype.numpy for dtype, _ in self.gives]

    def ops(self) -> Iterator[OpDef]:
        yield self.op
        for program in self.attrs.get("programs", ()):
            yield from program.ops()

    def run(self, arrays: Sequence[Array]) -> list[Array]:
        return self.op.run(arrays, self.attrs, self._types)

    def record(self, values: list[Any]) -> list[Any]:
        """Each of the values and the results is traced, or is a constant array."""
        recording = current()
        recording.line, older = self.line, len(recording.checks)
        has_items = dtypes.items in (*self.takes, *(dtype for dtype, _ in self.gives))
        if has_items and "programs" in self.attrs:  # A branch or a loop only passes them on.
            pairs = zip(values, self.takes, strict=True)
            values, has_items = [_as_handle(value) if dtype is dtypes.items else value for value, dtype in pairs], False
        if not self.op.stateful and not has_traced(values):
            with contextlib.suppress(OpError), recorded(None):  # It is an error only if it is ever run.
                return self.run(values)
        elif not has_items:
            # numpy hands a call over only for some of its arguments, so the constants may have to be traced too.
            for prepare in (lambda value: value, lift):
                with contextlib.suppress(TypeError, ValueError, IndexError, ArithmeticError, OpError):
                    recording.refusal = None
                    results = self._traced([prepare(value) for value in values])
                    if recording.refusal is None:
                        return results
                del recording.checks[older:]
        recording.refusal, recording.line = None, self.line
        return self._in_numpy(values)

    def _traced(self, values: list[Any]) -> list[Any]:
        results = self.op.kernel(*values, **self.attrs)
        pairs = zip(results if type(results) is list else [results], self.gives, strict=True)
        return [_conformed(result, dtype, dims) for result, (dtype, dims) in pairs]

    def _in_numpy(self, values: list[Any]) -> list[Any]:
        key = draws.element_key() if any(op.stateful for op in self.ops()) else lift(0)
        types = [_carried(dtype, dims) for dtype, dims in self.gives]
        results = calls.in_python(InNumpy(self, values), [key, *(x for x in values if isinstance(x, Traced))], types)
        current().checks += [x.node for x, (dtype, _) in zip(results, self.gives, strict=True) if dtype is _OPERATION]
        return results


_OPERATION = dtypes.operation


def _trusted(dims: Dims) -> Dims:
    """As TensorFlow does, tolerate a `set_shape` whose sizes the data does not have."""
    size = shapes.size_of(dims)
    return dims if dims is None or (size is not None and size <= _SMALL_SIZE) else shapes.unknown(len(dims))


def _conformed(result: Any, dtype: DType, dims: Dims) -> Any:
    if dtype is _OPERATION:
        return np.empty((), object)
    if not has_traced(result):
        return np.asarray(result, dtype.numpy)
    if dtype is dtypes.items:
        return result
    x, wanted = lift(result), _trusted(dims)
    x = x if x.dtype == dtype.numpy else astype(x, dtype.numpy)
    return Traced((x if wanted is None else calls.ensure(x, wanted)).node)


def _carried(dtype: DType, dims: Dims) -> calls.Type:
    """The core has no Python objects: it carries the items of a `TensorArray` as a number, and keeps them alive."""
    return (
        (bool_, ()) if dtype is _OPERATION else (int64, ()) if dtype is dtypes.items else (dtype.numpy, _trusted(dims))
    )


_ITEMS: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()


def _as_handle(items: Any) -> Any:
    return items if has_traced(items) else calls.in_python(partial(_constant, items), [lift(0)], [(int64, ())])[0]


def _constant(items: Array, _: Any) -> tuple[list[Array], None]:
    return [_sent(items, dtypes.items)], None


class InNumpy:
    """What the workers call for one element, with its key and the values that are not constant."""

    def __init__(self, call: Call, values: list[Any]) -> None:
        self.call, self._twist = call, context.current_frame().twist
        self._is_stateful = any(op.stateful for op in call.ops())
        self._constants = [None if isinstance(value, Traced) else value for value in values]

    def __call__(self, arguments: list[Any]) -> tuple[list[Array], Any]:
        given, call = iter(arguments), self.call
        key, frame = int(next(given)), context.process.frame
        if self._is_stateful:
            frame = context.Frame(key, salt=0)
            frame.twist = self._twist
        takes = zip(self._constants, call.takes, strict=True)
        arrays = [_received(next(given), dtype) if constant is None else constant for constant, dtype in takes]
        with context.running(frame), np.errstate(all="ignore"):
            results = call.run(arrays)
        pairs = list(zip(results, (dtype for dtype, _ in call.gives), strict=True))
        return [_sent(*pair) for pair in pairs], [result for result, dtype in pairs if dtype is dtypes.items] or None


def _received(value: Any, dtype: DType) -> Array:
    return _ITEMS[int(value)] if dtype is dtypes.items else np.asarray(value, dtype.numpy)


def _sent(array: Array, dtype: DType) -> Array:
    if dtype is dtypes.items:
        _ITEMS[id(array)] = array
        return np.array(id(array), int64)
    return np.ones((), bool_) if dtype is _OPERATION else array
