"""A Parquet file's batches, with the columns that other programs keep outside of it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import IO
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tfrio._storage.urls import split_name
from tfrio.cli.rows import WHOLE_RECORD

_READ_BYTES = 8 << 20
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Partition = Mapping[str, int | str]


def partitions(names: Sequence[str]) -> list[Partition]:
    """What folders such as `label=3/` say of each file. One that all files share is taken for a plain name."""
    found = [dict(re.findall(r"([^/=]+)=([^/]*)/", split_name(name)[0])) for name in names]
    columns: list[dict[str, int | str]] = [{} for _ in names]
    for key in dict.fromkeys(key for own in found for key in own):
        texts = [unquote(own.get(key, _NULL_PARTITION)) for own in found]
        if len(set(texts)) > 1:
            are_numbers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in set(texts) - {_NULL_PARTITION})
            for own, text in zip(columns, texts, strict=True):
                if text != _NULL_PARTITION:
                    own[unquote(key)] = int(text) if are_numbers else text
    return list(columns)


def batches(file: IO[bytes], partition: Partition) -> Iterator[pa.RecordBatch]:
    reader = pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
    _check_old_timestamps(file, reader)
    ranges, done = _pandas_ranges(reader), 0
    for number in range(reader.num_row_groups):
        group = reader.metadata.row_group(number)
        rows = min(max(_READ_BYTES * group.num_rows // max(group.total_byte_size, 1), 1), 4096)
        for batch in reader.iter_batches(rows, [number]):
            outside = {key: pa.repeat(value, len(batch)) for key, value in partition.items()}
            outside |= {key: np.array(values[done : done + len(batch)]) for key, values in ranges.items()}
            done += len(batch)
            for key, column in outside.items():
                if not {key, WHOLE_RECORD} & set(batch.schema.names):
                    batch = batch.append_column(key, pa.array(column))
            yield batch


def _pandas_ranges(reader: pq.ParquetFile) -> dict[str, range]:
    """pandas stores only the ends of an index of evenly spaced numbers. A table that was cut keeps the stale ones."""
    try:
        indexes = reader.schema_arrow.pandas_metadata["index_columns"]
        named = (index for index in indexes if isinstance(index, dict) and index["name"] is not None)
        ranges = {str(index["name"]): range(index["start"], index["stop"], index["step"]) for index in named}
    except (KeyError, TypeError, ValueError):
        return {}
    return {key: values for key, values in ranges.items() if len(values) == reader.metadata.num_rows}


def _check_old_timestamps(file: IO[bytes], reader: pq.ParquetFile) -> None:
    """Spark's INT96 is read in nanoseconds, which would wrap around outside the years 1677 to 2262."""
    for name in (column.path for column in reader.schema if column.physical_type == "INT96"):
        coarse = pq.ParquetFile(file, coerce_int96_timestamp_unit="ms").iter_batches(columns=[name])
        for batch, fine in zip(coarse, reader.iter_batches(columns=[name]), strict=True):
            try:
                batch.cast(fine.schema)
            except pa.ArrowInvalid:
                raise ValueError(f"column {name!r} has a time that does not fit int64 as nanoseconds") from None
