"""An argument of a dataset's method that would be ignored or misread is an error."""

import pytest

import tfrio
import tfrio.compat as tf
from tfrio import Dataset

DS = Dataset.range(4)
LISTS = DS.map(lambda n: {"a": [n] * n})
WRONG = [
    ("drop_remainder", lambda: DS.batch(2, "false")),
    ("batch_size", lambda: DS.batch(True)),
    ("num_parallel_calls", lambda: DS.batch(2, False, "all")),
    ("truncate", lambda: LISTS.padded_batch(2, {"a": [1]}, truncate={"a": False})),
    ("truncate", lambda: LISTS.padded_batch(2, truncate=True)),
    ("with_lengths", lambda: LISTS.padded_batch(2, with_lengths=["a"])),
    ("name", lambda: LISTS.padded_batch(2, None, None, False, True)),
    ("name", lambda: DS.take(1, 3)),
    ("seed", lambda: DS.shuffle(4, False)),
    ("seed", lambda: DS.shuffle(4, 0.5)),
    ("seed", lambda: DS.map(abs, seed=1)),
    ("with_rng", lambda: DS.map(abs, with_rng="no")),
    ("reshuffle_each_iteration", lambda: DS.shuffle(4, 0, "no")),
    ("shuffle", lambda: Dataset.list_files(__file__, "False")),
    ("weights", lambda: Dataset.sample_from_datasets([DS, DS], {1: 0.9, 2: 0.1})),
    ("stop_on_empty_dataset", lambda: Dataset.sample_from_datasets([DS], stop_on_empty_dataset="no")),
    ("datasets", lambda: Dataset.zip(DS, datasets=(DS, DS))),
    ("args", lambda: Dataset.from_generator(iter, args="abc")),
    ("does not fit int8", lambda: Dataset.range(300, output_type=tfrio.int8)),
    ("output_type", lambda: Dataset.range(3, output_type=tfrio.bool)),
    ("keys of 'both'", lambda: LISTS.stack({"both": {"a", "b"}})),
    ("pad_to_bucket_boundary", lambda: LISTS.bucket_by_sequence_length("a", [2], [1, 1], None, None, {"a": False})),
    ("no_padding", lambda: LISTS.bucket_by_sequence_length("a", [2], [1, 1], no_padding=True, with_lengths=True)),
    ("whole number", lambda: list(DS.group_by_window(lambda n: n / 4, lambda _, window: window, 2))),
    ("compression_type", lambda: tfrio.TFRecordDataset(__file__, True)),
]


@pytest.mark.parametrize(("complaint", "call"), WRONG)
def test_it_is_refused_by_name(complaint, call):
    with pytest.raises((TypeError, ValueError), match=complaint):
        call()


def test_a_misspelt_option_of_the_drop_in_is_refused():
    options = tf.data.Options()
    options.threading.private_threadpool_size = 4
    with pytest.raises(AttributeError, match="private_threadpool"):
        options.threading.private_threadpool = 4
    assert options.threading.private_threadpool_size == 4


def test_a_huge_cycle_costs_only_its_inputs():
    unknown = Dataset.range(3).filter(lambda _: True)
    assert list(unknown.interleave(lambda n: Dataset.range(n, 3), 10**18)) == [0, 1, 2, 1, 2, 2]
