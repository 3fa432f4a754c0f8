"""Reads back what a writer wrote, without tfrio's reader."""

import gzip
import os
import struct
import subprocess
import sys
import textwrap
import zlib
from pathlib import Path

import tfrio
from tfrio._storage.file_set import FileSet

INFLATE = {None: bytes, "GZIP": gzip.decompress, "ZLIB": zlib.decompress}


def records(source, compression=None):
    data = INFLATE[compression](source if isinstance(source, bytes) else Path(source).read_bytes())
    found, offset = [], 0
    while offset < len(data):
        (length,) = struct.unpack_from("<Q", data, offset)
        found.append(data[offset + 12 : offset + 12 + length])
        offset += length + 16
    assert offset == len(data), "the last record is torn"
    return found


def listed(feature):
    kind = feature.WhichOneof("kind")
    return kind and (kind.removesuffix("_list"), list(getattr(feature, kind).value))


def features(record):
    return {key: listed(feature) for key, feature in tfrio.Example.FromString(record).features.feature.items()}


def write(path, items, *arguments, **keywords):
    with tfrio.TFRecordWriter(path, *arguments, **keywords) as writer:
        writer.write_records(items)


def indexed(path, **options):
    """A file's saved index, which must be trusted, in DALI's text."""
    index = FileSet(path, **options).index()
    assert index.trusted == [True]
    return index.saved(0, True).decode()


def names(folder):
    return sorted(os.listdir(folder))


def run(code, folder, **keywords):
    """Runs a program in `folder`, with `os` and `tfrio` imported."""
    paths = [str(Path(tfrio.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    command = [sys.executable, "-c", "import os, tfrio\n" + textwrap.dedent(code)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, timeout=120, **keywords)
