"""Datasets named by a list of words, over files that are always the same. Only public names are used, so a released
version can run this too: `python chains.py FOLDER COUNT > states.jsonl` saves the states of that many random ones.
"""

import hashlib
import itertools
import json
import random
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
from damage import ID, framed, hit, put, shards

import tfrio
import tfrio.compat as tf
from tfrio import Dataset, TFRecordDataset

LISTS = ID | {"tokens": tfrio.VarLenFeature(tfrio.int64)}
LONGEST = 40


def write_files(folder):
    for name, size in (("small", 3), ("large", 900)):
        rows = [{"id": n, "tokens": np.arange(n * 5 % 7), "blob": bytes(size)} for n in range(60)]
        records = list(map(tfrio.serialize_example, rows))
        shards(folder / name, records, [17, 0, 23, 1, 19])
    # A state knows a file by its bytes, and versions of zlib compress differently.
    shutil.copytree(Path(__file__).parent / "data/gzip", folder / "gzip", dirs_exist_ok=True)
    put(folder / "damaged/a", hit(records[:30], 4))
    put(folder / "damaged/b", framed([*records[30:44], b"\xff no Example", *records[44:]]))
    return folder


def has_odd_length(record):
    return len(record) % 3 > 0


def is_kept(element):
    return np.sum(element["id"]) % 3 > 0


def number_of(element):
    return int(np.sum(element["id"])) % 3


def only_ids(element):
    return {"id": element["id"]}


def shuffled_file(name):
    return TFRecordDataset(name).shuffle(3)


def parsed_file(name):
    return TFRecordDataset(name).parse(ID).shuffle(3, seed=2)


def cropped_file(name):
    crops = tfrio.RawFeature(tfrio.uint8, (1, 3, 1), size=(1, 2), crop="random", value_key="blob")
    return TFRecordDataset(name).shuffle(9).parse(ID | {"crop": crops}).shuffle(4)


def mapped_file(name):
    return TFRecordDataset(name).parse(ID).map(dict).filter(is_kept)


def names(folder):
    return Dataset.list_files(folder / "small/*", seed=4)


def traced(record):
    example = tf.io.parse_single_example(record, {"id": tf.io.FixedLenFeature([], tf.int64)})
    return {"id": example["id"] * 2, "scores": tf.nn.softmax(tf.cast(tf.stack([example["id"] % 3, 1]), tf.float32))}


def drop_in(folder):
    return tf.data.TFRecordDataset(sorted(map(str, (folder / "small").iterdir())))


