"""Chooses the records that a spec is inferred from."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator as Elements
from typing import Any

from tfrio._arguments import integer
from tfrio._files.source import Source
from tfrio._iterator import Iterator
from tfrio._ops.base import Op
from tfrio._ops.sources import Records
from tfrio._ops.values import Call
from tfrio._parse.functions import as_records
from tfrio._parse.infer import Inferred, infer
from tfrio.errors import FailedPreconditionError, InvalidArgumentError

MAX_RECORDS = 100_000
_MAX_BYTES = 256 << 20
_MAX_FILES = 64


def infer_features(filenames: Any, max_records: int | None = MAX_RECORDS, **options: Any) -> dict[Any, Any]:
    """A spec that fits the records, and prints as Python.

    It looks at up to `max_records` records and 256 MiB, from the starts of up to 64 files spread over the set; with
    `None`, at everything. A feature that never has a kind is left out. `options` are those of `TFRecordDataset`.
    """
    limit = None if max_records is None else integer("max_records", max_records, 1)
    return _infer(_spread(Source(filenames, **options), limit), limit)


def infer_from(op: Op) -> Inferred:
    """The spec for `parse()`. It does not depend on a shuffle or a rank, so every process finds the same."""
    steps = list(op.walk())
    sources = [step.source for step in steps if isinstance(step, Records)]
    if pipes := [file.name for source in sources for file in source.files if file.is_pipe]:
        raise FailedPreconditionError(f"{pipes[0]}: inferring a spec would use up the pipe; pass one", pipes[0])
    untouched = sources and not any(isinstance(step, Call) or not (step.inputs or step.sources()) for step in steps)
    features = _infer(
        [op for source in sources for op in _spread(source, MAX_RECORDS)] if untouched else [op], MAX_RECORDS
    )
    if not features:
        raise InvalidArgumentError("no spec can be inferred: there are no records, or they have no features")
    return features


def _spread(source: Source, limit: int | None) -> list[Op]:
    """One step for each file that is looked at."""
    parts = []
    for file in source.files[:: 1 if limit is None else -(-len(source.files) // _MAX_FILES) or 1]:
        parts.append(copy.copy(source))
        parts[-1].files = [file]
    return [Records(part, 1) for part in parts]


def _infer(ops: list[Op], limit: int | None) -> Inferred:
    place: list[Any] = []

    def batches() -> Elements[list[bytes]]:
        records_left, bytes_left = limit or 2**63, _MAX_BYTES if limit else 2**63
        for number, op in enumerate(ops):
            # What a short file leaves of its share goes to those after it.
            share, byte_share = -(-records_left // (len(ops) - number)), bytes_left // (len(ops) - number)
            taken = size = 0
            with Iterator(op) as elements:
                records = itertools.chain.from_iterable(as_records(element)[0] for element in elements)
                source = elements if isinstance(op, Records) else records
                while size <= byte_share and (
                    batch := list(itertools.islice(source, min(share - taken, 1 + taken, 256)))
                ):
                    place[:] = [op, taken]
                    yield batch
                    taken, size = taken + len(batch), size + sum(map(len, batch))
            records_left, bytes_left = records_left - taken, max(bytes_left - size, 0)

    try:
        return infer(batches())
    except InvalidArgumentError as error:
        if error.record is None or error.path is not None or not isinstance(place[0], Records):
            raise
        path, record = place[0].source.files[0].name, place[1] + error.record
        raise InvalidArgumentError(f"{path}, record {record}: {str(error).partition(': ')[2]}", path, record) from None
