"""Batches under JAX, and `RecordSource` under Grain."""

import os

import numpy as np
import pytest
from numbered import ID, SPEC, ids, write_numbered

import tfrio

os.environ["JAX_PLATFORMS"] = "cpu"

import grain
import jax


@pytest.fixture
def path(tmp_path):
    return write_numbered(tmp_path / "a", range(50))


def test_padding_to_a_multiple_compiles_once(path):
    traces = []

    @jax.jit
    def total(batch):
        traces.append(batch["words"].shape)
        return batch["words"].sum() + batch["words_length"].sum()

    dataset = tfrio.TFRecordDataset(path).parse({"words": SPEC["words"]})
    dataset = dataset.padded_batch(2, pad_to_multiple_of=4, with_lengths=True).cast({tfrio.int64: tfrio.int32})
    assert sum(int(total(batch)) for batch in dataset) == sum(sum(range(n % 4 + 1)) for n in range(50))
    assert traces == [(2, 4)]


def test_arrays_on_a_device_outlive_the_iterator(path):
    dataset = tfrio.TFRecordDataset(path).parse(ID).batch(5).cast({"id": tfrio.int32}).repeat(20)
    assert ids([jax.device_put(batch) for batch in dataset]) == list(range(50)) * 20


def test_a_grain_dataset(path):
    dataset = grain.MapDataset.source(tfrio.RecordSource(path, ID)).shuffle(0).to_iter_dataset().batch(8)
    found = ids(dataset)
    assert found != sorted(found) == list(range(50))


def test_a_grain_loader_resumes_on_a_new_source(path):
    def fresh():
        sampler = grain.samplers.IndexSampler(50, grain.sharding.NoSharding(), shuffle=True, num_epochs=1, seed=0)
        operations = [grain.transforms.Batch(5)]
        return iter(grain.DataLoader(data_source=tfrio.RecordSource(path, ID), sampler=sampler, operations=operations))

    first, second = fresh(), fresh()
    start = next(first)
    second.set_state(first.get_state())
    rest = ids(second)
    assert rest == ids(first) and np.array_equal(np.sort(ids([start]) + rest), np.arange(50))


@pytest.mark.parametrize("open_rows", [1, 4, 64])
@pytest.mark.parametrize("seed", range(10))
def test_packing_wastes_no_more_than_grains_first_fit(seed, open_rows):
    random, lengths = np.random.default_rng(seed), {"inputs": 128, "targets": 48}
    keys = list(lengths)[: 1 + seed % 2]
    sizes = np.clip(random.lognormal(2 + seed / 5, 1, (1500, 2)), 1, [*lengths.values()]).astype(int)
    documents = [{key: np.arange(1, size + 1) for key, size in zip(keys, pair, strict=False)} for pair in sizes]
    own = {key: lengths[key] for key in keys}
    source = grain.MapDataset.source(documents).to_iter_dataset()
    theirs = list(
        grain.experimental.FirstFitPackIterDataset(
            source, length_struct=own, num_packing_bins=open_rows, shuffle_bins=False
        )
    )
    ours = list(tfrio.Dataset.from_generator(lambda: documents).pack(own, open_rows=open_rows))
    assert len(ours) <= len(theirs) and ours[0].keys() == theirs[0].keys()
    if open_rows == 1:
        assert all(np.array_equal(row[key], twin[key]) for row, twin in zip(ours, theirs, strict=True) for key in row)
