"""A web server on loopback that misbehaves."""

import functools
import http.server
import threading
import traceback
import types

import pytest
from commands import ok
from numbered import ID, ids, write_numbered

import tfrio
from tfrio import errors
from tfrio._storage import requesting


@pytest.fixture
def web(tmp_path, monkeypatch):
    """It serves the file `a`, after answering with the statuses in `failures`."""
    monkeypatch.setattr(requesting, "RETRY_WAITS", (0, 0, 0, 0))
    write_numbered(tmp_path / "a", range(5))
    state = types.SimpleNamespace(failures=[], empty_heads=False, gets=[], range=None)

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            state.gets += [self.path] * (self.command == "GET")
            if state.failures:
                return self.send_error(state.failures.pop())
            if not (state.empty_heads and self.command == "HEAD"):
                return super().send_head()
            self.send_response(200)
            self.send_header("Content-Length", "0")
            return self.end_headers()

        def end_headers(self):
            if state.range and self.command == "GET":
                self.send_header("Content-Range", state.range)
            super().end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        yield state
        server.shutdown()


def read(url):
    return ids(tfrio.TFRecordDataset(url, on_error="skip").parse(ID))


@pytest.mark.parametrize("status", [429, 503])
def test_an_outage_is_no_missing_file(web, status):
    web.failures = [status] * 4
    assert read(f"{web.url}/a") == [0, 1, 2, 3, 4]
    web.failures = [status] * 100
    with pytest.raises(errors.UnavailableError, match=str(status)):
        read(f"{web.url}/a")


def test_a_refusal_is_no_missing_file_and_shows_no_secret(web):
    web.failures = [403] * 2
    url = web.url.replace("//", "//me:SECRET@") + "/a?signature=SECRET"
    with pytest.raises(errors.PermissionDeniedError) as caught:
        read(url)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


def test_a_head_of_length_zero_is_no_empty_file(web):
    web.empty_heads = True
    assert read(f"{web.url}/a") == ids(tfrio.RecordSource(f"{web.url}/a", ID)) == [0, 1, 2, 3, 4]
    assert "5" in ok("inspect", f"{web.url}/a").splitlines()[2]


def test_a_pattern_follows_a_pages_links(web, tmp_path):
    (tmp_path / "d").mkdir()
    write_numbered(tmp_path / "d/t-00000-of-00002", [0])
    with pytest.raises(errors.NotFoundError, match="t-00001-of-00002"):
        read(f"{web.url}/d/t-*")
    write_numbered(tmp_path / "d/t-00001-of-00002", [1])
    assert read(f"{web.url}/*/t-*") == [0, 1]


def test_a_server_without_ranges_sends_a_file_once_for_all_threads(web, tmp_path):
    with tfrio.TFRecordWriter(tmp_path / "b", index=True) as writer:
        writer.write_records([bytes([n]) * 100_000 for n in range(200)])
    source = tfrio.RecordSource(f"{web.url}/b")
    web.gets.clear()
    assert [record[0] for record in source[::7]] == list(range(0, 200, 7)) and web.gets == ["/b"]


def test_another_range_than_was_asked_for_is_refused(web, tmp_path):
    web.range = f"bytes 1-9/{(tmp_path / 'a').stat().st_size}"
    with pytest.raises(errors.UnavailableError, match="got bytes 1-9"):
        tfrio.RecordSource(f"{web.url}/a")


@pytest.mark.parametrize("pattern", ["part*0*", "part[ _]0*", "part *", "é*", "a+*", "a::*", "*[*]"])
def test_a_pattern_matches_names_and_not_their_escapes(web, tmp_path, pattern):
    for number, name in enumerate(["part 0", "part 1", "part_0", "part_1", "é", "a+b", "a::b", "x*"]):
        write_numbered(tmp_path / name, [10 + number])
    assert sorted(read(f"{web.url}/{pattern}")) == sorted(read(f"{tmp_path}/{pattern}"))


def test_an_escape_in_a_pattern_is_its_character(web, tmp_path):
    for number, name in enumerate(["b *0", "b 10", "b_*0"]):
        write_numbered(tmp_path / name, [number])
    assert read(f"{web.url}/b%20%2a*") == [0]


def test_a_folder_is_passed_over_by_its_plain_name(web, tmp_path):
    for number, folder in enumerate(["kept", "lost+found"]):
        (tmp_path / folder).mkdir()
        write_numbered(tmp_path / folder / "z", [number])
    assert read(f"{web.url}/*/z") == [0]
