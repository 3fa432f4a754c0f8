"""The maths in `tf.keras.backend`, which input code sometimes borrows."""

from __future__ import annotations

from typing import Any

from tfrio.compat._basic_ops import creation, elementwise, indexing, reductions, shaping
from tfrio.compat._core import dtypes
from tfrio.compat._core.names import V2, export
from tfrio.compat._core.tensor import convert
from tfrio.compat._ops import linalg

for _name in ("abs", "cast", "cos", "equal", "exp", "greater", "less", "maximum", "minimum", "round", "sign", "sin"):
    export(f"keras.backend.{_name}")(V2[_name])

export("keras.backend.argmax")(lambda x, axis=-1: reductions.argmax(x, axis))
export("keras.backend.argmin")(lambda x, axis=-1: reductions.argmin(x, axis))
export("keras.backend.concatenate")(lambda tensors, axis=-1: shaping.concat(tensors, axis))
export("keras.backend.epsilon")(lambda: 1e-7)
export("keras.backend.expand_dims")(lambda x, axis=-1: shaping.expand_dims(x, axis))
export("keras.backend.flatten")(lambda x: shaping.reshape(x, [-1]))
export("keras.backend.floatx")(lambda: "float32")
export("keras.backend.gather")(lambda reference, indices: indexing.gather(reference, indices))
export("keras.backend.log")(elementwise.log)
export("keras.backend.one_hot")(lambda indices, num_classes: creation.one_hot(indices, num_classes))
export("keras.backend.ones_like")(lambda x, dtype=None, name=None: creation.ones_like(x, dtype))
export("keras.backend.pow")(lambda x, a: elementwise.pow_(x, a))
export("keras.backend.reshape")(lambda x, shape: shaping.reshape(x, shape))
export("keras.backend.shape")(lambda x: shaping.shape(x))
export("keras.backend.sqrt")(lambda x: elementwise.sqrt(elementwise.maximum(x, 0)))
export("keras.backend.square")(elementwise.square)
export("keras.backend.stack")(lambda x, axis=0: shaping.stack(x, axis))
export("keras.backend.tile")(lambda x, n: shaping.tile(x, [n] if isinstance(n, int) else n))
export("keras.backend.transpose")(lambda x: shaping.transpose(x))
export("keras.backend.zeros_like")(lambda x, dtype=None, name=None: creation.zeros_like(x, dtype))


def _publish_reduction(label: str) -> None:
    def function(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        if label in ("any", "all"):
            x = elementwise.cast(x, dtypes.bool_)
        elif label in ("mean", "std") and getattr(x, "dtype", None) == dtypes.bool_:
            x = elementwise.cast(x, dtypes.float32)
        return V2[f"math.reduce_{label}"](x, axis, keepdims)

    export(f"keras.backend.{label}")(function)


for _name in ("sum", "mean", "max", "min", "prod", "any", "all", "std"):
    _publish_reduction(_name)


@export("keras.backend.constant")
def constant(value: Any, dtype: Any = None, shape: Any = None, name: Any = None) -> Any:
    return creation.constant(value, dtype or dtypes.float32, shape)


@export("keras.backend.dot")
def dot(x: Any, y: Any) -> Any:
    """As numpy's: unlike `matmul`, it does not pair the leading axes off."""
    rank = convert(y).ndim
    return linalg.dot(x, y) if rank is None or rank > 2 else linalg.matmul(x, y)


@export("keras.backend.clip")
def clip(x: Any, min_value: Any, max_value: Any) -> Any:
    x = creation.convert_to_tensor(x)
    low, high = x.dtype.min if min_value is None else min_value, x.dtype.max if max_value is None else max_value
    return elementwise.clip_by_value(x, low, high)
