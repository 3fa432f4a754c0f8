"""A dict or list that a branch chooses is a copy of both. So a change to one must not be looked for in the other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tfrio._graph.recording import current, refuse
from tfrio._graph.watching import Watch, reachable


class Chosen:
    """Attributes:
    ends: The copy, and the objects that it stands for.
    has_changed: For each of the two ends.
    """

    def __init__(self, made: Any, sides: Sequence[Any], sources: Sequence[Any], line: str) -> None:
        earlier = [each for each in current().chosen if any(each.ends[0][0] is side for side in sides)]
        every = [*sources, *(source for each in earlier for source in each.ends[1])]
        self.ends: tuple[list[Any], list[Any]] = [made], list({id(each): each for each in every}.values())
        self.has_changed: list[bool] = [any(each.has_changed[end] for each in earlier) for end in (0, 1)]
        self.line = line
        self.renew()

    def renew(self) -> None:
        """Overlooks what has happened since the last `look`."""
        self._watches = [Watch(*end, is_deep=False) for end in self.ends]

    def look(self) -> bool:
        self.has_changed = [was or any(own.changes()) for was, own in zip(self.has_changed, self._watches, strict=True)]
        return any(self.has_changed)


def check(roots: Callable[[], Sequence[Any]]) -> None:
    """Refuses if one end has changed, and the other can still be read."""
    changed = [each for each in current().chosen if each.look()]
    reached = reachable(roots()) if changed else {}
    for each in changed:
        if any(id(thing) in reached for end in (0, 1) if each.has_changed[end] for thing in each.ends[1 - end]):
            refuse("a dict or list that a branch has chosen is changed later", "copy it on both sides", each.line)
