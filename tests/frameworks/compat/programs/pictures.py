"""Small photographs for the programs."""

import io

import numpy as np
from PIL import Image


def picture(rng, height, width, kind="JPEG"):
    coarse = Image.fromarray(rng.integers(0, 256, (4, 4, 3)).astype(np.uint8))
    buffer = io.BytesIO()
    coarse.resize((width, height), Image.BICUBIC).save(buffer, kind)
    return buffer.getvalue()
