"""Ray Data, on a local instance."""

import io
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import ray
from local_services import local_ray, local_s3, s3_options
from numbered import ID, SPEC, ids, row, write_numbered
from written import names, records

import tfrio
from tfrio import errors
from tfrio.ray import TFRecordDatasink, TFRecordDatasource, read_tfrecords, write_tfrecords

# Workers cannot import this file.
ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.fixture(scope="module", autouse=True)
def instance():
    with local_ray(cpus=2):
        ray.data.DataContext.get_current().execution_options.preserve_order = True
        yield


def shares(source, parallelism):
    """The ids that each task reads."""
    return [[n for block in task() for n in block["id"].to_pylist()] for task in source.get_read_tasks(parallelism)]


def stored(folder, **options):
    return sorted(ids(tfrio.TFRecordDataset(folder, **options).parse(ID)))


def test_reading_by_inference_and_writing_gives_the_same_records(tmp_path):
    path = write_numbered(tmp_path / "a", range(100))
    dataset = read_tfrecords(path, override_num_blocks=3).materialize()
    assert [{key: np.asarray(v, object).tolist() for key, v in each.items()} for each in dataset.take_all()] == [
        row(number) for number in range(100)
    ]
    pairs = next(iter(dataset.iter_batches(batch_size=50)))["pair"]
    assert pairs.shape == (50, 2) and pairs.dtype == np.float32
    written = write_tfrecords(dataset, tmp_path / "out", "GZIP")
    assert written == [str(tmp_path / "out" / name) for name in names(tmp_path / "out")]
    assert records(written[0], "GZIP")
    assert tfrio.TFRecordDataset(written).parse(SPEC).to_arrow().to_reader().read_all().to_pylist() == [
        row(number) for number in range(100)
    ]


def test_large_files_are_split_and_small_ones_gathered(tmp_path):
    files = [write_numbered(tmp_path / "large", range(900))]
    files += [write_numbered(tmp_path / f"small-{n}", range(n, n + 10)) for n in range(900, 1200, 10)]
    found = shares(TFRecordDatasource(files, ID), 4)
    assert [n for share in found for n in share] == list(range(1200))
    assert len(found) in (3, 4) and max(map(len, found)) < 500


def test_files_that_cannot_be_split_finely(tmp_path):
    assert shares(TFRecordDatasource(write_numbered(tmp_path / "z", range(9), "GZIP")), 4) == [list(range(9))]
    assert shares(TFRecordDatasource(write_numbered(tmp_path / "two", [0, 1])), 9) == [[0], [1]]
    assert read_tfrecords(write_numbered(tmp_path / "empty", []), ID).count() == 0


def test_a_task_reads_only_its_part_and_names_the_place_of_damage(tmp_path):
    path = write_numbered(tmp_path / "a", range(100))
    first, second = TFRecordDatasource(path, ID).get_read_tasks(2)
    offset = sum(len(record) + 16 for record in records(path)[:90])
    with open(path, "r+b") as file:
        file.seek(offset + 20)
        file.write(b"?")
    assert sum(map(len, first())) > 40
    with pytest.raises(errors.DataLossError, match=f"record 90, offset {offset}") as caught:
        list(second())
    assert (caught.value.record, caught.value.offset) == (90, offset)
    write_numbered(path, range(1, 101))
    with pytest.raises(errors.DataLossError, match="changed since it was split"):
        list(first())


def test_what_other_machines_cannot_read():
    with pytest.raises(errors.InvalidArgumentError, match="file object"):
        read_tfrecords(io.BytesIO(), ID)


class Failing(TFRecordDatasink):
    """Task 1 dies in the middle of its file, and task 2 fails after it has published its own. Each does so once."""

    def __init__(self, path, marks):
        super().__init__(path)
        self.marks = marks

    def write(self, blocks, ctx):
        mark = Path(self.marks, str(ctx.task_idx))
        is_first_try = not mark.exists()
        mark.touch()

        def dying():
            yield from blocks
            os._exit(1)

        name = super().write(dying() if is_first_try and ctx.task_idx == 1 else blocks, ctx)
        if is_first_try and ctx.task_idx == 2:
            raise ConnectionError
        return name


def test_tasks_that_are_run_again_write_no_duplicates(tmp_path):
    sink = Failing(tmp_path / "out", tmp_path)
    dataset = ray.data.range(400, override_num_blocks=4)
    dataset.write_datasink(sink, ray_remote_args={"max_retries": 3, "retry_exceptions": True})
    assert stored(tmp_path / "out") == list(range(400)) and len(names(tmp_path / "out")) == len(sink.paths) == 4


def test_a_failed_write_leaves_the_folder_as_it_was(tmp_path):
    def fail_late(batch):
        if batch["id"][0] > 50:
            raise KeyError("late")
        return batch

    write_numbered(tmp_path / "old", [7])
    dataset = ray.data.range(100, override_num_blocks=4).map_batches(fail_late, batch_size=None)
    with pytest.raises(Exception, match="late"):
        write_tfrecords(dataset, tmp_path, mode="overwrite", concurrency=1)
    assert names(tmp_path) == ["old"]


def test_a_folder_that_holds_files(tmp_path):
    write_numbered(tmp_path / "old", [7], index=True)
    (tmp_path / "notes.json").touch()
    with pytest.raises(errors.AlreadyExistsError, match="overwrite"):
        write_tfrecords(ray.data.range(2), tmp_path)
    write_tfrecords(ray.data.range(2), tmp_path, mode="append")
    assert stored(tmp_path) == [0, 1, 7]
    pandas = ray.data.range(3).map_batches(lambda frame: frame, batch_format="pandas")
    (name,) = write_tfrecords(pandas, tmp_path, mode="overwrite", index=True, min_rows_per_file=10)
    assert stored(tmp_path) == [0, 1, 2] and names(tmp_path) == [".tfrio", "notes.json", Path(name).name]
    assert names(tmp_path / ".tfrio") == [Path(name).name]


def test_object_storage():
    import s3fs

    with local_s3() as port:
        s3 = {"storage_options": s3_options(port)}
        s3fs.S3FileSystem(**s3_options(port)).call_s3("create_bucket", Bucket="bucket")
        dataset = read_tfrecords(write_numbered("s3://bucket/a", range(50), **s3), ID, override_num_blocks=2, **s3)
        assert len(write_tfrecords(dataset, "s3://bucket/out", **s3)) == 2
        assert stored("s3://bucket/out", **s3) == list(range(50))


def test_a_column_of_tensors_whose_shapes_vary_is_flattened(tmp_path):
    masks = [np.arange(2 * size).reshape(2, size) for size in (1, 3, 2)]
    write_tfrecords(ray.data.from_items([{"mask": mask} for mask in masks], override_num_blocks=1), tmp_path)
    rows = tfrio.TFRecordDataset(tmp_path).parse({"mask": tfrio.VarLenFeature(tfrio.int64)})
    assert [row["mask"].values.tolist() for row in rows] == [mask.ravel().tolist() for mask in masks]
