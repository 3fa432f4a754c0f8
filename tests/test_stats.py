"""`iterator.stats()`."""

import os
import time

from numbered import ID, write_numbered

import tfrio.compat as tf
from tfrio import Dataset, TFRecordDataset


def finished(dataset):
    list(iterator := iter(dataset))
    return iterator.stats()


def test_each_stage_counts_its_elements_and_bytes_over_all_passes(tmp_path):
    path = write_numbered(tmp_path / "a", range(100))
    stats = finished(TFRecordDataset(path).shuffle(10).parse(ID).batch(8).repeat(2))
    read, *_, batch, parse = (stage for stage in stats.stages if not stage.name.startswith("repeat"))
    assert (read.elements, read.bytes, batch.elements) == (200, 2 * os.path.getsize(path), 26)
    assert (parse.name, parse.elements, parse.bytes) == ("parse id into batches", 26, 1600)
    assert read.busy_seconds > 0 and parse.busy_seconds > 0 and batch.busy_seconds == 0
    assert all(stage.name[:20] in str(stats) for stage in stats.stages) and "The consumer waited" in str(stats)


def test_a_slow_function_is_the_busiest_stage_and_the_consumer_waits_for_it():
    def slow(number):
        time.sleep(0.01)
        return number

    stats = finished(Dataset.range(5).map(slow).map(int).batch(2))
    busiest = max(stats.stages, key=lambda stage: stage.busy_seconds)
    assert "slow" in busiest.name and 0.05 <= busiest.busy_seconds <= stats.waited_seconds <= stats.seconds


def test_the_datasets_inside_an_interleave_add_up_and_inputs_are_set_in(tmp_path):
    names = [write_numbered(tmp_path / name, range(30)) for name in "ab"]
    records = Dataset.list_files(names).interleave(TFRecordDataset)
    rows = [
        (it.name.partition("(")[0], it.elements, it.depth)
        for it in finished(Dataset.zip(records, Dataset.range(99))).stages
    ]
    assert rows[:4] == [("from_tensor_slices", 2, 1), ("shuffle", 2, 1), ("read", 60, 2), ("interleave", 60, 1)]
    assert rows[4:] == [("range", 60, 1), ("zip", 60, 0)]


def test_before_the_first_element_after_closing_and_in_the_drop_in():
    iterator = iter(Dataset.range(3))
    assert iterator.stats().stages[0].elements == 0 and str(iterator.stats())
    next(iterator)
    iterator.close()
    assert iterator.stats().stages[0].elements == 1
    list(drop_in := iter(tf.data.Dataset.range(3)))
    assert drop_in.stats().stages[-1].elements == 3
