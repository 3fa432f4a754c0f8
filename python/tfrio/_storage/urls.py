"""What reading and writing URLs share: reaching fsspec, and what to make of its failures."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from tfrio import errors
from tfrio._base.extras import needs_extra
from tfrio._native import CONNECTIONS
from tfrio._storage.dialects import ReplacedError, dialect_of, s3_status
from tfrio._storage.secrets import QUERY, may_hold_secret, remember_secrets, scrubbed, shown

T = TypeVar("T")

#: Seconds to wait before each further try. A client such as s3fs makes tries of its own within each.
RETRY_WAITS = (0.1, 0.4, 1.6, 4.0)
# fsspec lets go of these in a forked child. Closing them there would take their sockets out of the parent's event loop,
# where the next request would then hang.
_shared_clients: dict[int, Any] = {}


def as_name(path: Any) -> str:
    """A path or a URL as text. A `file://` URL is its path."""
    return os.fsdecode(path).removeprefix("file://")


def is_url(name: str) -> bool:
    return "://" in name and re.match(r"(\w[\w+.-]*::)*[A-Za-z][\w+.-]*://", name) is not None


def is_web(name: str) -> bool:
    return re.match(r"(\w[\w+.-]*::)*https?://", name) is not None


def spelled_out(text: str, url: str) -> str:
    """A name in the folder `url`, as people write it. A web page's links have `%20` for a space."""
    if not is_web(url):
        return text
    from urllib.parse import unquote

    return unquote(text)


def split_chain(url: str) -> tuple[str, str, str]:
    """Of a chain such as `simplecache::zip://a::s3://b/c.zip`: the link with the file's path, and those around it."""
    match = re.fullmatch(r"((?:[\w+.-]+::)*)(.*?)((?:::[\w+.-]+)+://.*)?", url, re.DOTALL)
    assert match
    return match[1], match[2], match[3] or ""


def split_name(name: str) -> tuple[str, str, str]:
    """The folder with its last slash, the name inside it, and a URL's query or further links. They add up to `name`."""
    path = name
    if is_url(name):
        wrappers, link, _ = split_chain(name)
        query = re.match(QUERY, link, re.DOTALL)
        path = wrappers + (link[: query.start(query.lastgroup or 0)] if query else link)
    folder, slash, base = path.rpartition("/")
    return folder + slash, base, name[len(path) :]


def checked_options(storage_options: Any) -> dict[str, Any]:
    if storage_options is not None and not isinstance(storage_options, Mapping):
        raise TypeError(f"storage_options must be a dict, not {type(storage_options).__name__}")
    return dict(storage_options or {})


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


def in_parallel(request: Callable[[str], T], urls: Iterable[str]) -> list[T]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return list(pool.map(request, urls))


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
