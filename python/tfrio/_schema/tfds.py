"""What the `features.json` of a TensorFlow Datasets folder describes, in any of its layouts.

A class is known by its name alone. Nothing in the file is imported or evaluated.
"""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tfrio._base.arguments import choice, integer
from tfrio._base.dtypes import DType, as_dtype, dtype_name
from tfrio.errors import UnimplementedError

Shape = tuple[int | None, ...]

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_DTYPES = ("bool", "string", "float16", "bfloat16", "float32", "float64", "complex64", "complex128", *_INTEGERS)
#: The keys of a feature that are not its content.
_COMMON = {"pythonClassName", "python_class_name", "description", "valueRange", "value_range"}
_MOST_DEPTH = 32
_MOST_VALUES = 2**40


class FeatureInfo(NamedTuple):
    """One array of a TFDS example."""

    #: "tensor", "text", "label", "box", "image" or "audio".
    kind: str
    #: Of one item, without the axes of the sequences that it lies in. `None` is a size that varies.
    item_shape: Shape
    dtype: DType
    #: The lengths of those sequences, outermost first.
    lengths: Shape = ()
    #: A label's classes, or a mask's. `names` is `None` if the folder does not list them.
    num_classes: int | None = None
    names: list[str] | None = None
    sample_rate: int | None = None
    #: The key in the records.
    key: str = ""
    #: "none", "bytes" or "zlib" for numbers, or else "file".
    encoding: str = "none"
    file_format: str | None = None
    is_optional: bool = False
    #: Whether it lies in a nested dataset, whose steps need not have one shape.
    in_steps: bool = False

    @property
    def shape(self) -> Shape:
        return (*self.lengths, *self.item_shape)

    def __repr__(self) -> str:
        more = [f"{self.num_classes} classes"] * bool(self.num_classes) + [f"{self.sample_rate} Hz"] * bool(
            self.sample_rate
        )
        return f"<{', '.join([f'{self.kind} {dtype_name(self.dtype)} {self.shape}', *more])}>"


def leaves(features: Any) -> Iterator[FeatureInfo]:
    if isinstance(features, FeatureInfo):
        yield features
    else:
        for part in features.values():
            yield from leaves(part)


def map_features(function: Callable[[FeatureInfo], Any], features: Any) -> Any:
    if isinstance(features, FeatureInfo):
        return function(features)
    return {name: map_features(function, part) for name, part in features.items()}


class _Place(NamedTuple):
    """Where in the tree a feature lies. `labels` gives the lines of a file, if the folder has it."""

    labels: Callable[[str], list[str] | None]
    path: tuple[str, ...] = ()
    lengths: Shape = ()
    in_steps: bool = False

    def leaf(self, kind: str, shape: Shape, dtype: Any, **more: Any) -> FeatureInfo:
        if kind == "image" and len(shape) != 3:
            raise ValueError(f"the image {'/'.join(self.path)!r} has the shape {shape}, and not three sizes")
        if math.prod(size or 1 for size in (*self.lengths, *shape)) > _MOST_VALUES:
            raise ValueError(f"the feature {'/'.join(self.path)!r} would have more than {_MOST_VALUES:,} values")
        own = as_dtype(choice("a dtype", "string" if dtype in ("object", "str") else dtype, *_DTYPES))
        return FeatureInfo(kind, shape, own, self.lengths, key="/".join(self.path), in_steps=self.in_steps, **more)

    def classes(self, count: Any) -> dict[str, Any]:
        names = self.labels("-".join(part.replace("/", ".") for part in self.path) + ".labels.txt")
        return {"num_classes": (count and int(count)) or (names and len(names)) or None, "names": names}

    def below(self, name: str) -> _Place:
        return self._replace(path=(*self.path, name))

    def in_sequence(self, length: Any) -> _Place:
        return self._replace(lengths=(*self.lengths, _size(length) or None))


