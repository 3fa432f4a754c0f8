"""Parsing and decoding give TensorFlow's answers."""

import io
import random

import numpy as np
import pytest
import random_examples
import tensorflow as tf
from elements import plain, stored
from PIL import Image

import tfrio


@pytest.mark.parametrize("seed", range(60))
def test_random_examples(tmp_path, seed):
    theirs, rows = random_examples.examples(random.Random(seed), tf.io, 9)
    ours, _ = random_examples.examples(random.Random(seed), tfrio, 0)
    assert plain(tfrio.parse_single_example(rows[0], theirs)) == plain(tf.io.parse_single_example(rows[0], theirs))
    expected = plain([tf.io.parse_example(rows[start : start + 5], theirs) for start in (0, 5)])
    assert plain(tfrio.parse_example(tf.constant(rows[:5]), theirs)) == expected[0]
    for threads in (1, 2, 8):
        assert plain(list(stored(tmp_path / "data", rows, threads=threads).parse(ours).batch(5))) == expected


@pytest.mark.parametrize("seed", range(40))
def test_random_sequence_examples(tmp_path, seed):
    *specs, rows = random_examples.sequence_examples(random.Random(seed), tf.io, 5)
    single = plain(tf.io.parse_single_sequence_example(rows[0], *specs))
    assert plain(tfrio.parse_single_sequence_example(rows[0], *specs)) == single
    context, lists, _ = expected = plain(tf.io.parse_sequence_example(rows, *specs))
    assert plain(tfrio.parse_sequence_example(rows, *specs)) == expected
    for threads in (1, 2, 8):
        assert plain(list(stored(tmp_path / "data", rows, threads=threads).parse(*specs).batch(5))) == [context | lists]


def test_tensorflows_own_objects():
    record = tfrio.serialize_example({"ids": [1, 2], "raw": bytes(8)})
    spec = {
        "ids": tf.io.FixedLenFeature(tf.TensorShape([2, 1]), tf.int64),
        "name": tf.io.FixedLenFeature((), tf.string, tf.constant("none")),
        "names": tf.io.FixedLenFeature([2], tf.string, tf.constant(["a", "b"])),
        "weight": tf.io.FixedLenFeature(1, tf.float32, tf.constant([0.5])),
        "ragged": tf.io.RaggedFeature(tf.int64, "ids", row_splits_dtype=tf.int64),
    }
    for key, feature in spec.items():
        assert plain(tfrio.parse_example([record], {key: feature})) == plain(
            tf.io.parse_example([record], {key: feature})
        )
    raw = tfrio.parse_single_example(record, {"raw": tfrio.RawFeature(tf.float16, tf.TensorShape([None, 2]))})["raw"]
    assert plain(raw) == plain(np.zeros((2, 2), np.float16))


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_files_that_tensorflow_wrote(tmp_path, compression):
    spec, rows = random_examples.examples(random.Random(1), tf.io, 300)
    with tf.io.TFRecordWriter(str(tmp_path / "data"), compression) as writer:
        for row in rows:
            writer.write(tf.train.Example.FromString(row).SerializeToString())
    for given in (None, compression):
        (batch,) = tfrio.TFRecordDataset(tmp_path / "data", given).parse(spec).batch(300)
        assert plain(batch) == plain(tf.io.parse_example(rows, spec))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "uint64", "float16", "bfloat16", "float64", "complex64"])
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_tensors(dtype, shape):
    tensor = tf.cast(np.random.default_rng(0).integers(0, 99, shape), dtype)
    for data in (tf.io.serialize_tensor(tensor).numpy(), tf.make_tensor_proto(tensor.numpy()).SerializeToString()):
        parsed = tfrio.parse_example([tfrio.serialize_example({"x": data})], {"x": tfrio.TensorFeature(tensor.dtype)})
        assert plain(parsed["x"]) == plain(tensor[None])


def picture(rng, kind, **options):
    pixels = rng.integers(0, 256, (*rng.integers(2, 90, 2), 3), np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return pixels, file.getvalue()


@pytest.mark.parametrize("seed", range(24))
def test_jpeg_pixels(seed):
    rng = np.random.default_rng(seed)
    _, data = picture(rng, "JPEG", subsampling=seed % 3, progressive=seed % 2, quality=int(rng.integers(40, 96)))
    options = {"channels": int(rng.choice([0, 1, 3])), "ratio": int(rng.choice([1, 1, 2, 4, 8]))}
    options |= {
        "fancy_upscaling": bool(rng.integers(2)),
        "dct_method": str(rng.choice(["INTEGER_FAST", "INTEGER_ACCURATE"])),
    }
    np.testing.assert_array_equal(
        tfrio.decode_image(data, tfrio.ImageFeature(**options)), tf.io.decode_jpeg(data, **options)
    )


RESIZES = {
    "bilinear": lambda pixels, size: tf.image.resize(pixels, size),
    "antialias": lambda pixels, size: tf.image.resize(pixels, size, antialias=True),
    "bilinear_legacy": tf.compat.v1.image.resize_images,
    "bilinear_align_corners": lambda pixels, size: tf.compat.v1.image.resize_images(pixels, size, align_corners=True),
}


@pytest.mark.parametrize("method", RESIZES)
@pytest.mark.parametrize("seed", range(10))
def test_resizing(method, seed):
    rng = np.random.default_rng(seed)
    (pixels, data), size, fraction = picture(rng, "PNG"), rng.integers(1, 120, 2).tolist(), rng.choice([1, 0.875, 0.6])
    options = {"antialias": True} if method == "antialias" else {"method": method}
    options |= {"size": size, "crop": "center", "crop_fraction": fraction}
    spec = {
        "png": tfrio.ImageFeature(dtype=tfrio.float32, **options),
        "raw": tfrio.RawFeature(tfrio.uint8, pixels.shape, output_dtype=tfrio.float32, **options),
    }
    expected = RESIZES[method](tf.image.central_crop(pixels, fraction), size)
    for found in tfrio.parse_example(tfrio.serialize_example({"png": data, "raw": pixels.tobytes()}), spec).values():
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-3)
