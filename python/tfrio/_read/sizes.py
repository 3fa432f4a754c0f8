"""Three ways to learn how many records some files hold, by how much work each may do."""

from __future__ import annotations

from tfrio._base.arguments import UNKNOWN_CARDINALITY
from tfrio._plan.steps.sources import Records
from tfrio._read.iterator import Iterator
from tfrio._storage.file_set import FileSet, default_threads
from tfrio.errors import FailedPreconditionError, OpError


def counted_before(source: FileSet) -> int:
    """No work."""
    if source.extents and not source.skips:
        return sum(extent.end - extent.start for extent in source.extents)
    count: int = source.known("count", UNKNOWN_CARDINALITY)
    return count


def count_unasked(source: FileSet) -> int:
    """Only what `len()` may do: a look at an index that is loaded or local, or at the headers of plain, local files."""
    count = counted_before(source)
    is_cheap = all(file.is_local for file in source.files) or source.known(("index", False), None)
    if count >= 0 or source.skips or not is_cheap:
        return count
    try:
        return source.index(inflates=False).starts[-1]
    except OpError:
        return UNKNOWN_CARDINALITY


def count_records(source: FileSet) -> int:
    """Whatever it takes, once."""
    learned = source.learned()
    if "count" not in learned:
        learned["count"] = _count(source)
    return counted_before(source)


def _count(source: FileSet) -> int:
    if not source.skips:
        try:
            return source.index(inflates=False).starts[-1]
        except FailedPreconditionError:
            pass
    # Several compressed files at a time, since each inflates on one core.
    return Iterator(Records(source, source.threads or default_threads()))._count()
