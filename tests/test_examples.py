"""Runs each workflow in examples/ as a program, and checks what it wrote and reads."""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from elements import listed
from PIL import Image

import tfrio

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return SimpleNamespace(**runpy.run_path(str(EXAMPLES / name), run_name="__main__"))

    monkeypatch.chdir(tmp_path)
    return run


def test_image_folders(run):
    batches = list(run("image_folders.py").read())
    assert json.loads(Path("labels.json").read_text()) == {"blue": 0, "green": 1, "red": 2}
    images, labels = (
        np.concatenate([batch[key] for batch in batches]) for key in ("image/encoded", "image/class/label")
    )
    assert images.shape == (12, 32, 32, 3) and np.bincount(labels).tolist() == [4, 4, 4]
    assert np.abs(images - 200 * np.eye(3)[2 - labels, None, None]).max() <= 2
    assert listed(tfrio.TFRecordDataset("photos.tfrecord").parse())[1] == {
        "image/encoded": Path("photos/blue/1.jpg").read_bytes(),
        "image/format": b"jpeg",
        "image/class/label": 0,
        "image/height": 41,
        "image/width": 60,
    }


def test_image_folders_takes_a_folder(run):
    Path("own/cat").mkdir(parents=True)
    Image.new("L", (5, 7), 80).save("own/cat/a.JPEG")
    (batch,) = run("image_folders.py", "own").read()
    assert np.array_equal(batch["image/encoded"], np.full((1, 32, 32, 3), 80))


def test_raw_shards(run):
    batches = list(run("raw_shards.py").read())
    assert sorted(path.name for path in Path().iterdir()) == ["images-00000-of-00002", "images-00001-of-00002"]
    for batch in batches:
        assert batch["image"].shape == (25, 28, 28, 1) and (batch["label"] == batch["image"].T).all()
    epochs = np.reshape([batch["label"] for batch in batches], (3, 50)).tolist()
    assert all(sorted(epoch) == list(range(50)) for epoch in epochs) and len(set(map(tuple, epochs))) == 3


def test_ocr_lines(run):
    example, texts = run("ocr_lines.py"), {"train": [], "test": []}
    for split, found in texts.items():
        for batch in example.read(split):
            assert batch["image"].shape == (4, 32, batch["width"].max(), 1)
            assert np.array_equal(batch["sparse_label"].to_dense(example.BLANK), batch["label"])
            for image, width, label, length in zip(
                *map(batch.get, ("image", "width", "label", "label_length")), strict=True
            ):
                found.append("".join(example.ALPHABET[letter] for letter in label[:length]))
                assert np.array_equal(image[:, :width], tfrio.decode_image(example.draw(found[-1])))
                assert (image[:, width:] == 255).all()
    assert len(texts["test"]) == 4 and sorted(texts["train"] + texts["test"]) == sorted(example.LINES)


def test_raw_resize(run):
    example = run("raw_resize.py")
    tiles = np.hsplit(np.asarray(Image.open("batch.png")).astype(int), 4)
    for size, element, tile in zip(example.SIZES, example.read(), tiles, strict=True):
        assert np.array_equal(element["image"], example.gradient(*size))
        assert np.abs(tile - Image.fromarray(element["image"]).resize((224, 224), Image.BILINEAR)).max() <= 1


def test_integers(run):
    example = run("integers.py")
    digits = listed(example.digits())
    assert len(digits) == 3 and digits[1] == ([[1, 0, 0, 4], [1, 0, 0, 5], [1, 0, 0, 0], [1, 0, 0, 1]], [0, 1, 0, 1])
    assert listed(example.sentences()) == 2 * [
        ([[2, 0], [2, 3]], [[2, 1], [3, 1]]),
        ([[2, 3, 4, 0], [2, 3, 4, 5]], [[4, 2, 1], [5, 3, 1]]),
    ]


def test_video_clips(run):
    dataset, starts = run("video_clips.py").read(), set()
    for batch in dataset.repeat(3):
        assert batch["frames"].shape == (4, 8, 32, 32, 3)
        for numbers, label in zip(batch["frames"][:, :, 0, 0, 0] // 2, batch["label"], strict=True):
            assert numbers.tolist() == np.minimum(numbers[0] + 2 * np.arange(8), 10 * label + 9).tolist()
            starts.add((label, numbers[0]))
    assert len(starts) > 24 and "python" not in dataset.explain()
