"""Operations: numpy kernels with names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tfrio.compat._core.dtypes import Array, DType
from tfrio.compat._core.shapes import Dims
from tfrio.errors import InvalidArgumentError, OpError

Kernel: TypeAlias = Callable[..., Any]

Type: TypeAlias = "tuple[DType, Dims]"


OPS: dict[str, OpDef] = {}


@dataclass(frozen=True, eq=False)
class OpDef:
    """What an operation computes, and when it may run.

    Attributes:
        kernel: Takes the inputs as arrays and the attributes by keyword. Returns an array, or a list of several.
            If it can also take traced values, as with the help of `arrays`, the core runs it.
        stateful: The result may differ from run to run, so it is never computed while a graph is built.
        effect: A traced function runs the op even if nothing uses its result.
        costly: The kernel spends its time outside the interpreter, so threads help.
        consumes: The op takes elements from an iterator, so each run must count, and come in its turn.
    """

    name: str
    kernel: Kernel
    stateful: bool = False
    effect: bool = False
    costly: bool = False
    consumes: bool = False

    def __post_init__(self) -> None:
        if OPS.setdefault(self.name, self) is not self:
            raise RuntimeError(f"The op {self.name} is defined twice")

    def __reduce__(self) -> tuple[Any, ...]:
        return _op_named, (self.name,)

    @property
    def is_pure(self) -> bool:
        """Whether nobody can tell when it runs, or how often."""
        return not (self.stateful and self.effect)

    def run(self, arrays: Sequence[Array], attrs: dict[str, Any], types: Sequence[np.dtype[Any]]) -> list[Array]:
        try:
            results = self.kernel(*arrays, **attrs)
        except OpError:
            raise
        except (ValueError, IndexError) as error:
            raise InvalidArgumentError(f"{self.name}: {error}") from error
        if type(results) is list:
            return [np.asarray(result, dtype) for result, dtype in zip(results, types, strict=True)]
        return [np.asarray(results, types[0])]


def _op_named(name: str) -> OpDef:
    return OPS[name]
