"""Iterators over a dataset, in eager code and in traced functions."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from tfrio.compat._core import context, dtypes
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Tensor
from tfrio.compat._data.native import NativePass
from tfrio.compat._structures import specs
from tfrio.errors import FailedPreconditionError, InvalidArgumentError, OpError, OutOfRangeError


@export("data.Iterator data.NumpyIterator")
class DatasetIterator:
    """One pass over a dataset. It can be saved and resumed as tfrio's own iterators can."""

    def __init__(self, native: NativePass, form: str, element_spec: Any) -> None:
        self._native, self._form, self.element_spec, self._failed = native, form, element_spec, False

    def __iter__(self) -> Iterator[Any]:
        if context.thread.trace is not None:
            raise TypeError("In a traced function, only a `for` statement can loop over a dataset or an iterator")
        return self

    def _traced_iterator(self) -> DatasetIterator:
        return self

    def turns(self) -> tuple[Callable[[Any], Tensor], Callable[[Any], Any]]:
        """For a traced loop: a function that moves on and tells if there is an element, and one that gives it."""
        held = _empty([], dtypes.variant, ())
        return (
            lambda _: _hold([held, self.get_next_as_optional()._handle], dtypes.bool_, ()),
            lambda _: Optional(held, self.element_spec).get_value(),
        )

    def __next__(self) -> Any:
        if context.thread.trace is not None:
            return self.get_next_as_optional()._value_or(OutOfRangeError)
        try:
            for element in self._native:  # After a call to `next`, Python would let Ctrl-C in, and lose the element.
                return element
        except OpError as error:
            if isinstance(error.__cause__, StopIteration) and self._form != "arrays":  # Only TF1 takes it for the end.
                self._failed = True
                raise InvalidArgumentError(str(error)) from error.__cause__
            self._failed = not isinstance(error, OutOfRangeError)
            raise
        if self._failed:  # TensorFlow would go on, so to end here would lose the rest in silence.
            raise FailedPreconditionError("An error has ended this iterator: use ignore_errors() to go on past one")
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

    def stats(self) -> Any:
        return self._native.stats()

    def state_dict(self) -> Any:
        return self._native.state_dict()

    def load_state_dict(self, state: Any) -> None:
        self._native.load_state_dict(state)
        self._failed = False


class OwnIterator(DatasetIterator):
    """A pass that a traced function starts each time that it runs."""

    def __init__(self, dataset: Any) -> None:
        self._handle, self.element_spec = _open(dataset.components(), dtypes.variant, ()), dataset.element_spec

    def get_next_as_optional(self) -> Optional:
        return Optional(_take_own([self._handle], dtypes.variant, ()), self.element_spec)


@op(stateful=True)
def _open(handle: Array) -> Any:
    return dtypes.box(handle.item().iterate("arrays", context.inner_epoch()))


@op(stateful=True, effect=True)
def _take_own(handle: Array) -> Any:
    return dtypes.box(list(itertools.islice(handle.item(), 1)))


@op(stateful=True)
def _empty() -> Any:
    return dtypes.box([])


@op(stateful=True)
def _hold(held: Array, handle: Array) -> Any:
    held.item()[:] = handle.item()
    return bool(handle.item())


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
