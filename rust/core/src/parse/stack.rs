//! Lays several of a batch's arrays side by side.

use crate::array::{Array, Value};
use crate::dtype::DType;
use crate::{Error, Result};

/// Takes the `members` out of `values` and appends one array that has their rows, flattened, side by side.
pub fn side_by_side(values: &mut Vec<Value>, members: &[usize], limit: usize) -> Result<()> {
    let dense = |&member: &usize| match values.get(member) {
        Some(Value::Dense(array)) if array.dtype != DType::String => Ok(array),
        _ => Err(Error::invalid("only dense arrays of numbers can be stacked")),
    };
    let arrays = members.iter().map(dense).collect::<Result<Vec<_>>>()?;
    let first = arrays.first().filter(|first| arrays.iter().all(|array| array.dtype == first.dtype));
    let (dtype, rows) =
        first.map(|first| (first.dtype, first.shape[0])).ok_or_else(|| Error::invalid("cannot stack mixed types"))?;
    let width = |array: &Array| array.shape[1..].iter().product::<usize>();
    let mut stacked = Array::new(dtype, vec![rows, arrays.iter().copied().map(width).sum()], limit)?;
    let (stride, mut start) = (stacked.shape[1] * dtype.size(), 0);
    for array in arrays.into_iter().filter(|array| !array.data.is_empty()) {
        let (size, out) = (width(array) * dtype.size(), &mut stacked.data[start..]);
        // A constant size turns each copy into one move.
        match size {
            4 => scatter(&array.data, 4, out, stride),
            8 => scatter(&array.data, 8, out, stride),
            _ => scatter(&array.data, size, out, stride),
        }
        start += size;
    }
    let mut kept = (0..).map(|index| !members.contains(&index));
    values.retain(|_| kept.next().unwrap_or(true));
    values.push(Value::Dense(stacked));
    Ok(())
}

#[inline(always)]
fn scatter(from: &[u8], size: usize, to: &mut [u8], stride: usize) {
    from.chunks_exact(size).zip(to.chunks_mut(stride)).for_each(|(from, to)| to[..size].copy_from_slice(from));
}
