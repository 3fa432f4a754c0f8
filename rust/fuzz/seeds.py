"""Writes a first corpus for each fuzz target."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import tfrio


def images() -> Iterator[bytes]:
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (19, 21, 3), np.uint8))
    kinds = [(mode, "JPEG", {"progressive": flag}) for mode in ("L", "RGB", "CMYK") for flag in (False, True)]
    for mode, kind, options in kinds + [(mode, "PNG", {}) for mode in ("1", "LA", "P", "RGBA")]:
        picture.convert(mode).save(file := io.BytesIO(), kind, **options)
        yield file.getvalue()


def main() -> None:
    with tfrio.TFRecordWriter(file := io.BytesIO()) as writer:
        writer.write_records([b"", b"abc", b"x" * 200])
    plain, lists = file.getvalue(), ([1, 300, -1], [0.5, 2.0, 3.0], [b"x", b"", b"yz"], [7])
    dtypes = (np.uint8, np.int64, np.float16, np.float32, np.complex64, np.bool_, "S")
    seeds = {
        "framing": [plain, gzip.compress(plain) * 2, zlib.compress(plain)],
        "resync": [b"\0\0\0good\n\1\2\4length\n\0\0\0good\n\7\5\xffboth\n\0\0\0good"],
        "example": [tfrio.serialize_example({"a": a, "b": [0, 1, 2]}) for a in lists],
        "sequence": [tfrio.serialize_example({}, {"a": [a, a], "b": [[1, 2], [3]]}) for a in lists],
        "tensor": [tfrio.serialize_tensor(np.ones((2, 3), dtype)) for dtype in dtypes],
        "image": list(images()),
    }
    for target, inputs in seeds.items():
        folder = Path(__file__).parent / "corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(inputs):
            (folder / f"seed-{number}").write_bytes(data)


if __name__ == "__main__":
    main()
