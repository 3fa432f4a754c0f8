"""Steps that put elements together. The core groups them, and pads parsed records as it parses."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfrio import _nest
from tfrio._arguments import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, integer
from tfrio._arrays import ArraySpec, is_fixed
from tfrio._batching import Batching, report_name
from tfrio._collate import collate
from tfrio._dtypes import int64
from tfrio._ops.base import Counter, Demand, Flow, Op, python_parser
from tfrio._parse.columns import NotNativeError
from tfrio.errors import InvalidArgumentError


def _batched_spec(spec: Any, how: Batching, rows: int | None) -> Any:
    """Also checks the options against the elements."""
    if isinstance(spec, ArraySpec):
        shape, kind = spec.shape, spec.kind
        if how.mode == "pad":
            sizes = how.sizes(None if shape is None else len(shape))
            shape = (
                tuple(own if size is None else size for size, own in zip(sizes, shape or sizes, strict=True))
                if sizes
                else shape
            )
            kind = "sparse" if kind == "sparse" and None not in (spec.shape or [None]) else "dense"
        elif kind == "dense" and how.mode == "ragged" and not is_fixed(spec):
            kind = "ragged"
        return ArraySpec(None if shape is None else (rows, *shape), spec.dtype, kind)
    how.check_parts(spec)
    parts = {
        key: _batched_spec(spec[key], how.part(key), rows)
        for key in (spec if isinstance(spec, dict) else range(len(spec)))
    }
    return parts if isinstance(spec, dict) else _nest.tuple_like(spec, list(parts.values()))


@dataclass(frozen=True, eq=False, repr=False)
class Grouping(Op):
    """What `batch` and bucketing share."""

    how: Batching
    drop_remainder: bool

    def _deferred(self, flow: Flow) -> Flow | None:
        """The flow, if the core can fill its batches."""
        if flow.batching is not None or not (flow.native or flow.schema):
            return None
        with contextlib.suppress(NotNativeError):
            if flow.schema:
                replace(flow.schema, mark_padding=flow.padded).batched(self.how)
            return flow
        return None

    def _collate(self, flow: Flow, demand: Demand, bound: Callable[[Any], int | None] = lambda _: None) -> Flow:
        spec = self.input.spec()
        return flow.call(demand, "fill each batch", lambda items: collate(items, self.how, spec, bound(items[0])))

    def _rows(self) -> int | None:
        return None

    def spec(self) -> Any:
        spec = self.input.spec()
        if spec is None:
            return None
        batched = _batched_spec(spec, self.how, self._rows())
        if not self.how.with_lengths:
            return batched
        if not isinstance(spec, dict) or not all(isinstance(leaf, ArraySpec) for leaf in spec.values()):
            return None
        for key, leaf in spec.items():
            if batched[key].kind == "dense" and leaf.shape != () and self.how.part(key).pads(leaf):
                whole = self.input.is_decoded(key, leaf)
                shape = (self._rows(), None if leaf.shape is None else len(leaf.shape)) if whole else (self._rows(),)
                batched[report_name(key, "shape" if whole else "length", spec)] = ArraySpec(shape, int64)
        return batched

    def _options(self) -> str:
        shown = {name: value for name, value in vars(self.how).items() if value is not getattr(Batching, name)}
        shown = {name: value for name, value in shown.items() if name not in ("mode", "row_splits_dtype")}
        return (
            "".join(f", {name}={value!r}" for name, value in shown.items())
            + ", drop_remainder=True" * self.drop_remainder
        )

    @property
    def is_batched(self) -> bool:
        return True


@dataclass(frozen=True, eq=False, repr=False)
class Batch(Grouping):
    """Consecutive elements."""

    batch_size: int

    def lower(self, demand: Demand) -> Flow:
        flow = self.input.lower(replace(demand, hands=None))
        if self._deferred(flow) is None:
            flow = flow.values(demand)
            return self._collate(
                flow.then(flow.plan.batch(self.batch_size, self.drop_remainder), self.describe()), demand
            )
        # A bad record must be dropped before it takes a place in a batch.
        schema = (
            replace(flow.schema, batching=self.how)
            if flow.schema
            else demand.schema and replace(demand.schema, batching=Batching())
        )
        if flow.skip and flow.native and (schema or flow.lazy):
            flow = flow.checked(schema)
        elif flow.skip and flow.schema:
            parse = python_parser(flow.schema)
            flow = flow.call(demand, "try out each record", lambda value: bool(parse(value, 0)), "filter", skip=True)
        plan = flow.plan.batch(self.batch_size, self.drop_remainder)
        return flow.then(plan, self.describe(), batching=self.how, whole_batches=self.drop_remainder)

    def describe(self) -> str:
        name = {"stack": "batch", "pad": "padded_batch", "ragged": "ragged_batch"}[self.how.mode]
        return f"{name}({self.batch_size}{self._options()})"

    def size(self, counter: Counter) -> int:
        size = self.input.size(counter)
        return size if size < 0 else (size + (0 if self.drop_remainder else self.batch_size - 1)) // self.batch_size

    def _rows(self) -> int | None:
        return self.batch_size if self.drop_remainder else None


@dataclass(frozen=True, eq=False, repr=False)
class Bucket(Grouping):
    """Elements of similar length. `length` is a function, or the key of the feature to measure."""

    length: Any
    boundaries: tuple[int, ...]
    batch_sizes: tuple[int, ...]
    pad_to_boundary: bool

    def lower(self, demand: Demand) -> Flow:
        flow = self.input.lower(replace(demand, hands=None, sparse=False, buffered=True))
        schema = flow.schema if flow.native and not callable(self.length) and self._deferred(flow) else None
        if schema and self.length in schema.columns and schema.columns[self.length].kind != "sparse":
            measure = {
                "column": list(schema.columns).index(self.length),
                "axis": self._axis(),
                "pad_to_boundaries": None,
            }
            flow = flow.checked(replace(schema, batching=self.how, bucket=measure))
            if self.pad_to_boundary:
                schema = replace(schema, bucket=measure | {"pad_to_boundaries": self.boundaries})
            plan = flow.plan.bucket_by_length(self.boundaries, self.batch_sizes, self.drop_remainder)
            return flow.then(plan, self.describe(), schema=schema, batching=self.how, whole_batches=self.drop_remainder)

        def classify(element: Any) -> tuple[int, int]:
            bucket = bisect.bisect_right(self.boundaries, self._measure(element, axis))
            return bucket, self.batch_sizes[bucket]

        def bound(element: Any) -> int | None:
            if not self.pad_to_boundary:
                return None
            if (length := self._measure(element, axis)) >= self.boundaries[-1]:
                raise InvalidArgumentError(
                    f"pad_to_bucket_boundary needs lengths below the last boundary, found {length}"
                )
            return self.boundaries[bisect.bisect_right(self.boundaries, length)] - 1

        flow, axis = flow.values(demand), self._axis()
        plan = flow.plan.bucket(demand.hold(classify), self.drop_remainder)
        return self._collate(replace(flow, plan=plan, lines=(*flow.lines, f"python  {self.describe()}")), demand, bound)

    def _axis(self) -> int:
        """The first axis of the measured feature that may vary, such as the width of lines of one height."""
        spec = None if callable(self.length) else self.input.spec()
        if spec is None:
            return 0
        if not isinstance(spec, Mapping) or self.length not in spec or spec[self.length].shape == ():
            raise InvalidArgumentError(f"the elements have no list named {self.length!r} to take a length from")
        shape = spec[self.length].shape or ()
        return int(shape.index(None)) if None in shape else 0

    def _measure(self, element: Any, axis: int) -> int:
        if callable(self.length):
            return int(_nest.spread(self.length, element))
        value = element[self.length]
        return int((value.shape if hasattr(value, "shape") else np.shape(value))[axis])

    def describe(self) -> str:
        length = "a function" if callable(self.length) else repr(self.length)
        options = self._options() + ", pad_to_bucket_boundary=True" * self.pad_to_boundary
        return f"bucket_by_sequence_length({length}, {list(self.boundaries)}, {list(self.batch_sizes)}{options})"

    def size(self, counter: Counter) -> int:
        return INFINITE_CARDINALITY if self.input.size(counter) == INFINITE_CARDINALITY else UNKNOWN_CARDINALITY

    def spec(self) -> Any:
        self._axis()
        return super().spec()


@dataclass(frozen=True, eq=False, repr=False)
class Windows(Op):
    """Pairs of a key and a list of the elements that have it."""

    key: Callable[..., Any]
    window_size: Any

    def lower(self, demand: Demand) -> Flow:
        def classify(element: Any) -> tuple[int, int]:
            key = np.int64(_nest.spread(self.key, element))
            return int(key), integer(
                "window_size", self.window_size(key) if callable(self.window_size) else self.window_size, 1
            )

        flow = self.input.values(demand)
        flow = flow.then(flow.plan.bucket(demand.hold(classify), False), self.describe())
        return flow.call(demand, "name each window", lambda items: (np.int64(classify(items[0])[0]), items))

    def describe(self) -> str:
        return f"group_by_window({'a function' if callable(self.window_size) else self.window_size})"

    def size(self, counter: Counter) -> int:
        return UNKNOWN_CARDINALITY

    def spec(self) -> Any:
        return None
