"""Files behind URLs, through fsspec."""

from __future__ import annotations

import collections
import contextlib
import datetime
import os
import re
import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple

from tfrio import _native
from tfrio._files.base import SAMPLE_BYTES, File, FileSystem
from tfrio._files.local import write_whole
from tfrio._sinks import upload
from tfrio._urls import connect, retried
from tfrio.errors import DataLossError, InvalidArgumentError, NotFoundError, OpError

# A folder may be huge, so it is listed only once this many of its names have been asked for one by one.
_ASKED_SINGLY = 4
_CONNECTIONS = 16
_HEAD_BYTES = 4096
# An upload of many files may finish an index long before its file. The core checks every index anyway.
_UPLOAD_SLACK_SECONDS = 3600
# Without conditional requests, the version is asked for after every large read, and this often among small ones.
_LARGE_READ = 1 << 20
_CHECK_SECONDS = 1.0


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
        return Entry.of(self.client.info(self.path))


class RemoteFileSystem(FileSystem):
    """Serves any URL. Its files share its clients and what it has listed; a pickle holds neither."""

    def __init__(self, url: str, storage_options: Mapping[str, Any] | None) -> None:
        self._url = url
        self.options = dict(storage_options or {})
        # By process as well: a client's event loop and sockets do not survive a fork.
        self._clients: dict[Hashable, Any] = {}
        self._entries: dict[str, Entry | None] = {}
        self._listed: set[str] = set()
        self._asked: collections.Counter[str] = collections.Counter()
        self._stamped: set[RemoteFile] = set()
        self._names: dict[str, None] = {}
        self._samples: dict[str, tuple[Hashable, bytes]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteFileSystem, (self._url, self.options)

    def place(self, url: str) -> Place:
        wrappers, link, after = _links(url)
        key = os.getpid(), wrappers, *link.split("/", 3)[:3], after
        if key not in self._clients:
            self._clients[key] = connect(url, self.options)
        client = self._clients[key]
        path = client._strip_protocol(link).rstrip("/")
        whole = link.rstrip("/")
        before = whole.removesuffix(path) if path and whole.endswith(path) else f"{link.partition('://')[0]}://"
        return Place(client, path, wrappers + before, after)

    def entry(self, url: str) -> Entry | None:
        """What has that name, as last seen."""
        if url not in self._entries:
            place = self.place(url)
            folder = place.url(place.path.rpartition("/")[0])
            self._asked[folder] += 1
            if self._asked[folder] == _ASKED_SINGLY + 1 and folder not in self._listed and _has_listings(place):
                # One may be allowed to read what one may not list.
                with contextlib.suppress(OpError):
                    self.files_in(folder)
            if folder in self._listed:
                return self._entries.get(place.url(place.path))
            try:
                self._entries[url] = retried(url, place.look_up)
            except NotFoundError:
                self._entries[url] = None
        return self._entries[url]

    def fresh_entry(self, file: RemoteFile) -> Entry | None:
        """Files are asked in rounds, so one listing serves each of them once."""
        if not self._stamped or file in self._stamped:
            self._entries, self._listed, self._asked, self._stamped = {}, set(), collections.Counter(), set()
        self._stamped.add(file)
        return self.entry(file.name)

    def fingerprint(self, file: RemoteFile) -> bytes:
        """Each takes three requests and all will be wanted, so they are fetched together and kept."""
        entry = self.fresh_entry(file)
        if entry is None:
            return b"missing"
        if file.name not in self._samples or self._samples[file.name][0] != entry.version:
            names = dict.fromkeys([file.name, *(name for name in self._names if name not in self._samples)])
            with ThreadPoolExecutor(_CONNECTIONS) as pool:
                self._samples |= zip(names, pool.map(_sample, names, list(map(self.place, names))), strict=True)
        return self._samples[file.name][1]

    def kind(self, name: str) -> Literal["file", "folder"] | None:
        entry = self.entry(name)
        return entry and entry.kind

    def files_in(self, folder: str) -> list[str]:
        place = self.place(folder)
        place.client.invalidate_cache(place.path)
        infos = retried(folder, lambda: place.client.ls(place.path, detail=True))
        names = self._note(place, {info["name"]: info for info in infos})
        if _has_listings(place):
            self._listed.add(place.url(place.path))
        return names

    def glob(self, pattern: str) -> list[str]:
        place = self.place(pattern)
        place.client.invalidate_cache()
        return self._note(place, retried(pattern, lambda: place.client.glob(place.path, detail=True)))

    def _note(self, place: Place, infos: Mapping[str, Mapping[str, Any]]) -> list[str]:
        """Remembers a listing, and gives its files. Consoles mark a folder with an empty object of its name."""
        entries = {
            place.url(path): Entry.of(info)
            for path, info in infos.items()
            if not path.endswith(("/", "_$folder$")) and path != place.path
        }
        self._entries |= entries
        return [url for url, entry in entries.items() if entry.kind == "file"]

    def file(self, name: str) -> RemoteFile:
        self._names[name] = None
        return RemoteFile(self, name)


def _links(url: str) -> tuple[str, str, str]:
    """Of a chain such as `simplecache::zip://a::s3://b/c.zip`: the link with the file's path, and those around it."""
    match = re.fullmatch(r"((?:[\w+.-]+::)*)(.*?)((?:::[\w+.-]+)+://.*)?", url, re.DOTALL)
    assert match
    return match[1], match[2], match[3] or ""


def _has_listings(place: Place) -> bool:
    """A web page's links are no list of what exists."""
    return not place.path.startswith(("http://", "https://"))


def _sample(url: str, place: Place) -> tuple[Hashable, bytes]:
    try:
        reader = Reader(url, place)
    except NotFoundError:
        return None, b"missing"
    count = min(reader.size, SAMPLE_BYTES)
    ends = reader.read_exactly(0, count), reader.read_exactly(reader.size - count, count)
    return reader.entry.version, b"%d %b%b" % (reader.size, *ends)


class RemoteFile(File):
    def __init__(self, system: RemoteFileSystem, name: str) -> None:
        self.name = name
        self._system = system

    def __reduce__(self) -> tuple[Any, ...]:
        return self._system.file, (self.name,)

    def storage(self) -> _native.Storage:
        self._system.place(self.name)  # connects now, or each of the core's threads would
        return _native.Storage.hosted(self.open, self.name, False)

    def open(self) -> tuple[int, Callable[[int, int], bytes]]:
        """The size, and a function that reads some of a range of the version that there is now."""
        reader = Reader(self.name, self._system.place(self.name))
        return reader.size, reader.read

    def stamp(self) -> Hashable:
        entry = self._system.fresh_entry(self)
        return entry and entry.version

    def fingerprint(self) -> bytes:
        return self._system.fingerprint(self)

    @property
    def size(self) -> int:
        """As last seen, or 0 if the server does not say."""
        entry = self._system.entry(self.name)
        return (entry and entry.size) or 0

    def _index_url(self) -> str:
        place = self._system.place(self.name)
        return place.url(f"{place.path}.idx")

    def _index_path(self, index_dir: str) -> str:
        return os.path.join(index_dir, self._system.place(self.name).path.rpartition("/")[2] + ".idx")

    def saved_index(self, index_dir: str | None) -> _native.Storage | None:
        own = self._system.entry(self.name)
        oldest = ((own and own.modified) or 0) - _UPLOAD_SLACK_SECONDS
        if index_dir is not None:
            with contextlib.suppress(OSError):
                if os.path.getmtime(path := self._index_path(index_dir)) >= oldest:
                    return _native.Storage.local(path, path, False)
        # Without the right to list, S3 answers "forbidden" for a name that does not exist.
        with contextlib.suppress(PermissionError):
            index = self._system.entry(url := self._index_url())
            if index and (index.modified is None or index.modified >= oldest):
                return RemoteFile(self._system, url).storage()
        return None

    def save_index(self, text: bytes, index_dir: str | None) -> str:
        if index_dir is not None:
            return write_whole(self._index_path(index_dir), text)
        upload(url := self._index_url(), text, self._system.options)
        return url


class Reader:
    """One version of one file. Threads share it."""

    def __init__(self, url: str, place: Place) -> None:
        self._url, self._place = url, place
        self._checked = time.monotonic()
        self._pinned: Callable[[int, int], bytes] | None = None
        #: The first bytes, which the core looks at more than once. Or all, from a server that sends nothing less.
        self._head = b""
        self.entry = retried(url, self._open)
        if self.entry.kind != "file":
            raise InvalidArgumentError(f"{url}: it is a folder, not a file", url)
        if self.entry.size is None:
            self._head = retried(url, lambda: place.client.cat_file(place.path))
        self.size = len(self._head) if self.entry.size is None else self.entry.size

    def _open(self) -> Entry:
        client, path = self._place.client, self._place.path
        if not any(base.__name__ == "S3FileSystem" for base in type(client).__mro__):
            return self._place.look_up()
        # s3fs's files send If-Match with each range, which `cat_file` does not.
        client.invalidate_cache(path)
        file = client.open(path, "rb", cache_type="none")
        self._pinned = file.cache.fetcher
        return Entry.of(file.details)

    def read(self, offset: int, count: int) -> bytes:
        """At least one byte, unless the range is empty, and perhaps fewer than `count`."""
        end = min(offset + count, self.size)
        if end <= max(offset, len(self._head)):
            return self._head[offset:end]
        try:
            data = retried(self._url, lambda: self._fetch(offset, end))
        except (DataLossError, InvalidArgumentError):
            self._check()  # a refused condition, or a range past a new end
            raise
        due = count >= _LARGE_READ or end == self.size or time.monotonic() > self._checked + _CHECK_SECONDS
        if due and self._pinned is None:
            self._check()
        return data

    def read_exactly(self, offset: int, count: int) -> bytes:
        data = b""
        while len(data) < count:
            data += self.read(offset + len(data), count - len(data))
        return data

    def _fetch(self, start: int, end: int) -> bytes:
        if self._pinned:
            data = bytes(self._pinned(start, end))
        else:
            data = bytes(self._place.client.cat_file(self._place.path, start=start, end=end))
        if len(data) == self.size > end - start:
            self._head = data
            return data[start:end]
        if not 0 < len(data) <= end - start:
            self._check()
            raise ConnectionError(f"asked for {end - start} bytes at {start} of {self.size}, and got {len(data)}")
        if start == 0 and len(self._head) < len(data) <= _HEAD_BYTES:
            self._head = data
        return data

    def _check(self) -> None:
        self._checked = time.monotonic()
        now = retried(self._url, self._place.look_up)
        if now.version != self.entry.version:
            raise DataLossError(f"{self._url}: the file was replaced or changed while it was read", self._url)
