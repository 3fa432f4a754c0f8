"""JSON Lines as records. A first pass finds each key's kind, since `1` is a float if another line has `1.5`."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import warnings
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, cast

from tfrio.cli.inputs import GZIP_MAGIC, Input
from tfrio.cli.json_rows import Findings, Key, Lines, serialized, surveyed
from tfrio.cli.processes import Processes
from tfrio.cli.report import DataError

# The largest record, of 2 GiB, fits as base64. A compressed file gets less, since it can be a thousandth of that size.
_LONGEST_LINE = 3 << 30
_LONGEST_INFLATED_LINE = 1 << 30
_TASK_CHARACTERS = 1 << 20


class JsonReader:
    """Takes all the inputs in this format, since a key has one kind in all of them."""

    def __init__(self, inputs: Sequence[Input]) -> None:
        self._inputs = inputs
        self._longest = max(map(_longest_line, inputs), default=0)
        self._findings: Findings | None = None
        self._warned: set[Key] = set()

    def records(self, some: Sequence[Input]) -> Iterator[bytes]:
        # Each process would hold several copies of a long line.
        with Processes(alone=self._longest > 16 * _TASK_CHARACTERS) as processes:
            try:
                self._findings = self._findings or _survey(self._inputs, processes)
                for _, result in processes.map(serialized, ((lines, self._findings) for lines in _tasks(some))):
                    records, lossy = result()
                    for key in [key for key in lossy if key not in self._warned]:
                        self._warned.add(key)
                        warnings.warn(lossy[key], stacklevel=1)
                    yield from records
            except MemoryError:
                names = ", ".join(given.name for given in self._inputs)
                raise DataError(f"{names}: a line of {self._longest} characters does not fit in memory") from None


def _survey(inputs: Sequence[Input], processes: Processes) -> Findings:
    """Lines that were begun before a key's kind had changed are read again, so the result is that of one process."""
    found = Findings()
    tasks = ((lines, Findings(found.columns)) for lines in _tasks(inputs))
    for (lines, before), result in processes.map(surveyed, tasks):
        after = result() if before.columns == found.columns else surveyed(lines, found)
        found = Findings(after.columns, found.measured | after.measured, found.foreign | after.foreign)
    return found


def _tasks(inputs: Sequence[Input]) -> Iterator[Lines]:
    for given in inputs:
        with _text(given) as text:
            start = 1
            while lines := text.readlines(_TASK_CHARACTERS):
                yield Lines(given.name, start, lines)
                start += len(lines)


@contextlib.contextmanager
def _text(given: Input) -> Iterator[io.TextIOWrapper]:
    with given.open() as stored:
        compressed = stored.read(3) == GZIP_MAGIC
        stored.seek(0)
        file = cast(IO[bytes], gzip.GzipFile(fileobj=stored)) if compressed else stored
        try:
            wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            file.seek(0)
            # Bytes that are not UTF-8 fail later, where their line is known.
            text = io.TextIOWrapper(file, "utf-16" if wide else "utf-8", "surrogateescape")
            try:
                yield text
            finally:
                text.detach()
        except (EOFError, UnicodeError, zlib.error, gzip.BadGzipFile) as error:
            raise DataError(f"{given.name}: {error}") from None


def _longest_line(given: Input) -> int:
    """Its length, to within 2^20. One that is too long is refused without being held."""
    number, length, longest = 1, 0, 0
    with _text(given) as text:
        inflated = isinstance(text.buffer, gzip.GzipFile)
        limit = _LONGEST_INFLATED_LINE if inflated else _LONGEST_LINE
        while piece := text.read(1 << 20):
            first, newline, rest = piece.partition("\n")
            length += len(first)
            if (longest := max(longest, length)) > limit:
                advice = "; if it is meant to be that long, decompress the file first" * inflated
                raise DataError(f"{given.name}, line {number}: a line may have at most {limit} characters{advice}")
            if newline:
                number, length = number + 1 + rest.count("\n"), len(rest.rpartition("\n")[2])
    return longest
