"""One pass over a dataset, and its state."""

from __future__ import annotations

import copy
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tfrio import _native
from tfrio._base.arguments import Seed
from tfrio._plan import states
from tfrio._plan.lowering import Lowering
from tfrio._plan.planner import Planner
from tfrio._plan.running import Run
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.combine import Interleave
from tfrio._plan.steps.order import Distribute, Shard
from tfrio._read.epochs import Epochs
from tfrio.errors import FailedPreconditionError

if TYPE_CHECKING:
    from tfrio._read.stats import Stats

#: A pass of this many elements is training and no look, and that many such passes may have one order.
_LONG_PASS, _MOST_REPEATS = 16, 2


class Iterator(Run):
    """One pass over a dataset, which `iter(dataset)` returns.

    Threads may share it. Any error but an interruption ends it. Leaving a `with` block closes it. `iterator.next()` is
    the same as `next(iterator)`.

    Attributes:
        skipped (list[Skipped]): What has been passed over so far, under `on_error="skip"` or `ignore_errors()`.
        epoch (int): The epoch of this pass.
    """

    _planner = Planner()

    def __init__(self, step: Step, epochs: Epochs | None = None, length: int | None = None) -> None:
        """Under `distribute`, `length` elements make a whole pass on any rank."""
        super().__init__()
        self._step, self._epochs = step, epochs or Epochs()
        self._identity: dict[str, Any] | None = None
        # The processes that share a dataset must agree on the epoch, so a look that only one takes must not move it.
        if is_distributed(step):
            self._counts_at = length and length - length // 10  # a loader may drop a last, short batch
        else:
            self._counts_at = 2 if is_sharded_at_random(step) and self._epochs.is_first_pass() else 0
        restored, seeds = self._epochs.restored, states.left_to_chance(step)
        for seed in seeds:
            seed.value = seed.value if seed.is_fixed else restored.get(seed.name, seed.value)
        self._begin(step, self._epochs.value, {seed: seed.value for seed in seeds}, None)

    def _begin(self, step: Step, epoch: int, seeds: dict[Seed, int], position: str | None) -> None:
        lowering = Lowering(step, seeds, self._planner, self.skipped)
        if lowering.steps.calls_python:
            # Whichever thread imports it first counts as the main one, and that must not be one of the core's.
            import threading  # noqa: F401
        # Nobody resumes just to take a look.
        counts_at = self._counts_at if position is None else 0
        may_repeat = (counts_at is None or counts_at > _LONG_PASS) and _follows_epoch(step) and not self._epochs.pinned
        milestone = _LONG_PASS if may_repeat else counts_at or None
        self._start(lowering.plan, epoch, (lowering.threads, self._planner.group_bytes), position, milestone, 0)
        self.epoch, self._seeds, self._lowering, self._began = epoch, seeds, lowering, time.perf_counter()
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

    #: The next element, as TensorFlow's numpy iterator spells it.
    next = _native.Iterator.__next__

    def drain(self) -> int:
        """Runs the rest of the pass without handing over its elements, and returns their number."""
        count = self._count()
        self._finish()
        return count

    def stats(self) -> Stats:
        """Returns a `Stats` of each stage's work so far and of the time spent waiting. It prints as a table."""
        from tfrio._read.stats import Stats, stages_of

        (readings, ordering, waited), lowering = self._stats(), self._lowering
        stages = stages_of(readings, lowering.by_address)
        return Stats(stages, time.perf_counter() - self._began, waited, ordering, lowering.threads)

    def _what_it_is_of(self) -> dict[str, Any]:
        self._identity = self._identity or states.identity(self._step)
        return self._identity

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last element that was delivered, as a dict of plain JSON values.

        The state holds positions and never data. Buffered elements are computed again on resuming, so functions must be
        pure. Pipes and `from_generator` have no state.
        """
        own: dict[str, Any] = {
            "epoch": self.epoch,
            "seeds": list(self._seeds.values()),
            "ranks": states.ranks_of(self._step),
        }
        if own["ranks"] and not self._planner.indexes_compressed:
            own["compressed_in_turn"] = True
        return copy.deepcopy(self._what_it_is_of()) | own | {"position": self._save()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Continues with the element after the one at which a state was taken.

        It also restores the epoch, and the seeds that were left to chance. The process, the number of threads and the
        place of the files may differ. A state is refused if the steps, their arguments or the files do. A file is
        recognised by its size and its first and last 64 bytes, and a function by its name alone.

        Args:
            state: What `state_dict` returned.
        """
        if isinstance(state, Mapping) and state.get("version") == 1:
            from tfrio._plan.version1 import upgraded

            state = self._what_it_is_of() | upgraded(state, self._step) | {"compressed_in_turn": True}
        states.check(state, self._what_it_is_of(), len(self._seeds))
        seeds, before = dict(zip(self._seeds, state["seeds"], strict=True)), {seed: seed.value for seed in self._seeds}
        planner = self._planner
        try:
            self._planner = planner._replace(indexes_compressed=not state.get("compressed_in_turn"))
            self._take_seeds(seeds)
            self._begin(self._step, state["epoch"], seeds, self._own_position(state, seeds))
        except BaseException:
            self._planner = planner
            self._take_seeds(before)
            raise

    def _take_seeds(self, seeds: dict[Seed, int]) -> None:
        """Later passes must have them too, or a split that they made would be drawn anew."""
        chance = {seed: value for seed, value in seeds.items() if not seed.is_fixed}
        for seed, value in chance.items():
            seed.value = value
        self._epochs.restored = self._epochs.restored | {seed.name: value for seed, value in chance.items()}

    def _own_position(self, state: Mapping[str, Any], seeds: dict[Seed, int]) -> str:
        """The state's position, in a form that suits this rank."""
        position, before, ranks = str(state["position"]), None, [list(pair) for pair in state["ranks"]]
        if ranks == states.ranks_of(self._step):
            return position
        # Restoring as the rank that saved it turns "so many batches since" into a place in the permutation.
        # Each round settles one more of the stages that run ahead.
        with Iterator(saved_by := states.as_rank(self._step, ranks)) as saver:
            saver._planner = self._planner
            while position != before:
                saver._begin(saved_by, state["epoch"], seeds, position)
                before, position = position, saver._save() or ""
        states.check_between_elements(position, ranks[0][1] == states.ranks_of(self._step)[0][1])
        return position


def is_distributed(root: Step) -> bool:
    return any(isinstance(step, Distribute) for step in root.walk())


def is_sharded_at_random(root: Step) -> bool:
    shards = (step for step in root.walk() if isinstance(step, Shard) and step.shares > 1)
    return any(step.seeds() for shard in shards for step in shard.walk())


def _follows_epoch(root: Step) -> bool:
    """Whether one epoch differs from the next, as far as can be seen from outside an interleave."""
    return any(step.follows_epoch for step in root.walk() if not isinstance(step, Interleave))
