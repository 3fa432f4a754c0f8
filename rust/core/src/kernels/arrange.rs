//! Kernels that choose and move the elements of tensors. Axes count the rows' axis as 0.

use super::fused::common_shape;
use crate::array::Array;
use crate::dtype::DType;
use crate::tensor::{Budget, Sizes, Tensor};
use crate::{Error, ErrorKind, Result};

pub fn size_from(size: i64) -> Result<usize> {
    size.try_into().map_err(|_| Error::invalid(format!("a size must not be negative, found {size}")))
}

/// One of the `sizes` may be -1, for whatever is left.
pub fn reshape(tensor: Tensor, sizes: &[i64], budget: &Budget) -> Result<Tensor> {
    let own = tensor.shape[1..].iter().product::<usize>();
    let given = sizes.iter().filter(|&&size| size >= 0).fold(1usize, |all, &size| all.saturating_mul(size as usize));
    let fits = match sizes.iter().filter(|&&size| size < 0).count() {
        0 => given == own,
        free => free == 1 && given > 0 && own.is_multiple_of(given),
    };
    if !fits {
        return Err(Error::invalid(format!("cannot reshape an array of size {own} into the shape {sizes:?}")));
    }
    let rest = sizes.iter().map(|&size| size.try_into().unwrap_or_else(|_| own / given));
    let shape: Sizes = std::iter::once(tensor.rows()).chain(rest).collect();
    budget.admit(tensor.dtype(), &shape)?;
    tensor.reshaped(&shape, budget)
}

/// The first place and the number of places that Python's slice takes of `len`.
pub fn slice_of(len: usize, start: Option<i64>, stop: Option<i64>, step: i64) -> Result<(usize, usize)> {
    let len = len as i64;
    let (low, high) = match step {
        0 => return Err(Error::invalid("a slice's step cannot be zero")),
        1.. => (0, len),
        _ => (-1, len - 1),
    };
    let place = |bound: i64| if bound < 0 { bound + len } else { bound }.clamp(low, high);
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let (start, stop) = (start.map_or(first, place), stop.map_or(last, place));
    let reach = ((stop - start) * step.signum()).max(0) as u64;
    Ok((start.max(0) as usize, reach.div_ceil(step.unsigned_abs()) as usize))
}

/// Joins along `axis`. On any axis but the first, a part with one row serves every row.
pub fn concatenate(parts: &[Tensor], axis: usize, budget: &Budget) -> Result<Array> {
    let mut shape = parts[0].shape.clone();
    shape[0] = parts.iter().map(Tensor::rows).max().unwrap_or(0);
    shape[axis] = parts.iter().fold(0, |sum, part| part.shape[axis].saturating_add(sum));
    let differs = |part: &&Tensor| (1..shape.len()).any(|other| other != axis && part.shape[other] != shape[other]);
    if let Some(odd) = parts.iter().find(differs) {
        return Err(Error::invalid(format!(
            "cannot join the shapes {:?} and {:?}",
            &parts[0].shape[1..],
            &odd.shape[1..]
        )));
    }
    let mut joined = budget.array(parts[0].dtype(), &shape)?;
    let (step, mut start) = (shape[axis + 1..].iter().product::<usize>() * joined.dtype.size(), 0);
    for part in parts.iter().filter(|part| part.size() > 0) {
        let part = part.some_rows(0, if axis == 0 { part.rows() } else { shape[0] });
        part.write_with_text(&mut joined.data[start..], &shape, &mut joined.text, budget)?;
        start += part.shape[axis] * step;
    }
    Ok(joined)
}

/// A negative index counts from the end.
#[inline]
fn place(index: i64, len: usize) -> Result<usize> {
    let place = if index < 0 { len.wrapping_add_signed(index as isize) } else { index as usize };
    let outside = || Error::new(ErrorKind::InvalidIndex, format!("index {index} is out of bounds for a size of {len}"));
    if place < len { Ok(place) } else { Err(outside()) }
}

