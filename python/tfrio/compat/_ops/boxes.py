"""Drawing bounding boxes, and dropping those that overlap."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio.compat._basic_ops.elementwise import cast
from tfrio.compat._basic_ops.shaping import ensure_shape
from tfrio.compat._core import dtypes
from tfrio.compat._core.dtypes import FLOAT, Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Tensor, checked, convert

#: TensorFlow's ten. The digits are red, green and blue, in halves.
_COLOURS = np.array([[*map(int, f"{rgb:03}2")] for rgb in (220, 2, 200, 20, 101, 110, 100, 1, 22, 202)]) / 2


def _floats(value: Any, *dims: int | None) -> Tensor:
    return ensure_shape(convert(value, dtypes.float32), dims)


@op()
def _draw_bounding_boxes(images: Array, boxes: Array, colours: Array) -> Any:
    images, (_, height, width, depth) = np.array(images), images.shape
    colours = colours if colours.size else _COLOURS if depth > 1 else np.ones((1, 4))
    if depth not in (1, 3, 4) or colours.shape[1] < depth:
        raise ValueError(f"images need 1, 3 or 4 channels, and colours as many, not {depth} and {colours.shape[1]}")
    corners = (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
    rows, columns = np.ogrid[:height, :width]
    for image, own in zip(images, corners, strict=True):
        for number, (top, left, bottom, right) in enumerate(own):
            inside = (rows >= top) & (rows <= bottom) & (columns >= left) & (columns <= right)
            on_edge = (rows == top) | (rows == bottom) | (columns == left) | (columns == right)
            image[inside & on_edge] = colours[number % len(colours), :depth]
    return images


@export("image.draw_bounding_boxes", v1_order="images boxes name colors")
def draw_bounding_boxes(images: Any, boxes: Any, colors: Any = None, name: Any = None) -> Tensor:
    images = ensure_shape(checked(images, FLOAT, "draw_bounding_boxes"), [None] * 4)
    colours = _floats(np.zeros((0, 4), np.float32) if colors is None else colors, None, None)
    return _draw_bounding_boxes.like(images, _floats(boxes, None, None, 4), colours)


def _overlaps(boxes: Array, chosen: int) -> Any:
    """The intersection over the union of each box with one. Any two opposite corners give a box."""
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    shared = np.maximum(np.minimum(high, high[chosen]) - np.maximum(low, low[chosen]), 0).prod(1)
    areas = (high - low).prod(1)
    return np.where(shared > 0, shared / (areas + areas[chosen] - shared), 0)


@op()
def _suppress(
    table: Array, scores: Array, count: Array, most: Array, least: Array, sigma: Array, *, boxes: bool
) -> Any:
    if table.shape != (len(scores), 4 if boxes else len(scores)):
        raise ValueError(f"{len(scores)} scores do not fit {'boxes' if boxes else 'overlaps'} of shape {table.shape}")
    if count < 0 or sigma < 0 or (boxes and not 0 <= most <= 1):
        raise ValueError("max_output_size and soft_nms_sigma must not be negative, and iou_threshold is from 0 to 1")
    scores, left, kept = np.array(scores), scores > least, list[int]()
    while len(kept) < count and left.any():
        kept.append(best := int(np.where(left, scores, -np.inf).argmax()))
        overlaps, left[best] = _overlaps(table, best) if boxes else table[:, best], False
        if sigma > 0:
            scores[left] *= np.exp(-0.5 / sigma * overlaps[left] ** 2)
        left &= scores > least if sigma > 0 else overlaps <= most
    return [kept, scores[kept]]


def _suppressed(table: Any, scores: Any, count: Any, *limits: Any, boxes: bool = True) -> list[Tensor]:
    scores = ensure_shape(checked(scores, FLOAT, "non_max_suppression"), [None])
    inputs = [convert(table, scores.dtype), scores, ensure_shape(convert(count, dtypes.int32), [])]
    inputs += (ensure_shape(cast(limit, scores.dtype), []) for limit in limits)
    return _suppress.multiple(inputs, [(dtypes.int32, (None,)), (scores.dtype, (None,))], boxes=boxes)


@export("image.non_max_suppression")
def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -np.inf,
    name: Any = None,
) -> Tensor:
    return _suppressed(boxes, scores, max_output_size, iou_threshold, score_threshold, 0)[0]


@export("image.non_max_suppression_with_scores")
def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -np.inf,
    soft_nms_sigma: Any = 0.0,
    name: Any = None,
) -> tuple[Tensor, ...]:
    return tuple(_suppressed(boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma))


@export("image.non_max_suppression_overlaps")
def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = -np.inf,
    name: Any = None,
) -> Tensor:
    return _suppressed(overlaps, scores, max_output_size, overlap_threshold, score_threshold, 0, boxes=False)[0]
