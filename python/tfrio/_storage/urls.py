"""Tells URLs from paths, and takes them apart. Local files need this too, so it loads nothing of the clients."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from tfrio._native import CONNECTIONS
from tfrio._storage.secrets import QUERY

T = TypeVar("T")


def as_name(path: Any) -> str:
    """A path or a URL as text. A `file://` URL is its path."""
    return os.fsdecode(path).removeprefix("file://")


def is_url(name: str) -> bool:
    return "://" in name and re.match(r"(\w[\w+.-]*::)*[A-Za-z][\w+.-]*://", name) is not None


def is_web(name: str) -> bool:
    return re.match(r"(\w[\w+.-]*::)*https?://", name) is not None


def spelled_out(text: str, url: str) -> str:
    """A name in the folder `url`, as people write it. A web page's links have `%20` for a space."""
    if not is_web(url):
        return text
    from urllib.parse import unquote

    return unquote(text)


def split_chain(url: str) -> tuple[str, str, str]:
    """Of a chain such as `simplecache::zip://a::s3://b/c.zip`: the link with the file's path, and those around it."""
    match = re.fullmatch(r"((?:[\w+.-]+::)*)(.*?)((?:::[\w+.-]+)+://.*)?", url, re.DOTALL)
    assert match
    return match[1], match[2], match[3] or ""


def split_name(name: str) -> tuple[str, str, str]:
    """The folder with its last slash, the name inside it, and a URL's query or further links. They add up to `name`."""
    path = name
    if is_url(name):
        wrappers, link, _ = split_chain(name)
        query = re.match(QUERY, link, re.DOTALL)
        path = wrappers + (link[: query.start(query.lastgroup or 0)] if query else link)
    folder, slash, base = path.rpartition("/")
    return folder + slash, base, name[len(path) :]


def checked_options(storage_options: Any) -> dict[str, Any]:
    if storage_options is not None and not isinstance(storage_options, Mapping):
        raise TypeError(f"storage_options must be a dict, not {type(storage_options).__name__}")
    return dict(storage_options or {})


def in_parallel(request: Callable[[str], T], urls: Iterable[str]) -> list[T]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return list(pool.map(request, urls))
