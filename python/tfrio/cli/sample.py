"""The records that stand for a set of files."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from tfrio.cli.inputs import Input, dataset

MAX_RECORDS = 50_000
MAX_BYTES = 128 << 20
MAX_FILES = 64


def spread(inputs: Sequence[Input]) -> Sequence[Input]:
    """Up to `MAX_FILES` of the files, evenly spaced."""
    return inputs[:: math.ceil(len(inputs) / MAX_FILES)]


class Sample:
    """The starts of files spread over the set, or with `whole` everything. It can be iterated again.

    Attributes:
        partial: Whether records were left out. It is known after one pass.
    """

    def __init__(self, inputs: Sequence[Input], whole: bool = False) -> None:
        self.inputs = inputs if whole else spread(inputs)
        self.partial = len(self.inputs) < len(inputs)
        self._whole = whole

    def __iter__(self) -> Iterator[bytes]:
        return iter(dataset(self.inputs)) if self._whole else self._starts()

    def _starts(self) -> Iterator[bytes]:
        records_left, bytes_left = MAX_RECORDS, MAX_BYTES
        for number, given in enumerate(self.inputs):
            # What a short file leaves of its share goes to those after it.
            later = (len(self.inputs) - number - 1) / (len(self.inputs) - number)
            records_kept, bytes_kept = records_left * later, max(bytes_left, 0) * later
            with iter(dataset([given])) as records:
                for record in records:
                    if records_left <= records_kept or bytes_left <= bytes_kept:
                        self.partial = True
                        break
                    records_left, bytes_left = records_left - 1, bytes_left - len(record)
                    yield record
