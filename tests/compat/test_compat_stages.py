"""Stages of the drop-in's that tfrio's own datasets lack."""

import dataclasses
import itertools
import pickle

import pytest
from compat.compat_values import plain

import tfrio
import tfrio.compat as tf

Dataset = tf.data.Dataset


def values(elements):
    return [plain(element).tolist() for element in elements]


def numbers():
    return Dataset.range(30).shuffle(30, seed=1)


STAGES = {
    "scan": lambda ds: ds.scan(tf.constant(0, tf.int64), lambda total, n: (total + n, total + n)),
    "unique": lambda ds: ds.map(lambda n: n % 23).unique(),
    "choose": lambda ds: Dataset.choose_from_datasets([ds, ds.map(tf.negative)], Dataset.range(2).repeat(14)),
    "assert_cardinality": lambda ds: ds.apply(tf.data.experimental.assert_cardinality(30)),
    "rebatch": lambda ds: ds.batch(7).rebatch(2),
    "rebatch to sizes": lambda ds: ds.batch(7).rebatch([2, 1]),
    "window": lambda ds: ds.window(3, 2).flat_map(lambda few: few.batch(3)),
}


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("position", [0, 1, 6, 13, 27])
def test_a_stage_resumes(stage, position):
    def build():
        return STAGES[stage](numbers()).shuffle(5, seed=2).repeat(2)

    first, resumed = iter(build()), iter(build())
    list(itertools.islice(first, position))
    resumed.load_state_dict(first.state_dict())
    assert values(resumed) == values(first) != []


@pytest.mark.parametrize("stage", STAGES)
def test_a_shuffle_before_a_stage_follows_the_epoch(stage):
    native = STAGES[stage](numbers()).to_tfrio()
    first, second = values(native), values(native)
    native.set_epoch(0)
    assert first == values(native) != second


@pytest.mark.parametrize("stage", ["scan", "unique", "choose", "assert_cardinality", "rebatch"])
def test_a_stage_pickles(stage):
    assert values(pickle.loads(pickle.dumps(STAGES[stage](numbers()).to_tfrio()))) == values(STAGES[stage](numbers()))


def test_a_scan_that_draws_has_no_state():
    with pytest.raises(tf.errors.FailedPreconditionError, match="cannot be resumed"):
        iter(numbers().scan(0.0, lambda total, _: (total + tf.random.uniform([]), total))).state_dict()


@pytest.mark.parametrize(("count", "message"), [(4, "more than the 4"), (6, "5 elements, not the 6"), (-1, "endless")])
def test_a_wrong_cardinality_fails_after_the_elements_that_fit(count, message, write):
    records = tf.data.TFRecordDataset(write({"id": n} for n in range(5)))
    elements = iter(records.apply(tf.data.experimental.assert_cardinality(count)))
    assert len(list(itertools.islice(elements, 4 + (count != 4)))) == 4 + (count != 4)
    with pytest.raises(tf.errors.FailedPreconditionError, match=message):
        next(elements)


@pytest.mark.parametrize(
    ("sizes", "drop", "expected"),
    [
        ([2, 1], False, [[0, 1], [2], [3, 4], [5], [6]]),
        ([2, 1], True, [[0, 1], [2], [3, 4], [5]]),
        ([4, 0], False, [[0, 1, 2, 3], [], [4, 5, 6]]),
    ],
)
def test_rebatch_goes_round_its_sizes(sizes, drop, expected):
    assert values(Dataset.range(7).batch(5).rebatch(sizes, drop)) == expected


@pytest.mark.parametrize(("shuffles", "expected"), [(True, [0, 0, 0]), (False, [0])])
def test_only_a_shuffled_repeat_outlives_an_empty_pass(shuffles, expected):
    sizes = iter([1, 0, 1, 0, 0, 1])
    source = Dataset.from_generator(lambda: range(next(sizes, 0)), tf.int64, ())
    assert values((source.shuffle(2) if shuffles else source).repeat()) == expected


def test_going_on_after_an_error_is_not_taken_for_the_end():
    elements = iter(Dataset.range(5).map(lambda n: tf.constant([1, 2])[n]))
    with pytest.raises(tf.errors.InvalidArgumentError):
        list(elements)
    with pytest.raises(tf.errors.FailedPreconditionError, match="ignore_errors"):
        next(elements)


@pytest.mark.parametrize("again", [False, True])
def test_random_numbers_follow_their_seed(again):
    one, twin, other = (Dataset.random(seed, again).take(20) for seed in (1, 1, 2))
    first = values(one)
    assert (first == values(twin) != values(other), len(set(first)), first != values(one)) == (True, 20, again)


@dataclasses.dataclass
class Pair:
    label: str
    value: object

    def __tf_flatten__(self):
        return (self.label,), (self.value,)

    @classmethod
    def __tf_unflatten__(cls, metadata, components):
        return cls(*metadata, *components)


def test_a_class_may_be_a_structure():
    (batch,) = Dataset.range(3).map(lambda n: Pair("twice", 2 * n)).batch(3)
    assert (batch.label, batch.value.numpy().tolist()) == ("twice", [0, 2, 4])


def test_a_numpy_iterator_makes_sparse_tensors_dense():
    rows = Dataset.from_tensor_slices(tf.SparseTensor([[0, 1], [1, 0]], [5, 6], [2, 2]))
    assert values(rows.as_numpy_iterator()) == [[0, 5], [6, 0]]


