"""What differs between fsspec's clients. Each class has only what its client does otherwise than `Dialect` assumes."""

from __future__ import annotations

import contextlib
import datetime
import functools
import inspect
import sys
from collections.abc import Awaitable, Callable, Hashable, Mapping
from typing import Any, Literal, NamedTuple

from tfrio._native import CONNECTIONS, Body
from tfrio._storage.bodies import Content, received, response_class, with_bodies

Info = Mapping[str, Any]


class Entry(NamedTuple):
    """What a listing or a look-up says of one name. A file that can only be had whole has no size."""

    kind: Literal["file", "folder"]
    size: int | None
    tag: str | None
    modified: float | None

    @classmethod
    def of(cls, info: Info) -> Entry:
        def first(*keys: str) -> Any:
            return next((info[key] for key in keys if info.get(key)), None)

        # Google's etag moves with the metadata too, and its generation only with the content.
        tag = first("generation", "ETag", "etag", "blob_id")
        when = first("LastModified", "last_modified", "mtime", "created") or _date(first("Last-Modified"))
        when = when.timestamp() if isinstance(when, datetime.datetime) else when
        # Google inflates such an object on its way, so its stored size and ranges mean nothing.
        size = None if info.get("contentEncoding") == "gzip" else info.get("size")
        kind: Literal["file", "folder"] = "folder" if info["type"] == "directory" else "file"
        return cls(kind, size, tag and str(tag).removeprefix("W/"), when if isinstance(when, int | float) else None)

    @property
    def version(self) -> Hashable:
        return self.size, self.tag or self.modified


def _date(text: str | None) -> datetime.datetime | None:
    if text:
        from email.utils import parsedate_to_datetime

        with contextlib.suppress(ValueError):
            return parsedate_to_datetime(text)
    return None


class Opened(NamedTuple):
    """One version of a file. If it `is_pinned`, `fetch(start, end)` fails rather than give bytes of another."""

    entry: Entry
    fetch: Callable[[int, int], Content]
    is_pinned: bool


class ReplacedError(Exception):
    """The version that was opened is no longer there."""


class Dialect:
    """Any client."""

    #: Whether an upload stays invisible until it is committed. Elsewhere a hidden file is renamed.
    commits_uploads = False
    #: Whether the mode "ab" keeps what is there.
    appends = True

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        """The user's `storage_options`, with our defaults."""
        return given

    def has_retried(self, error: Exception) -> bool:
        """Whether the client has waited out this failure itself."""
        return False

    def look_up(self, client: Any, path: str) -> Entry:
        return Entry.of(client.info(path))

    def open(self, client: Any, path: str) -> Opened:
        # fsspec's own `cat_file`, which the Hub's client uses, opens a file that reads 5 MiB ahead.
        extra = {"cache_type": "none"} if type(client).cat_file.__module__ == "fsspec.spec" else {}
        return Opened(
            self.look_up(client, path), lambda start, end: client.cat_file(path, start=start, end=end, **extra), False
        )

    def open_as_listed(self, client: Any, path: str, entry: Entry) -> Opened | None:
        """With no look-up, if the store refuses a range of a version that is no longer the current one."""
        return None

    def start_of(self, client: Any, path: str, count: int) -> Content | None:
        """Up to `count` bytes, if that takes just one request."""
        return client.cat_file(path, start=0, end=count) if client.async_impl else None

    def names_with(self, client: Any, folder: str, prefix: str) -> list[Info] | None:
        """Those of a folder's children that start with `prefix`, if the store can select them."""
        return None

    def all_below(self, client: Any, folder: str) -> Mapping[str, Info] | None:
        """Every file at any depth, if the store lists them all at once."""
        return None


class _Memory(Dialect):
    commits_uploads = True


