"""Paths, globs, folders, `name@8`, URLs and file objects, resolved to files."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from tfrio._storage import sets
from tfrio._storage.base import File, FileSystem
from tfrio._storage.local import LocalFileSystem
from tfrio._storage.patterns import Pattern
from tfrio._storage.secrets import shown
from tfrio._storage.side_files import has_side_name, without_side_files
from tfrio._storage.urls import as_name, is_url, is_web, split_name
from tfrio.errors import InvalidArgumentError, NotFoundError, OpError, PermissionDeniedError

_SET_NAME = re.compile(r"(.*)@([1-9]\d*)(?!\d)([^/@*?[]*)", re.DOTALL)


class Listing(NamedTuple):
    """The names that one entry stands for, and the pattern that found them, if one did."""

    names: list[str]
    pattern: Pattern | None = None


def resolve(
    filenames: Any,
    storage_options: Mapping[str, Any] | None = None,
    *,
    keep_missing: bool = False,
    all_splits: bool = False,
) -> list[File]:
    """The files in order. A missing one among others that exist is kept, to fail when its turn comes."""
    files: list[File] = []
    missing = []
    locate = locator(storage_options)
    for entry in entries(filenames):
        if hasattr(entry, "read"):
            from tfrio._storage.objects import FileObject

            files.append(FileObject(entry))
            continue
        system, name = locate(entry)
        if found := listing(system, name):
            require_whole(system, name, found, all_splits=all_splits)
        else:
            missing.append((system, name))
        files += map(system.file, found.names if found else [name])
    if missing and len(missing) == len(files) and not keep_missing:
        raise no_such_file(*missing[0])
    return files


def entries(filenames: Any) -> list[Any]:
    """One name or many, as a list."""
    if isinstance(filenames, str | bytes | os.PathLike) or hasattr(filenames, "read"):
        return [filenames]
    if hasattr(filenames, "__array__"):
        return list(filenames.__array__().flat)
    if not isinstance(filenames, Iterable) or isinstance(filenames, Mapping):
        raise TypeError(f"filenames must be paths, URLs or file objects, not {type(filenames).__name__}")
    return sorted(filenames) if isinstance(filenames, set | frozenset) else list(filenames)


def file_system(name: str, storage_options: Mapping[str, Any] | None) -> FileSystem:
    if not is_url(name):
        return LocalFileSystem()
    from tfrio._storage.remote import RemoteFileSystem

    return RemoteFileSystem(storage_options)


def locator(storage_options: Mapping[str, Any] | None) -> Callable[[Any], tuple[FileSystem, str]]:
    """A function from an entry to its file system and name. URLs share one system, and so its listings."""
    systems: dict[bool, FileSystem] = {}

    def locate(entry: Any) -> tuple[FileSystem, str]:
        name = as_name(entry)
        if (remote := is_url(name)) not in systems:
            systems[remote] = file_system(name, storage_options)
        return systems[remote], name

    return locate


def listing(system: FileSystem, name: str, *, side_files_if_alone: bool = False) -> Listing | None:
    """What is there, whole or not, or `None` for a plain name that does not exist."""
    folder, base, tail = split_name(name)
    pattern, sharded = Pattern.parse(name), _SET_NAME.fullmatch(base)
    try:
        kind = system.kind(name)
    except (PermissionDeniedError, InvalidArgumentError):
        # A server may refuse a name that does not exist.
        if pattern.is_plain and not sharded:
            raise
        kind = None
    if kind == "file":
        return Listing([name])
    if kind is None and sharded:
        return Listing(_shards(system, name, folder + sharded[1], int(sharded[2]), sharded[3] + tail))
    if kind is None and pattern.is_plain:
        return None
    pattern = Pattern.inside(name) if kind else pattern.anchored(system)
    found = pattern.matches(system)
    if not found and (literal := pattern.with_literal_brackets()) != pattern:
        pattern, found = literal, literal.matches(system)
    asks_for_side_files = kind is None and has_side_name(name)
    names = found if asks_for_side_files else without_side_files(system, found)
    if not names and not (side_files_if_alone and found):
        problem = "the folder holds no record files" if kind else "no file matches the pattern"
        others = f", apart from side files such as {split_name(found[0])[1]}" if found else ""
        raise NotFoundError(f"{shown(name)}: {problem}{others}", shown(name))
    return Listing(sorted(names or found, key=os.fsencode), pattern)


def require_whole(system: FileSystem, name: str, found: Listing, *, all_splits: bool = False) -> None:
    """Raises if a folder or a pattern has found less than one dataset, or more."""
    if found.pattern is None:
        return
    joined = () if all_splits else sets.joined_splits(system, found.names)
    for flaw in itertools.chain(sets.flaws(system, found.names, found.pattern.would_match), joined):
        advice = "To read just the files that are there, give a list of their names, which is taken as it is"
        raise type(flaw)(f"{shown(name)}: {flaw}. {advice}", flaw.path or shown(name))


def all_matches(name: str) -> list[str]:
    """TensorFlow's glob: folders, hidden names and side files too. It warns of a set that is not whole."""
    system, pattern = file_system(name, None), Pattern.parse(name)
    names = sorted(pattern.matches(system, everything=True))
    if not pattern.is_plain:
        data = [match for match in names if not has_side_name(match)]
        for flaw in itertools.chain(sets.flaws(system, data, pattern.would_match), sets.joined_splits(system, data)):
            warnings.warn(f"{shown(name)}: {flaw}", stacklevel=2)
    return names


def shards_of(system: FileSystem, prefix: str, ending: str | None = None) -> list[sets.Shard]:
    """The shards that exist of sets of any size, and with `None` of any ending."""
    folder, stem, tail = split_name(prefix)
    children = system.children(folder + tail, f"{stem}-")
    names = (folder + name + tail for name, is_folder in children.items() if not is_folder)
    shards = (shard for shard in map(sets.Shard.parse, sorted(names)) if shard and shard.stem == f"{stem}-")
    return [shard for shard in shards if shard.of.startswith("-of-") and ending in (None, shard.ending)]


def no_such_file(system: FileSystem, name: str) -> NotFoundError:
    hint = ""
    with contextlib.suppress(OpError):
        if shards := not is_web(name) and shards_of(system, name):
            whole = shards[0]._replace(stem=shards[0].stem[:-1], of=f"@{shards[0].total}", digits="").named()
            hint = f"; for the shards with this prefix, give {shown(whole)!r}"
    return NotFoundError(f"{shown(name)}: no such file{hint}", shown(name))


def _shards(system: FileSystem, name: str, prefix: str, count: int, ending: str) -> list[str]:
    names = []
    for number in range(count):
        names.append(f"{prefix}-{number:05}-of-{count:05}{ending}")
        if system.kind(names[-1]) != "file":
            shard = shown(names[-1])
            raise NotFoundError(f"{shown(name)}: the set of shards is incomplete, as {shard} is missing", shard)
    return names
