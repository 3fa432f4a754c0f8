"""GIF, BMP and WebP, and what the drop-in makes of them and of damaged JPEG."""

import io
import struct
import warnings

import numpy as np
import pytest
from pictures import encoded, picture, pillow
from PIL import Image

import tfrio
import tfrio.compat as tf
from tfrio import ImageFeature
from tfrio.errors import DamagedImageWarning, InvalidArgumentError, OpError

PIXELS = picture(13, 10)
FILES = {
    "gif": (encoded(picture(30, 10), "GIF"), "RGB"),
    "bmp": (encoded(PIXELS, "BMP"), "RGB"),
    "grey bmp": (encoded(PIXELS, "BMP", "L"), "L"),
    "palette bmp": (encoded(PIXELS, "BMP", "P"), "RGB"),
    "bilevel bmp": (encoded(PIXELS, "BMP", "1"), "L"),
    "lossy webp": (encoded(PIXELS, "WEBP"), "RGB"),
    "webp with alpha": (encoded(picture(13, 10, 4), "WEBP", lossless=True), "RGBA"),
}
GIF, BMP, WEBP = (FILES[name][0] for name in ("gif", "bmp", "lossy webp"))


def animation(kind):
    """Three frames of few colours, of which the later ones change only a part."""
    frames, file = np.stack([PIXELS // 64 * 64] * 3), io.BytesIO()
    frames[1:, 2:6, 2:5], frames[2:, 8:, 4:] = 255, 7
    first, *others = map(Image.fromarray, frames)
    first.save(file, kind, save_all=True, append_images=others, lossless=True)
    return file.getvalue(), frames


def decode(data, feature):
    return tfrio.parse_single_example(tfrio.serialize_example({"x": data}), {"x": feature})["x"]


def same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def mapped(function, *files):
    return list(tf.data.Dataset.from_tensor_slices(list(files)).map(function).as_numpy_iterator())


@pytest.mark.parametrize("name", FILES)
def test_pixels_are_pillows(name):
    data, mode = FILES[name]
    expected = pillow(data, mode)
    assert tfrio.image_shape(data) == expected.shape
    same(decode(data, ImageFeature()), expected)
    same(decode(data, ImageFeature(4)), pillow(data, "RGBA"))
    steps = {"size": (5, 4), "crop": "center"}
    same(tfrio.decode_image(data, ImageFeature(**steps)), tfrio.transform_image(expected, **steps))


@pytest.mark.parametrize("name", FILES)
def test_a_cut_or_large_file_is_refused(name):
    data = FILES[name][0]
    for length in range(len(data) - 2):
        with pytest.raises(InvalidArgumentError):
            tfrio.decode_image(data[:length])
    with pytest.raises(OpError, match="more than max_pixels=129"):
        tfrio.decode_image(data, ImageFeature(max_pixels=129))


@pytest.mark.parametrize("name", FILES)
def test_a_changed_byte_is_at_worst_an_error(name):
    data, rng, feature = FILES[name][0], np.random.default_rng(0), ImageFeature(max_pixels=10_000)
    for at in (*range(60), *rng.integers(len(data), size=200)):
        try:
            tfrio.decode_image(data[:at] + rng.bytes(1) + data[at + 1 :], feature)
        except OpError as error:
            assert isinstance(error, InvalidArgumentError) or "max_pixels" in str(error)


def test_a_bmp_from_the_top_with_masks():
    header = struct.pack("<2sI4xIIiiHHI20x", b"BM", 74, 66, 40, 1, -2, 1, 16, 3)
    data = header + struct.pack("<IIIH2xH2x", 0xF800, 0x7E0, 0x1F, 0xF800, 0x7FF)
    assert tfrio.decode_image(data).tolist() == [[[255, 0, 0]], [[0, 255, 255]]]


@pytest.mark.parametrize("kind", ["GIF", "WEBP"])
def test_an_animation_gives_its_first_frame_or_all(kind):
    data, frames = animation(kind)
    same(tfrio.decode_image(data, ImageFeature(3)), frames[0])
    same(tf.io.decode_image(data).numpy()[..., :3], frames)
    same(mapped(getattr(tf.io, f"decode_{kind.lower()}"), data)[0][..., :3], frames)
    same(mapped(lambda x: tf.io.decode_image(x, expand_animations=False), data)[0][..., :3], frames[0])
    with pytest.raises(InvalidArgumentError, match="expand_animations=False"):
        mapped(tf.io.decode_image, data)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tf.io.decode_jpeg(BMP), "BMP image is not for this function"),
        (lambda: tf.io.decode_jpeg(animation("GIF")[0]), "has 3 frames"),
        (lambda: tf.io.decode_image(BMP, 1), "channels=1"),
        (lambda: tf.io.decode_image(encoded(PIXELS, "JPEG"), 4), "channels=4"),
        (lambda: tf.io.decode_image(WEBP, dtype=tf.float32), "only uint8"),
        (lambda: tf.io.extract_jpeg_shape(GIF), "not a JPEG"),
    ],
)
def test_the_drop_in_refuses_what_tensorflow_does(call, message):
    with pytest.raises(InvalidArgumentError, match=message):
        call()


