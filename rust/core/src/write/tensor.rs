//! Encodes a `TensorProto` as `tf.io.serialize_tensor` does.

use super::example::check_size;
use super::wire::{put_field, put_message, put_varint};
use crate::Result;
use crate::dtype::DType;

/// The tag of field 1 as a varint: a tensor's dtype, and a dimension's size.
const FIRST_NUMBER: u8 = 1 << 3;

/// `parts` are the strings of a string tensor, or else one part with all elements, little-endian and in C order.
pub fn encode(dtype: DType, shape: &[u64], parts: &[&[u8]]) -> Result<Vec<u8>> {
    let mut out = vec![FIRST_NUMBER, dtype as u8];
    put_message(&mut out, 2, 0, |out| {
        for &size in shape {
            put_message(out, 2, 0, |out| {
                if size > 0 {
                    out.push(FIRST_NUMBER);
                    put_varint(out, size);
                }
            });
        }
    });
    for part in parts {
        match dtype {
            DType::String => put_field(&mut out, 8, part),
            _ if part.is_empty() => {}
            _ => put_field(&mut out, 4, part),
        }
    }
    check_size(out.len())?;
    Ok(out)
}
