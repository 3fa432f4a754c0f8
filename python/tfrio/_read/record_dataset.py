"""`TFRecordDataset`."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

from tfrio._base.arguments import integer, tunable
from tfrio._plan.steps.sources import Records
from tfrio._read.dataset import Dataset
from tfrio._read.probing import interleaved
from tfrio._storage.file_set import MAX_RECORD_BYTES, FileSet


class TFRecordDataset(Dataset):
    """A `Dataset` of the records of some files, as `bytes`.

    A list of names keeps its order and its duplicates, and each pattern's matches are sorted. A name that exists as a
    path is not taken for a pattern. A folder or a pattern must give one whole dataset, and a pattern that matches
    nothing is an error. So is a missing file: at once if no name of the list exists, and otherwise when its turn comes.

    Args:
        filenames: A path, glob, folder, `name@8`, URL or file object, a list of them, or a `Dataset` of names.
        compression_type: By default it is told from the content. If `""`, `"GZIP"` or `"ZLIB"` is given, a file that
            disagrees is an error.
        buffer_size: It has no effect, since read-ahead sizes itself.
        num_parallel_reads: How many files take turns to give a record. It sets the order, as in TensorFlow. `None` and
            `AUTOTUNE` give one file after another.
        name: It has no effect.
        on_error: With `"raise"`, a record that is damaged or fails to parse is an error. `"skip"` drops it, warns, and
            lists it in the iterator's `skipped`.
        verify: Whether to check each record's data against its checksum.
        threads: The number of workers, which changes only the speed. The default is every core that the process may
            use.
        storage_options: The arguments for fsspec, where a name is a URL.
        index_dir: A local folder where indexes are looked for, and saved once they have been built.
        max_record_bytes: A record that claims to be larger than this is an error. The default is 2 GiB.
    """

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
        *,
        on_error: str = "raise",
        verify: bool = True,
        threads: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
        index_dir: Any = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
    ) -> None:
        if buffer_size is not None:
            integer("buffer_size", buffer_size, -1)
        if not isinstance(name, str | None):
            raise TypeError(f"name must be a string, not {name!r}")
        cycle = max(tunable("num_parallel_reads", num_parallel_reads) or 1, 1)
        options: dict[str, Any] = {
            "compression_type": compression_type,
            "on_error": on_error,
            "verify": verify,
            "threads": threads,
            "storage_options": storage_options,
            "index_dir": index_dir,
            "max_record_bytes": max_record_bytes,
        }
        if isinstance(filenames, Dataset):
            FileSet([], **options)  # checks the options now
            step = interleaved(filenames._step, functools.partial(TFRecordDataset, **options), cycle, 1)
            super().__init__(step, filenames)
        else:
            super().__init__(Records(FileSet(filenames, **options), cycle))
