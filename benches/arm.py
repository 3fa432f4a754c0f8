"""Counts the instructions of Arm's vector kernels and of their portable twins, under qemu.

    python arm.py PROGRAM

PROGRAM is `rust/core/benches/micro.rs`, built for `aarch64-unknown-linux-gnu`. `QEMU_LD_PREFIX` must name a folder with
Arm's C library. A count is that of two runs less that of one, which leaves the set-up out.
"""

from __future__ import annotations

import subprocess
import sys

CASES = [
    ("images", "JPEG, accurate DCT"),
    ("images", "JPEG, fast DCT"),
    ("images", "JPEG, resized"),
    ("varints", "varints of up to 7 bits"),
    ("varints", "varints of up to 15 bits"),
]


def instructions(*command: str) -> int:
    """qemu lists each block's instructions when it translates them, and names a block each time that it runs it."""
    sizes: dict[bytes, int] = {}
    total = translated = 0
    with subprocess.Popen(["qemu-aarch64", "-d", "in_asm,exec,nochain", *command], stderr=subprocess.PIPE) as qemu:
        for line in qemu.stderr or ():
            if line.startswith(b"Trace"):
                block = line.split(b" ", 3)[2]
                sizes[block] = translated or sizes[block]
                total, translated = total + sizes[block], 0
            translated += line.startswith(b"0x")
    return total


if __name__ == "__main__":
    for group, name in CASES:
        vector, portable = (
            instructions(sys.argv[1], group, own, "2") - instructions(sys.argv[1], group, own, "1")
            for own in (name, f"{name}, portable")
        )
        print(f"{name}: {vector:,} instructions, portable {portable:,}; {1 - vector / portable:.0%} saved", flush=True)
