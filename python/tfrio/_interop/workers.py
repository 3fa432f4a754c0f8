"""What a process shares with its `DataLoader` workers: the epoch counter, and indexes that it has built.

Both lie in files without a name, which forked and spawned workers inherit and which no crash leaves behind.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from multiprocessing import context, reduction
from typing import Any, cast

from tfrio._base.shared import HANDED_DOWN
from tfrio._read.epochs import Epochs

# Several loaders may run over one dataset at a time.
_PASSES_KEPT = 16


class SharedFile:
    """A file without a name. It pickles only while a process is being spawned."""

    def __init__(self, descriptor: int | None = None) -> None:
        if descriptor is None:
            with tempfile.TemporaryFile() as file:
                descriptor = os.dup(file.fileno())
        self.descriptor = descriptor
        weakref.finalize(self, os.close, descriptor).atexit = False

    def __reduce__(self) -> tuple[Any, ...]:
        return _inherit, (reduction.DupFd(self.descriptor),)

    def write(self, data: bytes) -> None:
        """Replaces the content."""
        written = 0
        while written < len(data):
            written += os.pwrite(self.descriptor, memoryview(data)[written:], written)
        os.ftruncate(self.descriptor, written)

    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def read(self, offset: int, count: int) -> bytes:
        return os.pread(self.descriptor, count, offset)


def _inherit(handle: Any) -> SharedFile:
    return SharedFile(handle.detach())


# A lock on a file keeps out other processes, but not other threads.
_thread_lock = threading.RLock()


def _renew_thread_lock() -> None:
    """The thread that held it at a fork does not exist in the child."""
    global _thread_lock
    _thread_lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_thread_lock)


class Ledger:
    """The counter, and the passes that workers have begun."""

    def __init__(self, epochs: Epochs) -> None:
        self._file = SharedFile()
        shared = {name: getattr(epochs, name) for name in ("value", "pinned", "restored", "repeats")}
        self._file.write(json.dumps(shared | {"passes": [], "begun": 0}).encode())

    @contextlib.contextmanager
    def open(self) -> Iterator[dict[str, Any]]:
        """The content, to read and change."""
        with _thread_lock:
            fcntl.lockf(self._file.descriptor, fcntl.LOCK_EX)
            try:
                content = json.loads(self._file.read(0, self._file.size()))
                yield content
                self._file.write(json.dumps(content).encode())
            finally:
                fcntl.lockf(self._file.descriptor, fcntl.LOCK_UN)


def _in_ledger(name: str) -> Any:
    """A property whose value lies in the ledger."""

    def get(epochs: WorkerEpochs | SharedEpochs) -> Any:
        with epochs.own_ledger().open() as content:
            return content[name]

    def put(epochs: WorkerEpochs | SharedEpochs, value: Any) -> None:
        with epochs.own_ledger().open() as content:
            content[name] = value

    return property(get, put)


class WorkerEpochs(Epochs):
    """One worker's part in one pass. The first worker to arrive fixes its epoch.

    Args:
        ledger: Where the counter is.
        loader: The same in all workers of a loader.
        worker: This one's number.
        quorum: How many workers must ask for an epoch before the counter moves to it.
        before: This worker's last pass, if it has made one.
    """

    restored = _in_ledger("restored")
    repeats = _in_ledger("repeats")

    def __init__(self, ledger: Ledger, loader: str, worker: int, quorum: int, before: WorkerEpochs | None) -> None:
        self._ledger, self._worker, self._quorum = ledger, worker, quorum
        self._turn: int = before._turn + 1 if before else 0
        ticket = f"{loader} {self._turn}"
        with ledger.open() as content:
            passes = (own for own in content["passes"] if own["ticket"] == ticket and worker not in own["workers"])
            if (joined := next(passes, None)) is None:
                # A worker that starts again by itself may be ahead of the others, and so of the counter.
                epoch = max(content["value"], before.value if before and not content["pinned"] else 0)
                content["begun"] += 1
                joined = {"number": content["begun"], "ticket": ticket, "epoch": epoch, "workers": [], "votes": {}}
                content["passes"] = [*content["passes"][-_PASSES_KEPT:], joined]
            joined["workers"].append(worker)
        self._number, self.value, self.pinned = joined["number"], joined["epoch"], content["pinned"]

    def own_ledger(self) -> Ledger:
        return self._ledger

    def count_repeat(self, epoch: int) -> int:
        return 0 if self._worker else super().count_repeat(epoch)

    def is_first_pass(self) -> bool:
        return False  # a worker cannot tell a look from a short pass

    def first_of(self, trials: Any) -> Any:
        """What the first worker of this pass gave to this call."""
        with self._ledger.open() as content:
            joined: dict[str, Any] = next((own for own in content["passes"] if own["number"] == self._number), {})
            return joined.setdefault("trials", trials)

    def move_to(self, epoch: int) -> None:
        self.value = epoch
        with self._ledger.open() as content:
            votes: dict[str, list[int]] = next(
                (own["votes"] for own in content["passes"] if own["number"] == self._number), {}
            )
            voters = votes.setdefault(str(epoch), [])
            if self._worker not in voters:
                voters.append(self._worker)
                # Only once: a slow worker must not take back what a later pass has done.
                if len(voters) == self._quorum and not content["pinned"]:
                    content["value"] = epoch


class SharedEpochs(Epochs):
    """A counter that a child process inherits with its `ledger`.

    A worker goes to that ledger. Any other use, as by a rank that was started from here, gives the child one of its
    own, which counts on from where this one stood when the child was made.
    """

    ledger: Ledger
    _owner: int
    _handed_down: Epochs
    value = _in_ledger("value")
    pinned = _in_ledger("pinned")
    restored = _in_ledger("restored")
    repeats = _in_ledger("repeats")

    @classmethod
    def take_over(cls, epochs: Epochs) -> SharedEpochs:
        """Changes a counter in place, since a dataset shares it with those that it was made from."""
        if not isinstance(epochs, cls):
            vars(epochs).update(_owner=os.getpid(), ledger=Ledger(epochs))
            epochs.__class__ = cls
        shared = cast("SharedEpochs", epochs)
        HANDED_DOWN.add(shared)
        return shared

    def own_ledger(self) -> Ledger:
        if self._owner != os.getpid():
            self._owner, self.ledger = os.getpid(), Ledger(self._handed_down)
        return self.ledger

    def hand_down(self) -> None:
        self._handed_down = self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        if context.get_spawning_popen() is None:
            return Epochs, (self.value, self.pinned, self.restored)
        self.hand_down()
        return object.__new__, (SharedEpochs,), vars(self)
