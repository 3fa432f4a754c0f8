"""The planner gives what running each op on each element gives, and hands the usual spellings to the core."""

import io
import pickle
import random

import numpy as np
import pytest
from compat.compat_values import assert_same, plain
from PIL import Image

import tfrio
import tfrio.compat as tf

SPEC = {
    "label": tf.io.FixedLenFeature([], tf.int64),
    "height": tf.io.FixedLenFeature([], tf.int64),
    "matrix": tf.io.FixedLenFeature([2, 3], tf.float32),
    "ids": tf.io.VarLenFeature(tf.int64),
    "six": tf.io.VarLenFeature(tf.float32),
    "steps": tf.io.FixedLenSequenceFeature([2], tf.float32, allow_missing=True),
    **{key: tf.io.FixedLenFeature([], tf.string) for key in ("raw", "rows", "tensor", "png")},
}

STARTS = [
    lambda x: x["label"],
    lambda x: x["matrix"],
    lambda x: x["steps"],
    lambda x: x["ids"],
    lambda x: x["ids"].values,
    lambda x: tf.sparse.to_dense(x["ids"]),
    lambda x: tf.reshape(tf.sparse.to_dense(x["six"]), [3, 2]),
    lambda x: tf.io.decode_raw(x["rows"], tf.uint8),
    lambda x: tf.reshape(tf.io.decode_raw(x["raw"], tf.int16), [2, 3]),
    lambda x: tf.reshape(tf.cast(tf.io.decode_raw(x["raw"], tf.uint8), tf.float32), [2, 2, 3]),
    lambda x: tf.reshape(tf.io.decode_raw(x["rows"], tf.uint8), [tf.cast(x["height"], tf.int32), 2, 3]),
    lambda x: tf.image.resize(tf.reshape(tf.io.decode_raw(x["rows"], tf.uint8), [-1, 2, 3]), [3, 3]),
    lambda x: tf.ensure_shape(tf.io.parse_tensor(x["tensor"], tf.float64), [2, 2]),
    lambda x: tf.reshape(tf.io.parse_tensor(x["tensor"], tf.float64), [4]),
    lambda x: tf.io.decode_png(x["png"], 3),
    lambda x: (tf.image.resize(tf.io.decode_png(x["png"], 3), [4, 3]) - [1, 2, 3]) / 64,
    lambda x: tf.image.resize(tf.image.convert_image_dtype(tf.io.decode_png(x["png"], 1), tf.float32), [2, 7]),
    lambda x: tf.compat.v1.image.resize_images(tf.io.decode_png(x["png"], 3), [6, 5], align_corners=True),
    lambda x: tf.constant([1, 2]),
    lambda x: tf.image.resize(tf.image.central_crop(tf.io.decode_png(x["png"], 3), 0.5), [3, 2]),
]

STEPS = [
    lambda t: tf.cast(t, tf.float32),
    lambda t: t * 2,
    lambda t: 3 - t,
    lambda t: tf.maximum(t, 1),
    lambda t: tf.shape(t),
    lambda t: tf.size(t),
    lambda t: tf.reduce_sum(t),
    lambda t: tf.reshape(t, [-1]),
    lambda t: tf.transpose(t),
    lambda t: tf.stack([t, t], -1),
    lambda t: t[None, ...][:, ...],
    lambda t: tf.cond(tf.size(t) > 2, lambda: t, lambda: t + 1),
    lambda t: t + 1 if tf.size(t) > 3 else t,
]


