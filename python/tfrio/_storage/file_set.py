"""A list of files, how to read them, and what has been learned about them."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from tfrio import _native
from tfrio._base.arguments import choice, compression, flag, integer
from tfrio._storage.base import File, Use
from tfrio._storage.indexes import FORMATS, checked_index_dir, index_name
from tfrio._storage.local import LocalFile
from tfrio._storage.names import entries, listing, locator, no_such_file, require_whole, resolve
from tfrio._storage.urls import checked_options
from tfrio.errors import FailedPreconditionError, InvalidArgumentError, NotFoundError, OpError

MAX_RECORD_BYTES = 2**31

_watchers: dict[int, dict[str, Hashable]] = {}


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


@contextlib.contextmanager
def files_read() -> Iterator[dict[str, Hashable]]:
    """The stamps, by path, of the local files that any pass in this process starts on meanwhile."""
    stamps: dict[str, Hashable] = {}
    _watchers[id(stamps)] = stamps
    try:
        yield stamps
    finally:
        del _watchers[id(stamps)]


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
        other = object.__new__(FileSet)
        vars(other).update(vars(self), files=files, extents=extents, _learned={}, _stamps=[])
        return other

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the indexes that had to be built, or each spawned worker would read all the data again."""
        learned = {key: value for key, value in self._learned.items() if key in ("count", "handed down")}
        for index in self._learned.values():
            if isinstance(index, _native.Index) and not index.damaged:
                built = {number: index.saved(number, False) for number, saved in enumerate(index.trusted) if not saved}
                learned["handed down"] = learned.get("handed down", {}) | built
        return vars(self) | {"_learned": learned}

    @property
    def skips(self) -> bool:
        return bool(self.options["skip"])

    def native(self, skip: bool = False, *, uses_saved: bool = True, use: Use = "pass") -> _native.Files:
        for stamps in list(_watchers.values()):
            stamps |= {file.path: file.stamp() for file in self.files if isinstance(file, LocalFile)}
        storages = [file.storage(use) for file in self.files]
        options = json.dumps(self.options | {"skip": skip})
        saved = functools.partial(_saved_index, self.files, self.index_dir, self.known("handed down", {}))
        return _native.Files(storages, options, self.extents, saved if uses_saved else None)

    def learned(self) -> dict[Hashable, Any]:
        """What is known of the files as they are now."""
        stamps = [file.stamp() for file in self.files]
        if stamps != self._stamps:
            self._learned, self._stamps = {}, stamps
        return self._learned

    def known(self, key: Hashable, default: Any) -> Any:
        """As `learned().get`, but it looks at no file where nothing would have to be forgotten."""
        return self.learned().get(key, default) if key in self._learned else default

    def index(self, skip: bool = False, *, inflates: bool = True) -> _native.Index:
        """Raises `FailedPreconditionError` for a pipe, or for a compressed file with no index unless it `inflates`."""
        if pipe := next((file for file in self.files if file.is_pipe), None):
            raise FailedPreconditionError(
                f"{pipe.name}: a pipe has no random access; save it to a file first", pipe.name
            )
        learned = self.learned()
        if ("index", skip) not in learned:
            inflation = "refuse" if not inflates else "memory" if self.index_dir is None else "saving"
            index = learned["index", skip] = _native.Index(
                self.native(skip, use="index"), inflation, self.threads or default_threads()
            )
            if self.index_dir is not None and not index.damaged:
                # An index that cannot be saved still serves this process.
                with contextlib.suppress(OSError, OpError, TypeError):
                    self.save_index(index, [not trusted for trusted in index.trusted])
        found: _native.Index = learned["index", skip]
        return found

    def save_index(self, index: _native.Index, which: list[bool], format: str = "tfrio") -> list[str]:
        chosen = (number for number, wanted in enumerate(which) if wanted)
        return [self.files[n].save_index(index.saved(n, format == "dali"), format, self.index_dir) for n in chosen]


def _saved_index(
    files: list[File], index_dir: str | None, handed_down: Mapping[int, bytes], number: int
) -> _native.Storage | None:
    return (
        _native.Storage.memory(handed_down[number]) if number in handed_down else files[number].saved_index(index_dir)
    )


def build_index(
    filenames: Any,
    index_dir: str | os.PathLike[str] | None = None,
    *,
    format: Literal["tfrio", "dali"] = "tfrio",
    **options: Unpack[_OptionsWithoutIndexDir],
) -> list[str]:
    """Saves the index of each file, so that later runs need no scan for random access, and returns their names.

    Args:
        filenames: The files, named as for `TFRecordDataset`. A TFDS folder stands for all its splits.
        index_dir: A local folder that takes the indexes, in place of each file's own folder.
        format: `"tfrio"` writes `.tfrio/NAME`. `"dali"` writes `NAME.idx`, which only a plain file can have.
        **options: `compression_type` and the keyword-only arguments of `TFRecordDataset`. `on_error="skip"` is refused,
            since a saved index has no gaps.
    """
    choice("format", format, *FORMATS)
    source = FileSet([], index_dir=index_dir, **options)
    if source.skips:
        raise InvalidArgumentError('on_error="skip" does not work here: a saved index has no gaps, so repair the file')
    source.files = resolve(filenames, options.get("storage_options"), all_splits=True)
    places = {file.location for file in source.files}
    if format == "dali" and len({index_name(place, format, source.index_dir) for place in places}) < len(places):
        raise InvalidArgumentError("in DALI's format, files of the same name cannot share one index_dir")
    threads, names = source.threads or default_threads(), []
    # A few at a time, since the indexes of all compressed files need not fit in memory.
    for start in range(0, len(source.files), count := 4 * threads):
        some = source.with_files(source.files[start : start + count])
        index = _native.Index(some.native(uses_saved=False, use="index"), "saving", threads)
        names += some.save_index(index, [True] * len(some.files), format)
    return names
