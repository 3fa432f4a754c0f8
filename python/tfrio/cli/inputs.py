"""The files that a command was given."""

from __future__ import annotations

import contextlib
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import tfrio
from tfrio._files.names import resolve
from tfrio._urls import is_url
from tfrio.cli.report import UsageError

GZIP_MAGIC = b"\x1f\x8b\x08"
_BATCH_RECORDS = 2048
_BATCH_BYTES = 8 << 20


@dataclass(frozen=True)
class Input:
    name: str
    #: Standard input, or the copy of a pipe.
    stream: IO[bytes] | None = None

    @property
    def source(self) -> Any:
        """What `TFRecordDataset` takes."""
        return self.stream or self.name

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.stream:
            try:
                yield self.stream
            finally:
                self.stream.seek(0)
        else:
            with _open_url(self.name) if is_url(self.name) else open(self.name, "rb") as file:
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
        return "jsonl" if head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{") else named_format(self.name)


def _open_url(url: str) -> Any:
    import fsspec  # which is there, since the URL was found

    return fsspec.open(url, "rb")


def named_format(name: str) -> str:
    extension = os.path.splitext(name.lower().removesuffix(".gz"))[1]
    return {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet"}.get(extension, "tfrecord")


def find(names: Sequence[str]) -> list[Input]:
    """The files behind the names, all of which must exist. A pipe among them can be read once."""
    inputs = []
    for name in names:
        if name == "-":
            inputs.append(Input("<stdin>", sys.stdin.buffer))
            continue
        try:
            inputs += [Input(file.name) for file in resolve(name)]
        except tfrio.errors.UnavailableError:
            raise
        except tfrio.errors.OpError as error:
            raise UsageError(error.message) from None
    return inputs


@contextlib.contextmanager
def rereadable(names: Sequence[str]) -> Iterator[list[Input]]:
    """As `find`, with each pipe copied to a temporary file."""
    with contextlib.ExitStack() as stack:
        inputs = find(names)
        for number, given in enumerate(inputs):
            if given.stream or not (is_url(given.name) or os.path.isfile(given.name)):
                raw = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
                raw.name = given.name  # for error messages
                copy = stack.enter_context(io.BufferedRandom(raw))
                shutil.copyfileobj(given.stream or stack.enter_context(given.open()), copy)
                copy.seek(0)
                inputs[number] = Input(given.name, copy)
        yield inputs


def dataset(inputs: Sequence[Input], **options: Any) -> tfrio.Dataset:
    return tfrio.TFRecordDataset([given.source for given in inputs], **options)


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
