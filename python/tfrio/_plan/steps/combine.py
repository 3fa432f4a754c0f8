"""Steps that join or splice streams of elements: several datasets, a running number, or the rows of each batch."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import Any

from tfrio._base import nest
from tfrio._base.arguments import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Seed
from tfrio._base.arrays import ArraySpec, common_shape
from tfrio._base.dtypes import int64
from tfrio._plan.steps.base import Counter, Step, fact, given, name_of
from tfrio._plan.steps.padding import refuse_padding
from tfrio._plan.steps.reading import Reader
from tfrio._schema.columns import Column
from tfrio.errors import InvalidArgumentError


def _common_spec(first: Any, second: Any) -> Any:
    """What holds for the elements of both of two datasets."""
    if not isinstance(first, ArraySpec):
        nest.check_alike(first, [second])
        return nest.rebuild(first, {key: _common_spec(first[key], second[key]) for key in nest.keys(first)})
    if not isinstance(second, ArraySpec) or (first.dtype, first.kind) != (second.dtype, second.kind):
        raise TypeError(f"the datasets' elements differ in type: {first} and {second}")
    return first._replace(shape=common_shape(first.shape, second.shape))


class Concatenate(Step):
    """One dataset after another."""

    name = "concatenate"
    only_orders = True

    def size(self, sizes: list[int], counter: Counter) -> int:
        if INFINITE_CARDINALITY in sizes:
            return INFINITE_CARDINALITY
        return UNKNOWN_CARDINALITY if UNKNOWN_CARDINALITY in sizes else sum(sizes)

    @fact
    def spec(self) -> Any:
        specs = [step.spec for step in self.inputs]
        return None if any(spec is None for spec in specs) else functools.reduce(_common_spec, specs)

    @fact
    def columns(self) -> Mapping[Any, Column]:
        first, *others = (step.columns for step in self.inputs)
        return {
            key: column
            for key, column in first.items()
            if all(
                key in other and (other[key].kind, other[key].layout) == (column.kind, column.layout)
                for other in others
            )
        }


class Sample(Concatenate):
    """Each element from a dataset chosen at random."""

    name = "sample_from_datasets"

    weights: tuple[float, ...]
    seed: Seed
    reshuffle: bool
    stop_on_empty: bool

    def arguments(self) -> dict[str, Any]:
        flags = {"stop_on_empty_dataset": self.stop_on_empty, "rerandomize_each_iteration": self.reshuffle}
        return {"weights": list(self.weights), "seed": given(self.seed)} | flags

    def counted_inputs(self) -> Sequence[Step]:
        return [step for step, weight in zip(self.inputs, self.weights, strict=True) if weight]

    def size(self, sizes: list[int], counter: Counter) -> int:
        endless = all(size == INFINITE_CARDINALITY for size in sizes)
        return UNKNOWN_CARDINALITY if self.stop_on_empty and not endless else super().size(sizes, counter)

    def seeds(self) -> list[Seed]:
        return [self.seed]


def _keys(model: Any) -> list[Any]:
    """Those of the dicts in a structure, in order, since a state has the positions of the inputs in that order."""
    if model is None:
        return []
    own = list(model) if isinstance(model, Mapping) else []
    return own + [key for part in nest.keys(model) for key in _keys(model[part])]


class Zip(Step):
    """One element from each dataset, in the structure of `model`."""

    name = "zip"
    needs_values = True

    model: Any
    #: For each input, whether an element that it drops takes its partners along. The pass `skip_errors` sets this.
    paired: tuple[bool, ...] = ()

    def arguments(self) -> dict[str, Any]:
        return {"datasets": len(self.inputs), "keys": _keys(self.model) or None}

    def size(self, sizes: list[int], counter: Counter) -> int:
        return min((size for size in sizes if size != INFINITE_CARDINALITY), default=INFINITE_CARDINALITY)

    @fact
    def spec(self) -> Any:
        specs = [step.spec for step in self.inputs]
        return None if any(spec is None for spec in specs) else nest.pack(self.model, specs)

    @fact
    def columns(self) -> Mapping[Any, Column]:
        return {}


class Enumerate(Step):
    """Each element with its number."""

    name = "enumerate"
    needs_values = True

    start: int
    #: As for `Zip`.
    paired: tuple[bool, ...] = ()

    def arguments(self) -> dict[str, Any]:
        return {"start": self.start}

    @fact
    def spec(self) -> Any:
        return None if self.input.spec is None else (ArraySpec((), int64), self.input.spec)


class UnlikeError(InvalidArgumentError):
    """The datasets of an interleave cannot run under one plan. That is no fault of the data, so it is never skipped."""


class Interleave(Step):
    """The elements of the datasets that a function gives, `block` at a time from each of `cycle`."""

    name = "interleave"
    needs_values = True

    function: Callable[..., Any]
    cycle: int
    block: int
    #: The first inner dataset, if it reads records and finding it was cheap.
    first: Step | None = None
    #: Stands in for the seeds that the inner datasets do not give.
    seed: Seed = field(default_factory=lambda: Seed(None))

    # The passes note here what they must know of the later steps when they come to plan an inner dataset.
    is_paired: bool = False
    is_parsed: bool | None = None
    reader: Reader = field(default_factory=Reader)
    #: If the inner datasets are merged as records: the plan of the first, and the work that all leave for later.
    model: Step | None = None
    left_to_do: tuple[Any, ...] = ()

    def inner(self, element: Any) -> Step:
        dataset = nest.spread(self.function, element)
        if not isinstance(step := getattr(dataset, "_step", None), Step):
            raise TypeError(f"the function must return a tfrio.Dataset, not {type(dataset).__name__}")
        return step

    def arguments(self) -> dict[str, Any]:
        return {"function": name_of(self.function), "cycle_length": self.cycle, "block_length": self.block}

    def counted_inputs(self) -> Sequence[Step]:
        return ()

    def size(self, sizes: list[int], counter: Counter) -> int:
        return UNKNOWN_CARDINALITY

    def seeds(self) -> list[Seed]:
        return [self.seed]

    @fact
    def spec(self) -> Any:
        refuse_padding(self.input, "interleave, flat_map or group_by_window")
        return self.first and self.first.checked().spec

    @fact
    def columns(self) -> Mapping[Any, Column]:
        return self.first.columns if self.first else {}

    @fact
    def is_batched(self) -> bool:
        return self.first is not None and self.first.is_batched

    @fact
    def hides_shapes(self) -> bool:
        return self.first is not None and self.first.hides_shapes

    @fact
    def may_skip(self) -> bool:
        return self.input.may_skip or (self.first is not None and self.first.may_skip)

    @fact
    def marks_padding(self) -> bool:
        return self.model is not None and self.model.marks_padding

    @fact
    def is_stored(self) -> bool:
        return self.model is not None

    @fact
    def is_lazy(self) -> bool:
        return self.model is not None and self.model.is_lazy

    @fact
    def is_listed(self) -> bool:
        return self.model is not None and self.model.is_listed

    @fact
    def is_skipping(self) -> bool:
        return (self.model or self.input).is_skipping

    @fact
    def stays_with_consumer(self) -> bool:
        return self.model is None or self.model.stays_with_consumer or self.input.stays_with_consumer


def _subscripts(path: tuple[Any, ...]) -> str:
    return "".join(f"[{key!r}]" for key in path)


def row_spec(leaf: ArraySpec) -> ArraySpec:
    if leaf.shape == ():
        raise InvalidArgumentError("a scalar cannot be unbatched")
    shape = leaf.shape and leaf.shape[1:]
    flat = leaf.kind == "ragged" and None not in (shape or ())[1:]
    return ArraySpec(shape, leaf.dtype, "dense" if flat else leaf.kind)


class Unbatch(Step):
    """The rows of each element, `block` at a time from each of `cycle`."""

    name = "unbatch"
    needs_values = True

    cycle: int = field(default=1, kw_only=True)
    block: int = field(default=1, kw_only=True)
    #: Whether a `zip` follows, which could not tell how many rows a batch that fails would have had.
    is_paired: bool = field(default=False, kw_only=True)
    #: Whether it gives Python's values as runs of rows, for the batch after it. The pass `move_runs` sets this.
    in_runs: bool = field(default=False, kw_only=True)

    def arguments(self) -> dict[str, Any]:
        return {} if self.cycle == self.block == 1 else {"cycle_length": self.cycle, "block_length": self.block}

    def size(self, sizes: list[int], counter: Counter) -> int:
        size, spec = sizes[0], self.input.spec
        if size <= 0:
            return size
        leaves = [] if spec is None else nest.leaves(spec)
        rows = [leaf.shape[0] for leaf in leaves if leaf.shape and leaf.shape[0] is not None]
        return size * rows[0] if rows else UNKNOWN_CARDINALITY

    @fact
    def spec(self) -> Any:
        spec = self.input.spec
        if spec is None:
            return None
        for path, leaf in nest.with_paths(spec):
            if leaf.shape == () and path:
                raise InvalidArgumentError(f"a scalar cannot be unbatched, and element{_subscripts(path)} is one")
        return nest.map_leaves(row_spec, spec)

    @fact
    def columns(self) -> Mapping[Any, Column]:
        return {}

    @fact
    def is_batched(self) -> bool:
        return False
