"""All that the drop-in uses of tfrio's datasets beyond their public methods."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import tfrio
from tfrio._base.arguments import AUTOTUNE, ENDLESS, Seed, integer, tunable
from tfrio._graph.graph import Graph
from tfrio._plan.steps import padding, values
from tfrio._plan.steps.base import name_of
from tfrio._plan.steps.batches import Batch, Windows
from tfrio._plan.steps.combine import Unbatch
from tfrio._plan.steps.order import Counted, Lowered, Shuffle
from tfrio._plan.steps.sources import Generated
from tfrio._read.dataset import DEFAULT_CYCLE_LENGTH
from tfrio._read.epochs import Epochs
from tfrio._read.iterator import Iterator as NativeIterator
from tfrio._schema.schema import PADDING_KEY
from tfrio.compat._data.callables import flat

Native = Any  # A `tfrio.Dataset`.
_PATIENCE, _MOST_KEYS = 100, 1024


@dataclass(eq=False)
class Passes:
    """Counts the passes over a random stage. Every dataset built on the stage shares it, as in TensorFlow."""

    seeded: bool = True
    #: Seeds that were drawn for a fixed order, and that all processes must share if the dataset is sharded.
    drawn: tuple[Seed, ...] = ()
    count: int = 0
    record: Epochs = field(default_factory=Epochs)
    of_shards: dict[Any, Passes] = field(default_factory=dict)

    def fork(self) -> Passes:
        """A copy whose passes are not counted here."""
        return replace(self, record=Epochs())


def drawn_seed(value: int) -> Seed:
    """A seed that the user did not choose."""
    return Seed(value)


def share_seeds(passes: Sequence[Passes]) -> None:
    """Has all processes use the same seeds for the fixed orders that they shard."""
    for number, seed in enumerate(seed for each in passes for seed in each.drawn):
        seed.fix(number, is_one_order=True)


class _Epochs(Epochs):
    """Moves on the random stages of a dataset."""

    def __init__(self, passes: list[Passes]) -> None:
        super().__init__(max((each.count for each in passes), default=0))
        self._passes = passes

    def move_to(self, epoch: int) -> None:
        for each in self._passes:
            each.count = epoch

    def count_repeat(self, epoch: int) -> int:
        return max((each.record.count_repeat(epoch) for each in self._passes), default=0)

    def is_first_pass(self) -> bool:
        return all([each.record.is_first_pass() for each in self._passes])  # noqa: C419 (each must take note)


class NativePass(NativeIterator):
    """A pass whose elements go through `present`. It is the next of `passes`, unless `epoch` says which."""

    def __init__(self, native: Native, present: Callable[[Any], Any], passes: list[Passes], epoch: int | None) -> None:
        self._present = present
        epochs = _Epochs(passes) if epoch is None else Epochs(epoch, pinned=True)
        super().__init__(native._step, epochs, native._prepare_pass())


def _call(kind: Any, function: Any, threads: int | None = None) -> Any:
    """One that draws has a seed, so that it follows the epoch."""
    is_compiled = isinstance(function, Graph)
    draws = function.uses("key") if is_compiled else function.stateful and kind is values.Map
    return kind(function, threads, Seed(0) if draws else None, is_compiled=is_compiled)


def mapped(native: Native, function: Any, threads: int | None) -> Native:
    return native._then(_call(values.Map, function, tunable("num_parallel_calls", threads)))


def selected(native: Native, function: Any, ends: bool) -> Native:
    """`filter`, or if the first element that fails `ends` the dataset, `take_while`."""
    return native._then(_call(values.TakeWhile if ends else values.Filter, function))


def bucketed(native: Native, length: Any, **options: Any) -> Native:
    step = native.bucket_by_sequence_length(length, **options)._step
    return native._then(replace(step, is_compiled=isinstance(length, Graph)))


def unbatched(native: Native, cycle: int | None, block: int) -> Native:
    """The rows of each element, in the order in which `interleave` would give them."""
    cycle, block = tunable("cycle_length", cycle) or AUTOTUNE, integer("block_length", block, 1)
    return native._then(Unbatch(cycle=DEFAULT_CYCLE_LENGTH if cycle == AUTOTUNE else cycle, block=block))


def grouped(
    keyed: Native, sizes: Callable[[Any], Any], reduce: Callable[[Any, Native], Native], is_pure: bool
) -> Native:
    """`group_by_window` of elements whose first part is their key. A pure `reduce` that only batches is asked once."""
    batches: dict[int, Batch] = {}

    def reduced(key: Any, items: list[Any]) -> Native:
        rows = tfrio.Dataset.range(len(items)).map(lambda at: flat(items[at][1:]))
        if key in batches:
            return rows._then(batches[key])
        step = (result := reduce(key, rows))._step.input
        if not is_pure or not isinstance(step, Batch) or step.input is not rows._step:
            return result
        if len(batches) < _MOST_KEYS:
            batches[key] = replace(step, inputs=())
        return rows._then(step)

    return keyed._then(Windows(lambda key, *_: key, lru_cache(_MOST_KEYS)(sizes))).flat_map(reduced)


def counted(native: Native, count: int) -> Native:
    return native._then(Counted(ENDLESS if count < 0 else count))


def repeated(native: Native, count: int) -> Native:
    """After a shuffle, TensorFlow goes on past a pass that happens to be empty."""
    step = native.repeat(count)._step
    return native._then(replace(step, patience=_PATIENCE * isinstance(step.input, Shuffle)))


def is_all_native(native: Native) -> bool:
    """Whether the last steps are a parse, and perhaps a function that calls no Python."""
    step = native._step
    if step.name in ("map", "filter") and step.is_compiled and not step.function.uses("call"):
        step = step.input
    return isinstance(step, values.Parse)


def from_own_generator(generator: Callable[..., Iterator[Any]], *inputs: Native, is_pure: bool = True) -> Native:
    """What `generator` yields from a pass over each input. Those follow the epoch of the whole."""
    return tfrio.Dataset(Generated(generator, is_pure).on(*(native._step for native in inputs)), *inputs)


def padded_share(native: Native, inputs: Any, mark: Any, rank: Any, world_size: Any, block: int) -> tuple[Native, Any]:
    """`distribute(remainder="pad")`, and the layout of its elements: `inputs`, with `mark` beside them."""
    share = native.map(_in_dict).distribute(rank, world_size, "pad", block_size=block)._then(Lowered())
    return share, {"parts": inputs if isinstance(inputs, tuple) else (inputs,), PADDING_KEY: mark}


def noted(step: str, *functions: Any, **arguments: Any) -> list[dict[str, Any]]:
    """What a saved state says of a call. It says nothing of one whose functions are the drop-in's private ones."""
    names = [name_of(function).rstrip("_") for function in functions if not _is_private(function)]
    return [] if functions and not names else [{"step": step, "functions": names} | arguments]


def _is_private(function: Any) -> bool:
    module, name = getattr(function, "__module__", None) or "", getattr(function, "__qualname__", "")
    return module.startswith("tfrio.") and "<locals>" in name


def ended(native: Native, calls: Sequence[dict[str, Any]]) -> Native:
    """Has a saved state name the user's calls in place of the steps that they were planned as."""
    return native._then(Lowered(tuple(calls)))


def _in_dict(*parts: Any) -> dict[str, Any]:
    return {"parts": parts}


def marked(element: Any, mark: Any) -> Any:
    """The user's element with the mark of padding in it."""
    return padding.marked(element, mark)


def keeping_marks(function: Callable[[Any], Any]) -> Callable[..., Any]:
    """Gives `function` its arguments as a tuple, and puts their mark back on its result unless it has read it."""
    call = padding.keeping_marks(function)
    return lambda *parts: call(parts)
