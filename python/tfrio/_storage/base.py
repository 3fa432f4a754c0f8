"""What a file and a file system must be able to do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import IO, Literal

from tfrio import _native

#: How much of each end of a file tells it from others of its size. The last four bytes are a checksum.
_END_BYTES = 64

#: Why a file is opened. For an index, it must never open as another file than it first did. A pass reads all of it.
Use = Literal["look", "index", "pass"]


def read_all(read: Callable[[int, int], bytes], offset: int, count: int) -> bytes:
    """A whole range, or as much as the file has, from a function that may give less."""
    data = b""
    while len(data) < count and (more := read(offset + len(data), count - len(data))):
        data += more
    return data


def fingerprint(size: int, read: Callable[[int, int], bytes]) -> bytes:
    """The same for a file and its copy on any other storage."""
    return b"%d %b%b" % (size, read_all(read, 0, _END_BYTES), read_all(read, max(size - _END_BYTES, 0), _END_BYTES))


class File(ABC):
    """One file. It pickles, and holds nothing open."""

    #: For people: it holds no password or signature.
    name: str
    #: The path or URL by which it is found again.
    location: str
    #: Whether it can be read only once, from its start.
    is_pipe = False
    #: Whether finding its records is cheap enough to do unasked.
    is_local = False

    @abstractmethod
    def storage(self, use: Use = "look") -> _native.Storage:
        """The file as the core reads it."""

    @abstractmethod
    def stamp(self) -> Hashable:
        """Something that changes when the file does. It is asked for at each pass over an index."""

    @abstractmethod
    def fingerprint(self) -> bytes:
        """Something that tells this file from others, and stays the same when it is moved or copied."""

    def stream(self) -> IO[bytes]:
        """Opens it for Python to read."""
        raise TypeError(f"{self.name} cannot be opened again")

    def saved_index(self, index_dir: str | None) -> _native.Storage | None:
        """Its index file, if there is one that is no older than the file."""
        return None

    def save_index(self, content: bytes, format: str, index_dir: str | None) -> str:
        """Writes its index file whole or not at all, and gives that file's name."""
        raise TypeError(f"{self.name} has no place for an index file")


class FileSystem(ABC):
    """Names are whole paths or URLs."""

    @abstractmethod
    def kind(self, name: str) -> Literal["file", "folder"] | None:
        """`None` if nothing has that name."""

    @abstractmethod
    def children(self, folder: str, prefix: str = "") -> dict[str, bool | None]:
        """The names inside a folder, if there is one, that start with `prefix`, and whether each is a folder.

        A failure to list is an error. `None` is for a link that cannot be followed, which fails when it is used.
        """

    def children_of_each(self, folders: list[str], prefix: str) -> list[dict[str, bool | None]]:
        return [self.children(folder, prefix) for folder in folders]

    def trees(self, folders: list[str]) -> list[dict[str, dict[str, bool | None]]]:
        """For each folder, the children of it and of all folders below it, by relative path, such as `""` and `"a/"`.

        A tree is empty where one listing cannot give it.
        """
        return [{} for _ in folders]

    def real_name(self, folder: str) -> str:
        """The same for all names of one folder."""
        return folder

    @abstractmethod
    def file(self, name: str, *, wanted: bool = True) -> File:
        """A file, which need not exist. One that is not `wanted` is only looked into, and is no part of a dataset."""
