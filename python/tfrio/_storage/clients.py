"""What is asked of fsspec's clients."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfrio._storage.dialects import Dialect, Entry, Info, Opened, dialect_of
from tfrio._storage.urls import is_web


class Place(NamedTuple):
    """A URL as a client knows it. The URL of any other path on that client is `before + path + after`."""

    client: Any
    path: str
    before: str
    after: str

    def url(self, path: str) -> str:
        return f"{self.before}{path}{self.after}"

    def _afresh(self) -> Dialect:
        # fsspec keeps listings for ever, and answers from them.
        self.client.invalidate_cache(self.path)
        return dialect_of(self.url(self.path))

    def look_up(self) -> Entry:
        return self._afresh().look_up(self.client, self.path)

    def open(self) -> Opened:
        return self._afresh().open(self.client, self.path)

    def listing(self, prefix: str) -> tuple[list[Info], bool]:
        """What the folder holds, and whether that is all. A store that can select by `prefix` is asked to."""
        dialect = self._afresh()
        if prefix and self.path and (some := dialect.names_with(self.client, self.path, prefix)) is not None:
            return some, False
        return self.client.ls(self.path + "/" * is_web(self.path), detail=True), True

    def deep_listing(self) -> dict[str, list[Info]]:
        """What each folder at or below this one holds, by its path, if the store lists all that at once."""
        if not self.path or (files := self._afresh().all_below(self.client, self.path)) is None:
            return {}
        listings: dict[str, list[Info]] = {self.path: []}
        # The folders are told from the files' names. s3fs's own list of them depends on what it has cached.
        for path, info in files.items():
            if path.startswith(f"{self.path}/"):
                while (parent := info["name"].rpartition("/")[0]) not in listings:
                    listings[parent], info = [info], {"name": parent, "type": "directory"}
                listings[parent].append(info)
        return listings
