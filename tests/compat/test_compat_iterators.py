"""An iterator advances each time that a traced function which reads it is run."""

import pytest

import tfrio
import tfrio.compat as tf
import tfrio.compat.v1 as tf1

Dataset = tf.data.Dataset
numbers = Dataset.range(4)


def values(dataset):
    return [element.tolist() for element in dataset.as_numpy_iterator()]


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda it: numbers.map(lambda _: it.get_next()), [10, 11, 12, 13]),
        (lambda it: numbers.map(lambda _: next(it)).batch(2), [[10, 11], [12, 13]]),
        (lambda it: numbers.map(lambda _: next(it)).skip(2), [12, 13]),
        (lambda it: numbers.map(lambda _: (next(it), next(it))[1]), [11, 13, 15, 17]),
        (lambda it: numbers.map(lambda _: it.get_next_as_optional().get_value()), [10, 11, 12, 13]),
        (lambda it: Dataset.range(9).map(lambda _: it.get_next_as_optional().has_value()).skip(7), [True, False]),
        (lambda it: numbers.map(tf.function(lambda _: next(it))), [10, 11, 12, 13]),
        (lambda it: numbers.map(lambda n: tf.cond(n > 1, it.get_next, lambda: n)), [0, 1, 10, 11]),
        (lambda it: numbers.map(lambda n: next(it) if n > 1 else n), [0, 1, 10, 11]),
        (lambda it: numbers.filter(lambda _: next(it) % 2 == 1), [1, 3]),
    ],
)
def test_an_iterator_advances_for_each_element(build, expected):
    assert values(build(iter(Dataset.range(10, 18)))) == expected


@pytest.mark.parametrize("read", [lambda it, n: next(it), lambda it, n: next(it) if n >= 0 else n])
def test_an_iterator_that_ends_first_is_an_error(read):
    partners = iter(Dataset.range(2))
    with pytest.raises(tf.errors.OutOfRangeError, match="no further element"):
        values(numbers.map(lambda n: read(partners, n)))


def test_what_would_lose_its_place_is_refused():
    partners, as_numpy = iter(numbers), numbers.as_numpy_iterator()
    with pytest.raises(TypeError, match="numpy iterator"):
        numbers.map(lambda _: next(as_numpy))
    with pytest.raises(tf.errors.FailedPreconditionError, match="reads another iterator"):
        iter(numbers.map(lambda _: next(partners))).state_dict()
    with pytest.raises(tf.errors.UnimplementedError, match="cannot read an iterator"):
        numbers.group_by_window(lambda _: next(partners), lambda _, window: window, 2)


@pytest.mark.parametrize(
    "reader",
    [
        lambda: Dataset.range(10, 20).make_one_shot_iterator().get_next,
        lambda: tf1.train.input_producer(tf.range(10, 20), shuffle=False).dequeue,
    ],
)
def test_a_tf1_iterator_is_shared_by_a_function_and_its_session(reader):
    with tf1.Graph().as_default():
        read = reader()
        mapped = numbers.map(lambda _: read()).batch(4).make_one_shot_iterator().get_next()
        for session in (tf1.Session(), tf1.Session()):
            assert session.run(read()) == 10
            assert session.run(mapped).tolist() == [11, 12, 13, 14]


def test_a_tf1_iterator_is_refused_in_python_that_runs_for_each_element():
    with tf1.Graph().as_default():
        partners = numbers.make_one_shot_iterator()
        element = numbers.map(lambda _: tf.py_function(partners.get_next, [], tf.int64))
        element = element.make_one_shot_iterator().get_next()
        with pytest.raises(tf.errors.UnimplementedError, match="py_function"):
            tf1.Session().run(element)


@pytest.mark.parametrize("seed", [None, 1])
def test_two_tf1_iterators_agree_only_under_a_seed(seed):
    with tf1.Graph().as_default(), tf1.Session() as session:
        dataset = Dataset.range(50).shuffle(50, seed).batch(50)
        both = [dataset.make_initializable_iterator() for _ in range(2)]
        session.run([iterator.initializer for iterator in both])
        first, second = (session.run(iterator.get_next()).tolist() for iterator in both)
    assert (first == second) == (seed is not None)


def test_the_record_iterator_follows_a_growing_file(tmp_path):
    with tf.io.TFRecordWriter(path := str(tmp_path / "events")) as writer:
        writer.flush()
        records = tf.compat.v1.io.tf_record_iterator(path)
        for added in ([], [b"a", b"b"], [], [b"c"]):
            for record in added:
                writer.write(record)
            writer.flush()
            assert list(records) == added


def test_the_specs_of_tfrio_are_taken():
    spec = {"id": tfrio.FixedLenFeature([], tfrio.int64), "all": tfrio.VarLenFeature(tfrio.int64)}
    parsed = tf.io.parse_single_example(tfrio.serialize_example({"id": 7, "all": [1, 2]}), spec)
    assert (int(parsed["id"]), parsed["all"].values.numpy().tolist()) == (7, [1, 2])
