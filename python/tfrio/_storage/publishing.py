"""Files that appear whole or not at all, in place of older ones. The core publishes a writer's own files."""

from __future__ import annotations

import contextlib
import errno
import functools
import operator
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from tfrio._storage import indexes
from tfrio._storage.sinks import RemoteSink, remove_object, unshared_client
from tfrio._storage.urls import is_url

_MOST_BYTES_IN_MEMORY = 16 << 20


@contextlib.contextmanager
def published(
    name: str, storage_options: Mapping[str, Any] | None = None, *, is_index: bool = False
) -> Iterator[IO[bytes]]:
    """A file that appears under a path or URL if the block succeeds.

    An index has no indexes to remove, and need not be synced, since every reader checks it.
    """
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
        if not is_index:
            file.flush()
            os.fsync(file.fileno())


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
        names = sorted(os.listdir(stage))
        olds = {os.path.basename(old): old for old in replaced}
        for name in names:
            _inherit_rights(stage / name, [olds[name]] if name in olds else replaced)
        if not is_index:
            remove(indexes.of_all([*replaced, *(str(folder / name) for name in names)]))
        if len(names) > 1 or list(olds) != names:
            # The old files go first, so that a crash cannot leave a whole set made of old and new shards.
            remove(replaced)
        for name in names:
            os.replace(stage / name, folder / name)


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
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if client:
                remove_object(client, name, client._strip_protocol(name))
                continue
            os.unlink(name)
            if os.path.basename(folder := os.path.dirname(name)) == indexes.FOLDER:
                with contextlib.suppress(OSError):  # it goes with the last index
                    os.rmdir(folder)


def _inherit_rights(new: Path, replaced: Sequence[str]) -> None:
    """Passes on the owner, the group, and the rights that all had, as far as this user and this file system allow."""
    if not (olds := [os.stat(name) for name in replaced if os.path.exists(name)]):
        return
    mode = functools.reduce(operator.and_, (stat.S_IMODE(old.st_mode) for old in olds))
    for owner in (olds[0].st_uid, -1):
        with contextlib.suppress(OSError):
            os.chown(new, owner, olds[0].st_gid)
            break
    if any(old.st_gid != os.stat(new).st_gid for old in olds):
        mode &= ~0o070 | mode << 3  # another group gets only what everyone had
    with contextlib.suppress(OSError):
        os.chmod(new, mode)
