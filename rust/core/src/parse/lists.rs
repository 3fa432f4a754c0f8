//! Dense items that are stored as lists of values.

use std::sync::Arc;

use bumpalo::Bump;
use bytemuck::Pod;

use super::items::{Items, STRETCH_BYTES};
use super::tile::{Cells, wrong_count};
use crate::array::{Literal, Span, intern};
use crate::dtype::DType;
use crate::example::{Kind, Reader, varint, wire};
use crate::kernels::column::Column;
use crate::padded::{PAD, Padded};
use crate::strided::{self, Axis};
use crate::tensor::Budget;
use crate::{Error, Result};

/// The shortcut for one value a record. False if any row needs a closer look. `out` goes on to the end of the batch.
#[inline]
pub fn fill_scalars(
    cells: Cells<'_>,
    dtype: DType,
    default: Option<&Literal>,
    out: &mut [u8],
    text: &mut Vec<u8>,
) -> bool {
    let default = if let Some(Literal::Numbers(bytes)) = default { Some(&bytes[..]) } else { None };
    match dtype {
        DType::Int64 => fill_with(cells, Kind::Int64, default, out, varint::single),
        DType::Float32 => {
            fill_with(cells, Kind::Float, default, out, |data| (data.len() == 4).then(|| data.word() as u32))
        }
        DType::String => {
            let before = text.len();
            let is_done = fill_short_strings(cells, out, text)
                || fill_with(cells, Kind::Bytes, None, out, |list| Some(intern(text, wire::sole(list, 0x0a)?.bytes())));
            if !is_done {
                text.truncate(before);
            }
            is_done
        }
        _ => false,
    }
}

/// Room for the rest of a batch is made at once, for strings of this size. Most categories and ids are no longer.
const USUAL_STRING: usize = 16;

/// Each string is one move of a fixed size, with some of its padding. False also if one is longer than that.
#[inline(never)]
fn fill_short_strings(cells: Cells<'_>, out: &mut [u8], text: &mut Vec<u8>) -> bool {
    let (before, mut end) = (text.len(), text.len());
    text.reserve(out.len() / size_of::<Span>() * USUAL_STRING + cells.rows() * PAD);
    text.resize(before + cells.rows() * PAD, 0);
    let room = &mut text[..];
    let is_done = fill_with(cells, Kind::Bytes, None, out, |list| -> Option<Span> {
        let string = wire::sole(list, 0x0a).filter(|string| string.len() <= PAD)?;
        *room.get_mut(end..)?.first_chunk_mut()? = *string.peek();
        end += string.len();
        Some([(end - string.len()) as u64, end as u64])
    });
    text.truncate(if is_done { end } else { before });
    is_done
}

#[inline(always)]
fn fill_with<T: Pod>(
    cells: Cells<'_>,
    kind: Kind,
    default: Option<&[u8]>,
    out: &mut [u8],
    mut read: impl FnMut(Padded<'_>) -> Option<T>,
) -> bool {
    let default = default.and_then(|bytes| bytemuck::try_pod_read_unaligned(bytes).ok());
    bytemuck::cast_slice_mut(out)[..cells.rows()].iter_mut().enumerate().all(|(row, out)| {
        let values = cells.get(row);
        let value =
            if values.kind == kind { read(values.data) } else { default.filter(|_| values.kind == Kind::Missing) };
        value.map(|value| *out = value).is_some()
    })
}

pub struct Fixed<'a> {
    pub cells: Cells<'a>,
    pub dtype: DType,
    pub shape: &'a [usize],
    pub default: Option<&'a Literal>,
    pub unset_is_missing: bool,
}

impl Items for Fixed<'_> {
    fn measure(&self, _: usize, shapes: &mut Vec<usize>) -> Result<()> {
        shapes.extend_from_slice(self.shape);
        Ok(())
    }

    #[inline]
    fn write(&self, row: usize, out: &mut [u8], text: &mut Vec<u8>) -> Result<()> {
        let (values, count) = (self.cells.get(row), self.shape.iter().product());
        match (values.kind, self.default) {
            (Kind::Missing, Some(default)) => default.write(out, text),
            (Kind::Unset, Some(default)) if self.unset_is_missing => default.write(out, text),
            // Decoding counts as it goes, which saves a pass.
            (Kind::Int64, _) if self.dtype == DType::Int64 && decode_exactly(values.data, count, out) => {}
            _ => {
                self.cells.expect(row, Kind::of(self.dtype), count)?;
                values.write(out, text, self.cells.tile.max_nesting)?;
            }
        }
        Ok(())
    }
}

#[inline]
fn decode_exactly(packed: Padded<'_>, count: usize, out: &mut [u8]) -> bool {
    let out = bytemuck::cast_slice_mut(out);
    match count {
        1 => varint::single(packed).map(|value| out[0] = value).is_some(),
        _ => varint::decode(packed, out) == Some(count),
    }
}

pub struct List<'a> {
    pub cells: Cells<'a>,
    pub dtype: DType,
    pub shape: &'a [usize],
    pub required: bool,
}

/// How many items of `shape` there are in `count` values.
#[inline]
pub fn items_in(count: usize, shape: &[usize]) -> Result<usize> {
    match shape.iter().product() {
        1 => Ok(count),
        each if count.is_multiple_of(each) => Ok(count / each.max(1)),
        each => Err(Error::invalid(format!("expected a multiple of {each} values, found {count}"))),
    }
}

