"""What a file and a file system must be able to do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Literal

from tfrio import _native

#: How much of each end of a file tells it from others of its size. The last four bytes are a checksum.
SAMPLE_BYTES = 64


class File(ABC):
    """One file. It pickles, and holds nothing open."""

    name: str
    #: Whether it can be read only once, from its start.
    is_pipe = False
    #: Whether finding its records is cheap enough to do unasked.
    is_local = False

    @abstractmethod
    def storage(self) -> _native.Storage:
        """The file as the core reads it."""

    @abstractmethod
    def stamp(self) -> Hashable:
        """Something that changes when the file does. It is asked for at each pass over an index."""

    @abstractmethod
    def fingerprint(self) -> bytes:
        """Something that tells this file from others, and stays the same when it is moved or copied."""

    def saved_index(self, index_dir: str | None) -> _native.Storage | None:
        """Its `.idx` file, if there is one that is no older than the file."""
        return None

    def save_index(self, text: bytes, index_dir: str | None) -> str:
        """Writes its `.idx` file whole or not at all, and gives that file's name."""
        raise TypeError(f"{self.name} has no place for an index file")


class FileSystem(ABC):
    """Names are whole paths or URLs."""

    @abstractmethod
    def kind(self, name: str) -> Literal["file", "folder"] | None:
        """`None` if nothing has that name."""

    @abstractmethod
    def files_in(self, folder: str) -> list[str]:
        """The files directly inside a folder."""

    @abstractmethod
    def glob(self, pattern: str) -> list[str]:
        """The files that match."""

    @abstractmethod
    def file(self, name: str) -> File:
        """A file, which need not exist."""
