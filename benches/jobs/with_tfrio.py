"""Each job in tfrio's own API, written the obvious way and with default settings."""

import numpy as np
from data import AGES, BANDS, COUNTRIES, COUNTS, MEAN, SIDE, STD, WORDS

import tfrio
from tfrio import FixedLenFeature, FixedLenSequenceFeature, ImageFeature, TFRecordDataset, ops

INT, BYTES = FixedLenFeature([], tfrio.int64), FixedLenFeature([], tfrio.string)


def listed(dtype, shape=()):
    return FixedLenSequenceFeature(shape, dtype, allow_missing=True)


def ads(files):
    @tfrio.jit
    def is_adult(row):
        return row["age"] >= 18

    @tfrio.jit
    def prepare(row):
        return {
            "counts": np.log1p(np.maximum(np.stack([row[key] for key in COUNTS]), 0)),
            "words": ops.hash_bucket(np.stack([row[key] for key in WORDS]), 2**20).astype(np.int32),
            "country": ops.lookup(row["country"], COUNTRIES, oov_buckets=1),
            "age": np.digitize(row["age"], AGES),
            "label": row["label"].astype(np.float32),
        }

    features = {key: FixedLenFeature([], tfrio.float32, default_value=0) for key in COUNTS}
    features |= dict.fromkeys([*WORDS, "country"], BYTES) | {"age": INT, "label": INT}
    return TFRecordDataset(files).shuffle(50_000, seed=0).parse(features).filter(is_adult).map(prepare).batch(4096)


def documents(files):
    @tfrio.jit
    def is_long(document):
        return document["ids"].size >= 32

    @tfrio.jit
    def end(document):
        return {"ids": np.append(document["ids"], 1).astype(np.int32)}

    parsed = TFRecordDataset(files).shuffle(10_000, seed=0).parse({"ids": listed(tfrio.int64)})
    return parsed.filter(is_long).map(end).pack(2048, split=True).batch(16)


def episodes(files):
    @tfrio.jit
    def windows(episode):
        steps = ops.arange(episode["steps/action"].shape[0])[:, None]
        past, future = np.maximum(steps + np.arange(-1, 1), 0), np.minimum(steps + np.arange(4), steps.size - 1)
        return {
            "image": episode["steps/observation/image"][past],
            "state": episode["steps/observation/state"][past],
            "action": episode["steps/action"][future],
        }

    @tfrio.jit
    def decode(frame):
        return frame | {"image": tfrio.decode_image(frame["image"], ImageFeature(3, (224, 224)))}

    features = dict.fromkeys(["steps/observation/state", "steps/action"], listed(tfrio.float32, [7]))
    parsed = TFRecordDataset(files).parse(features | {"steps/observation/image": listed(tfrio.string)})
    return parsed.map(windows).unbatch().shuffle(1000, seed=0).map(decode).batch(32)


def imagenet(files):
    @tfrio.jit
    def jitter(example, rng):
        image = example["image"] * rng.uniform(0.6, 1.4)
        image = ops.adjust_saturation(image, rng.uniform(0.6, 1.4))
        image = ops.adjust_contrast(image, rng.uniform(0.6, 1.4))
        return {"image": (np.clip(image, 0, 255) - MEAN) / STD, "label": example["label"]}

    image = ImageFeature(3, (224, 224), tfrio.float32, crop="random", flip=True, seed=0)
    parsed = TFRecordDataset(files).shuffle(1000, seed=0).parse({"image": image, "label": INT})
    return parsed.map(jitter, with_rng=True).batch(64)


def boxes(files):
    @tfrio.jit
    def augment(example, rng):
        image = tfrio.decode_image(example["image"], ImageFeature(3))
        height, width, _ = image.shape
        rows, columns = rng.integers(height // 2, height + 1), rng.integers(width // 2, width + 1)
        top, left = rng.integers(0, height - rows + 1), rng.integers(0, width - columns + 1)
        image = tfrio.transform_image(image[top : top + rows, left : left + columns], size=(384, 384))
        y = np.clip((np.stack([example["ymin"], example["ymax"]], axis=1) * height - top) / rows, 0, 1)
        x = np.clip((np.stack([example["xmin"], example["xmax"]], axis=1) * width - left) / columns, 0, 1)
        if rng.random() < 0.5:
            image, x = image[:, ::-1], 1 - x[:, ::-1]
        seen = (y[:, 1] > y[:, 0]) & (x[:, 1] > x[:, 0])
        corners = np.concatenate([y, x], axis=1).astype(np.float32)
        return {"image": image, "boxes": corners[seen], "classes": example["classes"][seen]}

    features = dict.fromkeys(["ymin", "ymax", "xmin", "xmax"], listed(tfrio.float32))
    parsed = (
        TFRecordDataset(files).shuffle(500, seed=0).parse(features | {"image": BYTES, "classes": listed(tfrio.int64)})
    )
    return parsed.map(augment, with_rng=True).padded_batch(16, {"boxes": [20, 4], "classes": [20]})


def patches(files):
    @tfrio.jit
    def turn(bands, rng):
        patch = np.rot90(np.stack([bands[key] for key in BANDS], axis=-1), rng.integers(4))
        return {"image": patch[..., :-1], "label": patch[..., -1]}

    parsed = (
        TFRecordDataset(files)
        .shuffle(100, seed=0)
        .parse(dict.fromkeys(BANDS, FixedLenFeature([SIDE, SIDE], tfrio.float32)))
    )
    return parsed.map(turn, with_rng=True).batch(16)