impl List<'_> {
    /// The items of all rows in one array.
    pub fn all_rows(&self, budget: &Budget) -> Result<Column> {
        let (mut shape, mut end) = (Vec::new(), 0);
        let mut measure = |row| {
            shape.clear();
            self.measure(row, &mut shape)?;
            end += shape[0];
            Ok(end - shape[0]..end)
        };
        let ranges = (0..self.cells.rows()).map(&mut measure).collect::<Result<Arc<[_]>>>()?;
        let mut flat = budget.array(self.dtype, &[&[end], self.shape].concat())?;
        let size = self.shape.iter().product::<usize>() * self.dtype.size();
        for (row, range) in ranges.iter().enumerate() {
            self.write(row, &mut flat.data[range.start * size..], &mut flat.text)?;
        }
        budget.count(flat.text.len());
        Ok(Column::of_lists(flat, ranges))
    }
}

impl Items for List<'_> {
    #[inline]
    fn measure(&self, row: usize, shapes: &mut Vec<usize>) -> Result<()> {
        if self.required && self.cells.get(row).kind == Kind::Missing {
            return Err(self.cells.missing(row));
        }
        let count = self.cells.get(row).count(Kind::of(self.dtype), self.cells.tile.max_nesting)?;
        shapes.push(items_in(count, self.shape)?);
        self.shape.iter().for_each(|&size| shapes.push(size));
        Ok(())
    }

    #[inline]
    fn write(&self, row: usize, out: &mut [u8], text: &mut Vec<u8>) -> Result<()> {
        self.cells.get(row).write(out, text, self.cells.tile.max_nesting)
    }
}

pub struct Steps<'a> {
    pub cells: Cells<'a>,
    pub dtype: DType,
    pub shape: &'a [usize],
    pub allow_missing: bool,
}

/// Steps of floats that all have the same tags and lengths, and so lie at a fixed stride.
struct Strided<'a> {
    list: &'a [u8],
    stride: usize,
    /// The bytes of each step that come before its floats.
    tags: usize,
}

impl<'a> Strided<'a> {
    /// `None` unless every step of `list` is like the first, and has `count` floats.
    #[inline]
    fn new(list: Padded<'a>, count: usize) -> Option<Self> {
        let (step, rest) = wire::delimited(list, 0x0a)?;
        let floats = wire::sole(wire::sole(step, 0x12)?, 0x0a)?;
        let stride = list.len() - rest.len();
        let tags = stride - floats.len();
        let start = |at: usize| bytemuck::pod_read_unaligned::<u128>(&list.with_padding()[at..][..16]);
        let first = start(0);
        let unlike = || (0..list.len() / stride).fold(0, |bits, step| bits | (start(step * stride) ^ first));
        (floats.len() == 4 * count && list.len().is_multiple_of(stride) && unlike() << (128 - 8 * tags) == 0)
            .then_some(Self { list: list.bytes(), stride, tags })
    }

    fn steps(&self) -> usize {
        self.list.len() / self.stride
    }

    fn write(&self, out: &mut [u8]) {
        let size = self.stride - self.tags;
        let (together, out) = (STRETCH_BYTES.div_ceil(self.stride), &mut out[..self.steps() * size]);
        for (steps, out) in self.list.chunks(together * self.stride).zip(out.chunks_mut((together * size).max(1))) {
            // This brings the memory into cache, at less cost than the short copies would.
            out.fill(0);
            let axis = Axis { count: out.len() / size, from: self.stride as isize, to: size };
            strided::copy(steps, self.tags, out, std::iter::once(axis), size);
        }
    }
}

impl<'a> Steps<'a> {
    fn strided(&self, row: usize) -> Option<Strided<'a>> {
        let list = Some(self.cells.get(row).data).filter(|_| self.dtype == DType::Float32)?;
        Strided::new(list, self.shape.iter().product())
    }
}

impl Items for Steps<'_> {
    fn measure(&self, row: usize, shapes: &mut Vec<usize>) -> Result<()> {
        if self.cells.get(row).is_absent() && !self.allow_missing {
            return Err(self.cells.missing(row));
        }
        shapes.push(match self.strided(row) {
            Some(strided) => strided.steps(),
            None => self.cells.get(row).count(Kind::Steps, self.cells.tile.max_nesting)?,
        });
        shapes.extend_from_slice(self.shape);
        Ok(())
    }

    fn write(&self, row: usize, out: &mut [u8], text: &mut Vec<u8>) -> Result<()> {
        if let Some(strided) = self.strided(row) {
            strided.write(out);
            return Ok(());
        }
        let (arena, max_nesting) = (Bump::new(), self.cells.tile.max_nesting);
        let (kind, count) = (Kind::of(self.dtype), self.shape.iter().product::<usize>());
        let (mut steps, mut step) = (self.cells.get(row).items(max_nesting), 0);
        let in_step = |step: usize, error: Error| Error::new(error.kind, format!("step {step}: {}", error.reason));
        while let Some(feature) = steps.next_item()? {
            let values = Reader { arena: &arena, max_nesting }.feature(feature)?;
            match values.count(kind, max_nesting).map_err(|error| in_step(step, error))? {
                found if found == count => {
                    values.write(&mut out[step * count * self.dtype.size()..], text, max_nesting)?
                }
                found => return Err(in_step(step, wrong_count(count, found))),
            }
            step += 1;
        }
        Ok(())
    }
}
