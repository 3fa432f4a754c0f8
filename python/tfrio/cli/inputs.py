"""The files that a command was given."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import shutil
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, Unpack

import tfrio
from tfrio._storage import sets
from tfrio._storage.base import FileSystem
from tfrio._storage.file_set import ReadOptions
from tfrio._storage.names import Listing, file_system, listing, locator, no_such_file, require_whole
from tfrio._storage.sampling import Sample, spread
from tfrio._storage.secrets import shown
from tfrio._storage.urls import is_url, split_name
from tfrio.cli.report import UsageError

STDIN = "<stdin>"
GZIP_MAGIC = b"\x1f\x8b\x08"
_BATCH_RECORDS = 2048
_BATCH_BYTES = 8 << 20


@dataclass(frozen=True)
class Input:
    #: The path or URL.
    location: str
    #: Standard input, or the copy of a pipe.
    stream: IO[bytes] | None = None

    @property
    def name(self) -> str:
        """For people."""
        return shown(self.location)

    @property
    def source(self) -> Any:
        """What `TFRecordDataset` takes."""
        return self.stream or self.location

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.stream:
            try:
                yield self.stream
            finally:
                self.stream.seek(0)
        else:
            with file_system(self.location, None).file(self.location).stream() as file:
                yield file

    def size(self) -> int:
        with self.open() as file:
            return file.seek(0, os.SEEK_END)

    def compression(self) -> str:
        """`"none"`, `"gzip"` or `"zlib"`: the one with which the first record can be read."""
        for kind in ("none", "gzip", "zlib"):
            with contextlib.suppress(tfrio.errors.OpError):
                list(dataset([self], compression_type=kind).take(1))
                return kind
        return "unknown"

    def format(self) -> str:
        """`"tfrecord"`, `"jsonl"` or `"parquet"`, by the content or else by the extension."""
        with self.open() as file:
            head = file.read(4096)
        if head.startswith(GZIP_MAGIC):
            with contextlib.suppress(zlib.error):
                head = zlib.decompressobj(wbits=31).decompress(head, 4096)
        if head[4:8] == bytes(4):  # the high half of a record's length
            return "tfrecord"
        if head.startswith(b"PAR1"):
            return "parquet"
        return (
            "jsonl" if head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{") else named_format(self.location)
        )


def bare_name(name: str) -> str:
    """In lower case, with no folder, and with no extension of a compression."""
    return split_name(name)[1].lower().removesuffix(".gz").removesuffix(".zlib")


def named_format(name: str) -> str:
    extension = os.path.splitext(bare_name(name))[1]
    return {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet"}.get(extension, "tfrecord")


@contextlib.contextmanager
def as_usage_errors() -> Iterator[None]:
    """What is wrong with a name is the caller's fault, unlike an outage."""
    try:
        yield
    except tfrio.errors.UnavailableError:
        raise
    except tfrio.errors.OpError as error:
        raise UsageError(error.message) from None


class Selection(NamedTuple):
    """What one folder or pattern found, or with no pattern all the files that were named one by one."""

    system: FileSystem
    name: str
    found: Listing


def select(names: Sequence[str]) -> tuple[list[Input], list[Selection]]:
    """The files behind the names, all of which must exist, and how they were found."""
    inputs, selections = [], []
    listed: dict[FileSystem, list[str]] = {}
    for system, name in map(locator(None), names):
        if name == "-":
            inputs.append(Input(STDIN, sys.stdin.buffer))
            continue
        with as_usage_errors():
            if not (found := listing(system, name)):
                raise no_such_file(system, name)
        inputs += map(Input, found.names)
        if found.pattern:
            selections.append(Selection(system, name, found))
        else:
            listed.setdefault(system, []).extend(found.names)
    return inputs, selections + [Selection(system, "", Listing(files)) for system, files in listed.items()]


def find(names: Sequence[str], *, all_splits: bool = False) -> list[Input]:
    """The files, of which each folder or pattern must give one whole dataset. A pipe among them can be read once."""
    inputs, selections = select(names)
    for system, name, found in selections:
        with as_usage_errors():
            require_whole(system, name, found, all_splits=all_splits)
        if not found.pattern:
            # A list is taken as it is, but a shell may have made it from a pattern.
            joined = () if all_splits else sets.joined_splits(system, found.names)
            for flaw in itertools.chain(sets.flaws(system, found.names), joined):
                warnings.warn(flaw.message, stacklevel=1)
    return inputs


@contextlib.contextmanager
def rereadable(names: Sequence[str], *, all_splits: bool = False, is_whole: bool = False) -> Iterator[list[Input]]:
    """As `find`, with each pipe copied to a temporary file. With `is_whole`, the names are meant as they are."""
    with contextlib.ExitStack() as stack:
        inputs = select(names)[0] if is_whole else find(names, all_splits=all_splits)
        for number, given in enumerate(inputs):
            if given.stream or not (is_url(given.location) or os.path.isfile(given.location)):
                raw = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                raw.name = given.name  # for error messages
                copy = stack.enter_context(io.BufferedRandom(raw))
                shutil.copyfileobj(given.stream or stack.enter_context(given.open()), copy)
                copy.seek(0)
                inputs[number] = Input(given.location, copy)
        yield inputs


def dataset(
    inputs: Sequence[Input], num_parallel_reads: int | None = None, **options: Unpack[ReadOptions]
) -> tfrio.Dataset:
    return tfrio.TFRecordDataset([given.source for given in inputs], num_parallel_reads=num_parallel_reads, **options)


def sample(inputs: Sequence[Input], most_records: int, most_bytes: int = sys.maxsize) -> Sample[Input]:
    return Sample(spread(inputs), lambda given: iter(dataset([given])), most_records, most_bytes)


def in_batches(records: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Lists that are bounded both in records and in bytes."""
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record)
        if size >= _BATCH_BYTES or len(batch) == _BATCH_RECORDS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
