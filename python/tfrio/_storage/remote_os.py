"""What `os` and `shutil` do to files, for URLs. A name is never a pattern here, as it is to fsspec's `rm` and `mv`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from tfrio._storage.dialects import dialect_of
from tfrio._storage.patterns import has_wildcards
from tfrio._storage.remote import RemoteFileSystem
from tfrio._storage.requesting import as_our_errors, retried
from tfrio._storage.secrets import shown
from tfrio._storage.urls import in_parallel
from tfrio.errors import FailedPreconditionError, NotFoundError

T = TypeVar("T")

_READ_AHEAD_BYTES = 8 << 20


class RemoteOs(RemoteFileSystem):
    """No change updates what has been listed, so each call needs a new one."""

    def open(self, url: str, mode: str) -> Any:
        """A binary file. It is written in place, as the client does it."""
        if mode == "rb":
            return self.file(url).reader().stream(_READ_AHEAD_BYTES)
        old = b""
        if mode == "ab" and not dialect_of(url).appends:
            old, mode = self.open(url, "rb").read() if self.entry(url) else b"", "wb"
        file = _FileWithOurErrors(url, self._ask(url, lambda client, path: client.open(path, mode)))
        if old:
            file.write(old)
        return file

    def mkdir(self, url: str) -> None:
        self._ask(url, lambda client, path: client.mkdir(path))

    def makedirs(self, url: str, exist_ok: bool) -> None:
        self._ask(url, lambda client, path: client.makedirs(path, exist_ok=exist_ok))

    def remove(self, url: str) -> None:
        # One who may delete need not be allowed to look.
        with contextlib.suppress(PermissionError):
            if self._existing_kind(url) == "folder" and self.children(url):
                raise FailedPreconditionError(f"{shown(url)}: it is a folder that holds files", shown(url))
        self._ask(url, lambda client, path: client.rm_file(path))

    def rmtree(self, url: str) -> None:
        self._remove_all(url, self._files_at(url))

    def replace(self, url: str, new_url: str) -> None:
        """Within one store. Where there are no real folders, all is copied before anything is removed."""
        client, path, *_ = self.place(url)
        paths, new_path = self._files_at(url), self.place(new_url).path
        if new_path == path:
            return
        if f"{new_path}/".startswith(f"{path}/"):
            raise FailedPreconditionError(f"{shown(url)}: it cannot be moved into itself", shown(url))
        if dialect_of(url).commits_uploads or has_wildcards(path + new_path):
            self._for_paths(url, lambda each: client.cp_file(each, new_path + each.removeprefix(path)), paths)
            self._remove_all(url, paths)
        else:
            with as_our_errors(url):  # not tried again, since a failed move may have moved some of a folder
                client.mv(path, new_path, recursive=True)

    def _existing_kind(self, url: str) -> str:
        if not (kind := self.kind(url)):
            raise NotFoundError(f"{shown(url)}: no such file or folder", shown(url))
        return kind

    def _files_at(self, url: str) -> list[str]:
        if self._existing_kind(url) == "file":
            return [self.place(url).path]
        return self._ask(url, lambda client, path: [name for name in client.find(path) if name.startswith(f"{path}/")])

    def _remove_all(self, url: str, paths: list[str]) -> None:
        """One by one, since s3fs ignores the refusals in a reply to many."""
        place = self.place(url)
        self._for_paths(url, place.client.rm_file, paths)
        if paths != [place.path] and not has_wildcards(place.path):
            with contextlib.suppress(NotFoundError):  # the empty folders, where a store has any
                self._ask(url, lambda client, path: client.rm(path, recursive=True))

    def _for_paths(self, url: str, request: Callable[[str], object], paths: list[str]) -> None:
        each = in_parallel if self.place(url).client.async_impl else map
        list(each(lambda path: retried(url, lambda: request(path)), paths))

    def _ask(self, url: str, request: Callable[[Any, str], T]) -> T:
        place = self.place(url)
        place.client.invalidate_cache()
        return retried(url, lambda: request(place.client, place.path))


class _FileWithOurErrors:
    """A client's open file, whose failures name the URL and hold no secret."""

    def __init__(self, url: str, file: Any) -> None:
        self._url, self._file = url, file

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._file, name)
        return as_our_errors(self._url)(found) if callable(found) else found
