"""Errors say what the bytes are, when they are not what the spec asks for."""

import base64

import numpy as np
import pytest

import tfrio
from tfrio.errors import InvalidArgumentError

OTHERS = [b"\x0a\x0a\x0a\x08drive-01\x10\x05", b"\x12\x04\x08\x01\x10\x02\x2a\x03abc", b"\x0a\x02\x10\x01", b"\x08\x01"]
SPECS = [None, {"id": tfrio.FixedLenFeature([], tfrio.int64)}, {"id": tfrio.FixedLenFeature([], tfrio.int64, 0)}]


@pytest.mark.parametrize("record", OTHERS)
@pytest.mark.parametrize("spec", SPECS)
def test_another_type_of_message(record, spec):
    with pytest.raises(InvalidArgumentError, match="neither an Example nor a SequenceExample"):
        list(tfrio.Dataset.from_tensors(record).parse(spec))


def test_an_example_may_be_empty_or_have_more_fields():
    records = [b"", tfrio.serialize_example({}), tfrio.serialize_example({"id": 7}) + b"\x18\x01"]
    assert tfrio.parse_example(records, SPECS[2])["id"].tolist() == [0, 0, 7]


def test_an_image_in_base64():
    with pytest.raises(InvalidArgumentError, match="base64"):
        tfrio.decode_image(base64.b64encode(tfrio.encode_jpeg(np.zeros((2, 2), np.uint8))))


def test_a_serialized_tensor_read_as_raw():
    record = tfrio.serialize_example({"a": tfrio.serialize_tensor(np.ones((2, 3), np.int32))})
    with pytest.raises(InvalidArgumentError, match=r"tensor of int32 with shape \[2, 3\], which TensorFeature reads"):
        tfrio.parse_single_example(record, {"a": tfrio.RawFeature(tfrio.int32, (2, 3))})
