"""Graphs laid out to be run many times."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfrio._base.traceable import thread
from tfrio.compat._core import lowering
from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.graph import nodes_behind
from tfrio.compat._core.op_def import OpDef
from tfrio.compat._core.tensor import EagerTensor, Tensor


class Program:
    """A graph laid out as a list of calls over numbered slots. It holds no tensors, so it pickles."""

    def __init__(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], effects: Sequence[Tensor] = ()) -> None:
        slots = {tensor: slot for slot, tensor in enumerate(inputs)}
        given = set(slots)
        self._initial: list[Any] = []

        def new_slot(value: Array | None = None) -> int:
            self._initial.append(value)
            return len(inputs) + len(self._initial) - 1

        def slot_of(tensor: Tensor) -> int:
            if tensor not in slots:
                assert isinstance(tensor, EagerTensor)
                slots[tensor] = new_slot(read_only(tensor.value))
            return slots[tensor]

        self._calls = []
        for node in nodes_behind([*outputs, *effects], given):
            reads = [slot_of(tensor) for tensor in node.inputs]
            writes = [new_slot() for _ in node.outputs]
            slots.update((out, slot) for out, slot in zip(node.outputs, writes, strict=True) if out not in given)
            self._calls.append((lowering.Call(node), reads, slice(writes[0], writes[-1] + 1)))
        self._results = [slot_of(tensor) for tensor in outputs]

    def ops(self) -> Iterator[OpDef]:
        """Every op that may run, those of branches and loop bodies too."""
        for call, *_ in self._calls:
            yield from call.ops()

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        """Runs in numpy. While a graph of the core's is being recorded, it adds to that instead."""
        slots = [*arrays, *self._initial]
        perform = lowering.Call.run if thread.recording is None else lowering.Call.record
        if self._calls:
            with np.errstate(all="ignore"):
                for call, reads, writes in self._calls:
                    slots[writes] = perform(call, [slots[read] for read in reads])
        return [slots[slot] for slot in self._results]


def read_only(array: Array) -> Array:
    """Marks a value that outlives the call, so that it is copied before it reaches a user."""
    view = array.view()
    view.flags.writeable = False
    return view


def deliverable(array: Array) -> Any:
    """An array that a user may keep and write to; a scalar becomes a numpy scalar or `bytes`."""
    if not array.ndim:
        return array[()]
    return array if array.flags.carray else array.copy()
