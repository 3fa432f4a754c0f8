"""A card for one record: its images, with any boxes, and its values."""

from __future__ import annotations

import base64
import math
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

import tfrio
from tfrio.cli.content import IMAGES, sniff
from tfrio.cli.markup import Markup, tag
from tfrio.cli.rows import Feature, Row, as_row, short_float
from tfrio.cli.terminal import byte_size, counted

_THUMBNAIL_SIDE = 320
_MOST_IMAGES = 4
_MOST_VALUES = 8
_MOST_STEPS = 3
_MOST_CHARACTERS = 200
# The keys of TensorFlow's Object Detection API. Corners are shares of the image's sides.
_BOXED_IMAGE = "image/encoded"
_CORNERS = [f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax")]
_BOX_LABELS = ("image/object/class/text", "image/object/class/label")


def card(place: str, record: bytes) -> Markup:
    row = as_row(record) or Row({"record": Feature("bytes", [record])}, {})
    entries = [(key, _values(feature)) for key, feature in row.features.items()]
    for key, steps in row.lists.items():
        first = " ".join(f"[{_values(step)}]" for step in steps[:_MOST_STEPS])
        entries.append((key, f"{counted(len(steps), 'step')} {first}{' …' * (len(steps) > _MOST_STEPS)}"))
    values = tag("dl", *(tag(name, text) for entry in entries for name, text in zip(("dt", "dd"), entry, strict=True)))
    return tag("article", tag("header", place), *_pictures(row), values, class_="card record")


def _values(feature: Feature) -> str:
    shown = ", ".join(map(_value, feature.values[:_MOST_VALUES])) or "empty"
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


def _pictures(row: Row) -> Iterator[Markup]:
    features = [*row.features.items(), *((key, steps[0]) for key, steps in row.lists.items() if steps)]
    strings = [(key, feature.values[0]) for key, feature in features if feature.kind == "bytes" and feature.values]
    images = [(key, value, content.shape) for key, value in strings if (content := sniff(value)).kind in IMAGES]
    for key, value, shape in images[:_MOST_IMAGES]:
        try:
            source = _thumbnail(value, np.array(shape)[:2])
        except tfrio.errors.OpError as error:
            yield tag("p", f"{key}: {error}", class_="broken")
            continue
        boxes = _boxes(row) if key == _BOXED_IMAGE or len(images) == 1 else ()
        yield tag("div", tag("img", src=source, alt=key), *boxes, class_="picture")


def _thumbnail(image: bytes, sides: np.typing.NDArray[np.int64]) -> str:
    size = np.maximum(sides * _THUMBNAIL_SIDE // max(sides.max(), _THUMBNAIL_SIDE), 1)
    pixels = tfrio.decode_image(image, tfrio.ImageFeature(3, size, reduce=True, antialias=True))
    return "data:image/jpeg;base64," + base64.b64encode(tfrio.encode_jpeg(pixels, quality=85)).decode()


def _boxes(row: Row) -> Iterator[Markup]:
    corners = [row.features.get(key, Feature(None, [])) for key in _CORNERS]
    if any(corner.kind != "float" for corner in corners):
        return
    candidates = (row.features[key].values for key in _BOX_LABELS if key in row.features)
    labels: list[Any] = next(filter(None, candidates), [])
    for number, box in enumerate(zip(*(corner.values for corner in corners), strict=False)):
        if all(map(math.isfinite, box)):
            left, top, right, bottom = box
            label = _value(labels[number]) if number < len(labels) else ""
            hue = zlib.crc32(label.encode()) % 360
            place = f"left:{left:.2%};top:{top:.2%};width:{right - left:.2%};height:{bottom - top:.2%};--hue:{hue}"
            yield tag("div", tag("span", label), class_="box", style=place)
