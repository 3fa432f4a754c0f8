"""Random ops and shuffles follow their seeds, and are otherwise fresh each time."""

import numpy as np
import pytest

import tfrio.compat as tf
import tfrio.compat.v1 as tf1

numbers = tf.data.Dataset.range(40)


def values(dataset):
    return np.array(list(dataset.as_numpy_iterator())).ravel().tolist()


def draws():
    in_python = numbers.map(lambda n: tf.random.uniform([]) if n % 2 == 1 else tf.random.normal([]))
    in_branch = numbers.map(lambda n: tf.cond(n > 0, lambda: tf.random.uniform([]), lambda: 0.5))
    eager = [float(tf.random.uniform([], seed=seed)) for seed in (None, None, 5, 5)]
    return (
        eager
        + values(numbers.map(lambda n: tf.random.uniform([])).repeat(2).batch(8))
        + values(in_python)
        + values(in_branch)
    )


def test_the_global_seed_fixes_every_draw():
    tf.random.set_seed(1)
    first = draws()
    assert len(set(first)) == len(first)
    tf.random.set_seed(1)
    assert draws() == first
    tf.random.set_seed(2)
    assert set(draws()) & set(first) == {0.5}


RANDOM_STAGES = [
    lambda: numbers.shuffle(40),
    lambda: numbers.map(lambda n: tf.random.uniform([])),
    lambda: numbers.map(lambda n: tf.random.uniform([])).batch(8).repeat(2),
    lambda: numbers.filter(lambda n: tf.random.uniform([]) < 0.5),
    lambda: numbers.flat_map(lambda n: tf.data.Dataset.from_tensors(n).repeat(tf.random.uniform([], 0, 3, tf.int64))),
    lambda: numbers.take(2).interleave(lambda n: numbers.shuffle(40)),
    lambda: numbers.group_by_window(lambda n: n % 2, lambda key, window: window.shuffle(20), 20),
    lambda: tf.data.Dataset.sample_from_datasets([numbers, numbers]),
    lambda: tf.data.Dataset.from_generator(lambda: [tf.random.normal([])], tf.float32),
]


@pytest.mark.parametrize("build", RANDOM_STAGES)
@pytest.mark.parametrize("seed", [None, 1])
def test_each_pass_differs_and_the_seed_replays_them(build, seed):
    def passes():
        tf.random.set_seed(seed)
        dataset = build()
        return values(dataset), values(dataset)

    first = passes()
    assert first[0] != first[1]
    assert (passes() == first) == (seed is not None)


def test_a_seeded_shuffle_replays_its_series_of_orders():
    first, second = numbers.shuffle(40, seed=3), numbers.shuffle(40, seed=3)
    series = [values(first.take(40)) for _ in range(2)]
    assert series[0] != series[1]
    assert [values(second), values(second)] == series


def test_a_fixed_order_can_be_split():
    shuffled = numbers.shuffle(40, reshuffle_each_iteration=False)
    assert values(shuffled) != list(range(40))
    assert values(shuffled.take(10)) + values(shuffled.skip(10)) == values(shuffled)


def test_a_cache_keeps_its_draws():
    cached = numbers.map(lambda n: tf.random.uniform([])).cache()
    assert values(cached) == values(cached.batch(4))


def test_stateless_ops_depend_only_on_their_seed():
    first, second = tf.unstack(tf.random.split([1, 2]))
    draw = [tf.random.stateless_normal([3], seed).numpy().tolist() for seed in (first, first, second)]
    assert draw[0] == draw[1] != draw[2]


def test_multinomial_takes_its_seed_before_its_dtype():
    def draw(*args, **kwargs):
        tf.random.set_seed(None)
        return tf1.multinomial(tf.zeros([1, 9]), 20, *args, **kwargs).numpy().tolist()

    assert draw(3) == draw(seed=3, output_dtype=tf.int32) != draw(4)


def test_images_resized_in_the_core_are_flipped_half_the_time(write):
    path = write({"image": bytes([0, 255])} for _ in range(200))

    def read(record):
        raw = tf.io.parse_single_example(record, {"image": tf.io.FixedLenFeature([], tf.string)})["image"]
        image = tf.image.resize(tf.reshape(tf.io.decode_raw(raw, tf.uint8), [1, 2, 1]), [1, 2])
        return tf.image.random_flip_left_right(image) / 255

    tf.random.set_seed(0)
    dataset = tf.data.TFRecordDataset(path).map(read).batch(200)
    assert "numpy[" not in str(dataset.explain())
    assert 70 < sum(values(dataset)[::2]) < 130
    assert values(dataset) != values(dataset)


@pytest.mark.parametrize("declared", [True, False])
def test_a_graph_draws_anew_in_each_run(declared):
    if declared:
        tf1.disable_v2_behavior()
    zero = tf1.data.make_one_shot_iterator(numbers.map(lambda n: 0.0)).get_next()
    noise = zero + tf1.random_uniform([], seed=1)
    session = tf1.Session()
    first, again = session.run([noise, noise])
    assert first == again != session.run(noise)
    assert tf1.Session().run(noise) == first


def test_beta_has_its_mean_and_variance():
    draws = tf.compat.v1.distributions.Beta([2.0, 0.2], 3.0).sample(20_000, seed=0).numpy()
    assert (draws.shape, draws.dtype) == ((20_000, 2), np.float32)
    np.testing.assert_allclose([draws.mean(0), draws.var(0)], [[0.4, 0.0625], [0.04, 0.01395]], rtol=0.06)
    assert tf.compat.v1.distributions.Beta(1.0, 1.0).sample().shape == ()


Dataset = tf.data.Dataset


def draw(*_):
    return tf.random.uniform([], 0, 2**60, tf.int64)


def twice(dataset):
    return dataset.concatenate(dataset)


def read_twice(_):
    batches = Dataset.from_tensor_slices(tf.range(3)).map(draw).batch(3)
    return tf.stack([batches.get_single_element(), batches.get_single_element()])


NESTED_DRAWS = [
    lambda: Dataset.range(6).map(lambda _: tf.py_function(draw, [], tf.int64)),
    lambda: Dataset.range(3).flat_map(lambda _: Dataset.range(2).map(draw).unique()),
    lambda: Dataset.range(3).flat_map(lambda _: Dataset.range(2).map(draw).cache()),
    lambda: twice(Dataset.range(3).map(draw).unique()),
    lambda: Dataset.choose_from_datasets([Dataset.range(3).map(draw)] * 2, Dataset.range(2).repeat(3)),
    lambda: Dataset.range(6).map(lambda _: Dataset.range(1).map(draw).get_single_element()),
    lambda: Dataset.range(4).map(read_twice),
]


@pytest.mark.parametrize("build", NESTED_DRAWS)
def test_nested_draws_differ_follow_the_seed_and_resume(build):
    def seeded(seed):
        tf.random.set_seed(seed)
        return build()

    found = values(seeded(1))
    assert len(set(found + values(seeded(2)))) == 2 * len(found)
    first, resumed = seeded(1).as_numpy_iterator(), seeded(1).as_numpy_iterator()
    head = [next(first) for _ in range(3)]
    resumed.load_state_dict(first.state_dict())
    assert np.ravel([*head, *resumed]).tolist() == found