# Each word has a sort of element that it takes, one that it gives, and a function. `None` is any sort, or the same.
SOURCES = {
    "small": ("records", lambda at: TFRecordDataset(at / "small")),
    "large": ("records", lambda at: TFRecordDataset(at / "large", num_parallel_reads=2)),
    "gzip": ("records", lambda at: TFRecordDataset(at / "gzip", num_parallel_reads=2)),
    "damaged": ("records", lambda at: TFRecordDataset(at / "damaged", on_error="skip")),
    "global small": ("records", lambda at: TFRecordDataset(at / "small").global_shuffle(1)),
    "global large": ("records", lambda at: TFRecordDataset(at / "large").global_shuffle(1)),
    "global blocks": ("records", lambda at: TFRecordDataset(at / "small").global_shuffle(1, 4)),
    "listed": ("records", lambda at: TFRecordDataset(names(at), num_parallel_reads=3)),
    "inner shuffles": ("records", lambda at: names(at).interleave(shuffled_file, 2, 2).distribute(0, 1)),
    "inner parses": ("values", lambda at: names(at).interleave(parsed_file, 3)),
    "inner maps": ("values", lambda at: names(at).flat_map(mapped_file)),
    "arrays": ("values", lambda _: Dataset.from_tensor_slices({"id": np.arange(50)})),
    "drop-in": ("values", lambda at: drop_in(at).map(traced).shuffle(4, seed=1).to_tfrio()),
    "drop-in batches": (
        "batches",
        lambda at: drop_in(at).map(traced).filter(lambda e: e["id"] != 8).batch(2).to_tfrio(),
    ),
}
#: Two passes over these differ, so no random pipeline has them.
UNSEEDED = {"inner crops": ("values", lambda at: names(at).interleave(cropped_file, 2))}
STEPS = {
    "shuffle": (None, None, lambda ds: ds.shuffle(5, seed=3)),
    "repeat": (None, None, lambda ds: ds.repeat(2)),
    "take": (None, None, lambda ds: ds.take(37)),
    "skip": (None, None, lambda ds: ds.skip(2)),
    "shard": (None, None, lambda ds: ds.shard(2, 1)),
    "distribute": (None, None, lambda ds: ds.distribute(1, 2, "uneven")),
    "cache": (None, None, lambda ds: ds.cache()),
    "prefetch": (None, None, lambda ds: ds.prefetch(2)),
    "ignore_errors": (None, None, lambda ds: ds.ignore_errors()),
    "concatenate": (None, None, lambda ds: ds.take(7).concatenate(ds)),
    "sample": (None, None, lambda ds: Dataset.sample_from_datasets([ds, ds.skip(9)], [2, 1], seed=5)),
    "map records": ("records", None, lambda ds: ds.map(bytes)),
    "filter records": ("records", None, lambda ds: ds.filter(has_odd_length)),
    "batch records": ("records", "record batches", lambda ds: ds.batch(3)),
    "parse": ("records", "values", lambda ds: ds.parse(ID)),
    "parse lists": ("records", "lists", lambda ds: ds.parse(LISTS)),
    "parse batches": ("record batches", "batches", lambda ds: ds.parse(ID)),
    "pad": ("lists", "batches", lambda ds: ds.padded_batch(3, with_lengths=True)),
    "buckets": ("lists", "batches", lambda ds: ds.bucket_by_sequence_length("tokens", [2, 5], [4, 3, 2])),
    "drop lists": ("lists", "values", lambda ds: ds.map(only_ids)),
    "cast": ("values", None, lambda ds: ds.cast({"id": tfrio.int32})),
    "map": ("values", None, lambda ds: ds.map(dict)),
    "threads": ("values", None, lambda ds: ds.map(dict, 2)),
    "filter": ("values", None, lambda ds: ds.filter(is_kept)),
    "enumerate": ("values", None, lambda ds: ds.enumerate().map(lambda number, row: row | {"number": number})),
    "zip": ("values", None, lambda ds: Dataset.zip(ds, Dataset.range(99)).map(lambda row, n: row | {"partner": n})),
    "batch": ("values", "batches", lambda ds: ds.batch(3)),
    "whole batches": ("values", "batches", lambda ds: ds.batch(4, drop_remainder=True)),
    "python buckets": ("values", "batches", lambda ds: ds.bucket_by_sequence_length(number_of, [1], [2, 3])),
    "windows": ("values", "batches", lambda ds: ds.group_by_window(number_of, lambda _, window: window.batch(2), 3)),
    "cast batches": ("batches", None, lambda ds: ds.cast({"id": tfrio.float32})),
    "map batches": ("batches", None, lambda ds: ds.map(dict, 2)),
    "filter batches": ("batches", None, lambda ds: ds.filter(is_kept)),
    "unbatch": ("batches", "values", lambda ds: ds.map(only_ids).unbatch()),
}


def random_words(seed, sources=SOURCES, steps=STEPS):
    dice = random.Random(seed)
    words = [dice.choice(list(sources))]
    sort = sources[words[0]][0]
    for _ in range(dice.randint(1, 7)):
        takes = dice.choice([None, sort])
        words.append(dice.choice([word for word, (own, _, _) in steps.items() if own == takes]))
        sort = steps[words[-1]][1] or sort
    return words


def build(words, folder):
    dataset = (SOURCES | UNSEEDED)[words[0]][1](folder)
    for word in words[1:]:
        dataset = STEPS[word][2](dataset)
    dataset.set_epoch(1)
    return dataset


def plain(value):
    if isinstance(value, dict):
        return {key: plain(value[key]) for key in sorted(value)}
    array = np.asarray(value.to_dense() if isinstance(value, tfrio.SparseArray) else value)
    return (array.round(3) if array.dtype.kind == "f" else array).tolist()


def digest(elements):
    found = [plain(element) for element in itertools.islice(elements, LONGEST)]
    return f"{len(found)} {hashlib.sha256(repr(found).encode()).hexdigest()[:12]}"


def stopped(dataset, after):
    """The state after so many elements, and a digest of those still to come."""
    iterator = iter(dataset)
    list(itertools.islice(iterator, after))
    return json.loads(json.dumps(iterator.state_dict())), digest(iterator)


def resumed(dataset, state):
    iterator = iter(dataset)
    iterator.load_state_dict(state)
    return digest(iterator)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = write_files(Path(sys.argv[1]))
    for seed in range(int(sys.argv[2])):
        words = random_words(seed)
        state, rest = stopped(build(words, folder), 1 + seed % 11)
        print(json.dumps({"words": words, "whole": digest(build(words, folder)), "state": state, "rest": rest}))
