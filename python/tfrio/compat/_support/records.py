"""Writing and reading records directly, the Example messages, and the error classes."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from typing import Any

import tfrio
from tfrio.compat._core.literals import as_bytes
from tfrio.compat._core.names import Lazy, export
from tfrio.compat._support.gfile import as_path

for _name in tfrio._MESSAGES:
    export(f"train.{_name}")(Lazy(functools.partial(getattr, tfrio, _name)))

for _name in set(tfrio.errors.__all__) - {"InvalidIndexError"}:
    if _name.endswith("Error"):
        export(f"errors.{_name}")(getattr(tfrio.errors, _name))
export(v1="OpError")(tfrio.errors.OpError)
export("io.TFRecordWriter", v1="python_io.TFRecordWriter")(tfrio.TFRecordWriter)
export("io.TFRecordOptions", v1="python_io.TFRecordOptions")(tfrio.TFRecordOptions)


@export(v1="io.TFRecordCompressionType python_io.TFRecordCompressionType")
class TFRecordCompressionType:
    NONE, ZLIB, GZIP = range(3)


@export(v1="python_io.tf_record_iterator io.tf_record_iterator")
def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    """Compression is told from the content, whatever `options` say."""
    return _Following(as_path(path))


class _Following(Iterator[bytes]):
    """Asked again after its end, it gives the records that were added since."""

    def __init__(self, path: Any) -> None:
        self._path, self._count = path, 0
        self._records: Iterator[bytes] | None = iter(tfrio.TFRecordDataset(path))

    def __next__(self) -> bytes:
        records, self._records = self._records, None
        if records is None:
            records = iter(tfrio.TFRecordDataset(self._path).skip(self._count))
        record: bytes = next(records)
        self._records, self._count = records, self._count + 1
        return record


export("compat.as_bytes")(lambda bytes_or_text, encoding="utf-8": as_bytes(bytes_or_text, encoding))
export("compat.path_to_str")(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)


@export("compat.as_text compat.as_str")
def as_text(bytes_or_text: Any, encoding: str = "utf-8") -> str:
    return bytes_or_text if isinstance(bytes_or_text, str) else as_bytes(bytes_or_text).decode(encoding)


@export("compat.as_str_any")
def as_str_any(value: Any, encoding: str = "utf-8") -> str:
    return as_text(value, encoding) if isinstance(value, bytes) else str(value)
