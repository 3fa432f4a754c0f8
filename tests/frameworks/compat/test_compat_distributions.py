"""Random ops draw from TensorFlow's distributions."""

import numpy as np
import pytest
import tensorflow
import tfrio.compat
from compat_op_cases import ARRAYS, lines

DRAWS = 1500
EXPRESSIONS = lines("""
    tf.random.uniform([2], -1, 3)
    tf.random.uniform([], 2, 6, tf.int32)
    tf.random.normal([], 1, 2)
    tf.random.truncated_normal([], 1, 2)
    tf.random.gamma([], 2.0, 3.0)
    tf.random.poisson([], 3.0)
    tf.random.shuffle([1, 2, 3])
    tf.random.categorical([[0.0, 1.0, -1.0]], 2)
    tf.random.stateless_uniform([], [n, 1], 2, 5)
    tf.image.random_flip_left_right(image)[0, 0]
    tf.image.random_flip_up_down(tf.stack([image, image]))[:, 0, 0, 0]
    tf.image.random_crop(tf.reshape(tf.range(20), [4, 5]), [2, 2])[0, 0]
    tf.image.random_brightness(image, 0.2)[0, 0]
    tf.image.random_contrast(image, 0.5, 2)[0, 0]
    tf.image.random_saturation(image, 0.5, 1.1)[0, 0, 0] + tf.image.random_hue(image, 0.3)[0, 0, 0]
    tf.concat(tf.image.sample_distorted_bounding_box([40, 60, 3], [[[0.1, 0.1, 0.5, 0.4]]], 0, 0.5)[:2], 0)
""")


def sample(tf, expression):
    tf.random.set_seed(0)
    function = eval(f"lambda n: {expression}", {"tf": tf, "image": ARRAYS["fimg"][:3, :3]})
    return next(tf.data.Dataset.range(DRAWS).map(function).batch(DRAWS).as_numpy_iterator())


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_distribution(expression):
    ours, theirs = sample(tfrio.compat, expression), sample(tensorflow, expression)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    for a, b in zip(*(np.sort(x.reshape(DRAWS, -1).T.round(4)) for x in (ours, theirs)), strict=True):
        # The Kolmogorov-Smirnov distance, which by chance is this large about once in 10,000 times.
        assert np.abs(np.searchsorted(a, b, "right") - np.searchsorted(b, b, "right")).max() / DRAWS < 0.081
