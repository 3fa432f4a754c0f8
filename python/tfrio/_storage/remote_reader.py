"""Reading one version of a file behind a URL."""

from __future__ import annotations

import io
import os
import threading
import time
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import IO, Any

from tfrio._native import Body
from tfrio._storage.base import read_all
from tfrio._storage.bodies import Content
from tfrio._storage.clients import Place
from tfrio._storage.dialects import Entry, Opened, dialect_of
from tfrio._storage.requesting import replaced, retried
from tfrio._storage.secrets import shown
from tfrio._storage.urls import is_web
from tfrio.errors import DataLossError, InvalidArgumentError

_HEAD_BYTES = 4096
_END_BYTES = 64
# Without conditional requests, the version is asked for after every large read, and this often among small ones.
_LARGE_READ = 1 << 20
_CHECK_SECONDS = 1.0


class RemoteReader:
    """One version of one file. Threads share it."""

    def __init__(self, url: str, place: Place, opened: Opened | None = None) -> None:
        self._url, self._place = url, place
        self._checked = time.monotonic()
        #: The first bytes, which the core looks at more than once. Or all, from a server that sends nothing less.
        self._head = b""
        #: A web server may answer every range with the whole file, so only one thread asks until one has replied.
        self._turn: AbstractContextManager[Any] = threading.Lock() if is_web(url) else nullcontext()
        self.entry, self._fetch_range, self._is_pinned = opened or retried(url, place.open)
        if self.entry.kind != "file":
            raise InvalidArgumentError(f"{shown(url)}: it is a folder, not a file", shown(url))
        if self.entry.size is None:
            self._head = retried(url, lambda: place.client.cat_file(place.path))
        self.size = len(self._head) if self.entry.size is None else self.entry.size
        # A web server that names no version can be held only to the file's last bytes.
        self._end = self._last_bytes() if is_web(url) and not self._is_pinned else None

    @classmethod
    def as_listed(cls, url: str, place: Place, entry: Entry) -> RemoteReader | None:
        """Saves a pass the look-up, if the first bytes, which it needs anyway, show that `entry` still holds."""
        if opened := dialect_of(url).open_as_listed(place.client, place.path, entry):
            with suppress(DataLossError, InvalidArgumentError):
                (reader := cls(url, place, opened)).read(0, _HEAD_BYTES)
                return reader
        return None

    def _last_bytes(self) -> bytes:
        if len(self._head) == self.size:
            return self._head[-_END_BYTES:]
        return bytes(retried(self._url, lambda: self._fetch(max(self.size - _END_BYTES, 0), self.size)))

    def read(self, offset: int, count: int) -> bytes:
        """At least one byte, unless the range is empty, and perhaps fewer than `count`."""
        return bytes(self.receive(offset, count))

    def receive(self, offset: int, count: int) -> Content:
        """The same, as it came, for the core to take over."""
        with (turn := self._turn):
            if turn is self._turn:
                return self._read(offset, count)
        return self._read(offset, count)

    def _read(self, offset: int, count: int) -> Content:
        end = min(offset + count, self.size)
        if end <= max(offset, len(self._head)):
            return self._head[offset:end]
        try:
            data = retried(self._url, lambda: self._fetch(offset, end))
        except InvalidArgumentError:
            self._check()  # it may be a range past a new end
            raise
        due = count >= _LARGE_READ or end == self.size or time.monotonic() > self._checked + _CHECK_SECONDS
        if due and not self._is_pinned:
            self._check()
        return data

    def _fetch(self, start: int, end: int) -> Content:
        data = self._fetch_range(start, end)
        if len(data) == self.size > end - start:
            self._head = bytes(data)
            return self._head[start:end]
        if not 0 < len(data) <= end - start:
            self._check(by_content=False)
            raise ConnectionError(f"asked for {end - start} bytes at {start} of {self.size}, and got {len(data)}")
        self._turn = nullcontext()
        if start == 0 and len(self._head) < len(data) <= _HEAD_BYTES:
            self._head = bytes(data)
        return data if isinstance(data, Body) else bytes(data)

    def _check(self, *, by_content: bool = True) -> None:
        self._checked = time.monotonic()
        now = retried(self._url, self._place.look_up)
        if now.version != self.entry.version or (by_content and self._end and self._end != self._last_bytes()):
            raise replaced(self._url)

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
