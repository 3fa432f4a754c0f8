"""TFDS folders. `frameworks/test_tfds_itself.py` compares every kind of feature with TFDS's own values."""

import json
import pickle
import zlib

import fsspec
import numpy as np
import pytest
from commands import ok, refused, report
from pictures import encoded, picture, pillow
from tfds_folders import MODULE, feature, frame, group, image, label, numbered, rewrite, robot, steps, tensor, write

import tfrio
from tfrio import TFDSDataset, errors
from tfrio.cli.content import sniff

TRAIN, TEST = list(range(20)), list(range(100, 105))


@pytest.fixture
def folder(tmp_path):
    return numbered(tmp_path / "toy" / "1.0.0")


def ids(dataset):
    return [int(example["id"]) for example in dataset]


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("train", TRAIN),
        ("all", TRAIN + TEST),
        ("train[:80%]", TRAIN[:16]),
        ("train[-25%:]", TRAIN[15:]),
        ("train[12.5%:17.5%]", [2, 3]),
        ("train[5:-7] + test", TRAIN[5:-7] + TEST),
        ("test[1:2]+test[:2]", [101, 100, 101]),
        ("train[2shard]", TRAIN[4:11]),
        ("train[-1shard]", TRAIN[11:]),
        ("train[:3shard]", TRAIN[:11]),
        ("train[1_0:]", TRAIN[10:]),
        ("train[7:7]", []),
    ],
)
def test_a_split_gives_the_same_examples_in_every_way(folder, split, expected):
    dataset = TFDSDataset(folder, split)
    assert ids(dataset) == expected and len(dataset) == dataset.count() == len(expected)
    assert ids(tfrio.RecordSource(dataset)) == expected
    assert sorted(ids(dataset.global_shuffle(0))) == sorted(expected)
    shares = [ids(dataset.distribute(rank, 3, "uneven")) for rank in range(3)]
    assert sorted(id for share in shares for id in share) == sorted(expected)
    for cut in range(len(expected) + 1):
        first, second = iter(dataset), iter(pickle.loads(pickle.dumps(dataset)))
        before = [int(next(first)["id"]) for _ in range(cut)]
        second.load_state_dict(first.state_dict())
        assert before + ids(second) == expected


def test_a_state_of_another_split_is_refused(folder):
    with pytest.raises(errors.InvalidArgumentError, match="another pipeline"):
        iter(TFDSDataset(folder, "test[:3]")).load_state_dict(iter(TFDSDataset(folder, "test[2:]")).state_dict())


def test_padding_is_dealt_before_the_examples_are_made(folder):
    dataset = TFDSDataset(folder, "test").distribute(1, 2, "pad").batch(8)
    (batch,) = dataset
    assert batch["id"].tolist() == [101, 103, 104] and batch["_padding"].tolist() == [False, False, True]
    assert "python" not in dataset.explain()


@pytest.mark.parametrize(
    ("split", "words"),
    [
        ("valid", r"no split 'valid'; the dataset has \['train', 'test'\]"),
        ("train[:101%]", "outside the split's 100 percent"),
        ("train[:21]", "outside the split's 20 examples"),
        ("train[4shard]", "outside the split's 4 shards"),
        *((split, "is no split, such as") for split in ("train[3]", "train[:1.5]", "train[1%:2shard]", "all[:1]", "")),
    ],
)
def test_a_bad_split(folder, split, words):
    with pytest.raises(errors.InvalidArgumentError, match=words):
        TFDSDataset(folder, split)


def test_the_newest_whole_version_is_read(folder):
    numbered(folder.parent / "1.10.0", train=[2])
    numbered(folder.parent / "1.9.0", train=[3])
    numbered(folder.parent / "2.0.0.incompleteABC", train=[4])
    info = TFDSDataset(folder.parent).info
    assert (info.name, info.version, info.splits) == ("toy", "1.10.0", {"train": 2, "test": 5})
    assert len(TFDSDataset(folder.parent.parent)) == 2
    numbered(folder.parent.parent / "other" / "1.0.0")
    with pytest.raises(errors.InvalidArgumentError, match=r"one of \['other', 'toy'\]"):
        TFDSDataset(folder.parent.parent)


def test_a_url(folder):
    fsspec.filesystem("memory").put(str(folder.parent), f"/{folder.parent.parent.name}", recursive=True)
    dataset = TFDSDataset(f"memory://{folder.parent.parent.name}", "train[3:12]")
    assert ids(dataset) == ids(tfrio.RecordSource(dataset)) == TRAIN[3:12]


