"""Any valid encoding of an Example parses to what the protobuf runtime reads from it."""

import random

import numpy as np
import pytest
from elements import plain
from random_examples import DTYPES, values

import tfrio

FIELDS = {"string": 1, "float32": 2, "int64": 3}
LISTS = {"bytes_list": "string", "float_list": "float32", "int64_list": "int64"}


class Encoder:
    """Takes every liberty of the wire format, at random."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def varint(self, number, longest=10):
        groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
        if self.rng.random() < 0.1:
            groups += [0] * self.rng.randint(0, longest - len(groups))
        return bytes([group | 128 for group in groups[:-1]] + groups[-1:])

    def field(self, number, body):
        return bytes([number << 3 | 2]) + self.varint(len(body), 5) + body

    def unknown(self):
        options = [
            b"\x48" + self.varint(300),
            b"\x49" + bytes(8),
            self.field(9, b"\xff"),
            b"\x4d1234",
            b"\x4b\x08\x01\x4c",
        ]
        return self.rng.choice(options) if self.rng.random() < 0.15 else b""

    def several(self, make, most=3):
        parts = [make() + self.unknown() for _ in range(self.rng.choice([1, 1, 1, *range(most + 1)]))]
        return self.unknown() + b"".join(parts)

    def run(self, dtype):
        items = values(self.rng, dtype, self.rng.choice([0, 1, 2, 5, 40]))
        if dtype == "string":
            return b"".join(self.field(1, item) for item in items)
        if dtype == "float32":
            tag, parts = b"\x0d", [item.tobytes() for item in items]
        else:
            tag, parts = b"\x08", [self.varint(item) for item in items.view(np.uint64).tolist()]
        return self.field(1, b"".join(parts)) if self.rng.random() < 0.6 else b"".join(tag + part for part in parts)

    def feature(self, usual):
        def kind():
            dtype = usual if self.rng.random() < 0.85 else self.rng.choice(DTYPES)
            return self.field(FIELDS[dtype], self.several(lambda: self.run(dtype)))

        return self.several(kind, 2)

    def entry(self, value):
        key, dtype = self.rng.choice([("", "int64"), ("i", "int64"), ("f", "float32"), ("é" * 70, "string")])
        parts = [self.field(2, value(dtype)) for _ in range(self.rng.choice([0, 1, 1, 1, 2]))]
        if key or self.rng.random() < 0.5:
            parts.insert(self.rng.randint(0, len(parts)), self.field(1, key.encode()))
            parts.insert(0, self.field(1, b"overridden") if self.rng.random() < 0.1 else b"")
        return self.field(1, b"".join(parts))

    def feature_list(self, dtype):
        return self.several(lambda: self.field(1, self.feature(dtype)))

    def message(self, number, value):
        return self.several(lambda: self.field(number, self.several(lambda: self.entry(value), 5)), 2)


def content(feature):
    """The dtype, or `None`, and the values."""
    kind = feature.WhichOneof("kind")
    return LISTS.get(kind), list(getattr(feature, kind).value) if kind else []


def array(items, dtype):
    return np.array(items, object if dtype == "string" else dtype)


@pytest.mark.parametrize("seed", range(8))
def test_examples(seed):
    encoder, checked = Encoder(seed), 0
    for _ in range(60):
        record = encoder.message(1, encoder.feature)
        for key, feature in tfrio.Example.FromString(record).features.feature.items():
            dtype, items = content(feature)
            dtype = dtype or "int64"
            expected, checked = plain(array(items, dtype)), checked + 1
            assert plain(tfrio.parse_example([record], {key: tfrio.VarLenFeature(dtype)})[key].values) == expected
            assert plain(tfrio.parse_example(record, {key: tfrio.RaggedFeature(dtype)})[key]) == expected
            if items:
                assert (
                    plain(tfrio.parse_example(record, {key: tfrio.FixedLenFeature(len(items), dtype)})[key]) == expected
                )
    assert checked > 30


@pytest.mark.parametrize("seed", range(4))
def test_feature_lists(seed):
    encoder, checked = Encoder(seed), 0
    for _ in range(60):
        record = encoder.message(2, encoder.feature_list) + encoder.message(1, encoder.feature)
        for key, steps in tfrio.SequenceExample.FromString(record).feature_lists.feature_list.items():
            contents = [content(step) for step in steps.feature]
            dtypes = {dtype for dtype, _ in contents if dtype}
            spec, checked = {key: tfrio.RaggedFeature(min(dtypes, default="int64"))}, checked + 1
            if len(dtypes) > 1:
                with pytest.raises(tfrio.errors.InvalidArgumentError):
                    tfrio.parse_single_sequence_example(record, None, spec)
            else:
                parsed = tfrio.parse_single_sequence_example(record, None, spec)[1][key]
                assert parsed.to_list() == [items for _, items in contents]
    assert checked > 30
