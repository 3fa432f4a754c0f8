//! What the kernels have in common.

/// The Castagnoli polynomial, bit-reversed.
pub const POLYNOMIAL: u32 = 0x82f6_3b78;

/// A way to compute CRC32C that works on this CPU.
#[derive(Clone, Copy)]
pub struct Backend {
    pub name: &'static str,
    pub crc32c: fn(&[u8]) -> u32,
}

/// Multiplies a bit-reversed polynomial by x to the power `bits`.
pub const fn shift(mut value: u32, mut bits: usize) -> u32 {
    while bits > 0 {
        value = (value >> 1) ^ ((value & 1) * POLYNOMIAL);
        bits -= 1;
    }
    value
}
