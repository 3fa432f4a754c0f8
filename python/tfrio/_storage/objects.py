"""Python file objects. They are read from where they stood when the dataset was made, and never closed."""

from __future__ import annotations

import io
import os
import select
import threading
from collections.abc import Callable, Hashable
from typing import Any

from tfrio import _native
from tfrio._storage.base import File, Use, fingerprint
from tfrio._storage.secrets import shown
from tfrio.errors import FailedPreconditionError

# These can seek, but only by decompressing everything again.
_DECOMPRESSORS = ("bz2", "gzip", "lzma", "zipfile", "compression")
_PLAIN = (io.FileIO, io.BufferedReader, io.BufferedRandom)


class FileObject(File):
    def __init__(self, file: Any) -> None:
        if isinstance(file, io.TextIOBase):
            raise TypeError(
                "records are bytes, so the file must be open in binary mode; for stdin, use sys.stdin.buffer"
            )
        name = getattr(file, "name", None)
        name = shown(name.encode(errors="replace").decode()) if name and isinstance(name, str) else None
        self.name = self.location = name or f"<{type(file).__name__}>"
        self._file = file
        seekable = file.seekable() if hasattr(file, "seekable") else hasattr(file, "seek") and hasattr(file, "tell")
        self._start: int | None = file.tell() if seekable else None
        self.is_pipe = not seekable or type(file).__module__.partition(".")[0] in _DECOMPRESSORS
        self._used = False

    def storage(self, use: Use = "look") -> _native.Storage:
        return _native.Storage.hosted(self._open, self.name, self.is_pipe)

    def stamp(self) -> Hashable:
        return None if self.is_pipe else self._size()

    def fingerprint(self) -> bytes:
        return fingerprint(self._size(), self._read_at)

    def _open(self) -> tuple[int | None, Callable[[int, int], bytes | None]]:
        if not self.is_pipe:
            return self._size(), self._read_at
        if self._start is not None:
            return None, self._pass_from(self._start)
        if self._used:
            raise FailedPreconditionError(
                f"{self.name}: the stream has been read already, and cannot go back", self.name
            )
        self._used = True
        return None, self._read_on

    def _size(self) -> int:
        with _lock(self._file):
            before = self._file.tell()
            self._file.seek(0, os.SEEK_END)
            size: int = self._file.tell() - self._start
            self._file.seek(before)
            return max(size, 0)

    def _read_at(self, offset: int, count: int) -> bytes:
        offset += self._start or 0
        if type(self._file) in _PLAIN and type(getattr(self._file, "raw", self._file)) is io.FileIO:
            # The file's position is shared with forked processes, so it is left alone.
            return os.pread(self._file.fileno(), count, offset)
        with _lock(self._file):
            before = self._file.tell()
            self._file.seek(offset)
            data = bytes(self._file.read(count))
            self._file.seek(before)
            return data

    def _pass_from(self, position: int) -> Callable[[int, int], bytes]:
        """Reads in order. Another pass, even an abandoned one, may move the file between two reads."""

        def read(_: int, count: int) -> bytes:
            nonlocal position
            with _lock(self._file):
                if self._file.tell() != position:
                    self._file.seek(position)
                data = bytes(self._file.read(count))
                position += len(data)
                return data

        return read

    def _read_on(self, _: int, count: int) -> bytes | None:
        # A thread that is blocked inside a buffered file holds its lock, which is fatal when Python exits.
        if type(getattr(self._file, "raw", self._file)) is io.FileIO:
            waiting = select.poll()
            waiting.register(self._file, select.POLLIN)
            if not waiting.poll(20):
                return None
        eager = isinstance(self._file, io.BufferedReader)
        data = self._file.read1(count) if eager else self._file.read(count)
        return None if data is None else bytes(data)


_LOCKS = [threading.Lock() for _ in range(61)]


def _lock(file: Any) -> threading.Lock:
    """One file object may serve several datasets, so its lock is found by its identity."""
    return _LOCKS[id(file) % len(_LOCKS)]


def _forget_locks() -> None:
    _LOCKS[:] = [threading.Lock() for _ in _LOCKS]


os.register_at_fork(after_in_child=_forget_locks)