/// numpy's `take`, with indices of its own for each row. On axis 0 it takes rows, and `indices` has one.
pub fn take(from: Tensor, indices: &Tensor, axis: usize, budget: &Budget) -> Result<Tensor> {
    let mut shape: Sizes = [&from.shape[..axis], &indices.shape[1..], &from.shape[axis + 1..]].concat().into();
    let len = from.shape[axis];
    if indices.size() == 1 {
        return from.narrowed(axis, place(indices.integer(), len)?, 1, 1).reshaped(&shape, budget);
    }
    shape[0] = if axis == 0 { shape[0] } else { shape[0].max(indices.rows()) };
    let (mut result, places) = (budget.array(from.dtype(), &shape)?, indices.elements(budget)?);
    let (places, count) = (places.values::<i64>(), indices.size() / indices.rows());
    places.iter().try_for_each(|&index| place(index, len).map(drop))?;
    if !result.data.is_empty() {
        let size = from.shape[axis + 1..].iter().product::<usize>() * from.dtype().size();
        let (source, lines_in_row) = (from.elements(budget)?, from.shape[..axis].iter().skip(1).product::<usize>());
        let lines = result.data.chunks_exact_mut(count * size).zip(source.chunks_exact(len * size).cycle());
        for (number, (out, line)) in lines.enumerate() {
            let places = &places[number / lines_in_row % indices.rows() * count..][..count];
            match size {
                1 => gather(line, places, out, 1),
                3 => gather(line, places, out, 3),
                4 => gather(line, places, out, 4),
                8 => gather(line, places, out, 8),
                16 => gather(line, places, out, 16),
                _ => gather(line, places, out, size),
            }
        }
    }
    if result.dtype == DType::String && axis == 0 {
        result.text = from.text().to_vec(); // Most rows are kept, as a rule, and one copy is faster than many.
    } else if result.dtype == DType::String {
        budget.move_strings(&mut result.data, from.text(), &mut result.text)?;
    }
    Ok(result.into())
}

#[inline(always)]
fn gather(line: &[u8], places: &[i64], out: &mut [u8], size: usize) {
    for (slot, &index) in out.chunks_exact_mut(size).zip(places) {
        let start = if index < 0 { line.len() - index.unsigned_abs() as usize * size } else { index as usize * size };
        slot.copy_from_slice(&line[start..][..size]);
    }
}

/// A copy of flat rows of numbers, with `values` at `indices`. Of a repeated index, the last counts.
pub fn put(into: &Tensor, indices: &Tensor, values: &Tensor, budget: &Budget) -> Result<Tensor> {
    update(into, indices, values, budget, <[u8]>::copy_from_slice)
}

/// As [`put`], where `write` changes the bytes of an element, given those of a value.
pub(super) fn update(
    into: &Tensor,
    indices: &Tensor,
    values: &Tensor,
    budget: &Budget,
    write: impl Fn(&mut [u8], &[u8]),
) -> Result<Tensor> {
    let changes = common_shape([&indices.shape[..], &values.shape, &[into.rows(), 1]].into_iter())?;
    let (indices, values) = (indices.clone().broadcast(&changes)?, values.clone().broadcast(&changes)?);
    let (len, size) = (into.shape[1], into.dtype().size());
    let mut result = concatenate(&[into.some_rows(0, changes[0])], 0, budget)?;
    let (indices, values) = (indices.elements(budget)?, values.elements(budget)?);
    for (number, (&index, value)) in indices.values::<i64>().iter().zip(values.chunks_exact(size)).enumerate() {
        write(&mut result.data[(number / changes[1] * len + place(index, len)?) * size..][..size], value);
    }
    Ok(result.into())
}

/// The flat places where the only row of `mask` is true.
pub fn nonzero(mask: &Tensor, budget: &Budget) -> Result<Tensor> {
    let mask = mask.elements(budget)?;
    let places = (0..).zip(mask.iter()).filter(|(_, flag)| **flag != 0).map(|(place, _)| place);
    integers(&[1, places.clone().count()], places, budget)
}

pub fn integers(shape: &[usize], values: impl Iterator<Item = i64>, budget: &Budget) -> Result<Tensor> {
    let mut array = budget.array(DType::Int64, shape)?;
    array.values_mut().iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
    Ok(array.into())
}
