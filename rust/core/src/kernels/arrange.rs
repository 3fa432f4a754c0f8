//! Kernels that choose and move the elements of tensors. Axes count the rows' axis as 0.

use bytemuck::Pod;
use tfrio_image::Simd;

use super::fused::common_shape;
use super::number::{unsupported, with_type};
use crate::array::Array;
use crate::dtype::DType;
use crate::tensor::{Budget, Sizes, Tensor};
use crate::{Error, ErrorKind, Result, strided};

/// The most room that is made ahead for a string. A tensor's text may hold many others besides its own.
const SHORT_STRING: usize = 32;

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
    joined.text.reserve(parts.iter().map(|part| part.text().len().min(part.size() * SHORT_STRING)).sum());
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
    let places = indices.elements(budget)?;
    with_type!([Int32 i32, Int64 i64], indices.dtype(), T => take_at::<T>(from, places.values(), &indices.shape, axis, budget))
        .ok_or_else(|| unsupported("an index", indices.dtype()))?
}

pub fn take_rows(from: &Tensor, rows: &[usize], budget: &Budget) -> Result<Tensor> {
    take_at::<i64>(from.clone(), bytemuck::cast_slice(rows), &[1, rows.len()], 0, budget)
}

/// `places` have the shape `laid`.
fn take_at<T: Pod + Into<i64>>(
    from: Tensor,
    places: &[T],
    laid: &[usize],
    axis: usize,
    budget: &Budget,
) -> Result<Tensor> {
    let mut shape: Sizes = [&from.shape[..axis], &laid[1..], &from.shape[axis + 1..]].concat().into();
    let (len, rows, count) = (from.shape[axis], laid[0], places.len() / laid[0]);
    if let &[only] = places {
        return from.narrowed(axis, place(only.into(), len)?, 1, 1).reshaped(&shape, budget);
    }
    shape[0] = if axis == 0 { shape[0] } else { shape[0].max(rows) };
    let mut result = budget.array(from.dtype(), &shape)?;
    if result.data.is_empty() || len == 0 {
        places.iter().try_for_each(|&index| place(index.into(), len).map(drop))?;
    } else {
        let size = from.shape[axis + 1..].iter().product::<usize>() * from.dtype().size();
        let (source, lines_in_row) = (from.elements(budget)?, from.shape[..axis].iter().skip(1).product::<usize>());
        let lines = result.data.chunks_exact_mut(count * size).zip(source.chunks_exact(len * size).cycle());
        for (number, (out, line)) in lines.enumerate() {
            let places = &places[number / lines_in_row % rows * count..][..count];
            match size {
                1 => gather::<T, 1>(line, places, out),
                2 => gather::<T, 2>(line, places, out),
                3 => gather::<T, 3>(line, places, out),
                4 => gather::<T, 4>(line, places, out),
                5 => gather::<T, 5>(line, places, out),
                8 => gather::<T, 8>(line, places, out),
                12 => gather::<T, 12>(line, places, out),
                16 => gather::<T, 16>(line, places, out),
                _ => out.chunks_exact_mut(size).zip(places).try_for_each(|(slot, &index)| {
                    place(index.into(), len).map(|at| slot.copy_from_slice(&line[at * size..][..size]))
                }),
            }?;
        }
    }
    if result.dtype == DType::String {
        budget.move_strings(&mut result.data, from.text(), &mut result.text)?;
    }
    Ok(result.into())
}

/// Inlined, its loop would lack registers.
#[inline(never)]
fn gather<T: Copy + Into<i64>, const N: usize>(line: &[u8], places: &[T], out: &mut [u8]) -> Result<()> {
    let line = line.as_chunks::<N>().0;
    for (slot, &index) in out.as_chunks_mut().0.iter_mut().zip(places) {
        *slot = match line.get(index.into() as usize) {
            Some(value) => *value,
            None => line[place(index.into(), line.len())?],
        };
    }
    Ok(())
}

/// The first of `indices` that is negative or reaches `limit`.
pub fn first_outside(indices: &Tensor, limit: i64, budget: &Budget) -> Result<Option<i64>> {
    let values = indices.elements(budget)?;
    #[allow(clippy::useless_conversion, clippy::unnecessary_fallible_conversions, reason = "it serves both types")]
    with_type!([Int32 i32, Int64 i64], indices.dtype(), T => {
        let (values, last) = (values.values::<T>(), T::try_from(limit.max(0) - 1).unwrap_or(T::MAX));
        let is_outside = |&index: &T| (index < 0) | (index > last);
        let has_any = Simd::detect().vectorize(
            #[inline(always)]
            || values.iter().fold(false, |any, index| any | is_outside(index)),
        );
        has_any.then(|| values.iter().copied().find(is_outside).map(i64::from)).flatten()
    })
    .ok_or_else(|| unsupported("an index", indices.dtype()))
}

/// Each number of the only row as often as `counts` says.
pub fn repeat(numbers: &Tensor, counts: &Tensor, budget: &Budget) -> Result<Tensor> {
    let (values, counts, size) = (numbers.elements(budget)?, counts.elements(budget)?, numbers.dtype().size());
    let counts = counts.values::<i64>();
    let total =
        counts.iter().try_fold(0usize, |sum, &count| size_from(count).map(|count| sum.saturating_add(count)))?;
    let mut result = budget.array(numbers.dtype(), &[1, total])?;
    let mut rest = &mut result.data[..];
    for (value, &count) in values.chunks_exact(size).zip(counts) {
        let out = rest.split_off_mut(..count as usize * size);
        out.into_iter().for_each(|out| strided::spread(value, count as usize, 0, out, size));
    }
    Ok(result.into())
}

/// One row of the first `count` numbers.
pub fn arange(count: usize, dtype: DType, budget: &Budget) -> Result<Tensor> {
    let mut array = budget.array(dtype, &[1, count])?;
    with_type!([Int32 i32, Int64 i64], dtype, T => {
        array.values_mut::<T>().iter_mut().enumerate().for_each(|(at, slot)| *slot = at as T)
    })
    .ok_or_else(|| unsupported("arange", dtype))?;
    Ok(array.into())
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
