"""Arrow's columns as the writers take them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio._base.arrays import RaggedArray
from tfrio._base.dtypes import Array
from tfrio._base.extras import needs_extra
from tfrio._base.missing import PERMUTED, is_permuted
from tfrio.errors import InvalidArgumentError

with needs_extra("arrow", "Arrow"):
    import pyarrow as pa
    import pyarrow.compute as pc


def as_columns(batch: pa.RecordBatch) -> dict[str, Any]:
    """What `write_batch` takes. Nested lists and tensors are flattened, and a null leaves its key out."""
    if len(set(batch.schema.names)) < batch.num_columns:
        raise InvalidArgumentError(f"two columns have the same name: {batch.schema.names}")
    return {name: as_column(name, column) for name, column in zip(batch.schema.names, batch.columns, strict=True)}


def as_column(name: str, column: pa.Array) -> Any:
    """Something with an item for each row, which is `None` for a null."""
    column = _plain(name, column)  # a dictionary may hold nulls that its column does not count
    if pa.types.is_null(column.type):
        return [None] * len(column)
    items, splits = _flattened(name, column.drop_null() if column.null_count else column)
    if pa.types.is_nested(items.type) or pa.types.is_temporal(items.type) or pa.types.is_decimal(items.type):
        advice = "convert it to numbers, strings or lists of them"
        raise InvalidArgumentError(f"feature {name!r}: a record cannot hold {column.type}; {advice}", feature=name)
    if pa.types.is_null(items.type):
        # Arrow infers this type for lists that are all empty. A feature with no kind fits whatever other batches hold.
        return [[] if valid else None for valid in column.is_valid().to_pylist()]
    flat = items.to_numpy(zero_copy_only=False)
    rows = flat if splits is None else RaggedArray(flat, splits)
    if not column.null_count:
        return rows
    present = iter(rows)
    return [next(present) if valid else None for valid in column.is_valid().to_pylist()]


def _flattened(name: str, column: pa.Array) -> tuple[pa.Array, Array | None]:
    """The innermost items, and where each row's start, unless the column has no lists."""
    items, splits = column, None
    while hasattr(items.type, "value_type") and not pa.types.is_map(items.type):
        offsets = np.concatenate([[0], np.cumsum(pc.list_value_length(items).to_numpy(), dtype=np.int64)])
        splits = offsets if splits is None else offsets[splits]
        items = _plain(name, items.flatten())
        if items.null_count:
            raise InvalidArgumentError(f"feature {name!r}: a list cannot hold a null", feature=name)
    return items, splits


def _plain(name: str, array: pa.Array) -> pa.Array:
    if isinstance(array, pa.ExtensionArray):
        if is_permuted(array.type):
            raise InvalidArgumentError(f"feature {name!r}: {PERMUTED}", feature=name)
        # Tensors whose shapes vary, Arrow's and Ray's, are stored as their items and their shapes.
        has_shapes = "variable_shape" in array.type.extension_name
        return _plain(name, pc.struct_field(array.storage, "data") if has_shapes else array.storage)
    return _plain(name, array.dictionary_decode()) if isinstance(array, pa.DictionaryArray) else array
