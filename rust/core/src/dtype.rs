//! The element types of arrays.

use serde::Deserialize;

/// Each is numbered as in a `TensorProto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DType {
    Float32 = 1,
    Float64 = 2,
    Int32 = 3,
    UInt8 = 4,
    Int16 = 5,
    Int8 = 6,
    String = 7,
    Complex64 = 8,
    Int64 = 9,
    Bool = 10,
    BFloat16 = 14,
    UInt16 = 17,
    Complex128 = 18,
    Float16 = 19,
    UInt32 = 22,
    UInt64 = 23,
}

impl DType {
    pub const ALL: [Self; 16] = {
        use DType::*;
        [
            Float32, Float64, Int32, UInt8, Int16, Int8, String, Complex64, Int64, Bool, BFloat16, UInt16, Complex128,
            Float16, UInt32, UInt64,
        ]
    };

    /// Bytes an element. A string is held as a [`crate::array::Span`].
    pub const fn size(self) -> usize {
        use DType::*;
        match self {
            Bool | Int8 | UInt8 => 1,
            Int16 | UInt16 | Float16 | BFloat16 => 2,
            Int32 | UInt32 | Float32 => 4,
            Int64 | UInt64 | Float64 | Complex64 => 8,
            Complex128 | String => 16,
        }
    }
}

/// The name that numpy and TensorFlow use.
impl std::fmt::Display for DType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
