//! Dense items that are stored as strings: raw bytes, serialized tensors, images or sounds.

use bumpalo::Bump;
use smallvec::{SmallVec, smallvec};
use tfrio_image::{Decoder, Transform};

use super::items::Items;
use super::spec::{ColumnSpec, Size};
use super::tensor;
use super::tile::{Cells, wrong_count};
use crate::array::View;
use crate::buffer::Buffer;
use crate::dtype::DType;
use crate::example::{Kind, Reader, Values, varint};
use crate::kernels::decode::unlike;
use crate::kernels::{audio, image};
use crate::padded::Padded;
use crate::process::lock;
use crate::random::mix;
use crate::{Error, Result};

/// As [`Items`], for one string of a row.
pub trait Decode: Sync {
    fn measure(&self, row: usize, string: Padded<'_>, shapes: &mut Vec<usize>) -> Result<()>;

    fn write(&self, row: usize, string: Padded<'_>, out: &mut [u8], text: &mut Vec<u8>) -> Result<()>;

    /// The shape of a string that the row does not have, if its other features tell it.
    fn shape_of_none(&self, _row: usize) -> Option<Vec<usize>> {
        None
    }
}

/// What the strings of each row decode to, stacked on an axis for the steps of a feature list and on one for `each`.
pub struct Decoded<'a, D> {
    pub cells: Cells<'a>,
    pub column: &'a ColumnSpec,
    pub decode: D,
}

type Strings<'a> = SmallVec<[Padded<'a>; 1]>;

impl<'a, D: Decode> Decoded<'a, D> {
    /// The row's strings, and the sizes of the axes that they lie on.
    fn strings<'s>(&self, row: usize, arena: &'s Bump) -> Result<(Strings<'s>, SmallVec<[usize; 2]>)>
    where
        'a: 's,
    {
        let (values, max_nesting, mut strings) = (self.cells.get(row), self.cells.tile.max_nesting, Strings::new());
        if values.kind == Kind::Missing {
            return Err(self.cells.missing(row));
        }
        let mut add = |list: Values<'s>| -> Result<usize> {
            let (count, mut items) = (list.count(Kind::Bytes, max_nesting)?, list.items(max_nesting));
            (0..count).try_for_each(|_| items.next_item().map(|string| strings.extend(string))).map(|()| count)
        };
        if !self.column.in_lists {
            let count = add(values)?;
            return Ok((strings, smallvec![count]));
        }
        let (mut steps, mut count, mut width) = (values.items(max_nesting), 0, (!self.column.each).then_some(1));
        while let Some(step) = steps.next_item()? {
            let found = add(Reader { arena, max_nesting }.feature(step)?)?;
            if found != *width.get_or_insert(found) {
                return Err(Error::invalid(format!("step {count}: {}", wrong_count(width.unwrap_or(1), found).reason)));
            }
            count += 1;
        }
        Ok((strings, if self.column.each { smallvec![count, width.unwrap_or(0)] } else { smallvec![count] }))
    }

    fn is_one(&self) -> bool {
        !self.column.each && !self.column.in_lists
    }

    fn write_anew(&self, row: usize, out: &mut [u8], text: &mut Vec<u8>) -> Result<()> {
        if self.is_one() {
            return self.decode.write(row, self.cells.string(row)?, out, text);
        }
        let (arena, mut shape) = (Bump::new(), Vec::new());
        let (strings, _) = self.strings(row, &arena)?;
        strings.first().map_or(Ok(()), |&first| self.decode.measure(row, first, &mut shape))?;
        let size = shape.iter().product::<usize>() * self.column.dtype.size();
        let write = |(number, &string)| self.decode.write(row, string, &mut out[number * size..], text);
        (0usize..).zip(&strings).try_for_each(write)
    }
}

