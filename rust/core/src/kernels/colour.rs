//! Changes of colour, with `tf.image`'s values. Pixels are three float32 channels on any scale.
//!
//! Each is a [`super::elementwise::Loop`] of whole pixels and an amount, which is broadcast to their channels.
//! The host has checked that there are three.

use bytemuck::{cast_slice, cast_slice_mut};
use tfrio_image::Simd;

pub fn saturation(operands: &[&[u8]], out: &mut [u8]) {
    each(
        operands,
        out,
        #[inline(always)]
        |pixel, factor| saturated(pixel, most(factor, 0.0)),
    );
}

pub fn hue(operands: &[&[u8]], out: &mut [u8]) {
    each(
        operands,
        out,
        #[inline(always)]
        |pixel, share| turned(pixel, 6.0 * share),
    );
}

#[inline(always)]
fn each(operands: &[&[u8]], out: &mut [u8], change: impl Fn([f32; 3], f32) -> [f32; 3]) {
    let [pixels, amounts] = [operands[0], operands[1]].map(cast_slice::<_, [f32; 3]>);
    let out = cast_slice_mut::<_, [f32; 3]>(out);
    Simd::detect().vectorize_widely(
        #[inline(always)]
        || {
            // A plain loop, since `for_each` may stay a call, and so be compiled without the vector instructions.
            for ((out, &pixel), amount) in out.iter_mut().zip(pixels).zip(amounts) {
                *out = change(pixel, amount[0]);
            }
        },
    );
}

/// Unlike `f32::min`, this is one instruction.
#[inline(always)]
fn least(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
fn most(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// The largest channel, and how far below it the smallest is.
#[inline(always)]
fn value_and_spread([red, green, blue]: [f32; 3]) -> (f32, f32) {
    let value = most(most(red, green), blue);
    (value, value - least(least(red, green), blue))
}

/// Scaling the saturation moves each channel along the line through the largest, which spares the trip to HSV.
#[inline(always)]
fn saturated(pixel @ [red, green, blue]: [f32; 3], factor: f32) -> [f32; 3] {
    let (value, spread) = value_and_spread(pixel);
    let stretch = if (value > 0.0) & (spread > 0.0) { least(value / spread, factor) } else { 0.0 };
    [value - (value - red) * stretch, value - (value - green) * stretch, value - (value - blue) * stretch]
}

/// Turns the hue by some sixths of the circle. The smallest and the largest channel keep their values.
#[inline(always)]
fn turned(pixel @ [red, green, blue]: [f32; 3], sixths: f32) -> [f32; 3] {
    let (value, spread) = value_and_spread(pixel);
    let (side, towards) = match () {
        () if red == value => (0.0, green - blue),
        () if green == value => (2.0, blue - red),
        () => (4.0, red - green),
    };
    let hue = side + if spread > 0.0 { towards / spread } else { 0.0 } + sixths;
    [value - spread * fall(hue), value - spread * fall(hue - 2.0), value - spread * fall(hue - 4.0)]
}

/// How far a channel lies from the largest to the smallest, when the hue is so many sixths from the channel's own.
#[inline(always)]
fn fall(sixths: f32) -> f32 {
    let distance = (sixths - 6.0 * (sixths * (1.0 / 6.0)).round_ties_even()).abs();
    most(least(distance - 1.0, 1.0), 0.0)
}
