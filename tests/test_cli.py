"""What all commands share, and those that never look inside a record."""

import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from commands import everything_in, ok, read, refused, report, run, write

import tfrio

COMMAND = [sys.executable, "-m", "tfrio"]
ROWS = [{"id": number, "name": f"row {number:03}"} for number in range(1, 101)]
FRAME = len(tfrio.serialize_example(ROWS[0])) + 16


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("data", ROWS)


def damaged(name, *records, cut=0):
    data = bytearray(Path("data").read_bytes())
    for record in records:
        data[record * FRAME + 20] ^= 1
    Path(name).write_bytes(data[: len(data) - cut])
    return name


def test_count_takes_every_kind_of_files():
    with tfrio.ShardedWriter("set", 3, options="GZIP") as writer:
        writer.write_records(read("data"))
    assert [ok("count", name) for name in ("data", "set@3", "set-*", ".")] == ["100\n"] * 3 + ["200\n"]
    assert report("count", "data", "set@3") == {"files": 4, "records": 200}


def test_urls_are_read_and_written():
    folder = f"memory://cli-{os.urandom(4).hex()}"
    ok("convert", "data", f"{folder}/set", "--shards", 2)
    ok("convert", f"{folder}/set@2", f"{folder}/rows.jsonl")
    assert "exists" in refused(2, "convert", "data", f"{folder}/set", "--shards", 2)
    assert report("inspect", f"{folder}/set@2")["records"] == 100
    ok("convert", f"{folder}/rows.jsonl", "back")
    assert sorted(read("back")) == sorted(read("data"))


def test_verify_lists_every_fault_of_every_file():
    assert ok("verify", "data") == "100 records in 1 file, no faults\n"
    files = damaged("a", 3, 40), "data", damaged("b", cut=5)
    result = run("verify", *files, "--json")
    found = [(fault["path"], fault["record"], fault["offset"]) for fault in json.loads(result.out)["faults"]]
    assert (result.status, found) == (1, [("a", 3, 3 * FRAME), ("a", 40, 40 * FRAME), ("b", 99, 99 * FRAME)])
    result = run("verify", *files)
    assert result.out.startswith(f"a, record 3, offset {3 * FRAME}: ") and not result.err
    assert result.out.endswith("3 faults in 2 of 3 files; `tfrio repair FILE OUT` saves the 297 good records\n")


def test_repair_keeps_every_good_record():
    result = report("repair", damaged("a", 3, cut=5), "mended.gz")
    assert [(part["record"], part["length"]) for part in result["dropped"]] == [(3, FRAME), (99, FRAME - 5)]
    assert list(tfrio.TFRecordDataset("mended.gz", "GZIP")) == read("data")[:3] + read("data")[4:99]


def test_repair_writes_nothing_for_a_file_of_another_kind():
    Path("notes").write_text("just some text, and no records")
    assert "no record can be saved" in refused(1, "repair", "notes", "out")
    assert run("verify", "notes").out.endswith("1 fault in 1 of 1 file; no record is good\n")
    assert everything_in(".") == ["data", "notes"]


def test_index():
    ok("index", "data")
    assert Path(".tfrio/data").read_bytes().endswith(b"tfrioidx")
    assert "--force" in refused(2, "index", "data")
    ok("index", "data", "--force")
    assert ok("index", "data", "--dali").endswith("data.idx\n")
    assert Path("data.idx").read_text().splitlines()[:2] == [f"0 {FRAME}", f"{FRAME} {FRAME}"]
    ok("index", "data", "--index-dir", "indexes")
    assert [index.name for index in Path().glob("indexes/.tfrio/*/*")] == ["data"]
    assert ok("index", write("packed", ROWS, "GZIP")).endswith(".tfrio/packed\n")
    assert "DALI" in refused(2, "index", "packed", "--dali")
    assert "taken" in refused(2, "index", "data", "--index-dir", write("taken", []))


def test_head():
    assert [json.loads(line) for line in ok("head", "data").splitlines()] == ROWS[:10]
    assert ok("head", "data", "-n", 0) == ""


def test_head_minds_only_the_faults_that_it_reaches():
    assert ok("head", damaged("a", 5), "-n", 5).count("\n") == 5
    result = run("head", "a", "-n", 6)
    assert (result.status, result.out.count("\n")) == (1, 5) and "record 5" in result.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "COMMAND"),
        (["fix"], "invalid choice"),
        (["count", "data", "absent"], "absent: no such file"),
        (["verify", "absent*"], "no file matches"),
        (["count", "nonsense://bucket/data"], "nonsense"),
        (["head", "data", "-n", "-1"], "whole number"),
        (["view", "data"], "--out"),
        (["convert", "data", "out", "--shards", "0"], "from 1 up"),
        (["convert", "data", "out", "--max-shard-bytes", "lots"], "200MB"),
        (["convert", "data", "out.jsonl", "--shards", "2"], "only TFRecord"),
        (["convert", "data", "."], "is a folder"),
        (["convert", "data", "data/out"], "cannot write"),
        (["pack", "absent", "out"], "no such folder"),
    ],
)
def test_a_wrong_call_gets_one_line(arguments, words):
    assert words in refused(2, *arguments)
    assert everything_in(".") == ["data"]


