"""Each job with only the work that no pipeline could leave out: reading and checking, and parsing or decoding.

The functions return little, so that next to nothing is batched. Crops are drawn as the job draws them.
"""

import numpy as np
from data import BANDS, COUNTS, SIDE, WORDS
from with_tfrio import BYTES, INT, listed

import tfrio
from tfrio import FixedLenFeature, ImageFeature, TFRecordDataset


def ads(files):
    features = {key: FixedLenFeature([], tfrio.float32, default_value=0) for key in COUNTS}
    features |= dict.fromkeys([*WORDS, "country"], BYTES) | {"age": INT, "label": INT}

    @tfrio.jit
    def touch(row):
        words, counts = (np.stack([row[key] for key in keys]) for keys in ([*WORDS, "country"], COUNTS))
        return words[0] == b"", counts[0], row["age"], row["label"]

    return TFRecordDataset(files).shuffle(50_000, seed=0).parse(features).map(touch).batch(4096)


def documents(files):
    parsed = TFRecordDataset(files).shuffle(10_000, seed=0).parse({"ids": tfrio.RaggedFeature(tfrio.int64)})
    return parsed.batch(256)


def episodes(files):
    """The job's windows hold each frame twice."""

    @tfrio.jit
    def decode(frame):
        return tfrio.decode_image(frame["steps/observation/image"], ImageFeature(3)).max()

    parsed = TFRecordDataset(files * 2).parse({"steps/observation/image": listed(tfrio.string)})
    return parsed.unbatch().map(decode).batch(64)


def imagenet(files):
    @tfrio.jit
    def decode(example):
        return example["image"].max()

    return TFRecordDataset(files).parse({"image": ImageFeature(3, crop="random", seed=0)}).map(decode).batch(64)


def boxes(files):
    @tfrio.jit
    def decode(example, rng):
        image = tfrio.decode_image(example["image"], ImageFeature(3))
        height, width, _ = image.shape
        rows, columns = rng.integers(height // 2, height + 1), rng.integers(width // 2, width + 1)
        top, left = rng.integers(0, height - rows + 1), rng.integers(0, width - columns + 1)
        return image[top : top + rows, left : left + columns].max()

    return TFRecordDataset(files).parse({"image": BYTES}).map(decode, with_rng=True).batch(16)


def patches(files):
    return TFRecordDataset(files).parse(dict.fromkeys(BANDS, FixedLenFeature([SIDE, SIDE], tfrio.float32))).batch(16)