def features_of(description: Any, labels: Callable[[str], list[str] | None]) -> dict[str, Any]:
    """Nested dicts of `FeatureInfo`. What is malformed raises one of Python's own errors."""
    features = _feature(description, _Place(labels))
    if not isinstance(features, dict) or not any(leaves(features)):
        raise ValueError("it has no named feature")
    return features


def _size(size: Any) -> int | None:
    """Protobuf's JSON has 64-bit numbers as strings."""
    return None if size in (None, -1, "-1") else integer("a size", int(size) if isinstance(size, str) else size, 0)


def _shape(shape: Any) -> Shape:
    return tuple(map(_size, shape.get("dimensions", ()) if isinstance(shape, Mapping) else shape))


def _class_and_content(feature: Any) -> tuple[str, dict[str, Any]]:
    content: Any
    if "type" in feature:
        name, content = feature["type"], feature["content"]
    else:
        name = feature.get("pythonClassName") or feature["python_class_name"]
        kind, content = next(((key, own) for key, own in feature.items() if key not in _COMMON), ("", {}))
        content = content["json"] if kind in ("jsonFeature", "json_feature") else content
    return name, json.loads(content) if isinstance(content, str) else content


def _feature(feature: Any, place: _Place) -> Any:
    if len(place.path) + len(place.lengths) > _MOST_DEPTH:
        raise ValueError(f"its features are nested more than {_MOST_DEPTH} deep")
    name, content = _class_and_content(feature)
    # The layouts differ in the capitals and underscores of their keys.
    own = {key.replace("_", "").lower(): value for key, value in content.items()}
    shape, dtype = _shape(own.get("shape") or ()), own.get("dtype")
    encoding = choice("an encoding", (own.get("encoding") or "none").lower(), "none", "bytes", "zlib")
    match name.rpartition(".")[2] if "tensorflow_datasets.core.features." in name else None:
        case "FeaturesDict":
            # An old layout has the features themselves in the place of a newer one's "features".
            is_old = set(content) != {"features"} or isinstance(content["features"].get("type"), str)
            return {
                key: _feature(part, place.below(key)) for key, part in (content if is_old else own["features"]).items()
            }
        case "Sequence" | "Dataset" as kind:
            inner = place.in_sequence(own.get("length"))._replace(in_steps=place.in_steps or kind == "Dataset")
            return _feature(own["feature"], inner)
        case "Tensor" | "Scalar":
            return place.leaf("tensor", shape, dtype, encoding=encoding, is_optional=bool(own.get("optional")))
        case "Text" if not own.get("useencoder"):
            return place.leaf("text", (), "string")
        case "ClassLabel":
            return place.leaf("label", (), "int64", **place.classes(own.get("numclasses")))
        case "BBoxFeature":
            return place.leaf("box", (4,), "float32")
        case "Image":
            return place.leaf("image", shape or (None, None, 3), dtype or "uint8", encoding="file")
        case "LabeledImage":
            count = own.get("label", {}).get("numClasses") or own.get("labels")
            classes = place.classes(len(count) if isinstance(count, list) else count)
            return place.leaf("image", shape or (None, None, 1), dtype or "uint8", encoding="file", **classes)
        case "Video":
            return place.in_sequence(shape[0]).leaf("image", shape[1:], dtype or "uint8", encoding="file")
        case "Audio":
            sound = {"sample_rate": _size(own.get("samplerate")) or None, "file_format": own.get("fileformat") or None}
            return place.leaf("audio", shape, dtype, encoding="file" if own.get("lazydecode") else encoding, **sound)
        case "Translation" if not own.get("useencoder"):
            return {language: place.below(language).leaf("text", (), "string") for language in own["languages"]}
        case "TranslationVariableLanguages":
            return {
                key: place.in_sequence(None).below(key).leaf("text", (), "string")
                for key in ("language", "translation")
            }
    key, coded = "/".join(place.path), " with a text encoder" * bool(own.get("useencoder"))
    advice = "read the records with TFRecordDataset"
    raise UnimplementedError(f"feature {key!r}: {name!r}{coded} is not supported; {advice}", feature=key)
