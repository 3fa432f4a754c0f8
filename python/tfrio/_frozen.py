"""The base of the immutable descriptions that datasets are made of."""

from __future__ import annotations

from dataclasses import MISSING, Field, dataclass, field, fields
from typing import Any, ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Frozen:
    """Makes each subclass a dataclass. They hold arrays and functions, so they compare by identity.

    They share one `__init__`, and only the type checker keeps them frozen: compiling those methods for each class would
    take a quarter of the time that importing tfrio does.
    """

    _fields: ClassVar[tuple[Field[Any], ...]]
    _positional: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        cls._fields = fields(dataclass(cls, init=False, eq=False, repr=False, match_args=False))  # type: ignore[arg-type]
        cls._positional = tuple(own.name for own in cls._fields if not own.kw_only)

    def __init__(self, *positional: Any, **given: Any) -> None:
        given.update(zip(self._positional[: len(positional)], positional, strict=True))
        for own in self._fields:
            if own.name not in given:
                given[own.name] = own.default if own.default_factory is MISSING else own.default_factory()
        vars(self).update(given)
