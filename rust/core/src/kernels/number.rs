//! numpy's arithmetic on single numbers: integers wrap, a division of integers by zero is 0, and NaN spreads.

use bytemuck::Pod;

pub trait Real: Pod + PartialOrd {
    const ZERO: Self;
    const ONE: Self;

    fn add(self, other: Self) -> Self;
    fn subtract(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;
    /// The quotient, rounded down, and the remainder, which has the sign of `other`.
    fn divmod(self, other: Self) -> (Self, Self);
    fn power(self, other: Self) -> Self;
    fn negative(self) -> Self;
    fn absolute(self) -> Self;

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    #[inline(always)]
    fn minimum(self, other: Self) -> Self {
        if self < other || self.is_nan() { self } else { other }
    }

    #[inline(always)]
    fn maximum(self, other: Self) -> Self {
        if self > other || self.is_nan() { self } else { other }
    }

    /// The order of a sort, in which NaN comes last.
    #[inline(always)]
    fn comes_before(self, other: Self) -> bool {
        self < other || (other.is_nan() && !self.is_nan())
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Real for $type {
            const ZERO: Self = 0;
            const ONE: Self = 1;

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn subtract(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn multiply(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn divmod(self, other: Self) -> (Self, Self) {
                if other == 0 {
                    return (0, 0);
                }
                let (quotient, rest) = (self.wrapping_div(other), self.wrapping_rem(other));
                let was_rounded_up = rest != 0 && (rest < Self::ZERO) != (other < Self::ZERO);
                if was_rounded_up { (quotient - 1, rest + other) } else { (quotient, rest) }
            }

            fn power(self, other: Self) -> Self {
                let bits = (0..<$type>::BITS - other.leading_zeros()).rev().map(|bit| other >> bit & 1);
                bits.fold(1, |power: Self, bit| power.wrapping_mul(power).wrapping_mul(if bit == 1 { self } else { 1 }))
            }

            #[inline(always)]
            fn negative(self) -> Self {
                self.wrapping_neg()
            }

            #[inline(always)]
            fn absolute(self) -> Self {
                if self < Self::ZERO { self.wrapping_neg() } else { self }
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Real for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn subtract(self, other: Self) -> Self {
                self - other
            }

            #[inline(always)]
            fn multiply(self, other: Self) -> Self {
                self * other
            }

            fn divmod(self, other: Self) -> (Self, Self) {
                let rest = self % other;
                if other == 0.0 {
                    return (self / other, rest);
                }
                // The difference is a multiple of `other`, so only rounding keeps this from being whole.
                let quotient = ((self - rest) / other - 0.5).ceil();
                match rest != 0.0 && (rest < 0.0) != (other < 0.0) {
                    true => (quotient - 1.0, rest + other),
                    false if quotient == 0.0 => (quotient.copysign(self / other), rest.copysign(other)),
                    false => (quotient, rest.copysign(other)),
                }
            }

            #[inline(always)]
            fn power(self, other: Self) -> Self {
                self.powf(other)
            }

            #[inline(always)]
            fn negative(self) -> Self {
                -self
            }

            #[inline(always)]
            fn absolute(self) -> Self {
                self.abs()
            }
        }
    )*};
}
floats!(f32, f64);

/// Gives `Some($body)` with `$name` as the Rust type of `$dtype`, or `None` if that is not in the list.
macro_rules! with_type {
    (reals, $($rest:tt)*) => {
        with_type!([Bool u8, Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64,
            Float32 f32, Float64 f64], $($rest)*)
    };
    (integers, $($rest:tt)*) => {
        with_type!([Bool u8, Int8 i8, Int16 i16, Int32 i32, Int64 i64, UInt8 u8, UInt16 u16, UInt32 u32, UInt64 u64],
            $($rest)*)
    };
    (floats, $($rest:tt)*) => { with_type!([Float32 f32, Float64 f64], $($rest)*) };
    // Kernels that are seldom hot take only these, which hold every other type's values.
    (wide, $($rest:tt)*) => { with_type!([Int32 i32, Int64 i64, UInt64 u64, Float32 f32, Float64 f64], $($rest)*) };
    ([$($variant:ident $type:ty),*], $dtype:expr, $name:ident => $body:expr) => {
        match $dtype {
            $($crate::dtype::DType::$variant => {
                type $name = $type;
                Some($body)
            })*
            _ => None,
        }
    };
}
pub(super) use with_type;

pub fn unsupported(kernel: &str, dtype: crate::dtype::DType) -> crate::Error {
    crate::Error::invalid(format!("{kernel} does not take {dtype}"))
}
