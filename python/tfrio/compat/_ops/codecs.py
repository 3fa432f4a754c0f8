"""Turning bytes into arrays and back: raw buffers, serialised tensors, images and sound."""

from __future__ import annotations

import re
import struct
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

import tfrio
from tfrio._base import kernels
from tfrio._graph.eager import run
from tfrio._graph.recording import record
from tfrio._graph.table import basics, sounds
from tfrio._graph.traced import Traced
from tfrio._schema.decoders import TensorFlowImage
from tfrio.compat._basic_ops import shaping
from tfrio.compat._core import arrays, dtypes, shapes
from tfrio.compat._core.dtypes import STRING, Array, DType, DTypeError
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export, refuse
from tfrio.compat._core.tensor import EagerTensor, Tensor, checked, convert, integers, static
from tfrio.compat._ops import image_colour, image_geometry, random, strings
from tfrio.compat._support.contents import inflated


def scalar_string(value: Any, what: str) -> Tensor:
    tensor = checked(value, STRING, what)
    if not shapes.compatible(tensor.dims, ()):
        raise tfrio.errors.InvalidArgumentError(f"{what} takes a scalar string, but the shape is {tensor.shape}")
    return tensor


def _numbers_in(encoded: Any, dtype: DType, little_endian: bool) -> Any:
    x = basics.lift(encoded)
    data: Any = basics.op("bytes", None, [x], tfrio.uint8, [None])
    if x.ndim:
        lengths: Any = basics.op("string_length", None, [x], tfrio.int64, x.dims)
        longest = lengths.max(initial=0)
        data = arrays.require(data, lengths == longest, "the strings must be of one size, but have {}", lengths)
        data = data.reshape([*x.shape, longest])
    if not little_endian:
        reason = f"expected a multiple of {dtype.size} bytes for {dtype.name}"
        data = arrays.require(data, data.shape[-1] % dtype.size == 0, reason)
        size = dtype.real_dtype.size
        data = data.reshape([*x.shape, data.shape[-1] // size, size])[..., ::-1].reshape(data.shape)
    return data if dtype is dtypes.uint8 else basics.op("reinterpret", None, [data], dtype.numpy, [*x.dims, None])


@op()
def _decode_raw(encoded: Array, *, dtype: DType, little_endian: bool) -> Any:
    return run(_numbers_in, encoded, dtype, little_endian)


@strings.for_each
def _with_length(string: bytes, *, length: int) -> bytes:
    return string[:length].ljust(length, b"\0")


@export("io.decode_raw", v1="decode_raw", v1_order="input_bytes out_type little_endian name bytes", bytes="input_bytes")
def decode_raw(
    input_bytes: Any,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: Any = None,
    name: Any = None,
) -> Tensor:
    encoded = checked(input_bytes, STRING, "decode_raw")
    dtype, length = dtypes.as_dtype(out_type), static(fixed_length)
    if dtype.kind in "SO":
        raise DTypeError(f"decode_raw does not make tensors of dtype {dtype.name}")
    if length is None:
        return _decode_raw(
            [encoded], dtype, shapes.join(encoded.dims, (None,)), dtype=dtype, little_endian=little_endian
        )
    if length < 1 or length % dtype.size:
        raise tfrio.errors.InvalidArgumentError(
            f"fixed_length must be a multiple of {dtype.size} above 0, not {length}"
        )
    values = decode_raw(_with_length(dtypes.string, encoded, length=length), dtype, little_endian)
    return shaping.reshape(values, shaping.concat([shaping.shape(encoded), [length // dtype.size]], 0))


@op()
def _parse_tensor(serialized: Any, *, dtype: DType) -> Any:
    if arrays.is_traced(serialized):
        return Traced(record("parse_tensor", None, [_one(serialized).node], dtype.numpy, None))
    return tfrio.parse_tensor(serialized.item(), dtype.numpy)


def _one(contents: Any) -> Any:
    """The one string of an array."""
    return contents.reshape(()) if arrays.is_traced(contents) else contents.item()


@export("io.parse_tensor", v1="parse_tensor")
def parse_tensor(serialized: Any, out_type: Any, name: Any = None) -> Tensor:
    dtype = dtypes.as_dtype(out_type)
    return _parse_tensor([scalar_string(serialized, "parse_tensor")], dtype, None, dtype=dtype)


@op()
def _serialize_tensor(x: Array) -> Any:
    return tfrio.serialize_tensor(x)


@export("io.serialize_tensor", v1="serialize_tensor")
def serialize_tensor(tensor: Any, name: Any = None) -> Tensor:
    return _serialize_tensor([convert(tensor)], dtypes.string, ())


@op()
def _decompress(compressed: Array, *, compression: str) -> Any:
    return np.frompyfunc(lambda data: b"".join(inflated([data], compression, "A compressed string")), 1, 1)(compressed)


@export("io.decode_compressed", v1="decode_compressed")
def decode_compressed(bytes: Any, compression_type: str = "", name: Any = None) -> Tensor:
    given = checked(bytes, STRING, "decode_compressed")
    if compression_type not in ("", "ZLIB", "GZIP"):
        raise ValueError(f"Only ZLIB, GZIP or '' are supported compressions, not {compression_type!r}")
    return _decompress.like(given, compression=compression_type) if compression_type else given


@lru_cache(maxsize=64)
def _image_feature(rules: tuple[Any, ...], **options: Any) -> Any:
    names = ("function", "all_frames", "pads", "try_recover_truncated", "acceptable_fraction")
    return TensorFlowImage(dict(zip(names, rules, strict=True)), **options)


@op(costly=True)
def _decode_image(contents: Array, **options: Any) -> Any:
    return tfrio.decode_image(_one(contents), _image_feature(**options))


@op()
def _split_frames(pixels: Array, contents: Array) -> Any:
    return pixels.reshape([-1, arrays.number(tfrio.image_shape(_one(contents))[0]), *arrays.shape_of(pixels)[1:]])


#: The files to which a function gives an axis of frames. Unless it is listed here, those are WebP.
_WITH_FRAMES = {"gif": b"", "expanded": b"GIF8|RIFF", "image": b"(?!)", "and_crop_jpeg": b"(?!)"}


def _decoded(
    function: str,
    contents: Any,
    channels: Any,
    dtype: DType = dtypes.uint8,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    recover: bool = False,
    fraction: float = 1,
    dct_method: str = "",
) -> Any:
    channels, contents = static(channels) or 0, scalar_string(contents, "an image decoder")
    # TensorFlow's rank follows the file. Where that is not known yet, it is the usual one, and the core refuses others.
    has_frames = function in ("gif", "webp")
    if isinstance(contents, EagerTensor):
        has_frames = bool(re.match(_WITH_FRAMES.get(function, b"RIFF"), contents.value.item(), re.DOTALL))
    # By way of 16 bits, so that a deep PNG keeps its precision.
    stored = dtypes.uint8 if dtype is dtypes.uint8 else dtypes.uint16
    options = {"channels": channels, "dtype": stored.numpy, "ratio": ratio, "fancy_upscaling": fancy_upscaling}
    options["rules"] = function, has_frames, dtype is not dtypes.float32, bool(recover), float(fraction)
    _image_feature(**options, dct_method=(dct_method := dct_method or "INTEGER_FAST"))
    pixels = _decode_image([contents], stored, (None, None, channels or None), **options, dct_method=dct_method)
    if has_frames:
        pixels = _split_frames([pixels, contents], stored, (None, None, None, channels or None))
    return pixels if dtype is stored else image_colour.convert_image_dtype(pixels, dtype)


@export("io.decode_jpeg image.decode_jpeg")
def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: Any = None,
) -> Any:
    options = ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method
    return _decoded("jpeg", contents, channels, dtypes.uint8, *options)


@export("io.decode_and_crop_jpeg image.decode_and_crop_jpeg")
def decode_and_crop_jpeg(
    contents: Any,
    crop_window: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: Any = None,
) -> Tensor:
    window = shaping.unstack(integers(crop_window, "decode_and_crop_jpeg"), 4)
    options = ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method
    image = _decoded("and_crop_jpeg", contents, channels, dtypes.uint8, *options)
    return image_geometry.crop_to_bounding_box(image, *window)


@export("io.decode_png image.decode_png")
def decode_png(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: Any = None) -> Any:
    if dtype not in (dtypes.uint8, dtypes.uint16):
        raise DTypeError(f"decode_png makes uint8 or uint16, not {dtype!r}")
    return _decoded("png", contents, channels, dtypes.as_dtype(dtype))


@export("io.decode_gif image.decode_gif")
def decode_gif(contents: Any, name: Any = None) -> Any:
    return _decoded("gif", contents, 3)


@export("io.decode_bmp image.decode_bmp")
def decode_bmp(contents: Any, channels: int = 0, name: Any = None) -> Any:
    return _decoded("bmp", contents, channels)


@export("io.decode_webp image.decode_webp")
def decode_webp(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: Any = None) -> Any:
    if dtype != dtypes.uint8:
        raise DTypeError(f"decode_webp makes uint8, not {dtype!r}")
    return _decoded("webp", contents, channels)


@export("io.decode_image image.decode_image")
def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: Any = None,
    expand_animations: bool = True,
) -> Any:
    return _decoded("expanded" if expand_animations else "image", contents, channels, dtypes.as_dtype(dtype))


@op()
def _image_shape(contents: Array) -> Any:
    return tfrio.image_shape(_one(arrays.require(contents, _is_jpeg.kernel(contents), "the image is not a JPEG")))


@export("io.extract_jpeg_shape image.extract_jpeg_shape")
def extract_jpeg_shape(contents: Any, output_type: Any = dtypes.int32, name: Any = None) -> Tensor:
    return _image_shape([scalar_string(contents, "extract_jpeg_shape")], dtypes.as_dtype(output_type), (3,))


@op()
def _is_jpeg(contents: Array) -> Any:
    return (_one(contents) >= b"\xff\xd8\xff") & (_one(contents) < b"\xff\xd9")


@export("io.is_jpeg image.is_jpeg")
def is_jpeg(contents: Any, name: Any = None) -> Tensor:
    return _is_jpeg([scalar_string(contents, "is_jpeg")], dtypes.bool_, ())


@op(costly=True)
def _encode_jpeg(image: Array, quality: Array, *, density: bytes, **options: bool) -> Any:
    jpeg = tfrio.encode_jpeg(image, quality=int(quality), **options)
    return jpeg[:13] + density + jpeg[18:]  # Its place in the JFIF header.


@export("io.encode_jpeg image.encode_jpeg")
def encode_jpeg(
    image: Any,
    format: str = "",
    quality: Any = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: Any = None,
) -> Tensor:
    refuse("io.encode_jpeg", xmp_metadata=xmp_metadata or None)
    density = struct.pack(">BHH", {"in": 1, "cm": 2}[density_unit], x_density, y_density)
    image = convert(image, dtypes.uint8)
    image = shaping.ensure_shape(image, [None, None, {"": None, "grayscale": 1, "rgb": 3}[format]])
    options = {"progressive": progressive, "optimize": optimize_size, "chroma_downsampling": chroma_downsampling}
    return _encode_jpeg([image, integers(quality, "encode_jpeg")], dtypes.string, (), density=density, **options)


@export("image.adjust_jpeg_quality")
def adjust_jpeg_quality(image: Any, jpeg_quality: Any, dct_method: str = "", name: Any = None) -> Any:
    image = convert(image)
    encoded = encode_jpeg(image_colour.convert_image_dtype(image, dtypes.uint8, saturate=True), quality=jpeg_quality)
    decoded = decode_jpeg(encoded, image.shape[-1], dct_method=dct_method)
    return image_colour.convert_image_dtype(decoded, image.dtype, saturate=True)


@export("image.random_jpeg_quality")
def random_jpeg_quality(image: Any, min_jpeg_quality: int, max_jpeg_quality: int, seed: Any = None) -> Any:
    return adjust_jpeg_quality(image, random.uniform([], min_jpeg_quality, max_jpeg_quality, dtypes.int32, seed))


@op(costly=True)
def _encode_png(image: Array, *, level: int) -> Any:
    if image.ndim < 3:
        raise ValueError(f"the image must have rank 3 or more, but has shape {image.shape}")
    files = [kernels.encode_png(image[at], level) for at in np.ndindex(image.shape[:-3])]
    return np.array(files, object).reshape(image.shape[:-3])


@export("io.encode_png image.encode_png")
def encode_png(image: Any, compression: int = -1, name: Any = None) -> Tensor:
    image = convert(image)
    if image.dtype not in (dtypes.uint8, dtypes.uint16):
        raise DTypeError(f"encode_png takes uint8 or uint16, not {image.dtype.name}")
    return _encode_png([image], dtypes.string, shapes.part(image.dims, 0, -3), level=compression)


class DecodeWav(NamedTuple):
    audio: Tensor
    sample_rate: Tensor


@op()
def _decode_wav(contents: Array, *, channels: int, samples: int) -> Any:
    def decoded() -> tuple[Any, Any]:
        rate, bits = sounds.wav_format(contents)
        data = arrays.require(contents, bits == 16, "can only read 16-bit WAV files, but got {} bits", bits)
        frames: Any = tfrio.decode_audio(data)
        if channels >= 0:
            frames = np.take(frames, np.minimum(np.arange(channels), frames.shape[1] - 1), 1)
        if samples >= 0:
            frames = np.pad(frames[:samples], [(0, np.maximum(samples - frames.shape[0], 0)), (0, 0)])
        return frames, rate

    return list(run(decoded))


@export("audio.decode_wav")
def decode_wav(contents: Any, desired_channels: int = -1, desired_samples: int = -1, name: Any = None) -> DecodeWav:
    if min(desired_channels, desired_samples) < -1:
        raise ValueError("`desired_channels` and `desired_samples` must be -1 or more")
    dims = tuple(size if size >= 0 else None for size in (desired_samples, desired_channels))
    inputs, types = [scalar_string(contents, "decode_wav")], [(dtypes.float32, dims), (dtypes.int32, ())]
    return DecodeWav(*_decode_wav.multiple(inputs, types, channels=desired_channels, samples=desired_samples))
