"""Each pass has an order and random numbers of its own, and ranks stay in step."""

import itertools
import multiprocessing

import numpy as np
import pytest
from damage import ID, examples, ids, put

import tfrio
import tfrio.compat as tf
from tfrio import Dataset, TFRecordDataset
from tfrio.errors import FailedPreconditionError, InvalidArgumentError

PIXELS = np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8)
CROP = {"size": (4, 4), "crop": "random"}


@pytest.fixture
def records(tmp_path):
    return TFRecordDataset(put(tmp_path / "data", examples(25)))


def test_a_pass_of_exactly_its_length_counts(records):
    looped, finished = (records.global_shuffle(0).distribute(0, 2).parse(ID).batch(4) for _ in range(2))
    assert [ids(itertools.islice(looped, len(looped))) for _ in range(3)] == [ids(finished) for _ in range(3)]


def test_so_does_one_of_a_counted_length(records):
    looped, finished = (records.global_shuffle(0).distribute(0, 2).filter(bool).parse(ID) for _ in range(2))
    assert [ids(itertools.islice(looped, looped.count())) for _ in range(3)] == [ids(finished) for _ in range(3)]


def test_uneven_ranks_that_take_equal_steps_stay_in_step(records):
    shares = [records.global_shuffle(0).distribute(rank, 2, "uneven") for rank in range(2)]
    list(shares[0].take(1))
    for epoch in range(3):
        passes = list(map(iter, shares))
        assert [each.epoch for each in passes] == [epoch] * 2
        assert len({record for each in passes for record in itertools.islice(each, 12)}) == 24


def test_a_resumed_pass_counts_without_reaching_its_end(records):
    first, second = (records.global_shuffle(0).distribute(0, 2) for _ in range(2))
    next(before := iter(first))
    (after := iter(second)).load_state_dict(before.state_dict())
    assert list(itertools.islice(after, 11)) == list(before) and list(second) == list(first)


@pytest.mark.parametrize("datasets", [Dataset, tf.data.Dataset], ids=["native", "drop-in"])
def test_training_on_one_order_for_ever_is_refused(datasets):
    endless = datasets.range(50).shuffle(50, seed=0).repeat().distribute(0, 2)
    assert list(itertools.islice(endless, 150)) == list(itertools.islice(endless, 150))
    with pytest.raises(FailedPreconditionError, match="set_epoch"):
        list(itertools.islice(endless, 150))
    endless.set_epoch(1)
    assert all(len(list(itertools.islice(endless, 150))) == 150 for _ in range(3))


def test_an_order_that_is_fixed_on_purpose_may_be_read_in_part():
    fixed = Dataset.range(100).shuffle(100, 0, reshuffle_each_iteration=False).distribute(0, 2)
    assert len({tuple(itertools.islice(fixed, 20)) for _ in range(4)}) == 1


def test_the_drop_in_goes_on_to_the_epoch_after_a_resumed_one():
    first, second = (tf.data.Dataset.range(20).shuffle(20, seed=1) for _ in range(2))
    list(first)
    iter(second).load_state_dict(iter(first).state_dict())
    assert list(second) == list(first)


def test_a_shuffle_before_a_generator_stage_follows_the_epoch():
    plain = tf.data.Dataset.range(20).shuffle(20, seed=1)
    staged = plain.unique()
    for epoch in (3, 3, 0):
        plain.set_epoch(epoch)
        staged.set_epoch(epoch)
        assert list(staged) == list(plain)


def test_a_fixed_global_shuffle_can_be_split(records):
    fixed = records.global_shuffle(reshuffle_each_iteration=False).parse(ID)
    held_out, training = fixed.take(5), fixed.skip(5).shuffle(20)
    assert ids(held_out) == ids(held_out) != list(range(5))
    assert all(sorted(ids(held_out) + ids(training)) == list(range(25)) for _ in range(3))


# Random numbers


def draw(*arguments):
    return int(arguments[-1].integers(2**62))


JOINS = {
    "zip": lambda ds: Dataset.zip(ds.repeat(2), ds.repeat(2)),
    "concatenate": lambda ds: ds.concatenate(ds),
    "nested": lambda ds: ds.take(10).concatenate(ds.take(15)).concatenate(ds.take(5).concatenate(ds.take(20))),
    "sample": lambda ds: Dataset.sample_from_datasets([ds, ds], seed=0),
    "ranges": lambda _: Dataset.range(25).concatenate(Dataset.range(25)),
    "one cache twice": lambda ds: (cached := ds.cache()).concatenate(cached),
    "cached join": lambda ds: ds.concatenate(ds).cache(),
    "cached repeat": lambda ds: ds.repeat(2).cache(),
    "interleaves": lambda ds: (opened := Dataset.range(1).flat_map(lambda _: ds)).concatenate(opened),
    "rows": lambda ds: ds.batch(5).unbatch().concatenate(ds.batch(5).unbatch()),
}


