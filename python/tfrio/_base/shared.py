"""Values that a process shares with its children."""

from __future__ import annotations

import os
import weakref
from multiprocessing import context, sharedctypes
from typing import Any

#: What must be told, by its `hand_down`, that the process is about to fork.
HANDED_DOWN: weakref.WeakSet[Any] = weakref.WeakSet()


class SharedNumber:
    """A number that child processes see change. A child that sets it, or has children itself, takes its own."""

    def __init__(self, value: int) -> None:
        self._owner, self._cell = os.getpid(), sharedctypes.RawValue("q", value)
        HANDED_DOWN.add(self)

    def get(self) -> int:
        return int(self._cell.value)

    def set(self, value: int) -> None:
        self.hand_down()
        self._cell.value = value

    def hand_down(self) -> None:
        if self._owner != os.getpid():
            SharedNumber.__init__(self, self.get())

    def __reduce__(self) -> tuple[Any, ...]:
        if context.get_spawning_popen() is None:
            return SharedNumber, (self.get(),)
        self.hand_down()
        return SharedNumber, (0,), vars(self)


def _before_fork() -> None:
    for shared in list(HANDED_DOWN):
        shared.hand_down()


os.register_at_fork(before=_before_fork)
