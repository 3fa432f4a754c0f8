"""Steps that make values: parsing, and the user's functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from tfrio._base import nest
from tfrio._base.arguments import UNKNOWN_CARDINALITY, Seed
from tfrio._base.arrays import MAX_BATCH_BYTES, ArraySpec
from tfrio._base.batching import Batching
from tfrio._base.dtypes import string
from tfrio._plan.steps.base import Counter, Step, fact, given, name_of
from tfrio._plan.steps.padding import has_dict, keeping_marks
from tfrio._schema.columns import Column
from tfrio._schema.schema import Schema
from tfrio.errors import InvalidArgumentError


class Pending(Step):
    """Makes values of records, which the pass `defer_parse` may put off."""

    #: How to put the elements together, if they are lists.
    batching: Batching | None = field(default=None, kw_only=True)
    #: Whether the records before a fault make no batch.
    whole_batches: bool = field(default=False, kw_only=True)


class Collect(Pending):
    """Makes an array of each list of records."""

    name = "collect"

    def describe(self) -> str:
        return "gather the records of each batch"

    @property
    def is_python(self) -> bool:
        return True


class Parse(Pending):
    """Records into dicts of arrays."""

    name = "parse"

    schema: Schema
    #: The feature specs that were given, and those of the feature lists.
    features: tuple[Mapping[Any, Any], Mapping[Any, Any]] = ({}, {})
    #: The casts and stacks that the pass `fuse_kernels` has put into the schema.
    kernels: tuple[Any, ...] = ()

    def arguments(self) -> dict[str, Any]:
        return {"features": self.features[0], "sequence_features": self.features[1] or None}

    def describe(self) -> str:
        return f"parse({len(self.schema.columns)} feature{'s' * (len(self.schema.columns) != 1)})"

    def final_schema(self) -> Schema:
        return replace(self.schema, batching=self.batching, mark_padding=self.marks_padding)

    def size(self, sizes: list[int], counter: Counter) -> int:
        return UNKNOWN_CARDINALITY if sizes[0] > 0 and self.may_skip else sizes[0]

    @fact
    def spec(self) -> Any:
        records = self.input.spec
        if records is None:
            return None
        if not isinstance(records, ArraySpec) or records.dtype != string:
            raise InvalidArgumentError(f"parse needs records, but the elements are {records}")
        results, batch = replace(self.schema, mark_padding=self.marks_padding).results(), records.shape
        if batch and len(batch) > 1:
            raise InvalidArgumentError(f"parse needs records or flat batches of them, not the shape {batch}")
        if not batch:
            return results

        def batched(name: Any, spec: ArraySpec) -> ArraySpec:
            ragged = name in self.schema.columns and "ragged" in self.schema.columns[name].layout
            shape = None if spec.shape is None else (*batch, *spec.shape)
            return ArraySpec(shape, spec.dtype, "ragged" if ragged else spec.kind)

        return {name: batched(name, spec) for name, spec in results.items()}

    def seeds(self) -> list[Seed]:
        return list(self.schema.seeds.values())

    @fact
    def columns(self) -> Mapping[Any, Column]:
        return {} if self.is_batched else self.schema.columns

    @property
    def is_one_to_one(self) -> bool:
        return not self.may_skip

    @fact
    def is_skipping(self) -> bool:
        return self.ignores_errors or self.input.is_skipping

    @property
    def is_python(self) -> bool:
        return not self.input.is_stored


def limit_for(step: Step) -> int:
    """The most bytes that an array may take, by the parses up to a written step."""
    limits = (each.schema.max_batch_bytes for each in step.walk() if isinstance(each, Parse))
    return max(limits, default=MAX_BATCH_BYTES)


def split_pending(step: Step) -> tuple[Pending | None, Step]:
    """The work that could still be put off, if any, and the step before it."""
    return (step, step.input) if isinstance(step, Pending) else (None, step)


def still_to_do(step: Step) -> tuple[Any, ...]:
    """Datasets that agree in this can be joined before that work is done."""
    pending, below = split_pending(step)
    if isinstance(pending, Parse):
        return below.is_stored, step.is_skipping, pending.whole_batches, pending.final_schema().describe()
    how = pending and pending.batching
    return below.is_stored, step.is_skipping, pending is not None and pending.whole_batches, how and how.mode


class Call(Step):
    """A function of the user's. With a `seed`, it also gets a generator that is its element's own.

    The drop-in's functions tell more of themselves: whether each call `consumes` an element of another iterator, and
    how they would run `reseeded` by another process.
    """

    needs_values = True

    function: Callable[..., Any]
    threads: int | None = None
    seed: Seed | None = None

    def arguments(self) -> dict[str, Any]:
        return {"function": name_of(self.function), "seed": given(self.seed)}

    def describe(self) -> str:
        return f"{self.name}({name_of(self.function)}{', on threads' * bool(self.threads)})"

    def caller(self) -> Callable[..., Any]:
        """A function of an element and, if there is a seed, its identity."""
        function, seed = self.function, self.seed
        if seed is None or self.is_compiled:
            return lambda element, *_: function(*element) if type(element) is tuple else function(element)
        # Two such steps with one seed must not draw the same numbers.
        key = [seed.value, sum(isinstance(step, Call) and step.seed is not None for step in self.walk())]
        return lambda element, identity: nest.spread(function, element, np.random.default_rng([*key, identity]))

    @property
    def marks_its_result(self) -> bool:
        """Whether Python must put the marks of padding on what the function gives."""
        return False

    def seeds(self) -> list[Seed]:
        return [self.seed] if self.seed else []

    @fact
    def consumes(self) -> bool:
        return bool(getattr(self.function, "consumes", False)) or self.input.consumes


class Map(Call):
    name = "map"

    def caller(self) -> Callable[..., Any]:
        return keeping_marks(super().caller(), self.is_batched) if self.marks_its_result else super().caller()

    @property
    def marks_its_result(self) -> bool:
        """A graph keeps the marks itself, if its element has a place for them."""
        return self.marks_padding and not (self.is_compiled and has_dict(self.function.element))  # type: ignore[attr-defined]

    @property
    def is_one_to_one(self) -> bool:
        return not self.consumes

    @fact
    def spec(self) -> Any:
        return self.function.spec if self.is_compiled and not self.marks_its_result else None  # type: ignore[attr-defined]

    @fact
    def hides_shapes(self) -> bool:
        return True

    @fact
    def columns(self) -> Mapping[Any, Column]:
        return {}


class Filter(Call):
    name = "filter"

    def counted_inputs(self) -> Sequence[Step]:
        return ()

    def size(self, sizes: list[int], counter: Counter) -> int:
        return UNKNOWN_CARDINALITY

    @fact
    def is_stored(self) -> bool:
        return self.input.is_stored


class TakeWhile(Filter):
    name = "take_while"
