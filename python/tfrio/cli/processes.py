"""Python's work on all cores."""

from __future__ import annotations

import collections
import functools
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, Self, TypeVar

from tfrio._storage.file_set import default_threads
from tfrio.cli.report import DataError

_Result = TypeVar("_Result")
_Arguments = TypeVar("_Arguments", bound=tuple[Any, ...])


class Processes:
    """A process for each core, started when there is work for it."""

    def __init__(self, *, alone: bool) -> None:
        self._count = 1 if alone else default_threads()
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        if isinstance(error, BrokenProcessPool):
            raise DataError("a worker process was killed, perhaps for lack of memory") from None

    def map(
        self, function: Callable[..., _Result], tasks: Iterable[_Arguments]
    ) -> Iterator[tuple[_Arguments, Callable[[], _Result]]]:
        """Each task in order, and a call that gives its result. Only a few are drawn ahead.

        The first two run here, so that a small job starts no process.
        """
        tasks = iter(tasks)
        for task in itertools.islice(tasks, 2 if self._count > 1 else None):
            yield task, functools.partial(function, *task)
        started: collections.deque[tuple[_Arguments, Callable[[], _Result]]] = collections.deque()
        for task in tasks:
            self._pool = self._pool or ProcessPoolExecutor(self._count, multiprocessing.get_context("spawn"), _serve)
            started.append((task, self._pool.submit(function, *task).result))
            if len(started) > 2 * self._count:
                yield started.popleft()
        yield from started


def _serve() -> None:
    """A worker leaves Ctrl-C to the command, and ends with it even if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