impl<D: Decode> Items for Decoded<'_, D> {
    fn measure(&self, row: usize, shapes: &mut Vec<usize>) -> Result<()> {
        if self.is_one() {
            return self.decode.measure(row, self.cells.string(row)?, shapes);
        }
        let (arena, mut first, mut own) = (Bump::new(), None, Vec::new());
        let (strings, axes) = self.strings(row, &arena)?;
        for string in strings {
            own.clear();
            self.decode.measure(row, string, &mut own)?;
            if *first.get_or_insert_with(|| own.clone()) != own {
                return Err(unlike(&first.unwrap_or_default(), &own));
            }
        }
        let item = first.or_else(|| self.decode.shape_of_none(row));
        shapes.extend(axes.into_iter().chain(item.unwrap_or_else(|| self.column.source.shape_of_none())));
        Ok(())
    }

    #[inline]
    fn write(&self, row: usize, out: &mut [u8], text: &mut Vec<u8>) -> Result<()> {
        let Some(memo) = self.cells.tile.rows[row].memo.filter(|_| self.column.source.is_heavy()) else {
            return self.write_anew(row, out, text);
        };
        let mut memo = lock(memo);
        if let Some((_, values)) = memo.iter().find(|(own, _)| *own == self.cells.column) {
            out[..values.len()].copy_from_slice(values);
            return Ok(());
        }
        let mut shape = Vec::new();
        self.measure(row, &mut shape)?;
        let mut values = Buffer::new(shape.iter().product::<usize>() * self.column.dtype.size())?;
        self.write_anew(row, &mut values, text)?;
        out[..values.len()].copy_from_slice(&values);
        memo.push((self.cells.column, values));
        Ok(())
    }
}

/// What a row's random crops and flips follow from. All its strings share them.
pub fn seed_of(cells: Cells<'_>, seed: u64, row: usize) -> u64 {
    mix(seed, cells.tile.rows[row].identity)
}

/// That number, for a graph that decodes the strings itself.
pub struct Seed<'a>(pub Cells<'a>, pub u64);

impl Items for Seed<'_> {
    fn measure(&self, _: usize, _: &mut Vec<usize>) -> Result<()> {
        Ok(())
    }

    fn write(&self, row: usize, out: &mut [u8], _: &mut Vec<u8>) -> Result<()> {
        out[..8].copy_from_slice(&seed_of(self.0, self.1, row).to_le_bytes());
        Ok(())
    }
}

pub struct Raw<'a> {
    pub cells: Cells<'a>,
    pub stored: DType,
    pub shape: &'a [Size],
    pub transform: Option<&'a Transform>,
    pub seed: u64,
}

impl Raw<'_> {
    /// The stored shape, with `None` for a size that the string's length decides.
    fn sizes(&self, row: usize) -> Result<Vec<Option<usize>>> {
        let (mut named, mut sizes) = ((0..).map(|index| self.cells.other(index)), Vec::new());
        for size in self.shape {
            match (size, size.key().and_then(|key| Some((key, named.next()?)))) {
                (Size::Fixed(size), _) => sizes.push(Some(*size)),
                (_, None) => sizes.push(None),
                (_, Some((key, cells))) => {
                    let is_one = matches!(size, Size::Feature(_));
                    add_sizes(cells, row, is_one, &mut sizes).map_err(|error| error.in_feature(key))?;
                }
            }
        }
        Ok(sizes)
    }

    /// The stored shape, which the string must fill.
    fn shape(&self, row: usize, string: Padded<'_>) -> Result<Vec<usize>> {
        let sizes = self.sizes(row)?;
        let known = sizes.iter().flatten().fold(self.stored.size(), |bytes, &size| bytes.saturating_mul(size));
        let (free, found) = (sizes.contains(&None), string.len());
        if if free { found.is_multiple_of(known) } else { found == known } {
            return Ok(sizes.iter().map(|size| size.unwrap_or(found / known.max(1))).collect());
        }
        let shape: Vec<_> = sizes.iter().map(|size| size.map_or(-1, |size| size as i64)).collect();
        let (multiple, stored) = (if free { "a multiple of " } else { "" }, self.stored);
        let hint = tensor::hint(string).unwrap_or_default();
        Err(Error::invalid(format!(
            "expected {multiple}{known} bytes for {stored} of shape {shape:?}, found {found}{hint}"
        )))
    }
}

