"""What each stage of a pass has done so far."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tfrio._plan.explain import what_it_does
from tfrio._plan.steps.base import Step

_LONGEST_NAME = 60


@dataclass(frozen=True)
class StageStats:
    """The work of one stage of a pass, including what it has read ahead.

    Attributes:
        name: What the stage does, in the words of `Dataset.explain`.
        elements: How many elements it has given or passed over.
        bytes: Their size, as records or as arrays. Values that Python has made count as 0.
        busy_seconds: The time that its work took, summed over threads. A stage that only orders elements has 0.
        depth: How far inside a `zip`, an `interleave` or the like it lies.
    """

    name: str
    elements: int
    bytes: int
    busy_seconds: float
    depth: int


@dataclass(frozen=True, repr=False)
class Stats:
    """The work of a pass so far, which `Iterator.stats` returns. It prints as a table.

    Attributes:
        stages: A `StageStats` for each stage, from the sources to the consumer.
        seconds: The time since the pass began.
        waited_seconds: How much of that the consumer has spent inside `next`.
        ordering_seconds: The CPU time of the threads that choose and order elements for the workers.
        threads: The number of workers.
    """

    stages: tuple[StageStats, ...]
    seconds: float
    waited_seconds: float
    ordering_seconds: float
    threads: int

    def __repr__(self) -> str:
        work = sum(stage.busy_seconds for stage in self.stages) + self.ordering_seconds

        def busy(seconds: float) -> list[str]:
            return [f"{seconds:.3f}", f"{seconds / work:.0%}"] if seconds else ["", ""]

        rows = [["stage", "elements", "MB", "busy s", "share"]]
        for stage in self.stages:
            name = stage.name if len(stage.name) <= _LONGEST_NAME else f"{stage.name[: _LONGEST_NAME - 3]}..."
            size = f"{stage.bytes / 1e6:,.1f}" if stage.bytes else ""
            rows.append(["  " * stage.depth + name, f"{stage.elements:,}", size, *busy(stage.busy_seconds)])
        rows.append(["ordering, for all stages", "", "", *busy(self.ordering_seconds)])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]).rstrip() for name, *rest in rows]
        waited = f"{self.waited_seconds:.3f} s of {self.seconds:.3f} s ({self.waited_seconds / self.seconds:.0%})"
        return "\n".join(
            [*lines, f"The consumer waited {waited}, with {self.threads} worker{'s' * (self.threads != 1)}."]
        )


def stages_of(
    readings: Sequence[tuple[str, int, int | None, int, int, float]], steps: Mapping[int, Step]
) -> tuple[StageStats, ...]:
    """One for each step, whose last stage `steps` has by its address, and for each stage inside an interleave."""
    stages: list[StageStats] = []
    # For each reading: the stage that it counts towards, and whether an interleave has made it.
    places: list[tuple[int, bool]] = []
    feeders = [feeds for _, _, feeds, *_ in readings]
    for number, (kind, address, feeds, elements, size, busy) in enumerate(readings):
        above, is_inner = (0, False) if feeds is None else places[feeds]
        has_peers = feeds is not None and feeders.count(feeds) > 1
        is_opened = has_peers and readings[feeds or 0][0] == "interleave"
        is_inner = is_inner or (is_opened and feeders.index(feeds) == number)
        if address in steps or is_inner or feeds is None:
            name = what_it_does(steps[address]) if address in steps and not is_inner else kind
            is_set_in = has_peers and (not is_opened or feeders.index(feeds) == number)
            places.append((len(stages), is_inner))
            stages.append(StageStats(name, elements, size, busy, stages[above].depth + is_set_in if stages else 0))
        else:
            places.append((above, False))
            stages[above] = replace(stages[above], busy_seconds=stages[above].busy_seconds + busy)
    return tuple(reversed(stages))
