"""The maths in `tf.keras.backend`, which input code sometimes borrows."""

from __future__ import annotations

from typing import Any

from tfrio.compat._core.names import api, export
from tfrio.compat._ops import creation, elementwise, indexing, linalg, shaping

for _name in [
    "abs",
    "argmax",
    "argmin",
    "cast",
    "cos",
    "equal",
    "exp",
    "greater",
    "less",
    "maximum",
    "minimum",
    "one_hot",
    "pow",
    "reshape",
    "round",
]:
    export(f"keras.backend.{_name}")(api(_name))
for _name in [
    "shape",
    "sign",
    "sin",
    "sqrt",
    "square",
    "stack",
    "tile",
    "transpose",
    "zeros_like",
    "ones_like",
    "constant",
]:
    export(f"keras.backend.{_name}")(api(_name))
for _name in ("sum", "mean", "max", "min", "prod", "any", "all", "std"):
    export(f"keras.backend.{_name}")(api(f"math.reduce_{_name}"))

export("keras.backend.log")(elementwise.log)
export("keras.backend.dot")(linalg.matmul)
export("keras.backend.gather")(indexing.gather)
export("keras.backend.epsilon")(lambda: 1e-7)
export("keras.backend.floatx")(lambda: "float32")
export("keras.backend.flatten")(lambda x: shaping.reshape(x, [-1]))
export("keras.backend.concatenate")(lambda tensors, axis=-1: shaping.concat(tensors, axis))
export("keras.backend.expand_dims")(lambda x, axis=-1: shaping.expand_dims(x, axis))


@export("keras.backend.clip")
def clip(x: Any, min_value: Any, max_value: Any) -> Any:
    x = creation.convert_to_tensor(x)
    low, high = x.dtype.min if min_value is None else min_value, x.dtype.max if max_value is None else max_value
    return elementwise.clip_by_value(x, low, high)
