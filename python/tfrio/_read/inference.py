"""Chooses the records that a spec is inferred from."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator as Elements
from typing import Any, Unpack

from tfrio._base.arguments import integer
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.combine import Interleave
from tfrio._plan.steps.order import IgnoreErrors
from tfrio._plan.steps.sources import Records
from tfrio._plan.steps.values import Call
from tfrio._read.iterator import Iterator
from tfrio._schema.functions import as_records
from tfrio._schema.infer import Inferred, Survey
from tfrio._storage.file_set import FileSet, ReadOptions
from tfrio._storage.sampling import Sample, spread
from tfrio.errors import FailedPreconditionError, InvalidArgumentError

MAX_RECORDS = 100_000
_MAX_BYTES = 256 << 20
_CHOOSING = (Call, IgnoreErrors, Interleave)


def infer_features(
    filenames: Any, max_records: int | None = MAX_RECORDS, **options: Unpack[ReadOptions]
) -> dict[Any, Any]:
    """Returns a spec that fits a sample of the records, and that prints as Python to paste and edit.

    A feature gets a `FixedLenFeature` if all records have equally many values, and otherwise a `VarLenFeature`. A
    feature that never has a kind is left out.

    Args:
        filenames: The files, named as for `TFRecordDataset`.
        max_records: The most records to look at, which is 100,000 by default. The sample takes at most 256 MiB, from
            the starts of up to 64 files spread over the set. `None` reads everything.
        **options: `compression_type` and the keyword-only arguments of `TFRecordDataset`.
    """
    limit = None if max_records is None else integer("max_records", max_records, 1)
    return _infer(_file_by_file(FileSet(filenames, **options), limit), limit)


def infer_from(root: Step) -> Inferred:
    """The spec for `parse()`. It does not depend on a shuffle or a rank, so every process finds the same."""
    steps = root.walk()
    sources = [step.source for step in steps if isinstance(step, Records)]
    if pipes := [file.name for source in sources for file in source.files if file.is_pipe]:
        raise FailedPreconditionError(f"{pipes[0]}: inferring a spec would use up the pipe; pass one", pipes[0])
    parts = [root]
    if _gives_stored_records(steps):
        parts = [part for source in sources for part in _file_by_file(source, MAX_RECORDS)]
    features = _infer(parts, MAX_RECORDS)
    if not features:
        raise InvalidArgumentError("no spec can be inferred: there are no records, or they have no features")
    return features


def _gives_stored_records(steps: list[Step]) -> bool:
    """Whether all elements come from files, and no function has changed or chosen them."""
    return all(isinstance(step, Records) or (step.inputs and not isinstance(step, _CHOOSING)) for step in steps)


def _file_by_file(source: FileSet, limit: int | None) -> list[Step]:
    """One step for each file that is looked at."""
    return [Records(source.with_files([file]), 1) for file in (spread(source.files) if limit else source.files)]


@contextlib.contextmanager
def _records(step: Step) -> Elements[Elements[bytes]]:
    with Iterator(step) as elements:
        yield elements if isinstance(step, Records) else (record for item in elements for record in as_records(item)[0])


def _infer(parts: list[Step], limit: int | None) -> Inferred:
    survey, sample = Survey(), Sample(parts, _records, limit, _MAX_BYTES) if limit else Sample(parts, _records)
    with contextlib.closing(sample.batches()) as batches:
        for step, first, batch in batches:
            try:
                survey.add(batch, skip=step.may_skip)
            except InvalidArgumentError as error:
                if error.record is None or not isinstance(step, Records):
                    raise
                path, record, reason = step.source.files[0].name, first + error.record, str(error).partition(": ")[2]
                raise InvalidArgumentError(f"{path}, record {record}: {reason}", path, record) from None
    return survey.features()
