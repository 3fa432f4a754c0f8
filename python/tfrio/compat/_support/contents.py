"""Cutting the bytes of a file into lines, and inflating them."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator

from tfrio.errors import DataLossError

_WINDOW_BITS = {"ZLIB": 15, "GZIP": 31}


def lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """As in TensorFlow, only a newline ends a line, and every carriage return is dropped, wherever it stands."""
    begun: list[bytes] = []
    for block in blocks:
        *whole, rest = block.replace(b"\r", b"").split(b"\n")
        if whole:
            whole[0], begun = b"".join([*begun, whole[0]]), []
            yield from whole
        begun.append(rest)
    if last := b"".join(begun):
        yield last


def inflated(blocks: Iterable[bytes], compression: str, what: str) -> Iterator[bytes]:
    """The content of any number of whole streams, one after another."""
    stream = None
    try:
        for block in blocks:
            while block:
                stream = stream or zlib.decompressobj(_WINDOW_BITS[compression])
                yield stream.decompress(block)
                block, stream = stream.unused_data, None if stream.eof else stream
    except zlib.error as error:
        raise DataLossError(f"{what} is damaged, or is not {compression} data: {error}") from error
    if stream is not None:
        raise DataLossError(f"{what} ends inside its {compression} stream")
