"""Writes WAV files, and the simplest kind of FLAC."""

import io
import struct
import wave

import numpy as np


def wav(samples, width=2, rate=8000):
    """`samples` are integers of `width` bytes, by channels."""
    data = (np.asarray(samples, "<i4") + 128 * (width == 1)).astype("<i4")[..., None].view(np.uint8)[..., :width]
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((samples.shape[1], width, rate, 0, "NONE", ""))
        writer.writeframes(data.tobytes())
    return file.getvalue()


def crc(data, bits, polynomial):
    value = 0
    for byte in data:
        value ^= byte << (bits - 8)
        for _ in range(8):
            value = (value << 1 ^ (polynomial if value >> (bits - 1) else 0)) % 2**bits
    return value.to_bytes(bits // 8)


def flac(samples, has_length=True, block=16):
    """16-bit samples at 8000 Hz, stored verbatim."""
    channels = samples.shape[1] - 1
    facts = 8000 << 44 | channels << 41 | 15 << 36 | len(samples) * has_length
    file = b"fLaC\x80\0\0\x22" + struct.pack(">HH6xQ16x", block, block, facts)
    for number, start in enumerate(range(0, len(samples), block)):
        part = samples[start : start + block].astype(">i2")
        frame = bytes([0xFF, 0xF8, 0x64, channels << 4 | 8, number, len(part) - 1])
        frame += crc(frame, 8, 0x07) + b"".join(b"\x02" + channel.tobytes() for channel in part.T)
        file += frame + crc(frame, 16, 0x8005)
    return file
