"""Speech in SequenceExamples, bucketed by length."""

import numpy as np
import tensorflow as tf
from records import feature, features, write


def parse(serialized):
    context, sequence = tf.io.parse_single_sequence_example(
        serialized,
        context_features={"speaker": tf.io.FixedLenFeature([], tf.string), "text": tf.io.VarLenFeature(tf.int64)},
        sequence_features={"mel": tf.io.FixedLenSequenceFeature([3], tf.float32)},
    )
    text = tf.cast(tf.sparse.to_dense(context["text"]), tf.int32)
    return {
        "mel": sequence["mel"],
        "frames": tf.shape(sequence["mel"])[0],
        "text": text + 1,
        "speaker": context["speaker"],
    }


def main(folder):
    rng = np.random.default_rng(6)
    rows = []
    for n in range(17):
        steps = tf.train.FeatureList(feature=[feature(frame) for frame in rng.random((rng.integers(1, 12), 3))])
        context = features({"speaker": b"s%d" % n, "text": rng.integers(0, 30, n % 5)})
        rows.append(
            tf.train.SequenceExample(context=context, feature_lists=tf.train.FeatureLists(feature_list={"mel": steps}))
        )
    records = tf.data.TFRecordDataset(write(folder, rows))
    dataset = records.map(parse)
    values = {"mel": -1.0, "frames": 0, "text": 0, "speaker": ""}
    lists = {"mel": tf.io.FixedLenSequenceFeature([3], tf.float32)}
    return {
        "padded": dataset.padded_batch(5, padding_values=values),
        "buckets": dataset.bucket_by_sequence_length(lambda x: x["frames"], [4, 8], [4, 3, 2]),
        "to boundary": dataset.apply(
            tf.data.experimental.bucket_by_sequence_length(
                lambda x: tf.shape(x["mel"])[0], [6, 13], [4, 3, 1], pad_to_bucket_boundary=True, drop_remainder=True
            )
        ),
        "batch first": records.batch(6).map(lambda batch: tf.io.parse_sequence_example(batch, sequence_features=lists)),
        "ragged": dataset.map(lambda x: (x["mel"], x["text"], x["frames"])).ragged_batch(4),
    }
