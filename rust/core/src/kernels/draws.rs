//! Random numbers of other distributions, each made of 64 random bits.

use crate::random::{mix, unit};

/// By the transform of Box and Muller.
pub fn normal(bits: u64) -> f64 {
    (-2.0 * (1.0 - unit(bits)).ln()).sqrt() * (std::f64::consts::TAU * unit(mix(bits, 0))).cos()
}

/// The logarithm of a gamma variate, since the variate itself underflows for a small `shape`.
///
/// The method is Marsaglia and Tsang's.
pub fn log_gamma(bits: u64, shape: f64) -> f64 {
    if !(shape > 0.0 && shape.is_finite()) {
        return f64::NAN;
    }
    let log_uniform = |counter: u64| (1.0 - unit(mix(bits, counter))).ln();
    let (d, boost) = if shape < 1.0 { (shape + 2.0 / 3.0, log_uniform(0) / shape) } else { (shape - 1.0 / 3.0, 0.0) };
    let attempt = |number: u64| {
        let x = normal(mix(bits, 2 * number));
        let v = (1.0 + x / (9.0 * d).sqrt()).powi(3);
        (v > 0.0 && log_uniform(2 * number + 1) <= x * x / 2.0 + d * (1.0 - v + v.ln())).then(|| d.ln() + v.ln())
    };
    (1..).find_map(attempt).unwrap_or(f64::NAN) + boost
}
