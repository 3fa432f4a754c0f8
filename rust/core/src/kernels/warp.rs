//! Projective maps of images: rotations, shears, shifts and changes of perspective.

use serde::Deserialize;

use super::number::unsupported;
use crate::Result;
use crate::dtype::DType;
use crate::tensor::{Budget, Tensor};

#[derive(Clone, Copy, Deserialize)]
pub struct Warp {
    nearest: bool,
    edges: Edges,
}

/// What lies outside the image, by the rules of TensorFlow's `fill_mode`.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Edges {
    Constant,
    Nearest,
    Reflect,
    Wrap,
}

impl Edges {
    #[inline(always)]
    fn place(self, place: f64, len: usize) -> f64 {
        let (len, last) = (len as f64, len as f64 - 1.0);
        let folded = match self {
            // A place at infinity, or at none, lies outside.
            Self::Constant => return if place > -2.0 { place.min(1e15) } else { -2.0 },
            _ if !place.is_finite() => return -2.0,
            _ if (0.0..=last).contains(&place) => return place,
            Self::Nearest => place,
            Self::Reflect => {
                let within = place.rem_euclid(2.0 * len);
                if within < len { within } else { 2.0 * len - within - 1.0 }
            }
            Self::Wrap => place - len * ((place / last).trunc() - f64::from(u8::from(place < 0.0))),
        };
        folded.min(last).max(0.0)
    }
}

/// Samples the only row of `image` where a float64 `matrix` of 3 by 3 sends each pixel of the result.
///
/// `fill` is a pixel of the image's type, which stands for all that lies outside it.
pub fn warp(
    image: &Tensor,
    matrix: &Tensor,
    fill: &Tensor,
    to: [usize; 2],
    how: Warp,
    budget: &Budget,
) -> Result<Tensor> {
    let (mut result, pixels) =
        (budget.array(image.dtype(), &[1, to[0], to[1], image.shape[3]])?, image.elements(budget)?);
    let (matrix, fill, size) = (matrix.elements(budget)?, fill.elements(budget)?, [image.shape[1], image.shape[2]]);
    let map = Map { matrix: matrix.values(), edges: how.edges, from: size, to };
    match image.dtype() {
        _ if result.data.is_empty() => {}
        _ if how.nearest => {
            let source = Source { pixels: &pixels, size, fill: &fill };
            // `round` would be a call, and so would a copy of any size.
            let nearest = |place: f64| (place + 0.5f64.next_down().copysign(place)) as i64;
            map.each_pixel(&mut result.data, |[y, x], out| match (source.pixel(nearest(y), nearest(x)), out.len()) {
                (pixel, 3) => out.copy_from_slice(&pixel[..3]),
                (pixel, 12) => out.copy_from_slice(&pixel[..12]),
                (pixel, _) => out.copy_from_slice(pixel),
            });
        }
        DType::UInt8 => {
            blend(Source { pixels: &pixels, size, fill: &fill }, &map, &mut result.data, |x| (x + 0.5) as u8)
        }
        DType::Float32 => {
            blend(Source { pixels: pixels.values(), size, fill: fill.values() }, &map, result.values_mut(), |x| x);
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

struct Map<'a> {
    matrix: &'a [f64],
    edges: Edges,
    /// The height and width of the source, and of the result.
    from: [usize; 2],
    to: [usize; 2],
}

impl Map<'_> {
    /// Calls `visit` with each pixel and its place in the source, vertical first.
    #[inline(always)]
    fn each_pixel<T>(&self, out: &mut [T], mut visit: impl FnMut([f64; 2], &mut [T])) {
        let (m, [height, width]) = (self.matrix, self.to);
        let (channels, is_affine) = (out.len() / (height * width), m[6..] == [0.0, 0.0, 1.0]);
        for (y, row) in out.chunks_exact_mut(width * channels).enumerate() {
            for (x, pixel) in row.chunks_exact_mut(channels).enumerate() {
                let line = |at: usize| m[at] * x as f64 + m[at + 1] * y as f64 + m[at + 2];
                let [y, x] = if is_affine { [line(3), line(0)] } else { [line(3) / line(6), line(0) / line(6)] };
                visit([self.edges.place(y, self.from[0]), self.edges.place(x, self.from[1])], pixel);
            }
        }
    }
}

fn blend<T: Copy + Into<f32>>(source: Source<'_, T>, map: &Map<'_>, out: &mut [T], round: impl Fn(f32) -> T) {
    // A neighbour with no weight must not count, even if it is NaN.
    let mixed = |a: f32, b: f32, weight: f32| if weight == 0.0 { a } else { a + (b - a) * weight };
    map.each_pixel(out, |place, out| {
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
