"""`tf.io.gfile`: local files through the standard library, and URLs through tfrio's storage."""

from __future__ import annotations

import functools
import os
import posixpath
import re
import shutil
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self, TypeVar, cast

from tfrio import errors
from tfrio._storage.names import all_matches
from tfrio._storage.patterns import has_wildcards
from tfrio._storage.publishing import published
from tfrio._storage.remote_os import RemoteOs
from tfrio._storage.secrets import shown
from tfrio._storage.urls import as_name, is_url
from tfrio.compat._core.literals import as_bytes
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])

_ERRORS: dict[type[Exception], type[errors.OpError]] = {
    FileNotFoundError: errors.NotFoundError,
    FileExistsError: errors.AlreadyExistsError,
    PermissionError: errors.PermissionDeniedError,
    IsADirectoryError: errors.FailedPreconditionError,
    NotADirectoryError: errors.FailedPreconditionError,
}


def as_path(path: Any) -> str:
    return as_name(path.numpy() if isinstance(path, Tensor) else path)


def _remote(path: Any) -> RemoteOs | None:
    """A new one for each call, so that nothing is answered from an old listing."""
    return RemoteOs(None) if is_url(as_path(path)) else None


def _with_tf_errors(function: F) -> F:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except errors.OpError:
            raise
        except ImportError as error:
            raise errors.UnimplementedError(str(error)) from None
        except OSError as error:
            raise _ERRORS.get(type(error), errors.UnknownError)(str(error), error.filename) from error

    return cast("F", call)


def _publish(name: str, v1: str, **v1_keywords: str) -> Callable[[F], F]:
    return lambda function: export(f"io.gfile.{name}", v1=f"gfile.{v1}", **v1_keywords)(_with_tf_errors(function))


@export("io.gfile.GFile", v1="gfile.GFile gfile.FastGFile gfile.Open")
class GFile:
    """A file. Text is UTF-8, line ends are kept as they are, and either kind of string can be written."""

    @_with_tf_errors
    def __init__(self, name: Any, mode: str = "r") -> None:
        self.name, self.mode = as_path(name), mode
        system, binary = _remote(self.name), mode.replace("t", "").replace("b", "") + "b"
        self._file: Any = (system.open if system else open)(self.name, binary)

    def _decoded(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()

    def read(self, n: int = -1) -> Any:
        return self._decoded(self._file.read(n))

    def readline(self) -> Any:
        """As in TensorFlow, a line loses every carriage return."""
        return self._decoded(self._file.readline().replace(b"\r", b""))

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: Any) -> None:
        self._file.write(as_bytes(file_content) if isinstance(file_content, str) else file_content)

    def size(self) -> int:
        return stat(self.name).length

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> None:
        self._file.seek(position if offset is None else offset, whence)

    def __del__(self) -> None:
        """TensorFlow keeps what was written to a file that nobody closes, and gcsfs would not."""
        if "_file" in vars(self):
            self._file.close()

    def __getattr__(self, name: str) -> Any:
        """`tell`, `flush`, `close` and the like."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._file, name)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()


@_publish("glob", "Glob", filename="pattern")
def glob(pattern: Any) -> list[str]:
    """The matches of each pattern, sorted."""
    if isinstance(pattern, list | tuple):
        return [match for each in pattern for match in glob(each)]
    pattern = as_path(pattern)
    if _remote(pattern):
        return all_matches(pattern)
    if has_wildcards(pattern.partition("/")[0]):
        pattern = f"./{pattern}"  # As in TensorFlow: code that splits paths counts on it.
    return all_matches(re.sub(r"\*+", "*", pattern))  # where `**` is no deeper than `*`


@_publish("exists", "Exists", filename="path")
def exists(path: Any) -> bool:
    system = _remote(path)
    return system.entry(as_path(path)) is not None if system else os.path.exists(as_path(path))


@_publish("isdir", "IsDirectory", dirname="path")
def isdir(path: Any) -> bool:
    system = _remote(path)
    return system.kind(as_path(path)) == "folder" if system else os.path.isdir(as_path(path))


@_publish("listdir", "ListDirectory", dirname="path")
def listdir(path: Any) -> list[str]:
    if not (system := _remote(path := as_path(path))):
        return os.listdir(path)
    if not (names := list(system.children(path))) and not isdir(path):
        raise errors.NotFoundError(f"{shown(path)}: no such folder", shown(path))
    return names


@_publish("makedirs", "MakeDirs", dirname="path")
def makedirs(path: Any) -> None:
    (_remote(path) or os).makedirs(as_path(path) or ".", exist_ok=True)


@_publish("mkdir", "MkDir", dirname="path")
def mkdir(path: Any) -> None:
    if not isdir(path):
        (_remote(path) or os).mkdir(as_path(path))


@_publish("remove", "Remove", filename="path")
def remove(path: Any) -> None:
    (_remote(path) or os).remove(as_path(path))


@_publish("rmtree", "DeleteRecursively", dirname="path")
def rmtree(path: Any) -> None:
    if system := _remote(path):
        system.rmtree(as_path(path))
    else:
        (shutil.rmtree if isdir(path) else os.remove)(as_path(path))


def _require_free(path: Any, overwrite: bool) -> None:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(f"{shown(as_path(path))} already exists", shown(as_path(path)))


@_publish("copy", "Copy", oldpath="src", newpath="dst")
def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    _require_free(dst, overwrite)
    if not _remote(src) and not _remote(dst):
        shutil.copyfile(as_path(src), as_path(dst))
    elif as_path(src) != as_path(dst):
        with GFile(src, "rb") as source, published(as_path(dst)) as target:
            shutil.copyfileobj(source, target)


@_publish("rename", "Rename", oldname="src", newname="dst")
def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    if len({name.partition("://")[0] if is_url(name) else "" for name in map(as_path, (src, dst))}) > 1:
        raise errors.UnimplementedError(f"{shown(as_path(src))}: it cannot be renamed to another storage; copy it")
    _require_free(dst, overwrite)
    (_remote(src) or os).replace(as_path(src), as_path(dst))


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


@_publish("stat", "Stat", filename="path")
def stat(path: Any) -> FileStatistics:
    if not (system := _remote(path := as_path(path))):
        status = os.stat(path)
        return FileStatistics(status.st_size, status.st_mtime_ns, isdir(path))
    if not (entry := system.entry(path)):
        raise errors.NotFoundError(f"{shown(path)}: no such file", shown(path))
    size = system.file(path).reader().size if entry.size is None and entry.kind == "file" else entry.size
    return FileStatistics(size or 0, int((entry.modified or 0) * 1e9), system.kind(path) == "folder")


@_publish("walk", "Walk", in_order="topdown")
def walk(top: Any, topdown: bool = True, onerror: Any = None) -> Iterator[Any]:
    if not (system := _remote(top := as_path(top))):
        yield from os.walk(top, topdown, onerror)
        return
    if not (children := system.children(top)) and not isdir(top):
        return
    folders = [name for name in children if children[name]]
    here = top.rstrip("/"), folders, [name for name in children if not children[name]]
    if topdown:
        yield here
    for folder in folders:
        yield from walk(join(top, folder), topdown)
    if not topdown:
        yield here


@export("io.gfile.join")
def join(path: Any, *paths: Any) -> str:
    return posixpath.join(*map(os.fsdecode, (path, *paths)))
