"""How elements are put together into a batch, whether by the core or by numpy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from tfrio import _nest
from tfrio._arguments import integer
from tfrio._arrays import ArraySpec, as_array, is_fixed
from tfrio._dtypes import Array, DType, dtype_name, string
from tfrio._parse.features import as_shape
from tfrio.errors import InvalidArgumentError


@dataclass(frozen=True, eq=False)
class Batching:
    """`shapes`, `values` and `multiples` follow the structure of the elements, or serve all their parts."""

    mode: Literal["stack", "pad", "ragged"] = "stack"
    shapes: Any = None
    values: Any = None
    multiples: Any = None
    truncate: bool = False
    with_lengths: bool = False
    row_splits_dtype: str = "int64"

    def part(self, key: Any) -> Batching:
        """The options for one entry of a dict or a tuple."""
        if self.shapes is None and self.values is None and self.multiples is None:
            return self

        def pick(option: Any) -> Any:
            if isinstance(option, Mapping):
                return option.get(key)
            return option[key] if isinstance(key, int) and isinstance(option, tuple) else option

        return replace(self, shapes=pick(self.shapes), values=pick(self.values), multiples=pick(self.multiples))

    def check_parts(self, nest: Any) -> None:
        """Raises if an option names a part that the dict or tuple lacks."""
        options = {"padded_shapes": self.shapes, "padding_values": self.values, "pad_to_multiple_of": self.multiples}
        for name, option in options.items():
            if isinstance(option, Mapping) and isinstance(nest, Mapping):
                if unknown := [key for key in option if key not in nest]:
                    raise InvalidArgumentError(f"{name} names {unknown}, but the elements have the keys {list(nest)}")
            elif isinstance(option, Mapping) or _nest.is_tuple(option) or (option is self.shapes is not None):
                _nest.check_alike(nest, [option])

    def sizes(self, rank: int | None) -> list[int | None]:
        """A leaf's padded shape, or `[]` if none is given."""
        if self.shapes is None or getattr(self.shapes, "rank", 0) is None:
            return []
        sizes = [None if size is None else integer("a padded size", size, 0) for size in as_shape(self.shapes)]
        if rank is not None and len(sizes) != rank:
            raise InvalidArgumentError(f"the padded shape {sizes} does not fit an element of rank {rank}")
        return sizes

    def rounding(self, spec: ArraySpec | None, rank: int) -> list[int]:
        """The multiple for each axis of a leaf. Axes that cannot vary, such as channels, are left alone."""
        multiple = 1 if self.multiples is None else integer("pad_to_multiple_of", self.multiples, 1)
        known = spec.shape if spec and spec.shape is not None else [None if axis < 2 else 1 for axis in range(rank)]
        return [multiple if size is None else 1 for size in known]

    def value(self, dtype: DType) -> Array | None:
        """A leaf's padding value. One given for all parts leaves out those of the other sort, strings or numbers."""
        return None if self.values is None else scalar_of("a padding value", self.values, dtype)

    def for_leaf(self, parent: Batching, dtype: DType) -> Batching:
        """Drops a padding value that was given for all parts and is of the wrong sort for this one."""
        shared = self.values is parent.values is not None
        return (
            replace(self, values=None)
            if shared and (as_array(self.values).dtype == string) != (dtype == string)
            else self
        )

    def pads(self, spec: ArraySpec | None) -> bool:
        """Whether a leaf may gain padding, and so has lengths to report."""
        if self.mode != "pad" or spec is None or not is_fixed(spec):
            return self.mode == "pad"
        assert spec.shape is not None
        return any(size not in (None, own) for size, own in zip(self.sizes(len(spec.shape)), spec.shape, strict=False))


def cast_literal(name: str, value: Any, dtype: DType) -> Array:
    """`value` as an array of `dtype`, unless that would change it by more than rounding."""
    array = as_array(value)
    if array.size == 0:
        return array.astype(dtype)
    if dtype == string or array.dtype == string:
        if dtype == array.dtype and all(isinstance(item, bytes | str) for item in array.flat):
            return as_array(array.tolist())
    else:
        with np.errstate(all="ignore"):
            converted = array.astype(dtype)
        if dtype.kind not in "biu" or np.array_equal(converted, array):
            return converted
    raise TypeError(f"{name} must be of {dtype_name(dtype)}, not {value!r}")


def scalar_of(name: str, value: Any, dtype: DType) -> Array:
    array = cast_literal(name, value, dtype)
    if array.size != 1:
        raise InvalidArgumentError(f"{name} must be one scalar, not {value!r}")
    return array.reshape(())


def report_name(key: Any, suffix: str, taken: Any) -> str:
    name = f"{key.decode(errors='replace') if isinstance(key, bytes) else key}_{suffix}"
    if name in taken:
        raise InvalidArgumentError(f"with_lengths would add {name!r}, but the elements have that key already")
    return name