/// Appends the sizes that a feature holds: one, or a whole shape.
fn add_sizes(cells: Cells<'_>, row: usize, is_one: bool, sizes: &mut Vec<Option<usize>>) -> Result<()> {
    let mut add = |size: i64| {
        let negative = |_| Error::invalid(format!("expected a size of 0 or more, found {size}"));
        size.try_into().map(|size| sizes.push(Some(size))).map_err(negative)
    };
    if is_one {
        return cells.expect(row, Kind::Int64, 1).and_then(|()| add(varint::single(cells.get(row).data).unwrap_or(-1)));
    }
    let mut all = Vec::new();
    match cells.get(row).count(Kind::Int64, 0)? {
        _ if cells.get(row).kind == Kind::Missing => Err(cells.missing(row)),
        rank if rank > tensor::MAX_RANK => Err(Error::invalid(format!("a shape cannot have {rank} sizes"))),
        _ => cells.get(row).int64(&mut all).and_then(|()| all.into_iter().try_for_each(add)),
    }
}

impl Decode for Raw<'_> {
    fn measure(&self, row: usize, string: Padded<'_>, shapes: &mut Vec<usize>) -> Result<()> {
        let (shape, seed) = (self.shape(row, string)?, seed_of(self.cells, self.seed, row));
        match self.transform {
            Some(transform) => shapes.extend(image::transformed_shape(&shape, transform, seed)?),
            None => shapes.extend(shape),
        }
        Ok(())
    }

    fn write(&self, row: usize, string: Padded<'_>, out: &mut [u8], _: &mut Vec<u8>) -> Result<()> {
        let shape = self.shape(row, string)?;
        let Some(transform) = self.transform else {
            tensor::copy_numbers(string.bytes(), self.stored, out);
            return Ok(());
        };
        let pixels = View { dtype: self.stored, shape: &shape, data: string.bytes() };
        image::transform_into(pixels, transform, seed_of(self.cells, self.seed, row), out)
    }

    fn shape_of_none(&self, row: usize) -> Option<Vec<usize>> {
        let stored: Vec<_> = self.sizes(row).ok()?.into_iter().map(|size| size.unwrap_or(0)).collect();
        match self.transform {
            Some(transform) => {
                image::transformed_shape(&stored, transform, seed_of(self.cells, self.seed, row)).ok().map(Vec::from)
            }
            None => Some(stored),
        }
    }
}

pub struct Tensor<'a> {
    pub dtype: DType,
    pub shape: Option<&'a [Option<usize>]>,
    pub max_nesting: usize,
}

impl Decode for Tensor<'_> {
    fn measure(&self, _: usize, string: Padded<'_>, shapes: &mut Vec<usize>) -> Result<()> {
        let found = tensor::Tensor::read(string, self.dtype, self.max_nesting)?.shape;
        if let Some(shape) = self.shape
            && (shape.len() != found.len()
                || shape.iter().zip(&found).any(|(size, found)| size.is_some_and(|s| s != *found)))
        {
            let shape: Vec<_> = shape.iter().map(|size| size.map_or(-1, |size| size as i64)).collect();
            return Err(Error::invalid(format!("expected a tensor of shape {shape:?}, found {found:?}")));
        }
        shapes.extend(found);
        Ok(())
    }

    fn write(&self, _: usize, string: Padded<'_>, out: &mut [u8], text: &mut Vec<u8>) -> Result<()> {
        tensor::Tensor::read(string, self.dtype, self.max_nesting)?.write(out, text)
    }
}

pub struct Image<'a> {
    pub cells: Cells<'a>,
    pub decoder: &'a Decoder,
    pub seed: u64,
}

impl Decode for Image<'_> {
    fn measure(&self, row: usize, string: Padded<'_>, shapes: &mut Vec<usize>) -> Result<()> {
        shapes.extend(self.decoder.shape(string.bytes(), seed_of(self.cells, self.seed, row))?);
        Ok(())
    }

    fn write(&self, row: usize, string: Padded<'_>, out: &mut [u8], _: &mut Vec<u8>) -> Result<()> {
        let (encoded, seed) = (string.bytes(), seed_of(self.cells, self.seed, row));
        let size = self.decoder.shape(encoded, seed)?.iter().product::<usize>() * self.decoder.transform.dtype().size();
        Ok(self.decoder.decode(encoded, seed, &mut out[..size])?)
    }
}

impl Decode for &audio::Decoder {
    fn measure(&self, _: usize, string: Padded<'_>, shapes: &mut Vec<usize>) -> Result<()> {
        self.shape(string.bytes()).map(|shape| shapes.extend(shape))
    }

    fn write(&self, _: usize, string: Padded<'_>, out: &mut [u8], _: &mut Vec<u8>) -> Result<()> {
        self.decode(string.bytes(), out)
    }
}
