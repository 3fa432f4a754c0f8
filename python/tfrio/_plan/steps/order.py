"""Steps that choose and order elements without looking at them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar, Self

import numpy as np

from tfrio._base import nest
from tfrio._base.arguments import ENDLESS, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Seed
from tfrio._base.arrays import ArraySpec
from tfrio._base.collate import as_arrays
from tfrio._base.dtypes import bool_
from tfrio._plan.ranks import Rank
from tfrio._plan.steps.base import Counter, Step, fact, given, size_of
from tfrio._plan.steps.padding import has_dict, marked
from tfrio._plan.steps.values import Parse
from tfrio._schema.schema import Schema


class Slice(Step):
    """Passes over `skip` elements, keeps `block` of every `period`, and ends after `take`."""

    only_orders = True
    #: Whether another slice of the same input must agree with it on which records count.
    counts: ClassVar[bool] = True

    skip: int = field(default=0, kw_only=True)
    block: int = field(default=1, kw_only=True)
    period: int = field(default=1, kw_only=True)
    take: int = field(default=ENDLESS, kw_only=True)

    def counted_inputs(self) -> Sequence[Step]:
        return self.inputs if self.take else ()

    def size(self, sizes: list[int], counter: Counter) -> int:
        size = sum(sizes)
        if size < 0:
            return self.take if size == INFINITE_CARDINALITY and self.take != ENDLESS else size
        periods, rest = divmod(max(size - self.skip, 0), self.period)
        return min(periods * self.block + min(rest, self.block), self.take)


class Take(Slice):
    name = "take"

    count: int

    def arguments(self) -> dict[str, Any]:
        return {"count": self.count}


class Skip(Take):
    name = "skip"


class Shard(Slice):
    """One of `period` shares."""

    name = "shard"

    #: Has an entry once a trial has found that the input gives every share's process the same.
    agreed: list[bool] = field(default_factory=list)

    def arguments(self) -> dict[str, Any]:
        return {"num_shards": self.period, "index": self.skip}

    @property
    def shares(self) -> int:
        return self.period


class WorkerShare(Slice):
    """The part of one of a loader's workers, such that taking from them in turn gives the whole in order."""

    name = "worker"
    counts = False

    def arguments(self) -> dict[str, Any]:
        return {"workers": self.period, "index": self.skip}

    def widened(self, times: int) -> Self:
        """The same share of the elements of batches of that size."""
        return replace(self, skip=self.skip * times, block=self.block * times, period=self.period * times)


class Counted(Slice):
    """Fails unless its input has `count` elements."""

    name = "assert_cardinality"

    count: int

    def arguments(self) -> dict[str, Any]:
        return {"count": None if self.count == ENDLESS else self.count}

    def counted_inputs(self) -> Sequence[Step]:
        return ()

    def size(self, sizes: list[int], counter: Counter) -> int:
        return INFINITE_CARDINALITY if self.count == ENDLESS else self.count


class Repeat(Step):
    """Several passes, each an epoch of its own."""

    name = "repeat"
    only_orders = True

    count: int
    #: How many empty passes in a row an endless one outlives, unless they are the first.
    patience: int = 0

    def arguments(self) -> dict[str, Any]:
        return {"count": None if self.count == ENDLESS else self.count}

    def counted_inputs(self) -> Sequence[Step]:
        return self.inputs if self.count else ()

    def size(self, sizes: list[int], counter: Counter) -> int:
        size = sum(sizes)
        if self.count == ENDLESS and size != 0:
            return INFINITE_CARDINALITY
        return size if size < 0 else size * self.count


class Shuffle(Step):
    """A shuffle buffer."""

    name = "shuffle"
    only_orders = True

    buffer_size: int
    seed: Seed
    reshuffle: bool

    def arguments(self) -> dict[str, Any]:
        size = "all" if self.buffer_size == ENDLESS else self.buffer_size
        return {"buffer_size": size, "seed": given(self.seed), "reshuffle_each_iteration": self.reshuffle}

    def seeds(self) -> list[Seed]:
        return [self.seed]


