"""`tf.signal`: what it takes to turn sound into spectrograms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfrio.compat._core import dtypes, shapes
from tfrio.compat._core.dtypes import FLOAT, Array
from tfrio.compat._core.graph import op
from tfrio.compat._core.names import export
from tfrio.compat._core.tensor import Tensor, checked, convert, static


def _frame_count(size: int, length: int, step: int, pad_end: bool) -> int:
    return -(-size // step) if pad_end else max((size - length) // step + 1, 0)


@op()
def _frame(signal: Array, pad_value: Array, *, length: int, step: int, pad_end: bool, axis: int) -> Any:
    positions = np.arange(_frame_count(signal.shape[axis], length, step, pad_end))[:, None] * step + np.arange(length)
    if pad_end:
        padding = np.full(shapes.splice(signal.shape, axis, length) or (), pad_value)  # type: ignore[type-var]
        signal = np.concatenate([signal, padding], axis)
    return np.take(signal, positions, axis)


@export("signal.frame")
def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: int = -1,
    name: Any = None,
) -> Tensor:
    x, length, step = convert(signal), static(frame_length), static(frame_step)
    size = shapes.size_at(x.dims, axis)
    dims = shapes.splice(x.dims, axis, None if size is None else _frame_count(size, length, step, pad_end), length)
    return _frame([x, convert(pad_value, x.dtype)], x.dtype, dims, length=length, step=step, pad_end=pad_end, axis=axis)


def _raised_cosine(label: str, offset: float) -> Callable[..., Tensor]:
    def window(window_length: Any, periodic: bool = True, dtype: Any = dtypes.float32, name: Any = None) -> Tensor:
        length = static(window_length)
        period = length - 1 + (periodic and length % 2 == 0)
        values = (
            offset - (1 - offset) * np.cos(2 * np.pi * np.arange(length) / period) if length > 1 else np.ones(length)
        )
        return convert(values, dtypes.as_dtype(dtype))

    return export(f"signal.{label}_window")(window)


hann_window = _raised_cosine("hann", 0.5)
_raised_cosine("hamming", 0.54)


@op(costly=True)
def _rfft(x: Array, *, length: int | None) -> Any:
    return np.fft.rfft(x, length)


@export("signal.rfft")
def rfft(input_tensor: Any, fft_length: Any = None, name: Any = None) -> Tensor:
    x = checked(input_tensor, FLOAT, "rfft")
    (length,) = [shapes.size_at(x.dims, -1)] if fft_length is None else static(fft_length)
    dims = shapes.splice(x.dims, -1, None if length is None else length // 2 + 1)
    return _rfft([x], dtypes.complex128 if x.dtype is dtypes.float64 else dtypes.complex64, dims, length=length)


@export("signal.stft")
def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Any = hann_window,
    pad_end: bool = False,
    name: Any = None,
) -> Tensor:
    frames = frame(signals, frame_length, frame_step, pad_end)
    if window_fn is not None:
        frames *= window_fn(frame_length, dtype=frames.dtype)
    return rfft(frames, [1 << (static(frame_length) - 1).bit_length() if fft_length is None else fft_length])


@export("signal.linear_to_mel_weight_matrix")
def linear_to_mel_weight_matrix(
    num_mel_bins: Any = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: Any = 125.0,
    upper_edge_hertz: Any = 3800.0,
    dtype: Any = dtypes.float32,
    name: Any = None,
) -> Tensor:
    nyquist, low, high = static(sample_rate) / 2, static(lower_edge_hertz), static(upper_edge_hertz)
    if not 0 <= low < high <= nyquist:
        raise ValueError(f"Need 0 <= lower_edge_hertz < upper_edge_hertz <= {nyquist}, but got {low} and {high}")
    mels = np.log1p(np.linspace(0, nyquist, static(num_spectrogram_bins))[:, None] / 700)
    edges = np.linspace(np.log1p(low / 700), np.log1p(high / 700), static(num_mel_bins) + 2)
    return convert(np.maximum(1 - np.abs(mels - edges[1:-1]) / (edges[1] - edges[0]), 0), dtypes.as_dtype(dtype))


@op()
def _mfccs(x: Array) -> Any:
    bins = np.arange(x.shape[-1])
    return x @ (np.cos(np.pi * np.outer(bins + 0.5, bins) / len(bins)) * np.sqrt(2 / len(bins)))


@export("signal.mfccs_from_log_mel_spectrograms")
def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: Any = None) -> Tensor:
    return _mfccs.like(checked(log_mel_spectrograms, FLOAT, "mfccs_from_log_mel_spectrograms"))
