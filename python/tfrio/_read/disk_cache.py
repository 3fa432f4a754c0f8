"""`cache(filename)`: the elements of one whole pass, in a file whose name says which pipeline they are of."""

from __future__ import annotations

import contextlib
import io
import json
import os
import pickle
import sys
import warnings
from collections.abc import Iterator as Items
from pathlib import Path
from typing import Any

from tfrio import _native
from tfrio._base import nest
from tfrio._base.arguments import Drawn, Seed
from tfrio._base.dtypes import string
from tfrio._base.fingerprint import fingerprint
from tfrio._base.frozen import Frozen
from tfrio._plan.running import Run, Skipped
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.caching import DiskCache
from tfrio._plan.steps.sources import Records, Slices
from tfrio._read.epochs import Epochs
from tfrio._read.iterator import Iterator
from tfrio._storage.file_set import FileSet, files_read
from tfrio._storage.local import LocalFile
from tfrio._storage.publishing import staging
from tfrio._write.writer import TFRecordWriter
from tfrio.errors import DataLossError

#: The fields of steps that change no element.
_INCIDENTAL = {"written", "agreed", "found", "stores", "threads", "first", "model"}
#: What a file may have Python call, besides the classes of tuples. So reading one runs nobody's code.
_HARMLESS = {
    "builtins": {"bytearray", "complex", "frozenset", "set"},
    "collections": {"OrderedDict"},
    "ml_dtypes": {"bfloat16"},
    "numpy": {"_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar"},
    "tfrio": {"RaggedArray", "SparseArray"},
}


class CacheFile:
    """Gives each pass of a `DiskCache`.

    The file has a record for each element, an empty one, the notes of its pass as JSON, and their length.
    """

    def __init__(self, prefix: str) -> None:
        self.prefix = os.path.join(os.getcwd(), prefix)
        #: A function that keeps notes changes its own digest by running. This has the digest before, by that after.
        self._began_as: dict[bytes, bytes] = {}
        self._chance = os.urandom(16)

    def __call__(self, step: DiskCache, elements: Run) -> Items[Any]:
        source = step.as_written().input
        steps = self._began_as.get(digest := self._digest(source), digest)
        key = fingerprint([_native.__version__, steps, step.ignores_errors, _versions(source)], lambda item: item)
        path = Path(f"{self.prefix}{'-' * bool(os.path.basename(self.prefix))}{key[:16].hex()}.cache")
        notes = _notes(path) if path.exists() else None
        if notes and all(stamp == list(LocalFile(name).stamp() or ()) for name, stamp in notes["files"].items()):
            elements._report([(*entry, _told(Skipped(*entry), path)) for entry in notes["skipped"]])
            yield from _read(path)
        else:
            yield from _written(path, elements)
            self._began_as[self._digest(source)] = steps

    def _digest(self, root: Step) -> bytes:
        try:
            return fingerprint(root, _what_counts)
        except TypeError as error:
            if self._chance not in self._began_as:
                reason = f"cannot tell this pipeline from others, since {error}, so no later run will use its file"
                warnings.warn(f"cache(filename) {reason}", stacklevel=1)
            return self._began_as.setdefault(self._chance, self._chance)


def _written(path: Path, elements: Run) -> Items[Any]:
    with (
        files_read() as stamps,
        staging(path.parent, []) as stage,
        TFRecordWriter(stage / path.name, sync=False) as writer,
    ):
        kinds = None
        for element in elements:
            writer.write(record := pickle.dumps(element, 5))
            if kinds != (kinds := list(map(type, nest.leaves(element)))):
                _loaded(record)  # which refuses now what could not be read later
            yield element
        files = {name: stamp or () for name, stamp in dict(stamps).items()}
        notes = json.dumps({"files": files, "skipped": elements.skipped}).encode()
        writer.write_records([b"", notes, len(notes).to_bytes(8, "little")])


def _notes(path: Path) -> dict[str, Any]:
    """Which files its pass opened, since a function may have named them, and what that pass skipped."""
    with open(path, "rb") as file:
        try:
            file.seek(-12, os.SEEK_END)
            length = int.from_bytes(file.read(8), "little")
            file.seek(-length - 28, os.SEEK_END)  # past their own checksum and the last record
            return dict(json.loads(file.read(length)))
        except (OSError, ValueError, OverflowError):
            raise DataLossError(f"{path}: the cache has no end; delete it", str(path)) from None


def _told(entry: Skipped, path: Path) -> str:
    return f"{entry.path or 'an element'}, when {path} was made: {entry.reason}"


def _read(path: Path) -> Items[Any]:
    with Iterator(Records(FileSet([path], max_record_bytes=2**62), 1)) as records:
        for record in records:
            if not record:
                return
            yield _loaded(record)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name in _HARMLESS.get(module.partition(".")[0], ()):
            return super().find_class(module, name)
        found = vars(sys.modules.get(module, sys)).get(name)
        if isinstance(found, type) and issubclass(found, tuple):
            return found
        raise TypeError(f"a cache on disk holds arrays, numbers and strings in dicts and tuples, not {module}.{name}")


def _loaded(record: bytes) -> Any:
    return _Unpickler(io.BytesIO(record)).load()


def _what_counts(item: Any) -> Any:
    if isinstance(item, Frozen):
        return {each.name: getattr(item, each.name) for each in item._fields if each.name not in _INCIDENTAL}
    if isinstance(item, Seed):
        return item.value
    if isinstance(item, FileSet):
        return item.options, item.extents, _versions_of(item)
    return None if isinstance(item, CacheFile | Drawn | Epochs) else item


def _versions(root: Step) -> list[Any]:
    """Of the files that the steps read, as they are now. Strings name files too, if their first does."""
    versions: list[Any] = []
    for step in root.walk():
        versions += map(_versions_of, step.sources())
        for leaf in nest.leaves(step.arrays) if isinstance(step, Slices) and not step.sources() else ():
            names: Any = getattr(leaf, "flat", ()) if leaf.dtype == string else ()
            if len(names) and os.path.isfile(names[0]):
                with contextlib.suppress(ValueError):  # no name has a zero byte
                    versions.append([LocalFile(os.fsdecode(name)).stamp() for name in names])
    return versions


def _versions_of(source: FileSet) -> list[Any]:
    return [(file.name, file.stamp(), file.fingerprint()) for file in source.files]
