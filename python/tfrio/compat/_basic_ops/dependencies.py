"""Making ops wait for others whose results they do not read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tfrio.compat._core import context, nest
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import SymbolicTensor, Tensor


@export("control_dependencies")
@contextmanager
def control_dependencies(control_inputs: Any) -> Iterator[None]:
    waiting = [
        tensor for tensor in nest.flatten(control_inputs, expand_composites=True) if isinstance(tensor, SymbolicTensor)
    ]
    with context.setting(control_inputs=() if control_inputs is None else (*context.thread.control_inputs, *waiting)):
        yield


@op()
def _group(*arrays: Array) -> None:
    return None


@export("group")
def group(*inputs: Any, name: Any = None) -> Tensor | None:
    tensors = [tensor for tensor in nest.flatten(inputs, expand_composites=True) if tensor is not None]
    with control_dependencies([]):
        return _group.perform([*tensors, *context.thread.control_inputs])


@export("no_op")
def no_op(name: Any = None) -> Tensor | None:
    return group()
