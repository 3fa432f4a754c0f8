"""MNIST through TF1 queues, until the epochs run out."""

import numpy as np
import tensorflow.compat.v1 as tf
from records import write


def read_and_decode(filename_queue):
    key, serialized = tf.TFRecordReader().read(filename_queue)
    spec = {"image_raw": tf.FixedLenFeature([], tf.string), "label": tf.FixedLenFeature([], tf.int64)}
    features = tf.parse_single_example(serialized, features=spec)
    image = tf.decode_raw(features["image_raw"], tf.uint8)
    image.set_shape([12])
    return key, tf.cast(image, tf.float32) * (1.0 / 255) - 0.5, tf.cast(features["label"], tf.int32)


def drain(fetches):
    results = []
    with tf.Session() as sess:
        sess.run(tf.group(tf.global_variables_initializer(), tf.local_variables_initializer()))
        coord = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(sess=sess, coord=coord)
        try:
            while not coord.should_stop():
                results.append(sess.run(fetches))
        except tf.errors.OutOfRangeError:
            pass
        finally:
            coord.request_stop()
        coord.join(threads)
    return results


def main(folder):
    rng = np.random.default_rng(10)
    files = write(folder, ({"image_raw": rng.bytes(12), "label": n} for n in range(9)))

    def example():
        return read_and_decode(tf.train.string_input_producer(files, num_epochs=2, shuffle=False))

    singly = [(key.rpartition(b"/")[2], image, label) for key, image, label in drain(example())]
    ordered = drain(tf.train.batch(example()[1:], batch_size=4))
    shuffled = drain(tf.train.shuffle_batch([example()[2]], 4, 20, 10, num_threads=2, allow_smaller_final_batch=True))
    return singly, ordered, np.sort(np.concatenate(shuffled))
