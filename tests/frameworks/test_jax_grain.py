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
