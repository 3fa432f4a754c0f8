"""What a function that `rewriting` has been over calls in place of its control flow."""

from __future__ import annotations

import functools
import operator
import sys
import weakref
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from tfrio._base.arrays import RaggedArray, SparseArray
from tfrio._base.dtypes import string
from tfrio._graph import chance, source
from tfrio._graph.composite import TracedRagged, TracedSparse
from tfrio._graph.mark import Marked
from tfrio._graph.merging import ALIKE, UNUSED, Branch, UnlikeError, choose, truth
from tfrio._graph.recording import current, refuse
from tfrio._graph.rewriting import CONTROL, RESULT, RETURNED, rewritten
from tfrio._graph.table.basics import has_traced
from tfrio._graph.table.draws import TracedGenerator
from tfrio._graph.traced import Traced
from tfrio._graph.watching import Globals, Watch, is_library

__all__ = ["choose", "truth"]


def _variables() -> dict[str, Any]:
    """Those of the function that has called the caller."""
    return {name: value for name, value in sys._getframe(2).f_locals.items() if not isinstance(value, If)}


class If:
    """One run of an `if` statement. If it `is_traced`, it tells what `names` are to hold after each side."""

    def __init__(self, condition: Any, names: list[str]) -> None:
        self._condition, self._names = truth(condition), names
        self.is_traced = isinstance(self._condition, Traced)
        if self.is_traced:
            self._values, frame = _variables(), sys._getframe(1)
            self._branch = Branch(self._condition, *self._values.values(), Globals(frame.f_globals, frame.f_code))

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
        sides, self._values = (self._first, _variables()), {}
        self._branch.close()
        for name in self._names:
            values = [self._value(name, side) for side in sides]
            try:
                if any(value is _MISSING for value in values):
                    raise UnlikeError("only one side gives it a value")
                if (value := self._branch.merged(*values)) is not UNUSED:
                    self._values[name] = value
            except UnlikeError as error:
                if name == RESULT:
                    refuse(f"the function returns in several places, and {error}", ALIKE, self._branch.line)
                current().unbound[name] = f"after the branch {self._branch.line}, {error}"

    def _value(self, name: str, side: dict[str, Any]) -> Any:
        if name in (RESULT, RETURNED):
            return side.get(name, UNUSED)
        return UNUSED if side[RETURNED] is True else side.get(name, _MISSING)


_MISSING = object()


def result() -> Any:
    """What the function returns. A merged dict or list is a copy, so neither it nor a source may change behind it."""
    variables, reached = _variables(), None
    for made, sources, line in current().merged:
        if sources.seen and any(True for watch in (made, sources) for _ in watch.changes()):
            reached = reached or Watch(*variables.values()).seen.keys()
            if reached & made.seen.keys() and reached & sources.seen.keys():
                refuse("a dict or list that a branch has chosen is changed later", "copy it on both sides", line)
    return variables[RESULT]


def has_ended(returned: Any, broke: Any, is_while: bool) -> bool:
    if is_while and has_traced([returned, broke]):
        refuse("a while loop cannot end on a traced condition", "use a for loop of a fixed length")
    return returned is True or broke is True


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


def negated(value: Any) -> Any:
    return truth(value) == False  # noqa: E712


def _is_in(value: Any, container: Any) -> Any:
    if isinstance(container, Traced | np.ndarray) and container.ndim and has_traced([value, container]):
        return truth(np.any(container == value))
    if not isinstance(container, Collection) or isinstance(container, bytes | str | Traced):
        return value in container
    if not has_traced([value, container]):
        return value in container
    if has_traced(container):
        return truth(functools.reduce(operator.or_, (truth(value == item) for item in container), False))
    return truth(np.isin(value, list(container)))


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Is": operator.is_,
    "IsNot": operator.is_not,
    "In": _is_in,
    "NotIn": lambda value, container: negated(_is_in(value, container)),
}


def compared(left: Any, *links: tuple[str, Callable[[], Any]]) -> Any:
    """`a < b < c`, or `a in b`."""
    (name, find), *later = links
    holds = _COMPARISONS[name](left, right := find())
    return both(holds, lambda: compared(right, *later)) if later else holds


# Calls


def _stand_in(value: Any) -> Any:
    """A value of the type that the plain function would see."""
    if isinstance(value, TracedGenerator):
        return np.random.default_rng(0)
    if not isinstance(value, Traced):
        return value
    array = np.full([0] * value.ndim, b"" if value.dtype == string else 0, value.dtype)
    return array if value.is_array else array.item() if value.is_weak else array[()]


def _extreme(builtin: Callable[..., Any], beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def call(*values: Any, **options: Any) -> Any:
        items = values if len(values) != 1 else list(values[0])
        if options or not has_traced(items):
            return builtin(items, **options)
        return functools.reduce(lambda best, item: choose(beats(item, best), lambda: item, lambda: best), items)

    return call


def _next(*arguments: Any) -> Any:
    if current().branch is not None:
        refuse("an iterator is advanced in a branch", "call next before the branch")
    return next(*arguments)


_REPLACED: dict[Any, Callable[..., Any]] = {
    isinstance: lambda value, kinds: isinstance(_stand_in(value), kinds),
    hasattr: lambda value, name: hasattr(_stand_in(value), name),
    np.isscalar: lambda value: np.isscalar(_stand_in(value)),
    type: lambda *arguments: type(*map(_stand_in, arguments)),
    repr: lambda value: str(value) if isinstance(value, Traced) else repr(value),
    bool: lambda value=False: truth(value),
    min: _extreme(min, operator.lt),
    max: _extreme(max, operator.gt),
    next: _next,
    SparseArray: TracedSparse,
    RaggedArray: TracedRagged,
}
_BY_ID = {id(function): replacement for function, replacement in _REPLACED.items()}

#: `None` where the source cannot be found.
_rewritten: weakref.WeakKeyDictionary[CodeType, dict[str, CodeType | None]] = weakref.WeakKeyDictionary()


def callee(function: Any) -> Any:
    """What to call in place of `function`."""
    for watch in current().watches:
        watch.add(function)
    if isinstance(function, Marked):
        return callee(function.func)
    if isinstance(function, functools.partial):
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    if replacement := _BY_ID.get(id(function)) or chance.checked(function):
        return replacement
    if isinstance(function, MethodType):
        return MethodType(callee(function.__func__), function.__self__)
    if isinstance(function, FunctionType):
        return function if is_library(function.__globals__.get("__name__")) else _with_control(function)
    if not isinstance(function, type) and isinstance(own := type(function).__call__, FunctionType | Marked):
        return MethodType(callee(own), function)
    return function


def _with_control(function: FunctionType) -> FunctionType:
    old = function.__code__
    by_file = _rewritten.setdefault(old, {})  # Code from two files may be equal.
    if old.co_filename not in by_file:
        definition = None if CONTROL in old.co_freevars else source.definition_of(function)
        by_file[old.co_filename] = None if definition is None else source.compiled(rewritten(definition), old, CONTROL)
    if (code := by_file[old.co_filename]) is None:
        return function
    cells = dict(zip(old.co_freevars, function.__closure__ or (), strict=True)) | {
        CONTROL: CellType(sys.modules[__name__])
    }
    new = FunctionType(
        code, function.__globals__, None, function.__defaults__, tuple(cells[name] for name in code.co_freevars)
    )
    new.__kwdefaults__ = function.__kwdefaults__
    return new
