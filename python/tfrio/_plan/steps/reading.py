"""The steps that the pass `place_reads` adds, and what it knows of whoever will read the records."""

from __future__ import annotations

from typing import NamedTuple

from tfrio._plan.steps.base import Step, fact
from tfrio._schema.schema import Schema


class Reader(NamedTuple):
    """What the later steps will do with some records."""

    #: They parse them with this.
    schema: Schema | None = None
    #: They run a graph on them, which reads them as a parse does.
    computes: bool = False
    #: They keep them waiting.
    buffers: bool = False
    #: They pass over most, which should then stay in their files.
    passes_most: bool = False
    #: They deal them to this many ranks, with nothing reordering them first.
    ranks: int | None = None
    #: They take them in long runs, as they lie in their files.
    takes_runs: bool = False
    #: They count them, which must not depend on whether they have been read by then.
    counts: bool = False


class Check(Step):
    """Reads and checks records on the workers. A `schema` measures them for buckets, and under `skips` tries them."""

    name = "check"
    only_orders = True

    skips: bool
    schema: Schema | None = None

    def describe(self) -> str:
        return (
            "read and check" if self.schema is None else "try out each record" if self.skips else "measure each record"
        )

    @fact
    def is_lazy(self) -> bool:
        return False


class Gather(Check):
    """Reads small, scattered records so many at a time that neighbours can share a read."""

    def describe(self) -> str:
        return "read and check, in file order"


class Copy(Step):
    """Gives each record its own bytes, on the workers."""

    name = "copy"
    only_orders = True

    def describe(self) -> str:
        return "copy each record for the buffer"


class TryOut(Step):
    """Drops what fails to parse, among records that have been through Python."""

    name = "try_out"
    needs_values = True

    schema: Schema

    def describe(self) -> str:
        return "try out each record"
