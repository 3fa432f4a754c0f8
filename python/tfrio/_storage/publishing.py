"""Files that appear whole or not at all, in place of older ones. The core puts local ones in their place."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from tfrio import _native
from tfrio._storage.sinks import RemoteSink, remove_indexes_of, remove_object, unshared_client
from tfrio._storage.urls import is_url

_MOST_BYTES_IN_MEMORY = 16 << 20


@contextlib.contextmanager
def published(
    name: str, storage_options: Mapping[str, Any] | None = None, *, is_index: bool = False
) -> Iterator[IO[bytes]]:
    """A file that appears under a path or URL if the block succeeds. An index has no indexes to remove."""
    if is_url(name):
        # Parquet's writer needs more of a file than an upload has.
        with tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as copy:
            yield copy
            copy.seek(0)
            _upload(copy, name, storage_options, is_index)
        return
    path, replaced = Path(name), [name] if os.path.exists(name) else []
    with staging(path.parent, replaced, is_index=is_index) as stage, open(stage / path.name, "wb") as file:
        yield file


def _upload(content: IO[bytes], url: str, storage_options: Mapping[str, Any] | None, is_index: bool) -> None:
    sink = RemoteSink(unshared_client(url, storage_options), url, provisional=False)
    try:
        shutil.copyfileobj(content, sink)
        if not is_index:
            sink.remove_index()
        sink.seal()
        sink.publish()
    finally:
        with contextlib.suppress(Exception):  # the failure that led here is the one to report
            sink.abandon()


@contextlib.contextmanager
def staging(folder: Path, replaced: Sequence[str], *, is_index: bool = False) -> Iterator[Path]:
    """A hidden folder, whose files move into `folder` in place of `replaced` if the block succeeds."""
    with scratch(folder) as stage:
        yield stage
        _native.publish_folder(stage, folder, replaced, is_index)


@contextlib.contextmanager
def scratch(folder: Path | None) -> Iterator[Path]:
    """A hidden temporary folder inside `folder`, which is made if need be."""
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        temporary = tempfile.TemporaryDirectory(prefix=".tfrio-", suffix=".partial", dir=folder)
    except OSError as error:
        kind = PermissionError if error.errno == errno.EROFS else type(error)
        raise kind(error.errno, f"cannot write in this folder: {error.strerror}", str(folder)) from None
    with temporary as name:
        yield Path(name)


def remove(names: Sequence[str], storage_options: Mapping[str, Any] | None = None) -> None:
    """Removes those of some files that exist. They are all local, or all on one server."""
    client = unshared_client(names[0], storage_options) if names and is_url(names[0]) else None
    for name in names:
        if client:
            remove_object(client, name, client._strip_protocol(name))
        else:
            _native.remove_file(name)


def remove_indexes(names: Sequence[str], storage_options: Mapping[str, Any] | None = None) -> None:
    """As `remove`, for the indexes beside those files."""
    client = unshared_client(names[0], storage_options) if names and is_url(names[0]) else None
    for name in names:
        if client:
            remove_indexes_of(client, name)
        else:
            _native.remove_indexes(name)
