"""`tf.io.gfile`: local files through the standard library, and URLs through fsspec."""

from __future__ import annotations

import functools
import importlib
import os
import posixpath
import re
import shutil
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self, TypeVar, cast

from tfrio import errors
from tfrio._storage.names import all_matches
from tfrio._storage.patterns import has_wildcards
from tfrio._storage.secrets import gives_away, scrubbed, shown
from tfrio._storage.urls import as_name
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


def _remote(path: str) -> Any:
    """The file system of a URL, or `None` for a local path."""
    if "://" not in path:
        return None
    try:
        system = importlib.import_module("fsspec").filesystem(path.partition("://")[0])
    except ImportError as error:
        raise errors.UnimplementedError(
            f"Reaching {shown(path)} needs fsspec and its package for that scheme: {error}"
        ) from None
    system.invalidate_cache()  # fsspec keeps listings for ever
    return system


def _with_tf_errors(function: F) -> F:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except errors.OpError:
            raise
        except Exception as error:
            private = gives_away(error, "")
            if not (private or isinstance(error, OSError)):
                raise
            kind = _ERRORS.get(type(error), errors.UnknownError)
            name, cause = getattr(error, "filename", None), None if private else error
            failure = kind(scrubbed(str(error)), shown(name) if isinstance(name, str) else name)
        raise failure from cause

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

    def __getattr__(self, name: str) -> Any:
        """`seek`, `tell`, `flush`, `close` and the like."""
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
    return bool((_remote(as_path(path)) or os.path).exists(as_path(path)))


@_publish("isdir", "IsDirectory", dirname="path")
def isdir(path: Any) -> bool:
    return bool((_remote(as_path(path)) or os.path).isdir(as_path(path)))


@_publish("listdir", "ListDirectory", dirname="path")
def listdir(path: Any) -> list[str]:
    if system := _remote(as_path(path)):
        return [posixpath.basename(name.rstrip("/")) for name in system.ls(as_path(path), detail=False)]
    return os.listdir(as_path(path))


@_publish("makedirs", "MakeDirs", dirname="path")
def makedirs(path: Any) -> None:
    (_remote(as_path(path)) or os).makedirs(as_path(path) or ".", exist_ok=True)


@_publish("mkdir", "MkDir", dirname="path")
def mkdir(path: Any) -> None:
    if not isdir(path):
        (_remote(as_path(path)) or os).mkdir(as_path(path))


@_publish("remove", "Remove", filename="path")
def remove(path: Any) -> None:
    system = _remote(as_path(path))
    (system.rm_file if system else os.remove)(as_path(path))


@_publish("rmtree", "DeleteRecursively", dirname="path")
def rmtree(path: Any) -> None:
    if system := _remote(as_path(path)):
        system.rm(as_path(path), recursive=True)
    else:
        (shutil.rmtree if isdir(path) else os.remove)(as_path(path))


def _require_free(path: Any, overwrite: bool) -> None:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(f"{shown(as_path(path))} already exists", shown(as_path(path)))


@_publish("copy", "Copy", oldpath="src", newpath="dst")
def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    _require_free(dst, overwrite)
    if not _remote(as_path(src)) and not _remote(as_path(dst)):
        shutil.copyfile(as_path(src), as_path(dst))
    elif as_path(src) != as_path(dst):
        with GFile(src, "rb") as source, GFile(dst, "wb") as target:
            shutil.copyfileobj(source, target)


@_publish("rename", "Rename", oldname="src", newname="dst")
def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    _require_free(dst, overwrite)
    system = _remote(as_path(src))
    (system.mv if system else os.replace)(as_path(src), as_path(dst))


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


@_publish("stat", "Stat", filename="path")
def stat(path: Any) -> FileStatistics:
    if system := _remote(as_path(path)):
        modified = 0 if isdir(path) else int(system.modified(as_path(path)).timestamp() * 1e9)
        return FileStatistics(system.size(as_path(path)), modified, isdir(path))
    status = os.stat(as_path(path))
    return FileStatistics(status.st_size, status.st_mtime_ns, isdir(path))


@_publish("walk", "Walk", in_order="topdown")
def walk(top: Any, topdown: bool = True, onerror: Any = None) -> Iterator[Any]:
    if not (system := _remote(top := as_path(top))):
        yield from os.walk(top, topdown, onerror)
        return
    root = system._strip_protocol(top).rstrip("/")
    for folder, folders, files in system.walk(top, topdown=topdown):
        yield top.rstrip("/") + folder.removeprefix(root), folders, files


@export("io.gfile.join")
def join(path: Any, *paths: Any) -> str:
    return posixpath.join(*map(os.fsdecode, (path, *paths)))
