"""Records as Parquet: a column for each feature, with null for a missing key."""

from __future__ import annotations

import collections
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

import tfrio
from tfrio._base.extras import needs_extra
from tfrio.cli.inputs import in_batches
from tfrio.cli.report import DataError
from tfrio.cli.rows import WHOLE_RECORD, as_message
from tfrio.cli.survey import Key, Survey, ragged_columns
from tfrio.cli.terminal import Progress

with needs_extra("arrow", "Parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

# A field's metadata: its feature's key where that is not its name, and whether its empty lists have no kind.
KEY = b"tfrio.key"
NO_KIND = b"tfrio.no_kind"
_ROW_GROUP_BYTES = 32 << 20


@dataclass
class _Column:
    key: Key
    kind: str | None
    scalar: bool
    #: Whether its features with no values have no kind either.
    no_kind: bool
    text: bool = True

    @property
    def item_type(self) -> Any:
        strings = pa.string() if self.text else pa.binary()
        return {"int64": pa.int64(), "float": pa.float32(), "bytes": strings, None: pa.null()}[self.kind]

    def field(self, taken: set[str]) -> Any:
        """Its name is one that is not yet `taken`, and is added to those."""
        name = self.key.name
        while name in taken or name == WHOLE_RECORD:
            name += "_list"
        taken.add(name)
        stored = self.item_type if self.scalar else pa.list_(self.item_type)
        if self.key.in_lists:
            stored = pa.list_(stored)
        notes = ({KEY: self.key.name} if name != self.key.name else {}) | ({NO_KIND: "1"} if self.no_kind else {})
        return pa.field(name, stored, metadata=notes or None)

    def array(self, ragged: tfrio.RaggedArray, missing: Any) -> Any:
        values = pa.array(ragged.flat_values, self.item_type) if self.kind else pa.nulls(0)
        if self.scalar:
            return values.take(pa.array(ragged.row_splits[:-1], mask=missing))
        if self.key.in_lists:
            values = pa.ListArray.from_arrays(ragged.values.row_splits, values)
        return pa.ListArray.from_arrays(ragged.row_splits, values, mask=pa.array(missing))


def _stored_keys(message: Any, in_lists: bool) -> Any:
    return message.feature_lists.feature_list if in_lists else message.context.feature


def _plan(records: tfrio.Dataset) -> list[_Column] | None:
    """The columns that hold all records, or `None` if columns cannot."""
    survey = Survey()
    seen: dict[bool, collections.Counter[str]] = {False: collections.Counter(), True: collections.Counter()}
    for batch in in_batches(records):
        for message in map(as_message, batch):
            if message is None:
                warnings.warn(f"not all records are Examples, so they are kept whole, in {WHOLE_RECORD}", stacklevel=1)
                return None
            for in_lists, counts in seen.items():
                counts.update(iter(_stored_keys(message, in_lists)))
        survey.add(batch)
    columns, tallies = [], survey.tallies()
    for key in sorted(Key(in_lists, name) for in_lists, counts in seen.items() for name in counts):
        present, kinds, lengths = tallies.get(key, (0, [], None))
        if len(kinds) > 1:
            found = " and ".join(kinds)
            raise DataError(f"feature {key.name!r} holds {found}, but a Parquet column has one type; use JSON Lines")
        all_typed = present == seen[key.in_lists][key.name]
        scalar = not key.in_lists and all_typed and lengths == (1, 1)
        no_kind = not kinds or (not all_typed and lengths is not None and lengths[0] > 0)
        columns.append(_Column(key, kinds[0] if kinds else None, scalar, no_kind))
    _find_binary(records, [column for column in columns if column.kind == "bytes"])
    return columns or None


def _find_binary(records: tfrio.Dataset, strings: list[_Column]) -> None:
    """Clears `text` in each column that has a value which is not UTF-8."""
    if not strings:
        return
    for batch in in_batches(records):
        parsed = ragged_columns(batch, {column.key: column.kind for column in strings})
        for column in strings:
            column.text = column.text and _is_utf8(parsed[column.key].flat_values)


def _is_utf8(values: Any) -> bool:
    try:
        pa.array(values, pa.binary()).cast(pa.string())
    except pa.ArrowInvalid:
        return False
    return True


def _arrays(batch: list[bytes], columns: list[_Column]) -> Iterator[Any]:
    parsed = ragged_columns(batch, {column.key: column.kind for column in columns})
    messages: dict[int, Any] = {}
    for column in columns:
        missing = parsed[column.key].row_lengths() == 0
        # Parsing gives no values for a missing key and for an empty list alike, so those records are asked again.
        for row in () if column.scalar else np.flatnonzero(missing).tolist():
            if row not in messages:
                messages[row] = tfrio.SequenceExample.FromString(batch[row])
            missing[row] = column.key.name not in _stored_keys(messages[row], column.key.in_lists)
        yield column.array(parsed[column.key], missing)


def write_parquet(records: tfrio.Dataset, file: IO[bytes], compression: str, progress: Progress) -> None:
    columns = _plan(records)
    taken: set[str] = set()
    schema = pa.schema([column.field(taken) for column in columns] if columns else [(WHOLE_RECORD, pa.binary())])
    with pq.ParquetWriter(file, schema, compression=compression) as writer:
        group, size = [], 0
        for batch in in_batches(records):
            group.append(pa.record_batch(list(_arrays(batch, columns)) if columns else [batch], schema=schema))
            size += group[-1].nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
            progress.advance(len(batch))
        if group:
            writer.write_table(pa.Table.from_batches(group))
