//! Logarithms and exponentials of float32 without branches, so that their loops vectorise. The system's do not.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

/// ln 2 in two parts. The first is so short that its product with an exponent is exact.
const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

#[inline(always)]
pub fn log(x: f32) -> f32 {
    let is_tiny = x < f32::MIN_POSITIVE;
    let bits = if is_tiny { x * 16_777_216.0 } else { x }.to_bits() as i32;
    // x is 2^exponent * (1 + f), with 1 + f between the roots of 1/2 and 2.
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let f = f32::from_bits(bits.wrapping_sub(exponent << 23) as u32) - 1.0;
    let exponent = (exponent - if is_tiny { 24 } else { 0 }) as f32;
    // ln(1 + f) is 2 atanh(s), whose first term 2s equals f - fs.
    let s = f / (2.0 + f);
    let z = s * s;
    let rest = z * (2.0 / 3.0 + z * (2.0 / 5.0 + z * (2.0 / 7.0 + z * (2.0 / 9.0))));
    let result = exponent * LN_2[0] + (f + (exponent * LN_2[1] - s * (f - rest)));
    match () {
        () if x > 0.0 && x < f32::INFINITY => result,
        () if x == 0.0 => f32::NEG_INFINITY,
        () if x < 0.0 => f32::NAN,
        () => x,
    }
}

#[inline(always)]
pub fn log1p(x: f32) -> f32 {
    let sum = 1.0 + x;
    // What rounding the sum has lost.
    let lost = if sum > 0.0 && sum < f32::INFINITY { (x - (sum - 1.0)) / sum } else { 0.0 };
    if sum == 1.0 { x } else { log(sum) + lost }
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let x = x.clamp(-110.0, 100.0);
    let shifted = x * LOG2_E + ROUNDER;
    let (exponent, whole) = (shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32, shifted - ROUNDER);
    let r = x - whole * LN_2[0] - whole * LN_2[1];
    let series = [720.0, 120.0, 24.0, 6.0, 2.0].iter().fold(1.0 / 5040.0, |sum, factorial| sum * r + 1.0 / factorial);
    // In two steps, since the power alone may be out of range.
    let power = |exponent: i32| f32::from_bits((exponent.wrapping_add(127) << 23) as u32);
    (1.0 + (r + r * r * series)) * power(exponent >> 1) * power(exponent.wrapping_sub(exponent >> 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_are_within_two_last_places_of_the_exact_values() {
        let odd = [0.0, -0.0, 1.0, -1.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 88.72, -103.9];
        for x in (0..=u32::MAX).step_by(1009).map(f32::from_bits).chain(odd) {
            let wide = f64::from(x);
            for (ours, exact) in [(log(x), wide.ln()), (log1p(x), wide.ln_1p()), (exp(x), wide.exp())] {
                let apart = ours.to_bits().abs_diff((exact as f32).to_bits());
                assert!(apart <= 2 || (ours.is_nan() && exact.is_nan()), "{x}: {ours}, not {exact}");
            }
        }
    }
}
