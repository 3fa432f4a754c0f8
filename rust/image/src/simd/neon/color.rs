//! YCbCr to RGB with NEON.

use std::arch::aarch64::*;

use bytemuck::{cast, pod_read_unaligned};

const RUN: usize = 16;

/// Where each byte of 16 interleaved pixels is among their reds, greens and blues.
const SPREAD: [u8; 3 * RUN] = {
    let (mut spread, mut byte) = ([0; 3 * RUN], 0);
    while byte < 3 * RUN {
        spread[byte] = (byte % 3 * RUN + byte / 3) as u8;
        byte += 1;
    }
    spread
};

#[target_feature(enable = "neon")]
pub fn run(rows: [&[u8]; 3], out: &mut [[u8; 3]]) -> bool {
    let Some(last) = out.len().checked_sub(RUN) else { return false };
    let [lumas, blues, reds] = rows;
    let spread: [uint8x16_t; 3] = cast(SPREAD);
    for run in 0..out.len().div_ceil(RUN) {
        // The last run overlaps the one before it.
        let x = (run * RUN).min(last);
        let load = |row: &[u8]| -> [uint8x8_t; 2] { pod_read_unaligned(&row[x..x + RUN]) };
        let (luma, blue, red) = (load(lumas), load(blues), load(reds));
        let (low, high) = (convert(luma[0], blue[0], red[0]), convert(luma[1], blue[1], red[1]));
        let bytes = |color: usize| vqmovun_high_s16(vqmovun_s16(low[color]), high[color]);
        let planes = uint8x16x3_t(bytes(0), bytes(1), bytes(2));
        let pixels = [vqtbl3q_u8(planes, spread[0]), vqtbl3q_u8(planes, spread[1]), vqtbl3q_u8(planes, spread[2])];
        out[x..x + RUN].as_flattened_mut().copy_from_slice(bytemuck::bytes_of(&pixels));
    }
    true
}

/// The twin's factors do not fit 16 bits, so each is split into a whole number and a fraction that rounds the same.
#[inline]
#[target_feature(enable = "neon")]
fn convert(luma: uint8x8_t, blue: uint8x8_t, red: uint8x8_t) -> [int16x8_t; 3] {
    let centred = |chroma| vreinterpretq_s16_u16(vsubl_u8(chroma, vdup_n_u8(128)));
    let (luma, blue, red) = (vreinterpretq_s16_u16(vmovl_u8(luma)), centred(blue), centred(red));
    let low = vmlal_n_s16(vmull_n_s16(vget_low_s16(blue), -22554), vget_low_s16(red), 18734);
    let high = vmlal_high_n_s16(vmull_high_n_s16(blue, -22554), red, 18734);
    [
        vaddq_s16(vaddq_s16(luma, red), vqrdmulhq_n_s16(red, 13173)),
        vaddq_s16(vsubq_s16(luma, red), vrshrn_high_n_s32::<16>(vrshrn_n_s32::<16>(low), high)),
        vaddq_s16(vaddq_s16(luma, vaddq_s16(blue, blue)), vqrdmulhq_n_s16(blue, -7471)),
    ]
}
