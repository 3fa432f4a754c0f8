"""Datasets as Arrow record batches."""

from __future__ import annotations

import contextlib
import itertools
import warnings
from collections.abc import Iterable, Mapping
from collections.abc import Iterator as Elements
from dataclasses import replace
from typing import Any

import numpy as np

from tfrio._base import nest
from tfrio._base.arrays import ArraySpec, RaggedArray, SparseArray, as_array
from tfrio._base.dtypes import Array, string
from tfrio._base.extras import needs_extra
from tfrio._base.numbers import converted
from tfrio._plan.rewrite import edited
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.batches import Batch
from tfrio._plan.steps.caching import Cache
from tfrio._plan.steps.kernels import Kernel
from tfrio._plan.steps.order import Prefetch
from tfrio._plan.steps.sources import Records
from tfrio._plan.steps.values import Parse
from tfrio._read.dataset import Dataset
from tfrio._read.iterator import Iterator
from tfrio._schema.columns import make_column
from tfrio._schema.features import RaggedFeature
from tfrio.errors import InvalidArgumentError, OpError, SkippedDataWarning

with needs_extra("arrow", "Arrow"):
    import pyarrow as pa

_BATCH_BYTES = 8 << 20
_MOST_ROWS = 65_536
_ROWS_IF_UNKNOWN = 1024


class ArrowStream:
    """A dataset as a table that is read when it is scanned. No scan moves the epoch, so all give the same rows.

    Attributes:
        schema: The `pyarrow.Schema` of every batch.
    """

    def __init__(self, dataset: Dataset, text: Iterable[Any]) -> None:
        self._step, self._epochs = _lists_as_ragged(dataset._step), dataset._epochs
        spec = self._step.spec
        if spec is None or any(leaf.shape is None for leaf in nest.leaves(spec)):
            spec = self._first_spec()
        specs, text = _named(spec), {_name(key) for key in text}
        if odd := [key for key in text if getattr(specs.get(key), "dtype", None) != string]:
            raise InvalidArgumentError(f"text names {sorted(odd)}, which are not among the columns of strings")
        self.schema = pa.schema([(name, _type(name, part, name in text)) for name, part in specs.items()])

    def _first_spec(self) -> Any:
        with Iterator(self._step, self._epochs.copy()) as elements:
            for element in elements:
                return nest.map_leaves(ArraySpec.like, element)
        raise InvalidArgumentError("the dataset is empty, so its columns are unknown")

    def __iter__(self) -> Elements[pa.RecordBatch]:
        """The batches. Errors keep their classes here; the stream protocol passes on only their messages."""
        fields = [(field.name, field.type) for field in self.schema]
        with Iterator(self._step, self._epochs.copy()) as elements:
            for element in elements:
                parts = _named(element)
                if len(parts) != len(fields) or any(name not in parts for name, _ in fields):
                    raise InvalidArgumentError(f"a batch has the columns {list(parts)}, not {self.schema.names}")
                arrays = [_column(name, parts[name], kind) for name, kind in fields]
                yield pa.RecordBatch.from_arrays(arrays, schema=self.schema)

    def to_reader(self) -> pa.RecordBatchReader:
        """One scan."""
        return pa.RecordBatchReader.from_batches(self.schema, iter(self))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"<tfrio Arrow stream of {', '.join(self.schema.names)}>"


def to_arrow(dataset: Dataset, *, batch_size: int | None = None, text: Iterable[Any] = ()) -> ArrowStream:
    """Parses the dataset by inference if it is of records, and batches it if it is not batched.

    Args:
        dataset: Its elements' keys become the columns.
        batch_size: Rows in a batch. The default comes to about 8 MiB of records.
        text: The keys whose strings are UTF-8 text. Other strings are binary.
    """
    if isinstance(text, Mapping) or not isinstance(text, Iterable):
        raise TypeError(f"text must be a key or a list of keys, not {text!r}")
    if isinstance(dataset._step.spec, ArraySpec) and dataset._step.spec.dtype == string:
        dataset = dataset.parse()
    if not dataset._step.is_batched:
        dataset = dataset.ragged_batch(rows_in_a_batch(dataset._step) if batch_size is None else batch_size)
    elif batch_size is not None:
        raise InvalidArgumentError("the dataset is batched already, so it takes no batch_size")
    return ArrowStream(dataset, [text] if isinstance(text, str | bytes) else text)


