"""Decoding, transforming and encoding one image at a time."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base.arguments import Seed, flag, integer
from tfrio._base.arrays import as_array
from tfrio._base.dtypes import Array, DType, float32, int64, uint8, uint16
from tfrio._base.missing import unmasked
from tfrio._base.traceable import traceable
from tfrio._schema.decoders import NEAREST_METHODS, ImageFeature, RawFeature, stored_bytes
from tfrio._schema.identity import identity_for
from tfrio.errors import DamagedImageWarning, InvalidArgumentError

#: A decoder for headers, which no size is too large for.
ANY_SIZE = {"max_pixels": 2**63}


def _seed_for(feature: ImageFeature | RawFeature, data: bytes = b"") -> int:
    return Seed(feature.seed).value ^ identity_for([feature], data)


def checked_feature(feature: Any) -> ImageFeature:
    if not isinstance(feature, ImageFeature | None):
        raise TypeError(f"feature must be an ImageFeature, such as ImageFeature(channels=3), not {feature!r}")
    return feature or ImageFeature()


@traceable
def decode_image(data: Any, feature: ImageFeature | None = None) -> Array:
    """Decodes an image file to pixels. It also works inside `tfrio.jit`.

    Inside a `map`, a seeded crop follows the element, so an image and its mask that have one seed share it. Outside a
    dataset, or in a `map` over batches, a seeded `ImageFeature` serves one image, and a second is an error.

    Args:
        data: The bytes of a file, or a numpy array of them, whose axes then come first. All the images of an array are
            cropped and flipped alike, and must come to one shape.
        feature: How to decode and transform the image. The default is `ImageFeature()`.
    """
    is_array = isinstance(data, np.ndarray) and data.dtype.kind in "OS" and data.ndim
    strings = [stored_bytes("decode_image", each) for each in (data.flat if is_array else [data])]
    feature = checked_feature(feature)
    decoder, seed = json.dumps(feature.decoder()), _seed_for(feature, *strings[:1])
    images = [_native.decode_image(string, decoder, seed) for string in strings]
    if not is_array:
        return images[0]
    unknown = tuple(size or 0 for size in feature.transformed_shape(None, None, feature.channels))
    shape, *others = list(dict.fromkeys(image.shape for image in images)) or [unknown]
    if others:
        raise InvalidArgumentError(f"images of the shapes {shape} and {others[0]} cannot be stacked; give a size")
    return np.array(images, feature.dtype).reshape(*data.shape, *shape)


def report_salvaged() -> None:
    """The core calls it. Python shows a warning once for each place, and this one has a single place."""
    advice = 'tfrio.ImageFeature refuses such images and names their records, and on_error="skip" drops them'
    message = f"a damaged JPEG was decoded as TensorFlow would, so some pixels may be blank or wrong; {advice}"
    warnings.warn(message, DamagedImageWarning, stacklevel=1)


def transforming(dtype: DType, rank: int, **options: Any) -> RawFeature:
    """The spec that checks and holds the keywords of `transform_image`."""
    return RawFeature(dtype, [1] * rank, **options)


def is_mask(dtype: DType, options: dict[str, Any]) -> bool:
    """Whether these are labels, which are only moved, of a type that the core's resizing does not take."""
    only_moves = all(options.get(name) is None for name in ("output_dtype", "mean", "std"))
    return options.get("method") in NEAREST_METHODS and only_moves and dtype not in (uint8, uint16, float32)


def transform_mask(mask: Any, arange: Callable[[Any], Any], options: dict[str, Any]) -> Any:
    """Transforms the coordinates of its pixels, and takes those."""
    rows, columns = arange(mask.shape[0])[:, None], arange(mask.shape[1])
    grid = np.stack([rows + 0 * columns, 0 * rows + columns], axis=-1).astype(float32)
    of_grid: dict[str, Any] = options | {"layout": "HWC"}
    places = transform_image(grid, **of_grid).astype(int64)
    moved = (mask[..., None] if mask.ndim == 2 else mask)[places[..., 0], places[..., 1]]
    return np.moveaxis(moved, -1, 0) if transforming(uint8, mask.ndim, **options).layout == "CHW" else moved


