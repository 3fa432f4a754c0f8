"""Python inside map functions, and TF1's sessions."""

import collections

import numpy as np
import pytest

import tfrio.compat as tf
import tfrio.compat.v1 as tf1

numbers = tf.data.Dataset.range(5)


def values(dataset):
    return [np.asarray(element).tolist() for element in dataset.as_numpy_iterator()]


def test_a_function_is_traced_once_when_it_is_mapped():
    calls, dataset = [], numbers
    for step in (1, 10):
        dataset = dataset.map(lambda n: calls.append(n) or n + step)  # noqa: B023
    assert (values(dataset), len(calls)) == ([11, 12, 13, 14, 15], 2)


def branches(n):
    if n == 0:
        return tf.zeros([2, 1])
    return tf.ones([2, 2]) if n == 1 else tf.ones([2, 1])


def test_a_python_branch_gives_a_shape_that_fits_every_path():
    dataset = numbers.take(3).map(branches)
    assert dataset.element_spec == tf.TensorSpec([2, None], tf.float32)
    assert values(dataset) == [[[0], [0]], [[1, 1], [1, 1]], [[1], [1]]]


def test_a_size_that_happens_to_fit_does_not_change_the_dtype_of_a_tf1_resize():
    def doubled(n):
        image = tf1.image.resize_images(tf.fill([n + 1, 1, 1], np.uint8(200)), [2, 1])
        return tf.reduce_max(image * 2) if n >= 0 else 0.0

    assert values(numbers.map(doubled)) == [400] * 5


def test_numpy_in_a_traced_function_is_an_error_as_in_tensorflow():
    with pytest.raises(AttributeError, match="py_function"):
        numbers.map(lambda n: n.numpy())


@pytest.mark.parametrize("stage", [lambda d: d, lambda d: d.batch(2), lambda d: d.shuffle(2).padded_batch(2)])
def test_an_assertion_runs_though_nothing_uses_it(stage):
    def checked(n):
        tf.debugging.assert_less(n, np.int64(3), message="too big")
        return tf.range(n % 1)

    assert len(values(stage(numbers.take(3).map(checked)))) > 1
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"too big.*x = 3"):
        values(stage(numbers.take(4).map(checked)))


def test_a_python_function_sees_elements_in_the_order_written():
    seen = []
    dataset = numbers.map(lambda n: tf.numpy_function(lambda x: seen.append(x) or x, [n], tf.int64))
    assert (values(dataset.skip(3)), seen) == ([3, 4], [0, 1, 2, 3, 4])


def test_print(capsys):
    values(numbers.take(2).map(lambda n: (tf.print("n:", {"n": n}, tf.range(9)), n)[1]))
    assert capsys.readouterr().err == "n: {'n': 0} [0 1 2 ... 6 7 8]\nn: {'n': 1} [0 1 2 ... 6 7 8]\n"


def test_named_tuples_and_the_order_of_keys_are_kept():
    Pair = collections.namedtuple("Pair", "left right")
    (element,) = numbers.take(1).map(lambda n: Pair({"z": n, "a": n + 1}, n)).map(lambda pair: pair).batch(1)
    assert (type(element), list(element.left)) == (Pair, ["z", "a"])


def test_a_one_shot_iterator_also_works_without_a_session():
    iterator = tf.compat.v1.data.make_one_shot_iterator(numbers.map(lambda n: (n, -n)))
    (a, _), (b, minus_b) = iterator.get_next(), iterator.get_next()
    assert ((b + minus_b).numpy(), int(b), int(a)) == (0, 1, 0)


def test_a_file_is_written_even_if_no_session_follows_tf1_code(tmp_path):
    tf1.placeholder(tf.int32)
    tf.io.write_file(str(tmp_path / "new" / "file"), "text")
    assert (tmp_path / "new" / "file").read_text() == "text"


def test_an_eager_tensor_array_changes_in_place():
    array = tf.TensorArray(tf.int32, 2)
    array.write(1, 5)
    assert array.stack().numpy().tolist() == [0, 5]


def test_session_errors():
    tf1.disable_eager_execution()
    x, iterator, session = (
        tf1.placeholder(tf.int32, [2], name="x"),
        numbers.make_initializable_iterator(),
        tf1.Session(),
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="feed a value for the placeholder 'x'"):
        session.run(x + 1)
    with pytest.raises(ValueError, match=r"Cannot feed a value of shape \(3,\)"):
        session.run(x, {x: [1, 2, 3]})
    with pytest.raises(tf.errors.FailedPreconditionError, match="not been initialized"):
        session.run(iterator.get_next())
    with pytest.raises(TypeError, match=r"Session\.run"):
        bool(x[0] > 0)
    session.close()
    with pytest.raises(RuntimeError, match="closed"):
        session.run(x)