@pytest.mark.parametrize(
    "command", ["inspect X", "count X", "head X", "index X", "bench X", "convert X out", "view X --out page"]
)
def test_a_bad_file_gets_one_line_and_leaves_nothing(command):
    Path("X").write_text("just some text, and no records")
    assert refused(1, *command.split()).startswith("tfrio: X")
    assert everything_in(".") == ["X", "data"]


def test_an_input_is_known_behind_a_redirection_and_under_another_url(monkeypatch, tmp_path):
    with open("data") as file:
        monkeypatch.setattr("sys.stdin", file)
        assert "is an input" in refused(2, "convert", "-", "data", "--force")
    ok("convert", "data", url := f"memory://{tmp_path.name}/data")
    assert "is an input" in refused(2, "convert", url, url.replace("//", "///"), "--force")
    ok("convert", f"simplecache::{url}", "data", "--force")


@pytest.mark.parametrize("folder_url", ["file://{}", "simplecache::file://{}", "file://~", "local://{}"])
def test_the_archive_of_an_input_is_not_overwritten(folder_url, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with zipfile.ZipFile("archive", "w") as archive:
        archive.write("data")
    member = f"zip://data::{folder_url.format(tmp_path)}/archive"
    assert "is an input" in refused(2, "convert", member, "archive", "--force")
    assert report("convert", member, "data", "--force")["records"] == len(ROWS)


@pytest.mark.parametrize("url", ["simplecache::file://{}", "simplecache://{}::file://"])
def test_an_input_behind_a_cache_is_not_overwritten(url, tmp_path):
    assert "is an input" in refused(2, "convert", url.format(tmp_path / "data"), "data", "--force")


@pytest.mark.parametrize("command", ["convert data", "convert --to jsonl data", "repair data", "view data --out"])
def test_nothing_is_overwritten(command):
    before = Path("data").read_bytes()
    os.symlink("data", "link")
    for name in (
        "data",
        "./data",
        "absent/../data",
        "link",
        Path("data").absolute().as_uri(),
        f"local://{os.getcwd()}/data",
    ):
        assert "is an input" in refused(2, *command.split(), name, "--force")
    Path("out").write_text("precious")
    assert "--force" in refused(2, *command.split(), "out")
    assert Path("out").read_text() == "precious"
    ok(*command.split(), "out", "--force")
    assert Path("out").read_bytes() != b"precious" and Path("data").read_bytes() == before


def test_control_characters_never_reach_the_terminal():
    nasty = "\x1b[2J\x9b\u202e\r\x7f"
    name = write(f"file{nasty}", [{nasty: nasty}])
    shown = [run(*call.split(), name) for call in ("inspect", "inspect --json", "head", "index")]
    shown += [run("count", f"absent{nasty}"), run("verify", damaged(f"bad{nasty}", 0))]
    assert all(line.isprintable() for result in shown for line in (result.out + result.err).split("\n"))
    assert json.loads(shown[2].out) == {nasty: nasty}


def test_standard_input_and_output():
    def pipe(data, *arguments):
        return subprocess.run([*COMMAND, *arguments], input=data, capture_output=True, check=True).stdout

    data = Path("data").read_bytes()
    assert pipe(data, "count", "-") == b"100\n"
    assert json.loads(pipe(data, "inspect", "/dev/stdin", "--json"))["records"] == 100
    assert pipe(pipe(data, "convert", "-", "-", "--to", "jsonl"), "convert", "-", "-") == data


def test_a_closed_pipe_is_not_an_error():
    write("long", [{"text": "x" * 1000}] * 2000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "head", "long", "-n", "2000"], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_nothing(stop):
    os.mkdir("out")
    # A shell starts its background jobs with SIGINT ignored.
    start = "import signal as s, sys, tfrio.cli; s.signal(s.SIGINT, s.default_int_handler); sys.exit(tfrio.cli.main())"
    command = [sys.executable, "-c", start, "repair", "-", "out/mended"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(Path("data").read_bytes())
        process.stdin.flush()
        while not list(Path("out").glob("*/*")) and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(stop)
        assert process.wait(30) == 128 + stop and b"Traceback" not in process.stderr.read()
    assert everything_in("out") == []


def test_only_parquet_needs_an_extra():
    script = """
import sys
sys.modules.update(dict.fromkeys(["pyarrow", "PIL", "fsspec", "tensorflow"]))
from tfrio.cli import main
calls = ["inspect data", "view data --out page", "bench data --seconds 0.001", "convert data out.jsonl"]
calls += ["convert data out.parquet", "bench data --against tensorflow"]
print([main(call.split()) for call in calls])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.endswith("[0, 0, 0, 0, 2, 2]\n")
    assert 'pip install ".[arrow]"' in result.stderr and 'pip install ".[tensorflow]"' in result.stderr
