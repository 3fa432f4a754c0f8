"""`tf.train.Coordinator`. Queues need no threads here, but a program may have its own."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tfrio.compat._core.names import export
from tfrio.errors import OutOfRangeError


@export(v1="train.start_queue_runners train.queue_runner.start_queue_runners")
def start_queue_runners(
    sess: Any = None, coord: Any = None, daemon: bool = True, start: bool = True, collection: Any = None
) -> list[threading.Thread]:
    return []


@export("train.Coordinator")
class Coordinator:
    """Tells a program's own threads when to stop, and passes on the first error among them."""

    def __init__(self, clean_stop_exception_types: Any = None) -> None:
        self._clean = tuple((OutOfRangeError,) if clean_stop_exception_types is None else clean_stop_exception_types)
        self._stopped = threading.Event()
        self._error: BaseException | None = None
        self._threads: list[threading.Thread] = []
        self.joined = False

    def should_stop(self) -> bool:
        return self._stopped.is_set()

    def request_stop(self, ex: Any = None) -> None:
        error = ex[1] if isinstance(ex, tuple) else ex
        if not self.should_stop() and not isinstance(error, self._clean):
            self._error = error
        self._stopped.set()

    def clear_stop(self) -> None:
        self._error, self.joined = None, False
        self._stopped.clear()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        return self._stopped.wait(timeout)

    @contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.request_stop(error)

    def register_thread(self, thread: threading.Thread) -> None:
        self._threads.append(thread)

    def raise_requested_exception(self) -> None:
        if self._error is not None:
            raise self._error

    def join(self, threads: Any = None, stop_grace_period_secs: float = 120, ignore_live_threads: bool = False) -> None:
        waiting = [*self._threads, *(threads or ())]
        while any(thread.is_alive() for thread in waiting) and not self.wait_for_stop(0.05):
            pass
        for thread in waiting:
            thread.join(stop_grace_period_secs)
        self.joined = True
        self.raise_requested_exception()
        if not ignore_live_threads and (alive := [thread.name for thread in waiting if thread.is_alive()]):
            raise RuntimeError(f"Coordinator stopped with threads still running: {' '.join(alive)}")
