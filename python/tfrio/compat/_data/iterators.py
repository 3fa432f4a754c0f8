"""Iterators over a dataset, in eager code and in traced functions."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from tfrio.compat._core import context, dtypes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op, placeholder
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Tensor
from tfrio.compat._data.native import NativePass
from tfrio.compat._structures import specs
from tfrio.errors import InvalidArgumentError, OpError, OutOfRangeError


def traced_elements(element_spec: Any) -> Iterator[Any]:
    """Asking for a count marks the traced function as one that must be called on each element."""
    return (specs.placeholders(element_spec) for _ in range(placeholder(dtypes.int64, ())))


@export("data.Iterator data.NumpyIterator")
class DatasetIterator:
    """One pass over a dataset. It can be saved and resumed as tfrio's own iterators can."""

    def __init__(self, native: NativePass, form: str, element_spec: Any) -> None:
        self._native, self._form, self.element_spec = native, form, element_spec

    def __iter__(self) -> Iterator[Any]:
        return self if context.thread.trace is None else traced_elements(self.element_spec)

    def __next__(self) -> Any:
        if context.thread.trace is not None:
            return self.get_next_as_optional()._value_or(OutOfRangeError)
        for element in self._native:  # After a call to `next`, Python would let Ctrl-C in, and lose the element.
            return element
        raise StopIteration

    next = __next__

    def get_next(self) -> Any:
        try:
            return next(self)
        except StopIteration:
            raise OutOfRangeError("End of sequence") from None

    def get_next_as_optional(self) -> Optional:
        if self._form == "numpy":
            raise TypeError("A numpy iterator cannot be read in a traced function or as an optional: use iter(dataset)")
        with nullcontext() if context.thread.trace else context.running(context.current_frame()):
            return Optional(_take_next([], dtypes.variant, (), iterator=self), self.element_spec)

    def state_dict(self) -> Any:
        return self._native.state_dict()

    def load_state_dict(self, state: Any) -> None:
        self._native.load_state_dict(state)


@op(stateful=True, effect=True, consumes=True)
def _take_next(*, iterator: DatasetIterator) -> Any:
    with context.running(context.current_frame()):
        return dtypes.box([[t.concrete("a value") for t in specs.components(e)] for e in itertools.islice(iterator, 1)])


@op()
def _has_value(handle: Array) -> Any:
    return bool(handle.item())


@op()
def _get_value(handle: Array, *, error: type[OpError]) -> Any:
    if not handle.item():
        raise error("End of sequence: the iterator has no further element")
    return handle.item()[0]


@dataclass
class Optional:
    """The next element, if there was one. The handle holds a list of its components, or of nothing."""

    _handle: Tensor
    element_spec: Any

    def has_value(self, name: Any = None) -> Tensor:
        return _has_value([self._handle], dtypes.bool_, ())

    def get_value(self, name: Any = None) -> Any:
        return self._value_or(InvalidArgumentError)

    def _value_or(self, error: type[OpError]) -> Any:
        types = specs.component_types(self.element_spec)
        return specs.assemble(self.element_spec, _get_value.multiple([self._handle], types, error=error))
