"""Sentence pairs batched by their number of tokens, as in the Transformer reference code."""

import numpy as np
import tensorflow as tf
from records import write


def parse(serialized):
    parsed = tf.io.parse_single_example(serialized, dict.fromkeys(["inputs", "targets"], tf.io.VarLenFeature(tf.int64)))
    return tf.sparse.to_dense(parsed["inputs"]), tf.sparse.to_dense(parsed["targets"])


def main(folder):
    rng = np.random.default_rng(7)
    rows = [{key: rng.integers(1, 50, rng.integers(1, 14)) for key in ("inputs", "targets")} for _ in range(30)]
    files = tf.data.Dataset.from_tensor_slices(write(folder, rows, shards=3))
    dataset = files.interleave(lambda name: tf.data.TFRecordDataset(name, buffer_size=1000).map(parse), 3, 2)
    sizes = tf.constant([6, 3, 2], tf.int64)

    def bucket(inputs, targets):
        length = tf.maximum(tf.shape(inputs)[0], tf.shape(targets)[0])
        return tf.reduce_min(tf.where(tf.logical_and(tf.less_equal([0, 5, 9], length), tf.less(length, [5, 9, 13]))))

    short = dataset.filter(lambda x, y: tf.logical_and(tf.size(x) <= 12, tf.size(y) <= 12))
    grouped = short.apply(
        tf.data.experimental.group_by_window(
            bucket, lambda key, window: window.padded_batch(sizes[key], ([None], [None])), None, lambda key: sizes[key]
        )
    )
    shifted = dataset.map(lambda x, y: ((x[:6], tf.concat([[1], y], 0)[:-1]), y))
    language_model = (
        dataset.map(lambda x, y: x).unbatch().window(5, 3, drop_remainder=True).flat_map(lambda w: w.batch(5))
    )
    return grouped, dataset.padded_batch(7, ([13], [None])), shifted.padded_batch(8), language_model.take(6)
