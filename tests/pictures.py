"""Image files, as Pillow writes and reads them."""

import io

import numpy as np
from PIL import Image


def picture(height, width, channels=3, seed=0):
    """Smooth shapes with some noise."""
    y, x, c = np.mgrid[:height, :width, :channels]
    noise = np.random.default_rng(seed).normal(0, 12, y.shape)
    return np.clip(128 + 100 * np.sin(x / 5 + c + seed) * np.cos(y / 7 - c) + noise, 0, 255).astype(np.uint8)


def encoded(pixels, kind="PNG", mode=None, **options):
    image, file = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), io.BytesIO()
    (image.convert(mode) if mode else image).save(file, kind, **options)
    return file.getvalue()


def pillow(data, mode=None):
    image = Image.open(io.BytesIO(data))
    return np.atleast_3d(image.convert(mode) if mode else image)
