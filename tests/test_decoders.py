"""`RawFeature`, `TensorFeature` and `ImageFeature`."""

import io

import numpy as np
import pytest
from elements import assert_fits, is_native, listed, plain, stored
from pictures import encoded, picture, pillow
from PIL import Image

import tfrio
from tfrio import FixedLenFeature, ImageFeature, RawFeature, TensorFeature, float32, uint8
from tfrio.errors import InvalidArgumentError, OpError, SkippedDataWarning


def decode(data, feature, **others):
    return tfrio.parse_single_example(tfrio.serialize_example({"x": data, **others}), {"x": feature})["x"]


def same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("size", [(1, 1), (8, 16), (33, 47), (70, 129)])
@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(("channels", "subsampling"), [(1, 0), (3, 0), (3, 1), (3, 2)])
def test_jpeg_pixels_are_pillows(size, progressive, channels, subsampling):
    data = encoded(picture(*size, channels), "JPEG", progressive=progressive, subsampling=subsampling, quality=90)
    same(decode(data, ImageFeature()), pillow(data))
    same(tfrio.decode_image(data, ImageFeature(3)), pillow(data, "RGB"))
    assert tfrio.image_shape(data) == (*size, channels)


def test_cmyk_jpeg():
    data = encoded(picture(20, 30), "JPEG", "CMYK")
    assert np.abs(decode(data, ImageFeature()).astype(int) - pillow(data, "RGB")).max() <= 1


@pytest.mark.parametrize(
    ("mode", "natural"), [("1", "L"), ("L", "L"), ("LA", "LA"), ("P", "RGB"), ("RGB", "RGB"), ("RGBA", "RGBA")]
)
def test_png_pixels_are_pillows(mode, natural):
    data = encoded(picture(19, 37, 3 if mode == "P" else 4), mode=mode)
    same(decode(data, ImageFeature()), pillow(data, natural))
    same(decode(data, ImageFeature(3)), pillow(data, "RGB"))
    same(decode(data, ImageFeature(4)), pillow(data, "RGBA"))


def test_png_of_16_bits():
    pixels = np.random.default_rng(0).integers(0, 2**16, (5, 7, 1), np.uint16)
    same(decode(encoded(pixels), ImageFeature(dtype=tfrio.uint16)), pixels)
    same(decode(encoded(pixels), ImageFeature()), (pixels >> 8).astype(np.uint8))


