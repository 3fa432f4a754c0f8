"""FarmHash's Fingerprint64, which decides the bucket of a string in TensorFlow. The algorithm is frozen by design."""

from __future__ import annotations

from functools import lru_cache

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _word(data: bytes, at: int, size: int = 8) -> int:
    at %= len(data)
    return int.from_bytes(data[at : at + size], "little")


def _rotate(value: int, bits: int) -> int:
    value &= _MASK
    return (value >> bits | value << (64 - bits)) & _MASK


def _fold(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _combine(u: int, v: int, factor: int) -> int:
    return _fold((v ^ _fold((u ^ v) * factor)) * factor) * factor & _MASK


def _weak_hash(data: bytes, at: int, a: int, b: int) -> tuple[int, int]:
    w, x, y, z = (_word(data, at + offset) for offset in (0, 8, 16, 24))
    a += w
    return (a + x + y + z) & _MASK, (_rotate(b + a + z, 21) + _rotate(a + x + y, 44) + a) & _MASK


def _short(data: bytes) -> int:
    size = len(data)
    factor = _K2 + 2 * size
    if size >= 8:
        a, b = _word(data, 0) + _K2, _word(data, -8)
        return _combine(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    if size >= 4:
        return _combine(size + (_word(data, 0, 4) << 3), _word(data, -4, 4), factor)
    if size:
        return _fold((data[0] + (data[size >> 1] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0) * _K2 & _MASK
    return _K2


def _medium(data: bytes) -> int:
    factor = _K2 + 2 * len(data)
    a, b = _word(data, 0) * (_K1 if len(data) <= 32 else _K2), _word(data, 8)
    c, d = _word(data, -8) * factor, _word(data, -16) * _K2
    y = _rotate(a + b, 43) + _rotate(c, 30) + d
    z = _combine(y, a + _rotate(b + _K2, 18) + c, factor)
    if len(data) <= 32:
        return z
    e, f = _word(data, 16) * factor, _word(data, 24)
    g, h = (y + _word(data, -32)) * factor, (z + _word(data, -24)) * factor
    return _combine(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)


def _long(data: bytes) -> int:
    y = (81 * _K1 + 113) & _MASK
    z = _fold(y * _K2 + 113) * _K2 & _MASK
    x = 81 * _K2 + _word(data, 0)
    v = w = (0, 0)
    blocks = (len(data) - 1) // 64
    factor, weight = _K1, 1
    for block in range(blocks + 1):
        at = 64 * block
        if block == blocks:  # The last 64 bytes, which may overlap the block before.
            at, factor, weight = len(data) - 64, _K1 + ((z & 0xFF) << 1), 9
            w = (w[0] + ((len(data) - 1) & 63), w[1])
            v = (v[0] + w[0], v[1])
            w = (w[0] + v[0], w[1])
        x = _rotate(x + y + v[0] + _word(data, at + 8), 37) * factor ^ w[1] * weight
        y = _rotate(y + v[1] + _word(data, at + 48), 42) * factor + v[0] * weight + _word(data, at + 40)
        z = _rotate(z + w[0], 33) * factor
        v = _weak_hash(data, at, v[1] * factor, x + w[0])
        w = _weak_hash(data, at + 32, z + w[1], y + _word(data, at + 16))
        x, z = z, x
    return _combine(_combine(v[0], w[0], factor) + _fold(y) * _K0 + z, _combine(v[1], w[1], factor) + x, factor)


@lru_cache(maxsize=1 << 16)  # Categorical values repeat.
def fingerprint64(data: bytes) -> int:
    return _short(data) if len(data) <= 16 else _medium(data) if len(data) <= 64 else _long(data)
