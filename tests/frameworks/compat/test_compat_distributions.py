"""Random ops draw from TensorFlow's distributions."""

import numpy as np
import pytest
import tensorflow
from compat_op_cases import ARRAYS, lines

import tfrio.compat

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
    tf.image.random_crop(image, [2, 1, 3])[0, 0]
    tf.image.random_brightness(image, 0.2)[0, 0]
    tf.image.random_contrast(image, 0.5, 2)[0, 0]
    tf.image.random_saturation(image, 0.5, 1.1)[0, 0, 0] + tf.image.random_hue(image, 0.3)[0, 0, 0]
    tf.concat(tf.image.sample_distorted_bounding_box([40, 60, 3], [[[0.1, 0.1, 0.5, 0.4]]], 0, 0.5)[:2], 0)
    tf.image.sample_distorted_bounding_box([40, 60, 3], tf.zeros([1, 0, 4]), use_image_if_no_bounding_boxes=True)[2]
""")


def sample(tf, expression, before_batch=lambda dataset: dataset):
    tf.random.set_seed(0)
    function = eval(f"lambda n, image: {expression}", {"tf": tf})
    source = tf.data.Dataset.from_tensors(ARRAYS["fimg"][:3, :3]).repeat(DRAWS).enumerate()
    return next(before_batch(source.map(function)).batch(DRAWS).as_numpy_iterator())


@pytest.mark.parametrize("expression", EXPRESSIONS)
@pytest.mark.parametrize("before_batch", [lambda d: d, lambda d: d.cache()], ids=["once a batch", "for each element"])
def test_distribution(expression, before_batch):
    ours, theirs = sample(tfrio.compat, expression, before_batch), sample(tensorflow, expression)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    for a, b in zip(*(np.sort(x.reshape(DRAWS, -1).T.round(4)) for x in (ours, theirs)), strict=True):
        # The Kolmogorov-Smirnov distance, which by chance is this large about once in 10,000 times.
        assert np.abs(np.searchsorted(a, b, "right") - np.searchsorted(b, b, "right")).max() / DRAWS < 0.081
