"""The batching rules that many ops share. An op with a rule of its own keeps it next to its kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio.compat._core.dtypes import Array
from tfrio.compat._core.op_def import BatchRule, Call, Kernel


def elementwise(call: Call) -> Kernel | None:
    """The inputs broadcast against each other, so the batch axis need only be kept clear of the others."""
    if call.output_dims is None or None in call.input_dims:
        return None
    rank = len(call.output_dims)
    indices = [
        (slice(None), *[None] * (rank - len(dims or ()))) if batched else ...
        for batched, dims in zip(call.batched, call.input_dims, strict=True)
    ]
    return lambda *arrays: call.run(*(array[index] for array, index in zip(arrays, indices, strict=True)))


def first_only(adapt: Callable[..., Any]) -> BatchRule:
    """For an op that batches only over its first input: `adapt(call, *arrays)` is then the kernel."""

    def rule(call: Call) -> Kernel | None:
        if not call.batched[0] or any(call.batched[1:]) or call.input_dims[0] is None:
            return None
        return lambda *arrays: adapt(call, *arrays)

    return rule


#: The kernel works on the last axes of its first input, and takes any others in its stride.
trailing_axes = first_only(Call.run)


def shifted(axis: Any) -> Any:
    """An axis, or a tuple of them, once there is a batch axis in front."""
    return tuple(shifted(each) for each in axis) if isinstance(axis, tuple) else axis + (axis >= 0)


@first_only
def along_axis(call: Call, *arrays: Array) -> Any:
    """The kernel works along the attribute `axis`; `None` means all of them."""
    axis = call.attrs["axis"]
    return call.run(*arrays, axis=tuple(range(1, arrays[0].ndim)) if axis is None else shifted(axis))


def joining(call: Call) -> Kernel:
    """The kernel joins all its inputs along `axis`, so those that are the same for every element are repeated."""

    def kernel(*arrays: Array) -> Any:
        size = len(arrays[call.batched.index(True)])
        full = (a if b else np.broadcast_to(a, (size, *a.shape)) for a, b in zip(arrays, call.batched, strict=True))
        return call.run(*full, axis=shifted(call.attrs["axis"]))

    return kernel
