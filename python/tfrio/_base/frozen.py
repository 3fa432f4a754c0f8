"""The bases of the descriptions that datasets are made of. Neither takes a name that it does not know."""

from __future__ import annotations

import functools
import inspect
from dataclasses import MISSING, Field, dataclass, field, fields
from typing import Any, ClassVar, NoReturn, Self, dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Frozen:
    """Makes each subclass a dataclass. They hold arrays and functions, so they compare by identity.

    They share their methods: compiling those for each class would take a quarter of the time that importing tfrio does.
    """

    _fields: ClassVar[tuple[Field[Any], ...]]
    _positional: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        cls._fields = fields(dataclass(cls, init=False, eq=False, repr=False, match_args=False))  # type: ignore[arg-type]
        cls._positional = tuple(own.name for own in cls._fields if not own.kw_only)

    def __init__(self, *positional: Any, **given: Any) -> None:
        if len(positional) > len(self._positional) or not given.keys().isdisjoint(self._positional[: len(positional)]):
            raise TypeError(f"{type(self).__name__} takes {self._positional} by position, and each only once")
        given.update(zip(self._positional, positional, strict=False))
        for own in self._fields:
            if own.name not in given:
                given[own.name] = own.default if own.default_factory is MISSING else own.default_factory()
                if given[own.name] is MISSING:
                    raise TypeError(f"{type(self).__name__} needs {own.name!r}")
        if len(given) > len(self._fields):
            raise TypeError(f"{type(self).__name__} has no {sorted(given.keys() - {own.name for own in self._fields})}")
        vars(self).update(given)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"cannot set {name!r}: a {type(self).__name__} does not change")


class Settings:
    """A value whose attributes are the arguments of its constructor, which also checks one that is set later."""

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            vars(self).update(vars(self._replace(**{name: value})))
        elif name in _parameters(type(self).__init__):
            vars(self)[name] = value
        else:
            raise AttributeError(f"{type(self).__name__} has no setting {name!r}; it has {', '.join(vars(self))}")


@functools.cache
def _parameters(constructor: Any) -> frozenset[str]:
    return frozenset(inspect.signature(constructor).parameters) - {"self"}
