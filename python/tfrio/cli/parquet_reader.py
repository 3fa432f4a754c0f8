"""The rows of Parquet files as records."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tfrio._base.extras import needs_extra
from tfrio._write.writer import BaseWriter
from tfrio.cli.inputs import Input
from tfrio.cli.report import DataError
from tfrio.cli.rows import WHOLE_RECORD
from tfrio.cli.terminal import Progress

with needs_extra("arrow", "Parquet"):
    import pyarrow as pa
    import pyarrow.compute as pc

    from tfrio._interop.from_arrow import as_column
    from tfrio.cli.parquet_files import batches, partitions
    from tfrio.cli.parquet_writer import KEY, NO_KIND

_BINARY = (pa.binary(), pa.large_binary())
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)

#: A column's key, its array, and whether its empty lists have no kind.
Leaf = tuple[str, Any, bool]


class ParquetReader:
    """Takes all the files of one table, since their partitions and types are judged together."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        locations = [given.location for given in inputs]
        self._partitions = dict(zip(locations, partitions(locations), strict=True))
        #: What each key held first, and in which file.
        self._firsts: dict[tuple[str, bool], tuple[str, str]] = {}

    def copy(self, given: Input, writer: BaseWriter, progress: Progress) -> None:
        with given.open() as file:
            try:
                for batch in batches(file, self._partitions[given.location]):
                    if _holds_whole_records(batch):
                        writer.write_records(batch[0].to_pylist())
                    else:
                        leaves = list(_leaves(zip(batch.schema, batch.columns, strict=True)))
                        self._check_alike(leaves, given.name)
                        _write_rows(leaves, batch.num_rows, writer)
                    progress.advance(batch.num_rows)
            except (pa.ArrowException, ValueError) as error:
                raise DataError(f"{given.name}: {error}") from None

    def _check_alike(self, leaves: list[Leaf], name: str) -> None:
        """No spec fits a key of two kinds, and times in two units would look alike."""
        for key, array, _ in leaves:
            if array.null_count < len(array) and (own := _contents(array.type)):
                first, where = self._firsts.setdefault((key, _is_list_of_lists(array.type)), (own, name))
                if own != first:
                    advice = "give it one type in all files"
                    raise ValueError(f"column {key!r} holds {own}, but {first} in {where}; {advice}")


def _holds_whole_records(batch: Any) -> bool:
    return batch.schema.names == [WHOLE_RECORD] and batch[0].type in _BINARY and not batch[0].null_count


def _contents(stored: Any) -> str | None:
    """What a column's values mean once they are in a record, if it can have any."""
    if inner := getattr(stored, "storage_type", None) or getattr(stored, "value_type", None):
        return _contents(inner)
    if pa.types.is_temporal(stored):
        return f"times in {stored.unit}" if hasattr(stored, "unit") else f"dates of type {stored}"
    if pa.types.is_integer(stored) or pa.types.is_boolean(stored):
        return "integers"
    return None if pa.types.is_null(stored) else "floats" if pa.types.is_floating(stored) else "strings"


def _write_rows(leaves: list[Leaf], rows: int, writer: BaseWriter) -> None:
    features: dict[str, Any] = {}
    lists: dict[str, Any] = {}
    by_row = False
    for key, array, no_kind in leaves:
        in_lists = _is_list_of_lists(array.type)
        if key in (part := lists if in_lists else features):
            raise ValueError(f"two columns have the name {key!r}")
        part[key] = (_steps if in_lists else _cells)(key, array, no_kind)
        by_row |= in_lists or no_kind
    if not by_row:
        writer.write_batch(features)
        return
    for row in range(rows):
        steps = {key: cells[row] for key, cells in lists.items() if cells[row] is not None}
        writer.write_example({key: cells[row] for key, cells in features.items()}, steps or None)


def _leaves(columns: Iterable[tuple[Any, Any]], prefix: str = "") -> Iterator[Leaf]:
    """A struct's members become `struct/member`."""
    for field, array in columns:
        notes = field.metadata or {}
        key = prefix + (notes[KEY].decode() if KEY in notes else field.name)
        if pa.types.is_struct(field.type):
            yield from _leaves(zip(field.type, array.flatten(), strict=True), f"{key}/")
        else:
            yield key, array, NO_KIND in notes


def _is_list_of_lists(stored: Any) -> bool:
    return _is_list(stored) and _is_list(stored.value_type)


def _is_list(stored: Any) -> bool:
    return isinstance(stored, _LISTS) and not pa.types.is_map(stored)


def _without_times(stored: Any) -> Any:
    """The type with integers in place of dates and times."""
    if pa.types.is_temporal(stored):
        return pa.int32() if stored.bit_width == 32 else pa.int64()
    if _is_list(stored):
        values = _without_times(stored.value_type)
        return stored if values == stored.value_type else pa.large_list(values)
    return stored


def _cells(key: str, array: Any, no_kind: bool) -> Any:
    """Something with an item for each row, which is `None` for a null."""
    if (stored := _without_times(array.type)) != array.type:
        array = array.cast(stored)
    cells = as_column(key, array)
    return [cell if cell is None or np.size(cell) else [] for cell in cells] if no_kind else cells


def _steps(key: str, array: Any, no_kind: bool) -> list[list[Any] | None]:
    if array.flatten().null_count:
        raise ValueError(f"feature {key!r}: a list cannot hold a null")
    steps = iter(_cells(key, array.flatten(), no_kind))
    lengths = pc.list_value_length(array).to_pylist()
    return [None if length is None else list(itertools.islice(steps, length)) for length in lengths]
