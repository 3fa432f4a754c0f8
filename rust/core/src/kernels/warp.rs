//! Projective maps of images: rotations, shears, shifts and changes of perspective.

use super::number::unsupported;
use crate::Result;
use crate::dtype::DType;
use crate::tensor::{Budget, Tensor};

/// Samples the only row of `image` where a float64 `matrix` of 3 by 3 sends each pixel of the result.
///
/// `fill` is a pixel of the image's type, which stands for all that lies outside it.
pub fn warp(image: &Tensor, matrix: &Tensor, fill: &Tensor, nearest: bool, budget: &Budget) -> Result<Tensor> {
    let (mut result, pixels) = (budget.array(image.dtype(), &image.shape)?, image.elements(budget)?);
    let (matrix, fill, size) = (matrix.elements(budget)?, fill.elements(budget)?, [image.shape[1], image.shape[2]]);
    let matrix = matrix.values::<f64>();
    match image.dtype() {
        _ if result.data.is_empty() => {}
        _ if nearest => {
            let source = Source { pixels: &pixels, size, fill: &fill };
            each_pixel(&mut result.data, size, matrix, |[y, x], out| {
                out.copy_from_slice(source.pixel(y.round() as i64, x.round() as i64));
            });
        }
        DType::UInt8 => {
            blend(Source { pixels: &pixels, size, fill: &fill }, matrix, &mut result.data, |x| (x + 0.5) as u8)
        }
        DType::Float32 => {
            blend(Source { pixels: pixels.values(), size, fill: fill.values() }, matrix, result.values_mut(), |x| x);
        }
        other => return Err(unsupported("warp", other)),
    }
    Ok(result.into())
}

struct Source<'a, T> {
    pixels: &'a [T],
    size: [usize; 2],
    fill: &'a [T],
}

impl<T> Source<'_, T> {
    #[inline(always)]
    fn pixel(&self, y: i64, x: i64) -> &[T] {
        let ([height, width], [y, x], channels) = (self.size, [y as usize, x as usize], self.fill.len());
        if y < height && x < width { &self.pixels[(y * width + x) * channels..][..channels] } else { self.fill }
    }
}

/// Calls `visit` with each pixel and its place in the source, vertical first.
#[inline(always)]
fn each_pixel<T>(out: &mut [T], [height, width]: [usize; 2], m: &[f64], mut visit: impl FnMut([f64; 2], &mut [T])) {
    let channels = out.len() / (height * width);
    for (y, row) in out.chunks_exact_mut(width * channels).enumerate() {
        for (x, pixel) in row.chunks_exact_mut(channels).enumerate() {
            let line = |at: usize| m[at] * x as f64 + m[at + 1] * y as f64 + m[at + 2];
            // A place at infinity, or at none, lies outside.
            let bounded = |place: f64| if place > -2.0 { place.min(1e15) } else { -2.0 };
            visit([line(3), line(0)].map(|far| bounded(far / line(6))), pixel);
        }
    }
}

fn blend<T: Copy + Into<f32>>(source: Source<'_, T>, matrix: &[f64], out: &mut [T], round: impl Fn(f32) -> T) {
    // A neighbour with no weight must not count, even if it is NaN.
    let mixed = |a: f32, b: f32, weight: f32| if weight == 0.0 { a } else { a + (b - a) * weight };
    each_pixel(out, source.size, matrix, |place, out| {
        let [y, x] = place.map(|far| (far + 2.0) as i64 - 2);
        let (down, across) = ((place[0] - y as f64) as f32, (place[1] - x as f64) as f32);
        let [a, b, c, d] =
            [source.pixel(y, x), source.pixel(y, x + 1), source.pixel(y + 1, x), source.pixel(y + 1, x + 1)];
        for (at, out) in out.iter_mut().enumerate() {
            *out = round(mixed(
                mixed(a[at].into(), b[at].into(), across),
                mixed(c[at].into(), d[at].into(), across),
                down,
            ));
        }
    });
}
