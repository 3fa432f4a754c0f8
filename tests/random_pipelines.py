"""Random jobs over damaged files, and a plain model of which records each must give."""

import itertools
import json
import random
import warnings

import numpy as np
from damage import DEFLATE, ID, flip, framed, offsets, put

import tfrio
from tfrio import Dataset, TFRecordDataset


def is_wanted(element):
    return element["id"] % 5 != 3


def with_label(element, label):
    return element | {"label": label}


def keep_ids(element):
    return {key: element[key] for key in ("id", "label") if key in element}


class Job:
    """Files, a pipeline and a number of ranks, all drawn from one seed."""

    def __init__(self, seed, folder):
        self.seed, dice = seed, random.Random(seed)
        self.world, self.compression = dice.choice([1, 2, 3, 5]), dice.choice([None, None, "GZIP"])
        self.is_damaged = dice.random() < 0.5
        self.names, self.total, lost = [], 0, set()
        padding = bytes(dice.choice([0, 0, 2000]))
        for number in range(dice.randint(1, 4)):
            numbers = range(self.total, self.total + dice.choice([0, 1, 7, 20, 33]))
            records = [tfrio.serialize_example({"id": n, "blob": padding}) for n in numbers]
            bad = dice.sample(range(len(records)), min(len(records), 2)) if self.is_damaged else []
            for at in bad[:1]:
                records[at] = b"\xff is no Example"
            data = framed(records)
            for at in bad[1:]:
                data = flip(data, offsets(records)[at] + 14)
            self.names.append(put(folder / f"part-{number}", DEFLATE[self.compression](data)))
            lost |= {numbers[at] for at in bad}
            self.total += len(numbers)
        orders = ["stored", "buffer", "cycle", "files", "zip", *["global"] * 2 * (self.compression is None)]
        self.order, self.cut = dice.choice(orders), dice.choice(["uneven", "pad", "shard"])
        self.splits = self.order in ("stored", "cycle") and dice.random() < 0.5
        self.filters, self.maps, self.cuts_late = (dice.random() < 0.4 for _ in range(3))
        self.caches, self.shuffles_share, self.prefetches = (dice.random() < 0.25 for _ in range(3))
        self.batch_size, self.threads, self.head = dice.choice([1, 3, 8]), dice.choice([1, 3]), dice.randint(0, 12)
        self.expected = [n for n in range(self.total) if n not in lost and (n % 5 != 3 or not self.filters)]

    def __repr__(self):
        return repr({name: value for name, value in vars(self).items() if name not in ("names", "expected")})

    def _records(self):
        options = {"threads": self.threads, "on_error": "skip" if self.is_damaged else "raise"}
        # `distribute` asks for a seed. `shard` must cope without one.
        seed = None if self.cut == "shard" else self.seed
        if self.order == "files":
            return TFRecordDataset(Dataset.list_files(self.names, seed=seed), num_parallel_reads=2, **options)
        records = TFRecordDataset(self.names, num_parallel_reads=3 if self.order == "cycle" else 1, **options)
        if self.order == "global":
            return records.global_shuffle(seed)
        return records.shuffle(16, seed) if self.order == "buffer" else records

    def _values(self, records):
        values = records.parse(ID)
        if self.order == "zip":
            values = Dataset.zip(values, Dataset.range(self.total)).map(with_label)
        return values.filter(is_wanted) if self.filters else values

    def _share(self, dataset, rank):
        return (
            dataset.shard(self.world, rank) if self.cut == "shard" else dataset.distribute(rank, self.world, self.cut)
        )

    def dataset(self, rank):
        """What one rank's process builds."""
        records = self._records()
        records = records.skip(self.head) if self.splits else records
        if self.cuts_late or self.order == "zip":
            share = self._share(self._values(records), rank)
        else:
            share = self._values(self._share(records, rank))
        share = share.map(keep_ids) if self.maps else share
        share = share.cache() if self.caches else share
        share = share.shuffle(6) if self.shuffles_share else share
        share = share.batch(self.batch_size)
        return share.prefetch() if self.prefetches else share

    def held_out(self):
        return self.real(self._values(self._records().take(self.head)).batch(4)) if self.splits else []

    def real(self, batches):
        """The ids that are no padding."""
        found = []
        with warnings.catch_warnings(action="ignore", category=tfrio.errors.SkippedDataWarning):
            for batch in batches:
                ids = np.asarray(batch["id"])
                assert np.array_equal(batch.get("label", ids), ids), self
                found += ids[~np.asarray(batch.get("_padding", np.zeros(len(ids), bool)))].tolist()
        return found


def with_stops(make, dice, epochs):
    """Each epoch's batches, from a job that is often stopped and built anew. `make` gives an iterable."""
    source, found = make(), []
    for _ in range(epochs):
        iterator, batches = iter(source), []
        for _ in range(dice.randint(0, 2)):
            batches += (taken := list(itertools.islice(iterator, wanted := dice.randint(1, 4))))
            if len(taken) < wanted:
                break
            state, source = json.loads(json.dumps(iterator.state_dict())), make()
            (iterator := iter(source)).load_state_dict(state)
        found.append([*batches, *iterator])
    return found
