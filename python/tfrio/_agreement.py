"""Each share of a dataset is cut from a run of its own, so the steps before the cut must choose alike in every run.

Where the user's code chooses, two short trial runs are compared.
"""

from __future__ import annotations

import contextlib
import itertools
import pickle
import time
import zlib
from collections.abc import Iterator as Items
from dataclasses import replace
from typing import Any

from tfrio import _native
from tfrio._iterator import Iterator
from tfrio._ops.base import Op
from tfrio._ops.batches import Bucket, Windows
from tfrio._ops.combine import Interleave
from tfrio._ops.order import Cache, Distribute, Shard
from tfrio._ops.sources import Generated
from tfrio._ops.values import Call
from tfrio._ranks import confirm_rank
from tfrio.errors import FailedPreconditionError

_TRIAL_ELEMENTS = 256
_TRIAL_SECONDS = 0.25


def check_shares(op: Op) -> None:
    """Raises if the shares of a `distribute` or a `shard` in `op` would overlap."""
    for step in op.walk():
        if isinstance(step, Distribute) and step.found:
            confirm_rank(step.found)
        if isinstance(step, Distribute | Shard) and step.shares > 1 and not step.agreed:
            try_out(step.input, step.describe(), other_programs=True)
            step.agreed.append(True)


def try_out(op: Op, cut: str, *, other_programs: bool = False) -> dict[str, list[int]]:
    """Raises if two runs of `op` differ. Gives the marks of the elements, for other processes to compare."""
    marks = {}
    for number, step in enumerate(_choosing(op)):
        first = _marks(_as_trial(step, False), _TRIAL_ELEMENTS, time.monotonic() + _TRIAL_SECONDS)
        if first != _marks(_as_trial(step, other_programs), len(first), float("inf")):
            raise disagreement(step.describe(), cut)
        marks[f"{number} {step.describe()}"] = first
    return marks


def disagreement(step: str, cut: str) -> FailedPreconditionError:
    return FailedPreconditionError(
        f"{step} gives other elements each time it runs, so the shares of {cut} would overlap and miss elements. "
        "Give its randomness a seed, draw from map(with_rng=True), or move it after the shares are cut"
    )


def chooses(op: Op) -> bool:
    """Whether the user's code decides which elements the step gives."""
    if isinstance(op, Interleave):
        first = op.first()
        return first is None or any(map(chooses, first.walk()))
    if isinstance(op, Generated):
        return not op.is_pure
    if isinstance(op, Bucket):
        return callable(op.length)
    return op.mode != "map" if isinstance(op, Call) else isinstance(op, Windows)


def _choosing(op: Op) -> Items[Op]:
    """The steps to try out: each generator, and the last of the others, whose run includes those before it."""

    def last(step: Op) -> list[Op]:
        return [step] if chooses(step) else [found for each in step.inputs for found in last(each)]

    if not op.consumes and not any(file.is_pipe for step in op.walk() for s in step.sources() for file in s.files):
        generators = [step for step in op.walk() if isinstance(step, Generated) and chooses(step)]
        yield from dict.fromkeys([*generators, *last(op)])
        for step in op.walk():
            if isinstance(step, Interleave) and (first := step.first()):
                yield from _choosing(first)


def _as_trial(op: Op, other_program: bool) -> Op:
    """`op` without its caches. A function may have seeds that another program would draw anew, and offer to do so."""
    if isinstance(op, Cache):
        return _as_trial(op.input, other_program)
    if other_program and isinstance(op, Call) and hasattr(op.function, "reseeded"):
        op = replace(op, function=op.function.reseeded())
    return op.on(*(_as_trial(each, other_program) for each in op.inputs))


class _Quiet(Iterator):
    def _report(self, entries: list[tuple[Any, ...]]) -> None:
        """The real pass tells of what it skips."""


def _marks(op: Op, most: int, deadline: float) -> list[int]:
    """A number for each of the first elements, and -1 for their end."""

    def mark(*element: Any) -> int:
        # A generator's elements have no identity but their place.
        return _checksum(element) if isinstance(op, Generated) else (_native.current_element() or [0])[0]

    marks = []
    # Whatever fails here fails again in the real pass, in its proper place.
    with contextlib.suppress(Exception), _Quiet(Call(mark, "map").on(op)) as elements:
        for found in itertools.islice(itertools.chain(elements, [-1]), most):
            marks.append(found)
            if time.monotonic() > deadline:
                break
    return marks


def _checksum(element: Any) -> int:
    return zlib.crc32(pickle.dumps(element))
