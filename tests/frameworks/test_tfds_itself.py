"""Folders that TensorFlow Datasets writes, read by it and by tfrio."""

import io
import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import tfrio

os.environ["NO_GCE_CHECK"] = "true"
import tensorflow_datasets as tfds

tfds.core.utils.gcs_utils._is_gcs_disabled = True
F, RANDOM = tfds.features, np.random.default_rng(0)


def numbers(dtype, *shape):
    """A function that makes an array. Each `None` is a random size."""

    def make():
        sizes = [RANDOM.integers(1, 5) if size is None else size for size in shape]
        if np.dtype(dtype).kind == "f":
            return RANDOM.normal(size=sizes).astype(dtype)
        return (
            RANDOM.integers(0, 2**64, sizes, np.uint64).astype(dtype)
            if dtype is not bool
            else RANDOM.random(sizes) < 0.5
        )

    return make


def tensor(dtype, *shape, **options):
    return F.Tensor(shape=shape, dtype=np.dtype(dtype).type, **options), numbers(dtype, *shape)


def image(dtype, *shape, **options):
    return F.Image(shape=shape, dtype=dtype, **options), numbers(dtype, *(size or 24 for size in shape))


def group(**parts):
    return {key: own[0] for key, own in parts.items()}, lambda: {key: own[1]() for key, own in parts.items()}


def sequence(part, length=None, kind=F.Sequence, least=0):
    return kind(part[0], length=length), lambda: [part[1]() for _ in range(length or RANDOM.integers(least, 4))]


TEXT = F.Text(), lambda: "é\0" * RANDOM.integers(3)
LABEL = F.ClassLabel(names=["cat", "dog", "é"]), lambda: RANDOM.integers(3)
BOX = F.BBoxFeature(), lambda: F.BBox(*np.sort(RANDOM.random(4)))
DTYPES = [bool, np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
DTYPES += [np.float16, np.float32, np.float64]
FEATURES = {
    **{f"{np.dtype(dtype)}": tensor(dtype, 2, None) for dtype in DTYPES},
    **{
        f"{np.dtype(dtype)}_bytes": tensor(dtype, None, 2, encoding="bytes")
        for dtype in DTYPES
        if dtype is not np.uint32
    },
    "scalar": (F.Scalar(np.float64), RANDOM.random),
    "scalar_zlib": tensor(np.int32, encoding="zlib"),
    "optional": (F.Tensor(shape=(2,), dtype=np.int32, optional=True), lambda: [None, [1, 2]][RANDOM.integers(2)]),
    "middle": tensor(np.int32, 2, None, 3),
    "shaped": tensor(np.float32, None, 2, None, encoding="zlib"),
    "strings": (F.Tensor(shape=(None,), dtype=np.str_), lambda: ["a"] * RANDOM.integers(1, 3)),
    "with/slash": group(label=LABEL, text=TEXT),
    "jpeg": image(np.uint8, None, None, 3, encoding_format="jpeg"),
    "grey": image(np.uint8, 9, 7, 1),
    "alpha": image(np.uint8, 5, None, 4),
    "deep": image(np.uint16, None, None, 1),
    "depth": image(np.float32, 6, 5, 1),
    "mask": (F.LabeledImage(labels=["sky", "sea"], shape=(4, 4, 1)), numbers(np.uint8, 4, 4, 1)),
    "video": (F.Video((None, 8, 8, 3), "jpeg"), numbers(np.uint8, None, 8, 8, 3)),
    "audio": (F.Audio(sample_rate=8000), numbers(np.int64, None)),
    "stereo": (F.Audio(shape=(None, 2), dtype=np.int16), numbers(np.int16, None, 2)),
    "pair": (F.Translation(["de", "en"]), lambda: {"de": "Hund", "en": "dog"}),
    "many": (F.TranslationVariableLanguages(["de", "en"]), lambda: {"de": ["Hund", "Köter"], "en": "dog"}),
    "objects": sequence(group(box=BOX, label=LABEL, name=TEXT, mask=image(np.uint8, 4, 4, 1))),
    "three": sequence(tensor(np.float32, 2), 3),
    "packed": sequence(tensor(np.int16, 2, 2, encoding="zlib"), least=1),
    "twice": sequence(sequence(tensor(np.int32, 2))),
    "thrice": sequence(group(words=sequence(sequence(TEXT)))),
    "albums": sequence(sequence(image(np.uint8, None, None, 3), least=1), least=1),
    "steps": sequence(
        group(
            seen=group(image=image(np.uint8, 8, 8, 3, encoding_format="jpeg"), depth=image(np.float32, 4, 4, 1)),
            action=tensor(np.float64, 3),
            is_last=tensor(bool),
            tokens=sequence(tensor(np.int32)),
            points=tensor(np.float32, None, 3, encoding="zlib"),
            grid=tensor(np.uint8, None, None, encoding="bytes"),
        ),
        kind=F.Dataset,
        least=1,
    ),
}


def prepared(folder, features, sizes, shards):
    class Toy(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION, name = tfds.core.Version("1.2.3"), "toy"

        def _info(self):
            return tfds.core.DatasetInfo(builder=self, features=F.FeaturesDict(features[0]), disable_shuffling=True)

        def _split_generators(self, _):
            return {name: self._generate_examples(size) for name, size in sizes.items()}

        def _generate_examples(self, size):
            return ((number, features[1]()) for number in range(size))

    builder = Toy(data_dir=folder)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False, num_shards=shards)
    )
    return builder


