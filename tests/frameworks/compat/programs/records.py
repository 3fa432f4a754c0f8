"""What the programs share: writing their own input."""

import numpy as np
import tensorflow as tf


def feature(value):
    values = [value] if isinstance(value, bytes) else np.ravel(value)
    if isinstance(value, bytes) or values.dtype.kind in "OS":
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=list(values)))
    if values.dtype.kind == "f":
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def features(row):
    return tf.train.Features(feature={key: feature(value) for key, value in row.items()})


def write(folder, rows, shards=2, options=None):
    """Rows are dicts or messages."""
    rows, paths = list(rows), [f"{folder}/part-{shard}.tfrecord" for shard in range(shards)]
    for shard, path in enumerate(paths):
        with tf.io.TFRecordWriter(path, options) as writer:
            for row in rows[shard::shards]:
                message = tf.train.Example(features=features(row)) if isinstance(row, dict) else row
                writer.write(message.SerializeToString())
    return paths
