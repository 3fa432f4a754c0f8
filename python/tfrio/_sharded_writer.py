"""Writing a set of shards."""

from __future__ import annotations

import operator
import os
import re
import warnings
from collections.abc import Mapping
from typing import Any

from tfrio import _native
from tfrio._sinks import remote_opener
from tfrio._urls import is_url
from tfrio._writer import BaseWriter, Options, PathName, checked_format, path_name
from tfrio.errors import InvalidArgumentError


def shard_name(prefix: PathName, index: int, num_shards: int) -> str:
    """The name of one shard of a set, such as `train-00002-of-00008`."""
    if not 0 <= operator.index(index) < operator.index(num_shards):
        raise InvalidArgumentError(f"index must be at least 0 and below num_shards ({num_shards}), not {index}")
    return os.fsdecode(prefix) + _native.shard_suffix(index, num_shards)


class ShardedWriter(BaseWriter):
    """Writes `prefix-00000-of-00008` and the rest. The shards appear at `close()`, once all of them are whole.

    Args:
        prefix: A path or URL, up to the first dash of the shard's number.
        num_shards: Deal the records in turn to this many shards.
        max_shard_bytes: Or fill one shard after another, each up to this size before compression.
        options: `"GZIP"`, `"ZLIB"` or `TFRecordOptions`.
        index: Also write `NAME.idx` for each shard.
        sync: Wait until local shards are on the disk before publishing them.
        storage_options: fsspec's arguments for a URL.

    Attributes:
        paths: The names of the shards, once they are published.
    """

    def __init__(
        self,
        prefix: PathName,
        num_shards: int | None = None,
        max_shard_bytes: int | None = None,
        options: Options = None,
        *,
        index: bool = False,
        sync: bool = True,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        if (num_shards is None) == (max_shard_bytes is None):
            raise InvalidArgumentError("give exactly one of num_shards and max_shard_bytes")
        for keyword, value in [("num_shards", num_shards), ("max_shard_bytes", max_shard_bytes)]:
            if value is not None and not hasattr(value, "__index__"):
                raise TypeError(f"{keyword} must be an integer, not {value!r}")
            if value is not None and operator.index(value) < 1:
                raise InvalidArgumentError(f"{keyword} must be at least 1, not {value}")
        name = path_name(prefix)
        native = _native.Writer(
            name,
            checked_format(options, index),
            remote_opener(name, storage_options),
            index=bool(index),
            sync=bool(sync),
            num_shards=num_shards,
            max_shard_bytes=max_shard_bytes,
        )
        super().__init__(name, native)
        self.paths: list[str] = []

    def _close(self) -> None:
        if self._native.is_open:
            count = self._native.close()
            self.paths = [shard_name(self._name, index, count) for index in range(count)]
            if not is_url(self._name):
                _warn_of_other_sets(self._name, count)
        else:
            super()._close()


def _warn_of_other_sets(prefix: str, count: int) -> None:
    """Shards of another count are not ours to delete, but a glob would read them with the new ones."""
    folder, stem = os.path.split(prefix)
    pattern = re.compile(re.escape(stem) + r"-\d{5,}-of-(\d{5,})")
    try:
        names = os.listdir(folder or ".")
    except OSError:
        return
    if others := [name for name in names if (match := pattern.fullmatch(name)) and int(match[1]) != count]:
        message = f"{min(others)!r} is left from another set of shards; remove that set, or read '{prefix}@{count}'"
        warnings.warn(message, stacklevel=4)
