"""Seeded data for the six jobs, written by TensorFlow so that it is not shaped by tfrio."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

COUNTS = [f"I{n}" for n in range(1, 14)]
WORDS = [f"C{n}" for n in range(1, 27)]
COUNTRIES = [f"country-{n}".encode() for n in range(200)]
AGES = [25, 35, 45, 55, 65]
BANDS = ["B2", "B3", "B4", "B5", "B6", "B7", "B8", "cover"]
SIDE = 128
MEAN = np.array([123.675, 116.28, 103.53], np.float32)
STD = np.array([58.395, 57.12, 57.375], np.float32)

Row = dict[str, Any]


def ads(count: int) -> Iterator[Row]:
    """A raw click log: counts, and categories as eight hex digits. A tenth of the counts are missing."""
    rng = np.random.default_rng(0)
    sizes = rng.permutation(np.geomspace(3, 4e7, len(WORDS)))
    for _ in range(count):
        row = {
            key: [float(n)] for key, n in zip(COUNTS, rng.geometric(0.05, 13) - 3, strict=True) if rng.random() > 0.1
        }
        ids = (sizes ** rng.random(len(WORDS))).astype(np.int64) * 2654435761 % 2**32
        row |= {key: [b"%08x" % n] for key, n in zip(WORDS, ids.tolist(), strict=True)}
        country = b"country-%d" % rng.integers(220)
        yield row | {"country": [country], "age": [int(rng.integers(5, 80))], "label": [int(rng.integers(2))]}


def documents(count: int) -> Iterator[Row]:
    """Tokenised text: about 500 ids a document, from a Zipf-like vocabulary of 50,000."""
    rng = np.random.default_rng(1)
    for length in np.clip(rng.lognormal(5.6, 1.1, count), 1, 20_000).astype(int):
        yield {"ids": (2 + 50_000 ** rng.random(length)).astype(np.int64).tolist()}


def pictures(size: Callable[[np.random.Generator], tuple[int, int]]) -> Iterator[bytes]:
    """JPEG crops of the photographs that ship with scikit-image, without end."""
    from PIL import Image
    from skimage import data

    rng = np.random.default_rng(2)
    photos = [Image.fromarray(load()) for load in (data.chelsea, data.coffee, data.rocket)]
    while True:
        for photo in photos:
            left, top = rng.integers(0, 40, 2).tolist()
            file = io.BytesIO()
            photo.resize(size(rng), box=(left, top, photo.width, photo.height)).save(file, "JPEG", quality=92)
            yield file.getvalue()


def episodes(count: int) -> Iterator[Row]:
    """Robot demonstrations as RLDS stores them: one record an episode, and each key lists all its steps."""
    rng, frames = np.random.default_rng(3), pictures(lambda _: (256, 256))
    for steps in rng.integers(20, 60, count):
        yield {
            "steps/observation/image": [next(frames) for _ in range(steps)],
            "steps/observation/state": rng.random(steps * 7).tolist(),
            "steps/action": rng.random(steps * 7).tolist(),
        }


def imagenet(count: int) -> Iterator[Row]:
    photos = pictures(lambda rng: (int(rng.integers(420, 580)), int(rng.integers(320, 430))))
    for n in range(count):
        yield {"image": [next(photos)], "label": [n % 1000]}


def boxes(count: int) -> Iterator[Row]:
    """COCO-shaped: photographs of about 640 by 480, with up to 20 boxes in units of the image's size."""
    rng = np.random.default_rng(4)
    photos = pictures(lambda rng: (int(rng.integers(560, 680)), int(rng.integers(420, 520))))
    for objects in rng.integers(0, 21, count):
        (ymin, ymax), (xmin, xmax) = np.sort(rng.random((2, 2, objects)), axis=1).tolist()
        classes = rng.integers(1, 81, objects).tolist()
        yield {"image": [next(photos)], "ymin": ymin, "ymax": ymax, "xmin": xmin, "xmax": xmax, "classes": classes}


def patches(count: int) -> Iterator[Row]:
    """An Earth Engine export: reflectances in steps of 1/10,000 as float lists, in one gzip file."""
    rng = np.random.default_rng(5)
    for _ in range(count):
        land = rng.normal(0, 12, (len(BANDS), SIDE, SIDE)).cumsum(axis=2) + rng.uniform(500, 3000, (len(BANDS), 1, 1))
        bands = np.abs(land).round() / 10_000
        bands[-1] = bands[-1] > bands[-1].mean()
        yield {key: band.ravel().tolist() for key, band in zip(BANDS, bands, strict=True)}


class Data(NamedTuple):
    rows: Callable[[int], Iterator[Row]]
    count: int
    shards: int = 8
    compression: str = ""


DATA = {
    "ads": Data(ads, 400_000),
    "documents": Data(documents, 100_000),
    "episodes": Data(episodes, 64),
    "imagenet": Data(imagenet, 2_048),
    "boxes": Data(boxes, 1_024),
    "patches": Data(patches, 640, shards=1, compression="GZIP"),
}


def files(root: Path, job: str) -> list[str]:
    return [str(root / job / f"part-{n:05}-of-{DATA[job].shards:05}") for n in range(DATA[job].shards)]


def make(root: Path, job: str) -> None:
    import tensorflow as tf

    data, lists = DATA[job], {bytes: "bytes_list", float: "float_list", int: "int64_list"}
    (root / job).mkdir(parents=True, exist_ok=True)
    writers = [tf.io.TFRecordWriter(path, data.compression) for path in files(root, job)]
    for n, row in enumerate(data.rows(data.count)):
        example = tf.train.Example()
        for key, values in row.items():
            if values:
                getattr(example.features.feature[key], lists[type(values[0])]).value.extend(values)
        writers[n % data.shards].write(example.SerializeToString())
    for writer in writers:
        writer.close()
    (root / job / "complete").touch()
