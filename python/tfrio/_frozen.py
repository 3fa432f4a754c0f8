"""The base of the immutable descriptions that datasets are made of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
class Frozen:
    """Makes each subclass a dataclass. They hold arrays and functions, so they compare by identity.

    Only the type checker keeps them frozen: `frozen=True` compiles two more methods a class, which slows the import.
    """

    def __init_subclass__(cls) -> None:
        dataclass(cls, eq=False, repr=False, match_args=False)
