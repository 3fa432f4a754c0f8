"""Decoding audio."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfrio._base.dtypes import int64, string
from tfrio._graph.eager import run
from tfrio._graph.recording import refuse
from tfrio._graph.table.basics import lift, op
from tfrio._graph.traced import Traced
from tfrio._schema.decoders import AudioFeature, stored_bytes


def decoded(data: Any, feature: AudioFeature, unscaled: bool = False) -> Traced:
    if (x := lift(data)).dtype != string:
        refuse("decode_audio takes the bytes of a file", "parse the feature as a string")
    decoder = feature.decoder() | {"unscaled": unscaled}
    return op("decode_audio", decoder, [x], feature.dtype, [*x.dims, None, feature.channels])


def wav_format(data: Any) -> Traced:
    """The sample rate, and the bits of a sample."""
    return op("wav_format", None, [lift(data)], int64, [2])


def decode_audio(data: Any, feature: AudioFeature | None = None) -> Any:
    """Decodes a WAV or FLAC file to an array of `[samples, channels]`. It also works inside `tfrio.jit`.

    Args:
        data: The bytes of a file, or an object array of them, whose axes then come first.
        feature: How to decode it. The default is `AudioFeature()`.
    """
    if not isinstance(feature, AudioFeature | None):
        raise TypeError(f"feature must be an AudioFeature, such as AudioFeature(channels=1), not {feature!r}")
    is_strings = type(data) is Traced or (isinstance(data, np.ndarray) and data.dtype == string)
    return run(decoded, data if is_strings else stored_bytes("decode_audio", data), feature or AudioFeature())
