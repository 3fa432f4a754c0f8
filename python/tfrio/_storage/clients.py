"""What is asked of fsspec's clients, and what they answer."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Hashable, Mapping
from typing import Any, Literal, NamedTuple

from tfrio._storage.urls import is_web


class Entry(NamedTuple):
    """What a listing or a look-up says of one name."""

    kind: Literal["file", "folder"]
    size: int | None
    tag: str | None
    modified: float | None

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> Entry:
        def first(*keys: str) -> Any:
            return next((info[key] for key in keys if info.get(key)), None)

        tag = first("ETag", "etag", "generation")
        when = first("LastModified", "last_modified", "mtime", "created")
        when = when.timestamp() if isinstance(when, datetime.datetime) else when
        kind: Literal["file", "folder"] = "folder" if info["type"] == "directory" else "file"
        return cls(kind, info.get("size"), tag and str(tag), when if isinstance(when, int | float) else None)

    @property
    def version(self) -> Hashable:
        return self.size, self.tag or self.modified


class Place(NamedTuple):
    """A URL as a client knows it. The URL of any other path on that client is `before + path + after`."""

    client: Any
    path: str
    before: str
    after: str

    def url(self, path: str) -> str:
        return f"{self.before}{path}{self.after}"

    def look_up(self) -> Entry:
        # fsspec keeps listings for ever, and answers from them.
        self.client.invalidate_cache(self.path)
        if not is_web(self.path):
            return Entry.of(self.client.info(self.path))
        try:
            entry = Entry.of(self.client.info(self.path))
        except FileNotFoundError as error:
            # fsspec calls every failure of a web server a missing file.
            raise error.__cause__ or error from None
        # Some servers answer HEAD with a length of 0, whatever the file holds.
        return entry._replace(size=entry.size or None)

    def is_a(self, client_class: str) -> bool:
        return any(base.__name__ == client_class for base in type(self.client).__mro__)

    def listing(self, prefix: str) -> tuple[list[Mapping[str, Any]], bool]:
        """What the folder holds, and whether that is all. A store that can select by `prefix` is asked to."""
        self.client.invalidate_cache(self.path)
        if prefix and self.path and self.is_a("S3FileSystem"):
            with contextlib.suppress(ValueError):  # older releases of s3fs refuse these arguments together
                found = self.client.find(self.path, maxdepth=1, withdirs=True, detail=True, prefix=prefix)
                return list(found.values()), False
        if prefix and self.path and self.is_a("GCSFileSystem"):
            return self.client.ls(self.path, detail=True, prefix=prefix), False
        return self.client.ls(self.path + "/" * is_web(self.path), detail=True), True

    def deep_listing(self) -> dict[str, list[Mapping[str, Any]]]:
        """What each folder at or below this one holds, by its path, if the store lists all that at once."""
        if not (self.path and self.is_a("S3FileSystem")):
            return {}
        self.client.invalidate_cache(self.path)
        listings: dict[str, list[Mapping[str, Any]]] = {self.path: []}
        # The folders are told from the files' names. s3fs's own list of them depends on what it has cached.
        for path, info in self.client.find(self.path, detail=True).items():
            if path.startswith(f"{self.path}/"):
                while (parent := info["name"].rpartition("/")[0]) not in listings:
                    listings[parent], info = [info], {"name": parent, "type": "directory"}
                listings[parent].append(info)
        return listings
