"""Click logs: batch first, then parse; hashed categories and a filter."""

import numpy as np
import tensorflow as tf
from records import write

SPEC = {
    "label": tf.io.FixedLenFeature([], tf.float32),
    **{f"I{n}": tf.io.FixedLenFeature([1], tf.float32, default_value=0.0) for n in range(3)},
    "site": tf.io.FixedLenFeature([], tf.string, default_value="none"),
    "tags": tf.io.VarLenFeature(tf.int64),
    "history": tf.io.RaggedFeature(tf.int64),
}


def transform(features):
    label = features.pop("label")
    dense = tf.concat([tf.math.log1p(tf.maximum(features[f"I{n}"], 0)) for n in range(3)], axis=-1)
    return {
        "dense": dense,
        "site": tf.strings.to_hash_bucket_fast(features["site"], 1000),
        "tags": features["tags"],
    }, label


def main(folder):
    rng = np.random.default_rng(4)
    rows = []
    for n in range(23):
        row = {f"I{k}": rng.normal() for k in range(3) if rng.random() < 0.8} | {"label": float(n % 3 == 0)}
        lists = {"tags": rng.integers(0, 9, n % 4), "history": rng.integers(0, 9, n % 3)}
        rows.append(row | lists | ({"site": b"site%d" % n} if n % 5 else {}))
    records = tf.data.TFRecordDataset(write(folder, rows, options="GZIP"), compression_type="GZIP")
    batches = records.batch(8).map(lambda batch: tf.io.parse_example(batch, SPEC))
    singly = records.map(lambda record: tf.io.parse_single_example(record, SPEC)).map(transform)
    columns = [tf.feature_column.numeric_column(f"I{n}") for n in (2, 0, 1)]
    return {
        "batches": batches,
        "transformed": batches.map(transform),
        "singly": singly.skip(2).batch(8),
        "positive": singly.filter(lambda features, label: label > 0).batch(3),
        "indicator": batches.map(lambda batch: tf.sparse.to_indicator(batch["tags"], 9)),
        "matrix": batches.map(lambda batch: tf.compat.v1.feature_column.input_layer(batch, columns)),
        "total": singly.reduce(np.float32(0), lambda total, element: total + element[1]),
    }
