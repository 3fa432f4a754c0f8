"""Records that tell their own number, for tests of whatever carries them."""

import numpy as np

import tfrio

ID = {"id": tfrio.FixedLenFeature([], tfrio.int64)}
SPEC = ID | {
    "pair": tfrio.FixedLenFeature([2], tfrio.float32),
    "name": tfrio.FixedLenFeature([], tfrio.string),
    "words": tfrio.VarLenFeature(tfrio.int64),
}


def row(number):
    return {"id": number, "pair": [number / 2, -1.0], "name": b"n%d\0" % number, "words": list(range(number % 4))}


def write_numbered(path, numbers, *arguments, **keywords):
    with tfrio.TFRecordWriter(path, *arguments, **keywords) as writer:
        for number in numbers:
            writer.write_example(row(number))
    return str(path)


def ids(elements):
    return [number for element in elements for number in np.asarray(element["id"]).ravel().tolist()]
