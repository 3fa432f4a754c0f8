"""Files behind URLs, through fsspec."""

from __future__ import annotations

import collections
import contextlib
import os
import re
from collections.abc import Callable, Hashable, Mapping
from typing import IO, Any, Literal, TypeVar

from tfrio import _native
from tfrio._storage.base import File, FileSystem, Use, fingerprint
from tfrio._storage.bodies import Content
from tfrio._storage.clients import Place
from tfrio._storage.dialects import Entry, dialect_of
from tfrio._storage.indexes import index_name, index_names
from tfrio._storage.publishing import published
from tfrio._storage.remote_reader import RemoteReader
from tfrio._storage.requesting import connect, replaced, retried
from tfrio._storage.secrets import shown
from tfrio._storage.urls import in_parallel, is_url, is_web, spelled_out, split_chain, split_name
from tfrio.errors import InvalidArgumentError, NotFoundError, OpError

T = TypeVar("T")

# A folder may be huge, so it is listed only once this many of its names have been asked for one by one.
_ASKED_SINGLY = 4
# An upload of many files may finish an index long before its file. The core checks every index anyway.
_UPLOAD_SLACK_SECONDS = 3600
_NAMES_VERSION = r"[?&](versionId|generation)=|#\d+$"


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
        self._fingerprints: dict[str, tuple[Hashable, bytes]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteFileSystem, (self.options,)

    def place(self, url: str) -> Place:
        wrappers, link, after = split_chain(url)
        # A client heeds versions only if the URL that it was made for names one.
        key = os.getpid(), wrappers, *link.split("/", 3)[:3], after, bool(re.search(_NAMES_VERSION, link))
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

    def known_entry(self, url: str) -> Entry | None:
        """As last seen, with no request."""
        return self._entries.get(url)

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
        if file.location not in self._fingerprints or self._fingerprints[file.location][0] != entry.version:
            names = [file.location, *(name for name in self._names if name not in self._fingerprints)]
            places = {name: self.place(name) for name in names}
            self._fingerprints |= zip(
                places, in_parallel(lambda name: _version_and_fingerprint(name, places[name]), places), strict=True
            )
        return self._fingerprints[file.location][1]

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
        try:
            infos, is_all = retried(folder, lambda: place.listing(prefix))
        except NotFoundError:
            infos, is_all = [], not prefix
        children, prefix = self._note(place, infos, is_all), spelled_out(prefix, folder)
        return {name: kind for name, kind in children.items() if spelled_out(name, folder).startswith(prefix)}

    def _tree(self, folder: str) -> dict[str, dict[str, bool | None]]:
        place = self.place(folder)
        try:
            listings = retried(folder, place.deep_listing)
        except NotFoundError:
            return {}
        return {
            f"{path}/".removeprefix(f"{place.path}/"): self._note(place._replace(path=path), infos, True)
            for path, infos in listings.items()
        }

    def _note(self, place: Place, infos: list[Mapping[str, Any]], is_all: bool) -> dict[str, bool | None]:
        """Keeps what a folder's listing says, and gives its children."""
        entries: dict[str, Entry] = {}
        for info in infos:
            path, entry = info["name"].rstrip("/"), Entry.of(info)
            is_marker = entry.kind == "file" and info["name"].endswith(("/", "_$folder$"))
            if not is_marker and path != place.path and (entry.size or entry.kind == "folder" or path not in entries):
                entries[path] = entry
        if is_web(place.path):
            inside = place.path.partition("://")[2] + "/"
            entries = {path: entry for path, entry in entries.items() if _is_link_into(inside, path)}
        else:
            self._entries |= {place.url(path): entry for path, entry in entries.items()}
            if is_all:
                self._listed.add(place.url(place.path))
        return {path.rpartition("/")[2]: entry.kind == "folder" for path, entry in entries.items()}

    def children_of_each(self, folders: list[str], prefix: str) -> list[dict[str, bool | None]]:
        return self._for_each(lambda folder: self.children(folder, prefix), folders)

    def trees(self, folders: list[str]) -> list[dict[str, dict[str, bool | None]]]:
        return self._for_each(self._tree, folders)

    def _for_each(self, function: Callable[[str], T], folders: list[str]) -> list[T]:
        overlaps = folders[1:] and all(self.place(folder).client.async_impl for folder in folders)
        return in_parallel(function, folders) if overlaps else list(map(function, folders))

    def file(self, name: str, *, wanted: bool = True) -> RemoteFile:
        if wanted:
            self._names[name] = None
        return RemoteFile(self, name)


def _is_link_into(folder: str, link: str) -> bool:
    """A page also links to other folders, and to itself in another order."""
    place, base, _ = split_name(link)
    return bool(base) and place.partition("://")[2] == folder


def _version_and_fingerprint(url: str, place: Place) -> tuple[Hashable, bytes]:
    try:
        reader = RemoteReader(url, place)
    except NotFoundError:
        return None, b"missing"
    return reader.entry.version, fingerprint(reader.size, reader.read)


class RemoteFile(File):
    def __init__(self, system: RemoteFileSystem, name: str) -> None:
        self.name, self.location = shown(name), name
        self._system = system

    def __reduce__(self) -> tuple[Any, ...]:
        return self._system.file, (self.location,)

    def storage(self, use: Use = "look") -> _native.Storage:
        self._system.place(self.location)  # connects now, or each of the core's threads would
        entry = self._system.known_entry(self.location)
        size = entry.size if entry else None
        first: list[Hashable] = []

        def open() -> tuple[int, Callable[[int, int], Content]] | Content:
            reader = None
            if use == "pass" and entry and size:
                if size > _native.SMALL_REMOTE_FILE:
                    reader = RemoteReader.as_listed(self.location, self._system.place(self.location), entry)
                elif whole := self._if_of_size(size):
                    return whole
            reader = reader or self.reader()
            if use == "index":
                first[:] = first or [reader.entry.version]
                if first != [reader.entry.version]:
                    raise replaced(self.location)
            return reader.size, reader.receive

        return _native.Storage.hosted(open, self.name, False, size)

    def _if_of_size(self, size: int) -> Content | None:
        """All of the file, in one request. That needs no look-up, since one reply is of one version."""
        client, path, *_ = self._system.place(self.location)
        with contextlib.suppress(InvalidArgumentError):  # it may be empty by now
            data = retried(self.location, lambda: dialect_of(self.location).start_of(client, path, size + 1))
            return data if data and len(data) == size else None
        return None

    def reader(self) -> RemoteReader:
        """Of the version that there is now."""
        return RemoteReader(self.location, self._system.place(self.location))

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
        return self.reader().stream()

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

    def save_index(self, content: bytes, format: str, index_dir: str | None) -> str:
        name = index_name(self.location, format, index_dir)
        with published(name, self._system.options, is_index=True) as file:
            file.write(content)
        return name