@pytest.mark.parametrize("join", JOINS.values(), ids=JOINS)
def test_each_element_of_a_join_draws_its_own_numbers(records, join):
    dataset = join(records).shuffle(7, seed=0).map(draw, with_rng=True)
    head = list(itertools.islice(before := iter(dataset), 30))
    (after := iter(dataset)).load_state_dict(before.state_dict())
    assert (rest := list(after)) == list(before) and len({*head, *rest, *dataset}) == 100


def test_a_join_leaves_the_first_input_its_numbers(records):
    drawn, other = (records.map(draw, with_rng=True) for _ in range(2))
    assert [first for _, (first, _) in Dataset.zip(other, other).enumerate()] == list(drawn)


@pytest.fixture
def photos(tmp_path):
    return put(tmp_path / "photos", [tfrio.serialize_example({"image": tfrio.encode_jpeg(PIXELS)})] * 8)


def distinct(images):
    return len({np.asarray(image).tobytes() for image in images})


def test_two_sources_do_not_share_crops(photos):
    both = TFRecordDataset(photos).concatenate(TFRecordDataset(photos))
    assert distinct(each["image"] for each in both.parse({"image": tfrio.ImageFeature(3, **CROP, seed=0)})) == 16


FEATURE = tfrio.ImageFeature(3, **CROP, seed=0)
AT_HAND = {
    "decode_image": lambda _: tfrio.decode_image(tfrio.encode_jpeg(PIXELS), FEATURE),
    "transform_image": lambda _: tfrio.transform_image(PIXELS, **CROP, seed=0),
    "parse_single_example": lambda record: tfrio.parse_single_example(record, {"image": FEATURE})["image"],
}


@pytest.mark.parametrize("call", AT_HAND.values(), ids=AT_HAND)
def test_a_seeded_call_in_a_map_follows_the_record_and_the_epoch(photos, call):
    first, again = (TFRecordDataset(photos).repeat(2).map(call, threads) for threads in (None, 2))
    assert distinct(images := list(first)) == 16 and np.array_equal(images, list(again))


def test_an_image_and_its_mask_share_a_crop(photos):
    def both(_):
        return [tfrio.transform_image(pixels, **CROP, seed=3)[..., 0] for pixels in (PIXELS, PIXELS[..., :1])]

    assert all(np.array_equal(*pair) for pair in TFRecordDataset(photos).map(both))


def test_one_seed_for_many_images_is_refused_where_no_record_tells_them_apart():
    feature, files = tfrio.ImageFeature(3, **CROP, seed=0), [tfrio.encode_jpeg(PIXELS, n) for n in (80, 90)]
    assert np.array_equal(tfrio.decode_image(files[0], feature), tfrio.decode_image(files[0], feature))
    with pytest.raises(InvalidArgumentError, match="every image the same crop"):
        tfrio.decode_image(files[1], feature)
    with pytest.raises(InvalidArgumentError, match="every image the same crop"):
        list(Dataset.from_tensor_slices(files).batch(2).map(lambda b: [tfrio.decode_image(f, feature) for f in b]))


def serve(source, pipe):
    while pipe.recv():
        pipe.send(source[0]["image"])


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_set_epoch_of_a_record_source_reaches_a_running_child(photos, start):
    source, context = tfrio.RecordSource(photos, {"image": FEATURE}), multiprocessing.get_context(start)
    ours, theirs = context.Pipe()
    (child := context.Process(target=serve, args=(source, theirs), daemon=True)).start()
    images = []
    for epoch in range(3):
        source.set_epoch(epoch)
        ours.send(True)
        images.append(ours.recv())
        assert np.array_equal(images[-1], source[0]["image"])
    ours.send(False)
    child.join()
    assert distinct(images) == 3


def test_unseeded_crops_of_a_record_source_are_new_until_an_epoch_is_set(photos):
    source = tfrio.RecordSource(photos, {"image": tfrio.ImageFeature(3, **CROP)})
    assert distinct(source[0]["image"] for _ in range(8)) > 4
    source.set_epoch(1)
    assert distinct(source[0]["image"] for _ in range(8)) == 1
