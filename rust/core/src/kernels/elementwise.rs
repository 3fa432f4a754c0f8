//! Loops over runs of elements. Each has numpy's name and values, and its operands have one type.

use std::ops::BitXor;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::{bf16, f16};
use tfrio_image::Simd;

use super::number::{Real, unsupported, with_type};
use super::{colour, draws, logarithm};
use crate::Result;
use crate::dtype::DType;
use crate::random::{below, mix, unit};

/// Fills its second argument from as many elements of each operand.
pub type Loop = fn(&[&[u8]], &mut [u8]);

/// Results of four bytes, such as float32 pixels, are the ones that come in bulk.
#[inline(always)]
fn vectorized<R>(work: impl FnOnce()) {
    if size_of::<R>() == 4 { Simd::detect().vectorize_widely(work) } else { Simd::detect().vectorize(work) }
}

#[inline(always)]
fn each<A: Pod, R: Pod>(operands: &[&[u8]], out: &mut [u8], function: impl Fn(A) -> R) {
    let (first, out) = (cast_slice::<_, A>(operands[0]), cast_slice_mut(out));
    vectorized::<R>(
        #[inline(always)]
        || out.iter_mut().zip(first).for_each(|(out, &a)| *out = function(a)),
    );
}

#[inline(always)]
fn pairs<A: Pod, B: Pod, R: Pod>(operands: &[&[u8]], out: &mut [u8], function: impl Fn(A, B) -> R) {
    let (first, second, out) = (cast_slice::<_, A>(operands[0]), cast_slice::<_, B>(operands[1]), cast_slice_mut(out));
    vectorized::<R>(
        #[inline(always)]
        || out.iter_mut().zip(first).zip(second).for_each(|((out, &a), &b)| *out = function(a, b)),
    );
}

/// By arithmetic, since a choice would be made a branch.
fn select<T: Real + From<bool> + BitXor<Output = T>>(operands: &[&[u8]], out: &mut [u8]) {
    let choices = cast_slice::<_, T>(operands[1]).iter().zip(cast_slice::<_, T>(operands[2])).zip(operands[0]);
    let slots = cast_slice_mut::<_, T>(out).iter_mut().zip(choices);
    Simd::detect().vectorize(
        #[inline(always)]
        || slots.for_each(|(out, ((&yes, &no), &condition))| *out = no ^ (yes ^ no).multiply((condition != 0).into())),
    );
}

macro_rules! unary {
    ($function:expr) => {
        (|operands, out| each(operands, out, $function)) as Loop
    };
}

macro_rules! binary {
    ($function:expr) => {
        (|operands, out| pairs(operands, out, $function)) as Loop
    };
}

/// The loop called `name`, for a last operand of the type `from` and a result of the type `to`.
pub fn find(name: &str, from: DType, to: DType) -> Result<Loop> {
    let found = match name {
        "astype" => conversion(from, to),
        "where" => with_type!([Bool u8, Int8 u8, UInt8 u8, Int16 u16, UInt16 u16, Float16 u16, BFloat16 u16, Int32 u32,
            UInt32 u32, Float32 u32, Int64 u64, UInt64 u64, Float64 u64], from, T => select::<T> as Loop),
        "log" if from == DType::Float32 => Some(unary!(logarithm::log)),
        "log1p" if from == DType::Float32 => Some(unary!(logarithm::log1p)),
        "exp" if from == DType::Float32 => Some(unary!(logarithm::exp)),
        "saturation" if from == DType::Float32 => Some(colour::saturation as Loop),
        "hue" if from == DType::Float32 => Some(colour::hue as Loop),
        _ => arithmetic(name, from).or_else(|| bitwise(name, from)).or_else(|| analysis(name, from)).or(random(name)),
    };
    found.ok_or_else(|| unsupported(name, from))
}

fn arithmetic(name: &str, dtype: DType) -> Option<Loop> {
    with_type!(reals, dtype, T => match name {
        "add" => binary!(<T as Real>::add),
        "subtract" => binary!(T::subtract),
        "multiply" => binary!(T::multiply),
        "floor_divide" => binary!(|a: T, b| a.divmod(b).0),
        "remainder" => binary!(|a: T, b| a.divmod(b).1),
        "power" => binary!(T::power),
        "minimum" => binary!(<T as Real>::minimum),
        "maximum" => binary!(<T as Real>::maximum),
        "negative" => unary!(T::negative),
        "absolute" => unary!(T::absolute),
        "equal" => binary!(|a: T, b: T| u8::from(a == b)),
        "not_equal" => binary!(|a: T, b: T| u8::from(a != b)),
        "less" => binary!(|a: T, b: T| u8::from(a < b)),
        "less_equal" => binary!(|a: T, b: T| u8::from(a <= b)),
        _ => return None,
    })
}

