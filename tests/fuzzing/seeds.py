"""The first inputs of each fuzz target, from what the tests generate."""

import gzip
import random
import tempfile
import zlib
from pathlib import Path

import numpy as np
from damage import examples, framed, hit, put
from pictures import encoded, picture
from random_examples import examples as random_examples
from random_examples import sequence_examples

import tfrio

LISTS = ([1, 300, -1], [0.5, 2.0, 3.0], [b"x", b"", b"yz"], [7], list(range(0, 1 << 22, 99_999)))


def framing():
    plain = framed([b"", b"abc", b"x" * 200])
    yield from (plain, gzip.compress(plain) * 2, zlib.compress(plain), hit(examples(4), 1))
    # Three bytes say where each line's record is to be hit.
    yield b"\0\0\0good\n\1\2\4length\n\0\0\0good\n\7\5\xffboth\n\0\0\0good"


def example():
    for a in LISTS:
        yield tfrio.serialize_example({"a": a, "b": [0, 1, 2]})
        yield tfrio.serialize_example({}, {"a": [a, a], "b": [[1, 2], [3]]})
    for seed in range(10):
        for generate in (random_examples, sequence_examples):
            yield from generate(random.Random(seed), tfrio, 1)[-1]


def tensor():
    for dtype in (np.uint8, np.int64, np.float16, np.float32, np.complex64, np.bool_, "S"):
        yield tfrio.serialize_tensor(np.ones((2, 3), dtype))


def image():
    pixels = picture(19, 37)
    for progressive in (False, True):
        yield from (encoded(pixels, "JPEG", mode, progressive=progressive) for mode in ("L", "CMYK"))
        for sampling in range(3):
            yield encoded(pixels, "JPEG", progressive=progressive, subsampling=sampling, restart_marker_blocks=sampling)
    yield from (encoded(pixels[:9, :9], "PNG", mode) for mode in ("1", "LA", "P", "RGBA"))
    yield from (encoded(pixels[:9, :9], kind) for kind in ("GIF", "BMP", "WEBP"))


def index():
    def in_blocks(bits):
        """Long enough for three access points."""
        deflater, records = zlib.compressobj(9, wbits=bits), [framed([bytes(270_000)]), framed(examples(3))] * 2
        return b"".join(deflater.compress(it) + deflater.flush(zlib.Z_SYNC_FLUSH) for it in records) + deflater.flush()

    plain = framed(examples(70, 2))
    files = [(plain, "dali"), *((data, "tfrio") for data in (plain, in_blocks(15), in_blocks(31), in_blocks(31) * 2))]
    for data, format in files:
        with tempfile.TemporaryDirectory() as folder:
            [name] = tfrio.build_index(put(Path(folder, "data"), data), format=format)
            for flags in (0, 1, 7):
                yield bytes([flags]) + len(data).to_bytes(2, "little") + data + Path(name).read_bytes()


def choices():
    """For a target that takes its input as the throws of dice."""
    return (random.Random(seed).randbytes(32 << seed % 6) for seed in range(60))


SEEDS = {seeds.__name__: seeds for seeds in (framing, example, tensor, image, index)}
SEEDS |= dict.fromkeys(("state", "tfds", "graph"), choices)
