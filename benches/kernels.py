"""The parts that tfrio writes itself, beside well-kept libraries: JPEG decoding, resizing and parallel deflate.

`cargo bench -p tfrio-core` has the checksums, and `libjpeg-turbo-rs` on the photograph that this script leaves.
"""

from __future__ import annotations

import io
import statistics
import time
from collections.abc import Callable

import numpy as np
import simplejpeg
import tensorflow as tf
from cykooz_resizer import FilterType, ImageData, PixelType, ResizeAlg, ResizeOptions, Resizer
from harness import CORES, DATA, shards
from PIL import Image
from skimage import data
from zlib_ng import gzip_ng_threaded

import tfrio

TURNS, SIDE = 15, 224


def in_turns(ways: dict[str, Callable[[], object]], calls: int) -> dict[str, float]:
    """The median seconds of a call."""

    def seconds(way: Callable[[], object]) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            way()
        return (time.perf_counter() - start) / calls

    turns = [[seconds(way) for way in ways.values()] for _ in range(TURNS)]
    return dict(zip(ways, map(statistics.median, zip(*turns, strict=True)), strict=True))


def jpeg(file: bytes, is_fast: bool) -> None:
    spec = tfrio.ImageFeature(3, dct_method="INTEGER_FAST" if is_fast else "INTEGER_ACCURATE")
    ways = {
        "tfrio": lambda: tfrio.decode_image(file, spec),
        "libjpeg-turbo": lambda: simplejpeg.decode_jpeg(file, fastdct=is_fast),
    }
    pixels = ways["tfrio"]()
    rates = [f"{name} {pixels.size / 3e6 / seconds:.0f}" for name, seconds in in_turns(ways, 50).items()]
    same = np.array_equal(pixels, ways["libjpeg-turbo"]())
    print(f"JPEG, {'fast' if is_fast else 'accurate'} DCT: {', '.join(rates)} Mpixels/s; equal pixels: {same}")


def resize(pixels: np.ndarray) -> None:
    """Antialiased, to float32. fast_image_resize gives the type that it is given, so its result is cast."""
    source = ImageData(pixels.shape[1], pixels.shape[0], PixelType.U8x3, pixels.tobytes())
    target, resizer = ImageData(SIDE, SIDE, PixelType.U8x3), Resizer()
    options = ResizeOptions(ResizeAlg.convolution(FilterType.bilinear))

    def theirs() -> np.ndarray:
        resizer.resize(source, target, options)
        return np.frombuffer(target.get_buffer(), np.uint8).reshape(SIDE, SIDE, 3).astype(np.float32)

    how = {"size": (SIDE, SIDE), "output_dtype": tfrio.float32, "antialias": True}
    ways = {"tfrio": lambda: tfrio.transform_image(pixels, **how), "fast_image_resize": theirs}
    exact = tf.image.resize(pixels, (SIDE, SIDE), antialias=True).numpy()
    for name, seconds in in_turns(ways, 100).items():
        error = np.abs(ways[name]() - exact).max()
        print(f"resize, {name}: {seconds * 1e6:.0f} µs, at most {error:.2g} from TensorFlow")


def deflate(records: list[bytes]) -> None:
    def written(compression: str) -> bytes:
        with tfrio.TFRecordWriter(file := io.BytesIO(), compression) as writer:
            writer.write_records(records)
        return file.getvalue()

    def theirs() -> bytes:
        with gzip_ng_threaded.open(file := io.BytesIO(), "wb", compresslevel=6, threads=CORES) as writer:
            writer.write(plain)
        return file.getvalue()

    plain, ways = written(""), {"tfrio": lambda: written("GZIP"), "zlib-ng's threads": theirs}
    for name, seconds in in_turns(ways, 1).items():
        print(f"gzip, {name}: {len(plain) / seconds / 1e6:.0f} MB/s, to {len(ways[name]()) / len(plain):.1%}")


if __name__ == "__main__":
    Image.fromarray(data.coffee()).save(photograph := DATA / "photograph.jpg", quality=92)
    for flag in (False, True):
        jpeg(photograph.read_bytes(), flag)
    resize(data.coffee())
    deflate(list(tfrio.TFRecordDataset(shards("clicks")).take(15_000)))
    print(f"Now run: JPEG={photograph} cargo bench -p tfrio-core")
