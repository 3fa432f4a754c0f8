//! Changes the type of an array. The values are TensorFlow's, but one that does not fit is an error.

use bytemuck::Pod;
use half::{bf16, f16};

use super::fault::{Fault, Outcome};
use super::number::with_type;
use crate::Error;
use crate::array::{Array, Value, View};
use crate::dtype::DType;

/// Holds any element exactly. Once inlined, only one arm of each match on it remains.
#[derive(Clone, Copy)]
enum Wide {
    Integer(i128),
    Float(f64),
    Complex(f64, f64),
}

trait Number: Pod {
    fn widen(self) -> Wide;
    /// `None` if the value is out of range. A float loses its fraction on the way to an integer.
    fn narrow(value: Wide) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn widen(self) -> Wide {
                Wide::Integer(self.into())
            }

            #[inline(always)]
            fn narrow(value: Wide) -> Option<Self> {
                match value {
                    Wide::Integer(value) => value.try_into().ok(),
                    Wide::Float(value) => {
                        let above = value > <$type>::MIN as f64 - 1.0 || value == <$type>::MIN as f64;
                        (above && value < <$type>::MAX as f64 + 1.0).then_some(value as $type)
                    }
                    Wide::Complex(real, imaginary) => {
                        Self::narrow(Wide::Float(real)).filter(|&whole| whole as f64 == real && imaginary == 0.0)
                    }
                }
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! floats {
    ($($type:ty: $through:ty, $round:expr;)*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn widen(self) -> Wide {
                Wide::Float(self.into())
            }

            #[inline(always)]
            fn narrow(value: Wide) -> Option<Self> {
                let (rounded, was_finite): (Self, _) = match value {
                    Wide::Integer(value) => ($round(i64::try_from(value).map_or(value as u64 as $through, |v| v as $through)), true),
                    Wide::Float(value) | Wide::Complex(value, _) => ($round(value as $through), value.is_finite()),
                };
                (rounded.is_finite() == was_finite).then_some(rounded)
            }
        }
    )*};
}
// As in TensorFlow, the halves are rounded by way of float32. numpy rounds a double once, and may differ in the last bit.
floats! {
    f16: f32, f16::from_f32;
    bf16: f32, bf16::from_f32;
    f32: f32, std::convert::identity;
    f64: f64, std::convert::identity;
}

/// The real part and the imaginary part.
impl<T: Number + Into<f64>> Number for [T; 2] {
    #[inline(always)]
    fn widen(self) -> Wide {
        Wide::Complex(self[0].into(), self[1].into())
    }

    #[inline(always)]
    fn narrow(value: Wide) -> Option<Self> {
        let imaginary = if let Wide::Complex(_, imaginary) = value { imaginary } else { 0.0 };
        Some([T::narrow(value)?, T::narrow(Wide::Float(imaginary))?])
    }
}

macro_rules! with_number {
    ($dtype:expr, $name:ident => $body:expr) => {
        with_type!([Int8 i8, Int16 i16, Int32 i32, Int64 i64, Bool u8, UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64,
            Float16 f16, BFloat16 bf16, Float32 f32, Float64 f64, Complex64 [f32; 2], Complex128 [f64; 2]],
            $dtype, $name => $body)
        .ok_or_else(|| Error::invalid(format!("cannot cast to or from {}", $dtype)))?
    };
}

/// A fault's row is a place on the first axis.
pub fn array(from: View<'_>, to: DType) -> Outcome<Array> {
    let mut array = Array::new(to, from.shape.to_vec(), usize::MAX)?;
    let misfit = with_number!(from.dtype, From => match to {
        DType::Bool => convert_all(from.values::<From>(), &mut array.data, |value| Some(is_nonzero(value).into())),
        _ => with_number!(to, To => convert_all(from.values::<From>(), array.values_mut(), To::narrow)),
    });
    let Some((index, found)) = misfit else { return Ok(array) };
    let found = match found {
        Wide::Integer(value) => value.to_string(),
        Wide::Float(value) => value.to_string(),
        Wide::Complex(real, imaginary) => format!("({real}{imaginary:+}j)"),
    };
    let row = index / from.shape.iter().skip(1).product::<usize>();
    Err(Fault::at(row, Error::invalid(format!("the value {found} does not fit {to}: casting would overflow"))))
}

/// Casts the values of a dense, ragged or sparse batch.
pub fn batch(value: &mut Value, to: DType) -> Outcome<()> {
    let from = value.values_mut();
    if from.dtype != to {
        match array(from.view(), to) {
            Ok(cast) => *from = cast,
            Err(fault) => return Err(Fault { row: fault.row.map(|item| row_of(value, item)), ..fault }),
        }
    }
    Ok(())
}

#[inline(always)]
fn is_nonzero(value: Wide) -> bool {
    match value {
        Wide::Integer(value) => value != 0,
        Wide::Float(value) => value != 0.0,
        Wide::Complex(real, imaginary) => real != 0.0 || imaginary != 0.0,
    }
}

/// The first value that does not fit, if any. The main loop has no exit, so that it vectorises.
fn convert_all<F: Number, T: Pod>(
    from: &[F],
    to: &mut [T],
    narrow: impl Fn(Wide) -> Option<T>,
) -> Option<(usize, Wide)> {
    let mut all_fit = true;
    for (from, to) in from.iter().zip(to) {
        let value = narrow(from.widen());
        all_fit &= value.is_some();
        *to = value.unwrap_or(T::zeroed());
    }
    if all_fit {
        None
    } else {
        from.iter().map(|value| value.widen()).enumerate().find(|&(_, value)| narrow(value).is_none())
    }
}

/// The batch row that holds the `item`th of the values.
fn row_of(value: &Value, item: usize) -> usize {
    match value {
        Value::Dense(_) => item,
        Value::Sparse { indices, shape, .. } => indices.values::<i64>()[item * shape.len()] as usize,
        Value::Ragged { splits, .. } => splits.iter().rev().fold(item, |item, splits| match splits.dtype {
            DType::Int32 => splits.values::<i32>().partition_point(|&at| at as usize <= item) - 1,
            _ => splits.values::<i64>().partition_point(|&at| at as usize <= item) - 1,
        }),
    }
}
