"""What reading and writing URLs share: reaching fsspec, and what to make of its failures."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from tfrio import errors
from tfrio._extras import needs_extra

T = TypeVar("T")

#: Seconds to wait before each further try. A client such as s3fs makes tries of its own within each.
RETRY_WAITS = (0.1, 0.4, 1.6, 4.0)


def as_name(path: Any) -> str:
    """A path or a URL as text. A `file://` URL is its path."""
    return os.fsdecode(path).removeprefix("file://")


def is_url(name: str) -> bool:
    return "://" in name and re.match(r"(\w[\w+.-]*::)*[A-Za-z][\w+.-]*://", name) is not None


def connect(url: str, storage_options: Mapping[str, Any] | None) -> Any:
    """fsspec's file system for a URL. It must not be used across a fork."""
    with needs_extra("storage", url):
        import fsspec
    with translated(url):
        return fsspec.core.url_to_fs(url, **(storage_options or {}))[0]


def _class_for(error: Exception) -> type[errors.OpError]:
    """Clients share no errors but the built-in ones, so whatever is not known to last counts as passing."""
    status, code = getattr(error, "status", None), getattr(error, "errno", None)
    if isinstance(error, FileNotFoundError) or status == 404:
        return errors.NotFoundError
    if isinstance(error, PermissionError) or status in (401, 403) or "NoCredentials" in type(error).__name__:
        return errors.PermissionDeniedError
    if type(error).__name__ == "FileExpired":  # s3fs's, for an object that has been replaced
        return errors.DataLossError
    if isinstance(error, NotImplementedError):
        return errors.UnimplementedError
    if code in (errno.ENOSPC, errno.EDQUOT):
        return errors.ResourceExhaustedError
    if isinstance(error, TypeError | ValueError | IsADirectoryError) or code == errno.EINVAL:
        return errors.InvalidArgumentError
    return errors.UnavailableError


@contextlib.contextmanager
def translated(url: str) -> Iterator[None]:
    """Raises a client's error as one of ours that names the URL."""
    try:
        yield
    except (errors.OpError, MemoryError):
        raise
    except ImportError as error:
        raise ImportError(f"{url} needs fsspec's package for its scheme: {error}", name=error.name) from error
    except Exception as error:
        raise _class_for(error)(f"{url}: {type(error).__name__}: {error}", url) from error


def retried(url: str, request: Callable[[], T]) -> T:
    """Makes a request that is safe to repeat."""
    for wait in RETRY_WAITS:
        with contextlib.suppress(errors.UnavailableError), translated(url):
            return request()
        time.sleep(wait)
    try:
        with translated(url):
            return request()
    except errors.UnavailableError as error:
        raise errors.UnavailableError(f"{error} (tried {len(RETRY_WAITS) + 1} times)", url) from error.__cause__
