//! YCbCr to RGB.

/// The kernel, for the `Vector` and the operations that are in scope.
macro_rules! color_for {
    ($features:literal) => {
        const RUN: usize = size_of::<Vector>();

        #[target_feature(enable = $features)]
        pub fn run(rows: [&[u8]; 3], out: &mut [[u8; 3]]) -> bool {
            let Some(last) = out.len().checked_sub(RUN) else { return false };
            let [lumas, blues, reds] = rows;
            for run in 0..out.len().div_ceil(RUN) {
                // The last run overlaps the one before it.
                let x = (run * RUN).min(last);
                let load = |row: &[u8]| -> Vector { pod_read_unaligned(&row[x..x + RUN]) };
                let (luma, blue, red, zero) = (load(lumas), load(blues), load(reds), zero());
                let low = convert(zip_low8(luma, zero), zip_low8(blue, zero), zip_low8(red, zero));
                let high = convert(zip_high8(luma, zero), zip_high8(blue, zero), zip_high8(red, zero));
                let bytes = |color: usize| narrow_unsigned(low[color], high[color]);
                let pixels = interleaved([bytes(0), bytes(1), bytes(2)]);
                out[x..x + RUN].as_flattened_mut().copy_from_slice(bytemuck::bytes_of(&pixels));
            }
            true
        }

        /// The twin's factors do not fit 16 bits, so each is split into a whole number and a fraction that rounds the same.
        #[inline]
        #[target_feature(enable = $features)]
        fn convert(luma: Vector, blue: Vector, red: Vector) -> [Vector; 3] {
            let (blue, red) = (subtract16(blue, splat16(128)), subtract16(red, splat16(128)));
            let green = |pairs| {
                let sum = multiply_pairs(pairs, cast([[-22554i16, 18734]; 4 * LANES]));
                shift_right32(add32(sum, splat32(1 << 15)), _mm_cvtsi32_si128(16))
            };
            let green = narrow32(green(zip_low16(blue, red)), green(zip_high16(blue, red)));
            [
                add16(add16(luma, red), multiply_rounded(red, splat16(13173))),
                add16(subtract16(luma, red), green),
                add16(add16(luma, add16(blue, blue)), multiply_rounded(blue, splat16(-7471))),
            ]
        }
    };
}
