"""Tells from a function's code whether it may give other results in another process. It never calls the function."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

_SIGNS = (
    r"(?i)rand|default_rng|permutation|choice|bernoulli|multinomial|^(sample|uniform|secrets|uuid\d|get_worker_info)$"
)
_MOST_FUNCTIONS = 200


def may_use_chance(function: Any) -> bool:
    """Whether it, or a function of the user's that it refers to, names a source of random numbers."""
    waiting = [function]
    seen: set[int] = set()
    while waiting and len(seen) < _MOST_FUNCTIONS:
        if id(each := waiting.pop()) in seen:
            continue
        if isinstance(each, functools.partial):
            waiting += [each.func, *filter(callable, [*each.args, *each.keywords.values()])]
        elif isinstance(each, MethodType):
            waiting += [each.__func__, *filter(callable, vars(type(each.__self__)).values())]
        elif isinstance(each, FunctionType):
            names = [name for code in _codes(each.__code__) for name in code.co_names] if _is_users(each) else []
            if any(re.search(_SIGNS, name) for name in names):
                return True
            seen.add(id(each))
            waiting += filter(callable, [*map(each.__globals__.get, names), *_closed_over(each)])
        elif hasattr(each, "reseeded"):
            if each.stateful:
                return True
        elif "random" in str(getattr(each, "__module__", None) or type(getattr(each, "__self__", None))):
            return True
        elif not isinstance(each, type):
            seen.add(id(each))
            waiting += filter(callable, [*vars(type(each)).values(), *getattr(each, "__dict__", {}).values()][:50])
    return False


def _is_users(function: FunctionType) -> bool:
    package = (function.__module__ or "").partition(".")[0]
    return package == "random" or (package not in ("tfrio", "numpy") and package not in sys.stdlib_module_names)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _closed_over(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # the variable has no value yet
            continue
