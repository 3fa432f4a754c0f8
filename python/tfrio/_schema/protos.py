"""TensorFlow's Example messages, built in a private pool so that they never clash with TensorFlow's own classes."""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def _describe() -> descriptor_pb2.FileDescriptorProto:
    file = descriptor_pb2.FileDescriptorProto(name="tfrio/example.proto", package="tensorflow", syntax="proto3")

    def add(message: descriptor_pb2.DescriptorProto, name: str, kind: Any, *, repeated: bool = False) -> _Field:
        label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
        field = message.field.add(name=name, number=len(message.field) + 1, label=label)
        if isinstance(kind, str):
            field.type, field.type_name = _Field.TYPE_MESSAGE, f".tensorflow.{kind}"
        else:
            field.type = kind
        return field

    def add_map(owner: str, name: str, kind: str) -> None:
        message = file.message_type.add(name=owner)
        entry = message.nested_type.add(name=f"{kind}Entry")
        entry.options.map_entry = True
        add(entry, "key", _Field.TYPE_STRING)
        add(entry, "value", kind)
        add(message, name, f"{owner}.{entry.name}", repeated=True)

    feature = file.message_type.add(name="Feature")
    feature.oneof_decl.add(name="kind")
    for name, element in [("Bytes", _Field.TYPE_BYTES), ("Float", _Field.TYPE_FLOAT), ("Int64", _Field.TYPE_INT64)]:
        add(file.message_type.add(name=f"{name}List"), "value", element, repeated=True)
        add(feature, f"{name.lower()}_list", f"{name}List").oneof_index = 0
    add_map("Features", "feature", "Feature")
    add(file.message_type.add(name="FeatureList"), "feature", "Feature", repeated=True)
    add_map("FeatureLists", "feature_list", "FeatureList")
    add(file.message_type.add(name="Example"), "features", "Features")
    sequence = file.message_type.add(name="SequenceExample")
    add(sequence, "context", "Features")
    add(sequence, "feature_lists", "FeatureLists")
    return file


_POOL = descriptor_pool.DescriptorPool()
_POOL.AddSerializedFile(_describe().SerializeToString())


def _message(name: str) -> Any:
    message = message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"tensorflow.{name}"))
    message.__module__ = "tfrio"  # where pickle looks for it
    return message


BytesList = _message("BytesList")
"""A protobuf message whose `value` is a list of `bytes`."""

FloatList = _message("FloatList")
"""A protobuf message whose `value` is a list of float32."""

Int64List = _message("Int64List")
"""A protobuf message whose `value` is a list of int64."""

Feature = _message("Feature")
"""A protobuf message that holds one of `bytes_list`, `float_list` and `int64_list`."""

Features = _message("Features")
"""A protobuf message whose `feature` maps each key to a `Feature`."""

FeatureList = _message("FeatureList")
"""A protobuf message whose `feature` is a list with a `Feature` for each step."""

FeatureLists = _message("FeatureLists")
"""A protobuf message whose `feature_list` maps each key to a `FeatureList`."""

Example = _message("Example")
"""The protobuf message of a usual record, whose `features` is a `Features`.

tfrio's protobuf classes can share a process with TensorFlow's, but they are not the same classes. Exchange serialized
bytes between the two.
"""

SequenceExample = _message("SequenceExample")
"""The protobuf message of a record with steps. Its `context` is a `Features`, and `feature_lists` a `FeatureLists`."""
