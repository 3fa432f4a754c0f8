"""Kernels whose values TensorFlow defines."""

import numpy as np
import pytest
import tensorflow

import tfrio.compat as tf
from tfrio import ops


def test_strings_of_every_length_fall_into_tensorflows_buckets():
    rng = np.random.default_rng(0)
    strings = np.array([[rng.bytes(length), b"\xff" * length] for length in range(301)], object)
    expected = tensorflow.strings.to_hash_bucket_fast(strings, 2**63 - 1).numpy()
    assert ops.hash_bucket(strings, 2**63 - 1).tolist() == expected.tolist()


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("level", [-1, 0, 9])
def test_tensorflow_decodes_our_png(dtype, channels, level):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (5, 7, channels), dtype)
    decoded = tensorflow.io.decode_png(tf.io.encode_png(pixels, level).numpy(), dtype=dtype)
    assert decoded.numpy().tolist() == pixels.tolist()


def test_a_gradient_compresses_about_as_well_as_in_tensorflow():
    rows, columns = np.indices((256, 256))
    image = np.stack([rows, columns, (rows + columns) // 2], -1).astype(np.uint8)
    assert len(tf.io.encode_png(image).numpy()) < 2 * len(tensorflow.io.encode_png(image).numpy())