#[allow(clippy::useless_conversion, clippy::unnecessary_fallible_conversions, reason = "it serves eight types")]
fn bitwise(name: &str, dtype: DType) -> Option<Loop> {
    with_type!(integers, dtype, T => {
        // A count past the width, or below 0, shifts every bit out.
        fn within(count: T) -> Option<u32> {
            u32::try_from(count).ok().filter(|&count| count < T::BITS)
        }
        match name {
            "bitwise_and" => binary!(|a: T, b: T| a & b),
            "bitwise_or" => binary!(|a: T, b: T| a | b),
            "bitwise_xor" => binary!(|a: T, b: T| a ^ b),
            "left_shift" => binary!(|a: T, b: T| within(b).map_or(0, |count| a << count)),
            "right_shift" => binary!(|a: T, b: T| within(b).map_or(a >> (T::BITS - 1) >> 1, |count| a >> count)),
            _ => return None,
        }
    })
}

fn analysis(name: &str, dtype: DType) -> Option<Loop> {
    with_type!(floats, dtype, T => match name {
        "divide" => binary!(|a: T, b: T| a / b),
        "arctan2" => binary!(T::atan2),
        "sqrt" => unary!(T::sqrt),
        "floor" => unary!(T::floor),
        "ceil" => unary!(T::ceil),
        "trunc" => unary!(T::trunc),
        "rint" => unary!(T::round_ties_even),
        "exp" => unary!(T::exp),
        "expm1" => unary!(T::exp_m1),
        "log" => unary!(T::ln),
        "log1p" => unary!(T::ln_1p),
        "log2" => unary!(T::log2),
        "log10" => unary!(T::log10),
        "sin" => unary!(T::sin),
        "cos" => unary!(T::cos),
        "tan" => unary!(T::tan),
        "tanh" => unary!(T::tanh),
        _ => return None,
    })
}

/// These take 64 random bits first.
fn random(name: &str) -> Option<Loop> {
    Some(match name {
        "mix" => binary!(mix),
        "below" => binary!(below),
        "unit" => unary!(unit),
        "normal" => unary!(draws::normal),
        "log_gamma" => binary!(draws::log_gamma),
        _ => return None,
    })
}

/// numpy's `astype`, which wraps what does not fit. The halves go by way of float32.
#[allow(clippy::unnecessary_cast, reason = "it serves every pair of types")]
fn conversion(from: DType, to: DType) -> Option<Loop> {
    use DType::*;
    match (from, to) {
        (Float16, Float32) => Some(unary!(f16::to_f32)),
        (Float32, Float16) => Some(unary!(f16::from_f32)),
        (Float64, Float16) => Some(unary!(|value| f16::from_f32(rounded_to_odd(value)))),
        (BFloat16, Float32) => Some(unary!(bf16::to_f32)),
        (Float32, BFloat16) => Some(unary!(bf16::from_f32)),
        (_, Bool) => with_type!(reals, from, T => unary!(|value: T| u8::from(value != T::ZERO))),
        (Float32 | Float64, Int8 | Int16 | Int32 | UInt8 | UInt16) => with_type!(floats, from, F => {
            with_type!([Int8 i8, Int16 i16, Int32 i32, UInt8 u8, UInt16 u16], to, T => unary!(|value: F| {
                // SAFETY: the value is in range. `as` would give the same, but does not vectorise.
                (if value.abs() < 2_147_483_648.0 { unsafe { value.to_int_unchecked() } } else { i32::MIN }) as T
            }))
        })?,
        // numpy leaves what is out of range to the processor. These are x86's results, on every machine.
        (Float32 | Float64, Int64 | UInt32 | UInt64) => with_type!(floats, from, F => {
            with_type!([Int64 i64, UInt32 u32, UInt64 u64], to, T => unary!(|value: F| match value.abs() < i64::MAX as F {
                true => value as i64 as T,
                false if T::MIN == 0 && value > 0.0 && value < u64::MAX as F => value as u64 as T,
                false => i64::MIN as T,
            }))
        })?,
        _ => with_type!(reals, from, F => with_type!(reals, to, T => unary!(|value: F| value as T)))?,
    }
}

/// A float32 that rounds to the same half as `value` itself does.
fn rounded_to_odd(value: f64) -> f32 {
    let near = value as f32;
    match f64::from(near) == value || !near.is_finite() {
        true => near,
        false => f32::from_bits((near.to_bits() - u32::from(f64::from(near).abs() > value.abs())) | 1),
    }
}
