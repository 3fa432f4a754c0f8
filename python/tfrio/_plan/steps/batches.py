"""Steps that put elements together."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from tfrio._base import nest
from tfrio._base.arguments import INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, integer
from tfrio._base.arrays import ArraySpec, is_fixed
from tfrio._base.batching import Batching, report_name
from tfrio._base.collate import collate, join_runs
from tfrio._base.dtypes import int64
from tfrio._plan.steps.base import Counter, Step, fact, name_of
from tfrio._plan.steps.values import Parse
from tfrio._schema.columns import Column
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


class Grouping(Step):
    """What `batch` and bucketing share."""

    how: Batching
    drop_remainder: bool
    #: Whether it fills the batches itself. If the pass `defer_parse` has a later parse do that, it only makes lists.
    fills: bool = field(default=True, kw_only=True)
    #: Whether that parse skips what fails, so that such records must be kept out of the lists.
    tries_out: bool = field(default=False, kw_only=True)

    def arguments(self) -> dict[str, Any]:
        how = self.how
        flags = {"truncate": how.truncate, "with_lengths": how.with_lengths, "drop_remainder": self.drop_remainder}
        options = {"padded_shapes": how.shapes, "padding_values": how.values, "pad_to_multiple_of": how.multiples}
        return options | {name: value or None for name, value in flags.items()}

    def filler(self) -> Callable[[list[Any]], Any]:
        """A function that makes a batch of a list of Python's values."""
        written = self.as_written()
        spec, how = None if written.input.hides_shapes else written.input.spec, written._how_in_numpy()

        def fill(items: list[Any]) -> Any:
            return collate(items, how, spec, written._bound(items[0]))

        return functools.partial(join_runs, fill=fill) if getattr(self.input, "in_runs", False) else fill

    def _how_in_numpy(self) -> Batching:
        limits = [step.schema.max_batch_bytes for step in self.walk() if isinstance(step, Parse)]
        how = replace(self.how, max_bytes=max(limits)) if limits else self.how
        by_key = {key: column.in_numpy(how.part(key)) for key, column in self.input.columns.items()}
        return replace(how, by_key=by_key) if by_key else how

    def _bound(self, element: Any) -> int | None:
        """The size to which the axes that may vary are padded, if it is not the longest."""
        return None

    def _rows(self) -> int | None:
        return None

    def _as_collated(self, leaf: ArraySpec) -> ArraySpec:
        """Without the sizes that batching changes, or reports, because it is not told that they are fixed."""
        how, shape = self.how, leaf.shape or ()
        is_padded = how.multiples is not None or how.with_lengths or getattr(self, "pad_to_boundary", False)
        free = len(shape) if is_padded else int(how.mode == "ragged")
        return leaf._replace(shape=(*[None] * free, *shape[free:])) if shape else leaf

    @fact
    def spec(self) -> Any:
        spec = self.input.spec
        if spec is None:
            return None
        how, rows = self._how_in_numpy(), self._rows()
        spec = nest.map_leaves(self._as_collated, spec) if self.input.hides_shapes else spec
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

    @fact
    def columns(self) -> Mapping[Any, Column]:
        return {}

    @fact
    def is_batched(self) -> bool:
        return True

    @fact
    def is_stored(self) -> bool:
        return not self.fills and self.input.is_stored

    @fact
    def is_lazy(self) -> bool:
        return not self.fills and self.input.is_lazy

    @fact
    def is_listed(self) -> bool:
        return not self.fills

    @property
    def is_python(self) -> bool:
        return self.fills


class Batch(Grouping):
    """Consecutive elements."""

    batch_size: int

    @property
    def name(self) -> str:  # type: ignore[override]
        return {"stack": "batch", "pad": "padded_batch", "ragged": "ragged_batch"}[self.how.mode]

    def arguments(self) -> dict[str, Any]:
        return {"batch_size": self.batch_size} | super().arguments()

    def size(self, sizes: list[int], counter: Counter) -> int:
        size = sizes[0]
        return size if size < 0 else (size + (0 if self.drop_remainder else self.batch_size - 1)) // self.batch_size

    def _rows(self) -> int | None:
        return self.batch_size if self.drop_remainder else None


