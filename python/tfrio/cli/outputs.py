"""Where a command writes. An output appears only when it is whole, and never in place of an input."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

import tfrio
from tfrio._storage.names import file_system, shards_of
from tfrio._storage.publishing import published, remove, remove_indexes, staging
from tfrio._storage.remote import RemoteFileSystem
from tfrio._storage.secrets import shown
from tfrio._storage.sinks import is_stream
from tfrio._storage.urls import is_url, split_chain, split_name
from tfrio._write.writer import BaseWriter
from tfrio.cli.inputs import STDIN, Input, in_batches
from tfrio.cli.report import UsageError
from tfrio.cli.terminal import Progress

SHARD_SUFFIX = r"-\d{5,}-of-\d{5,}"


def writes_to_stream(out: str) -> bool:
    return out == "-" or is_stream(out)


def compression_for(out: str, asked: str | None, default: str = "none") -> str:
    extension = os.path.splitext(split_name(out)[1].lower())[1]
    if not asked and extension in (".zst", ".zstd", ".bz2", ".xz", ".lz4", ".snappy", ".zip"):
        raise UsageError(f"{out}: there is no {extension} compression; choose none, gzip or zlib with --compression")
    return asked or {".gz": "gzip", ".gzip": "gzip", ".zlib": "zlib"}.get(extension, default)


def copy_records(records: Iterable[bytes], writer: BaseWriter, progress: Progress) -> None:
    for batch in in_batches(records):
        writer.write_records(batch)
        progress.advance(len(batch))


def refuse_replacing(existing: Sequence[str], inputs: Iterable[Input], force: bool) -> None:
    """Raises unless the files that are about to be replaced may be."""
    if not existing:
        return
    read = {_identity(given.location) for given in inputs}
    for name in existing:
        if _identity(name) in read:
            raise UsageError(f"{name} is an input, and is never overwritten; choose another output")
    if not force:
        raise UsageError(f"{existing[0]} exists; add --force to replace it")


def _identity(name: str) -> object:
    """The same under each of a file's names. A member of an archive counts as the archive."""
    if is_url(name):
        _, link, after = split_chain(name)
        if after:
            # A cache's link may have the path, and the next one only the protocol.
            path = link.partition("://")[2] if after.index("://") == len(after) - 3 else ""
            return _identity(after.removeprefix("::") + path)
        client, name, before, _ = RemoteFileSystem(None).place(link)
        if before not in ("file://", "local://"):
            return client._fs_token, name
    status = os.stat(sys.stdin.fileno() if name == STDIN else name)
    return status.st_dev, status.st_ino


class Output:
    """One file, or with `shards` or `max_shard_bytes` the prefix of a set, whose names end in `suffix`.

    It is checked when it is made.

    Attributes:
        names: What was written, once it has been.
        folder: The local folder that it goes to, if any.
    """

    def __init__(
        self,
        name: str,
        inputs: Sequence[Input],
        force: bool,
        shards: int | None = None,
        max_shard_bytes: int | None = None,
        suffix: str = "",
    ) -> None:
        self._name, self._suffix = name, suffix
        self._split = (shards, max_shard_bytes) if shards or max_shard_bytes else None
        self.names = [name]
        self.folder: Path | None = None
        self._replaced: list[str] = []
        if writes_to_stream(name):
            if self._split:
                raise UsageError(f"{name} is a stream, so it cannot be written in shards")
            return
        system = file_system(name, None)
        if not os.path.basename(name) or (not self._split and system.kind(name) == "folder"):
            raise UsageError(f"{name!r} is a folder; name a file in it, such as {os.path.join(name, 'train')!r}")
        if not is_url(name):
            # A link is written through, not replaced.
            self._name = name if self._split else os.path.realpath(name)
            self.folder = Path(self._name).parent
        if self._split:
            self._replaced = [shard.named() for shard in shards_of(system, name, suffix)]
            refuse_replacing(self._replaced, inputs, force)
        elif system.kind(self._name):
            self._replaced = [self._name]
            refuse_replacing([name if system.kind(name) else self._name], inputs, force)

    @contextlib.contextmanager
    def _staged(self) -> Iterator[str]:
        """The name to write to."""
        if self.folder is None:
            yield self._name
            return
        with staging(self.folder, self._replaced) as stage:
            yield str(stage / os.path.basename(self._name))
            self._remove_indexes_of_link()

    def _remove_indexes_of_link(self) -> None:
        """Publishing knows only of the file that a link leads to."""
        if self.folder and not self._split:
            remove_indexes(self.names)

    @contextlib.contextmanager
    def file(self) -> Iterator[IO[bytes]]:
        if self._name == "-":
            yield sys.stdout.buffer
            return
        with open(self._name, "wb") if is_stream(self._name) else published(self._name) as file:
            yield file
            self._remove_indexes_of_link()

    @contextlib.contextmanager
    def records(self, compression: str) -> Iterator[BaseWriter]:
        options = None if compression == "none" else compression
        with self._staged() as name:
            if self._split:
                with tfrio.ShardedWriter(name, *self._split, options, suffix=self._suffix) as sharded:
                    yield sharded
                    # That set is about to be removed.
                    warnings.filterwarnings("ignore", ".* is left from another set of shards")
                self.names = sharded.paths
                if self.folder:
                    self.names = [self._name + path.removeprefix(name) for path in sharded.paths]
                elif stale := sorted(set(self._replaced) - set(self.names)):
                    remove_indexes(stale)
                    remove(stale)
            else:
                with tfrio.TFRecordWriter(sys.stdout.buffer if name == "-" else name, options) as writer:
                    yield writer

    def __str__(self) -> str:
        return shown(f"{self._name}@{len(self.names)}{self._suffix}" if self._split else self.names[0])
