"""Files behind URLs, through fsspec."""

from __future__ import annotations

import collections
import contextlib
import datetime
import io
import os
import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, Literal, NamedTuple

from tfrio import _native
from tfrio._storage.base import SAMPLE_BYTES, File, FileSystem
from tfrio._storage.indexes import index_name, index_names
from tfrio._storage.publishing import published
from tfrio._storage.secrets import shown
from tfrio._storage.urls import connect, is_url, is_web, links, retried, split_name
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


class RemoteFileSystem(FileSystem):
    """Serves any URL. Its files share its clients and what it has listed; a pickle holds neither."""

    def __init__(self, storage_options: Mapping[str, Any] | None) -> None:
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
        return RemoteFileSystem, (self.options,)

    def place(self, url: str) -> Place:
        wrappers, link, after = links(url)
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
            # A web page's links are no list of what exists, and a listing knows nothing of a query.
            if not is_web(place.path) and not split_name(url)[2].startswith("?"):
                self._asked[folder] += 1
                if self._asked[folder] == _ASKED_SINGLY + 1 and folder not in self._listed:
                    # One may be allowed to read what one may not list.
                    with contextlib.suppress(OpError):
                        self.children(folder)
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
        return self.entry(file.location)

    def fingerprint(self, file: RemoteFile) -> bytes:
        """Each takes three requests and all will be wanted, so they are fetched together and kept."""
        entry = self.fresh_entry(file)
        if entry is None:
            return b"missing"
        if file.location not in self._samples or self._samples[file.location][0] != entry.version:
            names = dict.fromkeys([file.location, *(name for name in self._names if name not in self._samples)])
            with ThreadPoolExecutor(_CONNECTIONS) as pool:
                self._samples |= zip(names, pool.map(_sample, names, list(map(self.place, names))), strict=True)
        return self._samples[file.location][1]

    def kind(self, name: str) -> Literal["file", "folder"] | None:
        entry = self.entry(name)
        # Some tools mark a folder with an empty object of its name. An empty shard is not worth the request.
        if entry and entry.kind == "file" and entry.size == 0 and "-of-" not in split_name(name)[1]:
            place = self.place(name)
            # A listing of its parent has told them apart already.
            if place.url(place.path.rpartition("/")[0]) not in self._listed:
                with contextlib.suppress(PermissionError):
                    return "folder" if self.children(name) else "file"
        return entry and entry.kind

    def children(self, folder: str, prefix: str = "") -> dict[str, bool | None]:
        place = self.place(folder)
        web = is_web(place.path)
        try:
            infos, is_all = retried(folder, lambda: place.listing(prefix))
        except NotFoundError:
            infos, is_all = [], not prefix
        entries: dict[str, Entry] = {}
        for info in infos:
            path, entry = info["name"].rstrip("/"), Entry.of(info)
            is_marker = entry.kind == "file" and info["name"].endswith(("/", "_$folder$"))
            if not is_marker and path != place.path and (entry.size or entry.kind == "folder" or path not in entries):
                entries[path] = entry
        if web:
            inside = place.path.partition("://")[2] + "/"
            entries = {path: entry for path, entry in entries.items() if _is_link_into(inside, path)}
        else:
            self._entries |= {place.url(path): entry for path, entry in entries.items()}
            if is_all:
                self._listed.add(place.url(place.path))
        names = ((path.rpartition("/")[2], entry) for path, entry in entries.items())
        return {name: entry.kind == "folder" for name, entry in names if name.startswith(prefix)}

    def children_of_each(self, folders: list[str], prefix: str) -> list[dict[str, bool | None]]:
        if not (folders[1:] and all(self.place(folder).client.async_impl for folder in folders)):
            return super().children_of_each(folders, prefix)
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            return list(pool.map(lambda folder: self.children(folder, prefix), folders))

    def file(self, name: str, *, wanted: bool = True) -> RemoteFile:
        if wanted:
            self._names[name] = None
        return RemoteFile(self, name)


def _is_link_into(folder: str, link: str) -> bool:
    """A page also links to other folders, and to itself in another order."""
    place, base, _ = split_name(link)
    return bool(base) and place.partition("://")[2] == folder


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
        self.name, self.location = shown(name), name
        self._system = system

    def __reduce__(self) -> tuple[Any, ...]:
        return self._system.file, (self.location,)

    def storage(self) -> _native.Storage:
        self._system.place(self.location)  # connects now, or each of the core's threads would
        return _native.Storage.hosted(self.open, self.name, False)

    def open(self) -> tuple[int, Callable[[int, int], bytes]]:
        """The size, and a function that reads some of a range of the version that there is now."""
        reader = Reader(self.location, self._system.place(self.location))
        return reader.size, reader.read

    def stamp(self) -> Hashable:
        entry = self._system.fresh_entry(self)
        return entry and entry.version

    def fingerprint(self) -> bytes:
        return self._system.fingerprint(self)

    @property
    def size(self) -> int:
        """As last seen, or 0 if the server does not say."""
        entry = self._system.entry(self.location)
        return (entry and entry.size) or 0

    def stream(self) -> IO[bytes]:
        return io.BufferedReader(_Stream(*self.open()), _LARGE_READ)

    def saved_index(self, index_dir: str | None) -> _native.Storage | None:
        own = self._system.entry(self.location)
        oldest = ((own and own.modified) or 0) - _UPLOAD_SLACK_SECONDS
        for name in index_names(self.location, index_dir):
            # A server may refuse a name that does not exist. With no index, the file is scanned.
            with contextlib.suppress(OSError, OpError):
                if not is_url(name):
                    if os.path.getmtime(name) >= oldest:
                        return _native.Storage.local(name, name, False)
                elif (index := self._system.entry(name)) and (index.modified is None or index.modified >= oldest):
                    return RemoteFile(self._system, name).storage()
        return None

    def save_index(self, text: bytes, format: str, index_dir: str | None) -> str:
        name = index_name(self.location, format, index_dir)
        with published(name, self._system.options, is_index=True) as file:
            file.write(text)
        return name


class _Stream(io.RawIOBase):
    """An open file as Python's libraries take it."""

    def __init__(self, size: int, read: Callable[[int, int], bytes]) -> None:
        self._size, self._read, self._position = size, read, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(_LARGE_READ), b""))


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
            raise InvalidArgumentError(f"{shown(url)}: it is a folder, not a file", shown(url))
        if self.entry.size is None:
            self._head = retried(url, lambda: place.client.cat_file(place.path))
        self.size = len(self._head) if self.entry.size is None else self.entry.size

    def _open(self) -> Entry:
        client, path = self._place.client, self._place.path
        if not self._place.is_a("S3FileSystem"):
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
            name = shown(self._url)
            raise DataLossError(f"{name}: the file was replaced or changed while it was read", name)
