"""The table of public names. Each definition registers its own spellings, and the `tf.*` modules are views of it."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from tfrio._base.arguments import flag
from tfrio.errors import UnimplementedError

T = TypeVar("T")

NAMES_PAGE = "docs/compat-names.md"

#: Dotted name to object. TF1's own names, and those that mean something else in TF1, are in `V1`.
V2: dict[str, Any] = {}
V1: dict[str, Any] = {}


@dataclass(frozen=True)
class Lazy:
    """A name whose object is loaded on first use, because loading it imports something heavy."""

    load: Callable[[], Any]


def export(names: str = "", *, v1: str = "", v1_order: str = "", **v1_keywords: str) -> Callable[[T], T]:
    """Publishes an object under the space-separated `names`, and under the TF1 spellings `v1`.

    `v1_order` lists the parameters if TF1 has them in another order, and `v1_keywords` gives the parameter that each of
    TF1's own keywords stands for.
    """

    def register(value: T) -> T:
        v2_value = v1_value = checking_flags(value)
        v1_names = v1
        if v1_order or v1_keywords:
            v1_names, v1_value = f"{names} {v1}", renamed(v2_value, *v1_order.split(), **v1_keywords)
        for table, spellings, published in ((V2, names, v2_value), (V1, v1_names, v1_value)):
            for name in spellings.split():
                if table.setdefault(name, published) is not published:
                    raise RuntimeError(f"tf.{name} is defined twice")
        return value

    return register


def _positional(function: Any) -> tuple[str, ...]:
    code = inspect.unwrap(function).__code__  # `inspect.signature` would slow the import down.
    return tuple(code.co_varnames[: code.co_argcount])


def renamed(function: Any, /, *order: str, **keywords: str) -> Any:
    """`function` with its parameters in another `order`, and with further `keywords` for them."""
    order = order or _positional(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > len(order):
            raise TypeError(f"{function.__name__}() takes {len(order)} positional arguments, not {len(args)}")
        given: dict[str, Any] = {}
        for keyword, value in (*zip(order, args, strict=False), *kwargs.items()):
            parameter = keywords.get(keyword, keyword)
            if given.get(parameter) is None:
                given[parameter] = value
            elif value is not None:
                raise ValueError(f"{function.__name__}() got `{parameter}` twice, the second time as `{keyword}`")
        return function(**given)

    return call


def checking_flags(function: T) -> T:
    """Has a function refuse text or a container where it takes true or false, since `"false"` would count as true."""
    if not isinstance(function, FunctionType):
        return function
    order, defaults = _positional(function), inspect.unwrap(function).__defaults__ or ()
    flags = {name for name, default in zip(order[::-1], defaults[::-1], strict=False) if isinstance(default, bool)}
    flags.update(name for name, kind in function.__annotations__.items() if kind in ("bool", "bool | None"))
    if not flags - {"return"}:
        return function

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        for name, value in (*zip(order, args, strict=False), *kwargs.items()):
            if name in flags and value is not None and not hasattr(value, "dtype"):
                flag(name, value)
        return function(*args, **kwargs)

    return cast(T, call)


def missing(name: str) -> AttributeError:
    return AttributeError(
        f"tfrio.compat has no {name}. It covers input pipelines, not models or training; "
        f"the supported names are listed in {NAMES_PAGE}."
    )


def refuse(function: str, **arguments: Any) -> None:
    """Raises if any of `arguments` is set: each would change the result in a way that tfrio does not offer."""
    for argument, value in arguments.items():
        if value is not None and value is not False:
            raise UnimplementedError(f"tfrio.compat does not support {argument}={value!r} in tf.{function}")


class Namespace(ModuleType):
    """One `tf.*` module. Each version also answers to the other's names where they do not clash."""

    def __init__(self, root: str, prefix: str, table: dict[str, Any]) -> None:
        super().__init__(f"{root}.{prefix}".rstrip("."))
        self.__path__: list[str] = []
        self._root, self._prefix, self._table = root, prefix, table

    def __getattr__(self, name: str) -> Any:
        path = self._prefix + name
        if path in self._table:
            value = self._table[path]
            value = value.load() if isinstance(value, Lazy) else value
        elif any(other.startswith(f"{path}.") for other in self._table):
            value = sys.modules.get(f"{self._root}.{path}") or type(self)(self._root, f"{path}.", self._table)
        else:
            value = self._unknown(path)
        setattr(self, name, value)
        return value

    def _unknown(self, path: str) -> Any:
        raise missing(f"tf.{path}")

    def __dir__(self) -> list[str]:
        below = (name.removeprefix(self._prefix) for name in self._table if name.startswith(self._prefix))
        return sorted({name.partition(".")[0] for name in below})


def publish(root: str, table: dict[str, Any]) -> Namespace:
    """Makes every module of `table` importable below the package `root`, and returns the top one."""
    for name in table:
        parts = name.split(".")[:-1]
        for depth in range(1, len(parts) + 1):
            path = ".".join(parts[:depth])
            if f"{root}.{path}" not in sys.modules:
                sys.modules[f"{root}.{path}"] = Namespace(root, f"{path}.", table)
    return Namespace(root, "", table)


class _DescribedClass(type):
    if not TYPE_CHECKING:  # mypy would take every name to exist.

        def __getattr__(cls, name: str) -> Any:
            raise missing(f"{cls.__name__}.{name}")


class Described(metaclass=_DescribedClass):
    """Reports a missing method as a missing name, as the `tf.*` modules do."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise missing(f"{type(self).__name__}.{name}")