def test_a_monitored_session_ends_with_its_input():
    element, seen = numbers.make_one_shot_iterator().get_next(), []
    with tf1.train.MonitoredTrainingSession() as session:
        while not session.should_stop():
            seen.append(session.run(element))
    assert seen == [0, 1, 2, 3, 4]


def test_readers_that_share_a_queue_read_each_record_once(write):
    queue = tf1.train.string_input_producer([write([{"n": n}], f"{n}") for n in range(4)], num_epochs=1)
    spec = {"n": tf.io.FixedLenFeature([], tf.int64)}
    examples = [tf1.parse_single_example(tf1.TFRecordReader().read(queue)[1], spec) for _ in range(3)]
    batch = tf1.train.shuffle_batch_join(examples, 9, 10, 2, allow_smaller_final_batch=True)
    assert sorted(tf1.Session().run(batch)["n"]) == [0, 1, 2, 3]


def test_queues_check_their_arguments():
    (n,) = tf1.train.slice_input_producer([[1, 2, 3, 4]], shuffle=False)
    assert tf1.Session().run(tf1.train.maybe_batch([n], tf.equal(n % 2, 0), 3)).tolist() == [2, 4, 2]
    with pytest.raises(ValueError, match="shapes must be fully defined"):
        tf1.train.batch([tf.range(n)], 2)
    with pytest.raises(ValueError, match="min_after_dequeue"):
        tf1.train.shuffle_batch([n], 2, capacity=5, min_after_dequeue=5)
    with pytest.raises(ValueError, match="non-null"):
        tf1.train.string_input_producer([])


def test_a_function_with_a_branch_keeps_its_outer_variables():
    dataset = numbers
    for factor in (2, 3):
        dataset = dataset.map(lambda n: n * factor if n > 1 else n)  # noqa: B023
    assert values(dataset) == [0, 1, 12, 18, 24]


def test_an_iterator_is_told_which_parts_are_sparse():
    with tf1.Graph().as_default(), tf1.Session() as session:
        dataset = numbers.map(lambda n: {"dense": n, "sparse": tf.sparse.from_dense([0, n + 7])})
        structure = dataset.output_types, dataset.output_shapes
        reusable = tf1.data.Iterator.from_structure(*structure, output_classes=dataset.output_classes)
        session.run(reusable.make_initializer(dataset))
        chosen = tf1.data.Iterator.from_string_handle(reusable.string_handle(), *structure, dataset.output_classes)
        element = session.run(chosen.get_next())
    assert (element["dense"], element["sparse"].values.tolist()) == (0, [7])


def test_a_read_names_its_parts(write):
    path = write([{"n": 1}])
    with tf1.Graph().as_default(), tf1.Session() as session:
        read = session.run(tf1.TFRecordReader().read(tf1.train.string_input_producer([path])))
    assert (read.key, read.value) == (f"{path}:0".encode(), next(tf1.python_io.tf_record_iterator(path)))


def test_sparse_values_must_match_their_indices():
    with pytest.raises(tf.errors.InvalidArgumentError, match="2 indices"):
        tf1.sparse_to_dense([0, 1], [3], [5])


def test_a_scalar_prints_as_a_plain_number():
    assert repr(tf.constant(0.5)) == "<tf.Tensor: shape=(), dtype=float32, numpy=0.5>"


def test_write_file_at_the_root_of_a_url_makes_no_local_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tf.io.write_file("memory://written", "text")
    assert tf.io.read_file("memory://written").numpy() == b"text" and not list(tmp_path.iterdir())
    tf.io.gfile.remove("memory://written")


def test_a_cast_to_float16_rounds_by_way_of_float32_as_in_tensorflow():
    assert tf.cast(np.float64(1 + 2**-11 + 2**-30), tf.float16).numpy() == 1


def test_a_function_with_if_is_not_eager_but_its_py_function_is():
    def ask(x):
        if x > 0:
            x += 1
        return tf.executing_eagerly(), tf.py_function(tf.executing_eagerly, [], tf.bool)

    assert values(numbers.take(2).map(ask)) == [[False, True]] * 2


def test_a_tensor_array_knows_the_shape_of_a_write_that_did_not_happen():
    def rows(x):
        array = tf.TensorArray(tf.int64, 1, dynamic_size=True)
        if x > 0:
            array = array.write(0, [x, x])
        return array.stack()

    assert values(numbers.take(2).map(rows)) == [[[0, 0]], [[1, 1]]]


def test_sizes_as_real_programs_give_them():
    padded = numbers.skip(2).take(1).map(lambda x: tf.zeros([1, tf.cast(x, tf.float32), tf.cast(x, tf.int32)]))
    assert values(padded) == [[[[0, 0], [0, 0]]]]
    shape = tf.TensorShape([None, 4])
    assert [size.value for size in shape.dims] == [None, 4] and tf.TensorShape(shape.dims) == shape
