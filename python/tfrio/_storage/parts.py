"""Runs of whole records in a plain file, for machines that each read one."""

from __future__ import annotations

import itertools
import os
import weakref
from collections.abc import Callable, Hashable

from tfrio import _native
from tfrio._storage.base import File, Use
from tfrio._storage.bodies import Content
from tfrio._storage.file_set import FileSet
from tfrio._storage.local import LocalFile
from tfrio._storage.remote import RemoteFile
from tfrio.errors import DataLossError, FailedPreconditionError, OpError


class Part(File):
    """`records` records of a file, from record `first`, which lie between the offsets `start` and `end`."""

    def __init__(
        self, file: LocalFile | RemoteFile, whole: bytes, first: int, records: int, start: int, end: int
    ) -> None:
        self.name, self.location = file.name, file.location
        self.first, self.records, self.start, self.end = first, records, start, end
        self._file, self._whole = file, whole

    def storage(self, use: Use = "look") -> _native.Storage:
        if self._file.fingerprint() != self._whole:
            raise DataLossError(f"{self.name}: the file has changed since it was split into parts", self.name)
        return _native.Storage.hosted(self._open, self.name, False)

    def _open(self) -> tuple[int, Callable[[int, int], Content]]:
        read = self._file.reader().receive if isinstance(self._file, RemoteFile) else _local_reader(self._file.path)
        return self.end - self.start, lambda offset, count: read(self.start + offset, count)

    def stamp(self) -> Hashable:
        return self._file.stamp()

    def fingerprint(self) -> bytes:
        return b"%d %d %b" % (self.start, self.end, self._whole)

    def in_whole(self, error: OpError) -> OpError:
        """An error of the core's, with its place counted from the start of the file and not of the part."""
        if error.record is None or error.offset is None:
            return error
        record, offset = self.first + error.record, self.start + error.offset
        place = "record {}, offset {}".format
        message = error.message.replace(place(error.record, error.offset), place(record, offset), 1)
        return type(error)(message, error.path, record, offset, error.feature)


def _local_reader(path: str) -> Callable[[int, int], bytes]:
    descriptor = os.open(path, os.O_RDONLY)

    def read(offset: int, count: int) -> bytes:
        return os.pread(descriptor, count, offset)

    weakref.finalize(read, os.close, descriptor)
    return read


def split(source: FileSet, count: int) -> list[File]:
    """The one file of `source` in up to `count` parts of about as many records each.

    It takes a pass over the headers, unless there is an index file. A compressed or damaged file stays whole.
    """
    (file,) = source.files
    assert isinstance(file, LocalFile | RemoteFile)
    whole = file.fingerprint()
    try:
        index = source.index(inflates=False)
    except (FailedPreconditionError, DataLossError):
        return [file]
    if index.has_compressed or not (total := index.starts[-1]):
        return [file]
    firsts = sorted({total * number // count for number in range(count)})
    cuts = [*((first, index.offset(0, first)) for first in firsts), (total, index.stored_bytes)]
    return [
        Part(file, whole, first, last - first, start, end) for (first, start), (last, end) in itertools.pairwise(cuts)
    ]
