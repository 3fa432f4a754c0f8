"""A list of files, how to read them, and what has been learned about them."""

from __future__ import annotations

import contextlib
import copy
import json
import os
import sys
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from tfrio import _native
from tfrio._base.arguments import choice, compression, flag, integer
from tfrio._storage.base import File
from tfrio._storage.indexes import FORMATS, checked_index_dir, index_name
from tfrio._storage.names import entries, listing, locator, no_such_file, require_whole, resolve
from tfrio._storage.urls import checked_options
from tfrio.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError

MAX_RECORD_BYTES = 2**31


class _OptionsWithoutIndexDir(TypedDict, total=False):
    compression_type: str | None
    on_error: Literal["raise", "skip"]
    verify: bool
    threads: int | None
    storage_options: Mapping[str, Any] | None
    max_record_bytes: int


class ReadOptions(_OptionsWithoutIndexDir, total=False):
    """The keywords of all that reads files. `TFRecordDataset` describes them."""

    index_dir: str | os.PathLike[str] | None


class Extent(NamedTuple):
    """How many records a file must hold, and the numbers of those that are read."""

    records: int
    start: int
    end: int


class NoMatchError(NotFoundError, InvalidArgumentError):
    """`list_files` found nothing. TensorFlow raises the second of these for that."""


def default_threads() -> int:
    """The cores that this process may use, shared among the workers of a torch `DataLoader`."""
    loader = sys.modules.get("torch.utils.data")
    worker = loader.get_worker_info() if loader else None
    return max(1, _native.usable_cores() // (worker.num_workers if worker else 1))


class FileSet:
    """The files that `filenames` stands for. The arguments are those of `TFRecordDataset`."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        *,
        on_error: str = "raise",
        verify: bool = True,
        threads: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
        index_dir: Any = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
    ) -> None:
        self.options = {
            "compression": compression(compression_type, allow_auto=True),
            "verify": flag("verify", verify),
            "skip": choice("on_error", on_error, "raise", "skip") == "skip",
            "max_record_bytes": integer("max_record_bytes", max_record_bytes, 0),
        }
        self.threads = None if threads is None else integer("threads", threads, 1)
        self.index_dir = checked_index_dir(index_dir)
        self.files: list[File] = resolve(filenames, checked_options(storage_options), keep_missing=self.skips)
        #: One for each file, or none.
        self.extents: Sequence[Extent] = ()
        self._learned: dict[Hashable, Any] = {}
        self._stamps: list[Hashable] = []

    @classmethod
    def matching(cls, patterns: Any, storage_options: Mapping[str, Any] | None) -> FileSet:
        """The files that match any of the patterns, sorted across all of them as TensorFlow does."""
        source = cls([])
        for system, name in map(locator(checked_options(storage_options)), entries(patterns)):
            try:
                if not (found := listing(system, name, side_files_if_alone=True)):
                    raise no_such_file(system, name)
            except NotFoundError as error:
                raise NoMatchError(error.message, error.path) from None
            require_whole(system, name, found)
            source.files += map(system.file, found.names)
        if not source.files:
            raise NoMatchError("no file matches an empty list of patterns")
        source.files.sort(key=lambda file: os.fsencode(file.location))
        return source

    def with_files(self, files: list[File], extents: Sequence[Extent] = ()) -> FileSet:
        """Other files, read in the same way."""
        other = copy.copy(self)
        other.files, other.extents, other._learned, other._stamps = files, extents, {}, []
        return other

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_learned": {key: value for key, value in self._learned.items() if key == "count"}}

    @property
    def skips(self) -> bool:
        return bool(self.options["skip"])

    def native(self, skip: bool = False) -> _native.Files:
        options = json.dumps(self.options | {"skip": skip})
        return _native.Files([file.storage() for file in self.files], options, self.extents)

    def learned(self) -> dict[Hashable, Any]:
        """What is known of the files as they are now."""
        stamps = [file.stamp() for file in self.files]
        if stamps != self._stamps:
            self._learned, self._stamps = {}, stamps
        return self._learned

    def index(self, skip: bool = False) -> _native.Index:
        """Raises `FailedPreconditionError` if a file is compressed or a pipe."""
        if pipe := next((file for file in self.files if file.is_pipe), None):
            raise FailedPreconditionError(
                f"{pipe.name}: a pipe has no random access; save it to a file first", pipe.name
            )
        learned = self.learned()
        if ("index", skip) not in learned:
            saved = [file.saved_index(self.index_dir) for file in self.files]
            index = learned["index", skip] = _native.Index(self.native(skip), saved, self.threads or default_threads())
            if self.index_dir is not None and not index.damaged:
                # An index that cannot be saved still serves this process.
                with contextlib.suppress(OSError, TypeError):
                    self.save_index(index, [not trusted for trusted in index.trusted])
        found: _native.Index = learned["index", skip]
        return found

    def save_index(self, index: _native.Index, which: list[bool], format: str = "tfrio") -> list[str]:
        chosen = (number for number, wanted in enumerate(which) if wanted)
        return [self.files[number].save_index(index.text(number), format, self.index_dir) for number in chosen]


def build_index(
    filenames: Any,
    index_dir: str | os.PathLike[str] | None = None,
    *,
    format: Literal["tfrio", "dali"] = "tfrio",
    **options: Unpack[_OptionsWithoutIndexDir],
) -> list[str]:
    """Saves the index of each file, of every split of a TFDS folder, and gives the indexes' names.

    Args:
        filenames: As for `TFRecordDataset`.
        index_dir: A local folder, which gets a `NAME.idx` for each file.
        format: Without that, `"tfrio"` writes `.tfrio/NAME` beside each file, and `"dali"` writes `NAME.idx` there.
        options: The keywords of `TFRecordDataset`.
    """
    choice("format", format, *FORMATS)
    source = FileSet([], index_dir=index_dir, **options)
    if source.skips:
        raise InvalidArgumentError('on_error="skip" does not work here: a saved index has no gaps, so repair the file')
    source.files = resolve(filenames, options.get("storage_options"), all_splits=True)
    names = [index_name(name, format, source.index_dir) for name in {file.location for file in source.files}]
    if len(set(names)) < len(names):
        raise InvalidArgumentError("files of the same name cannot share one index_dir")
    index = _native.Index(source.native(), [], source.threads or default_threads())
    return source.save_index(index, [True] * len(source.files), format)
