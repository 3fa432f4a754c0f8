"""Reading and writing on a real S3 server, through a relay that can drop connections."""

import contextlib
import functools
import http.server
import itertools
import multiprocessing
import re
import socket
import socketserver
import threading
import urllib.parse

import numpy as np
import pytest
import s3fs
from damage import framed
from local_services import local_s3, s3_options
from numbered import ID, ids, write_numbered
from written import write

import tfrio
from tfrio import errors
from tfrio._storage import requesting
from tfrio._storage.remote import RemoteFileSystem
from tfrio._storage.remote_reader import RemoteReader

BUCKETS = (f"bucket-{number}" for number in itertools.count())
PART = 5 << 20


class Relay(socketserver.ThreadingTCPServer):
    """Notes each request's first line, and cuts the connection in the middle of the next `cuts` large replies."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.cuts, self.requests, self.refused = port, 0, [], None

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.port)) as server, contextlib.suppress(OSError):
            threading.Thread(target=self.pass_requests, args=(client, server), daemon=True).start()
            sent = 0
            while data := server.recv(1 << 16):
                sent += len(data)
                if sent > 100_000 and self.cuts > 0:
                    self.cuts -= 1
                    return
                client.sendall(data)

    def pass_requests(self, client, server):
        with contextlib.suppress(OSError):
            while data := client.recv(1 << 16):
                if line := re.match(rb"[A-Z]+ /\S* HTTP", data):
                    self.requests.append(line[0].decode())
                    if self.refused and re.search(self.refused, self.requests[-1]):
                        break
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="module")
def port():
    with local_s3() as port:
        yield port


@pytest.fixture
def client(port):
    return s3fs.S3FileSystem(**s3_options(port), use_listings_cache=False)


@pytest.fixture
def bucket(client):
    name = next(BUCKETS)
    client.call_s3("create_bucket", Bucket=name)
    return f"s3://{name}"


@pytest.fixture(scope="module")
def shared_relay(port):
    with Relay(port) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield relay
        relay.shutdown()


@pytest.fixture
def relay(shared_relay, monkeypatch):
    """The client's own retries are turned off, so that ours are what is tested."""
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    monkeypatch.setattr(requesting, "RETRY_WAITS", (0, 0, 0, 0))
    shared_relay.cuts, shared_relay.requests, shared_relay.refused = 0, [], None
    return shared_relay


@pytest.fixture
def s3(relay):
    config = {"retries": {"total_max_attempts": 1}}
    options = s3_options(relay.server_address[1]) | {"config_kwargs": config, "default_block_size": PART}
    return {"storage_options": options}


def blobs(count):
    random = np.random.default_rng(0)
    return [random.bytes(100_000) for _ in range(count)]


def listed(client, bucket):
    return [name.partition("/")[2] for name in client.find(bucket)]


def uploads(client, bucket):
    return client.list_multipart_uploads(bucket.removeprefix("s3://"))


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_file_of_several_parts_and_ranges(bucket, s3, compression):
    write(f"{bucket}/a", blobs(180), compression, **s3)
    assert list(tfrio.TFRecordDataset(f"{bucket}/a", **s3)) == blobs(180)


def test_an_empty_file(bucket, s3):
    write(f"{bucket}/a", [], **s3)
    assert list(tfrio.TFRecordDataset(f"{bucket}/a", **s3)) == []


@pytest.mark.parametrize(("stem", "split"), [("t", {"num_shards": 3}), ("t[1]", {"max_shard_bytes": 40})])
def test_shards_with_indexes(bucket, s3, client, stem, split):
    items = [b"%d" % number for number in range(6)]
    client.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key="d/", Body=b"")
    with tfrio.ShardedWriter(f"{bucket}/d/{stem}", **split, index=True, **s3) as writer:
        writer.write_records(items)
    assert len([name for name in listed(client, bucket) if name.startswith((f"d/{stem}-", f"d/.tfrio/{stem}-"))]) == 6
    assert not any("partial" in name for name in listed(client, bucket))
    for name in ("d", "d/t*", f"d/{stem}@3"):
        assert sorted(tfrio.TFRecordDataset(f"{bucket}/{name}", **s3)) == items
    assert sorted(tfrio.RecordSource(f"{bucket}/d", **s3)) == items


