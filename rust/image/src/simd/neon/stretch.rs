//! Resizes a row of bytes with NEON, four samples at a time.

use std::arch::aarch64::*;

use bytemuck::{cast, pod_read_unaligned};

use crate::simd::Gathers;

#[target_feature(enable = "neon")]
pub fn run(source: &[u8], gathers: &Gathers, row: &mut [f32]) -> bool {
    for (gather, out) in gathers.narrow.iter().zip(row.as_chunks_mut::<8>().0) {
        let (picks, weights): ([uint8x16_t; 2], [float32x4_t; 2]) = (cast(gather.picks), cast(gather.weights));
        let four = |half: usize| {
            let bytes = pod_read_unaligned(&source[gather.starts[half] as usize..][..16]);
            let pairs = vreinterpretq_u32_u8(vqtbl1q_u8(bytes, picks[half]));
            let before = vcvtq_f32_u32(vandq_u32(pairs, vdupq_n_u32(0xffff)));
            let after = vcvtq_f32_u32(vshrq_n_u32::<16>(pairs));
            vaddq_f32(before, vmulq_f32(vsubq_f32(after, before), weights[half]))
        };
        *out = cast([four(0), four(1)]);
    }
    !gathers.narrow.is_empty()
}