class Bucket(Grouping):
    """Elements of similar length. `length` is a function, or the key of the feature to measure."""

    name = "bucket_by_sequence_length"

    length: Any
    boundaries: tuple[int, ...]
    batch_sizes: tuple[int, ...]
    pad_to_boundary: bool
    #: Whether a graph just before it has given each record the number of its bucket.
    is_measured: bool = False

    def arguments(self) -> dict[str, Any]:
        own = {
            "length": name_of(self.length) if callable(self.length) else self.length,
            "bucket_boundaries": list(self.boundaries),
            "bucket_batch_sizes": list(self.batch_sizes),
            "pad_to_bucket_boundary": self.pad_to_boundary or None,
        }
        return own | super().arguments()

    def classify(self, element: Any) -> tuple[int, int]:
        """An element's bucket, and how many fill that."""
        bucket = bisect.bisect_right(self.boundaries, self._measure(element))
        return bucket, self.batch_sizes[bucket]

    def _bound(self, element: Any) -> int | None:
        if not self.pad_to_boundary:
            return None
        if (length := self._measure(element)) >= self.boundaries[-1]:
            raise InvalidArgumentError(f"pad_to_bucket_boundary needs lengths below the last boundary, found {length}")
        return self.boundaries[bisect.bisect_right(self.boundaries, length)] - 1

    @fact
    def axis(self) -> int:
        """The first axis of the measured feature that may vary, such as the width of lines of one height."""
        if callable(self.length):
            return 0
        written = self.as_written().input
        spec, column = written.spec, written.columns.get(self.length)
        leaf = spec.get(self.length) if isinstance(spec, Mapping) else None
        if spec is not None and (not isinstance(leaf, ArraySpec) or leaf.shape == ()):
            raise self._no_such_list()
        shape = column.free_axes() if column else (not written.hides_shapes and leaf and leaf.shape) or ()
        return shape.index(None) if None in shape else 0

    def _no_such_list(self) -> InvalidArgumentError:
        return InvalidArgumentError(f"the elements have no list named {self.length!r} to take a length from")

    def _measure(self, element: Any) -> int:
        if callable(self.length):
            return _whole_number("element_length_func", nest.spread(self.length, element))
        shape = np.shape(element[self.length]) if isinstance(element, Mapping) and self.length in element else ()
        if not shape:
            raise self._no_such_list()
        return int(shape[self.axis])

    def size(self, sizes: list[int], counter: Counter) -> int:
        return INFINITE_CARDINALITY if sizes[0] == INFINITE_CARDINALITY else UNKNOWN_CARDINALITY

    @fact
    def spec(self) -> Any:
        _ = self.axis  # which checks the key
        return super().spec


class Windows(Step):
    """Pairs of a key and a list of the elements that have it."""

    name = "group_by_window"
    needs_values = True

    key: Callable[..., Any]
    window_size: Any

    def arguments(self) -> dict[str, Any]:
        size = name_of(self.window_size) if callable(self.window_size) else self.window_size
        return {"key_func": name_of(self.key), "window_size": size}

    def classify(self, element: Any) -> tuple[int, int]:
        """An element's key, and how many fill that window."""
        key = np.int64(_whole_number("key_func", nest.spread(self.key, element)))
        size = self.window_size(key) if callable(self.window_size) else self.window_size
        return int(key), integer("window_size", size, 1)

    def counted_inputs(self) -> Sequence[Step]:
        return ()

    def size(self, sizes: list[int], counter: Counter) -> int:
        return UNKNOWN_CARDINALITY

    @fact
    def spec(self) -> Any:
        return None
