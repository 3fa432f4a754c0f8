"""Paths, globs, folders, `name@8`, URLs and file objects, resolved to files."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tfrio._files.base import File, FileSystem
from tfrio._files.local import LocalFileSystem
from tfrio._urls import as_name, is_url
from tfrio.errors import NotFoundError

_SIDECAR = (
    r"\..*|.*\.(idx|index|tfindex|json|crc|labels\.txt)|README.*|LICENSE.*|Thumbs\.db|desktop\.ini"
    r"|_(SUCCESS|DONE|started|committed|(common_)?metadata).*"
)
_SHARD = r"(.*)-(\d{5,})-of-(\d{5,})([^/]*)"


def resolve(
    filenames: Any, storage_options: Mapping[str, Any] | None = None, *, keep_missing: bool = False
) -> list[File]:
    """The files in order. A missing one among others that exist is kept, to fail when its turn comes."""
    files: list[File] = []
    missing = []
    locate = locator(storage_options)
    for entry in entries(filenames):
        if hasattr(entry, "read"):
            from tfrio._files.objects import FileObject

            files.append(FileObject(entry))
            continue
        system, name = locate(entry)
        names = expand(system, name)
        if names is None:
            missing.append(name)
        files += map(system.file, names or [name])
    if missing and len(missing) == len(files) and not keep_missing:
        raise NotFoundError(f"{missing[0]}: no such file", missing[0])
    return files


def entries(filenames: Any) -> list[Any]:
    """One name or many, as a list."""
    if isinstance(filenames, str | bytes | os.PathLike) or hasattr(filenames, "read"):
        return [filenames]
    if hasattr(filenames, "__array__"):
        return list(filenames.__array__().flat)
    if not isinstance(filenames, Iterable):
        raise TypeError(f"filenames must be paths, URLs or file objects, not {filenames!r}")
    return sorted(filenames) if isinstance(filenames, set) else list(filenames)


def file_system(name: str, storage_options: Mapping[str, Any] | None) -> FileSystem:
    if not is_url(name):
        return LocalFileSystem()
    from tfrio._files.remote import RemoteFileSystem

    return RemoteFileSystem(name, storage_options)


def locator(storage_options: Mapping[str, Any] | None) -> Callable[[Any], tuple[FileSystem, str]]:
    """A function from an entry to its file system and name. URLs share one system, and so its listings."""
    systems: dict[bool, FileSystem] = {}

    def locate(entry: Any) -> tuple[FileSystem, str]:
        name = as_name(entry)
        if (remote := is_url(name)) not in systems:
            systems[remote] = file_system(name, storage_options)
        return systems[remote], name

    return locate


def expand(system: FileSystem, name: str, *, sidecars_if_alone: bool = False) -> list[str] | None:
    """The names that one entry stands for, or `None` for a plain name that does not exist."""
    kind = system.kind(name)
    if kind == "file":
        return [name]
    if kind is None and (sharded := re.fullmatch(r"(.*)@([1-9]\d*)(?!\d)([^/@*?[]*)", name)):
        return _shards(system, name, sharded[1], int(sharded[2]), sharded[3])
    if kind is None and not re.search(r"[*?[]", name):
        return None
    found = system.files_in(name) if kind == "folder" else system.glob(name)
    asks_for_sidecars = kind is None and _is_sidecar(name)
    names = [match for match in found if asks_for_sidecars or not _is_sidecar(match)]
    if not names and not (sidecars_if_alone and found):
        problem = "the folder holds no record files" if kind == "folder" else "no file matches the pattern"
        raise NotFoundError(f"{name}: {problem}", name)
    _warn_of_missing_shards(system, names)
    return sorted(names or found, key=os.fsencode)


def _is_sidecar(name: str) -> bool:
    return re.fullmatch(_SIDECAR, name.rpartition("/")[2], re.DOTALL) is not None


def _shard_names(prefix: str, count: int, suffix: str) -> Iterable[str]:
    return (f"{prefix}-{number:05}-of-{count:05}{suffix}" for number in range(count))


def _shards(system: FileSystem, name: str, prefix: str, count: int, suffix: str) -> list[str]:
    names = []
    for shard in _shard_names(prefix, count, suffix):
        if system.kind(shard) != "file":
            raise NotFoundError(f"{name}: the set of shards is incomplete, as {shard} is missing", shard)
        names.append(shard)
    return names


def _warn_of_missing_shards(system: FileSystem, names: list[str]) -> None:
    """A pattern may pick some shards on purpose. One that does not exist at all hints at a failed write or copy."""
    present = set(names)
    for prefix, count, suffix in {match.group(1, 3, 4) for name in names if (match := re.fullmatch(_SHARD, name))}:
        absent = next((shard for shard in _shard_names(prefix, int(count), suffix) if shard not in present), None)
        numbered_from_one = f"{prefix}-{count}-of-{count}{suffix}" in present
        if absent and not numbered_from_one and system.kind(absent) is None:
            warnings.warn(f"the set of shards is incomplete: {absent!r} does not exist", stacklevel=2)
