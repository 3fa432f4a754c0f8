"""`convert`."""

import datetime
import decimal
import gzip
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import everything_in, ok, read, refused, report, run, write

import tfrio
from tfrio._interop.from_arrow import as_columns
from tfrio.cli import json_reader

FLOATS = np.array([math.nan, math.inf, -math.inf, -0.0, 1e-45, 3.4028235e38, 0.1, 7.038531e-26], np.float32)
NO_INTS, NO_FLOATS, NO_BYTES = (np.array([], dtype) for dtype in (np.int64, np.float32, object))
ROUND_TRIPS = {
    "numbers": [{"i": [-(2**63), 2**63 - 1], "f": FLOATS}, {"i": 2**53 + 1, "f": FLOATS[3:]}, {"f": 2.0}],
    "large floats": [{"f": np.float32(123456789)}, {"f": np.array([2**31, 2**63, 1.7e18, 1e30], np.float32)}],
    "strings": [{"s": "猫\u2028\x85", "b": b"\xff\0"}, {"s": "", "b": "text"}, {"s": "NaN", "b": [b"", b"\x80"]}],
    "missing and empty": [{"i": 1, "f": NO_FLOATS, "s": NO_BYTES}, {}, {"i": NO_INTS, "s": "x"}],
    "missing scalars": [{"i": 2**63 - 1, "s": "x"}, {}, {"s": "y", "f": math.nan}],
    "no kind": [{"a": [], "b": []}, {"a": [1]}, {}],
    "sequences": [
        ({"x": 1}, {"x": [[1.5], [2.5, 3.5]], "words": [["a"], NO_BYTES], "never": []}),
        ({}, {"x": [], "words": [[b"\xff"]]}),
        {"x": 2},
    ],
    "odd keys": [{"": 1, "a/b": 2, "$float": 3, "a.b": 4}, {"$record": "x"}, {"$feature_lists": 1}],
    "other records": [b"plain text", b"", {"a": 1}, b"\x08\x01"],
    "no features": [{}, {}],
    "nothing": [],
}
CLEAN = '{"id": 1, "x": 1.0, "name": "é"}\n{"id": 2, "x": 2.5}\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def records():
    return read(write("data", [b"%04d" % number for number in range(1000)]))


def from_json(content, name="rows.jsonl"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    ok("convert", name, "out", "--force")
    return read("out")


def examples(*rows):
    return [tfrio.serialize_example(row) for row in rows]


def test_shards_by_count(records):
    assert ok("convert", "data", "new/set", "--shards", 3).endswith("new/set@3\n")
    assert [read(tfrio.shard_name("new/set", n, 3)) for n in range(3)] == [records[n::3] for n in range(3)]


def test_shards_by_size(records):
    files = report("convert", "data", "set", "--max-shard-bytes", "8kB")["files"]
    assert [os.path.getsize(name) for name in files] == [8000, 8000, 4000] and read("set@3") == records


def test_force_replaces_a_whole_set_but_never_the_input(records):
    ok("convert", "data", "set", "--shards", 3)
    ok("index", "set@3")
    assert "--force" in refused(2, "convert", "data", "set", "--shards", 2)
    assert "is an input" in refused(2, "convert", "set@3", "set", "--shards", 2, "--force")
    ok("convert", "data", "set", "--shards", 2, "--force")
    assert everything_in(".") == ["data", "set-00000-of-00002", "set-00001-of-00002"]


def test_compression(records):
    ok("convert", "data", "a.gz")
    ok("convert", "a.gz", "b", "--compression", "ZLIB")
    ok("convert", "b", "c", "--compression", "none")
    for name, compression in (("a.gz", "GZIP"), ("b", "ZLIB"), ("c", "")):
        assert list(tfrio.TFRecordDataset(name, compression)) == records


def test_shuffle_is_a_seeded_permutation_whatever_the_compression(records):
    for source, out, seed in (("data", "a", 1), (write("packed", records, "GZIP"), "b", 1), ("data", "c", 2)):
        ok("convert", source, out, "--shuffle", "--seed", seed)
    assert sorted(read("a")) == records and read("c") != read("a") == read("b")
    assert 400 < np.mean([int(record) for record in read("a")[:100]]) < 600
    assert everything_in(".") == ["a", "b", "c", "data", "packed"]


def test_a_failure_keeps_the_older_output(records):
    Path("cut").write_bytes(Path("data").read_bytes()[:-3])
    for out in ("out", "out.jsonl", "out.parquet"):
        Path(out).write_text("precious")
        assert "record 999" in refused(1, "convert", "cut", out, "--force")
        assert Path(out).read_text() == "precious"
    assert len(everything_in(".")) == 5


@pytest.mark.parametrize("middle", ["rows.jsonl", "rows.jsonl.gz", "rows.parquet"])
@pytest.mark.parametrize("case", ROUND_TRIPS)
def test_a_round_trip_keeps_every_value(case, middle):
    warning = run("convert", write("data", ROUND_TRIPS[case]), middle).err
    assert ("kept whole" in warning) == ((case, middle) == ("other records", "rows.parquet"))
    result = run("convert", middle, "back")
    assert (result.status, result.err) == (0, "") and read("back") == read("data")


def test_a_key_of_several_kinds_survives_json_and_is_refused_by_parquet():
    write("data", [{"a": 1}, {"a": 1.0}, {"a": "1"}, {"a": 2}])
    assert from_json(ok("head", "data")) == read("data")
    assert "'a'" in refused(1, "convert", "data", "rows.parquet")


def test_json_is_strict_and_plain_where_it_can_be():
    write("data", [{"a": 1, "b": [1], "f": FLOATS[6], "n": math.nan, "s": b"\xff"}, {"b": [1, 2]}])
    first = {"a": 1, "b": [1], "f": 0.1, "n": {"$float": "NaN"}, "s": {"$base64": "/w=="}}
    assert json.loads(ok("head", "data", "-n", 1)) == first


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n \n\ufeff"),
        CLEAN.rstrip(),
        CLEAN.replace("1.0", "1"),
        CLEAN.replace("2.5", '2.5, "name": null'),
        CLEAN.replace('"id": 1', '"id": true'),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=range(10),
)
def test_json_lines_as_people_save_them(content):
    assert from_json(content, "no extension") == examples({"id": 1, "x": 1.0, "name": "é"}, {"id": 2, "x": 2.5})


