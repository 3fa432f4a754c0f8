"""Specs for features that hold strings to decode."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from tfrio import _native
from tfrio._base.arguments import choice, flag, integer, whole
from tfrio._base.arrays import MAX_BATCH_BYTES, as_shape
from tfrio._base.dtypes import as_dtype, dtype_name, float32, string, uint8, uint16
from tfrio._schema.features import Spec
from tfrio.errors import InvalidArgumentError

MAX_PIXELS = 2**27
_CROP_FRACTION = 0.875
NEAREST_METHODS = ("nearest", "nearest_legacy", "nearest_align_corners")
_METHODS = (
    *("bilinear", "bilinear_legacy", "bilinear_align_corners", *NEAREST_METHODS),
    *("bicubic", "bicubic_legacy", "bicubic_align_corners", "area", "area_align_corners"),
    *("lanczos3", "lanczos5", "gaussian", "mitchellcubic"),
)


class _Transforming(Spec):
    """The steps after decoding: crop, resize, flip, normalise, lay out."""

    def __init__(
        self,
        size: Any,
        crop: str | None,
        crop_fraction: float | None,
        area_range: Any,
        aspect_ratio_range: Any,
        antialias: bool,
        method: str,
        flip: bool,
        mean: Any,
        std: Any,
        layout: str,
        seed: int | None,
        value_key: str | bytes | None,
    ) -> None:
        self.size = _size(size)
        self.crop = choice("crop", crop, None, "center", "random")
        self.crop_fraction = _fraction(crop_fraction)
        self.area_range = _range("area_range", area_range, 1)
        self.aspect_ratio_range = _range("aspect_ratio_range", aspect_ratio_range, 1e6)
        self.antialias = flag("antialias", antialias)
        self.method = choice("method", method, *_METHODS)
        self.flip = flag("flip", flip)
        self.mean = _per_channel("mean", mean)
        self.std = _per_channel("std", std)
        self.layout = choice("layout", layout, "HWC", "CHW")
        self.seed = None if seed is None else whole("seed", seed)
        self.value_key = value_key
        if crop_fraction is not None and crop != "center":
            raise InvalidArgumentError('crop_fraction has no effect without crop="center"')
        if (self.area_range or self.aspect_ratio_range) and crop != "random":
            raise InvalidArgumentError('area_range and aspect_ratio_range have no effect without crop="random"')
        self._need_size(antialias=self.antialias, method=method != "bilinear")

    def _need_size(self, **given: bool) -> None:
        if self.size is None and any(given.values()):
            raise InvalidArgumentError(f"{next(name for name in given if given[name])} has no effect without a size")

    @property
    def is_random(self) -> bool:
        return self.flip or self.crop == "random"

    def transform(self, dtype: Any) -> dict[str, Any]:
        names = ("size", "crop", "crop_fraction", "antialias", "method", "flip", "mean", "std", "layout")
        resolved = {"crop_fraction": self.crop_fraction or _CROP_FRACTION, "dtype": dtype_name(dtype)}
        ranges = {name: getattr(self, name) for name in ("area_range", "aspect_ratio_range") if getattr(self, name)}
        return {name: getattr(self, name) for name in names} | resolved | ranges

    def transformed_shape(self, height: int | None, width: int | None, channels: int | None) -> tuple[int | None, ...]:
        sizes = self.size or ([None, None] if self.crop else [height, width])
        return (channels, *sizes) if self.layout == "CHW" else (*sizes, channels)


def _size(size: Any) -> list[int | None] | None:
    if size is None:
        return None
    sizes = as_shape(size)
    if len(sizes) != 2:
        raise InvalidArgumentError(f"size must be (height, width), not {size!r}")
    return [None if side is None else integer("size", side, 1) for side in sizes]


def _fraction(share: Any) -> float | None:
    if share is None:
        return None
    if np.asarray(share).dtype.kind not in "iuf":
        raise TypeError(f"crop_fraction must be a number, not {share!r}")
    if not 0 < float(share) <= 1:
        raise InvalidArgumentError(f"crop_fraction must be above 0 and at most 1, not {share}")
    return float(share)


def _range(name: str, bounds: Any, most: float) -> list[float] | None:
    if bounds is None:
        return None
    if np.shape(bounds) != (2,) or np.asarray(bounds).dtype.kind not in "iuf":
        raise TypeError(f"{name} must be two numbers, not {bounds!r}")
    if not 0 < bounds[0] <= bounds[1] <= most:
        raise InvalidArgumentError(f"{name} must rise from above 0 to at most {most:g}, not {bounds!r}")
    return [float(bound) for bound in bounds]


def _per_channel(name: str, values: Any) -> list[float] | None:
    if values is None:
        return None
    numbers = np.ravel(values)
    if numbers.dtype.kind not in "iuf" or numbers.size not in (1, *np.shape(values)) or not numbers.size:
        raise TypeError(f"{name} must be a number, or one for each channel, not {values!r}")
    if not (np.abs(numbers) <= np.finfo(float32).max).all():
        raise InvalidArgumentError(f"{name} must be finite as a float32, not {values!r}")
    return [float(number) for number in numbers]


def _pixel_dtype(name: str, dtype: Any) -> Any:
    if as_dtype(dtype) not in (uint8, uint16, float32):
        raise InvalidArgumentError(f"{name} of an image must be uint8, uint16 or float32, not {as_dtype(dtype)}")
    return as_dtype(dtype)


class ImageFeature(_Transforming):
    """A JPEG, PNG, GIF, BMP or WebP file, which is decoded to pixels.

    The format is told from the content, and an animation gives its first frame. EXIF rotation and colour profiles are
    ignored. A broken image is an error.

    The steps run in this order: decode, crop, resize, flip, normalise and lay out. An argument that would have no
    effect is an error. So `reduce`, `antialias` and `method` need `size`, `crop_fraction` needs `crop="center"`, and
    the two ranges need `crop="random"`.

    Args:
        channels: 1 gives grey, 3 RGB and 4 RGBA. 0 follows each file.
        size: The `(height, width)` to resize to. With `None` for one of them, the aspect ratio is kept.
        dtype: `uint8`, `uint16` or `float32`. Floats stay on the scale of 0 to 255. Integers are rounded to the
            nearest, with ties to even. `uint16` keeps all of a 16-bit PNG, and multiplies 8-bit files by 257.
        dct_method: For a JPEG, `"INTEGER_ACCURATE"` gives Pillow's pixels, and `"INTEGER_FAST"` those of TensorFlow's
            default.
        fancy_upscaling: Whether to interpolate a JPEG's subsampled colour, as Pillow and TensorFlow do, and not repeat
            it.
        ratio: 2, 4 or 8 decodes a JPEG at a half, a quarter or an eighth of its size, rounded up.
        reduce: Whether to decode a JPEG at one of those sizes, where that still covers `size`. It is faster, and gives
            slightly different pixels.
        max_pixels: An image, or a resized one, with more pixels than this is an error. The default is `2**27`.
        crop: `"center"` crops as `tf.image.central_crop` does, and `"random"` takes a random part.
        crop_fraction: The share of each side that `"center"` keeps, which is 0.875 by default.
        area_range: The least and the most of the area that `"random"` keeps. The default is `(0.08, 1)`.
        aspect_ratio_range: The least and the most width over height of that part. The default is `(3/4, 4/3)`.
        antialias: Whether shrinking averages over all source pixels, as Pillow does. `"nearest"`, `"area"` and
            TensorFlow 1's methods do not take it.
        method: `"bilinear"`, `"nearest"`, `"bicubic"`, `"area"`, `"lanczos3"`, `"lanczos5"`, `"gaussian"` or
            `"mitchellcubic"`, as in `tf.image.resize`. The last two blur even an image that keeps its size. For
            TensorFlow 1's `resize_images`, add `_legacy` to one of the first three, or `_align_corners` to one of the
            first four.
        flip: Whether to mirror half of the images, left to right.
        mean: What to subtract, as one number or one for each channel. It needs `float32`.
        std: What to divide by after that, in the same form. It needs `float32` too.
        layout: `"HWC"` puts the channels last, and `"CHW"` puts them first, as PyTorch wants.
        seed: With a seed, crops and flips follow from it, the epoch, the source and the record.
        value_key: The key of the stored feature, if it is not this spec's key in the dict.
    """

    _required = 0

    def __init__(
        self,
        channels: int = 0,
        size: Any = None,
        dtype: Any = uint8,
        *,
        dct_method: str = "INTEGER_ACCURATE",
        fancy_upscaling: bool = True,
        ratio: int = 1,
        reduce: bool = False,
        max_pixels: int = MAX_PIXELS,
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
        value_key: str | bytes | None = None,
    ) -> None:
        self.channels = choice("channels", integer("channels", channels), 0, 1, 3, 4)
        self.dtype = _pixel_dtype("dtype", dtype)
        self.dct_method = choice("dct_method", dct_method, "INTEGER_ACCURATE", "INTEGER_FAST")
        self.fancy_upscaling = flag("fancy_upscaling", fancy_upscaling)
        self.ratio = choice("ratio", integer("ratio", ratio), 1, 2, 4, 8)
        self.reduce = flag("reduce", reduce)
        self.max_pixels = integer("max_pixels", max_pixels, 1)
        super().__init__(
            size,
            crop,
            crop_fraction,
            area_range,
            aspect_ratio_range,
            antialias,
            method,
            flip,
            mean,
            std,
            layout,
            seed,
            value_key,
        )
        self._need_size(reduce=self.reduce)
        _native.check_decoder(json.dumps(self.decoder()))

    def decoder(self) -> dict[str, Any]:
        names = ("channels", "dct_method", "fancy_upscaling", "ratio", "reduce", "max_pixels")
        return {name: getattr(self, name) for name in names} | {"transform": self.transform(self.dtype)}


class TensorFlowImage(ImageFeature):
    """Takes and refuses what one of TensorFlow's functions does. The core's `Rules` explain the keys of `rules`."""

    def __init__(self, rules: dict[str, Any] | None = None, **options: Any) -> None:
        vars(self).update(vars(ImageFeature(**options)))
        self.rules = rules

    def decoder(self) -> dict[str, Any]:
        return super().decoder() | {"tensorflow": self.rules}


class RawFeature(_Transforming):
    """A string that holds the little-endian bytes of an array.

    The arguments from `size` to `seed` treat the array as an image of height, width and any number of channels, which
    must be `uint8`, `uint16` or `float32`. They work as in `ImageFeature`, and values keep their scale.

    Args:
        dtype: The numeric type that is stored.
        shape: Each size is a number, -1 for whatever is left, or the key of the feature that holds it. The shape may
            also be the key of an int64 list that holds all the sizes. `None` gives a flat array.
        size: The `(height, width)` to resize to.
        output_dtype: `uint8`, `uint16` or `float32`. The default is `dtype`, or `float32` with `mean` or `std`. A
            stored value outside the range of an integer type is an error.
        crop: `"center"` or `"random"`.
        crop_fraction: The share of each side that `"center"` keeps.
        area_range: The least and the most of the area that `"random"` keeps.
        aspect_ratio_range: The least and the most width over height of that part.
        antialias: Whether shrinking averages over all source pixels.
        method: The method of resizing.
        flip: Whether to mirror half of the images, left to right.
        mean: What to subtract, in the units of the data.
        std: What to divide by after that.
        layout: `"HWC"` or `"CHW"`.
        seed: The seed of the crops and flips.
        value_key: The key of the stored feature, if it is not this spec's key in the dict.
    """

    def __init__(
        self,
        dtype: Any,
        shape: Any = None,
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
        value_key: str | bytes | None = None,
    ) -> None:
        self.dtype = as_dtype(dtype)
        self.shape = shape if shape is None or isinstance(shape, str | bytes) else as_shape(shape)
        self.output_dtype = None if output_dtype is None else _pixel_dtype("output_dtype", output_dtype)
        super().__init__(
            size,
            crop,
            crop_fraction,
            area_range,
            aspect_ratio_range,
            antialias,
            method,
            flip,
            mean,
            std,
            layout,
            seed,
            value_key,
        )
        if self.dtype == string:
            raise InvalidArgumentError("RawFeature needs a numeric dtype; read strings with FixedLenFeature")
        sizes = self.shape if isinstance(self.shape, list) else []
        if sizes.count(None) > 1:
            raise InvalidArgumentError(f"only one size of a RawFeature may be -1, not those of {shape!r}")
        if self.is_image:
            _pixel_dtype("dtype", self.dtype)
            if len(sizes) not in (2, 3) and not isinstance(self.shape, str | bytes):
                raise InvalidArgumentError(f"an image needs a shape of height, width and channels, not {shape!r}")
            _native.check_decoder(json.dumps({"transform": self.transform(self.result_dtype)}))

    @property
    def is_image(self) -> bool:
        steps = (self.size, self.output_dtype, self.crop, self.mean, self.std)
        return any(step is not None for step in steps) or self.flip or self.layout == "CHW"

    @property
    def result_dtype(self) -> Any:
        if self.output_dtype is not None:
            return self.output_dtype
        return float32 if self.mean or self.std else self.dtype


class TensorFeature(Spec):
    """A string that holds an array as `serialize_tensor` or `tf.io.serialize_tensor` wrote it.

    Args:
        dtype: The dtype that the array must have.
        shape: If it is given, an array of another shape is an error. `None` or -1 in it allows any size.
        value_key: The key of the stored feature, if it is not this spec's key in the dict.
    """

    def __init__(self, dtype: Any, shape: Any = None, *, value_key: str | bytes | None = None) -> None:
        self.dtype = as_dtype(dtype)
        self.shape = None if shape is None else as_shape(shape)
        self.value_key = value_key


class AudioFeature(Spec):
    """A WAV or FLAC file, which is decoded to an array of `[samples, channels]`.

    The format is told from the content. WAV may hold integers of 8 to 32 bits, or 32-bit floats. A file that is cut
    short is an error.

    Args:
        channels: `None` keeps the channels that are stored, and 1 gives their mean. A file with one channel is repeated
            to any number.
        dtype: `float32` or `float64`, whose full scale is -1 to 1, or `int16` or `int32`, which use their whole range.
        sample_rate: If it is given, a file with another rate is an error. Nothing is resampled.
        value_key: The key of the stored feature, if it is not this spec's key in the dict.
    """

    _required = 0

    def __init__(
        self,
        channels: int | None = None,
        dtype: Any = float32,
        *,
        sample_rate: int | None = None,
        value_key: str | bytes | None = None,
    ) -> None:
        self.channels = None if channels is None else _at_most("channels", channels, 2**16 - 1)
        self.dtype = as_dtype(dtype)
        choice("dtype", dtype_name(self.dtype), "float32", "float64", "int16", "int32")
        self.sample_rate = None if sample_rate is None else _at_most("sample_rate", sample_rate, 2**32 - 1)
        self.value_key = value_key

    def decoder(self) -> dict[str, Any]:
        return {"channels": self.channels, "dtype": dtype_name(self.dtype), "sample_rate": self.sample_rate}


def _at_most(name: str, value: Any, most: int) -> int:
    if (number := integer(name, value, 1)) > most:
        raise InvalidArgumentError(f"{name} must be at most {most}, not {number}")
    return number


Decoding = ImageFeature | RawFeature | TensorFeature | AudioFeature


class Each(Spec):
    """A list of strings, which are each decoded and then stacked along a first axis.

    The results must have one shape. All the images of a record share one crop and one flip.

    Args:
        feature: The `ImageFeature`, `AudioFeature`, `RawFeature` or `TensorFeature` that decodes one string.
    """

    def __init__(self, feature: Decoding) -> None:
        if not isinstance(feature, Decoding):
            raise TypeError(f"Each takes an ImageFeature, AudioFeature, RawFeature or TensorFeature, not {feature!r}")
        self.feature = feature

    @property
    def value_key(self) -> str | bytes | None:
        return self.feature.value_key

    @property
    def is_random(self) -> bool:
        return getattr(self.feature, "is_random", False)

    @property
    def seed(self) -> int | None:
        return getattr(self.feature, "seed", None)


def stored_bytes(function: str, data: Any) -> bytes:
    """`bytes` alone would take a number for a length, and an array of strings for its pointers."""
    if isinstance(data, bytes):
        return bytes(data)
    if isinstance(data, str) or hasattr(data, "__fspath__"):
        raise TypeError(f"{function} takes a file's bytes, not its name; read {data!r} first")
    if hasattr(data, "__array__"):
        array = np.asarray(data)
        if array.dtype.kind in "OS" and not array.ndim:
            return stored_bytes(function, array.item())
        if array.dtype != uint8 or not array.ndim or array.size not in array.shape:
            raise TypeError(f"{function} takes one string of bytes, not {array.dtype} of shape {array.shape}")
        return array.tobytes()
    try:
        return bytes(memoryview(data))
    except TypeError:
        raise TypeError(f"{function} takes one string of bytes, not {type(data).__name__}") from None


def parse_tensor(serialized: bytes, out_type: Any, *, max_batch_bytes: int = MAX_BATCH_BYTES) -> Any:
    """Returns the array that `serialize_tensor` or `tf.io.serialize_tensor` stored.

    Args:
        serialized: The bytes of the tensor.
        out_type: The dtype that it must have.
        max_batch_bytes: The most bytes that one array may take. The default is 4 GiB.
    """
    serialized, limit = stored_bytes("parse_tensor", serialized), integer("max_batch_bytes", max_batch_bytes, 1)
    return _native.parse_tensor(serialized, dtype_name(as_dtype(out_type)), limit)