def test_shuffling_and_resuming(bucket, s3):
    names = [write_numbered(f"{bucket}/{n}", range(10 * n, 10 * n + 10), **s3) for n in range(2)]
    assert tfrio.build_index(bucket, **s3) == ["/.tfrio/".join(name.rsplit("/", 1)) for name in names]
    first, second = (iter(tfrio.TFRecordDataset(bucket, **s3).global_shuffle(0).parse(ID).batch(6)) for _ in range(2))
    start = next(first)
    second.load_state_dict(first.state_dict())
    assert sorted(ids([start, *second])) == list(range(20))


def test_a_set_of_shards_takes_few_requests(bucket, s3, client, relay):
    client.pipe({tfrio.shard_name(f"{bucket}/d/t", number, 40): b"" for number in range(40)})
    tfrio.TFRecordDataset(f"{bucket}/d/t@40", **s3)
    assert len(relay.requests) < 10


def listed_prefixes(relay):
    queries = (urllib.parse.parse_qs(line.split()[1].partition("?")[2]) for line in relay.requests)
    return [query.get("prefix", [""])[0] for query in queries if "list-type" in query]


def test_a_pattern_and_a_writer_list_only_their_own_names(bucket, s3, client, relay):
    client.pipe({f"{bucket}/{name}": b"other" for name in ("d/image", "d/t-folder/t-1", "e/t-1", "top")})
    with tfrio.ShardedWriter(f"{bucket}/d/t", 2, **s3) as writer:
        writer.write_records([b"0", b"1"])
    for pattern in ("d/t-*", "d*/t-*"):
        assert list(tfrio.TFRecordDataset(f"{bucket}/{pattern}", **s3)) == [b"0", b"1"]
    assert "d/t-" in listed_prefixes(relay) and not {"", "d/"} & set(listed_prefixes(relay))
    assert len(tfrio.Dataset.list_files(f"{bucket}/**/t-*", **s3)) == 4


def test_a_failed_listing_of_one_folder_among_several(bucket, s3, client, relay):
    client.pipe({f"{bucket}/{folder}/t-1": b"" for folder in "abc"})
    relay.refused = "prefix=b%2Ft-"
    with pytest.raises(errors.UnavailableError, match=f"{bucket}/b"):
        tfrio.TFRecordDataset(f"{bucket}/*/t-*", **s3)


@pytest.mark.parametrize("last", ["t*", "t"])
def test_a_deep_pattern_takes_one_listing(bucket, s3, client, relay, last):
    names = sorted(f"{bucket}/d/{folder}t" for folder in ["", "a/", "a/b/c/", *(f"e{n}/f/" for n in range(20))])
    others = [f"{bucket}/{name}" for name in ("d/a/u", "d/.hidden/t", "d/_temporary/0/t", "d/g/t/u", "d2/t")]
    client.pipe(dict.fromkeys(names + others, b"content"))
    client.call_s3("put_object", Bucket=bucket.removeprefix("s3://"), Key="d/a/b/", Body=b"")
    for _ in range(2):
        relay.requests.clear()
        assert list(tfrio.Dataset.list_files(f"{bucket}/d/**/{last}", False, **s3)) == list(map(str.encode, names))
        assert listed_prefixes(relay).count("d/") == 1 and len(relay.requests) < 5
    relay.refused = "prefix=d%2F&"
    with pytest.raises(errors.UnavailableError, match=f"{bucket}/d"):
        tfrio.TFRecordDataset(f"{bucket}/d/**/{last}", **s3)


def test_a_list_of_empty_files_takes_few_requests(bucket, s3, client, relay):
    names = [f"{bucket}/d/part-{number}" for number in range(40)]
    client.pipe(dict.fromkeys(names, b""))
    tfrio.TFRecordDataset(names, **s3)
    assert len(relay.requests) < 20


def test_a_listing_is_never_stale(bucket, s3, client):
    for count in (1, 2):
        client.pipe(f"{bucket}/d/{count}", b"")
        for name in ("d", "d/*"):
            assert len(tfrio.Dataset.list_files(f"{bucket}/{name}", **s3)) == count


def test_dropped_connections(bucket, s3, relay):
    write(f"{bucket}/a", blobs(20), **s3)
    relay.cuts = 3
    assert list(tfrio.TFRecordDataset(f"{bucket}/a", **s3)) == blobs(20) and relay.cuts == 0
    relay.cuts = 1000
    with pytest.raises(errors.UnavailableError, match=f"{bucket}/a.*tried 5 times"):
        list(tfrio.TFRecordDataset(f"{bucket}/a", **s3))
    assert relay.cuts >= 990