class _S3(Dialect):
    commits_uploads = True

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        own = (_configured("s3") | given).get("config_kwargs") or {}
        return given | {"config_kwargs": {"max_pool_connections": CONNECTIONS} | own}

    def open(self, client: Any, path: str) -> Opened:
        info = client.info(path)
        return Opened(Entry.of(info), self._ranges(client, path, info), True)

    def open_as_listed(self, client: Any, path: str, entry: Entry) -> Opened | None:
        if client.version_aware or not entry.tag:  # only a look-up tells the current version's id
            return None
        return Opened(entry, self._ranges(client, path, {"ETag": entry.tag}), True)

    def start_of(self, client: Any, path: str, count: int) -> Content | None:
        return self._ranges(client, path, {})(0, count)

    def _ranges(self, client: Any, path: str, info: Info) -> Callable[[int, int], Content]:
        """Reads the version that `info` is about, or any if it is empty."""
        (bucket, key, version), tag = client.split_path(path), info.get("ETag")
        pins = {
            "VersionId": version or (client.version_aware and info.get("VersionId")),
            # Some stores refuse If-Match, and their users tell s3fs so. Others ignore it.
            "IfMatch": not getattr(client, "local_expiry_check", False) and tag,
        }
        request = {"Bucket": bucket, "Key": key} | client.req_kw | {name: pin for name, pin in pins.items() if pin}

        async def get(start: int, end: int) -> Body:
            try:
                reply = await client._call_s3("get_object", Range=f"bytes={start}-{end - 1}", **request)
            except OSError as error:
                if s3_status(error) == 412:
                    raise ReplacedError from None
                raise
            with contextlib.closing(reply["Body"]) as body:
                if tag and _bare(tag) != _bare(reply.get("ETag") or tag):
                    raise ReplacedError
                return await received(body.read, reply.get("ContentLength", end - start))

        return _blocking(client, get)

    def names_with(self, client: Any, folder: str, prefix: str) -> list[Info] | None:
        with contextlib.suppress(ValueError):  # older releases of s3fs refuse these arguments together
            return list(client.find(folder, maxdepth=1, withdirs=True, detail=True, prefix=prefix).values())
        return None

    def all_below(self, client: Any, folder: str) -> Mapping[str, Info] | None:
        return client.find(folder, detail=True)  # type: ignore[no-any-return]


class _Gcs(Dialect):
    commits_uploads = True
    appends = False

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        sys.modules["fsspec"].get_filesystem_class("gs")  # says so if gcsfs is missing, which brings aiohttp
        own = _configured("gs", "gcs") | given
        session = {"response_class": response_class()} | (own.get("session_kwargs") or {})
        # Older releases of gcsfs would wait for ever for a server that has gone silent.
        timeout = session.get("timeout") or sys.modules["aiohttp"].ClientTimeout(sock_connect=30, sock_read=60)
        return given | {"requests_timeout": own.get("requests_timeout", timeout), "session_kwargs": session}

    def has_retried(self, error: Exception) -> bool:
        return "gcsfs.retry" in sys.modules and bool(sys.modules["gcsfs.retry"].is_retriable(error))

    def open(self, client: Any, path: str) -> Opened:
        # `info` also lists the name as a folder, which costs ten times as much.
        bucket, key, generation = client.split_path(path)
        about = client.call("GET", "b/{}/o/{}", bucket, key, json_out=True, generation=generation)
        entry = Entry.of(about | {"type": "file", "size": int(about["size"])})

        def fetch(start: int, end: int) -> Content:
            try:
                return self._range(client, path, start, end, generation=entry.tag)
            except FileNotFoundError:
                raise ReplacedError from None

        # Older releases of gcsfs take the argument, and do not send it.
        return Opened(entry, fetch, "generation" in inspect.signature(client.url).parameters)

    def start_of(self, client: Any, path: str, count: int) -> Content | None:
        return self._range(client, path, 0, count)

    def _range(self, client: Any, path: str, start: int, end: int, **pins: str | None) -> Content:
        """In one request. gcsfs can be set to divide a range, and could not join the bodies of the parts."""
        return with_bodies(lambda: client.cat_file(path, start=start, end=end, concurrency=1, **pins))

    def names_with(self, client: Any, folder: str, prefix: str) -> list[Info] | None:
        return client.ls(folder, detail=True, prefix=prefix)  # type: ignore[no-any-return]


