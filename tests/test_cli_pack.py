"""`pack`."""

import collections
import json
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from commands import everything_in, jpeg, ok, read, refused, report
from PIL import Image

import tfrio


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, count in (("cats", 10), ("犬", 20)):
        os.makedirs(f"in/{name}")
        for number in range(count):
            Path(f"in/{name}/{number}.JPG").write_bytes(jpeg(40, 60))


def rows(files):
    return {row["image/filename"].decode(): row for row in tfrio.TFRecordDataset(files).parse()}


def test_the_layout():
    ok("pack", "in", "out", "--shards", 2)
    assert json.loads(Path("out/labels.json").read_bytes()) == {"cats": 0, "犬": 1}
    packed = rows("out/train@2")
    assert packed["犬/3.JPG"] == {
        "image/encoded": jpeg(40, 60),
        "image/format": b"jpeg",
        "image/height": 40,
        "image/width": 60,
        "image/class/label": 1,
        "image/class/text": "犬".encode(),
        "image/filename": "犬/3.JPG".encode(),
    }
    labels = [row["image/class/label"] for row in packed.values()]
    assert len(labels) == 30 and labels[:15] != sorted(labels[:15])


def test_a_real_folder():
    for name in ("in/cats/more", "in/.git", "in/broken only"):
        os.mkdir(name)
    Image.new("RGBA", (5, 4)).save("in/cats/really a png.jpg", "PNG")
    Image.new("CMYK", (5, 4)).save("in/cats/more/print.jpeg")
    Image.new("P", (5, 4)).save("in/cats/old.gif")
    os.symlink("..", "in/cats/more/loop")
    os.symlink("absent", "in/cats/dangling.jpg")
    junk = {"cats/.DS_Store": b"\0", "cats/Thumbs.db": b"\xd0\xcf", "cats/empty.jpg": b"", "loose.jpg": jpeg()}
    junk |= {"cats/cut.jpg": jpeg(400, 400)[:-900], "broken only/a.gif": b"GIF89a"}
    for name, content in junk.items():
        Path("in", name).write_bytes(content)

    result = report("pack", "in", "out")
    others = [".git", "broken only", "cats/more/loop", "cats/dangling.jpg"]
    assert {each["path"] for each in result["left_out"]} == {f"in/{name}" for name in [*junk, *others]}
    assert result["labels"] == {"cats": 0, "犬": 1} and result["records"] == {"train": 33}
    formats = [
        rows("out")[f"cats/{name}"]["image/format"] for name in ("really a png.jpg", "more/print.jpeg", "old.gif")
    ]
    assert formats == [b"png", b"jpeg", b"png"]
    images = tfrio.TFRecordDataset("out").parse({"image/encoded": tfrio.ImageFeature(3, (8, 8))}).batch(64)
    assert next(iter(images))["image/encoded"].shape == (33, 8, 8, 3)


def test_the_split_is_seeded_and_takes_its_share_of_each_class():
    for out, seed in (("a", 1), ("b", 1), ("c", 2)):
        ok("pack", "in", out, "--validation", 0.2, "--seed", seed)
    validation, train = rows("a/validation-*"), rows("a/train-*")
    assert collections.Counter(row["image/class/label"] for row in validation.values()) == {0: 2, 1: 4}
    assert len(train) == 24 and not train.keys() & validation.keys()
    assert read("a") == read("b") and validation.keys() != rows("c/validation-*").keys()


@pytest.mark.parametrize(("size", "shape"), [("20", (20, 30)), ("100", (40, 60)), ("16x50", (16, 50))])
def test_resizing(size, shape):
    ok("pack", "in", "out", "--resize", size)
    row = rows("out")["cats/0.JPG"]
    assert tfrio.image_shape(row["image/encoded"])[:2] == (row["image/height"], row["image/width"]) == shape


def test_an_earlier_run_is_replaced_only_by_force():
    ok("pack", "in", "out", "--shards", 2, "--validation", 0.5)
    assert "--force" in refused(2, "pack", "in", "out")
    ok("pack", "in", "out", "--force")
    assert everything_in("out") == ["labels.json", "train-00000-of-00001"]


RAMP = np.arange(0, 4000, 125).reshape(4, 8)


@pytest.mark.parametrize(("mode", "dtype"), [("I;16", "<u2"), ("I;16B", ">u2")])
def test_sixteen_bits_are_kept(mode, dtype):
    Image.frombytes(mode, (8, 4), RAMP.astype(dtype).tobytes()).save("in/cats/deep.tif")
    for options, expected in (([], RAMP), (["--resize", "8x8"], None)):
        ok("pack", "in", "out", "--force", *options)
        pixels = tfrio.decode_image(rows("out")["cats/deep.tif"]["image/encoded"], tfrio.ImageFeature(dtype="uint16"))
        if expected is None:
            expected = tfrio.transform_image(RAMP.astype(np.uint16), size=(8, 8), antialias=True)
        assert np.array_equal(pixels, np.atleast_3d(expected))


def test_transparency_is_kept():
    Image.new("LA", (2, 2), (0, 77)).save("in/cats/glyph.tif")
    ok("pack", "in", "out")
    assert tfrio.decode_image(rows("out")["cats/glyph.tif"]["image/encoded"])[0, 0].tolist() == [0, 0, 0, 77]


def test_what_png_would_change_is_left_out():
    Image.fromarray(RAMP.astype(np.int32)).save("in/cats/a.tif")
    Image.fromarray(RAMP.astype(np.float32)).save("in/cats/b.tif")
    Image.new("L", (2, 2)).save("in/cats/c.tif", save_all=True, append_images=[Image.new("L", (2, 2), 9)])
    tags = {256: 1, 257: 1, 258: 16, 262: 2, 273: 8, 277: 3, 279: 6}  # one RGB pixel of 16 bits a channel
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    Path("in/cats/d.tif").write_bytes(b"II*\0" + struct.pack("<I4H", 14, 1, 2, 3, len(tags)) + entries + bytes(4))
    result = report("pack", "in", "out")
    assert result["records"] == {"train": 30}
    for each, words in zip(result["left_out"], ["32-bit", "floating-point", "2 frames", "16 bits"], strict=True):
        assert words in each["reason"]


def test_wrong_folders():
    assert "class folder" in refused(1, "pack", "in/cats", "out")
    assert "input folder" in refused(2, "pack", "in", "in/out")
    assert everything_in(".") == ["in"]
