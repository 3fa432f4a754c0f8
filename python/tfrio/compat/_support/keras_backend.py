"""The maths in `tf.keras.backend`, which input code sometimes borrows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfrio.compat._core.dtypes import BOOL, REAL
from tfrio.compat._core.names import api, export
from tfrio.compat._core.tensor import Tensor, convert
from tfrio.compat._ops import creation, elementwise, indexing, linalg, shaping

_AS_AT_THE_TOP_LEVEL = (
    "abs cast cos equal exp greater less maximum minimum one_hot ones_like pow reshape round shape sign sin sqrt "
    "square stack tile transpose zeros_like"
)
for _name in _AS_AT_THE_TOP_LEVEL.split():
    export(f"keras.backend.{_name}")(api(_name))
for _name in ("sum", "mean", "max", "min", "prod", "any", "all", "std"):
    export(f"keras.backend.{_name}")(api(f"math.reduce_{_name}"))

export("keras.backend.log")(elementwise.log)
export("keras.backend.gather")(indexing.gather)
export("keras.backend.epsilon")(lambda: 1e-7)
export("keras.backend.floatx")(lambda: "float32")
export("keras.backend.flatten")(lambda x: shaping.reshape(x, [-1]))
export("keras.backend.concatenate")(lambda tensors, axis=-1: shaping.concat(tensors, axis))
export("keras.backend.expand_dims")(lambda x, axis=-1: shaping.expand_dims(x, axis))


def _along_the_last_axis(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda input, axis=-1, *args, **kwargs: function(input, axis, *args, **kwargs)


for _name in ("argmax", "argmin"):
    export(f"keras.backend.{_name}")(_along_the_last_axis(api(_name)))


@export("keras.backend.constant")
def constant(value: Any, dtype: Any = None, shape: Any = None, name: Any = None) -> Any:
    """Real numbers and booleans become float32 by default. Tensors, and other values, keep their dtype."""
    if dtype is None and not isinstance(value, Tensor) and convert(value).dtype.kind in REAL + BOOL:
        dtype = "float32"
    return creation.constant(value, dtype, shape)


@export("keras.backend.dot")
def dot(a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False, *, name: Any = None) -> Any:
    """As numpy's, which does not pair the leading axes off. With a transpose, which Keras lacks, it is `matmul`."""
    rank = convert(b).ndim
    if (rank is None or rank > 2) and not (transpose_a or transpose_b):
        return linalg.dot(a, b)
    return linalg.matmul(a, b, transpose_a, transpose_b)


@export("keras.backend.clip")
def clip(x: Any, min_value: Any, max_value: Any) -> Any:
    x = creation.convert_to_tensor(x)
    low, high = x.dtype.min if min_value is None else min_value, x.dtype.max if max_value is None else max_value
    return elementwise.clip_by_value(x, low, high)
