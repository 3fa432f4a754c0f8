"""A value is kept or refused, and an argument is followed or refused."""

import io
import wave

import numpy as np
import pytest

import tfrio.compat as tf
import tfrio.compat.v1 as tf1

Dataset = tf.data.Dataset
HASHES = [2**63 + 1, 1]
ragged, sparse = tf.ragged.constant, tf.sparse.from_dense


def generated(value, dtype):
    return Dataset.from_generator(lambda: [value], dtype).get_single_element()


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: tf.constant(HASHES), HASHES),
        (lambda: tf.constant(HASHES, tf.uint64), HASHES),
        (lambda: generated(HASHES, tf.uint64), HASHES),
        (lambda: Dataset.from_tensors([np.array(n) for n in HASHES]).get_single_element(), HASHES),
        (lambda: tf.saturate_cast(tf.constant([np.inf, -np.inf], tf.float16), tf.float32), [65504, -65504]),
        (lambda: tf.saturate_cast([np.inf, -np.inf], tf.int32), [2**31 - 128, -(2**31)]),
        (lambda: tf.shape(tf.reshape(tf.zeros([0, 6]), [0, -1, 3])), [0, 2, 3]),
        (lambda: tf.keras.backend.sqrt([-1.0, 4.0]), [0, 2]),
        (lambda: tf.nn.embedding_lookup([tf.constant([5, 6])], [1]), [6]),
        (lambda: tf1.nn.moments([[1.0, 2.0]], [1], None, "name")[0], [1.5]),
        (lambda: tf1.reduce_sum([[1, 2]], None, None, None, 1, True), [[3]]),
        (lambda: tf1.transpose([[1j]], None, "name", True), [[-1j]]),
        (lambda: tf.function(lambda x: x, [tf.TensorSpec([], tf.float64)])(x=0.1), 0.1),
    ],
)
def test_kept(build, expected):
    assert build().numpy().tolist() == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tf.constant([1, 1e300]), "out of range for float32"),
        (lambda: tf.constant([2**63, -1]), "No 64-bit dtype"),
        (lambda: tf.constant(2**63, tf.int64), "dtype int64"),
        (lambda: tf.constant(-1, tf.uint64), "dtype uint64"),
        (lambda: tf.constant([1, "a"]), "Cannot convert"),
        (lambda: tf.convert_to_tensor([tf.constant(1), tf.constant(2**40)]), "dtype int32"),
        (lambda: generated(1.5, tf.int32), "dtype int32"),
        (lambda: Dataset.range(2.5), "dtype int64"),
        (lambda: tf.cumsum([1], exclusive="false"), "exclusive must be True or False"),
        (lambda: Dataset.range(3).batch(2, "false"), "drop_remainder must be True or False"),
        (lambda: tf1.reduce_sum([[1]], 0, reduction_indices=1), "`axis` twice"),
        (lambda: tf.function(abs, input_signatur=[]), "input_signatur"),
        (lambda: tf.strings.as_string(1, width=5, fill="x"), "fill must be"),
        (lambda: tf.strings.lower("A", "latin-1"), "encoding must be"),
        (lambda: tf.io.serialize_sparse(sparse([1]), tf.variant), "out_type"),
        (lambda: tf.random.Generator.from_seed(1, "threefry"), "alg"),
        (lambda: tf.RaggedTensor.from_tensor([[1]], [1], 0), "not both"),
        (lambda: tf.ragged.map_flat_values(lambda x: x[:1], ragged([[1, 2]])), "rows hold 2"),
    ],
)
def test_refused(call, message):
    with pytest.raises((tf.errors.OpError, TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda ids: tf.dynamic_partition(ids, ids, 2), r"partition 2 is not in \[0, 2\)"),
        (lambda ids: tf.math.segment_sum(ids, ids), "must be sorted"),
        (lambda ids: tf.RaggedTensor.from_value_rowids(ids, ids), "must be sorted"),
        (lambda ids: tf.RaggedTensor.from_sparse(sparse(ids[None])), "without gaps"),
        (lambda ids: tf.sparse.retain(sparse(ids), ids[:1] > 0), "length 1, where 2"),
        (lambda ids: tf.sparse.reset_shape(sparse(ids), [2]), r"at least \[3\]"),
        (lambda ids: tf.sparse.map_values(tf.add, sparse(ids), sparse(ids - 1)), "indices must be equal"),
        (lambda ids: tf.ragged.map_flat_values(tf.add, tf.ragged.range(ids), tf.ragged.range(ids[::-1])), "equal"),
        (lambda ids: tf.ragged.range(ids[1:]) + ids[:, None], "length 3, where 2"),
        (lambda ids: tf.map_fn(sum, (ids[1:], ids), tf.int32), "3.*2|2.*3"),
        (lambda ids: tf.TensorArray(tf.int32, 3).unstack(ids).read(-ids[0]), "index -2"),
    ],
)
def test_entries_are_not_dropped_or_misplaced(function, message):
    for run in (function, lambda ids: list(Dataset.from_tensors(ids).map(function))):
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            run(tf.constant([2, 0, 1]))


