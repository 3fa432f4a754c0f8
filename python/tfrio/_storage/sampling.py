"""The records that stand for a set of files: the starts of files spread over it."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

_MOST_FILES = 64
_BATCH_RECORDS = 256


def spread(files: Sequence[T]) -> Sequence[T]:
    """A few of the files, evenly spaced."""
    return files[:: math.ceil(len(files) / _MOST_FILES) or 1]


@dataclass
class Sample(Generic[T]):
    """The first records of each file, in equal shares. What a short file leaves of its share goes to those after it."""

    files: Sequence[T]
    read: Callable[[T], AbstractContextManager[Iterator[bytes]]]
    most_records: int = sys.maxsize
    #: Every file gives one record, however large.
    most_bytes: int = sys.maxsize
    #: Whether a file has more records than it gave. Iterating finds that out.
    is_cut: bool = False

    def __iter__(self) -> Iterator[bytes]:
        return (record for _, _, batch in self.batches(look_further=True) for record in batch)

    def batches(self, *, look_further: bool = False) -> Generator[tuple[T, int, list[bytes]], None, None]:
        """Each with its file and the number of its first record. Only `look_further` reads beyond them."""
        records_left, bytes_left = self.most_records, self.most_bytes
        for done, file in enumerate(self.files):
            sharers = len(self.files) - done
            most_records, most_bytes = -(-records_left // sharers), bytes_left // sharers
            taken = size = 0
            with self.read(file) as records:
                while batch := list(itertools.islice(records, _batch_size(taken, size, most_records, most_bytes))):
                    yield file, taken, batch
                    taken, size = taken + len(batch), size + sum(map(len, batch))
                if look_further and next(records, None) is not None:
                    self.is_cut = True
            records_left, bytes_left = records_left - taken, bytes_left - size


def _batch_size(taken: int, size: int, most_records: int, most_bytes: int) -> int:
    """Batches start small, in case the records are huge, and end where records of the mean size fill the share."""
    fitting = max(-((size - most_bytes) * taken // size), 0) if size else _BATCH_RECORDS
    return min(most_records - taken, 1 + taken, fitting, _BATCH_RECORDS)
