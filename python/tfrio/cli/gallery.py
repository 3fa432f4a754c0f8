"""A card for one record: its images, with any boxes, and its values."""

from __future__ import annotations

import base64
import math
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import tfrio
from tfrio._schema.tfds import FeatureInfo
from tfrio.cli.content import IMAGES, sniff
from tfrio.cli.markup import Markup, tag
from tfrio.cli.rows import Feature, Row, as_row, short_float
from tfrio.cli.terminal import byte_size, counted
from tfrio.cli.tfds import class_name

_THUMBNAIL_SIDE = 320
_FRAME_SIDE = 96
_MOST_IMAGES = 4
_MOST_FRAMES = 8
_MOST_VALUES = 8
_MOST_STEPS = 3
_MOST_CHARACTERS = 200
# The keys of TensorFlow's Object Detection API. Corners are shares of the image's sides.
_BOXED_IMAGE = "image/encoded"
_CORNERS = [f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax")]
_BOX_LABELS = ("image/object/class/text", "image/object/class/label")


def card(place: str, record: bytes, known: Mapping[str, FeatureInfo]) -> Markup:
    """`known` has what a TFDS folder says of each key."""
    row = as_row(record) or Row({"record": Feature("bytes", [record])}, {})
    entries = [(key, _values(feature, known.get(key))) for key, feature in row.features.items()]
    for key, steps in row.lists.items():
        first = " ".join(f"[{_values(step)}]" for step in steps[:_MOST_STEPS])
        entries.append((key, f"{counted(len(steps), 'step')} {first}{' …' * (len(steps) > _MOST_STEPS)}"))
    values = tag("dl", *(tag(name, text) for entry in entries for name, text in zip(("dt", "dd"), entry, strict=True)))
    return tag("article", tag("header", place), *_pictures(row, known), values, class_="card record")


def _values(feature: Feature, info: FeatureInfo | None = None) -> str:
    named = ((class_name(info, value), _value(value)) for value in feature.values[:_MOST_VALUES])
    shown = ", ".join(f"{name} ({text})" if name else text for name, text in named) or "empty"
    return shown + f", … ({len(feature.values):,} values)" * (len(feature.values) > _MOST_VALUES)


def _value(value: bytes | int | float) -> str:
    if not isinstance(value, bytes):
        return f"{short_float(value):.6g}" if isinstance(value, float) else str(value)
    content = sniff(value)
    if content.kind == "text":
        text = value.decode()
        return text[:_MOST_CHARACTERS] + "…" * (len(text) > _MOST_CHARACTERS) or '""'
    start = f": {repr(value[:32])[2:-1]}{'…' * (len(value) > 32)}" if content.kind == "raw" else ""
    return f"{content}, {byte_size(len(value))}{start}"


def _pictures(row: Row, known: Mapping[str, FeatureInfo]) -> Iterator[Markup]:
    lists = [(key, feature.values) for key, feature in row.features.items()]
    lists += [(key, [value for step in steps for value in step.values[:1]]) for key, steps in row.lists.items()]
    images = [(key, own) for key, own in lists if own and isinstance(own[0], bytes) and sniff(own[0]).kind in IMAGES]
    for key, frames in images[:_MOST_IMAGES]:
        try:
            if len(frames) > 1:
                yield _strip(key, frames)
            else:
                boxes = _boxes(row, known) if key == _BOXED_IMAGE or len(images) == 1 else ()
                yield tag(
                    "div", tag("img", src=_thumbnail(frames[0], _THUMBNAIL_SIDE), alt=key), *boxes, class_="picture"
                )
        except (tfrio.errors.OpError, TypeError) as error:
            yield tag("p", f"{key}: {error}", class_="broken")


def _strip(key: str, frames: list[Any]) -> Markup:
    """Frames from the first to the last, evenly spaced."""
    numbers = np.linspace(0, len(frames) - 1, min(len(frames), _MOST_FRAMES)).round().astype(int)
    shown = (tag("img", src=_thumbnail(frames[n], _FRAME_SIDE), alt=key, title=f"{key}, frame {n}") for n in numbers)
    return tag("div", *shown, class_="strip")


def _thumbnail(image: bytes, longest: int) -> str:
    sides = np.array(tfrio.image_shape(image)[:2])
    size = np.maximum(sides * longest // max(sides.max(), longest), 1)
    pixels = tfrio.decode_image(image, tfrio.ImageFeature(3, size, reduce=True, antialias=True))
    return "data:image/jpeg;base64," + base64.b64encode(tfrio.encode_jpeg(pixels, quality=85)).decode()


def _corners(row: Row, known: Mapping[str, FeatureInfo]) -> tuple[list[Any], list[str]]:
    """The left, top, right and bottom of all boxes, and the keys that may hold their labels."""
    if (box := next((own for own in known.values() if own.kind == "box" and own.key in row.features), None)) is None:
        return [row.features.get(key, Feature(None, [])) for key in _CORNERS], list(_BOX_LABELS)
    (kind, numbers), group = row.features[box.key], box.key.rpartition("/")[0]
    labels = [key for key, own in known.items() if own.kind == "label" and key.rpartition("/")[0] == group]
    return [Feature(kind, numbers[first::4]) for first in (1, 0, 3, 2)], labels


def _boxes(row: Row, known: Mapping[str, FeatureInfo]) -> Iterator[Markup]:
    corners, keys = _corners(row, known)
    if any(corner.kind != "float" for corner in corners):
        return
    key = next((key for key in keys if key in row.features and row.features[key].values), "")
    labels = [class_name(known.get(key), own) or _value(own) for own in (row.features[key].values if key else ())]
    for number, box in enumerate(zip(*(corner.values for corner in corners), strict=False)):
        if all(map(math.isfinite, box)):
            left, top, right, bottom = box
            label = labels[number] if number < len(labels) else ""
            hue = zlib.crc32(label.encode()) % 360
            place = f"left:{left:.2%};top:{top:.2%};width:{right - left:.2%};height:{bottom - top:.2%};--hue:{hue}"
            yield tag("div", tag("span", label), class_="box", style=place)