def test_nested_objects_and_bare_nan():
    assert from_json('{"a": {"b": 1, "c": {"d": NaN}}}') == examples({"a/b": 1, "a/c/d": math.nan})


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b'{"a": "1"}', "a number in rows.jsonl, line 1"),
        (b'{"b": [1, "x"]}', "both text and numbers"),
        (b'{"a": [1, null]}', "null"),
        (b'{"a": [[1], [2]]}', "flat list"),
        (b'{"a": 1, "a": 2}', "twice"),
        (b'{"b": {"c": 1}, "b/c": 2}', "twice"),
        (b'{"a": 9223372036854775808}', "does not fit int64"),
        (b'{"b": 1e39}', "does not fit float32"),
        (b'{"b": 1e999}', "does not fit float32"),
        (b'{"b": 1e-50}', "does not fit float32"),
        (b'{"b": -1.0e-999}', "does not fit float32"),
        (b'{"b": 123456789.0}', "does not fit float32"),
        (b'{"b": [16777217, 0.5]}', "does not fit float32"),
        (b'{"$feature_lists": false}', "list of steps"),
        (b'{"b": "caf\xe9"}', "UTF-8"),
        (b'{"caf\xe9": 1}', "UTF-8"),
        (b'{"b": {"$base64": "?"}}', "base64"),
        (b'{"b": {"$int64": 1.5}}', "cannot hold"),
        (b'{"a": 1', "one JSON object"),
        (b"1", "one JSON object"),
        (b'[{"a": 1},', "found an array"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_line(line, words):
    Path("rows.jsonl").write_bytes(b'{"a": 1}\n\n' + line)
    message = refused(1, "convert", "rows.jsonl", "out")
    assert message.startswith("tfrio: rows.jsonl, line 3: ") and words in message
    assert everything_in(".") == ["rows.jsonl"]


def test_lost_digits_are_told_once_for_each_key():
    times = '{"at": 1700000001.0}\n{"at": 1700000000.5}\n'
    Path("rows.jsonl").write_text('{"a": 0.1}\n{"a": 0.123456789012}\n{"a": 0.23456789012}\n' + times)
    first, second = run("convert", "rows.jsonl", "out").err.splitlines()
    assert "line 2: key 'a': floats have 32 bits, so 0.123456789012 is stored as 0.12345679" in first
    assert "line 4: key 'at'" in second and len(read("out")) == 5


def test_ids_in_a_float_column_are_refused():
    Path("rows.jsonl").write_text('{"user": 123456790}\n{"user": 0.5}\n')
    assert "line 1: key 'user': 123456790 does not fit float32" in refused(1, "convert", "rows.jsonl", "out")
    pq.write_table(pa.table({"user": [123456789.0, None, 123456790.0]}), "rows.parquet")
    assert "'user': 123456789 does not fit float32" in refused(1, "convert", "rows.parquet", "out")


def test_a_null_in_a_dictionary_is_a_missing_key():
    column = pa.DictionaryArray.from_arrays([0, 1], pa.array([2**53 + 1, None]))
    with tfrio.TFRecordWriter("out") as writer:
        writer.write_batch(as_columns(pa.record_batch({"id": column})))
    assert read("out") == examples({"id": 2**53 + 1}, {})


def test_a_json_line_has_a_limit(monkeypatch):
    monkeypatch.setattr(json_reader, "_LONGEST_INFLATED_LINE", 3 << 20)
    fits, too_long = (json.dumps({"a": "x" * ((3 << 20) - 9 + more)}) + "\n" for more in (0, 1))
    assert len(from_json(gzip.compress(fits.encode() * 2, 1))) == len(from_json(too_long * 2)) == 2
    Path("rows.jsonl").write_bytes(gzip.compress(("\n" + fits + too_long).encode(), 1))
    assert "line 3: a line may have at most 3145728" in refused(1, "convert", "rows.jsonl", "other")


@pytest.mark.parametrize("processes", [1, 3])
def test_json_lines_give_one_result_on_any_number_of_processes(monkeypatch, processes):
    monkeypatch.setattr(json_reader, "_TASK_CHARACTERS", 40)
    monkeypatch.setattr("tfrio.cli.processes.default_threads", lambda: processes)
    rows = [{"id": n, "late": 0.5 if n == 40 else n, "fine": 0.1234567891 * (n > 20)} for n in range(60)]
    Path("rows.jsonl").write_text(text := "".join(json.dumps(row) + "\n" for row in rows))
    status, _, warned = run("convert", "rows.jsonl", "rows")
    assert status == 0 and warned.count("warning") == 1 and "line 22: key 'fine'" in warned
    assert read("rows") == examples(*(row | {key: np.float32(row[key]) for key in ("late", "fine")} for row in rows))
    Path("rows.jsonl").write_text(text + '{"late": "text"}\n{\n' * 9)
    assert "line 61: key 'late': found text, but a number in rows.jsonl, line 41" in refused(
        1, "convert", "rows.jsonl", "x"
    )


def test_parquet_has_the_types_that_people_expect():
    ok("convert", write("data", [{"id": 1, "ids": [1, 2], "name": "a", "raw": b"\xff"}, {"id": 2}]), "rows.parquet")
    rows = [{"id": 1, "ids": [1, 2], "name": "a", "raw": b"\xff"}, {"id": 2, "ids": None, "name": None, "raw": None}]
    assert pq.read_table("rows.parquet").to_pylist() == rows


@pytest.mark.parametrize(
    ("arguments", "codec"),
    [("rows.parquet", "SNAPPY"), ("rows.parquet.gz", "GZIP"), ("rows.parquet --compression none", "UNCOMPRESSED")],
)
def test_parquet_compression(arguments, codec):
    (name,) = report("convert", write("data", [{"id": 1}]), *arguments.split())["files"]
    assert pq.read_metadata(name).row_group(0).column(0).compression == codec


def test_parquet_from_elsewhere():
    columns = {
        "flag": [True, None],
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "image": [{"bytes": b"\xff", "path": "p"}, None],
        "pair": pa.array([[1, 2], [3, 4]], pa.list_(pa.uint8(), 2)),
        "day": [datetime.date(1970, 1, 3), None],
    }
    pq.write_table(pa.table(columns), "table")
    ok("convert", "table", "out")
    first = {"flag": 1, "kind": "a", "image/bytes": b"\xff", "image/path": "p", "pair": [1, 2], "day": 2}
    assert read("out") == examples(first, {"kind": "b", "pair": [3, 4]})


@pytest.mark.parametrize(
    "column",
    [
        [decimal.Decimal(1)],
        [[1, None]],
        [[[1], None]],
        pa.array([2**63], pa.uint64()),
        pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64())),
        pa.ExtensionArray.from_storage(
            pa.fixed_shape_tensor(pa.int64(), [1, 2], permutation=[1, 0]), pa.array([[1, 2]], pa.list_(pa.int64(), 2))
        ),
    ],
)
def test_parquet_that_does_not_fit_names_its_column(column):
    pq.write_table(pa.table({"odd": column}), "rows.parquet")
    assert "'odd'" in refused(1, "convert", "rows.parquet", "out")


