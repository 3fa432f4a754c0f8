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

from tfrio import _native
from tfrio._storage import indexes
from tfrio._storage.dialects import dialect_of
from tfrio._storage.patterns import has_wildcards
from tfrio._storage.requesting import as_our_errors, connect, retried
from tfrio._storage.secrets import shown
from tfrio._storage.urls import is_url, is_web, split_name
from tfrio.errors import InvalidArgumentError, UnimplementedError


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
    """An upload through fsspec, which appears only when it is published.

    Its requests are tried again only by the client, which alone knows how much of a failed one took effect.
    """

    def __init__(self, fs: Any, name: str, provisional: bool, locate: Callable[[str], str] = str) -> None:
        """`locate` gives the URL of a name."""
        self._fs, self._locate = fs, locate
        self.aim(name)
        self._hidden: str | None = None
        folder, slash, name = self._path.rpartition("/")
        has_folders = not dialect_of(self._url).commits_uploads
        with as_our_errors(self._url):
            if has_folders and folder.endswith(f"/{indexes.FOLDER}"):
                fs.makedirs(folder, exist_ok=True)
            if provisional or has_folders:
                self._hidden = f"{folder}{slash}.{name}.{os.urandom(6).hex()}.partial"
                file = fs.open(self._hidden, "wb")
            else:
                # Some file systems heed only a transaction, not `autocommit`. The file is taken out of it to be
                # committed alone.
                with fs.transaction as transaction:
                    file = fs.open(self._path, "wb")
                    transaction.files.clear()
        super().__init__(file, owned=True)

    def write(self, data: bytes | memoryview) -> None:
        with as_our_errors(self._url):
            super().write(data)

    def checkpoint(self) -> None:
        """An object cannot grow once it is visible, so nothing appears before the end."""

    def seal(self) -> None:
        with as_our_errors(self._url):
            super().seal()

    def aim(self, name: str) -> None:
        self._url = self._locate(name)
        self._path: str = self._fs._strip_protocol(self._url)

    def withdraw(self) -> None:
        self._remove(self._path)

    def remove_index(self) -> None:
        remove_indexes_of(self._fs, self._url)

    def publish(self) -> None:
        with as_our_errors(self._url):
            if self._hidden is None:
                self._file.commit()
            else:
                self._move(self._hidden)
        self._file = None
        self._fs.invalidate_cache()

    def _move(self, hidden: str) -> None:
        if has_wildcards(hidden):  # which `mv` would take for a pattern
            self._fs.cp_file(hidden, self._path)
            self._fs.rm_file(hidden)
        else:
            self._fs.mv(hidden, self._path)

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
        remove_object(self._fs, self._url, path)


def remove_object(fs: Any, url: str, path: str) -> None:
    # Asking first lets a user who may not delete write new files.
    try:
        retried(url, lambda: fs.info(path))
    except (FileNotFoundError, PermissionError):
        return
    with contextlib.suppress(FileNotFoundError):
        retried(url, lambda: fs.rm_file(path))


def remove_indexes_of(fs: Any, url: str) -> None:
    own, dali = map(fs._strip_protocol, indexes.index_names(url))
    # Without the right to list, S3 answers "forbidden" for a name that does not exist. Readers check an index.
    with contextlib.suppress(PermissionError):
        remove_object(fs, url, own)
    with contextlib.suppress(PermissionError, FileNotFoundError):
        if _native.starts_as_dali(retried(url, lambda: fs.head(dali))):
            remove_object(fs, url, dali)


def name_and_opener(
    name: str, storage_options: Mapping[str, Any] | None
) -> tuple[str, Callable[[str, bool], RemoteSink] | None]:
    """The name for the core, which quotes it in errors, and for a URL what opens the names made from it."""
    if not is_url(name):
        return name, None
    fs, (folder, base, tail) = unshared_client(name, storage_options), split_name(name)
    public = shown(folder)

    def locate(derived: str) -> str:
        return folder + derived.removeprefix(public) + tail

    return public + base, lambda derived, provisional: RemoteSink(fs, derived, provisional, locate)


def unshared_client(url: str, storage_options: Mapping[str, Any] | None) -> Any:
    """One that is not shared, because a transaction takes in every file that its client opens."""
    if "::" in url.partition("://")[0]:
        raise InvalidArgumentError(f"{shown(url)}: a chained URL cannot be written", shown(url))
    if is_web(url):
        raise UnimplementedError(f"{shown(url)}: a web server can only be read", shown(url))
    return connect(url, {**(storage_options or {}), "skip_instance_cache": True})
