"""Elements that Python code makes, and how they enter a native dataset."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tfrio.compat._basic_ops import elementwise, shaping
from tfrio.compat._core import context, nest
from tfrio.compat._core.literals import exact_array
from tfrio.compat._core.program import read_only
from tfrio.compat._core.tensor import Tensor, convert
from tfrio.compat._data.callables import flat
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._data.native import Native, from_own_generator
from tfrio.compat._ops import sparse
from tfrio.compat._structures import specs
from tfrio.compat._structures.sparse_tensor import SparseTensor


def as_element(value: Any) -> Any:
    """Converts to a dataset's element: tuples and dicts give it structure, and a list is one tensor."""
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        value = exact_array(value)  # Unlike `tf.constant`, which would make any integers int32.
    if isinstance(value, list):
        try:
            return convert(value)
        except (TypeError, ValueError):
            if not any(isinstance(leaf, Tensor | nest.Composite) for leaf in nest.flatten(value)):
                raise
            value = tuple(value)
    if nest.is_nested(value):
        return nest.rebuild(value, [as_element(child) for child in nest.children(value)])
    if hasattr(value, "columns"):  # A pandas frame, which numpy would read as objects.
        value = value.to_numpy()
    return None if value is None else specs.as_value(value)


def resolved(element: Any, scope: Scope) -> Any:
    """With the values that its symbolic tensors have."""
    return specs.assemble(specs.each(specs.spec_of, element), scope.constants(specs.components(element)))


def to_native(element: Any) -> Any:
    """An eager element as a native dataset carries it."""

    def leaf(value: Any) -> Any:
        arrays = [read_only(tensor.concrete("a value")) for tensor in specs.components(value)]
        return specs.spec_of(value).to_native(arrays)

    return flat([leaf(value) for value in specs.leaves(element)])


def generated(element_spec: Any, elements: Callable[..., Iterator[Any]], *inputs: Native, is_pure: bool = True) -> Flow:
    """A flow of the eager elements that Python code yields."""

    def natives(*passes: Iterator[Any]) -> Iterator[Any]:
        remaining, ended = elements(*passes), object()
        while True:
            with context.running(context.process.frame):  # Not held across the yield, where the caller runs.
                element = next(remaining, ended)
            if element is ended:
                return
            yield to_native(element)

    return Flow.of(from_own_generator(natives, *inputs, is_pure=is_pure), element_spec)


def rows_of(element: Any) -> Iterator[Any]:
    """The slices of an eager element along its first axis."""

    def row(value: Any, at: int) -> Any:
        if not isinstance(value, SparseTensor):
            return value[at]
        kept = sparse.retain(value, elementwise.equal(value.indices[:, 0], at))
        return SparseTensor(kept.indices[:, 1:], kept.values, value.dense_shape[1:])

    for at in range(int(shaping.shape(specs.leaves(element)[0])[0])):
        yield specs.each(lambda value, at=at: row(value, at), element)
