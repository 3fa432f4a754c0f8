"""Runs functions of the table on arrays that are at hand."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfrio._base import nest
from tfrio._base.arrays import MAX_BATCH_BYTES
from tfrio._base.traceable import thread
from tfrio._graph.composite import as_leaf
from tfrio._graph.graph import Graph
from tfrio._graph.recording import Recording, recorded, trace_call
from tfrio._graph.table import entries
from tfrio._graph.table.basics import lift
from tfrio._graph.traced import Traced

__all__ = ["entries", "run"]


def run(function: Callable[..., Any], *arguments: Any) -> Any:
    """Records the call if a function is being traced. Otherwise it is a graph of its own, which runs at once."""
    if thread.recording is not None:
        return nest.map_leaves(lambda value: Traced(lift(value).node), function(*arguments))
    with recorded(Recording(is_eager=True)) as recording:
        result = nest.map_leaves(as_leaf, trace_call(function, *arguments))
    return Graph("", (), result, MAX_BATCH_BYTES, recording.checks)()
