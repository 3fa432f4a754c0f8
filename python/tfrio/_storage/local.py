"""Files of this machine."""

from __future__ import annotations

import errno
import os
import stat
from typing import IO, Literal

from tfrio import _native
from tfrio._storage.base import File, FileSystem, Use, fingerprint
from tfrio._storage.indexes import index_name, index_names
from tfrio.errors import OpError, PermissionDeniedError, UnknownError

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP)


class LocalFile(File):
    def __init__(self, name: str) -> None:
        self.name = self.location = name
        # The working folder may change before the file is read.
        self.path = name if os.path.isabs(name) else os.path.join(os.getcwd(), name)
        status = _status(name)
        self.is_pipe = status is not None and not stat.S_ISREG(status.st_mode)
        self.is_local = not self.is_pipe

    def storage(self, use: Use = "look") -> _native.Storage:
        return _native.Storage.local(self.path, self.name, self.is_pipe, use == "index")

    def stamp(self) -> tuple[int, ...] | None:
        status = _status(self.path)
        return status and (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def fingerprint(self) -> bytes:
        try:
            with open(self.path, "rb", buffering=0) as file:
                return fingerprint(file.seek(0, os.SEEK_END), lambda at, count: os.pread(file.fileno(), count, at))
        except FileNotFoundError:
            return b"missing"

    def stream(self) -> IO[bytes]:
        return open(self.path, "rb")

    def saved_index(self, index_dir: str | None) -> _native.Storage | None:
        for path in index_names(self.path, index_dir):
            index = _status(path)
            if index and (own := _status(self.path)) and index.st_mtime_ns >= own.st_mtime_ns:
                return _native.Storage.local(path, path, False)
        return None

    def save_index(self, content: bytes, format: str, index_dir: str | None) -> str:
        from tfrio._storage.publishing import published  # `tempfile` would slow every start

        with published(name := index_name(self.path, format, index_dir), is_index=True) as file:
            file.write(content)
        return name


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def _failure(name: str, error: OSError) -> OpError:
    kind = PermissionDeniedError if isinstance(error, PermissionError) else UnknownError
    return kind(f"{name}: {error.strerror}", name)


def _is_folder(entry: os.DirEntry[str]) -> bool | None:
    try:
        return entry.is_dir()
    except OSError:
        return None


class LocalFileSystem(FileSystem):
    def kind(self, name: str) -> Literal["file", "folder"] | None:
        try:
            return "folder" if stat.S_ISDIR(os.stat(name).st_mode) else "file"
        except OSError as error:
            if error.errno in _ABSENT:
                return None
            raise _failure(name, error) from None

    def children(self, folder: str, prefix: str = "") -> dict[str, bool | None]:
        try:
            with os.scandir(folder or ".") as entries:
                return {entry.name: _is_folder(entry) for entry in entries if entry.name.startswith(prefix)}
        except OSError as error:
            if error.errno in _ABSENT:
                return {}
            raise _failure(folder or ".", error) from None

    def real_name(self, folder: str) -> str:
        return os.path.realpath(folder)

    def file(self, name: str, *, wanted: bool = True) -> File:
        return LocalFile(name)
