"""`TensorProto` as a message, through which programs look into a serialized tensor."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

import tfrio
from tfrio.compat._basic_ops.creation import constant
from tfrio.compat._core import dtypes
from tfrio.compat._core.names import export, refuse

#: The number and type of each field of values, and the dtypes that it serves.
_VALUES = {
    "float_val": (5, "FLOAT", "float32"),
    "double_val": (6, "DOUBLE", "float64"),
    "int_val": (7, "INT32", "int8 int16 int32 uint8 uint16"),
    "string_val": (8, "BYTES", "string"),
    "scomplex_val": (9, "FLOAT", "complex64"),
    "int64_val": (10, "INT64", "int64"),
    "bool_val": (11, "BOOL", "bool"),
    "dcomplex_val": (12, "DOUBLE", "complex128"),
    "half_val": (13, "INT32", "float16 bfloat16"),
    "uint32_val": (16, "UINT32", "uint32"),
    "uint64_val": (17, "UINT64", "uint64"),
}


@functools.cache
def _message_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="tfrio/tensor.proto", package="tensorflow", syntax="proto3")
    dim, shape, tensor = (file.message_type.add(name=name) for name in ("Dim", "TensorShapeProto", "TensorProto"))

    def add(message: Any, name: str, number: int, kind: str, label: str = "OPTIONAL") -> None:
        own = {"type": f"TYPE_{kind}"} if kind.isupper() else {"type_name": f".tensorflow.{kind}"}
        message.field.add(name=name, number=number, label=f"LABEL_{label}", **own)

    add(dim, "size", 1, "INT64")
    add(shape, "dim", 2, "Dim", "REPEATED")
    add(tensor, "dtype", 1, "INT32")
    add(tensor, "tensor_shape", 2, "TensorShapeProto")
    add(tensor, "tensor_content", 4, "BYTES")
    for name, (number, kind, _) in _VALUES.items():
        add(tensor, name, number, kind, "REPEATED")
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("tensorflow.TensorProto"))


@export("make_tensor_proto")
def make_tensor_proto(values: Any, dtype: Any = None, shape: Any = None, verify_shape: bool = False) -> Any:
    refuse("make_tensor_proto", verify_shape=verify_shape)
    tensor = constant(values, dtype, shape)
    array = tensor.concrete("a message")
    message = _message_class().FromString(tfrio.serialize_tensor(array))
    # TensorFlow lists a lone number, and all booleans, where a program then looks for them.
    if message.tensor_content and (array.size == 1 or tensor.dtype.is_bool):
        name = next(name for name, own in _VALUES.items() if tensor.dtype.name in own[2].split())
        stored = np.uint16 if name == "half_val" else tensor.dtype.real_dtype.numpy
        getattr(message, name).extend(array.ravel().view(stored).tolist())
        message.ClearField("tensor_content")
    return message


@export("make_ndarray")
def make_ndarray(tensor: Any) -> Any:
    return tfrio.parse_tensor(tensor.SerializeToString(), dtypes.as_dtype(tensor.dtype).numpy)
