"""TensorFlow reads what tfrio writes."""

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from written import run, write

import tfrio

DTYPES = [*"?bhiqBHIQefdFD", ml_dtypes.bfloat16]


def read(path, compression=None):
    return list(tf.data.TFRecordDataset(str(path), compression).as_numpy_iterator())


@pytest.mark.parametrize(
    "options",
    [None, "GZIP", "ZLIB", tf.io.TFRecordOptions("GZIP", compression_level=1), tfrio.TFRecordOptions(1, window_bits=9)],
)
def test_tensorflow_reads_and_parses_a_batch(tmp_path, options):
    rng, count = np.random.default_rng(0), 20_000
    columns = {"i": rng.integers(-5, 1 << 40, count), "f": rng.random((count, 30), np.float32)}
    ragged = tf.RaggedTensor.from_row_lengths(tf.constant([b"w"] * count), [2, 0] * (count // 2))
    with tfrio.TFRecordWriter(tmp_path / "a", options) as writer:
        writer.flush()
        writer.write_batch({**columns, "r": ragged, "s": ragged.to_sparse()})
    spec = {key: tf.io.FixedLenFeature(column.shape[1:], column.dtype) for key, column in columns.items()}
    spec |= {key: tf.io.RaggedFeature(tf.string) for key in "rs"}
    parsed = tf.io.parse_example(read(tmp_path / "a", tfrio.TFRecordOptions.get_compression_type_string(options)), spec)
    for key, column in columns.items():
        np.testing.assert_array_equal(parsed[key], column)
    assert parsed["r"].to_list() == parsed["s"].to_list() == ragged.to_list()


def test_tensorflow_reads_every_appended_gzip_record(tmp_path):
    for items in [[], [b"a"], [], [b"b"]]:
        write(tmp_path / "a", items, "GZIP", append=True)
    assert read(tmp_path / "a", "GZIP") == [b"a", b"b"]


def test_tensorflow_parses_a_sequence_example():
    frames = np.arange(200, dtype=np.float32).reshape(4, 50)
    context, sequences = tf.io.parse_single_sequence_example(
        tfrio.serialize_example({"id": tf.constant("x")}, {"frames": frames.astype(ml_dtypes.bfloat16)}),
        {"id": tf.io.FixedLenFeature([], tf.string)},
        {"frames": tf.io.FixedLenSequenceFeature([50], tf.float32)},
    )
    assert context["id"] == b"x"
    np.testing.assert_array_equal(sequences["frames"], frames)


def test_serialize_tensor_gives_tensorflows_bytes():
    arrays = [np.arange(np.prod(shape)).reshape(shape) for shape in [(), (0,), (2, 0), (3, 200)]]
    values = [array.astype(dtype).T for array in arrays for dtype in DTYPES]
    values += [array.astype("U3").astype(object) for array in arrays]
    values += [7, 1 << 40, [1, 2.5], True, 1j, "é", [[b"a\0"], [b""]], []]
    for value in values:
        assert tfrio.serialize_tensor(value) == tf.io.serialize_tensor(value).numpy(), repr(value)


def test_the_classes_live_beside_tensorflows_in_either_order(tmp_path):
    message = tf.train.Example.FromString(tfrio.serialize_example({"a": 1}))
    assert tfrio.Example.FromString(message.SerializeToString()).features.feature["a"].int64_list.value == [1]
    # A new process, in which the order is certain.
    for imports in ["tfrio.Example; import tensorflow as tf", "import tensorflow as tf; tfrio.Example"]:
        run(f"{imports}; assert tf.train.Example is not tfrio.Example", tmp_path, check=True)
