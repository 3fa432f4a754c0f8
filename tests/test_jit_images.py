"""Images inside marked functions. `frameworks/test_ops_tensorflow.py` holds the pixels to TensorFlow's."""

import numpy as np
import pytest
from elements import is_native, stored
from jit_rows import same

import tfrio
from tfrio import FixedLenFeature, ImageFeature, decode_image, jit, ops, transform_image
from tfrio._base.kernels import encode_png
from tfrio._graph.crops import fuse_crops
from tfrio._graph.graph import parts_of
from tfrio._graph.nodes import behind

ENCODED = {"image": FixedLenFeature([], tfrio.string), "n": FixedLenFeature([], tfrio.int64)}
RGB = ImageFeature(3)


def picture(n):
    return np.random.default_rng(n).integers(0, 256, (30 + n, 41 - n, 3), np.uint8)


@pytest.fixture
def rows(tmp_path):
    encoders = [tfrio.encode_jpeg, encode_png]
    return stored(tmp_path / "a", [{"image": encoders[n % 2](picture(n)), "n": n} for n in range(6)])


def cropped(row):
    image = decode_image(row["image"], RGB)
    height, width, _ = image.shape
    return transform_image(image[row["n"] : height - 3, width // 3 :], size=(16, 20), output_dtype=np.float32)


FUNCTIONS = [
    cropped,
    lambda row: decode_image(row["image"], RGB)[-row["n"] :, 5:-7],
    lambda row: decode_image(row["image"])[50:, : row["n"]],
    lambda row: decode_image(row["image"], RGB)[2:][3:, ::-1, 1],
    lambda row: decode_image(np.stack([row["image"]] * 2), ImageFeature(1, (8, 9), layout="CHW")),
    lambda row: decode_image(np.stack([row["image"]])[:0], ImageFeature(3, (8, 9))),
    lambda row: tfrio.image_shape(row["image"]),
    lambda row: transform_image(decode_image(row["image"], RGB), size=(row["n"] + 5, None), method="bicubic"),
    lambda row: transform_image(decode_image(row["image"], RGB), size=(9, 50), method="area", output_dtype=np.uint16),
    lambda row: transform_image(
        decode_image(row["image"], RGB)[..., 0].astype(np.int64) << 40, size=(9, 50), method="nearest"
    ),
    lambda row: transform_image(decode_image(row["image"], RGB) > 99, size=(9, 50), method="nearest_legacy"),
    lambda row: transform_image(decode_image(row["image"], RGB) / 7, size=(5, 7), method="nearest_align_corners"),
    lambda row: transform_image(decode_image(row["image"], RGB), size=(9, 50), method="lanczos3", antialias=True),
    lambda row: ops.adjust_hue(ops.adjust_saturation(decode_image(row["image"], RGB), row["n"] / 3), 0.2),
    lambda row: ops.warp(
        decode_image(row["image"], RGB), [[1, row["n"] / 9, 0], [0, 1, 2.5], [0, 0, 1]], fill=[1, 2, 3]
    ),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_gives_the_plain_pixels(rows, function):
    assert is_native(same(lambda f: rows.parse(ENCODED).map(f).padded_batch(4), function))


def test_a_crop_and_a_resize_become_part_of_the_decode(rows):
    graph = rows.parse(ENCODED).map(jit(cropped))._step.function
    used = [node.op for node in behind(fuse_crops(parts_of(graph.result)))]
    assert (used.count("decode"), "slice" in used, "transform" in used) == (1, False, False)
    same(rows.parse(ENCODED | {"image": RGB}).map, lambda row: row["image"][row["n"] :, : row["image"].shape[1] // 2])


def test_an_image_that_nothing_uses_is_not_decoded(tmp_path):
    parsed = stored(tmp_path / "a", [{"image": b"no image", "n": 1}]).parse(ENCODED | {"image": RGB})
    assert list(parsed.map(jit(lambda row: row["n"]))) == [1]
    with pytest.raises(ValueError, match=r"record 0.*feature 'image': expected a JPEG"):
        list(parsed.map(jit(lambda row: row["image"][1:])))


def test_one_seed_crops_an_image_and_its_mask_alike(rows):
    @jit
    def both(row):
        image, options = (
            decode_image(row["image"], RGB),
            {"crop": "random", "flip": True, "size": (8, 8), "method": "nearest"},
        )
        seeded = [transform_image(each, seed=1, **options) for each in (image, image.astype(np.int32))]
        return *seeded, transform_image(image, **options)

    dataset = rows.parse(ENCODED).map(both).batch(6)
    (image, mask, other), (next_epoch, *_) = *dataset, *dataset
    assert (image == mask).all()
    assert (image != other).any()
    assert (image != next_epoch).any()


def test_the_ranges_of_a_random_crop():
    options = {"crop": "random", "area_range": (0.2, 0.3), "aspect_ratio_range": (1.5, 2)}
    sizes = np.array([transform_image(np.zeros((200, 200), np.uint8), **options).shape for _ in range(200)])
    areas, aspects = sizes[:, 0] * sizes[:, 1] / 200**2, sizes[:, 1] / sizes[:, 0]
    assert 0.195 < areas.min() < 0.21 < 0.29 < areas.max() < 0.305
    assert 1.48 < aspects.min() < 1.55 < 1.94 < aspects.max() < 2.03
    with pytest.raises(ValueError, match="area_range must rise"):
        ImageFeature(crop="random", area_range=(0.5, 2))
    with pytest.raises(ValueError, match="no effect"):
        ImageFeature(aspect_ratio_range=(1, 2))


def test_warping_by_whole_pixels_moves_them():
    image = picture(0)
    for method in ("bilinear", "nearest"):
        moved = ops.warp(image, [[1, 0, 2], [0, 1, -1], [0, 0, 1]], method=method, fill=9)
        assert (moved[1:, :-2] == image[:-1, 2:]).all()
        assert (moved[0] == 9).all()
        assert (ops.warp(image, np.full((3, 3), np.nan), method=method) == 0).all()


@pytest.mark.parametrize("width", [1, 2, 15, 16, 17, 50])
def test_a_flip_of_rgb_rows_of_any_length(width):
    images = np.random.default_rng(0).integers(0, 256, (2, 3, width, 3), np.uint8)
    flipped = tfrio.Dataset.from_tensor_slices(images).map(tfrio.jit(lambda image: image[:, ::-1])).batch(2)
    assert np.array_equal(next(iter(flipped)), images[:, :, ::-1])
