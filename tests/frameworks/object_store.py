"""One store on loopback that speaks as S3, as Google Cloud Storage and as a web server, and misbehaves on request.

It has the bucket `b`, and as much of each protocol as the real clients use.
"""

import contextlib
import dataclasses
import email.utils
import gzip
import http.server
import itertools
import json
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape

# Even with an endpoint, the clients would look for a metadata service, and gcsfs for Google's control plane.
NO_CLOUD = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
    "NO_GCE_CHECK": "true",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}
os.environ.update(NO_CLOUD)

PAGE = 1000
_SLICE = 1 << 20


@dataclasses.dataclass
class Stored:
    data: bytes
    generation: int
    modified: float
    metageneration: int = 1
    encoding: str | None = None


class Store:
    """Its attributes are the knobs."""

    def __init__(self):
        self.objects, self.uploads, self._numbers = {}, {}, itertools.count(1)
        #: The kind of each request: "list", "look", "read", "write" or "delete".
        self.log, self.sent = [], 0
        #: Given a kind and a name, it gives a status to fail with, "cut" to drop the connection in the reply, or None.
        self.fault: Callable = lambda kind, name: None
        #: Which of "ETag" and "Last-Modified" the web server sends.
        self.validators = {"ETag", "Last-Modified"}
        self.heeds_if_match = True
        self.latency, self.bytes_per_second = 0.0, None

    def put(self, name, data, encoding=None):
        self.objects[name] = Stored(data, next(self._numbers), time.time(), encoding=encoding)

    def answer(self, request):
        """The kind of request, the name that it is about, and a function that gives the status, headers and body."""
        if request.route.startswith("/web/"):
            name = unquote(request.route.removeprefix("/web/"))
            return self._kind(request), name, lambda: self._download(request, name, self.validators)
        return self._gcs(request) if "/storage/v1/" in request.route else self._s3(request)

    def _kind(self, request):
        return {"HEAD": "look", "GET": "read", "DELETE": "delete"}.get(request.command, "write")

    def _download(self, request, name, validators=("ETag", "Last-Modified")):
        if (stored := self.objects.get(name)) is None:
            return 404, {}, b"<Error><Code>NoSuchKey</Code></Error>"
        known = {
            "ETag": f'"{stored.generation}"',
            "Last-Modified": email.utils.formatdate(stored.modified, usegmt=True),
        }
        if self.heeds_if_match and request.headers.get("If-Match", known["ETag"]) != known["ETag"]:
            message = "At least one of the pre-conditions you specified did not hold"
            return 412, {}, f"<Error><Code>PreconditionFailed</Code><Message>{message}</Message></Error>".encode()
        headers, data = {key: known[key] for key in validators}, memoryview(stored.data)
        if stored.encoding and "gzip" not in request.headers.get("Accept-Encoding", ""):
            return 200, headers, gzip.decompress(data)
        headers |= {"Content-Encoding": stored.encoding} if stored.encoding else {}
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))):
            return 200, headers, data
        start, end = int(asked[1]), min(int(asked[2] or len(data)) + 1, len(data))
        if start >= len(data):
            return 416, {}, b"<Error><Code>InvalidRange</Code></Error>"
        return 206, headers | {"Content-Range": f"bytes {start}-{end - 1}/{len(data)}"}, data[start:end]

    def _page(self, prefix, delimiter, after, most):
        """The files and folders of one page, and the last of them if more follow."""

        def child(name):
            own, slash, _ = name[len(prefix) :].partition("/")
            return prefix + own + slash if delimiter else name

        children = sorted({child(name) for name in list(self.objects) if name.startswith(prefix)})
        rest = [name for name in children if name > after]
        page = rest[: min(int(most or PAGE), PAGE)]
        folders = [name for name in page if name.endswith("/") and delimiter and name != prefix]
        return [name for name in page if name not in folders], folders, page[-1] if rest[len(page) :] else None

    # S3

    def _s3(self, request):
        name, query = unquote(request.route.removeprefix("/b").removeprefix("/")), request.query
        if "delete" in query:
            return "delete", "", lambda: self._s3_delete(re.findall("<Key>(.*?)</Key>", request.body.decode()))
        if not name:
            return "list", query.get("prefix", ""), lambda: self._s3_list(query)
        if request.command in ("GET", "HEAD"):
            return self._kind(request), name, lambda: self._download(request, name)
        return "write" if "uploadId" in query else self._kind(request), name, lambda: self._s3_change(request, name)

    def _s3_list(self, query):
        options = (query.get(key, "") for key in ("prefix", "delimiter", "continuation-token", "max-keys"))
        files, folders, last = self._page(*options)
        parts = [f"<IsTruncated>{json.dumps(bool(last))}</IsTruncated><KeyCount>{len(files + folders)}</KeyCount>"]
        parts += [f"<NextContinuationToken>{escape(last)}</NextContinuationToken>"] if last else []
        parts += (f"<CommonPrefixes><Prefix>{escape(name)}</Prefix></CommonPrefixes>" for name in folders)
        for name, own in zip(files, map(self.objects.get, files), strict=True):
            about = f'<Size>{len(own.data)}</Size><ETag>"{own.generation}"</ETag>'
            parts.append(
                f"<Contents><Key>{escape(name)}</Key>{about}<LastModified>{_iso(own)}</LastModified></Contents>"
            )
        return 200, {}, f"<ListBucketResult>{''.join(parts)}</ListBucketResult>".encode()

    def _s3_delete(self, names):
        for name in names:
            del self.objects[name]
        return 200, {}, b"<DeleteResult/>"

    def _s3_change(self, request, name):
        query, upload = request.query, request.query.get("uploadId")
        if request.command == "DELETE":
            self.uploads.pop(upload) if upload else self.objects.pop(name, None)
            return 204, {}, b""
        if "uploads" in query:
            self.uploads[upload := str(next(self._numbers))] = {}
            return 200, {}, f"<Result><UploadId>{upload}</UploadId></Result>".encode()
        if "partNumber" in query:
            self.uploads[upload][int(query["partNumber"])] = request.body
        elif upload:
            self.put(name, b"".join(part for _, part in sorted(self.uploads.pop(upload).items())))
        elif source := request.headers.get("x-amz-copy-source"):
            self.put(name, self.objects[unquote(source).removeprefix("/").removeprefix("b/")].data)
        else:
            self.put(name, request.body)
        return 200, {"ETag": '"0"'}, b"<Result/>"

    # Google Cloud Storage

    def _gcs(self, request):
        route, query = request.route, request.query
        name, _, moved = (unquote(part) for part in route.partition("/o/")[2].partition("/moveTo/o/"))
        if "/rewriteTo/b/b/o/" in name:
            source, _, target = name.partition("/rewriteTo/b/b/o/")
            return "write", target, lambda: self.put(target, self.objects[source].data) or (200, {}, {"done": True})
        if route.startswith("/upload/"):
            return "write", query.get("name", ""), lambda: self._gcs_upload(request)
        if route.endswith("/b/b/o"):
            return "list", query.get("prefix", ""), lambda: self._gcs_list(query)
        kind = "look" if request.command == "GET" and "alt" not in query else self._kind(request)
        return kind, name, lambda: self._gcs_object(request, kind, name, moved) if name else (200, {}, {"name": "b"})

    def _resource(self, name):
        own = self.objects[name]
        numbers = {"generation": str(own.generation), "etag": f"{own.generation}/{own.metageneration}"}
        about = {"name": name, "size": str(len(own.data)), "updated": _iso(own), "contentEncoding": own.encoding}
        return {"kind": "storage#object", "bucket": "b"} | numbers | about

    def _gcs_list(self, query):
        files, folders, last = self._page(
            *(query.get(key, "") for key in ("prefix", "delimiter", "pageToken", "maxResults"))
        )
        page = {"kind": "storage#objects", "items": list(map(self._resource, files)), "prefixes": folders}
        return 200, {}, page | ({"nextPageToken": last} if last else {})

    def _gcs_object(self, request, kind, name, moved):
        own = self.objects.get(name)
        if own is None or request.query.get("generation", str(own.generation)) != str(own.generation):
            return 404, {}, {"error": {"code": 404, "message": "No such object"}}
        if kind == "read":
            return self._download(request, name)
        if kind != "look":
            del self.objects[name]
        if moved:
            self.put(moved, own.data)
        return (204, {}, b"") if kind == "delete" else (200, {}, self._resource(moved or name))

    def _gcs_upload(self, request):
        if (upload := request.query.get("upload_id")) is None:
            self.uploads[upload := str(next(self._numbers))] = request.query["name"], bytearray()
            place = f"http://{request.headers['Host']}{request.route}?upload_id={upload}&name={quote(request.query['name'])}"
            return 200, {"Location": place}, b""
        if request.command == "DELETE":
            del self.uploads[upload]
            return 499, {}, b""
        name, data = self.uploads[upload]
        data += request.body
        if request.headers["Content-Range"].endswith("/*"):
            return 308, {"Range": f"bytes=0-{len(data) - 1}"}, b""
        self.put(name, bytes(self.uploads.pop(upload)[1]))
        return 200, {}, self._resource(name)


