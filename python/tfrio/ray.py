"""Reading and writing TFRecord files with Ray Data. This module needs the `ray` extra."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias, Unpack

from tfrio._base.arguments import choice, integer
from tfrio._base.extras import needs_extra
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.sources import Records
from tfrio._read.dataset import Dataset
from tfrio._storage import indexes, parts
from tfrio._storage.base import File
from tfrio._storage.file_set import FileSet, ReadOptions
from tfrio._storage.local import LocalFile
from tfrio._storage.names import file_system, listing
from tfrio._storage.patterns import Pattern
from tfrio._storage.publishing import remove, remove_indexes
from tfrio._storage.remote import RemoteFile
from tfrio._storage.secrets import shown
from tfrio._storage.urls import checked_options, is_url
from tfrio._write.writer import IndexChoice, Options, PathName, TFRecordWriter, checked_format, path_name
from tfrio.errors import AlreadyExistsError, InvalidArgumentError, NotFoundError, OpError

with needs_extra("ray", "tfrio.ray"):
    import pyarrow as pa
    import ray
    import ray.data
    from ray.data.block import BlockAccessor, BlockMetadata
    from ray.data.extensions import ArrowTensorArray

    from tfrio._interop.arrow import ArrowStream, rows_in_a_batch, to_arrow
    from tfrio._interop.from_arrow import as_columns

__all__ = ["TFRecordDatasink", "TFRecordDatasource", "read_tfrecords", "write_tfrecords"]

Mode: TypeAlias = Literal["error", "append", "overwrite"]

# Less than this is read sooner than a task starts.
_LEAST_TASK_BYTES = 16 << 20
_USUAL_TASK_BYTES = 128 << 20


class TFRecordDatasource(ray.data.Datasource):  # type: ignore[misc]
    """The Ray datasource behind `read_tfrecords`, which parses records into Arrow blocks.

    `filenames`, `features`, `sequence_features`, `batch_size`, `text` and `options` are as for that function.
    """

    def __init__(
        self,
        filenames: Any,
        features: Mapping[Any, Any] | None = None,
        sequence_features: Mapping[Any, Any] | None = None,
        *,
        batch_size: int | None = None,
        text: Iterable[Any] = (),
        **options: Unpack[ReadOptions],
    ) -> None:
        super().__init__()
        source = FileSet(filenames, **options)
        self._files, self._sizes = source.files, [_size(file) for file in source.files]
        parsed = Dataset(Records(source, 1)).parse(features, sequence_features)
        self._reader = _Reader(
            source, parsed._step, batch_size, [text] if isinstance(text, str | bytes) else list(text)
        )
        # The parts of a file, by its number and how many were asked for.
        self._parts: dict[tuple[int, int], list[File]] = {}

    def estimate_inmemory_data_size(self) -> int:
        return sum(self._sizes)

    def suggest_task_count(self, cpus: int) -> int:
        """Enough to keep the cluster busy. Splitting a file costs a pass over it, so that is done for no more."""
        total = sum(self._sizes)
        to_fill = min(2 * cpus, total // _LEAST_TASK_BYTES)
        return max(1, to_fill, min(len(self._files), total // _USUAL_TASK_BYTES))

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: Any = None
    ) -> list[ray.data.ReadTask]:
        """Small files are read together, and large plain ones in parts. The tasks are in the order of the records."""
        share = max(sum(self._sizes), 1) / max(parallelism, 1)
        pieces = self._pieces(share)
        groups: dict[int, list[int]] = {}
        start = 0
        for number, (_, size) in enumerate(pieces):
            # A piece goes to the task in whose share of the bytes its middle lies.
            groups.setdefault(int((start + size / 2) / share), []).append(number)
            start += size
        tasks = []
        for numbers in groups.values():
            files = {number: pieces[number][0] for number in numbers}
            names = list(dict.fromkeys(file.name for file in files.values()))
            size = sum(pieces[number][1] for number in numbers)
            metadata = BlockMetadata(num_rows=None, size_bytes=size, exec_stats=None, input_files=names)
            limit = {} if per_task_row_limit is None else {"per_task_row_limit": per_task_row_limit}
            tasks.append(ray.data.ReadTask(functools.partial(self._reader.read, files), metadata, **limit))
        return tasks

    def _pieces(self, share: float) -> list[tuple[File, int]]:
        """The files or their parts, each with its size.

        Each file that is to be split is scanned once, by a task, which sends back only where to cut it.
        """
        keys = [(number, math.floor(size / share + 1e-9)) for number, size in enumerate(self._sizes)]
        if wanted := [key for key in keys if key[1] > 1 and key not in self._parts]:
            split = ray.remote(parts.split)
            pending = [split.remote(self._reader.source_of(self._files[number]), count) for number, count in wanted]
            self._parts |= zip(wanted, ray.get(pending), strict=True)
        return [
            (piece, piece.end - piece.start if isinstance(piece, parts.Part) else size)
            for key, file, size in zip(keys, self._files, self._sizes, strict=True)
            for piece in self._parts.get(key, [file])
        ]


def _size(file: File) -> int:
    if isinstance(file, RemoteFile):
        return file.size
    if not isinstance(file, LocalFile) or file.is_pipe:
        raise InvalidArgumentError(f"{file.name}: other machines cannot read a pipe or a file object", file.name)
    return os.path.getsize(file.path) if os.path.exists(file.path) else 0


class _Reader:
    """All that a task needs but its files."""

    def __init__(self, source: FileSet, parse: Step, batch_size: int | None, text: list[Any]) -> None:
        self._parse, self._text = parse.on(), text
        self._batch_size = rows_in_a_batch(parse) if batch_size is None else batch_size
        self._source = source.with_files([])
        # Ray gives a task one core.
        self._source.threads = source.threads or 1
        self._stream(self._source, 0)  # checks the arguments now

    def source_of(self, file: File) -> FileSet:
        return self._source.with_files([file])

    def _stream(self, source: FileSet, number: int) -> ArrowStream:
        dataset = Dataset(self._parse.on(Records(source, 1)))
        # Each piece counts its records from 0, so each needs an epoch of its own to crop and flip in its own way.
        dataset.set_epoch(number)
        return to_arrow(dataset, batch_size=self._batch_size, text=self._text)

    def read(self, files: Mapping[int, File]) -> Iterator[pa.Table]:
        for number, file in files.items():
            try:
                for batch in self._stream(self.source_of(file), number):
                    yield pa.Table.from_arrays([_as_tensors(column) for column in batch.columns], batch.schema.names)
            except OpError as error:
                if not isinstance(file, parts.Part) or error.record is None:
                    raise
                raise file.in_whole(error) from None


def _as_tensors(column: pa.Array) -> pa.Array:
    """Ray hands out a column of its tensor type as one array, and a column of lists as an array for each row."""
    shape, items = [len(column)], column
    while pa.types.is_fixed_size_list(items.type):
        shape, items = [*shape, items.type.list_size], items.flatten()
    if len(shape) == 1 or not (pa.types.is_integer(items.type) or pa.types.is_floating(items.type)):
        return column
    return ArrowTensorArray.from_numpy(items.to_numpy().reshape(shape))


def read_tfrecords(
    filenames: Any,
    features: Mapping[Any, Any] | None = None,
    sequence_features: Mapping[Any, Any] | None = None,
    *,
    override_num_blocks: int | None = None,
    concurrency: int | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
    batch_size: int | None = None,
    text: Iterable[Any] = (),
    **options: Unpack[ReadOptions],
) -> ray.data.Dataset:
    """Returns a Ray dataset with a row for each record and a column for each feature.

    Small files are read several to a task. Large plain files are split if there are too few to keep the cluster busy,
    and a compressed file is read whole by one task.

    Args:
        filenames: The files, named as for `TFRecordDataset`. Every node must reach them by those names.
        features: The spec, as for `Dataset.parse`. With none, one is inferred from a sample, on the driver.
        sequence_features: The spec of the feature lists.
        override_num_blocks: About how many tasks read. The default follows from the data and the cluster.
        concurrency: The most tasks that run at a time.
        ray_remote_args: Ray's options for each task.
        batch_size: The number of rows in a block, as for `Dataset.to_arrow`.
        text: The keys whose strings are UTF-8 text.
        **options: `compression_type` and the keyword-only arguments of `TFRecordDataset`.
    """
    source = TFRecordDatasource(filenames, features, sequence_features, batch_size=batch_size, text=text, **options)
    if not ray.is_initialized():
        ray.init()
    if override_num_blocks is None:
        override_num_blocks = source.suggest_task_count(int(ray.cluster_resources().get("CPU", 1)))
    return ray.data.read_datasource(
        source,
        override_num_blocks=integer("override_num_blocks", override_num_blocks, 1),
        concurrency=concurrency,
        ray_remote_args=dict(ray_remote_args or {}),
    )


class TFRecordDatasink(ray.data.Datasink):  # type: ignore[misc]
    """The Ray datasink behind `write_tfrecords`, which writes a file for each task into a folder.

    `path`, `options`, `mode`, `index`, `min_rows_per_file` and `storage_options` are as for that function.

    A file appears only when it is whole, and its name follows from its task's number. So a task that is run again
    replaces what it wrote before.

    Attributes:
        paths (list[str]): The names of the files, once all are written.
    """

    def __init__(
        self,
        path: PathName,
        options: Options = None,
        *,
        mode: Mode = "error",
        index: IndexChoice = False,
        min_rows_per_file: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        checked_format(options, index)
        name = path_name(path)
        self._folder = (name if is_url(name) else os.path.abspath(name)).rstrip("/")
        self._options, self._index, self._storage_options = options, index, checked_options(storage_options)
        self._min_rows = None if min_rows_per_file is None else integer("min_rows_per_file", min_rows_per_file, 1)
        self._prefix = f"part-{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{os.urandom(4).hex()}-"
        self._older = [] if choice("mode", mode, "error", "append", "overwrite") == "append" else self._record_files()
        if self._older and mode == "error":
            advice = 'give mode="append" or mode="overwrite"'
            raise AlreadyExistsError(f"{shown(name)}: the folder holds files already; {advice}", shown(name))
        self.paths: list[str] = []

    @property
    def min_rows_per_write(self) -> int | None:
        return self._min_rows

    def write(self, blocks: Iterable[Any], ctx: Any) -> str | None:
        """Writes one task's blocks, and gives the file's name unless they have no rows."""
        tables = (BlockAccessor.for_block(block).to_arrow() for block in blocks)
        batches = (batch for table in tables for batch in table.to_batches() if batch.num_rows)
        if (first := next(batches, None)) is None:
            return None
        if not is_url(self._folder):
            os.makedirs(self._folder, exist_ok=True)
        name = f"{self._folder}/{self._prefix}{ctx.task_idx:06}.tfrecord"
        with TFRecordWriter(name, self._options, index=self._index, storage_options=self._storage_options) as writer:
            for batch in itertools.chain([first], batches):
                writer.write_batch(as_columns(batch))
        return name

    def on_write_complete(self, write_result: Any) -> None:
        self.paths = sorted(filter(None, write_result.write_returns))
        kept = {*self.paths, *indexes.of_all(self.paths)}
        older = set(self._older)
        remove_indexes(sorted(older), self._storage_options)
        unwanted = [name for name in self._listing() if name in older or (self._is_own(name) and name not in kept)]
        remove(unwanted, self._storage_options)

    def on_write_failed(self, error: Exception) -> None:
        # Ray also comes here when the old files could not all be removed. The new ones must then stay.
        if not self.paths:
            with contextlib.suppress(OSError):
                remove([name for name in self._listing() if self._is_own(name)], self._storage_options)

    def _is_own(self, name: str) -> bool:
        """True also of the hidden file that a killed task leaves."""
        return name.rpartition("/")[2].lstrip(".").startswith(self._prefix)

    def _listing(self) -> list[str]:
        system = file_system(self._folder, self._storage_options)
        folders = (self._folder, f"{self._folder}/{indexes.FOLDER}")
        return [name for folder in folders for name in Pattern.inside(folder).matches(system, everything=True)]

    def _record_files(self) -> list[str]:
        """What a reader of the folder would take for part of the dataset."""
        system = file_system(self._folder, self._storage_options)
        if (kind := system.kind(self._folder)) == "file":
            raise InvalidArgumentError(f"{shown(self._folder)}: it is a file, not a folder", shown(self._folder))
        if kind == "folder":
            with contextlib.suppress(NotFoundError):  # it holds none
                found = listing(system, self._folder)
                return found.names if found else []
        return []


def write_tfrecords(
    dataset: ray.data.Dataset,
    path: PathName,
    options: Options = None,
    *,
    mode: Mode = "error",
    index: IndexChoice = False,
    min_rows_per_file: int | None = None,
    storage_options: Mapping[str, Any] | None = None,
    concurrency: int | None = None,
    ray_remote_args: Mapping[str, Any] | None = None,
) -> list[str]:
    """Writes an `Example` for each row, and returns the names of the files. If it fails, it removes what it wrote.

    Args:
        dataset: The Ray dataset. Lists and tensors are flattened, and a null leaves its key out. Structs, dates and
            decimals are refused.
        path: A folder that every node reaches, or its URL.
        options: The compression: `"GZIP"`, `"ZLIB"`, a `TFRecordOptions`, or `None` for none.
        mode: What to do if the folder holds files. `"error"` refuses it, `"append"` keeps them, and `"overwrite"`
            removes them once the new ones are written.
        index: `True` also writes the index `.tfrio/NAME` for each file, and `"dali"` writes `NAME.idx`.
        min_rows_per_file: Ray gathers small blocks until a file has this many rows.
        storage_options: The arguments for fsspec, where a name is a URL.
        concurrency: The most tasks that run at a time.
        ray_remote_args: Ray's options for each task.
    """
    sink = TFRecordDatasink(
        path, options, mode=mode, index=index, min_rows_per_file=min_rows_per_file, storage_options=storage_options
    )
    dataset.write_datasink(sink, concurrency=concurrency, ray_remote_args=dict(ray_remote_args or {}))
    return sink.paths