def png(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


@pytest.fixture
def path(write):
    rng = np.random.default_rng(0)
    return write(
        {
            "label": n,
            "height": n % 3 + 1,
            "matrix": rng.random(6, np.float32),
            "ids": rng.integers(1, 9, n % 4),
            "six": rng.random(6, np.float32),
            "steps": rng.random(2 * (n % 3), np.float32),
            "raw": rng.bytes(12),
            "rows": rng.bytes(6 * (n % 3 + 1)),
            "tensor": tfrio.serialize_tensor(rng.random((2, 2))),
            "png": png(rng.integers(0, 256, (4 + n % 2, 3 + n % 3, 3), np.uint8)),
        }
        for n in range(9)
    )


def random_function(choose):
    chains = [
        (choose.choice(STARTS), choose.choices(STEPS, k=choose.randint(0, 2))) for _ in range(choose.randint(1, 3))
    ]

    def function(example):
        results = []
        for start, steps in chains:
            value = start(example)
            for step in steps:
                value = tf.cast(value, tf.int32) if isinstance(value, tf.SparseTensor) else step(value)
            results.append(value)
        return tuple(results)

    return function


def batch_by_hand(column, padding):
    if isinstance(column[0], dict):
        rows = [np.insert(value["indices"], 0, row, axis=1) for row, value in enumerate(column)]
        shape = np.array([len(column), *np.max([value["shape"] for value in column], 0)])
        return {
            "indices": np.concatenate(rows),
            "values": np.concatenate([v["values"] for v in column]),
            "shape": shape,
        }
    if padding is not None and column[0].ndim:
        longest = np.max([value.shape for value in column], 0)
        column = [np.pad(v, [(0, gap) for gap in longest - v.shape], constant_values=padding) for v in column]
    return np.stack(column)


@pytest.mark.parametrize("seed", range(300))
def test_plans_equal_op_by_op_execution(seed, path):
    choose = random.Random(seed)
    function, size, padding = random_function(choose), choose.randint(1, 4), choose.choice([None, 0, 0, 7])
    order = choose.choice([lambda d: d, lambda d: d.skip(1).repeat(2), lambda d: d.shuffle(4, 1), lambda d: d.cache()])
    elements = [plain(function(tf.io.parse_single_example(r, SPEC))) for r in order(tf.data.TFRecordDataset(path))]
    dataset = order(
        tf.data.TFRecordDataset(path).map(lambda record: tf.io.parse_single_example(record, SPEC)).map(function)
    )
    assert_same(list(dataset.take(len(elements)) if seed % 2 else dataset), elements)

    dataset = order(
        tf.data.TFRecordDataset(path).map(lambda record: function(tf.io.parse_single_example(record, SPEC)))
    )
    if any(isinstance(leaf, dict) for leaf in elements[0]):
        padding = None
    batches = dataset.batch(size) if padding is None else dataset.padded_batch(size, padding_values=padding)
    groups = [zip(*elements[start : start + size], strict=True) for start in range(0, len(elements), size)]
    try:
        expected = [[batch_by_hand(column, padding) for column in group] for group in groups]
    except ValueError:
        with pytest.raises(tf.errors.InvalidArgumentError):
            list(batches)
    else:
        assert_same(list(batches), expected)


def parsed(path, function):
    return tf.data.TFRecordDataset(path).map(lambda record: function(tf.io.parse_single_example(record, SPEC)))


@pytest.mark.parametrize("start", [STARTS[n] for n in (0, 2, 5, 7, 8, 10, 11, 12, 14, 15, 17, 19)])
def test_parsing_and_decoding_run_in_the_core(start, path):
    assert "numpy[" not in str(parsed(path, start).shuffle(3).repeat().padded_batch(2).prefetch(1).explain())


def test_raw_bytes_of_a_fixed_shape_are_parsed_straight_into_batches(path):
    def raw(record):
        spec = {"raw": SPEC["raw"]}
        return tf.reshape(tf.io.decode_raw(tf.io.parse_single_example(record, spec)["raw"], tf.int16), [2, 3])

    records = tf.data.TFRecordDataset(path)
    assert "parse raw into batches" in records.map(raw).batch(9).explain()
    assert_same(list(records.map(raw).batch(9)), [np.stack(list(map(raw, records)))])


def test_a_rare_op_is_named_and_leaves_its_neighbours_in_the_core(path):
    def function(example):
        return tf.strings.length(tf.strings.as_string(example["label"] * 3)) + 1, tf.one_hot(example["label"], 9)

    dataset = parsed(path, function).batch(9)
    assert "numpy[as_string]" in dataset.explain()
    assert "python" not in dataset.explain()
    assert next(dataset.as_numpy_iterator())[0].tolist() == [2] * 4 + [3] * 5


def test_buckets_are_filled_in_the_core(path):
    ids = parsed(path, lambda x: tf.sparse.to_dense(x["ids"]))
    dataset = ids.bucket_by_sequence_length(lambda x: tf.shape(x)[0], [2], [5, 4])
    assert "python" not in dataset.explain()
    assert [batch.shape for batch in dataset] == [(4, 3), (5, 1)]


def test_a_filter_goes_ahead_of_what_it_does_not_need(path):
    examples = parsed(path, lambda x: (x["label"], tf.image.resize(tf.io.decode_png(x["png"], 3), [2, 2])))
    dataset = examples.filter(lambda label, image: label % 3 == 0).batch(3)
    assert dataset.explain().splitlines()[-2].startswith("native  parse")
    assert [labels.tolist() for labels, _ in dataset.as_numpy_iterator()] == [[0, 3, 6]]


def test_a_filter_sees_the_draws_that_come_out_of_it():
    draws = tf.data.Dataset.range(50).map(lambda n: tf.random.uniform([])).filter(lambda x: x > 0.5)
    assert next(draws.batch(50).as_numpy_iterator()).min() > 0.5


def test_an_unused_python_call_still_runs_before_padding(path):
    seen = []

    def function(example):
        tf.numpy_function(lambda label: seen.append(label) or label, [example["label"]], tf.int64)
        return example["steps"]

    assert (len(list(parsed(path, function).padded_batch(9))), seen) == (1, list(range(9)))


def test_a_feature_may_have_the_name_that_the_core_gives_to_lengths(write):
    path = write({"ids": np.arange(n), "ids_length": 9} for n in (1, 2))
    spec = {"ids": tf.io.VarLenFeature(tf.int64), "ids_length": tf.io.FixedLenFeature([], tf.int64)}
    examples = tf.data.TFRecordDataset(path).map(lambda record: tf.io.parse_single_example(record, spec))
    (batch,) = examples.map(lambda x: (x["ids"].values + 1, x["ids_length"])).padded_batch(2)
    assert_same(batch, [np.array([[1, 0], [1, 2]]), np.array([9, 9])])


def test_arrays_belong_to_the_caller():
    dataset = tf.data.Dataset.from_tensor_slices(np.zeros((2, 2, 3))).map(lambda x: (x[::-1], x, tf.ones(2)))
    for source in (dataset, dataset.batch(1), dataset.cache()):
        for arrays in source.as_numpy_iterator():
            for array in arrays:
                assert array.flags.c_contiguous
                array += 5
        assert [array.max() for array in next(source.as_numpy_iterator())] == [0, 0, 1]


def noisy(path):
    tf.random.set_seed(1)
    return parsed(path, lambda x: (x["label"], tf.random.uniform([]))).shuffle(4).repeat(2).batch(2)


@pytest.mark.parametrize("position", range(10))
def test_an_iterator_resumes(position, path):
    first = iter(noisy(path))
    for _ in range(position):
        next(first)
    resumed = iter(noisy(path))
    resumed.load_state_dict(first.state_dict())
    assert_same(list(resumed), list(first))


@pytest.mark.parametrize("fixed", ["neither", "left", "right"])
def test_a_stored_state_of_a_dot_product_still_loads(fixed):
    state = {
        "version": 1,
        "pipeline": ["from_tensor_slices(6 rows)", "batch(2)", "map(numpy[matmul])"],
        "files": "0 files, e3b0c44298fc1c149afbf4c8996fb924",
        "epoch": 0,
        "seeds": [],
        "ranks": [],
        "position": '{"scopes":[],"files":[],"records":[],"root":[[],[],[[[],[],[[[],[],[[[],[],[[[2],[],[]]]]]]]]]]}',
    }
    a, b = np.arange(36.0).reshape(6, 2, 3), np.arange(144.0).reshape(6, 2, 3, 4)

    def operands(left, right):
        return a[0] if fixed == "left" else left, b[0] if fixed == "right" else right

    pairs = tf.data.Dataset.from_tensor_slices((a, b))
    resumed = iter(pairs.map(lambda *pair: tf.keras.backend.dot(*operands(*pair))).batch(2))
    resumed.load_state_dict(state)
    expected = [np.dot(*operands(a[row], b[row])) for row in range(2, 6)]
    np.testing.assert_array_equal(np.concatenate(list(resumed)), expected)


@pytest.mark.parametrize("shape", [(3,), (3, 4), (2, 3, 4)])
def test_a_dot_product_goes_by_the_rank_found_when_it_runs(shape):
    a, b = np.arange(36.0).reshape(6, 2, 3), np.arange(6.0 * np.prod(shape)).reshape(6, *shape)

    def product(left, right):
        return tf.keras.backend.dot(left, tf.numpy_function(lambda same: same, [right], tf.float64))

    batches = tf.data.Dataset.from_tensor_slices((a, b)).map(product).batch(2)
    np.testing.assert_array_equal(np.concatenate(list(batches)), list(map(np.dot, a, b)))


def test_the_native_dataset_pickles_and_gives_the_same(path):
    assert_same(list(pickle.loads(pickle.dumps(noisy(path).to_tfrio()))), list(noisy(path)))


def test_ranks_get_disjoint_elements(path):
    labels = parsed(path, lambda x: x["label"])
    shares = [list(labels.shuffle(9, seed=0).distribute(rank, 3).batch(3).as_numpy_iterator()) for rank in range(3)]
    assert sorted(np.ravel(shares)) == list(range(9))
    with pytest.raises(tf.errors.FailedPreconditionError, match="seed"):
        labels.shuffle(9, reshuffle_each_iteration=False).distribute(0, 3)


@pytest.mark.parametrize(
    ("values", "expected"), [(lambda x: x["a"].values * x["z"], [[3, 6], [0, 0]]), (lambda x: 1, [[1, 1], [1, 0]])]
)
def test_a_list_is_made_dense_with_other_values(values, expected, write):
    path = write([{"a": [1, 2], "z": 3}, {"a": [4], "z": 0}])
    spec = {"a": tf.io.VarLenFeature(tf.int64), "z": tf.io.FixedLenFeature([], tf.int64)}

    def dense(record):
        x = tf.io.parse_single_example(record, spec)
        return tf.compat.v1.sparse_to_dense(x["a"].indices, x["a"].dense_shape, values(x))

    (batch,) = tf.data.TFRecordDataset(path).map(dense).padded_batch(2)
    assert batch.numpy().tolist() == expected
