"""Whether ops run now or are recorded, and where random ops get their numbers."""

from __future__ import annotations

import enum
import itertools
import secrets
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from tfrio._base import traceable
from tfrio._base.arguments import Drawn
from tfrio.compat._core.names import export

if TYPE_CHECKING:
    from tfrio.compat._structures.tracing import Trace


class Mode(enum.Enum):
    """How the process treats ops outside any traced function."""

    DEFAULT = enum.auto()
    EAGER = enum.auto()
    GRAPH = enum.auto()
    #: The program never chose, but used something that only TF1's graphs have. Ops are recorded as in `GRAPH`,
    #: and a tensor is still computed if its value is asked for.
    IMPLIED_GRAPH = enum.auto()


class Frame:
    """The state that kernels see: that of a session, of one element of a `map`, or of eager code."""

    def __init__(self, key: int = 0, salt: int | None = None) -> None:
        self.key = key
        self.salt = Drawn(secrets.randbits(63)) if salt is None else salt
        #: Stands in for the other numbers that another process would draw where there is no seed.
        self.twist = 0
        self.streams_made = itertools.count()
        self.draws: Counter[Any] = Counter()
        self.resources: dict[Any, Any] = {}
        self.feeds: dict[Any, Any] = {}


class _Process:
    mode = Mode.DEFAULT
    seed: int | None = None
    frame = Frame()


class _Thread(threading.local):
    trace: Trace | None = None
    frame: Frame | None = None
    graph: Any = None
    session: Any = None
    control_inputs: tuple[Any, ...] = ()


process, thread = _Process(), _Thread()


@contextmanager
def setting(**values: Any) -> Iterator[None]:
    """Sets attributes of this thread's context for the length of a block."""
    before = {name: getattr(thread, name) for name in values}
    vars(thread).update(values)
    try:
        yield
    finally:
        vars(thread).update(before)


def running(frame: Frame) -> AbstractContextManager[None]:
    """A block in which ops run at once, whatever the mode."""
    return setting(frame=frame, trace=None, control_inputs=())


def restoring() -> AbstractContextManager[None]:
    """A block that ends any trace which an exception leaves open."""
    return setting(trace=thread.trace, control_inputs=thread.control_inputs)


def current_frame() -> Frame:
    return thread.frame or process.frame


def building() -> bool:
    """Whether ops with state are recorded rather than run."""
    if thread.trace is not None:
        return True
    return thread.frame is None and (thread.graph is not None or process.mode in (Mode.GRAPH, Mode.IMPLIED_GRAPH))


def in_tf1_graph() -> bool:
    """Whether the program has asked for a TF1 graph, and this code is part of it."""
    return thread.frame is None and (thread.graph is not None or process.mode is Mode.GRAPH)


def only_implied() -> bool:
    """Whether ops are recorded for no other reason than `Mode.IMPLIED_GRAPH`."""
    return process.mode is Mode.IMPLIED_GRAPH and thread.trace is thread.graph is thread.frame is None


def traces_control_flow() -> bool:
    return building() and not only_implied()


def imply_graph_mode() -> None:
    """Lets a script written for TensorFlow 1.x, which never turns eager execution off, run unchanged."""
    if process.mode is Mode.DEFAULT and not building():
        process.mode = Mode.IMPLIED_GRAPH


@export("executing_eagerly")
def executing_eagerly() -> bool:
    return not building()


@export(v1="disable_eager_execution disable_v2_behavior")
def disable_eager_execution() -> None:
    process.mode = Mode.GRAPH


@export(v1="enable_eager_execution enable_v2_behavior")
def enable_eager_execution() -> None:
    process.mode = Mode.EAGER


@export("random.set_seed", v1="set_random_seed random.set_random_seed")
def set_seed(seed: int | None) -> None:
    process.seed = None if seed is None else int(seed) % 2**63
    process.frame.salt = Frame(salt=process.seed).salt
    process.frame.streams_made = itertools.count()
    process.frame.draws.clear()


class Stream:
    """The random numbers of one op. Ops with equal seeds draw equal numbers, as in TensorFlow."""

    def __init__(self, seed: Any = None) -> None:
        frame = current_frame()
        self.seeded = seed is not None
        if self.seeded:
            self.entropy = (process.seed or 0, int(seed) % 2**63, 0)
        else:
            self.entropy = (frame.salt, next(frame.streams_made), 1)
        # Eager calls with one seed continue one series; each op of a function has its own.
        self._series: Any = self.entropy if frame is process.frame and not building() else self
        self._repeats = self.seeded or building()

    def next_seed(self) -> int:
        """With the key of the element, it gives the numbers of one call. The core makes one call for each key."""
        frame = current_frame()
        draw = frame.draws[self._series]
        if self._repeats and traceable.thread.recording is None:
            frame.draws[self._series] += 1
        entropy = (*self.entropy, 0 if self.seeded else frame.twist, draw)
        return int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])

    def as_seed(self) -> int:
        """A seed for a native stage."""
        return int(np.random.default_rng(self.entropy).integers(2**63))


def inner_epoch() -> int | None:
    """That of a pass which a function makes for an element. It follows from the element, so that it can be resumed."""
    frame = current_frame()
    frame.draws[inner_epoch] += 1
    return hash((frame.key, frame.draws[inner_epoch])) % 2**62 if frame.key else None


def require_graph_mode(what: str) -> None:
    imply_graph_mode()
    if not building():
        raise RuntimeError(f"{what} is not compatible with eager execution.")
