"""Satellite patches as Earth Engine exports them: one float list for each band."""

import numpy as np
import tensorflow as tf
from records import write

BANDS = ["B2", "B3", "B4", "impervious"]


def to_tuple(inputs):
    stacked = tf.transpose(tf.stack([inputs.get(key) for key in BANDS], axis=0), [1, 2, 0])
    return stacked[:, :, :3], stacked[:, :, 3:]


def add_index(features):
    features["ndvi"] = (features["B4"] - features["B3"]) / (features["B4"] + features["B3"] + 1e-8)
    del features["B2"]
    return features


def main(folder):
    rng = np.random.default_rng(5)
    write(folder, ({band: rng.random(24) for band in BANDS} for _ in range(7)), options=tf.io.TFRecordOptions("ZLIB"))
    spec = dict(zip(BANDS, [tf.io.FixedLenFeature(shape=[4, 6], dtype=tf.float32)] * 4, strict=True))
    dataset = tf.data.TFRecordDataset(sorted(tf.io.gfile.glob(folder + "/*")), compression_type="ZLIB")
    dataset = dataset.map(lambda proto: tf.io.parse_single_example(proto, spec), num_parallel_calls=5)
    pixels = dataset.flat_map(tf.data.Dataset.from_tensor_slices).take(9)
    return (
        dataset.map(to_tuple).batch(3).repeat(2),
        dataset.map(add_index).batch(4),
        pixels,
        dataset.take(1).get_single_element(),
    )
