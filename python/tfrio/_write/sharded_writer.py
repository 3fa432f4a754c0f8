"""Writing a set of shards."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Mapping
from typing import Any

from tfrio import _native
from tfrio._base.arguments import flag, integer, share
from tfrio._storage.names import file_system, shards_of
from tfrio._storage.secrets import shown
from tfrio._storage.sinks import name_and_opener
from tfrio._storage.urls import checked_options, split_name
from tfrio._write.writer import BaseWriter, IndexChoice, Options, PathName, checked_format, path_name
from tfrio.errors import InvalidArgumentError, OpError


def shard_name(prefix: PathName, index: int, num_shards: int) -> str:
    """Returns the name of one shard of a set, such as `train-00002-of-00008`.

    Args:
        prefix: The path or URL before the numbers.
        index: The shard's number, from 0.
        num_shards: The number of shards in the set.
    """
    num_shards, index = share("num_shards", num_shards, "index", index)
    return _extended(os.fsdecode(prefix), _native.shard_suffix(index, num_shards))


def _extended(prefix: str, more: str) -> str:
    folder, base, tail = split_name(prefix)
    return folder + base + more + tail


class ShardedWriter(BaseWriter):
    """Writes a set of files, such as `train-00000-of-00008` and the rest, which appear at `close()` once all are whole.

    Give exactly one of `num_shards` and `max_shard_bytes`. Older shards of another count are left alone, with a
    warning.

    Args:
        prefix: The path or URL before the numbers.
        num_shards: The number of shards, which take the records in turn.
        max_shard_bytes: The size, before compression, up to which one shard after another is filled. A larger record
            gets a shard to itself.
        options: The compression: `"GZIP"`, `"ZLIB"`, a `TFRecordOptions`, or `None` for none.
        suffix: What follows the numbers in each name, such as `".gz"`.
        index: `True` also writes the index `.tfrio/NAME` for each shard, and `"dali"` writes `NAME.idx`.
        sync: Whether to wait until local shards are on the disk before publishing them.
        storage_options: The arguments for fsspec, where a name is a URL.

    Attributes:
        paths (list[str]): The names of the shards, once they are published.
    """

    def __init__(
        self,
        prefix: PathName,
        num_shards: int | None = None,
        max_shard_bytes: int | None = None,
        options: Options = None,
        *,
        suffix: str = "",
        index: IndexChoice = False,
        sync: bool = True,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        if (num_shards is None) == (max_shard_bytes is None):
            raise InvalidArgumentError("give exactly one of num_shards and max_shard_bytes")
        for keyword, value in [("num_shards", num_shards), ("max_shard_bytes", max_shard_bytes)]:
            if isinstance(value, bool):
                raise TypeError(f"{keyword} must be an integer, not {value}")
            if value is not None:
                integer(keyword, value, 1)
        if not isinstance(suffix, str) or "/" in suffix or suffix[:1].isdigit():
            raise InvalidArgumentError(f'suffix must be the ending of a name, such as ".gz", not {suffix!r}')
        deflate, index_format = checked_format(options, index)
        self._prefix, self._suffix, self._storage_options = path_name(prefix), suffix, checked_options(storage_options)
        name, opener = name_and_opener(self._prefix, self._storage_options)
        native = _native.Writer(
            name,
            deflate,
            opener,
            index=index_format,
            sync=flag("sync", sync),
            num_shards=num_shards,
            max_shard_bytes=max_shard_bytes,
            ending=suffix,
        )
        super().__init__(name, native)
        self.paths: list[str] = []

    def _close(self) -> None:
        if self._native.is_open:
            count = self._native.close()
            self.paths = [_extended(shard_name(self._prefix, index, count), self._suffix) for index in range(count)]
            with contextlib.suppress(OpError):  # one may write where one may not list
                self._warn_of_other_sets(count)
        else:
            super()._close()

    def _warn_of_other_sets(self, count: int) -> None:
        """Shards of another count are not ours to delete: they may be the input. Readers refuse the mixture."""
        shards = shards_of(file_system(self._prefix, self._storage_options), self._prefix, self._suffix)
        if others := [shard.named() for shard in shards if shard.total != count]:
            warnings.warn(
                f"{shown(others[0])!r} is left from another set of shards, so a pattern that matches both is refused; "
                f"remove that set, or read '{self._name}@{count}{self._suffix}'",
                stacklevel=4,
            )