def theirs(builder, split, **options):
    return builder.as_dataset(split=split, read_config=tfds.ReadConfig(interleave_cycle_length=1), **options)


def plain(value):
    """Lists in dicts, with the dtype of each array. A dataset of steps is stacked."""
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if hasattr(value, "element_spec"):
        return stacked([plain(step) for step in value])
    if hasattr(value, "row_splits"):
        (dtype, rows), splits = plain(value.values), np.asarray(value.row_splits)
        return dtype, [rows[start:end] for start, end in itertools.pairwise(splits)]
    value = value.numpy() if hasattr(value, "numpy") else value
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    return array.dtype.name, array.tolist()


def stacked(steps):
    if isinstance(steps[0], dict):
        return {key: stacked([step[key] for step in steps]) for key in steps[0]}
    return steps[0][0], [values for _, values in steps]


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    builder = prepared(tmp_path_factory.mktemp("all"), group(**FEATURES), {"train": 12}, 2)
    return builder, [plain(example) for example in theirs(builder, "train")]


@pytest.mark.parametrize("key", FEATURES)
def test_each_feature(everything, key):
    builder, examples = everything
    dataset = tfrio.TFDSDataset(builder.data_dir).map(tfrio.jit(lambda example: example[key]))
    assert [plain(value) for value in dataset] == [example[key] for example in examples]


def test_whole_examples_and_the_info(everything):
    builder, examples = everything
    dataset = tfrio.TFDSDataset(os.path.dirname(builder.data_dir))
    assert [plain(example) for example in dataset] == [plain(own) for own in tfrio.RecordSource(dataset)] == examples
    features = dataset.info.features
    assert features["with/slash"]["label"].names == features["objects"]["label"].names == ["cat", "dog", "é"]
    assert features["mask"].names == ["sky", "sea"] and features["audio"].sample_rate == 8000
    steps = dataset.map(tfrio.jit(lambda example: example["steps"])).unbatch()
    assert [plain(step) for step in steps] == [plain(step) for own in theirs(builder, "train") for step in own["steps"]]


def test_splits_round_alike(tmp_path):
    count = itertools.count()
    builder = prepared(tmp_path, group(id=(np.int64, lambda: next(count))), {"train": 250, "b": 7, "a": 11}, 3)
    splits = ["all", "train[5:-7]+b", "train[1shard]", "train[-2shard:]", "train[:1shard]+a[-3:]", "train[10:50%]"]
    splits += [f"{name}[{own}%:]+{name}[:-{own}%]" for name in ("train", "b") for own in (1, 3, 7, 33.3, 50, 64.2)]
    for split in splits:
        ours = [example["id"] for example in tfrio.TFDSDataset(builder.data_dir, split)]
        assert ours == [example["id"] for example in theirs(builder, split).as_numpy_iterator()], split


def test_audio_that_is_kept_as_files(tmp_path):
    """TFDS needs other packages to decode these, so the samples that were written stand in for its values."""
    samples, file = numbers(np.int16, 300)(), io.BytesIO()
    soundfile.write(file, samples, 8000, format="WAV")
    audio = F.Audio(file_format="wav", lazy_decode=True), lambda: io.BytesIO(file.getvalue())
    folder = prepared(tmp_path, group(speech=audio), {"train": 1}, 1).data_dir
    assert [plain(example) for example in tfrio.TFDSDataset(folder)] == [{"speech": ("int64", samples.tolist())}]
    assert list(tfrio.TFDSDataset(folder, decode=False)) == [{"speech": file.getvalue()}]


def test_tfds_itself_runs_on_the_drop_in(tmp_path):
    (script := tmp_path / "read.py").write_text(
        """
import sys
import numpy as np, tensorflow_datasets as tfds

tfds.core.utils.gcs_utils._is_gcs_disabled = True
info = tfds.core.DatasetIdentity("toy", tfds.core.Version("1.0.0"), sys.argv[1], "toy")
features = tfds.features.FeaturesDict({"id": np.int64})
writer = tfds.core.SequentialWriter(tfds.core.DatasetInfo(builder=info, features=features), 2)
writer.initialize_splits(["train"])
writer.add_examples({"train": [{"id": n} for n in range(5)]})
writer.close_all()
dataset = tfds.builder_from_directory(sys.argv[1]).as_dataset("train[1:]")
assert "parse what is used, map(traced) (workers)" in dataset.explain()
print(type(dataset).__module__.split(".")[0], sorted(int(row["id"]) for row in tfds.as_numpy(dataset)))
"""
    )
    command = [sys.executable, "-m", "tfrio.compat", script, tmp_path]
    assert subprocess.check_output(command, text=True).splitlines()[-1] == "tfrio [1, 2, 3, 4]"
