"""What a function that `rewriting` has been over calls in place of its control flow."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType, MethodType
from typing import Any

from tfrio._graph import chance, chosen, replacements, source
from tfrio._graph.comparing import COMPARISONS, negated
from tfrio._graph.mark import Marked
from tfrio._graph.merging import ALIKE, UNUSED, Branch, UnlikeError, choose, truth
from tfrio._graph.recording import current, refuse, users_frames
from tfrio._graph.rewriting import Rewriter
from tfrio._graph.syntax import BROKE, RESULT, RETURNED, SKIPS
from tfrio._graph.table.basics import has_traced
from tfrio._graph.traced import Traced
from tfrio._graph.watching import Globals, Watch, identity, is_library, reachable, roots_of

__all__ = ["choose", "negated", "truth"]


def _variables() -> dict[str, Any]:
    """Those of the function that has called the caller."""
    return {name: value for name, value in sys._getframe(2).f_locals.items() if not isinstance(value, If)}


class If:
    """One run of an `if` statement. If it `is_traced`, it tells what `names` are to hold after each side.

    `final` are the variables that the function may read after it has returned, as in a `finally`.
    """

    def __init__(self, condition: Any, names: list[str], final: list[str]) -> None:
        self._condition, self._names, self._final = truth(condition), names, final
        self.is_traced = isinstance(self._condition, Traced)
        if self.is_traced:
            self._values, frame = _variables(), sys._getframe(1)
            self._globals = Globals(frame.f_globals, frame.f_code)
            self._branch = Branch(self._condition, *self._values.values(), self._globals)

    def takes(self, side: bool) -> bool:
        return self.is_traced or self._condition == side

    def has(self, name: str) -> bool:
        return name in self._values

    def get(self, name: str) -> Any:
        return self._values.get(name)

    def switch(self) -> None:
        self._first = _variables()
        self._branch.switch()

    def close(self) -> None:
        sides, self._values, callers = (self._first, _variables()), {}, users_frames()[1:]
        for side, variables in enumerate(sides):
            if variables[RETURNED] is True:
                own = map(variables.get, [RESULT, *self._final])
                self._branch.kept[side] = [*own, self._globals, *roots_of(callers), *current().lasting.values()]
        self._branch.is_last = len(self._branch.kept) == 2 and not callers and not self._final
        self._branch.close()
        for name in self._names:
            values = [self._value(name, side, variables) for side, variables in enumerate(sides)]
            try:
                if any(value is _MISSING for value in values):
                    raise UnlikeError("only one side gives it a value")
                if (value := self._branch.merged(*values)) is not UNUSED:
                    self._values[name] = value
            except UnlikeError as error:
                if name == RESULT:
                    refuse(f"the function returns in several places, and {error}", ALIKE, self._branch.line)
                current().unbound[name] = f"after the branch {self._branch.line}, {error}"

    def _value(self, name: str, side: int, variables: dict[str, Any]) -> Any:
        if name in (RESULT, RETURNED):
            return variables.get(name, UNUSED)
        if name.startswith((BROKE, SKIPS)) and len(self._branch.kept) == 2:
            return False  # The loop still reads these on its way out.
        if side not in self._branch.kept:
            return variables.get(name, _MISSING)
        is_read = name in self._final or (
            name in self._globals.code.co_cellvars
            and any(
                isinstance(each, FunctionType) and name in each.__code__.co_freevars
                for each in self._branch.readable(side).values()
            )
        )
        return variables.get(name, UNUSED) if is_read else UNUSED


_MISSING = object()


def after_statement() -> None:
    if current().chosen:
        frame = sys._getframe(1)
        chosen.check(lambda: roots_of([frame]))


class Loop:
    """One run of a loop. It goes on after a traced `break`, which must not use up an iterator that has a name."""

    def __init__(self, is_while: bool) -> None:
        self._is_while = is_while
        self._iterators: Watch | None = None

    def has_ended(self, returned: Any, broke: Any) -> bool:
        if self._iterators is not None and any(self._iterators.changes()):
            refuse("a loop over an iterator that is kept cannot end on a traced condition", "make a list of it")
        if self._iterators is None and has_traced([returned, broke]):
            if self._is_while:
                refuse("a while loop cannot end on a traced condition", "use a for loop of a fixed length")
            reached = reachable(roots_of([sys._getframe(1)])).values()
            self._iterators = Watch(*(each for each in reached if isinstance(each, Iterator)), is_deep=False)
        return returned is True or broke is True


def matched(subject: Any) -> Any:
    """The subject of a `match` that has `case True` or `case False`, which go by identity."""
    if any(isinstance(each, Traced) and each.dtype == bool for each in reachable([subject]).values()):
        refuse("case True and case False cannot match a traced value", "use if")
    return subject


@contextmanager
def nothing_traced() -> Iterator[None]:
    before = current().nodes
    try:
        yield
    finally:
        if current().nodes > before:
            refuse("an error in the core cannot be caught by try", "test with if, or use ignore_errors()")


def before_raising() -> None:
    if current().branch is not None:
        refuse("an exception cannot be raised under a traced condition", "drop such elements with filter")


def asserted(condition: Any) -> Any:
    if isinstance(condition, Traced):
        refuse("a traced value cannot be asserted", "drop such elements with filter")
    return condition


def both(first: Any, second: Callable[[], Any]) -> Any:
    return choose(first, second, lambda: first)


def either(first: Any, second: Callable[[], Any]) -> Any:
    return choose(first, lambda: first, second)


def compared(left: Any, *links: tuple[str, Callable[[], Any]]) -> Any:
    """`a < b < c`."""
    (name, find), *later = links
    holds = COMPARISONS[name](left, right := find())
    return choose(holds, lambda: compared(right, *later), lambda: holds, later) if later else holds


# Calls


def callee(function: Any) -> Any:
    """What to call in place of `function`."""
    if isinstance(function, Marked):
        return callee(function.func)
    if isinstance(function, functools.partial):
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    if replacement := replacements.BY_ID.get(id(function)) or chance.checked(function):
        return replacement
    if function is map or function is filter:
        return lambda each, *iterables, **options: function(callee(each), *iterables, **options)
    if isinstance(function, MethodType):
        _watch(function.__func__)
        return MethodType(callee(function.__func__), function.__self__)
    if isinstance(function, FunctionType):
        if is_library(function.__globals__.get("__name__")):
            return function
        # An inner function may be newer than the open branches. If it is not, their variables have led to it.
        is_inner = "<locals>" in function.__code__.co_qualname
        _watch(Globals(function.__globals__, function.__code__) if is_inner else function)
        return source.rewritten(function, Rewriter, sys.modules[__name__])
    if not isinstance(function, type) and isinstance(own := type(function).__call__, FunctionType | Marked):
        return callee(MethodType(own, function))
    return function


def _watch(root: Any) -> None:
    current().lasting[identity(root)] = root
    for watch in current().watches:
        watch.add(root)