def test_a_wav_may_have_no_samples():
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
    assert tf.audio.decode_wav(buffer.getvalue(), desired_samples=1).audio.numpy().tolist() == [[0, 0]]


def test_ragged_ranges_have_tensorflows_lengths():
    assert tf.ragged.range(0.0, [0.3, 0.6, 0.7, 1.2], 0.1).row_lengths().numpy().tolist() == [3, 6, 7, 12]
    assert [rows.to_list() for rows in Dataset.from_tensors([1, 2]).map(lambda x: tf.ragged.range(x[:0]))] == [[]]


def test_a_cut_wav_is_an_error():
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(20))
    assert tf.audio.decode_wav(buffer.getvalue(), desired_samples=0).audio.shape == [0, 1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="cut short"):
        tf.audio.decode_wav(buffer.getvalue()[:-4])


def test_equality_in_a_tf1_graph_is_identity():
    with tf1.Graph().as_default():
        x = tf1.placeholder(tf.int32, [3])
        assert [x == -1, x != -1, x == x] == [False, True, True]
        ones = Dataset.range(2).map(lambda n: int(n == 1) if n >= 0 else 1).batch(2).make_one_shot_iterator()
        fetches = tf.math.count_nonzero(x), tf.dynamic_partition(x, x, 2)[1], ones.get_next()
        assert [a.tolist() for a in tf1.Session().run(fetches, {x: [1, 0, 1]})] == [2, [1, 1], [0, 0]]


def test_a_generator_follows_from_its_seed_alone():
    generator = tf.random.Generator.from_seed(1)
    first, second = (generator.normal([2]).numpy().tolist() for _ in range(2))
    generator.reset_from_seed(1)
    assert generator.normal([2]).numpy().tolist() == first != second
    assert tf.random.Generator(copy_from=generator).normal([2]).numpy().tolist() == second


def test_a_graph_knows_shapes_as_tensorflows_does():
    tf1 = tf.compat.v1
    with tf1.Graph().as_default():
        parsed = tf.io.parse_single_example(b"", {"ids": tf.io.VarLenFeature(tf.int64)})
        reshaped = tf.reshape(tf1.placeholder(tf.float32), [tf1.placeholder(tf.int32), 37])
    assert (parsed["ids"].values.shape, reshaped.shape) == ([None], [None, 37])


def test_a_dense_operand_meets_the_axes_of_a_ragged_tensor_from_the_last():
    assert (tf.RaggedTensor.from_tensor([[1, 2], [3, 4]]) * [1, 10]).to_list() == [[1, 20], [3, 40]]
    pairs = ragged([[[1, 2], [3, 4]], []], ragged_rank=1)
    assert (pairs * [1, 10]).to_list() == [[[1, 20], [3, 40]], []]
    # Each of these has as many entries as there are values.
    for x, y in [(ragged([[1], [2, 3]]), [1, 2, 3]), (pairs, [[1], [2]]), (ragged([[[1], [2]], [[3]]]), [[1]] * 3)]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="cannot be broadcast"):
            x * y
    with pytest.raises(tf.errors.UnimplementedError, match="cannot be broadcast"):
        pairs * ragged([[1, 2], []])


def test_the_extreme_of_an_empty_row_is_finite():
    rows, end = ragged([[1.0, 2.0], []]), np.finfo(np.float32).max
    assert tf.reduce_max(rows, 1).numpy().tolist() == [2, -end]
    assert tf.reduce_min(rows, 1).numpy().tolist() == [1, end]