def test_an_object_that_is_replaced_while_it_is_open(bucket, s3, client):
    client.pipe(f"{bucket}/a", b"old content")
    reader = RemoteFileSystem(s3["storage_options"]).file(f"{bucket}/a").reader()
    assert (reader.size, reader.read(0, 3)) == (11, b"old")
    client.pipe(f"{bucket}/a", b"new content")
    with pytest.raises(errors.DataLossError, match="changed while it was read"):
        reader.read(3, 3)


def test_an_exception_leaves_the_old_object_and_no_upload(bucket, s3, client):
    write(f"{bucket}/a", [b"old"], **s3)
    with pytest.raises(KeyError), tfrio.TFRecordWriter(f"{bucket}/a", **s3) as writer:
        writer.write_records(blobs(120))
        writer.flush()
        assert uploads(client, bucket)
        raise KeyError
    assert list(tfrio.TFRecordDataset(bucket, **s3)) == [b"old"] and not uploads(client, bucket)


@pytest.mark.parametrize("request_line", ["partNumber=2", "POST .*uploadId"])
def test_a_failed_upload_publishes_nothing(bucket, s3, client, relay, request_line):
    relay.refused = request_line
    with pytest.raises(errors.UnavailableError, match=f"{bucket}/a"):
        write(f"{bucket}/a", blobs(120), **s3)
    assert not listed(client, bucket) and not uploads(client, bucket)


def test_what_does_not_exist(bucket, s3):
    for name in (f"{bucket}/none", f"{bucket}/none*", "s3://no-bucket/a", "s3://no-bucket/*"):
        with pytest.raises(errors.NotFoundError, match=re.escape(name)):
            tfrio.TFRecordDataset(name, **s3)
    with pytest.raises(errors.NotFoundError, match="s3://no-bucket/a"):
        write("s3://no-bucket/a", [b"a"], **s3)


def send_ids(dataset, pipe):
    pipe.send(sorted(ids(dataset)))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_another_process_connects_anew(bucket, port, start):
    s3 = {"storage_options": s3_options(port)}
    dataset = tfrio.TFRecordDataset(write_numbered(f"{bucket}/a", range(9), **s3), **s3).global_shuffle(0).parse(ID)
    assert len(ids(dataset)) == 9
    context = multiprocessing.get_context(start)
    ours, theirs = context.Pipe()
    child = context.Process(target=send_ids, args=(dataset, theirs), daemon=True)
    child.start()
    assert ours.poll(60) and ours.recv() == sorted(ids(dataset)) == list(range(9))
    child.join(60)
    assert child.exitcode == 0


def test_a_signed_link_over_http(bucket, s3, client):
    write_numbered(f"{bucket}/a", range(50), **s3)
    assert ids(tfrio.RecordSource(client.sign(f"{bucket}/a"), ID).__getitems__([40, 2])) == [40, 2]


def test_a_web_server_that_ignores_ranges(tmp_path):
    for number in range(7):
        write_numbered(tfrio.shard_name(tmp_path / "t", number, 7), range(50 * number, 50 * number + 50))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            dataset = tfrio.TFRecordDataset(f"http://127.0.0.1:{server.server_port}/t@7")
            assert ids(dataset.parse(ID)) == sorted(ids(dataset.global_shuffle(0).parse(ID))) == list(range(350))
        finally:
            server.shutdown()


def test_a_client_that_knows_versions_ends_a_pass_in_the_one_that_it_began(client, bucket, s3, monkeypatch):
    client.call_s3("put_bucket_versioning", Bucket=bucket[5:], VersioningConfiguration={"Status": "Enabled"})
    old, receive = blobs(60), RemoteReader.receive
    client.pipe(f"{bucket}/a", framed(old))

    def receive_and_replace(reader, offset, count):
        monkeypatch.setattr(RemoteReader, "receive", receive)
        data = receive(reader, offset, min(count, 4096))
        client.pipe(f"{bucket}/a", framed([b"new"]))
        return data

    passes = tfrio.TFRecordDataset(f"{bucket}/a", storage_options=s3["storage_options"] | {"version_aware": True})
    monkeypatch.setattr(RemoteReader, "receive", receive_and_replace)
    assert (list(passes), list(passes)) == (old, [b"new"])
