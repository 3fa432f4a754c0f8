"""What belongs together stays together: the parts of a zip, an element and its padding mark, the sides of a split."""

import itertools

import numpy as np
import pytest
from damage import ID, drain, examples, framed, hit, ids, offsets, overwrite, put

import tfrio
import tfrio.compat as tf
from tfrio import Dataset, TFRecordDataset
from tfrio.errors import DataLossError, InvalidArgumentError

pytestmark = pytest.mark.filterwarnings("ignore::tfrio.errors.SkippedDataWarning")

RECORDS = examples(12)
DAMAGED = {
    "data": hit(RECORDS, 4),
    "length": hit(RECORDS, 4, "length"),
    "no Example": framed([*RECORDS[:4], b"\xff", *RECORDS[5:]]),
}
BEFORE = {
    "nothing": lambda ds: ds,
    "shuffle": lambda ds: ds.shuffle(5, seed=1),
    "cache": lambda ds: ds.cache().repeat(2),
    "share": lambda ds: ds.shard(2, 0).prefetch(),
}
WITHOUT_4 = [n for n in range(12) if n != 4]


def fail_at_4(number):
    return 1 // int(number - 4) * 0 + number


@pytest.mark.parametrize("before", BEFORE.values(), ids=BEFORE)
@pytest.mark.parametrize("data", DAMAGED.values(), ids=DAMAGED)
@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_a_skipped_element_takes_its_partner_along(tmp_path, on_error, data, before):
    inputs = before(TFRecordDataset(put(tmp_path / "data", data), on_error=on_error)).parse(ID)
    pairs = Dataset.zip(before(Dataset.range(12)), inputs)
    pairs = pairs.ignore_errors() if on_error == "raise" else pairs
    expected = [(n, n) for n in before(Dataset.range(12)) if n != 4]
    for stop in range(len(expected)):
        pairs.set_epoch(0)
        head = list(itertools.islice(first := iter(pairs), stop))
        (rest := iter(pairs)).load_state_dict(first.state_dict())
        assert [(label, row["id"]) for label, row in [*head, *rest]] == expected


@pytest.mark.parametrize("threads", [None, 2])
def test_so_does_one_that_a_function_refuses(threads):
    numbers = Dataset.range(12)
    nested = Dataset.zip(numbers, Dataset.zip(numbers.map(fail_at_4, threads), numbers)).ignore_errors()
    outcome = drain(nested)
    assert outcome.elements == [(n, (n, n)) for n in WITHOUT_4] and len(outcome.skipped) == 1
    assert list(numbers.map(fail_at_4, threads).enumerate().ignore_errors()) == [(n, n) for n in WITHOUT_4]


def test_a_batch_with_a_bad_record_goes_with_its_partner(tmp_path):
    inputs = TFRecordDataset(put(tmp_path / "data", DAMAGED["data"])).parse(ID).batch(3)
    pairs = Dataset.zip(inputs, Dataset.range(12).batch(3)).ignore_errors()
    assert [(row["id"].tolist(), labels.tolist()) for row, labels in pairs] == [
        ([n, n + 1, n + 2],) * 2 for n in (0, 6, 9)
    ]


def test_a_loss_that_cannot_be_counted_is_an_error(tmp_path):
    stretch = overwrite(framed(RECORDS), offsets(RECORDS)[4], bytes(offsets(RECORDS)[6] - offsets(RECORDS)[4]))
    inputs = TFRecordDataset(put(tmp_path / "data", stretch)).parse(ID)
    outcome = drain(Dataset.zip(inputs, Dataset.range(12)).ignore_errors())
    assert len(outcome.elements) == 4 and "how many partners" in str(outcome.error)
    with pytest.raises(DataLossError, match="how many partners"):
        list(Dataset.zip(Dataset.range(9).map(fail_at_4).batch(2).unbatch(), inputs).ignore_errors())
    with pytest.raises(DataLossError, match="before a filter"):
        list(Dataset.zip(Dataset.range(9).map(fail_at_4).filter(bool), Dataset.range(9)).ignore_errors())
    assert len(list(Dataset.zip(inputs.ignore_errors(), Dataset.range(12)))) == 10


# Padding


def pick(element):
    return {"id": element["id"]}