def rows_in_a_batch(root: Step) -> int:
    """Judged by the first few records."""
    source = next((step.source for step in root.walk() if isinstance(step, Records)), None)
    if source is None or any(file.is_pipe for file in source.files):
        return _ROWS_IF_UNKNOWN
    sizes: list[int] = []
    # The scan itself reports any damage, in its turn.
    quiet = warnings.catch_warnings(action="ignore", category=SkippedDataWarning)
    with quiet, contextlib.suppress(OpError), Iterator(Records(source, 1)) as records:
        sizes.extend(map(len, itertools.islice(records, 16)))
    return max(1, min(_BATCH_BYTES * len(sizes) // sum(sizes), _MOST_ROWS)) if any(sizes) else _ROWS_IF_UNKNOWN


def _lists_as_ragged(root: Step) -> Step:
    """Parses each `VarLenFeature` into offsets and values, which is Arrow's form, unless a function would see that."""
    parse = root
    while (
        len(parse.inputs) == 1
        and (parse.only_orders or isinstance(parse, Batch | Kernel | Prefetch))
        and not isinstance(parse, Cache)
    ):
        parse = parse.input
    if not isinstance(parse, Parse):
        return root
    columns = {
        name: replace(
            make_column(name, RaggedFeature(old.spec.dtype), in_lists=old.in_lists, in_context=False), key=old.key
        )
        for name, old in parse.schema.columns.items()
        if old.kind == "nested" and old.layout == "sparse"
    }
    ragged = replace(parse, schema=replace(parse.schema, columns=parse.schema.columns | columns))
    return edited(root, lambda step: ragged if step is parse else step)


def _name(key: Any) -> str:
    return key.decode(errors="backslashreplace") if isinstance(key, bytes) else str(key)


def _named(structure: Any) -> dict[str, Any]:
    if isinstance(structure, Mapping):
        named = {_name(key): part for key, part in structure.items()}
        if len(named) < len(structure):
            raise InvalidArgumentError(f"two of the keys {list(structure)} would give columns of the same name")
        return named
    if nest.is_tuple(structure):
        return dict(zip(map(str, getattr(structure, "_fields", range(len(structure)))), structure, strict=True))
    return {"value": structure}


def _type(name: str, spec: Any, is_text: bool = False) -> pa.DataType:
    """The type of a column, from the spec of its batches."""
    if not isinstance(spec, ArraySpec):
        if not _named(spec):
            raise InvalidArgumentError(f"feature {name!r}: it holds no array, so it can be no column", feature=name)
        return pa.struct([(key, _type(key, part)) for key, part in _named(spec).items()])
    if not spec.shape:
        raise InvalidArgumentError(f"feature {name!r}: a column needs a value for each row of a batch", feature=name)
    if spec.dtype == string:
        kind = pa.large_string() if is_text else pa.large_binary()
    elif spec.dtype.kind in "biuf":
        kind = pa.from_numpy_dtype(spec.dtype)
    else:
        raise InvalidArgumentError(f"feature {name!r}: Arrow has no type for {spec.dtype}", feature=name)
    if spec.kind == "sparse" and spec.shape[1:] != (None,):
        indices = pa.large_list(pa.list_(pa.int64(), len(spec.shape) - 1))
        return pa.struct([("indices", indices), ("values", pa.large_list(kind))])
    for size in reversed(spec.shape[1:]):
        kind = pa.list_(kind, size) if size else pa.large_list(kind)
    return kind


def _column(name: str, value: Any, kind: pa.DataType) -> pa.Array:
    try:
        return _array(value, kind)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"feature {name!r}: it does not fit {kind}: {error}", feature=name) from None


def _array(value: Any, kind: pa.DataType) -> pa.Array:
    """Numbers and offsets are wrapped as they are. Strings and booleans are copied, since Arrow packs them."""
    if isinstance(value, SparseArray):
        value = _sparse_rows(value, with_indices=pa.types.is_struct(kind))
    if pa.types.is_struct(kind):
        parts = _named(value)
        if parts.keys() != {field.name for field in kind}:
            raise ValueError(f"it has the keys {list(parts)}")
        return pa.StructArray.from_arrays([_array(parts[field.name], field.type) for field in kind], fields=list(kind))
    if isinstance(value, RaggedArray):
        return _lists(value.row_splits, value.values, kind)
    array = as_array(value)
    if array.ndim < 2:
        if pa.types.is_floating(kind) or pa.types.is_boolean(kind):  # Arrow itself checks only integers
            array = converted(array, pa.array([], kind).to_numpy(zero_copy_only=False).dtype)
        return pa.array(array, kind)
    rows, width, *rest = array.shape
    return _lists(np.arange(rows + 1) * width, array.reshape(rows * width, *rest), kind)


def _lists(splits: Array, items: Any, kind: pa.DataType) -> pa.Array:
    if pa.types.is_large_list(kind):
        return pa.LargeListArray.from_arrays(pa.array(splits, pa.int64()), _array(items, kind.value_type))
    if not pa.types.is_fixed_size_list(kind) or (np.diff(splits) != kind.list_size).any():
        raise ValueError("its shape differs from that of the first batch")
    return pa.FixedSizeListArray.from_arrays(_array(items, kind.value_type), kind.list_size)


def _sparse_rows(sparse: SparseArray, with_indices: bool) -> Any:
    rows, places = sparse.indices[:, 0], sparse.indices[:, 1:]
    if (np.diff(rows) < 0).any():
        raise ValueError("its indices are not in the order of the rows")
    splits = np.searchsorted(rows, np.arange(sparse.shape[0] + 1))
    if with_indices:
        return {"indices": RaggedArray(places, splits), "values": RaggedArray(sparse.values, splits)}
    if not np.array_equal(places[:, 0], np.arange(len(rows)) - splits[rows]):
        raise ValueError("its rows have gaps, which a list cannot show; make it dense first")
    return RaggedArray(sparse.values, splits)
