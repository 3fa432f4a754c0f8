"""The hashes of `to_hash_bucket` and `to_hash_bucket_strong`. The core has only the fast one."""

from __future__ import annotations

import struct

_MASK = 2**64 - 1


def murmur(data: bytes) -> int:
    """MurmurHash64A, with TensorFlow's seed."""
    factor, whole = 0xC6A4A7935BD1E995, len(data) // 8 * 8
    state = 0xDECAFCAFFE ^ len(data) * factor & _MASK
    for (word,) in struct.iter_unpack("<Q", data[:whole]):
        mixed = word * factor & _MASK
        state = (state ^ (mixed ^ mixed >> 47) * factor) * factor & _MASK
    if whole < len(data):
        state = (state ^ int.from_bytes(data[whole:], "little")) * factor & _MASK
    state = (state ^ state >> 47) * factor & _MASK
    return state ^ state >> 47


def sip(data: bytes, first: int, second: int) -> int:
    """SipHash-2-4, whose key is two integers."""
    starts = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    v: list[int] = [start ^ key & _MASK for start, key in zip(starts, (first, second) * 2, strict=True)]

    def mix(rounds: int) -> None:
        for into, other, turn in ((0, 1, 13), (2, 3, 16), (0, 3, 21), (2, 1, 17)) * rounds:
            total = v[into] + v[other] & _MASK
            v[other] = (v[other] << turn & _MASK | v[other] >> 64 - turn) ^ total
            v[into] = total << 32 & _MASK | total >> 32 if other == 1 else total

    for (word,) in struct.iter_unpack("<Q", data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])):
        v[3] ^= word
        mix(2)
        v[0] ^= word
    v[2] ^= 0xFF
    mix(4)
    return v[0] ^ v[1] ^ v[2] ^ v[3]
