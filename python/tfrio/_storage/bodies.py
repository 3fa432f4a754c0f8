"""Receives a reply straight into the core's memory.

Left to itself, a client keeps the pieces of a reply and joins them, all on its one event loop. That loop is what
limits a fast network, and the pieces would take as much memory again as the read-ahead.
"""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from tfrio._native import Body

#: What a request gives. The core takes a `Body` over, and leaves it empty.
Content = bytes | Body

#: asyncio receives at most so much at once, so pieces come as they are, and none is joined to another.
_PIECE_BYTES = 256 << 10
#: Others may come by our client through fsspec's cache, and expect bytes.
_wants_body = ContextVar("wants_body", default=False)


async def received(read: Callable[[int], Awaitable[bytes]], expected: int) -> Body:
    """All that `read` gives. It may be more than was `expected`, but is then slow to gather."""
    body = Body(expected)
    while piece := await read(_PIECE_BYTES):
        body.append(piece)
    return body


def with_bodies(request: Callable[[], Content]) -> Content:
    """Makes a request of a client whose session has the `response_class`. Its event loop inherits the variable."""
    token = _wants_body.set(True)
    try:
        return request()
    finally:
        _wants_body.reset(token)


@functools.cache
def response_class() -> type:
    """For a session of aiohttp's: under `with_bodies`, the reply to a request for a range reads as a `Body`."""
    import aiohttp

    class Response(aiohttp.ClientResponse):  # type: ignore[misc]
        async def read(self) -> Any:
            is_range = self.status == 206 and "Content-Encoding" not in self.headers
            if is_range and self.content_length and _wants_body.get():
                return await received(self.content.read, self.content_length)
            return await super().read()

    return Response