@pytest.mark.parametrize("ratio", [2, 4, 8])
def test_decoding_at_a_smaller_scale(ratio):
    data = encoded(picture(64, 96), "JPEG", subsampling=0)
    image = Image.open(io.BytesIO(data))
    image.draft("RGB", (96 // ratio, 64 // ratio))
    same(decode(data, ImageFeature(ratio=ratio)), np.asarray(image))
    same(decode(data, ImageFeature(size=(64 // ratio, 96 // ratio), reduce=True)), np.asarray(image))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [5, 25]),
        ({"antialias": True}, [50 / 7, 160 / 7]),
        ({"method": "bilinear_legacy"}, [0, 20]),
        ({"method": "bilinear_align_corners"}, [0, 30]),
    ],
)
def test_resizing(options, expected):
    row = np.uint8([0, 10, 20, 30]).reshape(1, 4, 1)
    assert decode(encoded(row), ImageFeature(1, (1, 2), float32, **options)).ravel() == pytest.approx(
        expected, abs=1e-3
    )
    assert decode(encoded(row), ImageFeature(1, (1, 2), **options)).ravel().tolist() == np.round(expected).tolist()


def test_crop_normalise_and_lay_out():
    pixels, mean, std = picture(16, 24), [1, 2, 3], [2, 4, 8]
    steps = {"crop": "center", "crop_fraction": 0.5, "mean": mean, "std": std, "layout": "CHW"}
    expected = ((pixels[4:12, 6:18] - np.float32(mean)) / np.float32(std)).transpose(2, 0, 1)
    same(decode(encoded(pixels), ImageFeature(dtype=float32, **steps)), expected)
    same(decode(pixels.tobytes(), RawFeature(uint8, pixels.shape, **steps)), expected)


def test_random_steps_follow_from_seed_epoch_and_record(tmp_path):
    pixels = picture(20, 30)
    stored(tmp_path / "data", [{"x": encoded(pixels)}] * 40)

    def epochs(batch=8, threads=None, **options):
        dataset = tfrio.TFRecordDataset(tmp_path / "data", threads=threads).parse({"x": ImageFeature(**options)})
        batches = dataset.batch(batch)
        return np.array([np.concatenate([part["x"] for part in batches]) for _ in range(2)])

    flips = epochs(flip=True, seed=0)
    mirrored = (flips == pixels[:, ::-1]).all(axis=(2, 3, 4))
    assert (mirrored ^ (flips == pixels).all(axis=(2, 3, 4))).all()
    assert 20 < mirrored.sum() < 60 and (mirrored[0] != mirrored[1]).any()
    crops = epochs(size=(8, 8), crop="random", seed=0)
    assert len({crop.tobytes() for epoch in crops for crop in epoch}) > 60
    same(epochs(3, 8, size=(8, 8), crop="random", seed=0), crops)
    assert (epochs(size=(8, 8), crop="random", seed=1) != crops).any()


@pytest.fixture
def pictures():
    return [picture(4 + number % 2, 9 - number, seed=number) for number in range(4)]


@pytest.fixture
def records(tmp_path, pictures):
    rows = [
        {"png": encoded(p), "raw": p.tobytes(), "tensor": tfrio.serialize_tensor(p), "h": p.shape[0], "w": p.shape[1]}
        for p in pictures
    ]
    return stored(tmp_path / "data", rows)


DECODERS = [
    ImageFeature(value_key="png"),
    ImageFeature(3, value_key="png"),
    RawFeature(uint8, ("h", "w", 3), value_key="raw"),
    RawFeature(uint8, ("h", -1, 3), value_key="raw"),
    TensorFeature(uint8, value_key="tensor"),
    TensorFeature(uint8, [None, -1, 3], value_key="tensor"),
]


@pytest.mark.parametrize("feature", DECODERS, ids=repr)
def test_arrays_of_different_sizes(records, pictures, feature):
    parsed = records.parse({"x": feature})
    assert plain([element["x"] for element in parsed]) == plain(pictures)
    expected = np.full((4, 8, 12, 3), 7, np.uint8)
    for slot, pixels in zip(expected, pictures, strict=True):
        slot[: pixels.shape[0], : pixels.shape[1]] = pixels
    for dataset in (parsed, parsed.filter(lambda _: True), parsed.map(dict)):
        padded = dataset.padded_batch(4, padding_values=7, pad_to_multiple_of=4, with_lengths=True)
        assert is_native(padded) == (dataset is parsed)
        (batch,) = padded
        assert_fits(padded.element_spec, batch)
        assert plain(batch) == plain({"x": expected, "x_shape": np.array([pixels.shape for pixels in pictures])})
        (cut,) = dataset.padded_batch(4, {"x": [3, 7, 3]}, 7, truncate=True)
        same(cut["x"], expected[:, :3, :7])
        assert listed(dataset.ragged_batch(4)) == [{"x": listed(pictures)}]
        with pytest.raises(InvalidArgumentError, match="padded_batch"):
            list(dataset.batch(4))


def test_lines_are_bucketed_by_their_width(records):
    lines = records.parse({"png": ImageFeature(1, (20, None))})
    buckets = lines.bucket_by_sequence_length("png", [33], [2, 2], with_lengths=True)
    assert is_native(buckets)
    assert [batch["png_shape"][:, 1].tolist() for batch in buckets] == [[45, 35], [32, 24]]
    planes = records.parse({"png": ImageFeature(size=(20, None), layout="CHW")})
    assert [batch["png"].shape[3] for batch in planes.bucket_by_sequence_length("png", [33], [2, 2])] == [45, 32]


DTYPES = [
    "bool",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "uint32",
    "int32",
    "uint64",
    "int64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_arrays_of_every_type(dtype, shape):
    array = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)
    same(decode(array.tobytes(), RawFeature(dtype, shape)), array)
    same(decode(array.tobytes(), RawFeature(dtype)), array.ravel())
    same(decode(tfrio.serialize_tensor(array), TensorFeature(dtype, shape)), array)
    same(tfrio.parse_tensor(tfrio.serialize_tensor(array), dtype), array)


def test_tensors_of_strings(tmp_path):
    rows = [{"x": tfrio.serialize_tensor(np.array(words, object))} for words in ([b"a\0", b""], [b"b"])]
    parsed = stored(tmp_path / "data", rows).parse({"x": TensorFeature(tfrio.string)})
    assert listed(parsed.padded_batch(2, padding_values="-")) == [{"x": [[b"a\0", b""], [b"b", b"-"]]}]


def test_raw_pixels_are_resized_as_images_are():
    pixels = picture(13, 17)
    for dtype in (uint8, float32):
        raw = RawFeature(uint8, (13, 17, 3), size=(5, None), output_dtype=dtype)
        same(decode(pixels.tobytes(), raw), decode(encoded(pixels), ImageFeature(size=(5, None), dtype=dtype)))
    grey = decode(pixels[..., 0].tobytes(), RawFeature(uint8, (13, 17), size=(5, 6)))
    same(grey, decode(encoded(pixels[..., :1]), ImageFeature(size=(5, 6))))


def test_transforming_one_array():
    pixels = picture(13, 17)
    same(tfrio.transform_image(pixels[:, ::2], size=(5, 6)), decode(encoded(pixels[:, ::2]), ImageFeature(size=(5, 6))))
    same(tfrio.transform_image(pixels, layout="CHW"), pixels.transpose(2, 0, 1))
    same(tfrio.transform_image(pixels), pixels)


def test_decoded_values_are_cast_natively(records, pictures):
    dataset = records.take(1).parse({"png": ImageFeature(), "h": FixedLenFeature([], "int64")}).cast({uint8: "float16"})
    assert is_native(dataset)
    same(next(iter(dataset))["png"], pictures[0].astype(np.float16))


def test_encoding_jpeg():
    pixels = picture(24, 40)
    assert np.abs(pillow(tfrio.encode_jpeg(pixels, 100, chroma_downsampling=False)).astype(int) - pixels).max() <= 4


JPEG, PNG = encoded(picture(40, 40), "JPEG"), encoded(picture(40, 40))
TENSOR = tfrio.serialize_tensor(np.zeros((2, 3), np.float32))


@pytest.mark.parametrize(
    ("feature", "good", "bad", "message"),
    [
        (ImageFeature(), JPEG, JPEG[:-200], "cut"),
        (ImageFeature(), JPEG, JPEG[:-2], "cut"),
        (ImageFeature(), PNG, PNG[:-200], "PNG"),
        (ImageFeature(), PNG, encoded(picture(4, 4), "TIFF"), "TIFF"),
        (ImageFeature(), PNG, b"", "JPEG"),
        (ImageFeature(), PNG, [PNG, PNG], "found 2"),
        (ImageFeature(), PNG, None, "required"),
        (ImageFeature(max_pixels=1600), PNG, encoded(picture(40, 41)), "max_pixels"),
        (RawFeature(float32, [2]), bytes(8), bytes(9), "8 bytes.*found 9"),
        (RawFeature(float32), bytes(8), bytes(9), "found 9"),
        (TensorFeature(float32), TENSOR, tfrio.serialize_tensor(np.int32(1)), "float32.*found.*int32"),
        (TensorFeature(float32, [None, 3]), TENSOR, tfrio.serialize_tensor(np.float32([[1]])), r"found.*1, 1"),
        (TensorFeature(float32), TENSOR, TENSOR[:-1], "not a serialized tensor"),
    ],
    ids=range(13),
)
def test_a_bad_value_is_named_or_skipped(tmp_path, feature, good, bad, message):
    rows = [{"x": value, "n": n} for n, value in enumerate([good, bad, good, good])]
    spec = {"x": feature, "n": FixedLenFeature([], "int64")}
    with pytest.raises(OpError, match=message) as caught:
        list(stored(tmp_path / "data", rows).parse(spec).padded_batch(2))
    assert (caught.value.path, caught.value.record, caught.value.feature) == (str(tmp_path / "data"), 1, "x")
    with pytest.warns(SkippedDataWarning):
        batches = list(tfrio.TFRecordDataset(tmp_path / "data", on_error="skip").parse(spec).padded_batch(2))
    assert [batch["n"].tolist() for batch in batches] == [[0, 2], [3]]


@pytest.mark.parametrize("sizes", [{"h": -1}, {"h": 2**62}, {"h": [1, 1]}, {"h": "two"}, {}])
def test_a_stored_size_is_checked(sizes):
    with pytest.raises(OpError) as caught:
        decode(bytes(8), RawFeature(float32, ("h", 2)), **sizes)
    assert caught.value.feature in ("x", "h")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ImageFeature(2), "channels"),
        (lambda: ImageFeature(size=224), r"\(height, width\)"),
        (lambda: ImageFeature(size=(None, None)), "size"),
        (lambda: ImageFeature(dtype="int32"), "uint8, uint16 or float32"),
        (lambda: ImageFeature(mean=3), "float32"),
        (lambda: ImageFeature(3, dtype=float32, mean=[1, 2]), "mean"),
        (lambda: ImageFeature(dtype=float32, std=0), "std"),
        (lambda: ImageFeature(dtype=float32, mean=np.nan), "finite"),
        (lambda: ImageFeature(crop="middle"), "crop"),
        (lambda: ImageFeature(crop_fraction=np.nan), "crop_fraction"),
        (lambda: ImageFeature(ratio=300), "ratio"),
        (lambda: RawFeature(tfrio.string), "numeric"),
        (lambda: RawFeature(uint8, (-1, -1)), "only one size"),
        (lambda: RawFeature(uint8, size=(2, 2)), "height, width and channels"),
    ],
)
def test_wrong_options_fail_at_once(build, message):
    with pytest.raises(InvalidArgumentError, match=message):
        build()


def test_decode_image_says_that_it_takes_no_path(tmp_path):
    for path in ("cat.jpg", tmp_path / "cat.jpg"):
        with pytest.raises(TypeError, match="a file's bytes, not its name"):
            tfrio.decode_image(path)
