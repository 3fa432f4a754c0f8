"""An image file as `pack` stores it: as JPEG or PNG, which readers of records decode, and with all of its bits."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

import tfrio
from tfrio._base import kernels
from tfrio._base.extras import needs_extra
from tfrio.cli.content import sniff
from tfrio.cli.report import DataError

_NATIVE_MAGIC = re.compile(rb"\xff\xd8\xff|\x89PNG")
# GIF, BMP, TIFF, WebP and AVIF.
_PILLOW_MAGIC = re.compile(rb"GIF8|BM.{4}\0{4}|II\*\0|MM\0\*|RIFF.{4}WEBP|.{4}ftypavif", re.DOTALL)
_TIFF_BITS_PER_SAMPLE = 258


def load_image(path: Path, resize: tuple[int, ...] | None) -> dict[str, Any] | str:
    """The features of an image that decodes, or else why it is left out."""
    try:
        with path.open("rb") as file:
            head = file.read(16)
            if not (_NATIVE_MAGIC.match(head) or _PILLOW_MAGIC.match(head)):
                return "not an image" if head else "an empty file"
            data = head + file.read()
        data = data if _NATIVE_MAGIC.match(head) else _as_png(data)
        size = _new_size(tfrio.image_shape(data)[:2], resize)
        channels, dtype, encode = (
            (0, tfrio.uint16, kernels.encode_png) if sniff(data).dtype else (3, tfrio.uint8, tfrio.encode_jpeg)
        )
        pixels = tfrio.decode_image(data, tfrio.ImageFeature(channels, size, dtype, antialias=size is not None))
    except (tfrio.errors.OpError, ImportError, DataError, OSError) as error:
        return getattr(error, "strerror", None) or str(error)
    data = encode(pixels) if size else data
    height, width, _ = pixels.shape
    kind = sniff(data).kind
    return {"image/encoded": data, "image/format": kind.lower(), "image/height": height, "image/width": width}


def _new_size(shape: tuple[int, int], resize: tuple[int, ...] | None) -> tuple[int, ...] | None:
    """`None` where the image can stay as it is."""
    if resize and len(resize) == 1:
        scale = min(resize[0] / min(shape), 1)
        resize = tuple(round(side * scale) for side in shape)
    return None if resize == shape else resize


def _as_png(data: bytes) -> bytes:
    with needs_extra("images", "an image of this format"):
        from PIL import Image
    png = io.BytesIO()
    try:
        with Image.open(io.BytesIO(data)) as image:
            _check_whole(image)
            if image.mode.startswith("I;16"):
                return kernels.encode_png(np.atleast_3d(np.asarray(image)))
            has_alpha = image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info
            image.convert("RGBA" if has_alpha else "L" if image.mode == "L" else "RGB").save(png, "PNG")
    except DataError:
        raise
    except Exception as error:  # Pillow's decoders raise all sorts
        raise DataError(f"a broken image ({type(error).__name__})") from None
    return png.getvalue()


def _check_whole(image: Any) -> None:
    """Refuses what would lose frames or bits on its way to PNG."""
    if (frames := getattr(image, "n_frames", 1)) > 1:
        raise DataError(f"it has {frames} frames or pages, and a record holds one image")
    if image.mode in ("I", "F"):
        samples = "floating-point" if image.mode == "F" else "signed or 32-bit"
        raise DataError(f"PNG cannot hold its {samples} samples; scale them to 8 or 16 unsigned bits first")
    bits = np.max(getattr(image, "tag_v2", {}).get(_TIFF_BITS_PER_SAMPLE, 8))
    if bits > 8 and not image.mode.startswith("I;16"):
        raise DataError(f"Pillow reads only 8 of the {bits} bits of its colours; convert it to PNG first")