class _Web(Dialect):
    def look_up(self, client: Any, path: str) -> Entry:
        try:
            entry = Entry.of(client.info(path))
        except FileNotFoundError as error:
            # fsspec calls every failure of a web server a missing file.
            raise error.__cause__ or error from None
        # Some servers answer HEAD with a length of 0, whatever the file holds.
        return entry._replace(size=entry.size or None)

    def start_of(self, client: Any, path: str, count: int) -> Content | None:
        if not hasattr(client, "encode_url"):
            return None
        return client.cat_file(path, start=0, end=count, headers=_as_stored(client))  # type: ignore[no-any-return]

    def open(self, client: Any, path: str) -> Opened:
        if not hasattr(client, "encode_url"):  # a cache around the web's client
            return super().open(client, path)
        entry = self.look_up(client, path)

        async def get(start: int, end: int) -> Content:
            """Each reply says which version it is of."""
            headers = _as_stored(client) | {"Range": f"bytes={start}-{end - 1}"}
            async with (await client.set_session()).get(
                client.encode_url(path), **client.kwargs | {"headers": headers}
            ) as reply:
                reply.raise_for_status()
                now = Entry.of({"type": "file"} | {key: reply.headers.get(key) for key in ("ETag", "Last-Modified")})
                span, _, size = reply.headers.get("Content-Range", "").partition("/")
                if span and not span.startswith(f"bytes {start}-"):
                    raise ConnectionError(f"asked for bytes from {start}, and got {span}")
                tags = (now.tag, entry.tag) if now.tag and entry.tag else (now.modified, entry.modified)
                if (all(tags) and tags[0] != tags[1]) or (size.isdigit() and int(size) != entry.size):
                    raise ReplacedError
                # A server may send the whole file instead.
                return await (received(reply.content.read, end - start) if span else reply.read())

        return Opened(entry, _blocking(client, get), bool(entry.tag or entry.modified))


def s3_status(error: BaseException) -> int | None:
    """s3fs raises a built-in error, whose cause has the reply."""
    reply = getattr(error.__cause__, "response", None)
    return reply.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) if isinstance(reply, dict) else None


def _bare(tag: str) -> str:
    return tag.removeprefix("W/").strip('"')


def _configured(*schemes: str) -> dict[str, Any]:
    """The options that fsspec's configuration has for these schemes."""
    configured = sys.modules["fsspec"].config.conf
    return {name: value for scheme in schemes for name, value in configured.get(scheme, {}).items()}


def _blocking(client: Any, get: Callable[[int, int], Awaitable[Content]]) -> Callable[[int, int], Content]:
    return functools.partial(sys.modules["fsspec.asyn"].sync, client.loop, get)


def _as_stored(client: Any) -> dict[str, str]:
    """The headers of a request for a range, which in an encoded reply would count other bytes."""
    return {**client.kwargs.get("headers", {}), "Accept-Encoding": "identity"}


_ANY = Dialect()
_BY_SCHEME: dict[str, Dialect] = {
    scheme: dialect
    for dialect, schemes in ((_S3(), "s3 s3a"), (_Gcs(), "gs gcs"), (_Web(), "http https"), (_Memory(), "memory"))
    for scheme in schemes.split()
}


def dialect_of(url: str) -> Dialect:
    """A chain, such as `simplecache::s3://b/a`, has another client in front, through which only the web shows."""
    *wrappers, scheme = url.partition("://")[0].split("::")
    found = _BY_SCHEME.get(scheme, _ANY)
    return found if not wrappers or isinstance(found, _Web) else _ANY
