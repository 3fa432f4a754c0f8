"""How a file is compressed."""

from __future__ import annotations

from collections.abc import Container
from typing import Any, NamedTuple

from tfrio._base.arguments import compression, integer
from tfrio._base.frozen import Settings
from tfrio.errors import InvalidArgumentError

_FULL_FLUSH = 3
_OF_ZLIB = ("flush_mode", "window_bits", "compression_level", "compression_method", "mem_level", "compression_strategy")


class TFRecordOptions(Settings):
    """The settings of a writer's compression, with TensorFlow's names. `None` takes the default.

    Args:
        compression_type: `"GZIP"`, `"ZLIB"`, or `""` for none. zlib's settings are an error if it is left out.
        flush_mode: A number from 0 to 3. Every block of 128 KiB ends in a sync flush, and 3 makes that a full flush.
        input_buffer_size: Any positive size. It has no effect, since buffers are sized by the number of cores.
        output_buffer_size: Any positive size. It has no effect either.
        window_bits: A number from 9 to 15, or for GZIP also from 25 to 31. It never changes the container.
        compression_level: A number from 0 to 9, or -1 for the default of 6.
        compression_method: It must be 8, which is deflate.
        mem_level: zlib's memory level, from 1 to 9.
        compression_strategy: One of zlib's strategies, from 0 to 4.
    """

    def __init__(
        self,
        compression_type: str | int | None = None,
        flush_mode: int | None = None,
        input_buffer_size: int | None = None,
        output_buffer_size: int | None = None,
        window_bits: int | None = None,
        compression_level: int | None = None,
        compression_method: int | None = None,
        mem_level: int | None = None,
        compression_strategy: int | None = None,
    ) -> None:
        self.compression_type = compression_type
        self.flush_mode = flush_mode
        self.input_buffer_size = input_buffer_size
        self.output_buffer_size = output_buffer_size
        self.window_bits = window_bits
        self.compression_level = compression_level
        self.compression_method = compression_method
        self.mem_level = mem_level
        self.compression_strategy = compression_strategy
        deflate_settings(self)

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"TFRecordOptions({given})"

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """Returns `"GZIP"`, `"ZLIB"` or `""`.

        Args:
            options: tfrio's or TensorFlow's options, a name in any case, or TensorFlow's number for a compression.
        """
        return compression(options) or ""


class Deflate(NamedTuple):
    """Settings that have been checked, for the core."""

    gzip: bool
    level: int
    window_bits: int
    mem_level: int
    strategy: int
    independent_blocks: bool


def deflate_settings(options: object) -> Deflate | None:
    """What a writer's `options` ask for, or `None` for no compression."""
    container = compression(options)

    def field(name: str, default: int, allowed: Container[int], expected: str) -> int:
        given = getattr(options, name, None)
        value = default if given is None else integer(name, given)
        if value not in allowed:
            raise InvalidArgumentError(f"{name} must be {expected}, not {value}")
        return value

    gzip = container == "GZIP"
    windows = [*range(9, 16), *(range(25, 32) if gzip else ())]
    field("input_buffer_size", 1, range(1, 1 << 63), "positive")
    field("output_buffer_size", 1, range(1, 1 << 63), "positive")
    if not container:
        given = [name for name in _OF_ZLIB if getattr(options, name, None) is not None]
        if given and container is None:
            raise InvalidArgumentError(f'{given[0]} has no effect unless compression_type is "GZIP" or "ZLIB"')
        return None
    field("compression_method", 8, [8], "8 (deflate)")
    level = field("compression_level", -1, range(-1, 10), "from -1 to 9")
    return Deflate(
        gzip=gzip,
        level=6 if level == -1 else level,
        window_bits=field("window_bits", 15, windows, "from 9 to 15, or for GZIP from 25 to 31") % 16,
        mem_level=field("mem_level", 9, range(1, 10), "from 1 to 9"),
        strategy=field("compression_strategy", 0, range(5), "from 0 to 4"),
        independent_blocks=field("flush_mode", 0, range(4), "from 0 to 3") == _FULL_FLUSH,
    )
