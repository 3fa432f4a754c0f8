//! Changes of colour, with `tf.image`'s values. Pixels are three float32 channels on any scale.

use serde::Deserialize;
use tfrio_image::Simd;

use crate::dtype::DType;
use crate::tensor::{Budget, Tensor};
use crate::{Error, Result};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Adjustment {
    Saturation,
    Hue,
}

/// Adjusts the only row of `image` by the only number in `amount`.
pub fn adjust(image: &Tensor, how: Adjustment, amount: &Tensor, budget: &Budget) -> Result<Tensor> {
    if image.shape.last() != Some(&3) {
        return Err(Error::invalid(format!("expected 3 channels, found the shape {:?}", &image.shape[1..])));
    }
    let (mut result, pixels) = (budget.array(DType::Float32, &image.shape)?, image.elements(budget)?);
    let amount = amount.elements(budget)?.values::<f32>()[0];
    let (out, pixels) = (result.values_mut(), pixels.values());
    Simd::detect().vectorize_widely(
        #[inline(always)]
        || match how {
            Adjustment::Saturation => each(pixels, out, amount.max(0.0), saturated),
            Adjustment::Hue => each(pixels, out, 6.0 * amount, turned),
        },
    );
    Ok(result.into())
}

/// A plain loop, since `for_each` may stay a call, and so be compiled without the vector instructions.
#[inline(always)]
fn each(pixels: &[[f32; 3]], out: &mut [[f32; 3]], amount: f32, change: impl Fn([f32; 3], f32) -> [f32; 3]) {
    for (out, &pixel) in out.iter_mut().zip(pixels) {
        *out = change(pixel, amount);
    }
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
