"""From the steps that were written to those that run."""

from __future__ import annotations

from typing import NamedTuple

from tfrio._plan.passes.copy_early import copy_early
from tfrio._plan.passes.defer_parse import defer_parse
from tfrio._plan.passes.fuse_kernels import fuse_kernels
from tfrio._plan.passes.move_runs import move_runs
from tfrio._plan.passes.place_reads import loaded, place_reads
from tfrio._plan.passes.share_early import share_early
from tfrio._plan.passes.skip_errors import skip_errors
from tfrio._plan.steps.base import Step
from tfrio._plan.steps.caching import Cache
from tfrio._plan.steps.combine import Interleave, Unbatch, UnlikeError
from tfrio._plan.steps.order import Distribute
from tfrio._plan.steps.packing import Pack
from tfrio._plan.steps.reading import Reader
from tfrio._plan.steps.values import Call, split_pending, still_to_do

_FOR_FUNCTIONS = frozenset({"sift_records", "fuse_functions"})
_PLACE_THE_PARSE = frozenset({"defer_parse", "fuse_kernels"}) | _FOR_FUNCTIONS
#: The first is a part of `fuse_functions`.
_FOR_PARTS = frozenset({"take_apart", "move_runs"})


class Planner(NamedTuple):
    """All but the last of its fields set only the speed: a state saved under some values loads under any others."""

    #: The optional passes to run.
    passes: frozenset[str] = _PLACE_THE_PARSE | _FOR_PARTS | {"copy_early"}
    #: Up to this mean size, a system call costs more than the record that it reads.
    small_record_bytes: int = 512
    #: How much work the core hands to a thread at once, if not its own choice.
    group_bytes: int | None = None
    #: Whether a rank takes one range of compressed files. A pass that a state of version 1 began deals them in turn.
    indexes_compressed: bool = True

    def for_dataset(self, written: Step) -> Planner:
        """With the optional passes that this dataset's results depend on."""
        if self.passes >= _PLACE_THE_PARSE or not _sees_the_parse(written):
            return self
        return self._replace(passes=self.passes | _PLACE_THE_PARSE)

    def plan(self, written: Step) -> Step:
        return loaded(self._with_reads(self._arranged(written, None), Reader()))

    def plan_inner(self, written: Step, outer: Interleave) -> Step:
        """As `plan`, for a dataset that the function of `outer` has made."""
        step = self._arranged(written, outer)
        if outer.model is None:
            return loaded(self._with_reads(step, outer.reader))
        if still_to_do(step) != outer.left_to_do:
            advice = "parse and batch all alike, or end each with a map"
            raise UnlikeError(f"a dataset that the function made differs from its first; {advice}")
        return self._with_reads(split_pending(step)[1], outer.reader)

    def _with_reads(self, step: Step, reader: Reader) -> Step:
        step = place_reads(step, reader, self.small_record_bytes, self.indexes_compressed)
        return copy_early(step) if "copy_early" in self.passes else step

    def _arranged(self, written: Step, outer: Interleave | None) -> Step:
        if not written.inputs:  # as for each file of an interleave
            return skip_errors(written.checked(), outer)
        step, before = skip_errors(share_early(written.checked()), outer), None
        takes_apart, steps = "take_apart" in self.passes, step.walk()
        needs_graphs = any(each.is_compiled or (takes_apart and isinstance(each, Unbatch | Pack)) for each in steps)
        passes = self.passes if needs_graphs else self.passes - _FOR_FUNCTIONS
        if passes & _FOR_FUNCTIONS:  # They need the tracer, which is slow to import.
            from tfrio._plan.passes.fuse_functions import fuse_functions
            from tfrio._plan.passes.sift_records import sift_records
        # A parse that has taken in a cast may be put off further, and then meet another.
        while step is not before:
            step = before = defer_parse(step, outer, self._arranged) if "defer_parse" in self.passes else step
            step = fuse_kernels(step) if "fuse_kernels" in self.passes else step
            step = sift_records(step) if "sift_records" in passes else step
        step = fuse_functions(step, takes_apart) if "fuse_functions" in passes else step
        return move_runs(step) if "move_runs" in passes else step


def _sees_the_parse(written: Step) -> bool:
    """A record that fails is dropped where it is parsed, and a cache or a random draw follows that place too.

    So does the form of a position, once a graph has moved behind a `distribute`, which then reads by index.
    """

    def is_keyed(step: Step) -> bool:
        if isinstance(step, Distribute):
            return any(each.is_compiled for each in step.walk())
        return isinstance(step, Interleave) or (isinstance(step, Call) and step.seed is not None)

    steps = written.walk()
    return written.may_skip or written.marks_padding or any(isinstance(s, Cache) or is_keyed(s) for s in steps)
