"""Refuses randomness and clocks from outside, whose one value at tracing would serve every element."""

from __future__ import annotations

import numbers
import pickle
import random
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tfrio._graph.recording import current, refuse
from tfrio._graph.watching import GENERATORS, Watch, reachable

ADVICE = "pass with_rng=True to map, and draw from the function's last argument"

_MAKERS = (np.random.default_rng, random.Random, np.random.RandomState, np.random.Generator)
_CLOCKS = frozenset({"time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime"})
_CLOCKS |= {"localtime", "gmtime", "strftime", "ctime"}
_DATES = frozenset({"datetime.now", "datetime.utcnow", "datetime.today", "date.today"})


def checked(function: Any) -> Callable[..., Any] | None:
    """Refuses a source of chance. For a function that makes a generator, gives the one to call instead."""
    owner, name = getattr(function, "__self__", None), str(getattr(function, "__qualname__", ""))
    module = getattr(function, "__module__", None)
    is_outside = isinstance(owner, GENERATORS) and not any(owner is own for own in current().generators)
    if is_outside or module == "secrets" or name in ("urandom", "uuid1", "uuid4"):
        refuse("this random number would be drawn once, for all elements", ADVICE)
    if name in _DATES or (module == "time" and name.removesuffix("_ns") in _CLOCKS):
        refuse("the clock would be read once, for all elements", "read it outside the function, or leave the mark off")
    if not any(function is maker for maker in _MAKERS):
        return None

    def make(*seed: Any, **named: Any) -> Any:
        if all(each is None for each in (*seed, *named.values())):
            refuse("this generator's numbers would be drawn once, for all elements", ADVICE)
        current().generators.append(generator := function(*seed, **named))
        return generator

    return make


def states(function: Any) -> Callable[[], list[bytes]]:
    """A function that gives the states of the global generators, and of those that `function` can reach."""
    own = [thing for thing in reachable([function]).values() if isinstance(thing, GENERATORS)]
    kept = [thing for thing in own if not isinstance(thing, random.SystemRandom)]
    return lambda: [pickle.dumps(each) for each in (random.getstate(), np.random.get_state(), *kept)]


def has_counted(watch: Watch) -> bool:
    """Whether a number, an array or an iterator has moved on. A cache or a log only grows, which does no harm."""
    for thing, before, now in watch.changes():
        pairs = [(before[key], now[key]) for key in before.keys() & now.keys()]
        if isinstance(thing, np.ndarray | Iterator) or any(
            isinstance(old, numbers.Number | np.bool_) and repr(old) != repr(new) for old, new in pairs
        ):
            return True
    return False
