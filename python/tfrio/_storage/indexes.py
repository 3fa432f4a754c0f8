"""Where the index of a file is saved. The core's writer names them alike."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any

from tfrio._base.arguments import choice, flag
from tfrio._storage.secrets import shown
from tfrio._storage.urls import as_name, is_url, split_name
from tfrio.errors import InvalidArgumentError

FOLDER = ".tfrio"
FORMATS = ("tfrio", "dali")


def index_name(name: str, format: str, index_dir: str | None = None) -> str:
    folder, base, tail = split_name(name)
    if index_dir is not None:
        folder, tail = os.path.join(index_dir, ""), ""
    return f"{folder}{base}.idx{tail}" if format == "dali" else f"{folder}{FOLDER}/{base}{tail}"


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
