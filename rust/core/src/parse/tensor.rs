//! `TensorProto`, as `tf.io.serialize_tensor` and `tf.make_tensor_proto` write it.

use bumpalo::Bump;

use crate::array::{Array, intern};
use crate::dtype::DType;
use crate::example::wire::{self, Field, Fields};
use crate::padded::Padded;
use crate::{Error, Result};

/// A batch adds one axis, and numpy 1 allows 32.
pub const MAX_RANK: usize = 31;

/// The array that one message holds, if it takes no more than `limit` bytes.
pub fn array_of(message: &[u8], dtype: DType, limit: usize) -> Result<Array> {
    let arena = Bump::new();
    let tensor = Tensor::read(Padded::join(&arena, &[message]), dtype, wire::DEFAULT_MAX_NESTING)?;
    let mut array = Array::new(dtype, tensor.shape.clone(), limit)?;
    tensor.write(&mut array.data, &mut array.text).map(|()| array)
}

pub struct Tensor<'a> {
    pub shape: Vec<usize>,
    dtype: DType,
    content: Padded<'a>,
    message: Padded<'a>,
    max_nesting: usize,
}

impl<'a> Tensor<'a> {
    pub fn read(message: Padded<'a>, dtype: DType, max_nesting: usize) -> Result<Self> {
        let mut tensor = Self { shape: Vec::new(), dtype, content: Padded::EMPTY, message, max_nesting };
        let (mut fields, mut code) = (Fields::new(message, max_nesting), 0);
        while let Some(field) =
            fields.next_field().map_err(|_| Error::invalid("the bytes are not a serialized tensor"))?
        {
            match field {
                (1, Field::Varint(value)) => code = value,
                (2, Field::Bytes(shape)) => tensor.read_shape(shape)?,
                (4, Field::Bytes(content)) => tensor.content = content,
                _ => {}
            }
        }
        if code != dtype as u64 {
            let found = DType::ALL.into_iter().find(|&known| known as u64 == code);
            let found = found.map_or_else(|| format!("type code {code}"), |found| found.to_string());
            return Err(Error::invalid(format!("expected a tensor of {dtype}, found {found}")));
        }
        match (tensor.bytes(), tensor.content.len()) {
            (_, 1..) if dtype == DType::String => Err(Error::invalid("strings in tensor_content are not supported")),
            (expected, found @ 1..) if found != expected => Err(Error::invalid(format!(
                "expected {expected} bytes for a tensor of {dtype} with shape {:?}, found {found}",
                tensor.shape
            ))),
            _ => Ok(tensor),
        }
    }

    fn read_shape(&mut self, shape: Padded<'_>) -> Result<()> {
        let mut axes = Fields::new(shape, self.max_nesting);
        while let Some(field) = axes.next_field()? {
            let (2, Field::Bytes(axis)) = field else { continue };
            let (mut fields, mut size) = (Fields::new(axis, self.max_nesting), 0);
            while let Some(field) = fields.next_field()? {
                if let (1, Field::Varint(value)) = field {
                    size = value as i64;
                }
            }
            if size < 0 || self.shape.len() == MAX_RANK {
                return Err(Error::invalid(format!(
                    "a tensor's shape has a negative size or more than {MAX_RANK} axes"
                )));
            }
            self.shape.push(size as usize);
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.shape.iter().fold(self.dtype.size(), |bytes, &size| bytes.saturating_mul(size))
    }

    /// Writes the elements to the start of `out`. Strings go to `text`.
    pub fn write(&self, out: &mut [u8], text: &mut Vec<u8>) -> Result<()> {
        let (out, size) = (&mut out[..self.bytes()], self.dtype.size());
        if !self.content.is_empty() {
            copy_numbers(self.content.bytes(), self.dtype, out);
            return Ok(());
        }
        // As in TensorFlow, a short list repeats its last value, an empty one gives zeros and a long one is cut.
        let listed = self.listed(text)?;
        let listed = &listed[..(listed.len() / size * size).min(out.len())];
        let (front, rest) = out.split_at_mut(listed.len());
        front.copy_from_slice(listed);
        match listed.rchunks(size).next() {
            Some(last) => rest.chunks_exact_mut(size).for_each(|element| element.copy_from_slice(last)),
            None => rest.fill(0),
        }
        Ok(())
    }

    /// The elements in the typed list that belongs to the dtype.
    fn listed(&self, text: &mut Vec<u8>) -> Result<Vec<u8>> {
        use DType::*;
        let (wanted, varints) = match self.dtype {
            Float32 => (5, false),
            Float64 => (6, false),
            Int32 | Int16 | Int8 | UInt8 | UInt16 => (7, true),
            String => (8, false),
            Complex64 => (9, false),
            Int64 => (10, true),
            Bool => (11, true),
            Complex128 => (12, false),
            Float16 | BFloat16 => (13, true),
            UInt32 => (16, true),
            UInt64 => (17, true),
        };
        let integer = |value: u64| {
            let value = if self.dtype == Bool { u64::from(value != 0) } else { value };
            value.to_le_bytes().into_iter().take(self.dtype.size())
        };
        let (mut fields, mut out) = (Fields::new(self.message, self.max_nesting), Vec::new());
        while let Some((number, field)) = fields.next_field()? {
            match (field, self.dtype) {
                _ if number != wanted => {}
                (Field::Bytes(string), String) => {
                    out.extend_from_slice(bytemuck::bytes_of(&intern(text, string.bytes())))
                }
                (Field::Bytes(mut run), _) if varints => {
                    while !run.is_empty() {
                        let value;
                        (value, run) = wire::varint(run)?;
                        out.extend(integer(value));
                    }
                }
                (Field::Bytes(run), _) => out.extend_from_slice(run.bytes()),
                (Field::Varint(value), _) if varints => out.extend(integer(value)),
                (Field::Fixed32(bits), Float32 | Complex64) => out.extend(bits.to_le_bytes()),
                (Field::Fixed64(bits), Float64 | Complex128) => out.extend(bits.to_le_bytes()),
                _ => {}
            }
        }
        Ok(out)
    }
}

/// The end of an error about bytes that were taken for something else, if they are a serialized tensor.
#[cold]
pub fn hint(bytes: Padded<'_>) -> Option<String> {
    let &[0x08, code, 0x12, ..] = bytes.bytes() else { return None };
    let dtype = DType::ALL.into_iter().find(|&known| known as u8 == code)?;
    let shape = Tensor::read(bytes, dtype, wire::DEFAULT_MAX_NESTING).ok()?.shape;
    Some(format!("; they are a serialized tensor of {dtype} with shape {shape:?}, which TensorFeature reads"))
}

/// Copies little-endian numbers to the start of `out`. numpy needs each boolean to be 0 or 1.
pub fn copy_numbers(bytes: &[u8], dtype: DType, out: &mut [u8]) {
    if dtype == DType::Bool {
        out.iter_mut().zip(bytes).for_each(|(out, &byte)| *out = u8::from(byte != 0));
    } else {
        out[..bytes.len()].copy_from_slice(bytes);
    }
}
