"""`tfrio.ops`, and the methods of resizing, give TensorFlow's values."""

from functools import partial
from itertools import product

import numpy as np
import pytest
import tensorflow as tf

from tfrio import ops, transform_image

PIXELS = np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)
PIXELS[0, :3] = [[0, 0, 0], [9, 9, 9], [255, 255, 0]]
IMAGES = [
    PIXELS,
    PIXELS / np.float32(255),
    PIXELS * np.float32(1.4) - 60,
    PIXELS.astype(np.uint16) * 257,
    np.stack([PIXELS, PIXELS // 2]),
]


@pytest.mark.parametrize("image", IMAGES)
@pytest.mark.parametrize(
    ("name", "amounts"), {"contrast": [0, 0.6, 2], "saturation": [0, 0.6, 1.4, 9], "hue": [-0.5, 0.07, 0.9]}.items()
)
def test_colours(image, name, amounts):
    for amount in amounts:
        found, expected = (getattr(module, f"adjust_{name}")(image, amount) for module in (ops, tf.image))
        assert found.dtype == image.dtype
        np.testing.assert_allclose(
            found, expected.numpy().astype(float), 0, 1 if image.dtype.kind == "u" else 1e-5 * image.max()
        )


def assert_resized_alike(resize, **options):
    for image in (PIXELS, IMAGES[2], PIXELS[:2, :3, :1], np.tile(PIXELS, (1, 30, 1))):
        for size in [(11, 20), (90, 70), (37, 9), (1, 1), (36, 106), (37, 53)]:
            found = transform_image(image, size=size, output_dtype=np.float32, **options)
            # TensorFlow does not divide an area by the sum of its rounded weights, so it drifts on a wide image.
            drift = 2e-5 * options["method"].startswith("area")
            np.testing.assert_allclose(found, resize(image[None], size)[0], drift, 5e-4)


@pytest.mark.parametrize(
    ("method", "antialias"),
    [
        ("nearest", False),
        ("area", False),
        *product(["bilinear", "bicubic", "lanczos3", "lanczos5", "gaussian", "mitchellcubic"], [False, True]),
    ],
)
def test_resizing(method, antialias):
    resize = partial(tf.image.resize, method=method, antialias=antialias)
    assert_resized_alike(resize, method=method, antialias=antialias)


@pytest.mark.parametrize("corners", [False, True])
@pytest.mark.parametrize("name", ["bilinear", "nearest", "bicubic", "area"])
def test_resizing_as_version_1(name, corners):
    resize = partial(tf.compat.v1.image.resize_images, method=name, align_corners=corners)
    suffix = "_align_corners" if corners else "" if name == "area" else "_legacy"
    assert_resized_alike(resize, method=name + suffix)


@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_warping(method):
    matrix, image = np.array([[0.913, -0.3017, 4.03], [0.4131, 1.1, -6.017], [0.001, 0.002, 1]]), IMAGES[1]
    options = {"output_shape": image.shape[:2], "fill_value": 0.5, "interpolation": method.upper()}
    expected = tf.raw_ops.ImageProjectiveTransformV3(
        images=image[None], transforms=[matrix.ravel()[:8].tolist()], **options
    )
    np.testing.assert_allclose(ops.warp(image, matrix, method=method, fill=0.5), expected[0], 0, 1e-4)


@pytest.mark.parametrize("keys", [np.array([b"%d" % n for n in range(40)], object), np.arange(-20, 20)])
def test_lookup(keys):
    vocabulary = keys[30:5:-3]
    table = tf.lookup.StaticVocabularyTable(
        tf.lookup.KeyValueTensorInitializer(vocabulary, np.arange(len(vocabulary))), 5
    )
    assert ops.lookup(keys, vocabulary, oov_buckets=5).tolist() == table.lookup(tf.constant(keys)).numpy().tolist()


def test_one_hot():
    assert ops.one_hot([[2, -1, 3, 0]], 3).tolist() == tf.one_hot([[2, -1, 3, 0]], 3).numpy().tolist()
