"""One pass over a dataset, and its state."""

from __future__ import annotations

import json
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from tfrio import _native
from tfrio._base import nest
from tfrio._base.arguments import Seed
from tfrio._plan.steps.base import Demand, Flow, Op
from tfrio._plan.steps.batches import Batch
from tfrio._plan.steps.combine import Enumerate, Interleave
from tfrio._plan.steps.order import Distribute, Repeat, Shard, Slice
from tfrio._plan.steps.sources import Generated, Permuted, Slices
from tfrio._read.epochs import Epochs
from tfrio._storage.file_set import default_threads
from tfrio._storage.urls import split_name
from tfrio.errors import FailedPreconditionError, InvalidArgumentError, SkippedDataWarning

STATE_VERSION = 1
_STATE_FORM: dict[str, type] = {
    "version": Integral,
    "pipeline": Sequence,
    "files": str,
    "epoch": Integral,
    "seeds": Sequence,
    "ranks": Sequence,
    "position": str,
}
_NO_STATE = "this is not a state that `state_dict` gave"
_MOST_WARNINGS = 100
#: A pass of this many elements is training and no look, and that many such passes may have one order.
_LONG_PASS, _MOST_REPEATS = 16, 2


class Skipped(NamedTuple):
    """Something that was passed over. `length` is `None` where the rest of a compressed or missing file was lost."""

    path: str | None
    offset: int | None
    length: int | None
    reason: str
    record: int | None
    feature: str | None


def lower(op: Op, seeds: Mapping[Seed, int], keep: list[Any] | None) -> tuple[Flow, int]:
    """The whole plan, and the number of threads to run it on."""
    asked = [source.threads for step in op.walk() for source in step.sources() if source.threads]
    demand = Demand(max(asked) if asked else default_threads(), lambda seed: seeds.get(seed, seed.value), keep)
    return op.values(demand), demand.threads


