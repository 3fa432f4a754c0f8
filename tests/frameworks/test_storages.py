"""The same reading, writing, resuming and faults on local files, S3, GCS and HTTP, through the real clients."""

import gc
import gzip
import itertools
import json
import multiprocessing
import os
import pickle
import traceback
import types
from pathlib import Path

import aiohttp
import fsspec
import pytest
from damage import DEFLATE, drain, framed, hit, offsets, payloads
from object_store import Store, address, serving
from written import records, write

import tfrio
import tfrio.compat as tf
from tfrio import errors
from tfrio._storage import requesting

SOME = payloads(300, 100)
#: More than is fetched at once.
MANY = payloads(500, 20_000)
REMOTE = ["s3", "gs", "http"]


def on(*schemes):
    return pytest.mark.parametrize("place", schemes, indirect=True)


everywhere, remote, writable = on("local", *REMOTE), on(*REMOTE), on("local", "s3", "gs")


class Folder:
    def __init__(self, path):
        self.url, self.options = str(path), {}

    def put(self, name, data):
        (path := Path(self.url, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return str(path)

    def contents(self):
        return {str(it.relative_to(self.url)): it.read_bytes() for it in Path(self.url).rglob("*") if it.is_file()}


class Bucket:
    def __init__(self, scheme, server):
        self.scheme, server.store = scheme, Store()
        self.store, (self.url, options) = server.store, address(scheme, server.server_port)
        if scheme == "s3":  # botocore would sleep between tries of its own
            options |= {"config_kwargs": {"retries": {"total_max_attempts": 1}}, "default_block_size": 5 << 20}
        self.options = {"storage_options": options}

    def put(self, name, data):
        self.store.put(name, data)
        return f"{self.url}/{name}"

    def contents(self):
        return {name: stored.data for name, stored in self.store.objects.items()}

    def fail(self, kinds, fault, times=None):
        faults = itertools.repeat(fault) if times is None else iter([fault] * times)
        self.store.fault = lambda kind, _: next(faults, None) if kind in kinds.split() else None


@pytest.fixture(scope="module")
def server():
    with serving(Store()) as server:
        yield server


@pytest.fixture
def place(request, server, tmp_path, monkeypatch):
    """Nobody waits between tries."""
    if request.param == "local":
        return Folder(tmp_path)
    monkeypatch.setattr(requesting, "RETRY_WAITS", (0, 0, 0, 0))

    async def no_wait(_):
        pass

    if request.param == "gs":
        monkeypatch.setattr("gcsfs.retry.asyncio", types.SimpleNamespace(sleep=no_wait))
    if request.param == "s3":
        monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    return Bucket(request.param, server)


def dataset(place, name, **options):
    return tfrio.TFRecordDataset(f"{place.url}/{name}", **place.options, **options)


def put_shards(place, items, count, compression=None):
    size = len(items) // count
    for number in range(count):
        place.put(tfrio.shard_name("d/t", number, count), DEFLATE[compression](framed(items[number * size :][:size])))
    return f"d/t@{count}"


def put_indexed(place, name, items, compression, tmp_path):
    (local := tmp_path / "made" / name).parent.mkdir()
    write(local, items, compression, index=True)
    url = place.put(name, local.read_bytes())
    place.put(f".tfrio/{name}", (local.parent / ".tfrio" / name).read_bytes())
    return url


# Reading


@everywhere
@pytest.mark.parametrize("compression", [None, "GZIP"])
@pytest.mark.parametrize("items", [[], SOME, MANY], ids=["empty", "small", "large"])
def test_a_file_in_order(place, compression, items):
    place.put("a b+ü", DEFLATE[compression](framed(items)))
    assert list(dataset(place, "a b+ü")) == items


@remote
def test_a_range_that_is_cut_off_is_fetched_again_whole(place):
    place.put("a", framed(MANY))
    faults = itertools.chain([None, "cut", "cut"], itertools.repeat(None))
    place.store.fault = lambda kind, _: next(faults) if kind == "read" else None
    assert list(dataset(place, "a")) == MANY


@everywhere
@pytest.mark.parametrize("compression", [None, "ZLIB"])
def test_shards_at_random_and_by_rank(place, compression):
    name = put_shards(place, SOME, 6, compression)
    assert list(dataset(place, name)) == SOME
    assert tfrio.RecordSource(f"{place.url}/{name}", **place.options)[40:260:7] == SOME[40:260:7]
    shares = [dataset(place, name).global_shuffle(0, 10).distribute(rank, 2, block_size=10) for rank in range(2)]
    assert sorted(itertools.chain(*shares)) == sorted(SOME)


@on("local", "s3", "gs")
def test_a_listing_of_several_pages_is_whole_and_costs_few_requests(place):
    put_shards(place, items := payloads(2500), 2500)
    for name in ("d", "d/t-*", "d/t@2500"):
        assert len(dataset(place, name)._step.source.files) == 2500
    if isinstance(place, Bucket):
        place.store.log.clear()
        assert list(dataset(place, "d/t-*").take(1)) == items[:1]
        assert len(place.store.log) <= 16, place.store.log


@remote
@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_with_a_saved_index_a_rank_fetches_its_share(place, compression, tmp_path):
    url = put_indexed(place, "a", MANY, compression, tmp_path)
    assert list(tfrio.TFRecordDataset(url, **place.options).distribute(3, 10)) == MANY[150:200]
    assert place.store.sent < len(place.store.objects["a"].data) / 5


@remote
def test_a_record_costs_one_request(place):
    source = tfrio.RecordSource(place.put("a", framed(items := payloads(6, 2 << 20))), **place.options)
    assert source[0] == items[0]
    place.store.log.clear()
    assert [source[number] for number in range(1, 6)] == items[1:] and place.store.log == ["read"] * 5


@on("gs", "http")
def test_an_object_that_is_stored_with_an_encoding(place):
    place.store.put("a", gzip.compress(framed(SOME)), encoding="gzip")
    assert list(dataset(place, "a", compression_type="")) == SOME
    assert tfrio.RecordSource(f"{place.url}/a", **place.options)[-2] == SOME[-2]


@on("gs")
def test_new_metadata_is_no_new_content(place):
    source = tfrio.RecordSource(place.put("a", framed(SOME)), **place.options)
    assert source[5] == SOME[5]
    place.store.objects["a"].metageneration += 1
    assert source[-1] == SOME[-1]


def send_item(source, pipe):
    pipe.send(source[200])


@everywhere
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_source_that_was_read_works_in_a_forked_child(place):
    source = tfrio.RecordSource(place.put("a", framed(SOME)), **place.options)
    assert source[0] == SOME[0]
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=send_item, args=(source, theirs), daemon=True)
    child.start()
    assert ours.poll(60) and ours.recv() == SOME[200] == source[200]
    child.join()


@on("http")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_leaves_the_parents_idle_connections_alone(place):
    def read():
        return list(tfrio.TFRecordDataset(url, storage_options={"timeout": aiohttp.ClientTimeout(5)}))

    url = place.put("a", framed(SOME))
    assert read() == SOME
    gc.collect()
    child = multiprocessing.get_context("fork").Process(target=lambda: (read(), gc.collect()), daemon=True)
    child.start()
    child.join()
    place.store.log.clear()
    assert read() == SOME and place.store.log == ["look", "read"]


@remote
def test_a_pickle_brings_its_index(place):
    source = tfrio.RecordSource(place.put("a", framed(MANY)), **place.options)
    place.store.sent = 0
    assert pickle.loads(pickle.dumps(source))[77] == MANY[77] and place.store.sent < 100_000


# Resuming


@everywhere
@pytest.mark.parametrize("compression", [None, "GZIP"])
@pytest.mark.parametrize("shuffled", [lambda ds: ds.shuffle(40, 1), lambda ds: ds.global_shuffle(1, 5)])
def test_a_pass_resumes(place, compression, shuffled):
    name = put_shards(place, SOME, 3, compression)
    whole, first, second = (iter(shuffled(dataset(place, name))) for _ in range(3))
    start = list(itertools.islice(first, 130))
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert start + list(second) == list(whole)


@everywhere
def test_a_state_is_refused_by_other_content(place):
    place.put("a", framed(SOME))
    state = iter(dataset(place, "a")).state_dict()
    place.put("a", framed(SOME[::-1]))
    with pytest.raises(errors.InvalidArgumentError, match="other files"):
        iter(dataset(place, "a")).load_state_dict(state)


# Writing


@writable
@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_file_appears_when_it_is_closed_with_an_index_that_is_used(place, compression):
    with tfrio.TFRecordWriter(f"{place.url}/a", compression, index=True, **place.options) as writer:
        writer.write_records(MANY)
        assert "a" not in place.contents()
    assert sorted(place.contents()) == [".tfrio/a", "a"] and records(place.contents()["a"], compression) == MANY
    assert dataset(place, "a")._step.source.index().trusted == [True]


@writable
@pytest.mark.parametrize("split", [{"num_shards": 3}, {"max_shard_bytes": 14_000}])
def test_shards_replace_older_ones_and_their_indexes(place, split):
    for index in (True, False):
        with tfrio.ShardedWriter(f"{place.url}/t", **split, index=index, **place.options) as writer:
            writer.write_records(SOME)
    assert sorted(place.contents()) == [tfrio.shard_name("t", number, 3) for number in range(3)]
    assert sorted(dataset(place, "t@3")) == sorted(SOME)


@writable
def test_an_exception_leaves_the_older_file(place):
    url = place.put("a", b"old")
    with pytest.raises(KeyError), tfrio.TFRecordWriter(url, **place.options) as writer:
        writer.write_records(MANY)
        raise KeyError
    assert place.contents()["a"] == b"old" and not (isinstance(place, Bucket) and place.store.uploads)


@on("s3", "gs")
def test_writing_needs_no_other_right(place):
    place.fail("list look read delete", 403)
    write(f"{place.url}/a", SOME, index=True, **place.options)
    assert records(place.contents()["a"]) == SOME


@on("s3", "gs")
@pytest.mark.parametrize(("status", "error"), [(403, errors.PermissionDeniedError), (503, errors.UnavailableError)])
def test_a_failed_upload_publishes_nothing(place, status, error):
    place.fail("write", status)
    with pytest.raises(error, match=f"{place.url}/a"):
        write(f"{place.url}/a", SOME, **place.options)
    assert not place.contents()


# Faults


@everywhere
def test_a_missing_file(place):
    with pytest.raises(errors.NotFoundError, match="/none"):
        list(dataset(place, "none"))
    names = [f"{place.url}/none", place.put("a", framed(SOME))]
    outcome = drain(tfrio.TFRecordDataset(names, on_error="skip", **place.options))
    assert outcome.elements == SOME and [entry.path for entry in outcome.skipped] == names[:1]


@everywhere
def test_damage_is_located(place):
    url = place.put("a", hit(MANY, 400))
    before, error, _ = drain(dataset(place, "a"))
    assert before == MANY[:400] and isinstance(error, errors.DataLossError)
    assert (error.path, error.record, error.offset) == (url, 400, offsets(MANY)[400])


@remote
@pytest.mark.parametrize("kinds", ["look list read", "read"])
def test_a_refusal_is_neither_tried_again_nor_skipped(place, kinds):
    place.put("a", framed(SOME))
    place.fail(kinds, 403)
    with pytest.raises(errors.PermissionDeniedError, match="/a"):
        list(dataset(place, "a", on_error="skip"))
    assert place.store.log.count("read") <= 2


@remote
def test_reading_needs_no_right_to_list(place):
    name, store = put_shards(place, SOME, 6), place.store
    store.fault = lambda kind, name: 403 if kind == "list" or name not in store.objects else None
    assert tfrio.RecordSource(f"{place.url}/{name}", **place.options)[:] == SOME


@remote
@pytest.mark.parametrize("fault", [429, 503, "cut"])
def test_an_outage_is_waited_out_and_never_skipped(place, fault):
    place.put("a", framed(SOME))
    place.fail("read", fault, times=3)
    assert list(dataset(place, "a")) == SOME
    place.fail("read", fault)
    place.store.log.clear()
    with pytest.raises(errors.UnavailableError, match="/a") as caught:
        list(dataset(place, "a", on_error="skip"))
    assert 5 <= place.store.log.count("read") <= 10 and "dummy" not in "".join(traceback.format_exception(caught.value))


@on("s3", "gs")
def test_a_failed_page_does_not_shrink_a_listing(place):
    for number in range(1500):
        place.put(f"d/part-{number}", b"")
    pages = itertools.count()
    place.store.fault = lambda kind, name: 503 if kind == "list" and name == "d/part-" and next(pages) else None
    with pytest.raises(errors.UnavailableError):
        dataset(place, "d/part-*")


def replaced_by_alike(place):
    """Its records are as long as the old ones, so that no checksum tells."""
    source = tfrio.RecordSource(place.put("a", framed([b"old"] * 500)), **place.options)
    assert source[300] == b"old"
    place.put("a", framed([b"new"] * 500))
    place.store.objects["a"].modified += 2
    with pytest.raises(errors.DataLossError, match="replaced"):
        source[-1]


@remote
def test_a_file_that_is_replaced_while_it_is_open(place):
    replaced_by_alike(place)


@on("gs")
def test_others_who_come_by_our_client_get_bytes(place):
    assert list(tfrio.TFRecordDataset(place.put("a", framed(SOME)), **place.options)) == SOME
    assert fsspec.get_filesystem_class("gs").current().cat_file("b/a", start=0, end=5) == framed(SOME)[:5]


@remote
@pytest.mark.parametrize("new", [MANY[::-1], MANY[:400], []], ids=["alike", "shorter", "empty"])
def test_a_large_file_that_is_replaced_between_passes(place, new):
    passes = tfrio.TFRecordDataset(place.put("a", framed(MANY)), **place.options)
    assert list(passes) == MANY
    place.put("a", framed(new))
    assert list(passes) == new


@on("s3")
@pytest.mark.parametrize("is_told", [False, True])
def test_that_needs_no_if_match(place, is_told):
    place.store.heeds_if_match, place.options["storage_options"]["local_expiry_check"] = False, is_told
    passes = tfrio.TFRecordDataset(place.put("b", framed(MANY[:300])), **place.options)
    assert list(passes) == MANY[:300]
    place.put("b", framed(MANY))
    assert list(passes) == MANY
    replaced_by_alike(place)


@everywhere
def test_a_name_with_two_colons_is_no_chain(place):
    assert list(tfrio.TFRecordDataset(place.put("d/a::b", framed(SOME)), **place.options)) == SOME


@on("http")
@pytest.mark.parametrize("validators", [{"Last-Modified"}, set()])
def test_that_needs_no_etag(place, validators):
    place.store.validators = validators
    replaced_by_alike(place)


@everywhere
@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_stale_index_is_not_trusted(place, compression, tmp_path):
    url = put_indexed(place, "a", [b"ab", b"cd"], compression, tmp_path)
    write(tmp_path / "other", [b"a", b"bcd"], compression)
    place.put("a", (tmp_path / "other").read_bytes())
    if isinstance(place, Folder):
        os.utime(tmp_path / ".tfrio/a")
    assert list(tfrio.RecordSource(url, **place.options)) == [b"a", b"bcd"]


@everywhere
def test_a_file_that_is_replaced_between_its_index_and_its_first_read(place):
    source = tfrio.RecordSource(url := place.put("a", framed([b"old"] * 300)), **place.options)
    if isinstance(place, Folder):
        os.replace(place.put("b", framed([b"new"] * 400)), url)
    else:
        place.put("a", framed([b"new"] * 400))
    with pytest.raises(errors.DataLossError, match="replaced"):
        source[150]


@remote
def test_a_loader_has_a_length_once_its_index_is_built(place):
    assert len(dataset(place, put_shards(place, SOME, 3)).global_shuffle(0).distribute(0, 2).to_torch()) == 150


@on("s3")
def test_a_401_is_a_refusal(place):
    place.put("a", framed(SOME))
    place.fail("read", 401)
    with pytest.raises(errors.PermissionDeniedError):
        list(dataset(place, "a"))


@on("gs")
def test_a_generation_is_heeded_in_any_place_of_a_list(place):
    names = [place.put("x", framed([b"x"])), f"{place.put('a', framed([b'a']))}#{place.store.objects['a'].generation}"]
    assert list(tfrio.TFRecordDataset(names, **place.options)) == [b"x", b"a"]


@on("http")
def test_a_header_with_a_password_is_no_cause(place):
    with pytest.raises(errors.NotFoundError) as caught:
        list(tfrio.TFRecordDataset(f"{place.url}/a", storage_options={"auth": aiohttp.BasicAuth("u", "secret")}))
    assert "dTpzZWNyZXQ" not in repr(caught.value.__cause__)


# gfile


@pytest.fixture
def gfile(place, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, place.scheme, place.options["storage_options"])
    return tf.io.gfile


@on("s3", "gs")
def test_gfile_takes_no_name_for_a_pattern(place, gfile):
    for name in ("d[1]/x", "d1/x", "a[1]", "a1", "ck.tmp/x", "ck.tmp/in/y", "ck.tmp2"):
        place.put(name, name.encode())
    gfile.rmtree(f"{place.url}/d[1]")
    gfile.rename(f"{place.url}/a[1]", f"{place.url}/z")
    gfile.rename(f"{place.url}/ck.tmp", f"{place.url}/ck")
    gfile.rename(f"{place.url}/a1", f"{place.url}/a1", overwrite=True)
    kept = {"d1/x": b"d1/x", "a1": b"a1", "ck.tmp2": b"ck.tmp2"}
    assert place.contents() == kept | {"z": b"a[1]", "ck/x": b"ck.tmp/x", "ck/in/y": b"ck.tmp/in/y"}
    gfile.rmtree(f"{place.url}/ck")
    assert place.contents() == kept | {"z": b"a[1]"}


@on("s3", "gs")
def test_what_gfile_cannot_do_changes_nothing(place, gfile):
    source, target = place.put("d/a", b"new"), place.put("b", b"precious")
    for action, error in (
        (lambda: gfile.rename(source, "b/local"), errors.UnimplementedError),
        (lambda: gfile.remove(f"{place.url}/d"), errors.FailedPreconditionError),
        (lambda: gfile.remove(f"{place.url}/none"), errors.NotFoundError),
        (lambda: place.fail("delete", 403) or gfile.rmtree(f"{place.url}/d"), errors.PermissionDeniedError),
        (lambda: place.fail("read", 403) or gfile.copy(source, target, overwrite=True), errors.PermissionDeniedError),
    ):
        with pytest.raises(error):
            action()
    assert place.contents() == {"d/a": b"new", "b": b"precious"}


@on("s3", "gs")
def test_gfile_appends_and_keeps_a_file_that_nobody_closes(place, gfile):
    gfile.GFile(place.put("a", b"old"), "a").write("new")
    assert place.contents() == {"a": b"oldnew"}
