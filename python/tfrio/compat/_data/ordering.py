"""Stages that choose and order elements without looking at them."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import tfrio
from tfrio.compat._core import context, dtypes
from tfrio.compat._core.graph import placeholder
from tfrio.compat._core.names import checking_flags
from tfrio.compat._core.tensor import SymbolicTensor
from tfrio.compat._data.base import INFINITE, UNKNOWN, DatasetBase
from tfrio.compat._data.flow import Flow, Scope
from tfrio.compat._data.native import Passes, drawn_seed, marked, padded_share, repeated, share_seeds
from tfrio.compat._structures import specs
from tfrio.errors import FailedPreconditionError, InvalidArgumentError

if TYPE_CHECKING:
    from tfrio.compat._data.dataset import Dataset


def require_positive(value: Any, what: str) -> None:
    if not isinstance(value, SymbolicTensor) and value < 1:
        raise InvalidArgumentError(f"{what} must be greater than zero, but is {value}")


def seed_for(seed: Any, scope: Scope, stream: context.Stream | None) -> int | None:
    """The seed of a native stage. `stream` was made with the stage, if it has no seed of its own."""
    if seed is not None:
        return context.Stream(scope.python(seed)).as_seed()
    return None if stream is None else stream.as_seed()


class OrderingStages(DatasetBase):
    """The methods of `Dataset` that choose and order."""

    @checking_flags
    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: bool | None = True, name: Any = None
    ) -> Dataset:
        if isinstance(buffer_size, SymbolicTensor) or buffer_size != UNKNOWN:
            require_positive(buffer_size, "buffer_size")
        again = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
        seeded = seed is not None or context.process.seed is not None
        # Datasets that are cut from one fixed order must all see that order, so it needs a seed in any case.
        stream = context.Stream() if seeded or not again else None
        drawn = (drawn_seed(stream.as_seed()),) if stream and not seeded else ()

        def stage(flow: Flow, scope: Scope) -> Flow:
            size, own = int(scope.python(buffer_size)), drawn[0] if drawn else seed_for(seed, scope, stream)
            return flow.reordered(lambda native: native.shuffle(size, own, again))

        return self.derive(stage, buffer_size, seed, passes=Passes(seeded, drawn))

    def repeat(self, count: Any = None, name: Any = None) -> Dataset:
        def times(scope: Scope) -> int:
            return -1 if count is None else int(scope.python(count))

        def total(elements: int, scope: Scope) -> int:
            if elements == 0 or times(scope) == 0:
                return 0
            if times(scope) < 0:
                return INFINITE
            return elements if elements < 0 else elements * times(scope)

        return self.derive(
            lambda flow, scope: flow.reordered(lambda native: repeated(native, times(scope))), count, count=total
        )

    def take(self, count: Any, name: Any = None) -> Dataset:
        def total(elements: int, scope: Scope) -> int:
            wanted = int(scope.python(count))
            if elements == UNKNOWN or wanted < 0:
                return elements
            return wanted if elements == INFINITE else min(elements, wanted)

        taken = self.derive(
            lambda flow, s: flow.reordered(lambda native: native.take(int(s.python(count)))), count, count=total
        )
        if self.is_share and isinstance(count, int) and count == 1:  # A look that one rank takes must leave it in step.
            taken.passes = [passes.fork() for passes in self.passes]
        return taken

    def skip(self, count: Any, name: Any = None) -> Dataset:
        def total(elements: int, scope: Scope) -> int:
            skipped = int(scope.python(count))
            if elements < 0:
                return elements
            return 0 if skipped < 0 else max(elements - skipped, 0)

        return self.derive(
            lambda flow, s: flow.reordered(lambda native: native.skip(int(s.python(count)))), count, count=total
        )

    def shard(self, num_shards: Any, index: Any, name: Any = None) -> Dataset:
        require_positive(num_shards, "num_shards")
        if isinstance(index, int) and isinstance(num_shards, int) and not 0 <= index < num_shards:
            raise InvalidArgumentError(f"index must be between 0 and {num_shards - 1}, but is {index}")

        def stage(flow: Flow, scope: Scope) -> Flow:
            return flow.reordered(lambda native: native.shard(scope.python(num_shards), scope.python(index)))

        def total(elements: int, scope: Scope) -> int:
            return elements if elements < 0 else len(range(scope.python(index), elements, scope.python(num_shards)))

        result = self.derive(stage, num_shards, index, count=total)
        which = tuple(None if isinstance(number, SymbolicTensor) else int(number) for number in (num_shards, index))
        if self.passes and which[0] != 1:
            share_seeds(self.passes)
            # Each shard counts its own passes, so that the shards of one process are of one epoch.
            result.passes = [each.of_shards.setdefault(which, Passes(each.seeded)) for each in self.passes]
            result.is_share = True
        return result

    def prefetch(self, buffer_size: Any, name: Any = None) -> Dataset:
        def stage(flow: Flow, scope: Scope) -> Flow:
            return replace(
                flow, prefetch=tfrio.AUTOTUNE if buffer_size is None else int(scope.python(buffer_size)) or None
            )

        return self.derive(stage, buffer_size)

    def cache(self, filename: Any = "", name: Any = None) -> Dataset:
        """See `tfrio.Dataset.cache`."""
        kept: list[Flow] = []
        is_inner = context.thread.trace is not None

        def plan(scope: Scope) -> Flow:
            # Every dataset built on this one shares the cache, unless a function makes it anew for each element.
            if self.needs or is_inner or not kept:
                kept[:] = [self.plan(scope).cached(scope.python(filename))]
            return kept[0].copied()

        return self._new(self.element_spec, plan, [self], [filename], count=self.count_elements)

    @checking_flags
    def ignore_errors(self, log_warning: bool = False, name: Any = None) -> Dataset:
        return self.derive(
            lambda flow, _: flow.settled().reordered(lambda native: native.ignore_errors()), count=lambda *_: UNKNOWN
        )

    def enumerate(self, start: Any = 0, name: Any = None) -> Dataset:
        def stage(flow: Flow, scope: Scope) -> Flow:
            flow, number = flow.settled(), placeholder(dtypes.int64, ())
            native = flow.native.enumerate(scope.python(start))
            return Flow(native, (number, flow.inputs), (number, flow.element), prefetch=flow.prefetch)

        return self.derive(stage, start, element_spec=(specs.TensorSpec((), dtypes.int64), self.element_spec))

    def distribute(
        self, rank: Any = None, world_size: Any = None, remainder: str = "drop", *, block_size: int = 1
    ) -> Dataset:
        """See `tfrio.Dataset.distribute`."""
        if not all(passes.seeded for passes in self.passes):
            raise FailedPreconditionError(
                "Ranks must agree on the order: seed every shuffle, or call tf.random.set_seed"
            )
        marks = specs.TensorSpec(None, dtypes.bool_)

        def stage(flow: Flow, _: Scope) -> Flow:
            if remainder != "pad":
                return flow.reordered(
                    lambda native: native.distribute(rank, world_size, remainder, block_size=block_size)
                )
            flow, mark = flow.settled(), marks.placeholder()
            native, inputs = padded_share(flow.native, flow.inputs, mark, rank, world_size, block_size)
            return Flow(native, inputs, marked(flow.element, mark), prefetch=flow.prefetch)

        result = self.derive(
            stage,
            element_spec=marked(self.element_spec, marks) if remainder == "pad" else None,
            count=lambda count, _: INFINITE if count == INFINITE else UNKNOWN,
        )
        # Passes that only some ranks made before this step must not count.
        result.passes, result.is_share, result.is_padded = [Passes()], True, remainder == "pad"
        return result