class Iterator(_native.Iterator):
    """What `iter(dataset)` gives. Threads may share it. Any error but an interruption ends it.

    Attributes:
        skipped: What has been passed over so far, under `on_error="skip"` or `ignore_errors()`.
        epoch: The epoch of this pass.
    """

    def __init__(self, op: Op, epochs: Epochs | None = None, length: int | None = None) -> None:
        """Under `distribute`, `length` elements make a whole pass on any rank."""
        self.skipped: list[Skipped] = []
        self._op = op
        self._epochs = epochs or Epochs()
        self._dealers = [step for step in op.walk() if isinstance(step, Distribute)]
        self._files: str | None = None
        # The processes that share a dataset must agree on the epoch, so a look that only one takes must not move it.
        if self._dealers:
            self._counts_at = length and length - length // 10  # a loader may drop a last, short batch
        else:
            self._counts_at = 2 if is_sharded_at_random(op) and self._epochs.is_first_pass() else 0
        restored = self._epochs.restored
        for seed in (seeds := [seed for step in op.walk() for seed in step.seeds()]):
            seed.value = seed.value if seed.given or seed.is_fixed else restored.get(seed.name, seed.value)
        self._begin(op, self._epochs.value, {seed: seed.value for seed in seeds}, None)

    def _begin(self, op: Op, epoch: int, seeds: dict[Seed, int], position: str | None) -> None:
        keep: list[Any] = []
        flow, threads = lower(op, seeds, keep)
        if flow.calls_python:
            # Whichever thread imports it first counts as the main one, and that must not be one of the core's.
            import threading  # noqa: F401
        # Nobody resumes just to take a look.
        counts_at = self._counts_at if position is None else 0
        varies = any(step.follows_epoch for step in op.walk() if not isinstance(step, Interleave))
        may_repeat = (counts_at is None or counts_at > _LONG_PASS) and varies and not self._epochs.pinned
        self._start(flow.plan, epoch, threads, position, _LONG_PASS if may_repeat else counts_at or None)
        self.epoch, self._seeds, self._keep = epoch, seeds, keep
        self._epochs.move_to(epoch + 1 if counts_at == 0 else epoch)
        self._has_counted = counts_at == 0

    def _reach(self, number: int) -> int | None:
        """The core calls this before it delivers the element of that number, and again at the number returned."""
        if number == self._counts_at:
            self._finish()
            return None
        if self._epochs.count_repeat(self.epoch) > _MOST_REPEATS:
            self.close()
            raise FailedPreconditionError(
                f"epoch {self.epoch} has begun {_MOST_REPEATS + 1} times in the same order, since under distribute "
                "only a whole pass moves it on. Call dataset.set_epoch(n) before each pass, or end the pass with take"
            )
        return self._counts_at

    def _finish(self) -> None:
        if not self._has_counted:
            self._epochs.move_to(self.epoch + 1)
            self._has_counted = True

    def _report(self, entries: list[tuple[Any, ...]]) -> None:
        first = len(self.skipped)
        self.skipped += [Skipped(*entry[:-1]) for entry in entries]
        for number, (*_, message) in enumerate(entries, first + 1):
            if number <= _MOST_WARNINGS:
                more = "; further skips are only listed in the iterator's `skipped`" * (number == _MOST_WARNINGS)
                try:
                    warnings.warn(f"skipped {message}{more}", SkippedDataWarning, stacklevel=2)
                except SkippedDataWarning:
                    self.close()  # it takes an element's place, so going on would lose that one
                    raise

    #: The next element, as TensorFlow's numpy iterator spells it.
    next = _native.Iterator.__next__

    def drain(self) -> int:
        """Runs the rest of the pass without handing over its elements, and tells how many there were."""
        count = self._count()
        self._finish()
        return count

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _identity(self) -> dict[str, Any]:
        """What a state must agree with."""
        import hashlib

        steps = list(self._op.walk())
        files = [file for step in steps for source in step.sources() for file in source.files]
        if pipes := [file.name for file in files if file.is_pipe]:
            raise FailedPreconditionError(f"{pipes[0]}: a pipe cannot be read again, so it has no state", pipes[0])
        if any(isinstance(step, Generated) for step in steps):
            raise FailedPreconditionError("a generator cannot be resumed, so it has no state")
        if self._op.consumes:
            raise FailedPreconditionError("a function that reads another iterator cannot be resumed; use zip")
        if self._files is None:
            digest = hashlib.sha256(b"".join(hashlib.sha256(file.fingerprint()).digest() for file in files))
            digest.update(b"\0".join(_listed_names(self._op)))
            self._files = f"{len(files)} files, {digest.hexdigest()[:32]}"
        return {"version": STATE_VERSION, "pipeline": [step.describe() for step in steps], "files": self._files}

    def state_dict(self) -> dict[str, Any]:
        """Where the pass stands after the last element delivered, as plain JSON values."""
        return self._identity() | {
            "epoch": self.epoch,
            "seeds": list(self._seeds.values()),
            "ranks": [[step.rank, step.world_size] for step in self._dealers],
            "position": self._save(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continues with the element after the one at which `state` was taken."""
        own = self._identity()
        _check_form(state)
        if list(map(_without_detail, state["pipeline"])) != list(map(_without_detail, own["pipeline"])):
            theirs, ours = ".".join(state["pipeline"]), ".".join(own["pipeline"])
            raise InvalidArgumentError(f"the state is of another pipeline: {theirs}, not {ours}")
        if state["files"] != own["files"]:
            raise InvalidArgumentError(
                f"the state is of other files, or they have changed: {state['files']}, not {own['files']}"
            )
        if len(state["seeds"]) != len(self._seeds):
            raise InvalidArgumentError(_NO_STATE)
        seeds, position = dict(zip(self._seeds, state["seeds"], strict=True)), state["position"]
        ranks, before = [list(pair) for pair in state["ranks"]], {seed: seed.value for seed in seeds}
        try:
            self._take_seeds(seeds)
            self._resume(state["epoch"], seeds, position, ranks)
        except BaseException:
            self._take_seeds(before)
            raise

    def _take_seeds(self, seeds: dict[Seed, int]) -> None:
        """Later passes must have them too, or a split that they made would be drawn anew."""
        chance = {seed: value for seed, value in seeds.items() if not seed.given and not seed.is_fixed}
        for seed, value in chance.items():
            seed.value = value
        self._epochs.restored = self._epochs.restored | {seed.name: value for seed, value in chance.items()}

    def _resume(self, epoch: int, seeds: dict[Seed, int], position: str, ranks: list[list[int]]) -> None:
        if ranks != [[step.rank, step.world_size] for step in self._dealers]:
            # Restoring as the rank that saved it turns "so many batches since" into a place in the permutation.
            # Each round settles one more of the stages that run ahead.
            saved_by, before = _as_rank(self._op, ranks), None
            with Iterator(self._op) as saver:
                while position != before:
                    saver._begin(saved_by, epoch, seeds, position)
                    before, position = position, saver._save() or ""
        self._begin(self._op, epoch, seeds, position)


def is_random(op: Op) -> bool:
    """Whether one epoch differs from the next, as far as can be seen from outside an interleave."""
    return any(step.seeds() for step in op.walk() if not isinstance(step, Interleave))


def is_sharded_at_random(op: Op) -> bool:
    shards = (step for step in op.walk() if isinstance(step, Shard) and step.shares > 1)
    return any(step.seeds() for shard in shards for step in shard.walk())


def _listed_names(op: Op) -> list[bytes]:
    """The strings that `from_tensor_slices` feeds to an `interleave`, less any folder, since files may move."""
    feeding = (step for opener in op.walk() if isinstance(opener, Interleave) for step in opener.input.walk())
    lists = (step for step in feeding if isinstance(step, Slices) and not step.sources())
    leaves = (leaf for step in lists for leaf in nest.leaves(step.arrays))
    names = (name for leaf in leaves if isinstance(leaf, np.ndarray) and leaf.dtype == object for name in leaf.flat)
    return [os.fsencode(split_name(os.fsdecode(name))[1]) for name in names if isinstance(name, bytes)]


def _without_detail(step: str) -> str:
    """A version 1 state names the ops of a drop-in function. These are named otherwise, or not at all, in some."""

    def ops(match: re.Match[str]) -> str:
        return str(sorted(set(match[1].replace("dot", "matmul").split(", ")) - {"cast", "reduce_max"}))

    return re.sub(r"numpy\[(.*?)\]", ops, step)


def _check_form(state: Any) -> None:
    if not isinstance(state, Mapping):
        raise InvalidArgumentError(_NO_STATE)
    if state.get("version", STATE_VERSION) != STATE_VERSION:
        raise InvalidArgumentError(f"the state has version {state['version']}, and this tfrio reads {STATE_VERSION}")
    if not all(isinstance(state.get(key), kind) for key, kind in _STATE_FORM.items()):
        raise InvalidArgumentError(_NO_STATE)


def _keeps_step(op: Op) -> bool:
    """Whether, after equally many elements, the step has used equally many on every rank and holds none."""
    if isinstance(op, Slice):
        return op.skip == 0 and op.block == op.period
    return op.is_one_to_one or isinstance(op, Batch | Enumerate | Repeat)


def _as_rank(op: Op, ranks: list[list[int]]) -> Op:
    """The pipeline of another rank, if every rank's state tells where all of them stand."""
    if isinstance(op, Distribute) and len(ranks) == 1:
        rank, world_size = ranks[0]
        permuted = any(isinstance(step, Permuted) for step in op.walk())
        if permuted or world_size == op.world_size:
            return replace(op, rank=rank, world_size=world_size)
    elif _keeps_step(op) and not op.may_skip:
        return op.on(_as_rank(op.input, ranks))
    raise InvalidArgumentError(
        f"the state is of (rank, world_size) {json.dumps(ranks)}. The number of ranks can change only after "
        f"global_shuffle, and a state suits another rank only if no later step shuffles, filters, skips or buckets"
    )
