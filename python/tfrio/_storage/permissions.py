"""A file that takes the place of others is no more widely readable than they were."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import stat
from collections.abc import Sequence


def inherit(new: int | os.PathLike[str], replaced: Sequence[str]) -> None:
    """Passes on the owner, the group, and the rights that all had, as far as this user and this file system allow."""
    if not (olds := [os.stat(name) for name in replaced if os.path.exists(name)]):
        return
    mode = functools.reduce(operator.and_, (stat.S_IMODE(old.st_mode) for old in olds))
    for owner in (olds[0].st_uid, -1):
        with contextlib.suppress(OSError):
            os.chown(new, owner, olds[0].st_gid)
            break
    if any(old.st_gid != os.stat(new).st_gid for old in olds):
        mode &= ~0o070 | mode << 3  # another group gets only what everyone had
    with contextlib.suppress(OSError):
        os.chmod(new, mode)
