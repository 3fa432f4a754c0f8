"""Text lines of varying width with sparse labels, through TF1 queues."""

import numpy as np
import tensorflow.compat.v1 as tf
from pictures import picture
from records import write


def read(folder):
    names = tf.identity(tf.train.match_filenames_once(f"{folder}/*.tfrecord"))
    queue = tf.train.string_input_producer(names, shuffle=False)
    spec = {"image": tf.FixedLenFeature([], tf.string), "label": tf.VarLenFeature(tf.int64)}
    features = tf.parse_single_example(tf.TFRecordReader().read(queue)[1], spec)
    return tf.image.decode_jpeg(features["image"], channels=3), tf.cast(features["label"], tf.int32)


def main(folder):
    rng = np.random.default_rng(11)
    write(folder, ({"image": picture(rng, 8, 10 + 3 * n), "label": rng.integers(0, 26, n % 4)} for n in range(7)))
    image, label = read(folder)
    padded = tf.train.batch([tf.to_float(image) / 255 - 0.5, label, tf.shape(image)[1]], 3, dynamic_pad=True)
    image, label = read(folder)
    resized = tf.train.batch({"image": tf.image.resize_images(image, [6, 12]), "label": label}, 4)
    image, label = read(folder)
    columns, serialized = tf.train.batch(
        [tf.transpose(image, [1, 0, 2]), tf.serialize_sparse(label)], 3, dynamic_pad=True
    )
    restored = tf.deserialize_many_sparse(serialized, tf.int32)
    with tf.Session() as sess:
        tf.local_variables_initializer().run()
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(coord=coord)
        fetches = padded, resized, columns, serialized, restored, tf.sparse_tensor_to_dense(restored, -1)
        results = [sess.run(fetches) for _ in range(4)]
        coord.request_stop()
        coord.join(threads)
    return results
