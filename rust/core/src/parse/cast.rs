//! Changes the type of a batch's arrays, once they are filled.

use bytemuck::Pod;
use half::{bf16, f16};

use super::tile::{Fault, Outcome};
use crate::Error;
use crate::array::{Array, Value};
use crate::dtype::DType;

/// Holds any element exactly. Once inlined, only one arm of each match on it remains.
#[derive(Clone, Copy)]
enum Wide {
    Integer(i128),
    Float(f64),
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
                    Wide::Float(value) => ($round(value as $through), value.is_finite()),
                };
                (rounded.is_finite() == was_finite).then_some(rounded)
            }
        }
    )*};
}
floats! {
    f16: f32, f16::from_f32;
    bf16: f32, bf16::from_f32;
    f32: f32, std::convert::identity;
    f64: f64, std::convert::identity;
}

/// Evaluates `$body` with `$name` as the Rust type of a real `$dtype`.
macro_rules! with_type {
    ($dtype:expr, $name:ident => $body:expr) => {
        with_type!($dtype, $name => $body; Int8 i8, Int16 i16, Int32 i32, Int64 i64, Bool u8, UInt8 u8, UInt16 u16,
            UInt32 u32, UInt64 u64, Float16 f16, BFloat16 bf16, Float32 f32, Float64 f64)
    };
    ($dtype:expr, $name:ident => $body:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $(DType::$variant => {
                type $name = $type;
                $body
            })*
            other => return Err(Error::invalid(format!("cannot cast to or from {other}")).into()),
        }
    };
}

/// Changes the type of the values. One that does not fit is an error.
pub fn convert(value: &mut Value, to: DType) -> Outcome<()> {
    let from = value.values_mut();
    if from.dtype == to {
        return Ok(());
    }
    let mut array = Array::new(to, from.shape.clone(), usize::MAX)?;
    let misfit = with_type!(from.dtype, From => match to {
        DType::Bool => convert_all(from.values::<From>(), &mut array.data, |value| Some(is_nonzero(value).into())),
        _ => with_type!(to, To => convert_all(from.values::<From>(), array.values_mut(), To::narrow)),
    });
    let Some((index, found)) = misfit else {
        *from = array;
        return Ok(());
    };
    let found = match found {
        Wide::Integer(value) => value.to_string(),
        Wide::Float(value) => value.to_string(),
    };
    Err(Fault::at(
        row_of(value, index),
        Error::invalid(format!("the value {found} does not fit {to}: casting would overflow")),
    ))
}

#[inline(always)]
fn is_nonzero(value: Wide) -> bool {
    match value {
        Wide::Integer(value) => value != 0,
        Wide::Float(value) => value != 0.0,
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

/// The batch row that holds the `index`th element.
fn row_of(value: &Value, index: usize) -> usize {
    let item = |values: &Array| index / values.shape[1..].iter().product::<usize>();
    match value {
        Value::Dense(values) => item(values),
        Value::Sparse { indices, shape, .. } => indices.values::<i64>()[index * shape.len()] as usize,
        Value::Ragged { values, splits } => splits.iter().rev().fold(item(values), |item, splits| match splits.dtype {
            DType::Int32 => splits.values::<i32>().partition_point(|&at| at as usize <= item) - 1,
            _ => splits.values::<i64>().partition_point(|&at| at as usize <= item) - 1,
        }),
    }
}
