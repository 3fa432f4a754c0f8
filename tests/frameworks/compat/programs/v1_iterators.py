"""TF1's one-shot, initialisable, reinitialisable and feedable iterators."""

import numpy as np
import tensorflow.compat.v1 as tf
from records import write


def parse(record):
    features = tf.parse_single_example(
        record, {"x": tf.FixedLenFeature([2], tf.float32), "y": tf.VarLenFeature(tf.int64)}
    )
    return features["x"], tf.size(features["y"].values)


def drain(sess, fetches, feed_dict=None):
    results = []
    while True:
        try:
            results.append(sess.run(fetches, feed_dict))
        except tf.errors.OutOfRangeError:
            return results


def main(folder):
    rng = np.random.default_rng(12)
    files = write(folder, ({"x": rng.random(2), "y": np.arange(n % 3)} for n in range(9)))
    names, size, scale = tf.placeholder(tf.string, [None]), tf.placeholder(tf.int64, []), tf.placeholder(tf.float32, [])
    fed = (
        tf.data.TFRecordDataset(names)
        .map(parse)
        .map(lambda x, y: (x * scale, y))
        .batch(size)
        .make_initializable_iterator()
    )
    first, second = (tf.data.TFRecordDataset(name).map(parse).batch(2) for name in files)
    x, y = first.make_one_shot_iterator().get_next()
    either = tf.data.Iterator.from_structure(first.output_types, first.output_shapes)
    handle = tf.placeholder(tf.string, [])
    chosen = tf.data.Iterator.from_string_handle(handle, first.output_types, first.output_shapes).get_next()
    bias = tf.placeholder_with_default(1.0, [])
    queue = tf.train.string_input_producer(files[:1], shuffle=False)
    many = tf.parse_example(tf.TFRecordReader().read_up_to(queue, 2)[1], {"x": tf.FixedLenFeature([2], tf.float32)})
    rows = tf.train.batch([many["x"]], 3, enqueue_many=True)
    with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as sess:
        results = [sess.run({"sum": x + bias, "y": y}), drain(sess, (x + bias, y), {bias: 5})]
        element = fed.get_next()
        for count in (1, 2):
            sess.run(fed.initializer, {names: files[:count], size: count + 1, scale: count})
            results.append(drain(sess, element))
        for dataset in (second, first):
            sess.run(either.make_initializer(dataset))
            results.append(drain(sess, either.get_next()))
        results.append(drain(sess, chosen, {handle: sess.run(second.make_one_shot_iterator().string_handle())}))
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(sess, coord)
        results.append([rows.eval() for _ in range(3)])
        coord.request_stop()
        coord.join(threads)
    return results
