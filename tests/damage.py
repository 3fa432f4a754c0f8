"""Record files as bytes, small verbs that damage them, and what a reader makes of the result."""

import gzip
import io
import itertools
import random
import struct
import warnings
import zlib
from typing import NamedTuple

import tfrio
from tfrio.errors import OpError, SkippedDataWarning

DEFLATE = {None: bytes, "GZIP": lambda data: gzip.compress(data, 1, mtime=0), "ZLIB": zlib.compress}
#: A byte of each part of a frame, counted from the frame's start or, if negative, from its end.
PARTS = {"length": 1, "length's checksum": 9, "data": -5, "data's checksum": -2}
ID = {"id": tfrio.FixedLenFeature([], tfrio.int64)}


def payloads(count, size=20):
    """Records of about `size` bytes, no two alike."""
    dice = random.Random(count)
    return [b"%d:" % number + dice.randbytes(dice.randint(size // 2, size * 3 // 2)) for number in range(count)]


def examples(count, size=20):
    """Examples whose `id` is their number."""
    return [tfrio.serialize_example({"id": n, "blob": blob}) for n, blob in enumerate(payloads(count, size))]


def framed(records):
    with tfrio.TFRecordWriter(file := io.BytesIO()) as writer:
        writer.write_records(records)
    return file.getvalue()


def offsets(records):
    """Where each record starts, and then where the last one ends."""
    return [0, *itertools.accumulate(len(record) + 16 for record in records)]


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    """A valid header that claims `length` bytes."""
    return (packed := struct.pack("<Q", length)) + checksum(packed)


def overwrite(data, at, junk):
    return data[:at] + junk + data[at + len(junk) :]


def flip(data, at, bit=0):
    return overwrite(data, at, bytes([data[at] ^ 1 << bit]))


def hit(records, number, part="data"):
    """The file of `records`, with a bit flipped in one part of one of them."""
    return flip(framed(records), offsets(records)[number + (PARTS[part] < 0)] + PARTS[part])


def put(path, data):
    """Writes bytes, or the file of a list of records, and gives the path as tfrio reports it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else framed(data))
    return str(path)


def shards(folder, records, sizes, compression=None):
    """Cuts `records` into files of these many records."""
    bounds = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [put(folder / f"part-{n:04}", DEFLATE[compression](framed(records[a:b]))) for n, (a, b) in enumerate(bounds)]


class Outcome(NamedTuple):
    elements: list
    error: OpError | None
    skipped: list

    @property
    def ranges(self):
        return [(entry.offset, entry.length) for entry in self.skipped]


def drain(dataset):
    """All that one pass gives, up to its error."""
    elements, error, iterator = [], None, iter(dataset)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SkippedDataWarning)
        try:
            elements.extend(iterator)
        except OpError as caught:
            error = caught
    return Outcome(elements, error, iterator.skipped)


def read(folder, data, *arguments, **options):
    """What reading a file of these bytes gives."""
    return drain(tfrio.TFRecordDataset(put(folder / "data", data), *arguments, **options))


def ids(elements):
    """The `id` of each parsed record, batched or not."""
    return [number for element in elements for number in element["id"].reshape(-1).tolist()]
