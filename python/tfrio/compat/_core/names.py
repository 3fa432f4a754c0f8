"""The table of public names. Each definition registers its own spellings, and the `tf.*` modules are views of it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeVar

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


def export(names: str = "", *, v1: str = "", **v1_keywords: str) -> Callable[[T], T]:
    """Publishes an object under the space-separated `names`, and under the TF1 spellings `v1`.

    `v1_keywords` gives the parameter that each of TF1's older keywords stands for.
    """

    def register(value: T) -> T:
        v1_names, v1_value = (f"{names} {v1}", _renaming(value, v1_keywords)) if v1_keywords else (v1, value)
        for table, spellings, published in ((V2, names, value), (V1, v1_names, v1_value)):
            for name in spellings.split():
                if table.setdefault(name, published) is not published:
                    raise RuntimeError(f"tf.{name} is defined twice")
        return value

    return register


def _renaming(function: Any, keywords: dict[str, str]) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **{keywords.get(keyword, keyword): value for keyword, value in kwargs.items()})

    return call


def api(name: str) -> Any:
    """Looks up a TF2 name, so that tensor operators can use ops that are themselves built on tensors."""
    return V2[name]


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
        elif not isinstance(value := sys.modules.get(f"{self._root}.{path}"), Namespace):
            raise missing(f"tf.{path}")
        setattr(self, name, value)
        return value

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