class Distribute(Step):
    """One rank's share."""

    name = "distribute"
    only_orders = True

    rank: int
    world_size: int
    remainder: str
    #: The rank and the size, if they were not given.
    found: Rank | None = None
    #: As for `Shard`.
    agreed: list[bool] = field(default_factory=list)
    #: Whether records must be dealt in turn, as the values that it was written after would be.
    in_turn: bool = False
    block: int = 1

    @property
    def shares(self) -> int:
        return self.world_size

    def arguments(self) -> dict[str, Any]:
        """A state may go to another rank, so it holds the rank apart."""
        return {"remainder": self.remainder, "block_size": self.block if self.block > 1 else None}

    def describe(self) -> str:
        runs = f", block_size={self.block}" * (self.block > 1)
        return f"distribute(rank={self.rank}, world_size={self.world_size}, remainder={self.remainder!r}{runs})"

    def marking(self) -> Callable[[Any], Any]:
        """A function that puts the mark on an element that comes paired with it."""
        # Records are marked when they are parsed, and plain values have no place for a mark.
        needs_mark = any(isinstance(step, Parse) for step in self.walk())

        def mark(pair: Any) -> Any:
            element, padding = pair
            if not needs_mark and not has_dict(element):
                return element
            # A batch may also hold scalars.
            shapes = [leaf.shape for leaf in nest.leaves(as_arrays(element)) if leaf.shape] if self.is_batched else []
            return marked(element, np.full(shapes[0][0], bool(padding)) if shapes else np.bool_(padding))

        return mark

    def size(self, sizes: list[int], counter: Counter) -> int:
        extra = {"drop": 0, "pad": self.world_size - 1, "uneven": self.world_size - 1 - self.rank}[self.remainder]
        return sizes[0] if sizes[0] < 0 else (sizes[0] + extra) // self.world_size

    @fact
    def spec(self) -> Any:
        spec = self.input.spec
        if self.remainder != "pad" or not has_dict(spec):
            return spec
        return marked(spec, ArraySpec((None,) * self.is_batched, bool_))

    @property
    def is_python(self) -> bool:
        return self.remainder == "pad" and not self.is_stored

    @fact
    def marks_padding(self) -> bool:
        return self.remainder == "pad" or self.input.marks_padding


class Prefetch(Step):
    """Runs Python's part of the pipeline on a thread of its own."""

    name = "prefetch"

    count: int

    def arguments(self) -> dict[str, Any]:
        return {"buffer_size": self.count}

    @property
    def is_one_to_one(self) -> bool:
        return True

    @fact
    def is_stored(self) -> bool:
        return self.input.is_stored


class IgnoreErrors(Step):
    """Makes the steps before it drop, and report, what fails."""

    name = "ignore_errors"
    only_orders = True

    #: The spec of a parse that was written before it and has been put off past it, without the kernels after it.
    covered: Schema | None = None

    def counted_inputs(self) -> Sequence[Step]:
        return ()

    def size(self, sizes: list[int], counter: Counter) -> int:
        endless = size_of(self.input, lambda _: UNKNOWN_CARDINALITY) == INFINITE_CARDINALITY
        return INFINITE_CARDINALITY if endless else UNKNOWN_CARDINALITY

    @fact
    def may_skip(self) -> bool:
        return True

    @fact
    def is_skipping(self) -> bool:
        return self.input.is_skipping and (self.covered is not None or self.input.may_skip or self.ignores_errors)


class Lowered(Step):
    """Ends the steps that the drop-in has made of traced functions. It does nothing itself.

    The padding mark is a tensor of the drop-in's from here on.
    """

    name = "traced"
    only_orders = True

    #: If this is the end of the dataset: the user's calls that the steps before it do not show as they were written.
    traced: tuple[dict[str, Any], ...] | None = None

    def arguments(self) -> dict[str, Any]:
        return {"calls": self.traced and list(self.traced)}

    @property
    def is_one_to_one(self) -> bool:
        return True

    @fact
    def marks_padding(self) -> bool:
        return False
