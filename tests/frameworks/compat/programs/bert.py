"""BERT's pre-training input function."""

import numpy as np
import tensorflow.compat.v1 as tf
from records import write


def decode(record, name_to_features):
    example = tf.parse_single_example(record, name_to_features)
    for name in list(example.keys()):
        tensor = example[name]
        if tensor.dtype == tf.int64:
            tensor = tf.to_int32(tensor)
        example[name] = tensor
    return example


def main(folder):
    rng = np.random.default_rng(2)
    rows = [{"input_ids": rng.integers(0, 99, 8), "weights": rng.random(3), "next": [n % 2]} for n in range(11)]
    files = write(folder, rows, shards=3)
    spec = {
        "input_ids": tf.FixedLenFeature([8], tf.int64),
        "weights": tf.FixedLenFeature([3], tf.float32),
        "next": tf.FixedLenFeature([1], tf.int64),
    }
    dataset = tf.data.Dataset.from_tensor_slices(tf.constant(files)).repeat(2)
    dataset = dataset.apply(tf.data.experimental.parallel_interleave(tf.data.TFRecordDataset, 2, sloppy=False))
    dataset = dataset.apply(
        tf.data.experimental.map_and_batch(lambda r: decode(r, spec), 4, num_parallel_batches=2, drop_remainder=True)
    )
    tf.logging.info("shapes: %s", tf.data.get_output_shapes(dataset))
    return dataset, np.array(dataset.element_spec["input_ids"].shape.as_list())
