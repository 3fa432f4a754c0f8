"""Each limit is an argument, refuses by name, and lies above what people bring."""

import io
import os

import numpy as np
import pytest
from damage import DEFLATE, ID, drain, examples, framed, header, ids, offsets, payloads, put, read
from PIL import Image
from written import run

import tfrio
from tfrio.errors import DataLossError, InvalidArgumentError, ResourceExhaustedError


def parsed(folder, rows, *arguments, **limits):
    records = [row if isinstance(row, bytes) else tfrio.serialize_example(row) for row in rows]
    return tfrio.TFRecordDataset(put(folder / "data", records)).parse(*arguments, **limits)


@pytest.mark.parametrize("compression", DEFLATE)
@pytest.mark.parametrize("size", [100, 1_000_000])
def test_max_record_bytes(tmp_path, size, compression):
    records = [b"a" * size, framed(payloads(3)).ljust(size + 100), b"c"]
    data = DEFLATE[compression](framed(records))
    assert read(tmp_path, data, max_record_bytes=size + 100).elements == records
    good, error, _ = read(tmp_path, data, max_record_bytes=size + 99)
    assert good == records[:1] and isinstance(error, DataLossError) and error.record == 1
    assert str(error).endswith(f"claims {size + 100} bytes, more than max_record_bytes={size + 99}")
    outcome = read(tmp_path, data, max_record_bytes=size + 99, on_error="skip")
    assert (outcome.elements, outcome.ranges) == (records[::2], [(offsets(records)[1], size + 116)])


def test_max_record_bytes_holds_with_a_saved_index(tmp_path):
    tfrio.build_index(path := put(tmp_path / "data", [b"a", b"b" * 100]))
    with pytest.raises(DataLossError, match="max_record_bytes=99"):
        tfrio.RecordSource(path, max_record_bytes=99)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_max_pixels(tmp_path, kind):
    Image.new("RGB", (30, 20)).save(file := io.BytesIO(), kind)
    rows = [{"image": file.getvalue()}]
    assert next(iter(parsed(tmp_path, rows, {"image": tfrio.ImageFeature(max_pixels=600)})))["image"].shape == (
        20,
        30,
        3,
    )
    error = drain(parsed(tmp_path, rows, {"image": tfrio.ImageFeature(max_pixels=599)})).error
    assert isinstance(error, ResourceExhaustedError) and (error.record, error.feature) == (0, "image")
    assert str(error).endswith("20 by 30 pixels, more than max_pixels=599")


def test_max_nesting(tmp_path):
    def nested(depth):
        """An Example with unknown groups inside one another."""
        return [tfrio.serialize_example({"id": 7}) + b"\x7b" * depth + b"\x7c" * depth]

    assert ids(parsed(tmp_path, nested(100), ID)) == ids(parsed(tmp_path, nested(10**6), ID, max_nesting=10**6)) == [7]
    for depth in (101, 10**6):
        error = drain(parsed(tmp_path, nested(depth), ID)).error
        assert isinstance(error, InvalidArgumentError) and error.record == 0 and "max_nesting=100" in str(error)


LIST = {"ids": tfrio.VarLenFeature(tfrio.int64)}


def test_max_batch_bytes(tmp_path):
    rows = [{"ids": np.arange(length)} for length in (1, 1, 1, 1, 1000, 1, 1, 1)]
    assert len(list(parsed(tmp_path, rows, LIST, max_batch_bytes=32_000).padded_batch(4))) == 2
    batches, error, _ = drain(parsed(tmp_path, rows, LIST, max_batch_bytes=31_999).padded_batch(4))
    assert len(batches) == 1 and isinstance(error, ResourceExhaustedError) and error.feature == "ids"
    assert "max_batch_bytes=31999" in str(error)


@pytest.mark.parametrize("before", [lambda ds: ds, lambda ds: ds.map(dict)], ids=["native", "python"])
def test_one_long_row_cannot_make_a_padded_batch_of_terabytes(tmp_path, before):
    spec = {"ids": tfrio.FixedLenSequenceFeature([], tfrio.int64, allow_missing=True)}
    rows = [{"ids": np.zeros(5_000_000, np.int8)}, *[b""] * 29_999]
    error = drain(before(parsed(tmp_path, rows, spec)).padded_batch(30_000)).error
    assert isinstance(error, ResourceExhaustedError) and "max_batch_bytes" in str(error)


@pytest.mark.parametrize("compression", [None, "GZIP"])
def test_a_70_mb_record_is_ordinary(tmp_path, compression):
    volume = np.resize(np.arange(251, dtype=np.uint8), 70_000_000)
    records = [tfrio.serialize_example({"v": blob}) for blob in (b"a", volume.tobytes(), b"c")]
    dataset = tfrio.TFRecordDataset(path := put(tmp_path / "data", DEFLATE[compression](framed(records))))
    assert list(dataset) == records
    _, middle, _ = dataset.parse({"v": tfrio.RawFeature(tfrio.uint8)})
    assert np.array_equal(middle["v"], volume)
    assert compression or tfrio.RecordSource(path)[1] == records[1]
    os.unlink(path)


def test_offsets_over_4_gib(tmp_path):
    """Five records of a gibibyte, their data's checksums included, are holes in a sparse file."""
    path, tail = tmp_path / "data", examples(3)
    with open(path, "wb") as file:
        for _ in range(5):
            file.write(header(2**30))
            file.seek(2**30 + 4, os.SEEK_CUR)
        start = file.tell()
        file.write(framed(tail))

    (index,) = tfrio.build_index(path, format="dali")
    with open(index) as lines:
        assert lines.readlines()[5] == f"{start} {len(tail[0]) + 16}\n" and start > 2**32
    assert tfrio.build_index(path) and tfrio.RecordSource(path)[5:] == tail

    os.truncate(path, start + offsets(tail)[3] - 1)
    dataset = tfrio.TFRecordDataset(path, verify=False).skip(5).parse(ID)
    iterator, resumed = iter(dataset), iter(dataset)
    assert next(iterator) == {"id": 0}
    resumed.load_state_dict(iterator.state_dict())
    rest, error, _ = drain(resumed)
    assert (ids(rest), error.record, error.offset) == ([1], 7, start + offsets(tail)[2])
    path.unlink()


def test_memory_that_runs_out_is_an_error(tmp_path):
    with open(tmp_path / "data", "wb") as file:
        file.write(header(2**31))
        file.truncate(2**31 + 16)
    code = """
        import resource
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (7 << 28),) * 2)
        try:
            next(iter(tfrio.TFRecordDataset("data", threads=1)))
        except tfrio.errors.ResourceExhaustedError as error:
            print(error)
    """
    assert run(code, tmp_path).stdout.startswith(b"data, record 0, offset 0: out of memory")
