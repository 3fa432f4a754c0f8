"""Steps that put elements together. The core groups them, and pads parsed records as it parses."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tfrio._base import nest
from tfrio._base.arguments import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, integer
from tfrio._base.arrays import ArraySpec, is_fixed
from tfrio._base.batching import Batching, report_name
from tfrio._base.collate import collate
from tfrio._base.dtypes import int64
from tfrio._plan.steps.base import Counter, Demand, Flow, Op, python_parser
from tfrio._plan.steps.values import Parse
from tfrio._schema.columns import Column, NotNativeError
from tfrio._schema.schema import Schema
from tfrio.errors import InvalidArgumentError


def _batched_spec(spec: Any, how: Batching, parent: Batching, rows: int | None) -> Any:
    """Also checks the options against the elements."""
    if not isinstance(spec, ArraySpec):
        how.check_parts(spec)
        return nest.rebuild(spec, {key: _batched_spec(spec[key], how.part(key), how, rows) for key in nest.keys(spec)})
    shape, kind = spec.shape, spec.kind
    if how.mode == "pad":
        how.for_leaf(parent, spec.dtype).value(spec.dtype)  # checks the padding value
        how.rounding(())  # checks the multiple
        shape, kind = how.padded_shape(shape), "dense"
    elif how.mode == "ragged" and kind == "dense" and not is_fixed(spec):
        kind = "ragged"
    return ArraySpec(None if shape is None else (rows, *shape), spec.dtype, kind)


def _whole_number(function: str, result: Any) -> int:
    """`int` would put 0.2 and 0.7 in one group, and read a string of digits."""
    array = np.asarray(result)
    if array.size != 1 or array.dtype.kind not in "biuf" or array.item() % 1 != 0:
        raise InvalidArgumentError(f"{function} must return one whole number, not {result!r}")
    return int(array.item())


def _as_finished(schema: Schema, demand: Demand) -> Schema:
    """The spec with the later casts, so that a record that overflows one is found before it is in a batch."""
    for reshape in demand.reshapings:
        try:
            schema = reshape(schema)
        except NotNativeError:
            break
    return schema


class Grouping(Op):
    """What `batch` and bucketing share."""

    how: Batching
    drop_remainder: bool

    def _is_native(self, flow: Flow) -> bool:
        """Whether the core can fill the batches."""
        if flow.batching is not None:
            return False
        if flow.schema is None:
            return flow.native
        try:
            replace(flow.schema, mark_padding=flow.padded).batched(self.how)
        except NotNativeError:
            return False
        return True

    def _how_in_numpy(self) -> Batching:
        limits = [op.schema.max_batch_bytes for op in self.walk() if isinstance(op, Parse)]
        how = replace(self.how, max_bytes=max(limits)) if limits else self.how
        by_key = {key: column.in_numpy(how.part(key)) for key, column in self.input.columns().items()}
        return replace(how, by_key=by_key) if by_key else how

    def _collate(self, flow: Flow, demand: Demand, bound: Callable[[Any], int | None] = lambda _: None) -> Flow:
        spec, how = self.input.spec(), self._how_in_numpy()
        return flow.call(
            demand, "fill each batch", lambda items: collate(items, how, spec, bound(items[0])), skip=demand.skip
        )

    def _rows(self) -> int | None:
        return None

    def spec(self) -> Any:
        spec = self.input.spec()
        if spec is None:
            return None
        how, rows = self._how_in_numpy(), self._rows()
        batched = _batched_spec(spec, how, how, rows)
        if not how.with_lengths:
            return batched
        if not isinstance(spec, dict) or not all(isinstance(leaf, ArraySpec) for leaf in spec.values()):
            return None
        for key, leaf in spec.items():
            part, rank = how.part(key), None if leaf.shape is None else len(leaf.shape)
            if rank != 0 and part.pads(leaf):
                report = part.report or ("shape" if leaf.kind == "dense" and rank != 1 else "length")
                batched[report_name(key, report, spec)] = ArraySpec(
                    (rows, rank) if report == "shape" else (rows,), int64
                )
        return batched

    def columns(self) -> Mapping[Any, Column]:
        return {}

    def _options(self) -> str:
        return self.how.describe() + ", drop_remainder=True" * self.drop_remainder

    @property
    def is_batched(self) -> bool:
        return True


class Batch(Grouping):
    """Consecutive elements."""

    batch_size: int

    def lower(self, demand: Demand) -> Flow:
        flow = self.input.lower(replace(demand, hands=None, counted=False, reshapings=()))
        if not self._is_native(flow):
            flow = self._without_bad_records(flow.values(demand), demand)
            lists = flow.then(flow.plan.batch(self.batch_size, self.drop_remainder), self.describe())
            return self._collate(lists, demand)
        flow = self._without_bad_records(flow, demand)
        plan = flow.plan.batch(self.batch_size, self.drop_remainder)
        return flow.then(plan, self.describe(), batching=self.how, whole_batches=self.drop_remainder)

    def _without_bad_records(self, flow: Flow, demand: Demand) -> Flow:
        """Under skipping, a record that will fail must be dropped before it takes a place in a batch."""
        schema = flow.schema or demand.schema
        if not flow.skip or (schema is None and not flow.lazy):
            return flow
        if schema is None:
            return flow.checked()
        if flow.native:
            batched = replace(schema, batching=self.how if flow.schema else Batching())
            return flow.checked(_as_finished(batched, demand))
        parse = python_parser(schema)
        return flow.call(demand, "try out each record", lambda value: bool(parse(value, 0)), "check", skip=True)

    def describe(self) -> str:
        name = {"stack": "batch", "pad": "padded_batch", "ragged": "ragged_batch"}[self.how.mode]
        return f"{name}({self.batch_size}{self._options()})"

    def size(self, counter: Counter) -> int:
        size = self.input.size(counter)
        return size if size < 0 else (size + (0 if self.drop_remainder else self.batch_size - 1)) // self.batch_size

    def _rows(self) -> int | None:
        return self.batch_size if self.drop_remainder else None


class Bucket(Grouping):
    """Elements of similar length. `length` is a function, or the key of the feature to measure."""

    length: Any
    boundaries: tuple[int, ...]
    batch_sizes: tuple[int, ...]
    pad_to_boundary: bool

    def lower(self, demand: Demand) -> Flow:
        flow = self.input.lower(replace(demand, hands=None, sparse=False, buffered=True, reshapings=()))
        schema = flow.schema
        if schema and flow.native and self._measures_natively(schema) and self._is_native(flow):
            return self._natively(flow, schema, demand)
        return self._in_python(flow.values(demand), demand)

    def _measures_natively(self, schema: Schema) -> bool:
        column = None if callable(self.length) else schema.columns.get(self.length)
        if self.pad_to_boundary and not all(other.varies_in_lengths_only for other in schema.columns.values()):
            return False  # the core would pad channels to the boundary too
        return column is not None and column.kind != "sparse"

    def _natively(self, flow: Flow, schema: Schema, demand: Demand) -> Flow:
        column, axis = list(schema.columns).index(self.length), self._axis()
        measure = {"column": column, "axis": axis, "pad_to_boundaries": None}
        if self.pad_to_boundary:
            schema = replace(schema, bucket=measure | {"pad_to_boundaries": self.boundaries})
        tried = replace(schema, batching=self.how, bucket=measure)
        if flow.skip:
            tried = _as_finished(replace(tried, bucket=schema.bucket or measure), demand)
        flow = flow.checked(tried)
        plan = flow.plan.bucket_by_length(self.boundaries, self.batch_sizes, self.drop_remainder)
        return flow.then(plan, self.describe(), schema=schema, batching=self.how, whole_batches=self.drop_remainder)

    def _in_python(self, flow: Flow, demand: Demand) -> Flow:
        import bisect

        axis = self._axis()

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

        plan = flow.plan.bucket(demand.hold(classify), self.drop_remainder)
        lines = (*flow.lines, f"python  {self.describe()}")
        return self._collate(replace(flow, plan=plan, lines=lines, calls_python=True), demand, bound)

    def _axis(self) -> int:
        """The first axis of the measured feature that may vary, such as the width of lines of one height."""
        if callable(self.length):
            return 0
        spec, column = self.input.spec(), self.input.columns().get(self.length)
        leaf = spec.get(self.length) if isinstance(spec, Mapping) else None
        if spec is not None and (not isinstance(leaf, ArraySpec) or leaf.shape == ()):
            raise self._no_such_list()
        shape = column.free_axes() if column else (leaf and leaf.shape) or ()
        return shape.index(None) if None in shape else 0

    def _no_such_list(self) -> InvalidArgumentError:
        return InvalidArgumentError(f"the elements have no list named {self.length!r} to take a length from")

    def _measure(self, element: Any, axis: int) -> int:
        if callable(self.length):
            return _whole_number("element_length_func", nest.spread(self.length, element))
        shape = np.shape(element[self.length]) if isinstance(element, Mapping) and self.length in element else ()
        if not shape:
            raise self._no_such_list()
        return int(shape[axis])

    def describe(self) -> str:
        length = "a function" if callable(self.length) else repr(self.length)
        options = self._options() + ", pad_to_bucket_boundary=True" * self.pad_to_boundary
        return f"bucket_by_sequence_length({length}, {list(self.boundaries)}, {list(self.batch_sizes)}{options})"

    def size(self, counter: Counter) -> int:
        return INFINITE_CARDINALITY if self.input.size(counter) == INFINITE_CARDINALITY else UNKNOWN_CARDINALITY

    def spec(self) -> Any:
        self._axis()  # checks the key
        return super().spec()


class Windows(Op):
    """Pairs of a key and a list of the elements that have it."""

    key: Callable[..., Any]
    window_size: Any

    def lower(self, demand: Demand) -> Flow:
        def classify(element: Any) -> tuple[int, int]:
            key = np.int64(_whole_number("key_func", nest.spread(self.key, element)))
            size = self.window_size(key) if callable(self.window_size) else self.window_size
            return int(key), integer("window_size", size, 1)

        flow = self.input.values(demand)
        flow = flow.then(flow.plan.bucket(demand.hold(classify), False), self.describe())
        return flow.call(demand, "name each window", lambda items: (np.int64(classify(items[0])[0]), items))

    def describe(self) -> str:
        return f"group_by_window({'a function' if callable(self.window_size) else self.window_size})"

    def size(self, counter: Counter) -> int:
        return UNKNOWN_CARDINALITY

    def spec(self) -> Any:
        return None
