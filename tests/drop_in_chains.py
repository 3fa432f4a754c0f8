"""As `chains`, for the drop-in, whose functions a release may run in other places than the next one does."""

import json
import random
import sys
import tempfile
from pathlib import Path

import chains
import numpy as np

import tfrio.compat as tf

SPEC = {"id": tf.io.FixedLenFeature([], tf.int64), "tokens": tf.io.VarLenFeature(tf.int64)}
Dataset = tf.data.Dataset


def parse(record):
    example = tf.io.parse_single_example(record, SPEC)
    return {"id": example["id"], "tokens": tf.sparse.to_dense(example["tokens"])}


def parse_id(record):
    return tf.io.parse_single_example(record, {"id": SPEC["id"]})


def files(at):
    return Dataset.from_tensor_slices(sorted(map(str, (at / "small").iterdir())))


def inside(stages):
    return lambda at: files(at).interleave(lambda name: stages(tf.data.TFRecordDataset(name), name), 2)


def changed(function):
    return lambda ds: ds.map(lambda row: row | {"id": function(row["id"])}, num_parallel_calls=2)


def length(row):
    return tf.shape(row["tokens"])[0]


def only_ids(row):
    return {"id": row["id"]}


def in_python(ids):
    return tf.ensure_shape(tf.numpy_function(np.negative, [ids], tf.int64), ids.shape)


SOURCES = {
    "files": ("records", chains.drop_in),
    "listed": ("records", lambda at: tf.data.TFRecordDataset(files(at), num_parallel_reads=2)),
    "interleaved": ("records", inside(lambda ds, _: ds)),
    "inner maps": ("values", inside(lambda ds, name: ds.map(parse_id).map(lambda row: row | {"n": tf.size(name)}))),
    "inner shuffles": ("values", inside(lambda ds, _: ds.map(parse_id).shuffle(3, seed=2))),
    "inner filters": ("values", inside(lambda ds, _: ds.map(parse_id).filter(lambda row: row["id"] % 4 > 0))),
    "inner batches": ("batches", inside(lambda ds, _: ds.map(parse_id).batch(2))),
    "inner padding": ("padded", inside(lambda ds, _: ds.map(parse).padded_batch(2))),
    "arrays": ("values", lambda _: Dataset.from_tensor_slices({"id": np.arange(50)})),
    "ranges": ("lists", lambda _: Dataset.range(40).map(lambda n: {"id": n, "tokens": tf.range(n % 6)})),
}
STEPS = {
    "shuffle": (None, None, lambda ds: ds.shuffle(5, seed=3)),
    "repeat": (None, None, lambda ds: ds.repeat(2)),
    "take": (None, None, lambda ds: ds.take(37)),
    "skip": (None, None, lambda ds: ds.skip(2)),
    "shard": (None, None, lambda ds: ds.shard(2, 1)),
    "cache": (None, None, lambda ds: ds.cache()),
    "prefetch": (None, None, lambda ds: ds.prefetch(2)),
    "ignore_errors": (None, None, lambda ds: ds.ignore_errors()),
    "concatenate": (None, None, lambda ds: ds.take(3).concatenate(ds)),
    "sample": (None, None, lambda ds: Dataset.sample_from_datasets([ds, ds.skip(9)], [2.0, 1.0], seed=5)),
    "parse": ("records", "values", lambda ds: ds.map(parse_id)),
    "parse lists": ("records", "lists", lambda ds: ds.map(parse)),
    "parse batches": (
        "records",
        "batches",
        lambda ds: ds.batch(3).map(lambda r: tf.io.parse_example(r, {"id": SPEC["id"]})),
    ),
    "pad": ("lists", "padded", lambda ds: ds.padded_batch(3)),
    "pad to a size": ("lists", "padded", lambda ds: ds.padded_batch(3, {"id": [], "tokens": [7]}, drop_remainder=True)),
    "reverse lists": ("lists", None, lambda ds: ds.map(lambda row: row | {"tokens": row["tokens"][::-1]})),
    "filter lists": ("lists", None, lambda ds: ds.filter(lambda row: length(row) > 0)),
    "buckets": ("lists", "padded", lambda ds: ds.bucket_by_sequence_length(length, [2, 5], [4, 3, 2])),
    "windows of lists": (
        "lists",
        "padded",
        lambda ds: ds.group_by_window(lambda row: row["id"] % 3, lambda _, few: few.padded_batch(3), 3),
    ),
    "tokens": (
        "lists",
        "values",
        lambda ds: ds.flat_map(lambda row: Dataset.from_tensor_slices({"id": row["tokens"]})),
    ),
    "drop lists": ("padded", "batches", lambda ds: ds.map(only_ids)),
    "add": ("values", None, changed(lambda ids: ids + 1)),
    "python": ("values", None, changed(in_python)),
    "draw": ("values", None, changed(lambda ids: ids + tf.random.uniform([], 0, 1, tf.int64))),
    "filter": ("values", None, lambda ds: ds.filter(lambda row: row["id"] % 3 > 0)),
    "enumerate": ("values", None, lambda ds: ds.enumerate().map(lambda number, row: row | {"number": number})),
    "zip": ("values", None, lambda ds: Dataset.zip(ds, Dataset.range(99)).map(lambda row, n: row | {"partner": n})),
    "batch": ("values", "batches", lambda ds: ds.batch(3)),
    "python buckets": (
        "values",
        "batches",
        lambda ds: ds.bucket_by_sequence_length(lambda row: row["id"] % 3, [1], [2, 3]),
    ),
    "windows": (
        "values",
        "batches",
        lambda ds: ds.group_by_window(lambda row: row["id"] % 3, lambda _, few: few.batch(2), 3),
    ),
    "add to batches": ("batches", None, changed(lambda ids: ids + 1)),
    "filter batches": ("batches", None, lambda ds: ds.filter(lambda row: row["id"][0] % 3 > 0)),
    "unbatch": ("batches", "values", lambda ds: ds.unbatch()),
    "interleaved slices": ("batches", "values", lambda ds: ds.interleave(Dataset.from_tensor_slices, 2, 2)),
    "slices": ("batches", "values", lambda ds: ds.flat_map(Dataset.from_tensor_slices)),
}


def build(words, folder):
    dataset = SOURCES[words[0]][1](folder)
    for word in words[1:]:
        dataset = STEPS[word][2](dataset)
    return dataset.to_tfrio()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = chains.write_files(Path(name))
        for seed in range(int(sys.argv[1])):
            words = chains.random_words(seed, SOURCES, STEPS)
            state, rest = chains.stopped(build(words, folder), random.Random(seed).randint(1, 9))
            print(json.dumps({"words": words, "state": state, "rest": rest}, separators=(",", ":")))
