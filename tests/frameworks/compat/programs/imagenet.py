"""ImageNet-style cropping, as in the ResNet reference code."""

import numpy as np
import tensorflow as tf
from pictures import picture
from records import write

SIZE, MEANS = 16, [123.68, 116.78, 103.94]
CORNERS = [f"image/object/bbox/{name}" for name in ("ymin", "xmin", "ymax", "xmax")]


def parse(serialized):
    spec = {
        "image/encoded": tf.io.FixedLenFeature([], dtype=tf.string, default_value=""),
        "image/class/label": tf.io.FixedLenFeature([], dtype=tf.int64, default_value=-1),
    }
    spec.update({key: tf.io.VarLenFeature(dtype=tf.float32) for key in CORNERS})
    features = tf.io.parse_single_example(serialized=serialized, features=spec)
    boxes = tf.expand_dims(tf.concat([tf.expand_dims(features[key].values, 0) for key in CORNERS], 0), 0)
    return features["image/encoded"], tf.cast(features["image/class/label"], tf.int32), tf.transpose(boxes, [0, 2, 1])


def training(buffer, label, boxes):
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        tf.image.extract_jpeg_shape(buffer), boxes, max_attempts=10, use_image_if_no_bounding_boxes=True
    )
    (top, left, _), (height, width, _) = tf.unstack(begin), tf.unstack(size)
    image = tf.image.decode_and_crop_jpeg(buffer, tf.stack([top, left, height, width]), channels=3)
    return tf.image.resize(tf.image.random_flip_left_right(image), [SIZE, SIZE]), label


def evaluation(buffer, label, boxes):
    image = tf.image.decode_jpeg(buffer, channels=3)
    height, width = (tf.cast(tf.shape(input=image)[axis], tf.float32) for axis in (0, 1))
    scale = 20 / tf.minimum(height, width)
    size = [tf.cast(height * scale, tf.int32), tf.cast(width * scale, tf.int32)]
    image = tf.compat.v1.image.resize(image, size, method=tf.image.ResizeMethod.BILINEAR, align_corners=False)
    shape = tf.shape(image)
    image = tf.slice(image, [(shape[0] - SIZE) // 2, (shape[1] - SIZE) // 2, 0], [SIZE, SIZE, -1])
    image.set_shape([SIZE, SIZE, 3])
    assert image.get_shape().ndims == 3
    return image - tf.broadcast_to(MEANS, tf.shape(image)), tf.reshape(label, shape=[1]) - 1


def normalised(buffer, label, boxes):
    image = tf.image.resize(tf.io.decode_image(buffer, 3, expand_animations=False), (SIZE, 12), antialias=True)
    return (image - MEANS) / tf.constant([58.4, 57.1, 57.4], shape=[1, 1, 3]), label


def main(folder):
    rng = np.random.default_rng(1)
    rows = [{"image/encoded": picture(rng, *rng.integers(24, 60, 2)), "image/class/label": n} for n in range(7)]
    rows[0].update(zip(CORNERS, [[0.1], [0.2], [0.8], [0.9]], strict=True))
    write(folder, rows, shards=3)
    files = tf.data.Dataset.list_files(f"{folder}/part-*", shuffle=False).shard(1, 0)
    parsed = files.interleave(tf.data.TFRecordDataset, cycle_length=2, num_parallel_calls=tf.data.AUTOTUNE).map(parse)
    return {
        "evaluation": parsed.map(evaluation).batch(3, drop_remainder=True),
        "normalised": parsed.map(normalised, 2).batch(4),
        "training": [(np.array(images.shape), labels) for images, labels in parsed.map(training).batch(4)],
    }