RAGGED = [[1], [2, 3], [4, 5, 6], []]


@pytest.mark.parametrize(
    "batches",
    [
        lambda rows: Dataset.from_tensor_slices(rows).batch(2),
        lambda rows: Dataset.from_tensors(rows).rebatch(2),
        lambda rows: Dataset.from_tensors(rows).flat_map(Dataset.from_tensor_slices).batch(2),
    ],
)
def test_the_rows_of_a_ragged_tensor_batch_to_one(batches):
    assert [batch.to_list() for batch in batches(tf.ragged.constant(RAGGED))] == [RAGGED[:2], RAGGED[2:]]


def test_lists_of_one_length_are_still_batched_as_ragged():
    lists = Dataset.range(2).flat_map(lambda n: Dataset.from_tensors(tf.range(n * 0 + 2)))
    assert [batch.to_list() for batch in lists.ragged_batch(2)] == [[[0, 1], [0, 1]]]


@pytest.mark.parametrize(("cycle", "block"), [(1, 1), (2, 1), (3, 2), (None, None)])
def test_slices_are_interleaved_in_the_core_as_datasets_would_be(cycle, block):
    lists = Dataset.range(9).map(lambda n: tf.range(n * 5 % 4) + 10 * n)
    rows = lists.interleave(Dataset.from_tensor_slices, cycle, block)
    assert "open_dataset" not in rows.explain()
    assert values(rows) == values(lists.interleave(lambda x: Dataset.from_tensor_slices(x).take(9), cycle, block))


def test_a_function_that_maps_and_batches_its_own_slices_runs_in_the_core():
    def each(most):
        return lambda n: Dataset.from_tensor_slices(tf.range(n)).map(lambda x: x * n).batch(most).get_single_element()

    assert "numpy" not in Dataset.range(1, 4).map(each(3)).explain()
    assert values(Dataset.range(1, 4).map(each(3))) == [[0], [0, 2], [0, 3, 6]]
    for counts in Dataset.range(1), Dataset.range(4, 5):
        with pytest.raises(tf.errors.InvalidArgumentError, match="exactly one"):
            list(counts.map(each(3)))


@pytest.mark.parametrize(
    ("reduce", "expected"),
    [
        (lambda key, few: few.batch(key + 1), [[0], [2], [4], [1, 3], [5], [6], [8], [7, 9]]),
        (lambda _, few: few.batch(3, drop_remainder=True), [[0, 2, 4], [1, 3, 5]]),
        (lambda _, few: few.skip(1).batch(3), [[2, 4], [3, 5], [8], [9]]),
        (
            lambda _, few: few.batch(few.reduce(tf.constant(0, tf.int64), lambda n, _: n + 1) - 1),
            [[0, 2], [4], [1, 3], [5], [6], [8], [7], [9]],
        ),
    ],
)
def test_each_window_is_reduced_by_its_own_key_and_elements(reduce, expected):
    assert values(Dataset.range(10).group_by_window(lambda n: n % 2, reduce, 3)) == expected


def test_a_loop_that_fills_a_tensor_array_runs_in_the_core():
    def odd_squares(n):
        found = tf.TensorArray(tf.int64, 0, dynamic_size=True, element_shape=[])
        for number in tf.range(n):
            if number % 2 == 1:
                found = found.write(found.size(), number * number)
        return found.stack()

    dataset = Dataset.range(300).map(odd_squares)
    assert dataset.explain().count("numpy[write_item, join_items]") == 1
    assert values(dataset) == [[number**2 for number in range(1, n, 2)] for n in range(300)]


def test_a_window_knows_its_length():
    halves = Dataset.range(7).group_by_window(lambda n: n % 2, lambda _, few: few.batch(few.cardinality() - 1), 4)
    assert values(halves) == [[0, 2, 4], [6], [1, 3], [5]]


def test_slices_of_unequal_length_are_refused_in_a_function():
    def unequal(n):
        return Dataset.from_tensor_slices((tf.range(n), tf.range(n + 1))).batch(5).get_single_element()

    with pytest.raises(tf.errors.InvalidArgumentError, match="equally long"):
        list(Dataset.range(1, 3).map(unequal))


def test_ignore_errors_covers_what_comes_before_a_generator_stage():
    with pytest.warns(tfrio.errors.SkippedDataWarning):
        assert values(Dataset.range(4).map(lambda n: 6 // (n - 1)).unique().ignore_errors()) == [-6, 6, 3]


def test_a_loop_with_no_turn_may_leave_a_variable_unset_that_is_set_again():
    def twice(n):
        total = tf.constant(0, tf.int64)
        for number in tf.range(n): total += number  # fmt: skip  # noqa: E701
        for number in tf.range(n): total += number  # fmt: skip  # noqa: E701
        return total

    assert values(Dataset.range(4).map(twice)) == [0, 0, 2, 6]


def test_resize_with_pad_takes_an_image_of_unknown_rank():
    images = Dataset.from_generator(lambda: [[[[1.0]]]], tf.float32)
    assert values(images.map(lambda image: tf.image.resize_with_pad(image, 1, 3))) == [[[[0.0], [1.0], [0.0]]]]
