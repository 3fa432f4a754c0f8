"""Object detection: boxes of varying number, a flip that moves them, and padding."""

import numpy as np
import tensorflow as tf
from pictures import picture
from records import write


class Decoder:
    def __init__(self):
        self.spec = {name: tf.io.VarLenFeature(tf.float32) for name in ("xmin", "xmax", "ymin", "ymax", "area")}
        self.spec.update(image=tf.io.FixedLenFeature((), tf.string), text=tf.io.VarLenFeature(tf.string))
        self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["cat", "dog"], [1, 2]), -1)

    def decode(self, serialized):
        parsed = tf.io.parse_single_example(serialized, self.spec)
        for key, value in parsed.items():
            if isinstance(value, tf.SparseTensor):
                parsed[key] = tf.sparse.to_dense(value, default_value="" if value.dtype == tf.string else 0)
        image = tf.io.decode_image(parsed.pop("image"), channels=3)
        image.set_shape([None, None, 3])
        boxes = tf.stack([parsed[name] for name in ("ymin", "xmin", "ymax", "xmax")], axis=-1)
        area = tf.cond(
            tf.greater(tf.shape(parsed["area"])[0], 0), lambda: parsed["area"], lambda: boxes[:, 2] - boxes[:, 0]
        )
        return {"image": image, "boxes": boxes, "classes": self.table.lookup(parsed["text"]), "area": area}


def prepare(index, data):
    image, boxes = tf.image.convert_image_dtype(data["image"], tf.float32), data["boxes"]
    if index % 2 == 0:
        ymin, xmin, ymax, xmax = tf.split(boxes, 4, axis=1)
        image, boxes = image[:, ::-1], tf.concat([ymin, 1.0 - xmax, ymax, 1.0 - xmin], 1)
    kept = tf.where(tf.logical_and(data["area"] > 0.1, tf.not_equal(data["classes"], -1)))[:, 0]
    return tf.image.resize_with_pad(image, 24, 24), tf.gather(boxes, kept), tf.gather(data["classes"], kept)


def to_grid(boxes):
    cells = tf.TensorArray(tf.int32, 0, dynamic_size=True)
    for box in tf.range(tf.shape(boxes)[0]):
        cells = cells.write(box, tf.cast(boxes[box][:2] * 4, tf.int32))
    indices = tf.reshape(cells.stack(), [-1, 2])
    return tf.tensor_scatter_nd_update(tf.zeros((4, 4)), indices, tf.ones(tf.shape(indices)[:1]))


def main(folder):
    rng = np.random.default_rng(3)
    rows = []
    for count in (2, 1, 4, 3, 1):
        low, high = rng.uniform(0, 0.5, (2, count)), rng.uniform(0.5, 1, (2, count))
        row = {
            "ymin": low[0],
            "xmin": low[1],
            "ymax": high[0],
            "xmax": high[1],
            "image": picture(rng, 20, 9 * count, "PNG"),
        }
        rows.append(
            row
            | {"text": rng.choice([b"cat", b"dog", b"emu"], count)}
            | ({"area": rng.random(4)} if count == 4 else {})
        )
    decoded = tf.data.TFRecordDataset(write(folder, rows)).map(Decoder().decode)
    padded = decoded.enumerate().map(prepare).padded_batch(2, ([24, 24, 3], [5, 4], [None]), (0.0, -1.0, -1))
    return padded, decoded.map(lambda data: to_grid(data["boxes"])).batch(5), decoded.padded_batch(3)
