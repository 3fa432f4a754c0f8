"""The state of a trace that is under way."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn, TypeVar

import numpy as np

from tfrio._base.dtypes import DType
from tfrio._base.traceable import thread
from tfrio._graph.nodes import Dims, Node, Place

R = TypeVar("R", bound="Recording | None")

#: What each function of numpy's, of `operator` or of tfrio's does to traced values. `table/` fills it.
TABLE: dict[Any, Callable[..., Any]] = {}

_MOST_NODES = 200_000
_LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (np.__file__, os.path.dirname(__file__)))


class Recording:
    """Attributes:
    salt: Keeps the random draws of this step apart from those of any other.
    is_eager: Whether the nodes are of one call, which is run at once.
    branch: The `rows` node of the branch that is being traced.
    watches: Those of the open branches, the outermost first.
    checks: Nodes that must run though no result uses them, since they may fail.
    line: What errors are to name, if not the line of the user's that is running.
    refusal: The first one. numpy, or the user's code, may swallow it, so it is raised again at the end.
    """

    def __init__(self, salt: int = 0, is_eager: bool = False) -> None:
        self.salt, self.is_eager, self.draws, self.nodes = salt, is_eager, 0, 0
        self.branch: Node | None = None
        self.watches: list[Any] = []
        self.checks: list[Node] = []
        self.line: str | None = None
        self.refusal: TypeError | None = None
        #: Why each variable that a branch has left without a value has none. That of a closure is under "".
        self.unbound: dict[str, str] = {}
        #: A `Chosen` for each dict and list that merging has made to stand for others.
        self.chosen: list[Any] = []
        #: What outlives the trace, and may be reached by no variable: the function, and those that it has called.
        self.lasting: dict[Any, Any] = {}
        #: The arrays that are too large to check at every branch, each with its digest and the line of the first.
        self.large: dict[int, tuple[Any, bytes, str]] = {}
        #: The nodes of the larger constants, by their content, and those of an earlier trace of the same function.
        self.constants: dict[Any, Node] = {}
        self.earlier: dict[Any, Node] = {}
        #: The seeded generators that the function itself has made.
        self.generators: list[Any] = []

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        name = getattr(function, "__name__", function)
        if function not in TABLE:
            refuse(
                f"{name} is not among the functions that work on traced values", "build it from those in docs/jit.md"
            )
        try:
            return TABLE[function](*args, **keywords)
        except TypeError as error:
            try:
                inspect.signature(TABLE[function]).bind(*args, **keywords)
            except TypeError as misfit:
                refuse(f"{name} cannot be traced with these arguments ({misfit})", "leave the option out")
            raise error


def current() -> Recording:
    recording: Recording | None = thread.recording
    if recording is None:
        raise TypeError("a traced value was kept after its function had been traced; return it instead")
    return recording


@contextmanager
def recorded(recording: R) -> Iterator[R]:
    outer, thread.recording = thread.recording, recording
    try:
        yield recording
    finally:
        thread.recording = outer


def line_of(frame: FrameType, number: int) -> str | None:
    """`None` for code of numpy's or of ours."""
    code = frame.f_code
    return (
        None if code.co_filename.startswith(_LIBRARIES) else f"at {code.co_filename}, line {number}, in {code.co_name}"
    )


def users_line() -> str:
    """The innermost line of the function that is being traced, or of one that it calls."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code is not trace_call.__code__:
        if line := line_of(frame, frame.f_lineno):
            return line
        frame = frame.f_back
    return ""


def users_frames() -> list[FrameType]:
    """Those of the function that is being traced and of the ones that it calls, the innermost first."""
    found: list[FrameType] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code is not trace_call.__code__:
        found += [frame] * (not frame.f_code.co_filename.startswith(_LIBRARIES))
        frame = frame.f_back
    return found


def trace_call(function: Callable[..., Any], *args: Any) -> Any:
    """Marks, on the stack, where the traced code begins."""
    return function(*args)


def refuse(reason: str, advice: str, line: str = "") -> NoReturn:
    recording, line = current(), line or users_line()
    error = TypeError(
        f"{reason}; {advice}"
        if recording.is_eager
        else f"tfrio.jit cannot trace this{line and ', '}{line}: {reason}; {advice}"
    )
    recording.refusal = recording.refusal or error
    raise error


def misfit(error: Exception) -> None:
    """Raises what every element would, unless in a branch: that may never be taken, so there the core raises it."""
    if current().branch is None:
        raise error


def is_at_hand(node: Node) -> bool:
    """Whether `node` has a value in the branch that is being traced."""
    branch = current().branch
    while branch is not node.within and branch is not None:
        branch = branch.within
    return branch is node.within


def record(op: str, attrs: Any, inputs: Sequence[Node], dtype: DType, dims: Dims | None) -> Node:
    recording = current()
    recording.nodes += 1
    if recording.nodes > _MOST_NODES:
        refuse(f"it takes more than {_MOST_NODES} operations", "a loop is unrolled, so work on whole arrays instead")
    line = users_line() if recording.line is None else recording.line
    return Node(op, attrs, inputs, dtype, dims, recording.branch, Place(line))
