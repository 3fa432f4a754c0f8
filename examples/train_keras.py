"""Training under Keras on images that tfrio decodes, flips and scales."""

import tempfile

import keras
import numpy as np
import tensorflow as tf

import tfrio


def write(path: str) -> None:
    """Noisy JPEGs. The label is the colour that is strongest."""
    random = np.random.default_rng(0)
    with tfrio.TFRecordWriter(path) as writer:
        for label in random.integers(0, 3, 600):
            pixels = random.integers(0, 200, (24, 24, 3), np.uint8)
            pixels[..., label] += 50
            writer.write_example({"image": tfrio.encode_jpeg(pixels), "label": label})


def read(path: str) -> tf.data.Dataset:
    image = tfrio.ImageFeature(channels=3, size=(16, 16), dtype=tfrio.float32, flip=True, mean=128, std=64, seed=0)
    features = {"image": image, "label": tfrio.FixedLenFeature([], tfrio.int64)}
    return tfrio.TFRecordDataset(path).global_shuffle(seed=0).parse(features).batch(32).to_tensorflow(label="label")


def train(dataset: tf.data.Dataset) -> None:
    keras.utils.set_random_seed(0)
    image = keras.Input((16, 16, 3), name="image")
    pooled = keras.layers.GlobalAveragePooling2D()(keras.layers.Conv2D(8, 3, activation="relu")(image))
    model = keras.Model({"image": image}, keras.layers.Dense(3, activation="softmax")(pooled))
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    for epoch, loss in enumerate(model.fit(dataset, epochs=4, shuffle=False, verbose=0).history["loss"]):
        print(f"epoch {epoch}: loss {loss:.4f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(f"{folder}/train.tfrecord")
        train(read(f"{folder}/train.tfrecord"))
