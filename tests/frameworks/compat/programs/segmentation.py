"""Raw images and masks whose sizes are stored beside them."""

import numpy as np
import tensorflow as tf
from records import write


@tf.function
def parse(record):
    sizes = {key: tf.io.FixedLenFeature([], tf.int64) for key in ("height", "width")}
    example = tf.io.parse_single_example(
        record, sizes | {key: tf.io.FixedLenFeature([], tf.string) for key in ("image", "mask")}
    )
    height, width = tf.cast(example["height"], tf.int32), tf.cast(example["width"], tf.int32)
    image = tf.reshape(tf.io.decode_raw(example["image"], tf.uint8), tf.stack([height, width, 3]))
    return image, tf.reshape(tf.io.decode_raw(example["mask"], tf.int16), [height, width, 1])


def resize(image, mask):
    return tf.image.resize(image, (6, 8)) / 127.5 - 1, tf.image.resize(
        mask, (6, 8), tf.image.ResizeMethod.NEAREST_NEIGHBOR
    )


def flips_together(image, mask):
    grey = image[..., :1]
    return tf.reduce_all(
        tf.image.random_flip_left_right(grey, seed=3) == tf.image.random_flip_left_right(grey + 0, seed=3)
    )


def main(folder):
    rng = np.random.default_rng(9)
    rows = []
    for height, width in rng.integers(4, 12, (7, 2)):
        image, mask = rng.integers(0, 256, (height, width, 3), np.uint8), rng.integers(0, 4, (height, width), np.int16)
        rows.append({"height": height, "width": width, "image": image.tobytes(), "mask": mask.tobytes()})
    dataset = tf.data.TFRecordDataset(write(folder, rows)).map(parse)
    fitted = dataset.map(
        lambda image, mask: tf.image.per_image_standardization(tf.image.resize_with_crop_or_pad(image, 8, 8))
    )
    measured = dataset.map(
        lambda image, mask: (tf.cast(image, tf.float32) / 255 - 0.5, tf.shape(image)[:2], tf.size(mask))
    )
    return (
        dataset.map(resize).batch(3),
        dataset.padded_batch(4),
        fitted.batch(7),
        measured.padded_batch(3),
        dataset.map(flips_together),
    )
