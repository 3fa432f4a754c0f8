"""Random chains of stages give TensorFlow's elements, in TensorFlow's order."""

import functools
import random

import numpy as np
import pytest
import tensorflow as tf
from elements import plain, stored

import tfrio

SPEC = {
    "n": tf.io.FixedLenFeature([], tf.int64),
    "ids": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
    "words": tf.io.FixedLenSequenceFeature([2], tf.string, allow_missing=True),
}
STRUCTURED = {
    "sparse": tf.io.VarLenFeature(tf.string),
    "ragged": tf.io.RaggedFeature(tf.int64, "ids", [tf.io.RaggedFeature.RowLengths("parts")], tf.int64),
}


class TensorFlow:
    Dataset, TFRecordDataset = tf.data.Dataset, tf.data.TFRecordDataset

    def parse(self, dataset, spec):
        return dataset.map(lambda record: tf.io.parse_single_example(record, spec))

    def length(self, element):
        return tf.shape(element["ids"])[0]


class Tfrio:
    Dataset, length = tfrio.Dataset, "ids"

    def __init__(self, threads):
        self.TFRecordDataset = functools.partial(tfrio.TFRecordDataset, threads=threads)

    def parse(self, dataset, spec):
        return dataset.parse(spec)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    rng, folder = random.Random(0), tmp_path_factory.mktemp("files")
    for number, count in enumerate([7, 0, 12, 1, 30]):
        lengths = [rng.randint(0, 9) for _ in range(count)]
        rows = [
            {"n": 100 * number + at, "ids": np.arange(size), "parts": [size // 2, size - size // 2]}
            | {"words": ["a", "bc"] * (at % 3), "sparse": ["s"] * (size % 3)}
            for at, size in enumerate(lengths)
        ]
        stored(folder / str(number), rows)
    return sorted(map(str, folder.iterdir()))


def source(rng, api, files):
    chosen, width, block = rng.choices(files, k=rng.randint(2, 6)), rng.randint(1, 4), rng.randint(1, 3)
    if rng.random() < 0.6:
        return api.TFRecordDataset(chosen, num_parallel_reads=width)
    return api.Dataset.from_tensor_slices(chosen).interleave(lambda name: api.TFRecordDataset(name), width, block)


def select(rng, dataset):
    for _ in range(rng.randint(0, 2)):
        count = rng.randint(1, 4)
        stages = [
            ("take", 9 * count),
            ("skip", count),
            ("shard", count, rng.randrange(count)),
            ("repeat", count % 2 + 1),
            ("concatenate", dataset.skip(count)),
            ("prefetch", count),
            ("shuffle", 1),
        ]
        name, *arguments = rng.choice(stages)
        dataset = getattr(dataset, name)(*arguments)
    return dataset


def compute(rng, dataset):
    return rng.choice(
        [
            lambda: dataset,
            lambda: dataset,
            lambda: dataset.map(lambda element: element | {"n": element["n"] * 2}, num_parallel_calls=3),
            lambda: dataset.filter(lambda element: element["n"] % 3 > 0),
        ]
    )()


def pad(rng, api, dataset):
    size, drop, to_boundary = rng.randint(1, 6), rng.random() < 0.3, rng.random() < 0.4
    values = rng.choice([None, {"n": np.int64(0), "ids": np.int64(-1), "words": "?"}])
    shapes = {"n": [], "ids": [rng.choice([None, 11])], "words": [None, 2]}
    return rng.choice(
        [
            lambda: dataset.padded_batch(size, None, values, drop),
            lambda: dataset.padded_batch(size, shapes, values, drop),
            lambda: dataset.bucket_by_sequence_length(
                api.length, [4, 7, 12], [size, 3, 2, 1], shapes, values, to_boundary, drop_remainder=drop
            ),
        ]
    )()


def chain(seed, api, files):
    rng = random.Random(seed)
    dataset = select(rng, source(rng, api, files))
    ending = rng.choice(["pad", "pad", "batch", "ragged", "records"])
    if ending == "pad":
        dataset = pad(rng, api, compute(rng, select(rng, api.parse(dataset, SPEC))))
    elif ending == "batch":
        dataset = compute(rng, select(rng, api.parse(dataset, STRUCTURED | {"n": SPEC["n"]}))).batch(rng.randint(1, 6))
    elif ending == "ragged":
        spec = {"n": SPEC["n"], "ids": SPEC["ids"], "sparse": STRUCTURED["sparse"]}
        dataset = compute(rng, api.parse(dataset, spec)).ragged_batch(rng.randint(1, 6))
    else:
        dataset = dataset.batch(rng.randint(1, 6), rng.random() < 0.5)
    dataset = select(rng, dataset)
    return rng.choice(
        [
            lambda: dataset,
            lambda: dataset.cache().repeat(2),
            lambda: dataset.unbatch(),
            lambda: dataset.enumerate(3),
            lambda: api.Dataset.zip({"own": dataset, "other": source(rng, api, files)}),
        ]
    )()


@pytest.mark.parametrize("seed", range(80))
def test_random_chains(files, seed):
    expected = plain(list(chain(seed, TensorFlow(), files)))
    for threads in (1, 2, 8):
        assert plain(list(chain(seed, Tfrio(threads), files))) == expected


@pytest.mark.parametrize("seed", range(30))
def test_cardinality(seed):
    def build(api):
        rng = random.Random(seed)
        dataset = api.Dataset.range(rng.randint(0, 20))
        dataset = rng.choice([dataset, dataset.repeat(), dataset.filter(lambda n: n > 2)])
        return select(rng, select(rng, dataset).batch(3, rng.random() < 0.5))

    assert build(tfrio).cardinality() == build(tf.data).cardinality()
