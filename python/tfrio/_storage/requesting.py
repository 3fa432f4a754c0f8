"""Requests through fsspec: reaching its clients, trying again, and what to make of their failures."""

from __future__ import annotations

import contextlib
import errno
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from tfrio import errors
from tfrio._base.extras import needs_extra
from tfrio._storage.dialects import ReplacedError, dialect_of, s3_status
from tfrio._storage.secrets import may_hold_secret, remember_secrets, scrubbed, shown
from tfrio._storage.urls import checked_options, split_chain

T = TypeVar("T")

#: Seconds to wait before each further try. A client such as s3fs makes tries of its own within each.
RETRY_WAITS = (0.1, 0.4, 1.6, 4.0)
# fsspec lets go of these in a forked child. Closing them there would take their sockets out of the parent's event loop,
# where the next request would then hang.
_shared_clients: dict[int, Any] = {}


def connect(url: str, storage_options: Mapping[str, Any] | None) -> Any:
    """fsspec's file system for a URL. It must not be used across a fork."""
    with needs_extra("storage", shown(url)):
        import fsspec
    remember_secrets(options := checked_options(storage_options))
    wrappers, link, after = split_chain(url)
    *start, path = link.split("/", 3)
    # fsspec would take any `::` for a chain's. The path has no part in choosing the client.
    link = "/".join([*start, re.sub("::+", ":", path)])
    with as_our_errors(url):
        client = fsspec.core.url_to_fs(wrappers + link + after, **dialect_of(url).options(options))[0]
    if client.cachable and not options.get("skip_instance_cache"):
        _shared_clients[id(client)] = client
    return client


def _status(error: Any) -> int | None:
    """aiohttp's errors have a status, gcsfs's a code, and the Hub's a response."""
    if (status := s3_status(error)) is not None:
        # S3 answers 400 to a timeout too, so its other statuses say less than s3fs's class does.
        return 401 if status == 401 else None
    own = getattr(error, "status", None) or getattr(error, "code", None)
    status = own or getattr(getattr(error, "response", None), "status_code", None)
    return status if isinstance(status, int) else None


def _class_for(error: Exception) -> type[errors.OpError]:
    """Clients share no errors but the built-in ones, so whatever is not known to last counts as passing."""
    status, code = _status(error), getattr(error, "errno", None)
    if isinstance(error, FileNotFoundError) or status in (404, 410):
        return errors.NotFoundError
    has_no_keys = re.search("NoCredentials|DefaultCredentials|RefreshError", type(error).__name__)
    is_forbidden = type(error) is OSError and str(error).startswith("Forbidden")  # gcsfs's word for 403
    if (
        isinstance(error, PermissionError)
        or status in (401, 403)
        or is_forbidden
        or (has_no_keys and not getattr(error, "retryable", False))
    ):
        return errors.PermissionDeniedError
    if isinstance(error, FileExistsError):
        return errors.AlreadyExistsError
    if isinstance(error, NotImplementedError):
        return errors.UnimplementedError
    if code in (errno.ENOSPC, errno.EDQUOT):
        return errors.ResourceExhaustedError
    if isinstance(error, TypeError | ValueError | IsADirectoryError | NotADirectoryError) or code == errno.EINVAL:
        return errors.InvalidArgumentError
    if status in range(400, 500) and status not in (408, 425, 429):
        return errors.InvalidArgumentError
    return errors.UnavailableError


def replaced(url: str) -> errors.DataLossError:
    return errors.DataLossError(f"{shown(url)}: the file was replaced or changed while it was read", shown(url))


@contextlib.contextmanager
def as_our_errors(url: str) -> Iterator[None]:
    """Raises a client's error as one of ours that names the URL."""
    try:
        yield
    except (errors.OpError, MemoryError):
        raise
    except Exception as error:
        name, words = shown(url), scrubbed(str(error), url)
        ours: Exception = _class_for(error)(f"{name}: {type(error).__name__}: {words}", name)
        if isinstance(error, ReplacedError) or type(error).__name__ == "FileExpired":  # s3fs's, in a chain
            ours = replaced(url)
        if isinstance(error, ImportError):
            ours = ImportError(f"{name} needs fsspec's package for its scheme: {words}", name=error.name)
        try:
            raise ours from (None if may_hold_secret(error, url) else error)
        finally:
            ours.__context__ = None  # which `from None` only hides


def retried(url: str, request: Callable[[], T]) -> T:
    """Makes a request that is safe to repeat."""
    waits = list(RETRY_WAITS)

    def attempt() -> T:
        try:
            return request()
        except Exception as error:
            if dialect_of(url).has_retried(error):
                waits.clear()
            raise

    tries = 0
    while True:
        tries += 1
        try:
            with as_our_errors(url):
                return attempt()
        except errors.UnavailableError as error:
            if not waits:
                count = f"{tries} times" if tries > len(RETRY_WAITS) else "as often as the client does"
                raise errors.UnavailableError(f"{error} (tried {count})", error.path) from error.__cause__
        time.sleep(waits.pop(0))