def test_the_folders_of_partitions_become_features():
    table = pa.table({"x": [1, 2, 3], "label": [0, 10, None], "place": ["a/b", "7", "7"], "zip": ["007", "7", "7"]})
    pq.write_to_dataset(table, "run=1", partition_cols=["label", "place", "zip"])
    ok("convert", "run=1/*/*/*/*.parquet", "out")
    assert read("out") == examples(*table.to_pylist())


def test_a_key_has_one_kind_in_all_json_inputs_whatever_lies_between_them():
    Path("a.jsonl").write_text('{"x": 1}\n')
    write("b", [{"y": 2}])
    Path("c.jsonl").write_text('{"x": 0.5}\n')
    ok("convert", "a.jsonl", "b", "c.jsonl", "out")
    assert read("out") == examples({"x": 1.0}, {"y": 2}, {"x": 0.5})


def test_parquet_files_are_one_table_whatever_lies_between_them():
    rows = [{"x": 1, "label": 0}, {"x": 2}, {"x": 3, "label": 1}]
    pq.write_to_dataset(pa.Table.from_pylist(rows[::2]), "table", partition_cols=["label"])
    Path("middle.jsonl").write_text('{"x": 2}\n')
    ok("convert", "table/label=0/*", "middle.jsonl", "table/label=1/*", "out")
    assert read("out") == examples(*rows)
    pq.write_table(pa.table({"x": [0.5]}), "floats.parquet")
    assert "holds floats" in refused(1, "convert", "table/label=0/*", "middle.jsonl", "floats.parquet", "other")


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (pa.int64(), pa.float64(), "holds floats, but integers in a.parquet"),
        (pa.timestamp("ms"), pa.timestamp("ns"), "holds times in ns, but times in ms in a.parquet"),
    ],
)
def test_parquet_files_must_agree_on_what_a_column_holds(first, second, words):
    for name, stored in (("a", first), ("b", first), ("c", second)):
        pq.write_table(pa.table({"x": pa.array([1], stored)}), f"{name}.parquet")
    pq.write_table(pa.table({"x": pa.nulls(1, pa.string())}), "null.parquet")
    assert report("convert", "a.parquet", "null.parquet", "b.parquet", "out")["records"] == 3
    assert f"c.parquet: column 'x' {words}" in refused(1, "convert", "[abc].parquet", "other")


