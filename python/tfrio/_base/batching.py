"""How elements are put together into a batch, whether by the core or by numpy."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from tfrio._base import nest
from tfrio._base.arguments import integer
from tfrio._base.arrays import MAX_BATCH_BYTES, ArraySpec, as_array, as_array_of, as_shape, is_fixed
from tfrio._base.dtypes import Array, DType, dtype_name, string
from tfrio._base.frozen import Frozen
from tfrio.errors import InvalidArgumentError


class Batching(Frozen):
    """`shapes`, `values` and `multiples` follow the structure of the elements, or serve all their parts."""

    mode: Literal["stack", "pad", "ragged"] = "stack"
    shapes: Any = None
    values: Any = None
    multiples: Any = None
    truncate: bool = False
    with_lengths: bool = False
    row_splits_dtype: str = "int64"
    #: The most that one array may take once numpy has padded it.
    max_bytes: int = MAX_BATCH_BYTES
    #: What `with_lengths` adds for a leaf. If it is not given, the leaf's rank decides.
    report: Literal["length", "shape"] | None = None
    #: `None` for each axis of a leaf that `multiples` applies to. The last entry serves any further axes.
    roundable: tuple[int | None, ...] | None = None
    #: What a parse makes of one record, for where a function before it hides the elements' spec.
    parsed: ArraySpec | None = None
    #: For the entries of a dict that come straight from a parse, and so have rules of their own.
    by_key: Mapping[Any, Batching] | None = None

    def part(self, key: Any) -> Batching:
        """The options for one entry of a dict or a tuple."""
        if self.by_key is not None:
            return self.by_key.get(key) or replace(self, by_key=None).part(key)
        if self.shapes is None and self.values is None and self.multiples is None:
            return self

        def pick(option: Any) -> Any:
            if isinstance(option, Mapping):
                return option.get(key)
            return option[key] if isinstance(key, int) and isinstance(option, tuple) else option

        return replace(self, shapes=pick(self.shapes), values=pick(self.values), multiples=pick(self.multiples))

    def check_parts(self, structure: Any) -> None:
        """Raises if an option names a part that the dict or tuple lacks."""
        options = {"padded_shapes": self.shapes, "padding_values": self.values, "pad_to_multiple_of": self.multiples}
        for name, option in options.items():
            if isinstance(option, Mapping) and isinstance(structure, Mapping):
                if unknown := [key for key in option if key not in structure]:
                    raise InvalidArgumentError(
                        f"{name} names {unknown}, but the elements have the keys {list(structure)}"
                    )
            elif (
                isinstance(option, Mapping) or nest.is_tuple(option) or (name == "padded_shapes" and option is not None)
            ):
                nest.check_alike(structure, [option], f"the elements and {name}")

    def sizes(self, rank: int | None) -> list[int | None]:
        """A leaf's padded shape, or `[]` if none is given."""
        if self.shapes is None or getattr(self.shapes, "rank", 0) is None:
            return []
        sizes = [None if size is None else integer("a padded size", size, 0) for size in as_shape(self.shapes)]
        if rank is not None and len(sizes) != rank:
            raise InvalidArgumentError(f"the padded shape {sizes} does not fit an element of rank {rank}")
        return sizes

    def rounding(self, shape: Sequence[int | None]) -> list[int]:
        """The multiple for each axis of a leaf. Axes that cannot vary, such as channels, are left alone."""
        multiple = 1 if self.multiples is None else integer("pad_to_multiple_of", self.multiples, 1)
        return [multiple if size is None else 1 for size in shape]

    def padded_shape(self, shape: Sequence[int | None] | None) -> tuple[int | None, ...] | None:
        """What is known of a leaf's shape once it is padded."""
        sizes = self.sizes(None if shape is None else len(shape))
        if not sizes:
            return None if shape is None else tuple(shape)
        return tuple(own if size is None else size for size, own in zip(sizes, shape or sizes, strict=True))

    def value(self, dtype: DType) -> Array | None:
        """A leaf's padding value, if one is given."""
        return None if self.values is None else scalar_of("a padding value", self.values, dtype)

    def for_leaf(self, parent: Batching, dtype: DType) -> Batching:
        """Drops a padding value that was given for all parts and is of the wrong sort for this one."""
        if self.values is None or self.values is not parent.values:
            return self
        same_sort = (as_array(self.values).dtype == string) == (dtype == string)
        return self if same_sort else replace(self, values=None)

    def check_value_serves(self, dtypes: Iterable[DType]) -> None:
        """Raises if `for_leaf` would drop the padding value for every part."""
        if self.values is None or isinstance(self.values, Mapping | tuple):
            return
        if all(self.for_leaf(self, dtype).values is None for dtype in dtypes):
            raise TypeError(f"padding_values is {self.values!r}, but no part of the elements is of that sort")

    def pads(self, spec: ArraySpec | None) -> bool:
        """Whether a leaf may gain padding, and so has lengths to report."""
        if self.mode != "pad":
            return False
        return spec is None or not is_fixed(spec) or self.padded_shape(spec.shape) != spec.shape

    def describe(self) -> str:
        """The arguments that were given, each after a comma."""
        options = {"padded_shapes": self.shapes, "padding_values": self.values, "pad_to_multiple_of": self.multiples}
        given = [f"{name}={value!r}" for name, value in options.items() if value is not None]
        given += ["truncate=True"] * self.truncate + ["with_lengths=True"] * self.with_lengths
        return "".join(f", {option}" for option in given)


def cast_literal(name: str, value: Any, dtype: DType) -> Array:
    """`value` as an array of `dtype`, unless that would change it by more than rounding."""
    try:
        return as_array_of(value, dtype)
    except InvalidArgumentError:
        raise TypeError(f"{name} must be of {dtype_name(dtype)}, not {value!r}") from None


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
