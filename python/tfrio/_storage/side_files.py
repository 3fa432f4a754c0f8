"""Files that lie among record files, and are none."""

from __future__ import annotations

import re

from tfrio._storage.base import FileSystem
from tfrio._storage.urls import in_parallel, is_url, split_name
from tfrio.errors import NotFoundError, PermissionDeniedError

_SIDE_NAME = (
    r"(?is).*\.(idx|index|tfindex|json|txt|md|rst|pdf|pbtxt|config|cfg|ini|toml|ya?ml|log|crc|md5|sha\d+|py|sh|ipynb)"
    r"|.*\.(array_?record|riegeli)(-\d+-of-\d+)?|Thumbs\.db|(MD5|SHA\d+)SUMS"
    # These are told by how they start, unless the rest speaks of records: such a file is an error if it is damaged.
    r"|(?!.*(tfr|record|\.rec|\d-of-\d|\.gz|\.zlib))"
    r"((README|LICEN[CS]E|COPYING|NOTICE|CITATION|CHANGELOG)([-_.].*)?"
    r"|_(SUCCESS|DONE|started|committed|(common_)?metadata).*)"
)


def has_side_name(name: str) -> bool:
    return re.fullmatch(_SIDE_NAME, split_name(name)[1]) is not None


def without_side_files(system: FileSystem, names: list[str]) -> list[str]:
    """A file that starts with a record stays, whatever its name."""
    sides, present = set(filter(has_side_name, names)), set(names)

    def holds_records(name: str) -> bool:
        file = system.file(name, wanted=False)
        try:
            return not file.is_pipe and file.storage().starts_with_record()
        except (NotFoundError, PermissionDeniedError):
            return False

    if not (sides and is_url(names[0])):
        return [name for name in names if name not in sides or holds_records(name)]
    # An index beside each of a thousand shards is not worth its requests.
    doubtful = [name for name in sides if not (name.endswith(".idx") and name[:-4] in present)]
    sides -= {name for name, holds in zip(doubtful, in_parallel(holds_records, doubtful), strict=True) if holds}
    return [name for name in names if name not in sides]