@pytest.mark.parametrize(("rows", "words"), [(6, "only 6"), (8, "more"), (0, "only 0")])
def test_a_shard_of_the_wrong_length_is_named(folder, rows, words):
    rewrite(shard := folder / "toy-train.tfrecord-00002-of-00004", [{"id": 4 + n} for n in range(rows)])
    for read in (list, tfrio.RecordSource, lambda dataset: list(dataset.global_shuffle(0)), tfrio.Dataset.count):
        with pytest.raises(
            errors.DataLossError, match=f"lists 7 records for this shard, but it holds {words}"
        ) as raised:
            read(TFDSDataset(folder, "train[:5]"))
        assert raised.value.path == str(shard)
    with pytest.warns(errors.SkippedDataWarning, match="lists 7 records"):
        assert ids(TFDSDataset(folder, on_error="skip")) == TRAIN[: 4 + min(rows, 7)] + TRAIN[11:]


def test_a_damaged_record_keeps_the_bounds_of_a_split(folder):
    data = bytearray((shard := folder / "toy-test.tfrecord-00000-of-00001").read_bytes())
    data[len(data) // 5 + 14] ^= 1
    shard.write_bytes(data)
    with pytest.warns(errors.SkippedDataWarning):
        for order in (lambda dataset: dataset, lambda dataset: dataset.global_shuffle(0)):
            parts = [sorted(ids(order(TFDSDataset(folder, f"test[{own}]", on_error="skip")))) for own in (":3", "3:")]
            assert parts == [[100, 102], [103, 104]]


def test_a_missing_shard_is_named(folder):
    (folder / "toy-train.tfrecord-00003-of-00004").unlink()
    assert ids(TFDSDataset(folder, "train[:11]")) == TRAIN[:11]
    with pytest.raises(errors.NotFoundError, match="00003-of-00004: the shard is missing"):
        TFDSDataset(folder)


@pytest.mark.parametrize("name", ["features.json", "dataset_info.json"])
def test_metadata_that_is_missing_or_broken(folder, name):
    for text, words in (("{", "not JSON"), ("[1]", "not what TFDS writes"), ("[" * 10**5, "not JSON")):
        (folder / name).write_text(text)
        with pytest.raises(errors.InvalidArgumentError, match=f"{name}: it is {words}"):
            TFDSDataset(folder)
    (folder / name).unlink()
    with pytest.raises(errors.NotFoundError, match=f"the folder has no {name}"):
        TFDSDataset(folder)


@pytest.mark.parametrize(("stored", "name"), [("array_record", "ArrayRecord"), ("parquet", "Parquet")])
def test_another_format(folder, stored, name):
    edit(folder / "dataset_info.json", fileFormat=stored)
    with pytest.raises(errors.UnimplementedError, match=f"kept as {name}"):
        TFDSDataset(folder)
    edit(folder / "dataset_info.json", alternativeFileFormats=["tfrecord"])
    assert ids(TFDSDataset(folder)) == TRAIN


@pytest.mark.parametrize(
    "template", ["../{SHARD_INDEX}", "/{SHARD_INDEX}", "a/../../{SHARD_INDEX}", "file://{SPLIT}", "\ud800"]
)
def test_a_name_cannot_leave_the_folder(folder, template):
    edit(folder / "dataset_info.json", splits=[{"name": "train", "shardLengths": [1], "filepathTemplate": template}])
    with pytest.raises(errors.InvalidArgumentError, match="no file inside the folder"):
        TFDSDataset(folder)


@pytest.mark.parametrize("name", ["this.Tensor", f"{MODULE}.new_feature.Hologram"])
def test_an_unknown_feature_is_named_and_not_imported(folder, name, capsys):
    (folder / "features.json").write_text(json.dumps(group(id=tensor() | {"pythonClassName": name})))
    with pytest.raises(errors.UnimplementedError, match=f"feature 'id': '{name}' is not supported"):
        TFDSDataset(folder)
    assert not capsys.readouterr().out


def test_the_older_layouts(tmp_path):
    def old(name, content):
        return {"type": f"{MODULE}.{name}", "content": content}

    pair = old("feature.Tensor", {"shape": [None, 2], "dtype": "int32"})
    inner = {
        "features": old("text_feature.Text", {}),
        "type": old("class_label_feature.ClassLabel", {"num_classes": 3}),
    }
    features = {
        "pairs": pair,
        "named": old("features_dict.FeaturesDict", inner),
        "words": old("sequence_feature.Sequence", {"feature": old("text_feature.Text", {}), "length": None}),
        "as_proto": old("tensor_feature.Tensor", json.dumps({"shape": {"dimensions": ["1"]}, "dtype": "bool"})),
        "as_json": feature("tensor_feature.Tensor", "jsonFeature", json=json.dumps(pair["content"])),
    }
    row = {
        "pairs": [1, 2, 3, 4],
        "named/features": "a",
        "named/type": 2,
        "words": ["b"],
        "as_proto": 1,
        "as_json": [5, 6],
    }
    (example,) = TFDSDataset(write(tmp_path / "1.0.0", old("features_dict.FeaturesDict", features), {"train": [[row]]}))
    assert example["pairs"].dtype == np.int32 and example["pairs"].tolist() == [[1, 2], [3, 4]]
    assert example["named"] == {"features": b"a", "type": 2} and example["words"].tolist() == [b"b"]
    assert example["as_proto"].tolist() == [True] and example["as_json"].tolist() == [[5, 6]]


def test_bytes_that_do_not_fit_name_their_record_and_feature(tmp_path):
    rows = [{"x": zlib.compress(bytes(8))}, {"x": zlib.compress(bytes(9))}, {"x": zlib.compress(bytes(8))[:-2]}]
    folder = write(tmp_path / "1.0.0", group(x=tensor([2], "int32", encoding="zlib")), {"train": [rows]})
    with pytest.warns(errors.SkippedDataWarning), iter(TFDSDataset(folder).ignore_errors()) as examples:
        assert [example["x"].tolist() for example in examples] == [[0, 0]]
    assert [(each.record, each.feature) for each in examples.skipped] == [(1, "x"), (2, "x")]
    with pytest.raises(errors.InvalidArgumentError, match=r"00001, item 1 of the source, feature 'x': its bytes"):
        tfrio.RecordSource(TFDSDataset(folder))[1]
    rewrite(next(folder.glob("toy-*")), [{"x": zlib.compress(bytes(10**7))}] * 3)
    with pytest.raises(errors.ResourceExhaustedError, match="max_batch_bytes"):
        list(TFDSDataset(folder, max_batch_bytes=10**5))


def test_an_image_of_another_shape_than_described(tmp_path):
    folder = write(tmp_path / "1.0.0", group(x=image((8, 8, 3))), {"train": [[{"x": frame(0)}]]})
    with pytest.raises(
        errors.InvalidArgumentError, match=r"'x': expected a value of shape \[8, 8, 3\], found \[16, 16"
    ):
        list(TFDSDataset(folder))


@pytest.mark.parametrize("kind", ["GIF", "BMP", "WEBP"])
def test_images_of_other_formats(tmp_path, kind):
    data = encoded(picture(6, 5), kind)
    (example,) = TFDSDataset(write(tmp_path / "1.0.0", group(x=image()), {"train": [[{"x": data}]]}))
    np.testing.assert_array_equal(example["x"], pillow(data, "RGB"))
    assert f"{kind} 6X5X3" == str(sniff(data)).upper()


def test_info(tmp_path):
    info = TFDSDataset(robot(tmp_path / "1.0.0")).info
    assert info.features["task"].names == ["push", "<b>pull</b>"] and info.features["task"].num_classes == 2
    assert info.features["steps"]["image"].shape == (None, 16, 16, 3) and info.splits == {"train": 4}
    assert "'image': <image uint8 (None, 16, 16, 3)>" in repr(info)


def test_only_what_is_used_is_decoded(tmp_path):
    dataset = TFDSDataset(robot(tmp_path / "1.0.0", broken=[41]))
    with pytest.raises(errors.InvalidArgumentError, match=r"record 2, .*'steps/image'"):
        list(dataset)
    assert list(dataset.map(tfrio.jit(lambda episode: episode["steps"]["image"].shape[0]))) == [3, 1, 12, 5]
    assert [own.max() for own in dataset.map(tfrio.jit(lambda episode: episode["steps"]["image"][-1]))] == [
        2,
        20,
        51,
        64,
    ]
    assert next(iter(TFDSDataset(dataset.info.folder, decode=False)))["steps"]["image"][1] == frame(1)


def test_frames_wait_encoded_and_fail_alone(tmp_path):
    episodes = TFDSDataset(robot(tmp_path / "1.0.0", broken=[41])).map(tfrio.jit(lambda episode: episode["steps"]))
    dataset = episodes.unbatch().shuffle(8, seed=0).ignore_errors().batch(100)
    plan = dataset.explain()
    assert "python" not in plan and plan.index("native  shuffle") < plan.index("decode each frame")
    with pytest.warns(errors.SkippedDataWarning, match="record 2, .*'steps/image'.*in part 1 of the record"):
        (batch,) = dataset
    assert np.array_equal(batch["image"][:, 0, 0, 0], batch["id"]) and len(batch["id"]) == 20 and 41 not in batch["id"]


def test_a_mixture_of_frames_waits_encoded(tmp_path):
    folders = robot(tmp_path / "a" / "1.0.0"), robot(tmp_path / "b" / "1.0.0", [7])
    parts = [TFDSDataset(folder).map(tfrio.jit(lambda episode: episode["steps"])).unbatch() for folder in folders]
    dataset = tfrio.Dataset.sample_from_datasets(parts, seed=0).shuffle(8, seed=0).batch(100)
    (batch,), plan = dataset, dataset.explain()
    assert plan.index("native  shuffle") < plan.index("decode each frame")
    assert np.array_equal(batch["image"][:, 0, 0, 0], batch["id"]) and len(batch["id"]) == 28


def test_steps_whose_arrays_differ_are_ragged(tmp_path):
    points = [np.arange(2 * count, dtype=np.int16).reshape(count, 2) for count in (2, 0, 1)]
    features = group(steps=steps(points=tensor([None, 2], "int16", encoding="bytes")))
    dataset = TFDSDataset(write(tmp_path / "1.0.0", features, {"train": [[{"steps/points": [*map(bytes, points)]}]]}))
    assert next(iter(dataset))["steps"]["points"].to_list() == [own.tolist() for own in points]
    assert [step["steps"]["points"].tolist() for step in dataset.unbatch()] == [own.tolist() for own in points]


def test_inspect(tmp_path, folder):
    output = ok("inspect", robot(tmp_path / "robot" / "1.0.0").parent)
    assert "toy 1.0.0" in output and "train (4)" in output and "2 labels: push, <b>pull</b>" in output
    exec(output[output.index("import tfrio") :], names := {})
    assert len(names["dataset"]) == 4
    assert report("inspect", folder)["tfds"]["splits"] == {"train": 20, "test": 5}


def test_view_shows_class_names_and_a_strip_of_frames(tmp_path):
    ok("view", robot(tmp_path / "1.0.0"), "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "&lt;b&gt;pull&lt;/b&gt; (1)" in page and "<b>pull" not in page
    assert page.count('class="strip"') == 3 and "steps/image, frame 11" in page


def test_convert_takes_a_split(tmp_path, folder):
    ok("convert", folder.parent, tmp_path / "out", "--split", "train[2:6]+test")
    assert ids(tfrio.TFRecordDataset(tmp_path / "out").parse()) == TRAIN[2:6] + TEST
    ok("convert", folder, tmp_path / "mixed", "--split", "train[50%:]", "--shuffle")
    assert sorted(mixed := ids(tfrio.TFRecordDataset(tmp_path / "mixed").parse())) == TRAIN[10:] != mixed
    assert "choose with --split" in refused(2, "convert", folder, tmp_path / "more")
    assert "no split 'valid'" in refused(2, "convert", folder, tmp_path / "more", "--split", "valid")
    assert "one TFDS folder" in refused(2, "convert", tmp_path / "out", tmp_path / "more", "--split", "train")


def test_a_shard_that_should_be_empty_is_checked(folder):
    rewrite(shard := folder / "toy-train.tfrecord-00001-of-00004", [{"id": 50}])
    for read in (list, tfrio.RecordSource):
        with pytest.raises(errors.DataLossError, match="lists 0 records for this shard"):
            read(TFDSDataset(folder))
    shard.unlink()
    with pytest.raises(errors.NotFoundError, match="00001-of-00004: the shard is missing"):
        TFDSDataset(folder)


@pytest.mark.parametrize(
    ("described", "words"),
    [
        (image((4, 4)), "features.json.*'x' has the shape"),
        (tensor(shape=(2**62, 2**62)), "features.json.*'x' would have more than"),
        (tensor(dtype="complex64"), "'x': TFDS cannot store complex numbers"),
    ],
)
def test_a_feature_that_cannot_be_is_named(tmp_path, described, words):
    with pytest.raises(errors.OpError, match=words):
        TFDSDataset(write(tmp_path / "1.0.0", group(x=described), {"train": [[]]}))


def test_a_group_of_no_features_is_no_column(tmp_path):
    dataset = TFDSDataset(write(tmp_path / "1.0.0", group(id=tensor(), x=group()), {"train": [[{"id": 1}]]}))
    with pytest.raises(errors.InvalidArgumentError, match="'x': it holds no array"):
        dataset.to_arrow().read_all()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_class_names_with_any_line_ends(tmp_path, end):
    folder = write(tmp_path / "1.0.0", group(y=label(2)), {"train": [[]]})
    (folder / "y.labels.txt").write_bytes(f"cat{end}big dog{end}".encode())
    assert TFDSDataset(folder).info.features["y"].names == ["cat", "big dog"]
