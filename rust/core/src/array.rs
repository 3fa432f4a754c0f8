//! The arrays that parsing produces and kernels work on.

use bytemuck::Pod;
use serde::Deserialize;

use crate::buffer::Buffer;
use crate::dtype::DType;
use crate::{Error, Result};

/// Where a string lies in [`Array::text`]: its start and its end. All zeros is the empty string.
pub type Span = [u64; 2];

/// A C-contiguous array.
pub struct Array {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub data: Buffer,
    /// The bytes that the elements of a string array point to.
    pub text: Vec<u8>,
}

impl Array {
    /// An array of at most `limit` bytes, whose contents are still to be written.
    pub fn new(dtype: DType, shape: Vec<usize>, limit: usize) -> Result<Self> {
        let data = Buffer::new(Self::check_size(dtype, &shape, limit)?)?;
        Ok(Self { dtype, shape, data, text: Vec::new() })
    }

    /// The bytes of such an array, if they are at most `limit`.
    pub fn check_size(dtype: DType, shape: &[usize], limit: usize) -> Result<usize> {
        Self::bytes_for(dtype.size(), shape).filter(|&bytes| bytes <= limit).ok_or_else(|| {
            Error::exhausted(format!("an array of {dtype} with shape {shape:?} is larger than max_batch_bytes={limit}"))
        })
    }

    /// The size of the data of such an array, if numpy can describe it.
    pub fn bytes_for(element_size: usize, shape: &[usize]) -> Option<usize> {
        // numpy refuses a shape whose other sizes overflow, even where one of them is zero.
        let reach =
            shape.iter().try_fold(element_size as isize, |n, &size| n.checked_mul(size.max(1).try_into().ok()?))?;
        Some(if shape.contains(&0) { 0 } else { reach as usize })
    }

    pub fn from_int64(shape: Vec<usize>, values: impl IntoIterator<Item = i64>) -> Result<Self> {
        let mut array = Self::new(DType::Int64, shape, usize::MAX)?;
        array.values_mut().iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
        Ok(array)
    }

    pub fn view(&self) -> View<'_> {
        View { dtype: self.dtype, shape: &self.shape, data: &self.data }
    }

    pub fn values<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.data)
    }

    pub fn values_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.data)
    }

    pub fn strings(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.values::<Span>().iter().map(|&[start, end]| &self.text[start as usize..end as usize])
    }
}

/// A C-contiguous, aligned array of numbers in memory that someone else owns.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    pub data: &'a [u8],
}

impl<'a> View<'a> {
    pub fn values<T: Pod>(self) -> &'a [T] {
        bytemuck::cast_slice(self.data)
    }
}

/// Adds a string to an array's text, and gives the element that points to it.
pub fn intern(text: &mut Vec<u8>, string: &[u8]) -> Span {
    text.extend_from_slice(string);
    [(text.len() - string.len()) as u64, text.len() as u64]
}

/// Values of an array's own type.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Literal {
    /// Little-endian.
    Numbers(Vec<u8>),
    Strings(Vec<Vec<u8>>),
}

impl Literal {
    pub fn write(&self, out: &mut [u8], text: &mut Vec<u8>) {
        match self {
            Self::Numbers(bytes) => out[..bytes.len()].copy_from_slice(bytes),
            Self::Strings(strings) => {
                for (span, string) in bytemuck::cast_slice_mut(out).iter_mut().zip(strings) {
                    *span = intern(text, string);
                }
            }
        }
    }
}

/// What one feature of a batch parses to.
pub enum Value {
    Dense(Array),
    /// `splits` has one array of row splits for each ragged axis, the outermost first.
    Ragged {
        values: Array,
        splits: Vec<Array>,
    },
    Sparse {
        indices: Array,
        values: Array,
        shape: Vec<usize>,
    },
}

impl Value {
    pub fn values_mut(&mut self) -> &mut Array {
        let (Self::Dense(values) | Self::Ragged { values, .. } | Self::Sparse { values, .. }) = self;
        values
    }

    /// The values, and then the row splits, or the indices and the shape.
    pub fn into_parts(self) -> Result<Vec<Array>> {
        Ok(match self {
            Self::Dense(values) => vec![values],
            Self::Ragged { values, splits } => std::iter::once(values).chain(splits).collect(),
            Self::Sparse { indices, values, shape } => {
                vec![values, indices, Array::from_int64(vec![shape.len()], shape.iter().map(|&size| size as i64))?]
            }
        })
    }

    /// The only row of a batch of one.
    pub fn without_batch_axis(mut self) -> Result<Self> {
        match &mut self {
            Self::Dense(values) => drop(values.shape.remove(0)),
            Self::Ragged { splits, .. } => drop(splits.remove(0)),
            Self::Sparse { indices, shape, .. } => {
                let rest = indices.values::<i64>().chunks_exact(shape.len()).flat_map(|index| &index[1..]);
                *indices = Array::from_int64(vec![indices.shape[0], shape.len() - 1], rest.copied())?;
                shape.remove(0);
            }
        }
        Ok(match self {
            Self::Ragged { values, splits } if splits.is_empty() => Self::Dense(values),
            other => other,
        })
    }
}
