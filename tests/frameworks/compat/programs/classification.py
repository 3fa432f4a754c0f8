"""Image classification in the style of a Kaggle notebook, with augmentation."""

import functools

import numpy as np
import tensorflow as tf
from pictures import picture
from records import write

AUTO = tf.data.experimental.AUTOTUNE


def read(example, size):
    spec = {"image": tf.io.FixedLenFeature([], tf.string), "class": tf.io.FixedLenFeature([], tf.int64)}
    example = tf.io.parse_single_example(example, spec)
    image = tf.cast(tf.image.decode_jpeg(example["image"], channels=3), tf.float32) / 255.0
    return tf.reshape(image, [*size, 3]), tf.one_hot(tf.cast(example["class"], tf.int32), 5)


def augment(image, label):
    image = tf.image.random_flip_left_right(image)
    image = tf.image.random_saturation(tf.image.random_brightness(image, 0.1), 0.7, 1.3)
    if tf.random.uniform([]) > 0.5:
        image = tf.image.rot90(image, 2)
    return tf.image.random_crop(tf.clip_by_value(image, 0, 1), [12, 12, 3]), label


def main(folder):
    rng = np.random.default_rng(0)
    write(folder, ({"image": picture(rng, 16, 20), "class": n % 5} for n in range(10)))
    options = tf.data.Options()
    options.experimental_deterministic = True
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    files = sorted(tf.io.gfile.glob(f"{folder}/*.tfrecord"))
    dataset = tf.data.TFRecordDataset(files, num_parallel_reads=2).with_options(options)
    dataset = dataset.map(functools.partial(read, size=(16, 20)), num_parallel_calls=AUTO)
    images, labels = next(iter(dataset.map(augment).repeat().shuffle(8).batch(4).prefetch(AUTO)))
    return {
        "validation": list(dataset.batch(4).cache().prefetch(AUTO).as_numpy_iterator()),
        "labels": next(iter(dataset.map(lambda image, label: label).batch(3).unbatch().batch(10))).numpy(),
        "training": [np.array(images.shape), np.array(labels).sum(1), 0 <= float(tf.reduce_min(images)) <= 1],
    }