def _iso(stored):
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(stored.modified))


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def reply(self):
        store, parts = self.server.store, urlsplit(self.path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.route, self.query = parts.path, dict(parse_qsl(parts.query, keep_blank_values=True))
        kind, name, answer = store.answer(self)
        store.log.append(kind)
        time.sleep(store.latency)
        fault = store.fault(kind, name)
        status, headers, body = self._failure(fault) if isinstance(fault, int) else answer()
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if fault == "cut":
            body, self.close_connection = body[: len(body) // 2], True
        began = time.perf_counter()
        for start in range(0, len(body) * (self.command != "HEAD"), _SLICE):
            piece = body[start : start + _SLICE]
            if store.bytes_per_second:
                time.sleep(max(began + (start + len(piece)) / store.bytes_per_second - time.perf_counter(), 0))
            store.sent += len(piece)
            self.wfile.write(piece)

    def _failure(self, status):
        if "/storage/v1/" in self.route:
            return status, {}, {"error": {"code": status, "message": "as asked"}}
        code = {403: "AccessDenied", 429: "SlowDown"}.get(status, "ServiceUnavailable")
        return status, {}, f"<Error><Code>{code}</Code><Message>as asked</Message></Error>".encode()

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = reply

    def log_message(self, *_):
        pass


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *arguments):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(*arguments)


@contextlib.contextmanager
def serving(store):
    """Gives the server, whose `store` may be exchanged."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.store = store
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def address(scheme, port):
    """The URL of the bucket, and the `storage_options` that reach it."""
    endpoint = f"http://127.0.0.1:{port}"
    if scheme == "s3":
        keys = {"key": "dummy", "secret": "dummy", "client_kwargs": {"region_name": "us-east-1"}}
        return "s3://b", {"endpoint_url": endpoint, **keys}
    if scheme == "gs":
        return "gs://b", {"endpoint_url": endpoint, "token": "anon", "project": "none"}
    return f"{endpoint}/web", {}
