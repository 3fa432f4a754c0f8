"""Each pass by itself, from steps to steps."""

import numpy as np
import pytest
from damage import ID, examples, put

import tfrio
from tfrio import Dataset, TFRecordDataset
from tfrio._plan.passes.defer_parse import defer_parse
from tfrio._plan.passes.fuse_kernels import fuse_kernels
from tfrio._plan.passes.place_reads import place_reads
from tfrio._plan.passes.share_early import share_early
from tfrio._plan.passes.skip_errors import skip_errors
from tfrio._plan.steps.reading import Reader


@pytest.fixture
def records(tmp_path):
    return TFRecordDataset(put(tmp_path / "data", examples(20)))


def names(step):
    return " ".join(each.name for each in step.walk()[1:])


def deferred(dataset):
    return defer_parse(dataset._step, None, lambda step, _: step)


def test_a_share_moves_before_the_work_on_each_element(records):
    assert names(share_early(records.parse(ID).map(dict).distribute(0, 2)._step)) == "distribute parse map"
    assert names(share_early(records.filter(bool).parse(ID).distribute(0, 2)._step)) == "filter distribute parse"


def test_a_share_that_is_padded_stays(records):
    written = records.parse(ID).map(dict).distribute(0, 2, "pad")._step
    assert share_early(written) is written


def test_ignore_errors_covers_only_the_steps_before_it(records):
    steps = skip_errors(records.parse(ID).map(dict).ignore_errors().map(dict)._step).walk()
    assert [step.ignores_errors for step in steps] == [True, True, True, False, False]


def test_the_inputs_of_a_zip_stay_paired_unless_they_ignore_errors_themselves(records):
    assert skip_errors(Dataset.zip(records, records.ignore_errors())._step).paired == (True, False)


def test_a_parse_waits_until_values_are_needed(records):
    assert names(deferred(records.parse(ID).shuffle(3).batch(2).map(dict).take(1))) == "shuffle batch parse map take"


def test_one_parse_serves_datasets_that_are_joined(records):
    parsed, other = records.parse(ID), records.parse({"blob": tfrio.FixedLenFeature([], tfrio.string)} | ID)
    assert names(deferred(parsed.concatenate(parsed))) == "TFRecordDataset concatenate parse"
    assert names(deferred(Dataset.zip(parsed, other))) == "parse TFRecordDataset parse zip"


def test_a_kernel_joins_only_a_parse_that_is_straight_before_it(records):
    fused = fuse_kernels(records.parse(ID).cast({"id": "int8"}).stack({"x": ["id"]})._step)
    assert names(fused) == "parse" and fused.schema.columns["id"].dtype == np.int8
    assert names(fuse_kernels(records.parse(ID).map(dict).cast({"id": "int8"})._step)) == "parse map cast"


@pytest.mark.parametrize(
    ("later", "access"),
    [
        (lambda records: records, "checked"),
        (lambda records: records.parse(ID), "deferred"),
        (lambda records: records.shuffle(3).parse(ID), "checked"),
        (lambda records: records.distribute(0, 2).parse(ID), "by index"),
    ],
)
def test_records_are_read_as_late_as_is_safe(records, later, access):
    assert place_reads(later(records)._step, Reader(), 512, True).walk()[0].access == access


def test_only_small_records_are_gathered(records):
    written = records.global_shuffle(1).parse(ID)._step
    assert [names(place_reads(written, Reader(), size, True)) for size in (512, 8)] == ["check parse", "parse"]


def test_explain_shows_what_was_written_and_what_runs(records):
    source = "TFRecordDataset(1 file, num_parallel_reads=1)"
    assert records.parse(ID).skip(2).batch(4).map(dict).explain().splitlines()[:-1] == [
        f"written {source}.parse(1 feature).skip(count=2).batch(batch_size=4).map(dict)",
        f"native  {source}: read and check (workers)",
        "native  skip(count=2)",
        "native  batch(batch_size=4)",
        "native  parse id into batches (workers)",
        "python  map(dict): tfrio.jit may make it native",
    ]
