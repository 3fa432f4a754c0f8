"""Writing one file, and what that shares with writing shards."""

from __future__ import annotations

import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from types import TracebackType
from typing import IO, Any, Literal, NoReturn, Self, TypeAlias

from tfrio import _native
from tfrio._base.arguments import flag
from tfrio._storage.indexes import checked_index
from tfrio._storage.secrets import shown
from tfrio._storage.sinks import StreamSink, is_stream, name_and_opener
from tfrio._storage.urls import as_name, checked_options, is_url
from tfrio._write import values  # noqa: F401 (the native writer calls it, and should not have to load it)
from tfrio._write.options import Deflate, TFRecordOptions, deflate_settings
from tfrio.errors import InvalidArgumentError

PathName: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Options: TypeAlias = TFRecordOptions | str | int | None
IndexChoice: TypeAlias = bool | Literal["dali"]


class BaseWriter:
    """The methods of every writer. Threads may share one: each call's records stay whole."""

    def __init__(self, name: str, native: _native.Writer) -> None:
        self._name = name
        self._native = native
        weakref.finalize(self, _close_forgotten, name, native, id(_uncaught()))

    def write(self, record: Any) -> None:
        """Writes one record.

        Args:
            record: Anything bytes-like, a `str`, which is written as UTF-8, or a protobuf message.
        """
        self._native.write(record)

    def write_records(self, records: Iterable[Any]) -> None:
        """Writes several records.

        Args:
            records: An iterable of what `write` takes.
        """
        if isinstance(records, str | bytes | bytearray | memoryview):
            raise TypeError("write_records takes an iterable of records; write takes one")
        if isinstance(records, Mapping):
            raise TypeError("write_records takes an iterable of records; write_batch takes a dict of columns")
        self._native.write_records(records)

    def write_example(
        self, features: Mapping[str, Any] | None, sequence_features: Mapping[str, Any] | None = None
    ) -> None:
        """Writes one `Example`, or with `sequence_features` one `SequenceExample`.

        Integers and booleans are stored as int64, floats as float32, and a `str` as UTF-8. A float64 is rounded, with a
        warning once for each key. A value that would change by more than rounding is an error that names its feature.
        Nothing of that call is then written, and the writer goes on.

        Keys are sorted, so the same input gives the same bytes.

        Args:
            features: For each key, a number, a string, or a list or array of them, which is flattened in C order.
                `None` leaves the key out, and `[]` writes a feature with no kind.
            sequence_features: For each key, a list or array with a row for each step.
        """
        self._native.write_example(features, sequence_features)

    def write_batch(self, columns: Mapping[str, Any]) -> None:
        """Writes an `Example` for each row of some columns. This is the fastest way to write, and it releases the GIL.

        Values are stored as by `write_example`. The rows of a column share one kind, so integers among floats become
        floats. If a column is refused, no row is written.

        Args:
            columns: For each key, a row for each record. That is an array, a list, a `RaggedArray` with one ragged
                axis, or a `SparseArray` as `VarLenFeature` gives it. `None` in a list leaves the key out of that row.
        """
        self._native.write_batch(columns)

    def close(self) -> None:
        """Finishes and publishes what was written. Closing again does nothing, unless the writer has failed."""
        if not self._native.is_inherited:
            self._close()

    def _close(self) -> None:
        self._native.close()

    @property
    def closed(self) -> bool:
        """Whether the writer takes no more records."""
        return not self._native.is_open

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            self.close()
        elif not self._native.is_inherited and (note := self._native.abandon()):
            error.add_note(note)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a writer cannot be pickled; open one in each process, on its own tfrio.shard_name(...)")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._name!r}>"


class TFRecordWriter(BaseWriter):
    """Writes a TFRecord file, which appears under its name at the first `flush()` or at `close()`.

    Until then an older file of that name is untouched, and an exception that leaves the `with` block publishes nothing.
    Pipes, devices and file objects are written in place. Threads may share a writer, and each call's records stay
    whole.

    Args:
        path: A path, a URL, or a binary file object, which is left open.
        options: The compression: `"GZIP"`, `"ZLIB"`, a `TFRecordOptions`, or `None` for none.
        append: Whether to continue a local file in place. It is read first, and is refused if it is damaged or ZLIB.
        index: `True` also writes the index `.tfrio/NAME`, for random access. `"dali"` writes `NAME.idx`, which only a
            plain file can have.
        sync: Whether to wait until a local file is on the disk before publishing it.
        storage_options: The arguments for fsspec, where a name is a URL.
    """

    def __init__(
        self,
        path: PathName | IO[bytes],
        options: Options = None,
        *,
        append: bool = False,
        index: IndexChoice = False,
        sync: bool = True,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        deflate, index_format = checked_format(options, index)
        append, sync, storage_options = flag("append", append), flag("sync", sync), checked_options(storage_options)
        opener: Callable[[str, bool], object] | None
        if isinstance(path, str | bytes | os.PathLike):
            name = path_name(path)
            if is_url(name):
                _refuse(shown(name), "a URL", append=append)
                name, opener = name_and_opener(name, storage_options)
            elif is_stream(name):
                _refuse(name, "a pipe or a device", index=index)
                # Python's own file, since Ctrl-C can break off its wait for a reader.
                opener = _opener_of(StreamSink(open(name, "ab", buffering=0), owned=True))  # noqa: SIM115
            else:
                opener = None
        elif hasattr(path, "write"):
            name = shown(str(getattr(path, "name", f"<{type(path).__name__}>")))
            _refuse(name, "a file object", append=append, index=index)
            opener = _opener_of(StreamSink(path, owned=False))
        else:
            raise TypeError(f"path must be a path, a URL or a binary file object, not {type(path).__name__}")
        append = append and opener is None
        super().__init__(name, _native.Writer(name, deflate, opener, index=index_format, sync=sync, append=append))

    def flush(self) -> None:
        """Publishes the records so far. They stay, whatever happens later. A URL appears only at `close()`."""
        self._native.flush()


def path_name(path: PathName) -> str:
    name = as_name(path)
    if not name:
        raise InvalidArgumentError("the path is empty")
    return name


def checked_format(options: Options, index: IndexChoice) -> tuple[Deflate | None, str | None]:
    """The compression, and the format of the index."""
    deflate, index_format = deflate_settings(options), checked_index(index)
    if deflate and index_format == "dali":
        raise InvalidArgumentError("DALI's index cannot describe a compressed file; pass index=True")
    return deflate, index_format


def _refuse(name: str, what: str, **keywords: object) -> None:
    for keyword, given in keywords.items():
        if given:
            raise InvalidArgumentError(f"{name}: {keyword}={given!r} does not work on {what}", name)


def _opener_of(sink: StreamSink) -> Callable[[str, bool], StreamSink]:
    return lambda name, provisional: sink


def _uncaught() -> BaseException | None:
    """The last exception that reached the top, unless a prompt carried on after it."""
    return None if hasattr(sys, "ps1") else getattr(sys, "last_value", None)


def _close_forgotten(name: str, native: _native.Writer, earlier_exception: int) -> None:
    if not native.is_open:
        return
    exiting = not threading.main_thread().is_alive()
    if exiting and _uncaught() is not None and id(_uncaught()) != earlier_exception:
        outcome = f"and an exception ended the program. {native.abandon() or ''}".rstrip()
    else:
        native.close()
        outcome = "so it was closed now. Use `with`, or call close()."
    warnings.warn(f"The writer of {name!r} was never closed, {outcome}", stacklevel=1)
