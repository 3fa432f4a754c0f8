//! The ways to resize: where in the source an output pixel lies, and which pixels there it is made of.
//!
//! Positions and weights are worked out in float32 and in TensorFlow's order: in exact arithmetic they would differ
//! from its results by more than 1e-3 on large images.

use std::f32::consts::PI;

use serde::Deserialize;

/// Those of `tf.image.resize`, and TensorFlow 1's without (`Legacy`) and with `align_corners`.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Method {
    Bilinear,
    BilinearLegacy,
    BilinearAlignCorners,
    Nearest,
    NearestLegacy,
    NearestAlignCorners,
    Bicubic,
    BicubicLegacy,
    BicubicAlignCorners,
    Area,
    AreaAlignCorners,
    Lanczos3,
    Lanczos5,
    Gaussian,
    Mitchellcubic,
}

use Method::*;

/// A radius, and the weight at each distance within it.
type Filter = (f32, fn(f32) -> f32);

impl Method {
    /// The filter of a method that can widen it to antialias.
    pub fn filter(self) -> Option<Filter> {
        Some(match self {
            Bilinear => (1.0, |x| 1.0 - x),
            Bicubic => (2.0, |x| cubic(x, -0.5)),
            Lanczos3 => (3.0, |x| lanczos(x, 3.0)),
            Lanczos5 => (5.0, |x| lanczos(x, 5.0)),
            Gaussian => (1.5, |x| (-2.0 * x * x).exp()),
            Mitchellcubic => (2.0, mitchell),
            _ => return None,
        })
    }

    pub fn is_bilinear(self) -> bool {
        matches!(self, Bilinear | BilinearLegacy | BilinearAlignCorners)
    }

    /// Whether it changes even an image that keeps its size.
    pub fn blurs(self) -> bool {
        matches!(self, Gaussian | Mitchellcubic)
    }

    /// No pixel that is further than this from a position counts, unless the filter is widened.
    pub fn reach(self) -> usize {
        match self {
            BicubicLegacy | BicubicAlignCorners => 2,
            _ => self.filter().map_or(1, |(radius, _)| radius.ceil() as usize),
        }
    }

    fn scale(self, from: usize, to: usize) -> f32 {
        match self {
            BilinearAlignCorners | NearestAlignCorners | BicubicAlignCorners | AreaAlignCorners if to > 1 => {
                (from - 1) as f32 / (to - 1) as f32
            }
            _ => from as f32 / to as f32,
        }
    }

    /// Where output position `i` lies in the source, for the methods that interpolate.
    pub fn position(self, i: usize, from: usize, to: usize) -> f32 {
        let (i, scale) = (i as f32, self.scale(from, to));
        if matches!(self, Bilinear | Bicubic) { (i + 0.5) * scale - 0.5 } else { i * scale }
    }

    /// The first source position that output position `i` is made of, and the weights from there on, of any sum.
    pub fn span(self, i: usize, from: usize, to: usize, antialias: bool) -> (usize, Vec<f32>) {
        let (position, scale, i) = (self.position(i, from, to), self.scale(from, to), i as f32);
        let inside = |position: f32| (position as usize).min(from - 1);
        let between = |first: f32, last: f32, weight: &dyn Fn(f32) -> f32| {
            (inside(first), (inside(first)..=inside(last)).map(|x| weight(x as f32)).collect())
        };
        // TensorFlow looks cubic weights up in a table of 1024 steps.
        let (whole, part) = (position.floor(), ((position - position.floor()) * 1024.0).round_ties_even() / 1024.0);
        let tabled = |x: f32, a: f32| cubic((x - whole - part).abs(), a);
        match (self, self.filter()) {
            (Bicubic, _) if !antialias => between(whole - 1.0, whole + 2.0, &|x| tabled(x, -0.5)),
            (BicubicLegacy | BicubicAlignCorners, _) => between(whole - 1.0, whole + 2.0, &|x| {
                // An edge pixel also stands for those beyond it.
                let taps = [-1.0, 0.0, 1.0, 2.0].into_iter().map(|step| whole + step);
                taps.filter(|&tap| inside(tap) == x as usize).map(|tap| tabled(tap, -0.75)).sum()
            }),
            (_, Some((radius, filter))) => {
                let scale = 1.0 / (to as f32 / from as f32);
                let (centre, width) = ((i + 0.5) * scale, if antialias { scale.max(1.0) } else { 1.0 });
                let weight = |x: f32| {
                    let distance = ((x + 0.5 - centre) * width.recip()).abs();
                    if distance < radius { filter(distance) } else { 0.0 }
                };
                between((centre - radius * width - 0.5).ceil(), (centre + radius * width - 0.5).floor(), &weight)
            }
            (Area | AreaAlignCorners, _) if from > 1 => {
                let end = (i + 1.0) * scale;
                // With aligned corners the last pixel's area lies beyond the edge.
                let right = |x: f32| if x as usize == from - 1 { end } else { end.min(x + 1.0) };
                between(position, end.ceil() - 1.0, &|x| right(x) - x.max(position))
            }
            (Nearest, _) => (inside((i + 0.5) * scale), vec![1.0]),
            (NearestAlignCorners, _) => (inside(position.round()), vec![1.0]),
            _ => (inside(position), vec![1.0]),
        }
    }
}

/// Keys' cubic, up to a distance of 2.
fn cubic(x: f32, a: f32) -> f32 {
    match x {
        ..1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
        _ => ((a * x - 5.0 * a) * x + 8.0 * a) * x - 4.0 * a,
    }
}

fn lanczos(x: f32, radius: f32) -> f32 {
    if x <= 1e-3 { 1.0 } else { radius * (PI * x).sin() * (PI * x / radius).sin() / (PI * PI * x * x) }
}

/// Mitchell and Netravali's cubic, with B and C of a third.
fn mitchell(x: f32) -> f32 {
    match x {
        ..1.0 => (7.0 / 6.0 * x - 2.0) * x * x + 8.0 / 9.0,
        _ => ((-7.0 / 18.0 * x + 2.0) * x - 10.0 / 3.0) * x + 16.0 / 9.0,
    }
}
