"""TensorFlow's own guide: writing through tf.data, serialised tensors, and reading messages by hand."""

import numpy as np
import tensorflow as tf
from records import features


def serialize(number, name, matrix):
    row = {"number": number.numpy(), "name": name.numpy(), "matrix": tf.io.serialize_tensor(matrix).numpy()}
    return tf.train.Example(features=features(row)).SerializeToString()


def parse(record):
    spec = {"number": tf.io.FixedLenFeature([], tf.int64), "matrix": tf.io.FixedLenFeature([], tf.string)}
    example = tf.io.parse_single_example(record, spec)
    return example["number"], tf.io.parse_tensor(example["matrix"], out_type=tf.float64)


def main(folder):
    rng = np.random.default_rng(8)
    source = tf.data.Dataset.from_tensor_slices((np.arange(5), np.array(list("abcde")), rng.random((5, 2, 3))))
    serialized = source.map(lambda *row: tf.reshape(tf.py_function(serialize, row, tf.string), ()))
    path = tf.io.gfile.join(folder, "test.tfrecord")
    tf.data.experimental.TFRecordWriter(path).write(serialized)
    records = tf.data.TFRecordDataset([path])
    names = [
        tf.train.Example.FromString(record.numpy()).features.feature["name"].bytes_list.value[0] for record in records
    ]
    parsed = records.map(parse)
    return {
        "names": names,
        "count": np.int64(sum(1 for _ in tf.compat.v1.io.tf_record_iterator(path))),
        "plain": parsed.batch(2),
        "checked": parsed.map(
            lambda number, matrix: tf.ensure_shape(matrix, [2, 3]) * tf.cast(number, tf.float64)
        ).batch(2),
        "reshaped": parsed.map(lambda number, matrix: tf.reshape(matrix, [6])).batch(3),
        "text": np.array([f"{number} {int(number):02d} {matrix.shape} {matrix.dtype!r}" for number, matrix in parsed]),
    }