@pytest.mark.parametrize("in_list", [False, True])
def test_sparks_timestamps_do_not_wrap_around(in_list):
    for year in (1971, 9999):
        times = [datetime.datetime(year, 1, 1)]
        table = pa.table({"time": [times] if in_list else times})
        pq.write_table(table, f"{year}.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    ok("convert", "1971.parquet", "out")
    assert read("out") == examples({"time": 365 * 86_400 * 10**9})
    assert "does not fit int64 as nanoseconds" in refused(1, "convert", "9999.parquet", "other")


def test_broken_parquet():
    Path("rows.parquet").write_bytes(b"PAR1 and no more")
    assert "rows.parquet" in refused(1, "convert", "rows.parquet", "out")


def test_an_output_may_name_its_shards():
    rows = [{"id": number} for number in range(4)]
    assert report("convert", write("data", rows), "out@2")["files"] == ["out-00000-of-00002", "out-00001-of-00002"]
    assert read("out@2") == examples(*rows[::2], *rows[1::2])
    assert "names 2 shards" in refused(2, "convert", "data", "other@2", "--shards", 3)
    assert "names 0 shards" in refused(2, "convert", "data", "other@0")


@pytest.mark.parametrize("other", ["123456792.0", "123456792"])
def test_an_id_that_looks_exported_does_not_merge_with_its_neighbour(other):
    Path("rows.jsonl").write_text(f'{{"id": 123456790.0}}\n{{"id": {other}}}\n')
    assert "line 1: key 'id': 123456790.0 does not fit float32" in refused(1, "convert", "rows.jsonl", "out")


def test_a_number_inside_a_word_names_no_shards():
    assert report("convert", write("data", [{"id": 1}]), "faces@224px.tfrecord")["files"] == ["faces@224px.tfrecord"]


def test_records_are_not_written_under_the_name_of_another_format():
    assert "--to" in refused(2, "convert", write("data", [{"id": 1}]), "rows.csv")
    ok("convert", "data", "rows.txt", "--to", "jsonl")
    assert Path("rows.txt").read_text() == '{"id": 1}\n'


def test_parquet_lists_of_times_become_integers():
    days = [[datetime.date(1970, 1, 3), datetime.date(1970, 1, 4)], None]
    pq.write_table(pa.table({"days": days, "at": pa.array([[5], [6]], pa.list_(pa.timestamp("ms")))}), "table")
    ok("convert", "table", "out")
    assert read("out") == examples({"days": [2, 3], "at": 5}, {"at": 6})


def test_a_parquet_column_of_numbers_is_never_whole_records():
    pq.write_table(pa.table({"$record": [1]}), "table")
    ok("convert", "table", "out")
    assert read("out") == examples({"$record": 1})


def test_unknown_fields_are_kept_under_the_pure_python_protobuf():
    """That is the one that free-threaded Python gets."""
    command = [sys.executable, "-m", "tfrio", "convert", write("data", [b"\x08\x01"]), "rows.jsonl"]
    subprocess.run(command, env=os.environ | {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}, check=True)
    assert json.loads(Path("rows.jsonl").read_text()) == {"$record": "CAE="}
