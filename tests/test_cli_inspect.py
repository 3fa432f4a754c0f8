"""`inspect`, `bench`, and the demo that uses them."""

import io
import math
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import jpeg, ok, refused, report, write
from PIL import Image
from sounds import flac, wav

import tfrio


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pasted(*arguments):
    """The elements of the dataset that `inspect` ends with."""
    text, names = ok("inspect", *arguments), {}
    exec(text[text.index("\nimport tfrio\n") :], names)
    return list(names["dataset"])


def by_key(summary):
    return {feature["key"]: feature for feature in summary["features"]}


def test_types_presence_lengths_and_ranges():
    rows = [
        {"id": -(2**63), "ids": [1, 2, 3], "score": 0.5},
        {"id": 2**63 - 1, "ids": np.array([], np.int64), "score": math.nan},
        {"id": 0, "score": np.float32(0.1)},
    ]
    summary = report("inspect", write("data", rows, "ZLIB"))
    assert [summary[key] for key in ("kind", "records", "compression", "sampled")] == ["Example", 3, ["zlib"], False]
    assert summary["record_bytes"]["max"] == max(len(tfrio.serialize_example(row)) for row in rows)
    lines = [" ".join(line.split()) for line in ok("inspect", "data").splitlines()]
    assert "id int64 100% 1 -9223372036854775808 to 9223372036854775807" in lines
    assert "ids int64 66.6% 0 to 3 1 to 3" in lines
    assert "score float 100% 1 0.1 to 0.5, 1 NaN or infinite" in lines
    assert [row["ids"].values.tolist() for row in pasted("data")] == [[1, 2, 3], [], []]


def test_what_bytes_look_like():
    Image.new("L", (4, 4)).save(png := io.BytesIO(), "PNG")
    row = {"JPEG": jpeg(), "PNG": png.getvalue(), "text": "naïve\n", "raw": b"\0\1\2"}
    row["tensor"] = tfrio.serialize_tensor(np.eye(2, dtype=np.int16))
    row |= {"WAV": wav(np.zeros((16, 1), np.int16)), "FLAC": flac(np.zeros((16, 1), np.int16))}
    features = by_key(report("inspect", write("data", [row])))
    assert {key: feature["content"] for key, feature in features.items()} == {key: [key] for key in row}
    assert "tfrio.TensorFeature(tfrio.int16)" in ok("inspect", "data")


def test_sequence_examples():
    write("data", [({"x": 1}, {"x": np.zeros((steps, 3), np.float32)}) for steps in (2, 5)])
    assert "2 to 5 steps of 3" in ok("inspect", "data") and report("inspect", "data")["kind"] == "SequenceExample"
    assert [row["x_list"].shape for row in pasted("data")] == [(2, 3), (5, 3)]


def test_the_spec_runs_whatever_the_keys_and_names_are():
    keys = ["it's", 'say "x"', "a\nimport os", "back\\slash", "", "猫\x1b"]
    assert set(pasted(write("a'b\n", [dict.fromkeys(keys, 1)]))[0]) == set(keys)
    assert len(pasted(*(write(f"part-{number}", [{"a": 1}]) for number in range(5)))) == 5


def test_a_feature_of_two_kinds_does_not_hide_the_others():
    write("data", [{"a": 1, "b": 1}, {"a": 2, "b": "one"}])
    assert "# No spec fits 'b', which holds int64 or bytes." in ok("inspect", "data")
    assert pasted("data") == [{"a": 1}, {"a": 2}]


def test_records_of_other_kinds():
    example = tfrio.serialize_example({"a": 1})
    list_of_examples = (b"\n%c" % len(example) + example) * 2
    for records in ([b"plain text"], [b"\x08\x01"], [list_of_examples]):
        assert report("inspect", write("data", records))["kind"] == "other"
        assert pasted("data") == records
    assert report("inspect", write("data", []))["kind"] == "none"
    summary = report("inspect", write("data", [example] * 100 + [b"plain text"]))
    assert (summary["kind"], summary["other_records"]) == ("Example", 1)
    with pytest.warns(tfrio.errors.SkippedDataWarning):
        assert len(pasted("data")) == 100


def test_a_sample_stops_at_its_bytes_and_a_short_file_leaves_its_share(monkeypatch):
    monkeypatch.setattr("tfrio.cli.summary._SAMPLE_BYTES", 3000)
    files = [write("short", [bytes(100)] * 2), write("long", [bytes(100)] * 99), write("huge", [bytes(5000)] * 2)]
    assert report("inspect", *files)["records_looked_at"] == 2 + 14 + 1


def test_a_sample_is_spread_and_owned_up_to(monkeypatch):
    monkeypatch.setattr("tfrio.cli.summary.SAMPLE_RECORDS", 10)
    files = [write(f"part-{start}", [{"id": start + n} for n in range(20)]) for start in (0, 100)]
    summary = report("inspect", *files)
    assert (summary["sampled"], summary["records"], by_key(summary)["id"]["values"]["max"]) == (True, 40, 104)
    assert "only 10 records from the start of 2 files" in ok("inspect", *files)
    summary = report("inspect", *files, "--all")
    assert (summary["sampled"], by_key(summary)["id"]["values"]["max"]) == (False, 119)


@pytest.mark.parametrize(
    ("row", "stages"),
    [
        (b"plain text", ["read", "checksum"]),
        ({"id": 1}, ["read", "checksum", "parse"]),
        (({"image": jpeg()}, {"steps": [[1], [2]]}), ["read", "checksum", "parse", "decode", "pad"]),
    ],
    ids=["other", "fixed", "images and lists"],
)
def test_bench_measures_the_stages_that_apply(row, stages):
    result = report("bench", write("data", [row] * 20), "--seconds", 0.001)
    assert [each["stage"] for each in result["results"] if each["threads"] == 1] == stages
    assert result["limit"] in stages and result["records"] == 20
    assert result["stats"]["stages"][0]["elements"] == 20
    for each in result["results"]:
        assert each["gb_per_s"] == pytest.approx(each["records_per_s"] * result["bytes"] / 20e9)


def test_bench_needs_records():
    assert "no records" in refused(1, "bench", write("data", []))


@pytest.mark.parametrize(
    ("rows", "words"),
    [(None, "tokens/s"), ([{"ids": [1, 2]}, {"ids": [3]}], "ids_length"), ([b"plain text"], "b'plain text'")],
)
def test_demo(rows, words, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["demo.py", *([write("data", rows)] if rows else [])])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(str(Path(__file__).parents[1] / "examples/demo.py"), run_name="__main__")
    assert words in capsys.readouterr().out


def test_an_image_of_16_bits_is_told_apart_and_gets_a_spec_that_keeps_them():
    Image.new("I;16", (3, 2)).save(png := io.BytesIO(), "PNG")
    write("masks", [{"mask": png.getvalue()}])
    text = ok("inspect", "masks")
    assert "PNG uint16 2x3x1" in text and "tfrio.ImageFeature(dtype=tfrio.uint16)" in text
    Image.new("L", (4, 2)).save(shallow := io.BytesIO(), "PNG")
    write("mixed", [{"mask": image.getvalue()} for image in (png, png, shallow)])
    text = ok("inspect", "mixed")
    assert "PNG uint16, PNG," in text and "tfrio.ImageFeature()" in text
