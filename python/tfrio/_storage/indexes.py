"""Where the index of a file is saved. The core's writer names them alike."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from tfrio._base.arguments import choice, flag
from tfrio._storage.secrets import is_signed, shown
from tfrio._storage.urls import as_name, is_url, split_name
from tfrio.errors import InvalidArgumentError

FOLDER = ".tfrio"
FORMATS = ("tfrio", "dali")


def index_name(name: str, format: str, index_dir: str | None = None) -> str:
    folder, base, tail = split_name(name)
    if index_dir is None:
        return f"{folder}{base}.idx{tail}" if format == "dali" else f"{folder}{FOLDER}/{base}{tail}"
    return os.path.join(index_dir, f"{base}.idx" if format == "dali" else f"{FOLDER}/{_own_name(name)}")


def _own_name(name: str) -> str:
    """The file's name in a folder that stands for its own, so that two files never take each other's index."""
    folder, base, tail = split_name(name if is_url(name) else os.path.realpath(name))
    # A query may be what tells two files apart. A signed one differs each time, and leaves that to the path.
    place = shown(folder + tail) + ("" if is_signed(tail) else tail)
    return f"{zlib.crc32(os.fsencode(place)):08x}/{base}"


def index_names(name: str, index_dir: str | None = None) -> Iterator[str]:
    """Every place, in the order in which a reader looks."""
    return (index_name(name, format, where) for where in dict.fromkeys((index_dir, None)) for format in FORMATS)


def of_all(names: Iterable[str]) -> list[str]:
    """The names that the indexes beside some files would have."""
    return [index for name in names for index in index_names(name)]


def checked_index(index: Any) -> str | None:
    """The format that a writer's `index` asks for."""
    if isinstance(index, str):
        return choice("index, unless it is True or False,", index, "dali")
    return "tfrio" if flag("index", index) else None


def checked_index_dir(index_dir: Any) -> str | None:
    if index_dir is None:
        return None
    if not isinstance(index_dir, str | bytes | os.PathLike):
        raise TypeError(f"index_dir must be the path of a folder, not {type(index_dir).__name__}")
    if not (name := as_name(index_dir)) or is_url(name):
        raise InvalidArgumentError(f"index_dir must be a local folder, not {shown(name)!r}")
    return os.path.abspath(name)
