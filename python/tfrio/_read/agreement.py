"""Each share of a dataset is cut from a run of its own, so the steps before the cut must choose alike in every run.

Where the user's code chooses, and may use chance, two short trial runs are compared. Other code is never tried out,
since it may keep a count or a set of its own.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import pickle
import time
import zlib
from collections.abc import Iterator as Items
from dataclasses import replace
from typing import Any

from tfrio import _native
from tfrio._base import nest
from tfrio._base.chance import may_use_chance
from tfrio._plan.ranks import confirm_rank
from tfrio._plan.rewrite import edited
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Bucket, Windows
from tfrio._plan.steps.caching import Cache, DiskCache
from tfrio._plan.steps.combine import Interleave, Unbatch
from tfrio._plan.steps.order import Distribute, Shard
from tfrio._plan.steps.packing import Pack
from tfrio._plan.steps.sources import Generated, Slices
from tfrio._plan.steps.values import Call, Filter, Map
from tfrio._read.iterator import Iterator
from tfrio.errors import FailedPreconditionError

_TRIAL_ELEMENTS = 256
_TRIAL_SECONDS = 0.25

#: For each element, its identity and then a checksum of each of its parts.
Trial = list[list[int]]


def check_shares(root: Step) -> None:
    """Raises if the shares of a `distribute` or a `shard` in `root` would overlap."""
    for step in root.walk():
        if isinstance(step, Distribute) and step.found:
            confirm_rank(step.found)
        if isinstance(step, Distribute | Shard) and step.shares > 1 and not step.agreed:
            try_out(step.input, step.describe(), other_programs=True)
            step.agreed.append(True)


def try_out(root: Step, cut: str, *, other_programs: bool = False) -> dict[str, Trial]:
    """Raises if two runs of `root` differ. Gives what each step gave, for other processes to compare."""
    trials = {}
    runs = [(step, run) for step in _doubtful(root) for run in _runs(step)]
    for number, (step, run) in enumerate(runs):
        first = _rows(_as_trial(run, False), _TRIAL_ELEMENTS, time.monotonic() + _TRIAL_SECONDS)
        second = _rows(_as_trial(run, other_programs), len(first), float("inf"))
        trials[name := f"{step.describe()}, step {number}"] = first
        compare({name: first}, {name: second}, cut)
    return trials


def compare(ours: dict[str, Trial], theirs: dict[str, Trial], cut: str) -> None:
    for name in ours.keys() & theirs.keys():
        if not _agree(*zip(*zip(ours[name], theirs[name], strict=False), strict=True)):
            raise FailedPreconditionError(
                f"{name.rpartition(',')[0]} gives other elements each time it runs, so the shares of {cut} would "
                "overlap and miss elements. Draw its random numbers from map(with_rng=True), or use shuffle"
            )


def _agree(first: Any = (), second: Any = ()) -> bool:
    """Parts may differ, as augmented images do, if another that varies shows the elements to be the same ones."""
    if [row[:1] for row in first] != [row[:1] for row in second]:
        return False
    own, other = (list(itertools.zip_longest(*(row[1:] for row in rows if row))) for rows in (first, second))
    return own == other or any(part == twin and len(set(part)) > 1 for part, twin in zip(own, other, strict=False))


def chooses(step: Step) -> bool:
    """Whether the user's code may decide which elements the step gives."""
    if isinstance(step, Generated):
        return not step.is_pure
    if isinstance(step, Bucket):
        return callable(step.length)
    return isinstance(step, Filter | Interleave | Unbatch | Pack | Windows)


def _doubtful(root: Step) -> Items[Step]:
    steps = root.walk()
    if root.consumes or any(file.is_pipe for step in steps for source in step.sources() for file in source.files):
        return
    by_chance = {step for step in steps if any(map(may_use_chance, step.functions()))}
    for step in filter(chooses, steps):
        if by_chance and not by_chance.isdisjoint(step.walk()):
            yield step
        if isinstance(step, Interleave) and step.first:
            yield from _doubtful(step.first)


def _as_trial(root: Step, other_program: bool) -> Step:
    """`root` without its caches. A function may have seeds that another program would draw anew, and offer to do so."""

    def edit(step: Step) -> Step:
        if other_program and isinstance(step, Call) and hasattr(step.function, "reseeded"):
            return replace(step, function=step.function.reseeded())
        return step.input if isinstance(step, Cache | DiskCache) else step

    return edited(root, edit)


class _Quiet(Iterator):
    def _report(self, entries: list[tuple[Any, ...]]) -> None:
        """The real pass tells of what it skips."""


def _runs(step: Step) -> list[Step]:
    """Steps that give a row of a `Trial` for each element. What Python has made has no identity but its place."""

    def row(*parts: Any) -> list[int]:
        identity, _ = _native.current_element() or (0, [])
        return [identity, *(zlib.crc32(pickle.dumps(part)) for part in nest.leaves(parts))]

    def opened(interleave: Interleave, *element: Any) -> list[int]:
        inner = list(interleave.inner(element).walk())
        names = [file.name for step in inner for source in step.sources() for file in source.files]
        return row(names, *(step.arrays for step in inner if isinstance(step, Slices)))

    whole = Map(row if isinstance(step, Generated | Unbatch) else lambda *_: row()).on(step)
    if not isinstance(step, Interleave):
        return [whole]
    return [Map(functools.partial(opened, step)).on(step.input), *[whole] * (step.first is None)]


def _rows(run: Step, most: int, deadline: float) -> Trial:
    """The first rows, and an empty one for their end."""
    rows: Trial = []
    # Whatever fails here fails again in the real pass, in its proper place.
    with contextlib.suppress(Exception), _Quiet(run) as elements:
        while len(rows) < most and rows[-1:] != [[]] and (not rows or time.monotonic() < deadline):
            rows.append(next(elements, []))
    return rows