def test_the_drop_in_has_tensorflows_values():
    data = FILES["palette bmp"][0]
    same(tf.io.decode_bmp(data).numpy(), pillow(data))
    same(tf.io.decode_png(GIF, dtype=tf.uint16).numpy(), pillow(GIF, "RGB").astype(np.uint16) * 256)


def as_pillow(data, **options):
    return tf.io.decode_jpeg(data, dct_method="INTEGER_ACCURATE", **options)


@pytest.mark.parametrize("style", [{"subsampling": 0}, {}, {"restart_marker_blocks": 2}])
@pytest.mark.parametrize("fault", [b"\xff\xd9", b"\xff\xd3", b"\xff\0" * 4])
def test_a_damaged_jpeg_is_decoded_by_the_drop_in_alone(style, fault):
    jpeg = encoded(picture(64, 48), "JPEG", **style)
    damaged = jpeg[:-300] + fault + jpeg[-290:]
    with pytest.raises(InvalidArgumentError, match="corrupt JPEG"):
        tfrio.decode_image(damaged)
    with pytest.warns(DamagedImageWarning):
        same(as_pillow(damaged).numpy(), pillow(damaged))


def test_damage_in_the_last_scan_of_a_progressive_jpeg():
    jpeg = encoded(picture(64, 48), "JPEG", progressive=True, quality=90)
    damaged = jpeg[:-100] + b"\xff\0" * 4 + jpeg[-92:]
    with pytest.warns(DamagedImageWarning):
        same(as_pillow(damaged).numpy(), pillow(damaged))


def test_a_cut_jpeg_is_recovered_on_request():
    jpeg = encoded(picture(64, 48), "JPEG", subsampling=0)
    cut = jpeg[: len(jpeg) * 3 // 4]
    for options in ({}, {"acceptable_fraction": 0.9}):
        with pytest.raises(InvalidArgumentError, match="cut short"):
            as_pillow(cut, **options)
    with pytest.warns(DamagedImageWarning):
        same(as_pillow(cut, try_recover_truncated=True).numpy(), pillow(cut + b"\xff\xd9"))
        part = as_pillow(cut, acceptable_fraction=0.4).numpy()
    same(part[:32], pillow(jpeg)[:32])
    assert not part[48:].any()


def test_a_pass_reports_damage_once():
    jpeg = encoded(picture(64, 48), "JPEG")
    with warnings.catch_warnings(record=True, action="always") as said:
        mapped(tf.io.decode_jpeg, jpeg, jpeg)
        assert not said
        assert len(mapped(tf.io.decode_jpeg, *[jpeg[:-300] + b"\xff\xd9"] * 300)) == 300
    assert [warning.category for warning in said] == [DamagedImageWarning]


def test_decode_image_is_one_op_with_its_crop_and_resize():
    def load(file):
        return tf.image.resize(tf.image.crop_to_bounding_box(tf.io.decode_image(file, 3), 1, 2, 8, 6), [4, 4])

    files = encoded(PIXELS), encoded(PIXELS, "JPEG"), BMP
    same(np.stack(mapped(load, *files)), np.stack([load(file).numpy() for file in files]))
    assert "numpy[" not in str(tf.data.Dataset.from_tensor_slices(list(files)).map(load).explain())
