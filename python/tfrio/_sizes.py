"""Three ways to learn how many records some files hold, by how much work each may do."""

from __future__ import annotations

from tfrio._arguments import UNKNOWN_CARDINALITY
from tfrio._files.source import Source, default_threads
from tfrio._iterator import Iterator
from tfrio._ops.sources import Records
from tfrio.errors import FailedPreconditionError, OpError


def counted_before(source: Source) -> int:
    """No work."""
    count: int = source.learned().get("count", UNKNOWN_CARDINALITY)
    return count


def count_unasked(source: Source) -> int:
    """Only what `len()` may do: a look at the headers of plain, local files."""
    count = counted_before(source)
    if count >= 0 or source.skips or not all(file.is_local for file in source.files):
        return count
    try:
        return source.index().starts[-1]
    except OpError:
        return UNKNOWN_CARDINALITY


def count_records(source: Source) -> int:
    """Whatever it takes, once."""
    learned = source.learned()
    if "count" not in learned:
        learned["count"] = _count(source)
    return counted_before(source)


def _count(source: Source) -> int:
    if not source.skips:
        try:
            return source.index().starts[-1]
        except FailedPreconditionError:
            pass
    # Several compressed files at a time, since each inflates on one core.
    return Iterator(Records(source, source.threads or default_threads()))._count()