PADDED = {
    "map, share, parse": lambda ds, share: share(ds.map(bytes)).parse(ID),
    "share, map, parse": lambda ds, share: share(ds).map(bytes).parse(ID).batch(3),
    "share, batch, map, parse": lambda ds, share: share(ds).batch(4).map(np.copy).parse(ID),
    "share, unbatch, parse": lambda ds, share: share(ds).batch(4).unbatch().parse(ID),
    "share, parse, map": lambda ds, share: share(ds).parse(ID).map(pick).batch(3),
    "share, batch, map": lambda ds, share: share(ds).parse(ID).batch(3).map(pick).map(pick, 2),
    "parse in a map": lambda ds, share: share(ds).map(lambda record: tfrio.parse_single_example(record, ID)),
    "zip": lambda ds, share: Dataset.zip({"a": share(ds).parse(ID), "b": ds}).map(lambda both: pick(both["a"])),
    "pairs": lambda ds, share: share(ds.parse(ID).map(lambda row: (pick(row), 0))).map(lambda row, _: pick(row)),
}


@pytest.mark.parametrize("build", PADDED.values(), ids=PADDED)
def test_the_padding_mark_outlives_a_map(tmp_path, build):
    records, real = TFRecordDataset(put(tmp_path / "data", RECORDS)), []
    for rank in range(5):
        for element in build(records, lambda ds, rank=rank: ds.distribute(rank, 5, "pad")):
            real += np.ravel(element["id"])[~np.ravel(element["_padding"])].tolist()
    assert sorted(real) == list(range(12))


def test_a_map_that_leaves_no_place_for_the_mark_must_read_it(tmp_path):
    share = TFRecordDataset(put(tmp_path / "data", RECORDS)).distribute(4, 5, "pad").parse(ID)
    assert [weight for _, weight in share.map(lambda row: (row["id"], not row["_padding"]))] == [True, True, False]
    with pytest.raises(InvalidArgumentError, match="no dict to hold"):
        next(iter(share.map(lambda row: row["id"])))
    with pytest.raises(InvalidArgumentError, match="changes the number of rows"):
        next(iter(share.batch(3).map(lambda batch: {"id": batch["id"][:2]})))
    with pytest.raises(InvalidArgumentError, match="would lose the mark"):
        share.flat_map(Dataset.from_tensors)


def test_the_drop_in_marks_padding():
    rows = tf.data.Dataset.range(5).map(lambda n: {"id": n})
    shares = [rows.distribute(rank, 2, "pad").map(pick).batch(3).as_numpy_iterator() for rank in range(2)]
    assert [batch["id"][~batch["_padding"]].tolist() for (batch,) in shares] == [[0, 2, 4], [1, 3]]
    with pytest.raises(InvalidArgumentError, match="no dict to hold"):
        tf.data.Dataset.range(5).distribute(0, 2, "pad")


# Splits


ORDERS = {
    "stored": lambda ds: ds,
    "buffer": lambda ds: ds.shuffle(8, 0, reshuffle_each_iteration=False),
    "global": lambda ds: ds.global_shuffle(0, reshuffle_each_iteration=False),
}


@pytest.mark.parametrize("order", ORDERS.values(), ids=ORDERS)
@pytest.mark.parametrize("size", [20, 3000])
def test_take_and_skip_split_damaged_records(tmp_path, order, size):
    records = order(TFRecordDataset(put(tmp_path / "data", hit(examples(12, size), 4)), on_error="skip"))
    for head in range(12):
        held_out = ids(records.take(head).parse(ID))
        shares = [ids(records.skip(head).distribute(rank, 2, "uneven").parse(ID)) for rank in range(2)]
        assert len(held_out) == head and sorted(held_out + shares[0] + shares[1]) == WITHOUT_4
        assert sorted(held_out + ids(records.skip(head).shuffle(4).parse(ID))) == WITHOUT_4


def test_skipping_holds_for_each_file_of_an_interleave(tmp_path):
    names = [put(tmp_path / "small", RECORDS), put(tmp_path / "large", hit(examples(12, 3000), 4))]
    opened = Dataset.from_tensor_slices(names).interleave(
        lambda n: TFRecordDataset(n, on_error="skip").global_shuffle()
    )
    assert sorted(ids(opened.parse(ID))) == sorted([*range(12), *WITHOUT_4]) and len(list(opened)) == 23
