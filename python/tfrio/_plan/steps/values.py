"""Steps that make or change values: parsing, Python's functions, casting and stacking."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from tfrio._base import kernels, nest
from tfrio._base.arguments import AUTOTUNE, UNKNOWN_CARDINALITY, Seed
from tfrio._base.arrays import ArraySpec
from tfrio._base.batching import Batching
from tfrio._base.dtypes import DType, dtype_name, string
from tfrio._plan.steps.base import Counter, Demand, Flow, Op
from tfrio._plan.steps.padding import keeping_marks
from tfrio._schema.columns import Column, NotNativeError
from tfrio._schema.schema import Schema
from tfrio.errors import InvalidArgumentError

#: `num_parallel_calls` changes no result, and more threads than this would only exhaust the process.
_MOST_THREADS = 1024


class Parse(Op):
    """Records into dicts of arrays."""

    schema: Schema

    def lower(self, demand: Demand) -> Flow:
        schema = replace(self.schema, seed_values={name: demand.seed(seed) for name, seed in self.schema.seeds.items()})
        flow = self.input.lower(replace(demand, schema=schema))
        if flow.schema is not None:
            raise InvalidArgumentError("parse needs records, but the elements are parsed already")
        # Records are all batched alike, so padding them says nothing about their features.
        batching, padded = flow.batching and Batching(), flow.padded or self.marks_padding
        return replace(flow, schema=schema, batching=batching, skip=flow.skip or demand.skip, padded=padded)

    def describe(self) -> str:
        import zlib

        seeds = {name: seed.value for name, seed in self.schema.seeds.items() if seed.given}
        columns = sorted(
            repr((name, column.key, column.source, seeds.get(name))) for name, column in self.schema.columns.items()
        )
        return f"parse({len(columns)} features, {zlib.crc32(repr(columns).encode()):08x})"

    def size(self, counter: Counter) -> int:
        size = self.input.size(counter)
        return UNKNOWN_CARDINALITY if size > 0 and self.may_skip else size

    def spec(self) -> Any:
        records = self.input.spec()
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

    def columns(self) -> Mapping[Any, Column]:
        return {} if self.is_batched else self.schema.columns

    def keeps_places(self, skip: bool) -> bool:
        return skip or self.input.keeps_places(skip)

    @property
    def is_one_to_one(self) -> bool:
        return not self.may_skip


class Call(Op):
    """A function of the user's. With a `seed`, it also gets a generator that is its element's own.

    The drop-in's functions tell more of themselves: whether each call `consumes` an element of another iterator, and
    how they would run `reseeded` by another process.
    """

    function: Callable[..., Any]
    mode: Literal["map", "filter", "take_while"]
    threads: int | None = None
    seed: Seed | None = None

    def lower(self, demand: Demand) -> Flow:
        function, seed = self.function, self.seed and self.seed.value
        # Two such steps with one seed must not draw the same numbers.
        position = sum(isinstance(op, Call) and op.seed is not None for op in self.walk())

        def call(element: Any) -> Any:
            return function(*element) if type(element) is tuple else function(element)

        def call_with_rng(element: Any, identity: int) -> Any:
            return nest.spread(function, element, np.random.default_rng([seed or 0, position, identity]))

        threads = demand.threads if self.threads == AUTOTUNE else min(self.threads or 0, _MOST_THREADS)
        line = self.describe() + f" on {threads} threads" * bool(threads)
        chosen = call if seed is None else call_with_rng
        chosen = keeping_marks(chosen, self.is_batched) if self.mode == "map" and self.marks_padding else chosen
        flow = self.input.values(demand)
        return flow.call(demand, line, chosen, self.mode, keyed=seed is not None, skip=demand.skip, threads=threads)

    def describe(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        parallel = ", parallel" if self.threads else ""
        seed = f", seed={self.seed}" if self.seed else ""
        return f"{self.mode}({name}{parallel}{seed})"

    def size(self, counter: Counter) -> int:
        return self.input.size(counter) if self.mode == "map" else UNKNOWN_CARDINALITY

    def spec(self) -> Any:
        return None if self.mode == "map" else self.input.spec()

    def columns(self) -> Mapping[Any, Column]:
        return {} if self.mode == "map" else self.input.columns()

    def seeds(self) -> list[Seed]:
        return [self.seed] if self.seed else []

    @property
    def is_one_to_one(self) -> bool:
        return self.mode == "map" and not self.consumes

    @property
    def consumes(self) -> bool:
        return bool(getattr(self.function, "consumes", False)) or self.input.consumes

    def keeps_places(self, skip: bool) -> bool:
        return skip or self.input.keeps_places(skip)


class Reshaping(Op):
    """A step that the core does as it parses, where it can, and numpy does otherwise."""

    def _natively(self, schema: Schema) -> Schema:
        raise NotImplementedError

    def _apply(self, element: Any) -> Any:
        raise NotImplementedError

    def lower(self, demand: Demand) -> Flow:
        flow = self.input.lower(replace(demand, reshapings=(self._natively, *demand.reshapings)))
        with contextlib.suppress(NotNativeError):
            if schema := flow.final_schema():
                return flow.then(flow.plan, self.describe(), schema=replace(self._natively(schema), batching=None))
        return flow.values(demand).call(demand, self.describe(), lambda element: self._apply(element), skip=demand.skip)

    @property
    def is_one_to_one(self) -> bool:
        return not self.may_skip


def _cast_error(key: Any, reason: str) -> InvalidArgumentError:
    """`key` is `None` for a value that is in no dict."""
    return InvalidArgumentError(reason if key is None else f"feature {key!r}: {reason}", feature=key)


class Cast(Reshaping):
    """New types, by key or by present type. A key wins."""

    by_key: dict[Any, DType]
    by_dtype: dict[DType, DType]

    def _target(self, key: Any, dtype: DType) -> DType:
        target = self.by_key.get(key, self.by_dtype.get(dtype, dtype))
        if target != dtype and string in (target, dtype):
            raise _cast_error(key, f"cannot cast {dtype_name(dtype)} to {dtype_name(target)}")
        return target

    def _natively(self, schema: Schema) -> Schema:
        return schema.cast(self._target)

    def _each(self, structure: Any, change: Callable[[Any, Any], Any]) -> Any:
        seen = []

        def visit(key: Any, part: Any) -> Any:
            seen.append(key)
            if isinstance(part, Mapping):
                return {own: visit(own, value) for own, value in part.items()}
            if nest.is_tuple(part):
                return nest.tuple_like(part, [visit(key, value) for value in part])
            return change(key, part)

        changed = visit(None, structure)
        if unknown := [key for key in self.by_key if key not in seen]:
            raise InvalidArgumentError(f"cast names {unknown}, but the elements have the keys {seen[1:]}")
        return changed

    def _apply(self, element: Any) -> Any:
        return self._each(element, self._convert)

    def _convert(self, key: Any, leaf: Any) -> Any:
        return kernels.cast(leaf, self._target(key, ArraySpec.like(leaf).dtype), key)

    def describe(self) -> str:
        pairs = [*self.by_key.items(), *self.by_dtype.items()]
        return f"cast({', '.join(f'{what} to {dtype}' for what, dtype in pairs)})"

    def spec(self) -> Any:
        spec = self.input.spec()
        if spec is None:
            return None
        return self._each(spec, lambda key, leaf: leaf._replace(dtype=self._target(key, leaf.dtype)))


class Stack(Reshaping):
    """Each group of keys is replaced by one array that has their values side by side."""

    groups: dict[Any, tuple[Any, ...]]

    def _natively(self, schema: Schema) -> Schema:
        return schema.stacked(self.groups)

    def columns(self) -> Mapping[Any, Column]:
        gone = {*self.groups, *(key for keys in self.groups.values() for key in keys)}
        return {key: column for key, column in self.input.columns().items() if key not in gone}

    def _each(self, structure: Any, join: Callable[[list[Any]], Any]) -> Any:
        if not isinstance(structure, Mapping):
            raise InvalidArgumentError("stack needs elements that are dicts")
        members = {key for keys in self.groups.values() for key in keys}
        if unknown := [key for key in members if key not in structure]:
            raise InvalidArgumentError(f"stack names {unknown}, but the elements have the keys {list(structure)}")
        kept = {key: value for key, value in structure.items() if key not in members}
        for name, keys in self.groups.items():
            parts = {
                key: structure[key] if isinstance(structure[key], ArraySpec) else ArraySpec.like(structure[key])
                for key in keys
            }
            if name in kept:
                raise InvalidArgumentError(f"stack would add {name!r}, but the elements have that key already")
            if odd := [key for key, part in parts.items() if part.kind != "dense" or part.dtype == string]:
                raise InvalidArgumentError(f"only dense arrays of numbers can be stacked, not {odd}")
            if len(dtypes := {str(part.dtype) for part in parts.values()}) > 1:
                raise InvalidArgumentError(
                    f"the parts of {name!r} have the types {sorted(dtypes)}; cast them to one first"
                )
            kept[name] = join([structure[key] for key in keys])
        return kept

    def _apply(self, element: Any) -> Any:
        return self._each(element, lambda parts: kernels.side_by_side(parts, int(self.is_batched)))

    def describe(self) -> str:
        return f"stack({', '.join(f'{len(keys)} as {name}' for name, keys in self.groups.items())})"

    def spec(self) -> Any:
        def join(parts: list[Any]) -> ArraySpec:
            lead = int(self.is_batched)
            shapes: list[Any] = [(None, None) if part.shape is None else part.shape for part in parts]
            known = all(None not in shape[lead:] for shape in shapes)
            width = sum(math.prod(shape[lead:]) for shape in shapes) if known else None
            return ArraySpec((*shapes[0][:lead], width), parts[0].dtype)

        spec = self.input.spec()
        return None if spec is None else self._each(spec, join)
