"""Destinations that the core reaches through Python: file objects, pipes, devices and URLs.

The methods are those of the core's `Sink`. Regular local files do not come here.
"""

from __future__ import annotations

import contextlib
import errno
import io
import os
import re
import stat
from collections.abc import Callable, Mapping
from typing import Any

from tfrio.errors import InvalidArgumentError

# Where an upload stays invisible until it is committed. Elsewhere a hidden file is renamed.
_TRANSACTIONAL = {"gcs", "gs", "memory", "s3", "s3a"}


def is_url(name: str) -> bool:
    return re.match(r"(\w[\w+.-]*::)*[A-Za-z][\w+.-]*://", name) is not None


def is_stream(name: str) -> bool:
    """Whether the name is a pipe, a device or an open descriptor, none of which a rename may replace."""
    if re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)|/proc/\w+/fd/\d+", name):
        return True
    try:
        mode = os.stat(name).st_mode
    except OSError:
        return False
    return not stat.S_ISREG(mode) and not stat.S_ISDIR(mode)


class StreamSink:
    """Writes in place. The file is closed only if it is `owned`."""

    def __init__(self, file: Any, *, owned: bool) -> None:
        if isinstance(file, io.TextIOBase):
            raise TypeError("records are bytes, so the file must be open in binary mode")
        self._file = file
        self._owned = owned

    def write(self, data: bytes | memoryview) -> None:
        while data:
            count = self._file.write(data)
            if count is None and not isinstance(self._file, io.RawIOBase):
                return  # a simple file object, which takes everything and counts nothing
            if not count:
                raise BlockingIOError(errno.EAGAIN, "the file took no bytes; it must be in blocking mode")
            data = memoryview(data)[count:]

    def checkpoint(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()

    def seal(self) -> None:
        if self._owned:
            self._file.close()
        else:
            self.checkpoint()

    def remove_index(self) -> None:
        """A stream has none."""

    def publish(self) -> None:
        """A stream's bytes are out already."""

    def abandon(self) -> None:
        if self._owned:
            self._file.close()


class RemoteSink(StreamSink):
    """An upload through fsspec, which appears only when it is published."""

    def __init__(self, fs: Any, url: str, provisional: bool) -> None:
        self._fs = fs
        self.aim(url)
        self._hidden: str | None = None
        if provisional or url.partition("://")[0] not in _TRANSACTIONAL:
            folder, slash, name = self._path.rpartition("/")
            self._hidden = f"{folder}{slash}.{name}.{os.urandom(6).hex()}.partial"
            file = fs.open(self._hidden, "wb")
        else:
            # Some file systems heed only a transaction, not `autocommit`. The file is taken out of it to be
            # committed alone.
            with fs.transaction as transaction:
                file = fs.open(self._path, "wb")
                transaction.files.clear()
        super().__init__(file, owned=True)

    def checkpoint(self) -> None:
        """An object cannot grow once it is visible, so nothing appears before the end."""

    def aim(self, url: str) -> None:
        self._path: str = self._fs._strip_protocol(url)

    def withdraw(self) -> None:
        self._remove(self._path)

    def remove_index(self) -> None:
        self._remove(f"{self._path}.idx")

    def publish(self) -> None:
        if self._hidden is None:
            self._file.commit()
        else:
            self._fs.mv(self._hidden, self._path)
        self._file = None
        self._fs.invalidate_cache()

    def abandon(self) -> None:
        if self._file is None:
            return
        if self._hidden is None:
            # Closing would upload the rest, and fsspec closes a file that is collected.
            with contextlib.suppress(AttributeError):
                self._file.closed = True
            self._file.discard()
        else:
            try:
                self._file.close()
            finally:
                self._remove(self._hidden)

    def _remove(self, path: str) -> None:
        # Asking first lets a user who may not delete write new files.
        if self._fs.exists(path):
            self._fs.rm_file(path)


def remote_opener(name: str, storage_options: Mapping[str, Any] | None) -> Callable[[str, bool], RemoteSink] | None:
    """What opens the files of a URL, or `None` for a local path."""
    if not is_url(name):
        return None
    if "::" in name.partition("://")[0]:
        raise InvalidArgumentError(f"{name}: a chained URL cannot be written", name)
    try:
        import fsspec
    except ImportError as error:
        raise ImportError(f'writing {name} needs fsspec: pip install ".[storage]"') from error
    # An instance of our own, because a transaction takes in every file that its instance opens.
    fs, _ = fsspec.core.url_to_fs(name, **{**(storage_options or {}), "skip_instance_cache": True})
    return lambda url, provisional: RemoteSink(fs, url, provisional)
