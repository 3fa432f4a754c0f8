"""`cache(filename)`: the elements of one whole pass, in a file whose name says which pipeline they are of."""

from __future__ import annotations

import contextlib
import io
import os
import pickle
import sys
import warnings
from collections.abc import Iterable
from collections.abc import Iterator as Items
from pathlib import Path
from typing import Any

from tfrio import _native
from tfrio._base import nest
from tfrio._base.arguments import Drawn, Seed
from tfrio._base.dtypes import string
from tfrio._base.fingerprint import fingerprint
from tfrio._base.frozen import Frozen
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.caching import DiskCache
from tfrio._plan.steps.combine import Interleave
from tfrio._plan.steps.sources import Records, Slices
from tfrio._read.epochs import Epochs
from tfrio._read.iterator import Iterator
from tfrio._storage.file_set import FileSet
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
    """Gives each pass of a `DiskCache`. The file has a record for each element, and then an empty one."""

    def __init__(self, prefix: str) -> None:
        self.prefix = os.path.join(os.getcwd(), prefix)
        #: The digest of the steps, once a file has been made or found for it. A function's own notes change it later.
        self._settled: bytes | None = None

    def __call__(self, step: DiskCache, elements: Iterable[Any]) -> Items[Any]:
        source = step.as_written().input
        steps = self._settled or _digest_of_steps(source)
        key = fingerprint([_native.__version__, steps, step.ignores_errors, _versions(source)], lambda item: item)
        path = Path(f"{self.prefix}{'-' * bool(os.path.basename(self.prefix))}{key[:16].hex()}.cache")
        if path.exists():
            self._settled = steps
            yield from _read(path)
            return
        with staging(path.parent, []) as stage, TFRecordWriter(stage / path.name, sync=False) as writer:
            kinds = None
            for element in elements:
                writer.write(record := pickle.dumps(element, 5))
                if kinds != (kinds := list(map(type, nest.leaves(element)))):
                    _loaded(record)  # which refuses now what could not be read later
                yield element
            writer.write(b"")
        self._settled = steps


def _read(path: Path) -> Items[Any]:
    with Iterator(Records(FileSet([path], max_record_bytes=2**62), 1)) as records:
        for record in records:
            if not record:
                return
            yield _loaded(record)
    raise DataLossError(f"{path}: the cache has no end; delete it", str(path))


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


def _digest_of_steps(root: Step) -> bytes:
    try:
        return fingerprint(root, _what_counts)
    except TypeError as error:
        reason = f"cannot tell this pipeline from others, since {error}, so no later run will use its file"
        warnings.warn(f"cache(filename) {reason}", stacklevel=1)
        return os.urandom(16)


def _what_counts(item: Any) -> Any:
    if isinstance(item, Frozen):
        return {each.name: getattr(item, each.name) for each in item._fields if each.name not in _INCIDENTAL}
    if isinstance(item, Seed):
        return item.value
    if isinstance(item, FileSet):
        return item.options, item.extents, _versions_of(item)
    return None if isinstance(item, CacheFile | Drawn | Epochs) else item


def _versions(root: Step) -> list[Any]:
    """Of the files that the steps read, as they are now. Strings that go into an interleave may name local ones."""
    steps = root.walk()
    versions: list[Any] = []
    opened = {id(step) for opener in steps if isinstance(opener, Interleave) for step in opener.walk()}
    for step in steps:
        versions += map(_versions_of, step.sources())
        if isinstance(step, Slices) and id(step) in opened and not step.sources():
            names = (
                name for leaf in nest.leaves(step.arrays) if leaf.dtype == string for name in getattr(leaf, "flat", ())
            )
            with contextlib.suppress(ValueError):  # no name has a zero byte
                versions.append([LocalFile(os.fsdecode(name)).stamp() for name in names])
    return versions


def _versions_of(source: FileSet) -> list[Any]:
    return [(file.name, file.stamp(), file.fingerprint()) for file in source.files]
