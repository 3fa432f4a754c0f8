"""Files of this machine."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Hashable
from typing import Literal

from tfrio import _native
from tfrio._files.base import SAMPLE_BYTES, File, FileSystem
from tfrio.errors import PermissionDeniedError


class LocalFile(File):
    def __init__(self, name: str) -> None:
        self.name = name
        # The working folder may change before the file is read.
        self.path = name if os.path.isabs(name) else os.path.join(os.getcwd(), name)
        status = _status(name)
        self.is_pipe = status is not None and not stat.S_ISREG(status.st_mode)
        self.is_local = not self.is_pipe

    def storage(self) -> _native.Storage:
        return _native.Storage.local(self.path, self.name, self.is_pipe)

    def stamp(self) -> Hashable:
        status = _status(self.path)
        return status and (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    def fingerprint(self) -> bytes:
        try:
            with open(self.path, "rb", buffering=0) as file:
                head, size = file.read(SAMPLE_BYTES), file.seek(0, os.SEEK_END)
                file.seek(max(size - SAMPLE_BYTES, 0))
                return b"%d %b%b" % (size, head, file.read(SAMPLE_BYTES))
        except FileNotFoundError:
            return b"missing"

    def _index_path(self, index_dir: str | None) -> str:
        return (self.path if index_dir is None else os.path.join(index_dir, os.path.basename(self.path))) + ".idx"

    def saved_index(self, index_dir: str | None) -> _native.Storage | None:
        for path in dict.fromkeys([self._index_path(index_dir), self._index_path(None)]):
            index = _status(path)
            if index and (own := _status(self.path)) and index.st_mtime_ns >= own.st_mtime_ns:
                return _native.Storage.local(path, path, False)
        return None

    def save_index(self, text: bytes, index_dir: str | None) -> str:
        return write_whole(self._index_path(index_dir), text)


def write_whole(path: str, content: bytes) -> str:
    folder, name = os.path.split(path)
    os.makedirs(folder or ".", exist_ok=True)
    hidden = os.path.join(folder, f".{name}.{os.urandom(6).hex()}.partial")
    try:
        with open(hidden, "wb") as file:
            file.write(content)
        os.replace(hidden, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(hidden)
    return path


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def _denied(name: str, error: PermissionError) -> PermissionDeniedError:
    return PermissionDeniedError(f"{name}: {error.strerror}", name)


class LocalFileSystem(FileSystem):
    def kind(self, name: str) -> Literal["file", "folder"] | None:
        try:
            return "folder" if stat.S_ISDIR(os.stat(name).st_mode) else "file"
        except PermissionError as error:
            raise _denied(name, error) from None
        except OSError:
            return None

    def files_in(self, folder: str) -> list[str]:
        try:
            with os.scandir(folder) as entries:
                return [entry.path for entry in entries if not entry.is_dir()]
        except PermissionError as error:
            raise _denied(folder, error) from None

    def glob(self, pattern: str) -> list[str]:
        import glob

        # Folders that exist are meant literally, even with brackets in their names.
        folder = os.path.dirname(pattern)
        while folder and not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        start, rest = glob.escape(folder), pattern[len(folder) :]
        matches = glob.glob(start + rest, recursive=True) or glob.glob(start + rest.replace("[", "[[]"), recursive=True)
        return [name for name in matches if not os.path.isdir(name)]

    def file(self, name: str) -> File:
        return LocalFile(name)