@traceable
def transform_image(
    pixels: Any,
    *,
    size: Any = None,
    output_dtype: Any = None,
    crop: str | None = None,
    crop_fraction: float | None = None,
    area_range: Any = None,
    aspect_ratio_range: Any = None,
    antialias: bool = False,
    method: str = "bilinear",
    flip: bool = False,
    mean: Any = None,
    std: Any = None,
    layout: str = "HWC",
    seed: int | None = None,
) -> Array:
    """Crops, resizes, flips and normalises an array of pixels. It also works inside `tfrio.jit`.

    The keywords work as in `RawFeature`, and `ImageFeature` describes them in full.

    Args:
        pixels: An array of height, width and perhaps channels, which is `uint8`, `uint16` or `float32`. The nearest
            methods also take a mask of any dtype.
        size: The `(height, width)` to resize to.
        output_dtype: The dtype of the result. The default is that of `pixels`, or `float32` with `mean` or `std`.
        crop: `"center"` or `"random"`.
        crop_fraction: The share of each side that `"center"` keeps.
        area_range: The least and the most of the area that `"random"` keeps.
        aspect_ratio_range: The least and the most width over height of that part.
        antialias: Whether shrinking averages over all source pixels.
        method: The method of resizing.
        flip: Whether to mirror the image, left to right, half of the time.
        mean: What to subtract, in the units of the data.
        std: What to divide by after that.
        layout: `"HWC"` or `"CHW"`.
        seed: The seed of the crop and the flip.
    """
    options = {name: value for name, value in locals().items() if name != "pixels"}
    if is_mask((pixels := unmasked(pixels)).dtype, options):
        return as_array(transform_mask(pixels, np.arange, options))
    if not (feature := transforming(pixels.dtype, pixels.ndim, **options)).is_image:
        return np.array(pixels)
    return _native.transform_image(pixels, json.dumps(feature.transform(feature.result_dtype)), _seed_for(feature))


@traceable
def image_shape(data: bytes) -> tuple[int, int, int]:
    """Returns the height, width and channels of an image, from its header alone. It also works inside `tfrio.jit`.

    Args:
        data: The bytes of the file.
    """
    return _native.image_shape(stored_bytes("image_shape", data), json.dumps(ANY_SIZE))


def encode_jpeg(
    pixels: Any, quality: int = 95, progressive: bool = False, optimize: bool = False, chroma_downsampling: bool = True
) -> bytes:
    """Returns the bytes of a JPEG file.

    Args:
        pixels: A uint8 array of `[height, width]`, or of `[height, width, channels]` with 1 or 3 channels.
        quality: A number from 0 to 100, where more gives a larger and more faithful file.
        progressive: Whether to write a progressive JPEG.
        optimize: Whether to spend more time on making the file smaller, at the same quality.
        chroma_downsampling: Whether to store colour at half the height and width.
    """
    pixels, quality = unmasked(pixels), integer("quality", quality)
    progressive, optimize = flag("progressive", progressive), flag("optimize", optimize)
    chroma_downsampling = flag("chroma_downsampling", chroma_downsampling)
    if pixels.dtype != uint8 or pixels.ndim not in (2, 3) or not 0 <= quality <= 100:
        found = f"{pixels.dtype} of shape {pixels.shape} and quality {quality}"
        raise InvalidArgumentError(f"expected uint8 pixels of rank 2 or 3 and a quality of 0 to 100, found {found}")
    shape = np.atleast_3d(pixels).shape
    return _native.encode_jpeg(pixels.tobytes(), shape, quality, progressive, optimize, chroma_downsampling)
