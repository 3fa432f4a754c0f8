"""What a string of bytes looks like."""

from __future__ import annotations

import contextlib
import re
from typing import NamedTuple

import tfrio

IMAGES = ("JPEG", "PNG", "GIF", "BMP", "WebP")
_SIGNATURES = re.compile(rb"(\xff\xd8\xff)|(\x89PNG\r\n\x1a\n)|(GIF8)|(BM)|(RIFF.{4}WEBP)", re.DOTALL)
_PNG_DEPTH = 24
_SOUNDS = {"WAV": re.compile(rb"RIFF.{4}WAVE", re.DOTALL), "FLAC": re.compile(rb"fLaC[\x00\x80]")}

# TensorFlow's `DataType` numbers.
_TENSOR_DTYPES = {
    1: "float32",
    2: "float64",
    3: "int32",
    4: "uint8",
    5: "int16",
    6: "int8",
    7: "string",
    8: "complex64",
    9: "int64",
    10: "bool",
    17: "uint16",
    18: "complex128",
    19: "float16",
    22: "uint32",
    23: "uint64",
}
# A tensor may claim any shape and fill it with one value.
_MAX_TENSOR_BYTES = 256 << 20
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


class Content(NamedTuple):
    #: One of `IMAGES`, `"WAV"`, `"FLAC"`, `"tensor"`, `"text"` or `"raw"`.
    kind: str
    shape: tuple[int, ...] | None = None
    dtype: str | None = None

    def __str__(self) -> str:
        shape = None if self.shape is None else "x".join(map(str, self.shape)) or "scalar"
        return " ".join(filter(None, (self.kind, self.dtype, shape)))


def sniff(value: bytes) -> Content:
    with contextlib.suppress(tfrio.errors.OpError):
        if found := _SIGNATURES.match(value):
            kind, shape = IMAGES[found.groups().index(found[0])], tfrio.image_shape(value)
            return Content(kind, shape, "uint16" if kind == "PNG" and value[_PNG_DEPTH] == 16 else None)
        # A TensorProto starts with its dtype, in field 1, and then its shape, in field 2.
        if value[:3:2] == b"\x08\x12" and (dtype := _TENSOR_DTYPES.get(value[1])):
            tensor = tfrio.parse_tensor(value, dtype, max_batch_bytes=_MAX_TENSOR_BYTES)
            return Content("tensor", getattr(tensor, "shape", ()), dtype)
    sound = next((kind for kind, signature in _SOUNDS.items() if signature.match(value)), None)
    return Content(sound or ("text" if is_text(value) else "raw"))


def is_text(value: bytes) -> bool:
    try:
        return not _CONTROLS.search(value.decode())
    except UnicodeDecodeError:
        return False
