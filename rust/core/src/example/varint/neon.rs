//! The steps of [`super::vector`] with NEON.

use std::arch::aarch64::*;

use bytemuck::cast;

use crate::padded::Padded;

/// Marks the lanes that have held a value of more than four bytes.
pub type Faults = uint32x4_t;

#[inline]
pub fn is_detected() -> bool {
    std::arch::is_aarch64_feature_detected!("neon")
}

#[inline]
#[target_feature(enable = "neon")]
pub fn has_any(faults: Faults) -> bool {
    vmaxvq_u32(faults) != 0
}

/// One bit for each of the first 32 bytes that ends a value, padding included.
#[inline]
#[target_feature(enable = "neon")]
pub fn ends(packed: Padded<'_>) -> u32 {
    let [low, high]: [int8x16_t; 2] = bytemuck::pod_read_unaligned(packed.peek());
    // Each byte keeps the bit of its place among eight, and sums of neighbours bring the bits together.
    let bits = |bytes| vandq_u8(vcgezq_s8(bytes), cast([0x8040_2010_0804_0201_u64; 2]));
    let twos = vpaddq_u8(bits(low), bits(high));
    let fours = vpaddq_u8(twos, twos);
    vgetq_lane_u32::<0>(cast(vpaddq_u8(fours, fours)))
}

/// The values whose bytes `shuffle` puts into lanes.
#[inline]
#[target_feature(enable = "neon")]
pub fn gather(bytes: uint8x16_t, shuffle: &[u8; 32], too_long: &mut Faults) -> [i64; 8] {
    let high_bits = vdupq_n_u32(0x8080_8080);
    let mut four = |shuffle| {
        let lanes = vreinterpretq_u32_u8(vqtbl1q_u8(bytes, shuffle));
        let ends = vbicq_u32(high_bits, lanes);
        *too_long = vorrq_u32(*too_long, vceqzq_u32(ends));
        // One less than `ends` has every bit below the first end; its other bits are high bits, which go next.
        let own: uint16x8_t = cast(vbicq_u32(vandq_u32(lanes, vsubq_u32(ends, vdupq_n_u32(1))), high_bits));
        let pairs: uint32x4_t = cast(vsliq_n_u16::<7>(own, vshrq_n_u16::<8>(own)));
        let values = vsliq_n_u32::<14>(pairs, vshrq_n_u32::<16>(pairs));
        [vmovl_u32(vget_low_u32(values)), vmovl_high_u32(values)]
    };
    let [low, high]: [uint8x16_t; 2] = cast(*shuffle);
    cast([four(low), four(high)])
}
