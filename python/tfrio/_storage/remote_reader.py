"""Reading one version of a file behind a URL."""

from __future__ import annotations

import io
import os
import time
from collections.abc import Callable
from typing import IO, Any

from tfrio._storage.base import read_all
from tfrio._storage.clients import Entry, Place
from tfrio._storage.secrets import shown
from tfrio._storage.urls import retried
from tfrio.errors import DataLossError, InvalidArgumentError

_HEAD_BYTES = 4096
# Without conditional requests, the version is asked for after every large read, and this often among small ones.
_LARGE_READ = 1 << 20
_CHECK_SECONDS = 1.0


class RemoteReader:
    """One version of one file. Threads share it."""

    def __init__(self, url: str, place: Place) -> None:
        self._url, self._place = url, place
        self._checked = time.monotonic()
        self._pinned: Callable[[int, int], bytes] | None = None
        #: The first bytes, which the core looks at more than once. Or all, from a server that sends nothing less.
        self._head = b""
        self.entry = retried(url, self._open)
        if self.entry.kind != "file":
            raise InvalidArgumentError(f"{shown(url)}: it is a folder, not a file", shown(url))
        if self.entry.size is None:
            self._head = retried(url, lambda: place.client.cat_file(place.path))
        self.size = len(self._head) if self.entry.size is None else self.entry.size

    def _open(self) -> Entry:
        client, path = self._place.client, self._place.path
        if not self._place.is_a("S3FileSystem"):
            return self._place.look_up()
        # s3fs's files send If-Match with each range, which `cat_file` does not.
        client.invalidate_cache(path)
        file = client.open(path, "rb", cache_type="none")
        self._pinned = file.cache.fetcher
        return Entry.of(file.details)

    def read(self, offset: int, count: int) -> bytes:
        """At least one byte, unless the range is empty, and perhaps fewer than `count`."""
        end = min(offset + count, self.size)
        if end <= max(offset, len(self._head)):
            return self._head[offset:end]
        try:
            data = retried(self._url, lambda: self._fetch(offset, end))
        except (DataLossError, InvalidArgumentError):
            self._check()  # a refused condition, or a range past a new end
            raise
        due = count >= _LARGE_READ or end == self.size or time.monotonic() > self._checked + _CHECK_SECONDS
        if due and self._pinned is None:
            self._check()
        return data

    def _fetch(self, start: int, end: int) -> bytes:
        if self._pinned:
            data = bytes(self._pinned(start, end))
        else:
            data = bytes(self._place.client.cat_file(self._place.path, start=start, end=end))
        if len(data) == self.size > end - start:
            self._head = data
            return data[start:end]
        if not 0 < len(data) <= end - start:
            self._check()
            raise ConnectionError(f"asked for {end - start} bytes at {start} of {self.size}, and got {len(data)}")
        if start == 0 and len(self._head) < len(data) <= _HEAD_BYTES:
            self._head = data
        return data

    def _check(self) -> None:
        self._checked = time.monotonic()
        now = retried(self._url, self._place.look_up)
        if now.version != self.entry.version:
            name = shown(self._url)
            raise DataLossError(f"{name}: the file was replaced or changed while it was read", name)

    def stream(self, buffer_bytes: int = _LARGE_READ) -> IO[bytes]:
        return io.BufferedReader(_Stream(self), buffer_bytes)


class _Stream(io.RawIOBase):
    """An open file as Python's libraries take it."""

    def __init__(self, reader: RemoteReader) -> None:
        self._reader, self._position = reader, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._reader.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._reader.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        data = read_all(self._reader.read, self._position, self._reader.size - self._position)
        self._position += len(data)
        return data
