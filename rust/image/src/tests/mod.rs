//! Tests of whole images, which they make themselves.

mod jpeg;
mod png;
mod transform;

use serde_json::Value;

use crate::error::Result;
use crate::random::Random;
use crate::simd::Simd;
use crate::{Decoder, Transform};

const _: fn(&(Decoder, Transform, crate::Error)) -> &(dyn Send + Sync) = |all| all;

/// Waves with some noise on them, so that a JPEG has coefficients of every size.
fn picture([height, width, channels]: [usize; 3], noise: usize) -> Vec<u8> {
    let mut random = Random(1);
    let sample = |i: usize| {
        let (y, x, channel) = (i / channels / width, i / channels % width, i % channels);
        let wave = ((x * (channel + 1)) as f32 / 23.0 + y as f32 / 11.0).sin();
        ((128.0 + 100.0 * wave) as u8).wrapping_add(random.below(noise + 1) as u8)
    };
    (0..height * width * channels).map(sample).collect()
}

/// Decodes with the vector kernels and with their twins, over different stale bytes, and requires the same result.
fn decode_seeded(options: &Value, encoded: &[u8], seed: u64) -> Result<([usize; 3], Vec<u8>)> {
    let decoder: Decoder = serde_json::from_value(options.clone()).unwrap();
    let shape = decoder.shape(encoded, seed)?;
    let len = decoder.transform.dtype().size_of(shape)?;
    let mut portable = vec![0x11; len];
    decoder.decode_with(Simd::default(), encoded, seed, &mut portable)?;
    for simd in &Simd::all()[1..] {
        let mut fast = vec![0xee; len];
        decoder.decode_with(*simd, encoded, seed, &mut fast).unwrap();
        assert!(fast == portable, "the kernels and their twins disagree on {options}");
    }
    Ok((shape, portable))
}

fn decode(options: Value, encoded: &[u8]) -> ([usize; 3], Vec<u8>) {
    decode_seeded(&options, encoded, 0).unwrap()
}

fn refusal(options: Value, encoded: &[u8]) -> String {
    decode_seeded(&options, encoded, 0).unwrap_err().to_string()
}
