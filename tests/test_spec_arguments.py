"""An argument of a spec, an option or a function that would be ignored or misread is an error."""

import numpy as np
import pytest

import tfrio
from tfrio import ImageFeature, RawFeature, int64
from tfrio._base.batching import Batching
from tfrio._schema.columns import Column

PIXELS = np.zeros((4, 6, 3), np.uint8)
JPEG = tfrio.encode_jpeg(PIXELS)
SPEC = {"a": tfrio.VarLenFeature(int64)}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ImageFeature(flip="vertical"), "flip"),
        (lambda: ImageFeature(flip=0.5), "flip"),
        (lambda: ImageFeature(3, (2, 2), antialias="no"), "antialias"),
        (lambda: ImageFeature(3, (2, 2), reduce=4), "reduce"),
        (lambda: ImageFeature(fancy_upscaling="false"), "fancy_upscaling"),
        (lambda: ImageFeature(reduce=True), "reduce has no effect"),
        (lambda: ImageFeature(method="bilinear_legacy"), "method has no effect"),
        (lambda: ImageFeature(crop="random", crop_fraction=0.875), "crop_fraction has no effect"),
        (lambda: ImageFeature(crop="center", crop_fraction=True), "crop_fraction"),
        (lambda: ImageFeature(dtype="float32", std=True), "std"),
        (lambda: ImageFeature(dtype="float32", std=1e300), "std"),
        (lambda: ImageFeature(dtype="float32", mean=np.ones((2, 2))), "mean"),
        (lambda: RawFeature("uint8", (4, 6), antialias=True), "antialias has no effect"),
        (lambda: tfrio.FixedLenSequenceFeature([], int64, -1), "allow_missing"),
        (lambda: tfrio.FixedLenFeature(True, int64), "size"),
        (lambda: tfrio.VarLenFeature(list), "dtype"),
        (lambda: tfrio.SparseFeature("i", "v", int64, 3, "no"), "already_sorted"),
        (lambda: tfrio.parse_example([], {"a": tfrio.SparseFeature({"i", "j"}, "v", int64, [2, 3])}), "index_key"),
        (lambda: tfrio.RaggedFeature(int64, validate="no"), "validate"),
        (lambda: tfrio.InFeatureList(tfrio.RaggedFeature(int64, "a"), "b"), "value_key"),
        (lambda: tfrio.parse_single_example(b"", SPEC, SPEC), "example_names"),
        (lambda: tfrio.parse_single_sequence_example(b"", SPEC, SPEC, None, 100), "name"),
        (lambda: tfrio.parse_example({"": b""}, SPEC), "dict"),
        (lambda: tfrio.decode_image(JPEG, 0), "ImageFeature"),
        (lambda: tfrio.transform_image(PIXELS, value_key="a"), "value_key"),
        (lambda: tfrio.encode_jpeg(PIXELS, 0.9), "quality"),
        (lambda: tfrio.encode_jpeg(PIXELS, progressive="no"), "progressive"),
        (lambda: tfrio.TFRecordOptions(compression_level=9), "compression_level has no effect"),
        (lambda: tfrio.Dataset.from_tensors({"a": b"x"}).to_arrow(text={"a": False}), "text"),
        (lambda: tfrio.Dataset.from_tensors({"a": 1, b"a": 2}).to_arrow(), "same name"),
        (lambda: Batching(truncated=True), "truncated"),
        (lambda: Batching("pad", mode="ragged"), "only once"),
        (lambda: Column(b"a"), "in_lists"),
    ],
)
def test_refused(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


@pytest.mark.parametrize("read", [tfrio.decode_image, tfrio.image_shape, lambda data: tfrio.parse_tensor(data, int64)])
@pytest.mark.parametrize(
    "data", [np.array([JPEG], object), np.array([JPEG]), PIXELS, 5, [1, 2], np.arange(3)], ids=range(6)
)
def test_only_bytes_are_read_as_bytes(read, data):
    if read is tfrio.decode_image and np.asarray(data).dtype.kind in "OS":
        data = data.tolist()  # It takes an array of strings, but no list.
    with pytest.raises(TypeError, match="one string of bytes"):
        read(data)


def test_bytes_in_any_holder():
    for data in (bytearray(JPEG), memoryview(JPEG), np.array(JPEG, object), np.frombuffer(JPEG, np.uint8)):
        assert tfrio.image_shape(data) == (4, 6, 3)


@pytest.mark.parametrize("value", [ImageFeature(), tfrio.VarLenFeature(int64), tfrio.TFRecordOptions(), Batching()])
def test_a_misspelt_attribute_is_refused(value):
    with pytest.raises(AttributeError, match="levle"):
        value.levle = 1


def test_an_attribute_is_checked_as_an_argument_is():
    feature = ImageFeature()
    feature.size = (2, 3)
    assert feature == ImageFeature(size=(2, 3))
    with pytest.raises(TypeError, match="flip"):
        feature.flip = "vertical"
    assert feature.flip is False
