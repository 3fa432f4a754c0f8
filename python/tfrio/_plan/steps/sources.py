"""Steps that elements come from."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from typing import Any, ClassVar

import numpy as np

from tfrio import _native
from tfrio._base import nest
from tfrio._base.arguments import UNKNOWN_CARDINALITY, Seed
from tfrio._base.arrays import ArraySpec, RaggedArray, SparseArray
from tfrio._base.collate import copy_leaf, count_rows, take_row
from tfrio._base.dtypes import Array, int64, string
from tfrio._plan.steps.base import Counter, Step, fact, given, name_of
from tfrio._schema.columns import Column
from tfrio._storage.file_set import FileSet


class Records(Step):
    """The records of some files, `cycle` files at a time."""

    name = "TFRecordDataset"

    source: FileSet
    cycle: int
    #: "checked" reads records in order, and "deferred" leaves large ones for the parse to read. "by index" only finds
    #: them, and "checked by index" reads each at once. The pass `place_reads` sets this, and the next.
    access: str = field(default="checked", kw_only=True)
    #: If given, they come in the order that gives each of so many ranks one contiguous range.
    ranks: int | None = field(default=None, kw_only=True)
    #: The index of the files, as they were when it was planned.
    index: _native.Index | None = field(default=None, kw_only=True)

    def arguments(self) -> dict[str, Any]:
        return {"num_parallel_reads": self.cycle} | self._of_source()

    def _of_source(self) -> dict[str, Any]:
        """A TFDS split may take part of a shard, which is listed by its number, its first record and its end."""
        parts = [[n, start, end] for n, (count, start, end) in enumerate(self.source.extents) if end - start < count]
        return {"on_error": "skip" if self.source.skips else None, "parts": parts or None}

    def describe(self) -> str:
        count, settings = len(self.source.files), super().describe().partition("(")[2]
        return f"{self.name}({count} file{'s' * (count != 1)}, {settings}"

    def size(self, sizes: list[int], counter: Counter) -> int:
        return counter(self.source)

    def sources(self) -> list[FileSet]:
        return [self.source]

    @fact
    def spec(self) -> Any:
        return ArraySpec((), string)

    @fact
    def may_skip(self) -> bool:
        return self.source.skips

    @fact
    def is_stored(self) -> bool:
        return True

    @fact
    def is_lazy(self) -> bool:
        return self.access != "checked"

    @fact
    def is_skipping(self) -> bool:
        return self.ignores_errors or self.source.skips


class Permuted(Records):
    """The records of some files, in a random order of runs of `block`."""

    name = "global_shuffle"

    seed: Seed
    block: int
    reshuffle: bool = True
    #: What `explain` says of its speed. The pass `place_reads` sets this.
    caution: str = field(default="", kw_only=True)
    access: str = field(default="by index", kw_only=True)

    def arguments(self) -> dict[str, Any]:
        own = {"seed": given(self.seed), "block_size": self.block, "reshuffle_each_iteration": self.reshuffle}
        return own | self._of_source()

    def seeds(self) -> list[Seed]:
        return [self.seed]


class Range(Step):
    """Numbers."""

    name = "range"
    needs_values = True

    numbers: range
    dtype: Any = int64

    def arguments(self) -> dict[str, Any]:
        numbers = {"start": self.numbers.start, "stop": self.numbers.stop, "by": self.numbers.step}
        return numbers | {"output_type": None if self.dtype == int64 else self.dtype}

    def element(self, number: int) -> Any:
        return self.dtype.type(self.numbers[number])

    def size(self, sizes: list[int], counter: Counter) -> int:
        return len(self.numbers)

    @fact
    def spec(self) -> Any:
        return ArraySpec((), self.dtype)

    @fact
    def stays_with_consumer(self) -> bool:
        return False


class Slices(Step):
    """The rows of some arrays."""

    name = "from_tensor_slices"
    needs_values = True

    arrays: Any
    #: For `list_files`, the files that the strings name.
    source: FileSet | None = None

    def arguments(self) -> dict[str, Any]:
        return {"rows": count_rows(self.arrays)}

    def element(self, number: int) -> Any:
        return take_row(self.arrays, number)

    def size(self, sizes: list[int], counter: Counter) -> int:
        return count_rows(self.arrays)

    def sources(self) -> list[FileSet]:
        return [self.source] if self.source else []

    @fact
    def spec(self) -> Any:
        def row(leaf: Any) -> ArraySpec:
            spec = ArraySpec.like(leaf)._replace(shape=leaf.shape[1:])
            return (
                spec._replace(kind="dense") if spec.kind == "ragged" and isinstance(leaf.values, np.ndarray) else spec
            )

        return nest.map_leaves(row, self.arrays)

    @fact
    def digest(self) -> str:
        """By which a state tells these arrays from others."""
        return _digest(self.arrays, list)

    @fact
    def digest_as_names(self) -> str:
        """The same, where strings name files, which may have moved or been signed anew."""
        return _digest(self.arrays, _ends)

    @fact
    def stays_with_consumer(self) -> bool:
        return False


class Whole(Slices):
    """Some arrays as one element."""

    name = "from_tensors"

    def arguments(self) -> dict[str, Any]:
        return {}

    def element(self, number: int) -> Any:
        def unwrap(leaf: Any) -> Any:
            return leaf[()] if isinstance(leaf, np.ndarray) and not leaf.ndim else copy_leaf(leaf)

        return nest.map_leaves(unwrap, self.arrays)

    def size(self, sizes: list[int], counter: Counter) -> int:
        return 1

    @fact
    def spec(self) -> Any:
        return nest.map_leaves(lambda leaf: ArraySpec.like(leaf)._replace(shape=leaf.shape), self.arrays)


def _parts(arrays: Any, place: str = "") -> list[tuple[str, Array]]:
    """Each dense array within, after the keys that lead to it."""
    if isinstance(arrays, RaggedArray):
        arrays = {"row_splits": arrays.row_splits, "values": arrays.values}
    elif isinstance(arrays, SparseArray):
        arrays = {"indices": arrays.indices, "values": arrays.values}
    if not isinstance(arrays, Mapping | tuple):
        return [(place, arrays)]
    return [part for key in nest.keys(arrays) for part in _parts(arrays[key], f"{place}/{key}")]


def _digest(arrays: Any, shorten: Callable[[list[bytes]], list[bytes]]) -> str:
    import hashlib

    lines = []
    for place, array in _parts(arrays):
        if array.dtype == string:
            strings = shorten([item for item in array.flat if isinstance(item, bytes)])
            content: Any = b"".join(b"%d:%s" % (len(item), item) for item in strings)
        else:
            content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        lines.append(f"{place} {array.dtype.name} {array.shape} {hashlib.sha256(content).hexdigest()}")
    return hashlib.sha256("\n".join(sorted(lines)).encode(errors="surrogatepass")).hexdigest()[:32]


def _ends(names: list[bytes]) -> list[bytes]:
    """The base names, with as many of their folders as it takes to tell them apart, or else the whole names."""
    paths = [re.sub(rb"^(\w+://[^?]*)\?.*", rb"\1", name).split(b"/") for name in names]
    for depth in range(1, max(map(len, paths), default=0) + 1):
        if len(set(ends := [b"/".join(path[-depth:]) for path in paths])) == len(set(names)):
            return ends
    return names


class Generated(Step):
    """What a generator yields. It is called anew for each pass, with a pass of that epoch over each input."""

    name = "from_generator"
    needs_values = True
    #: Whether its inputs give their first epoch every time.
    has_one_pass: ClassVar[bool] = False

    generator: Callable[..., Iterable[Any]]
    #: Whether it is known to yield the same in every process, and so can be resumed.
    is_pure: bool = False

    def describe(self) -> str:
        return f"{name_of(self.generator).lstrip('_')}()" if self.inputs else super().describe()

    def started(self, *passes: Iterable[Any]) -> Iterable[Any]:
        return self.generator(*passes)

    def counted_inputs(self) -> Sequence[Step]:
        return ()

    def size(self, sizes: list[int], counter: Counter) -> int:
        return UNKNOWN_CARDINALITY

    @fact
    def spec(self) -> Any:
        return None

    @fact
    def columns(self) -> Mapping[Any, Column]:
        return {}

    @fact
    def is_batched(self) -> bool:
        return False

    @fact
    def is_skipping(self) -> bool:
        return False
