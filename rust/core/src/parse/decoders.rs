//! Dense items that are stored as one string: raw bytes, a serialized tensor or an image.

use tfrio_image::{Decoder, Transform};

use super::items::Items;
use super::spec::Size;
use super::tensor;
use super::tile::Cells;
use crate::array::View;
use crate::buffer::Buffer;
use crate::dtype::DType;
use crate::example::{Kind, varint};
use crate::kernels::image;
use crate::process::lock;
use crate::random::mix;
use crate::{Error, Result};

pub struct Raw<'a> {
    pub cells: Cells<'a>,
    pub stored: DType,
    pub shape: &'a [Size],
    pub transform: Option<&'a Transform>,
    pub seed: u64,
}

impl<'a> Raw<'a> {
    /// The row's bytes, checked against its stored shape.
    fn read(&self, row: usize) -> Result<(&'a [u8], Vec<usize>)> {
        let string = self.cells.string(row)?;
        let bytes = string.bytes();
        let mut named = (0..).map(|index| self.cells.other(index));
        let sizes = self.shape.iter().map(|size| match size {
            Size::Fixed(size) => Ok(Some(*size)),
            Size::Free => Ok(None),
            Size::Feature(key) => {
                named.next().map(|cells| size_in(cells, row).map_err(|e| e.in_feature(key))).transpose()
            }
        });
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        let known = sizes.iter().flatten().fold(self.stored.size(), |bytes, &size| bytes.saturating_mul(size));
        let free = sizes.contains(&None);
        if if free { bytes.len().is_multiple_of(known) } else { bytes.len() == known } {
            return Ok((bytes, sizes.iter().map(|size| size.unwrap_or(bytes.len() / known.max(1))).collect()));
        }
        let shape: Vec<_> = sizes.iter().map(|size| size.map_or(-1, |size| size as i64)).collect();
        let (multiple, stored, found) = (if free { "a multiple of " } else { "" }, self.stored, bytes.len());
        let hint = tensor::hint(string).unwrap_or_default();
        Err(Error::invalid(format!(
            "expected {multiple}{known} bytes for {stored} of shape {shape:?}, found {found}{hint}"
        )))
    }

    fn seed(&self, row: usize) -> u64 {
        mix(self.seed, self.cells.tile.rows[row].identity)
    }
}

fn size_in(cells: Cells<'_>, row: usize) -> Result<usize> {
    cells.expect(row, Kind::Int64, 1)?;
    let size = varint::single(cells.get(row).data).unwrap_or(-1);
    usize::try_from(size).map_err(|_| Error::invalid(format!("expected a size of 0 or more, found {size}")))
}

impl Items for Raw<'_> {
    fn measure(&self, row: usize, shapes: &mut Vec<usize>) -> Result<()> {
        let (_, shape) = self.read(row)?;
        match self.transform {
            Some(transform) => shapes.extend(image::transformed_shape(&shape, transform, self.seed(row))?),
            None => shapes.extend(shape),
        }
        Ok(())
    }

    fn write(&self, row: usize, out: &mut [u8], _: &mut Vec<u8>) -> Result<()> {
        let (bytes, shape) = self.read(row)?;
        let Some(transform) = self.transform else {
            tensor::copy_numbers(bytes, self.stored, out);
            return Ok(());
        };
        image::transform_into(View { dtype: self.stored, shape: &shape, data: bytes }, transform, self.seed(row), out)
    }
}

pub struct Tensor<'a> {
    pub cells: Cells<'a>,
    pub dtype: DType,
    pub shape: Option<&'a [Option<usize>]>,
}

impl Tensor<'_> {
    fn read(&self, row: usize) -> Result<tensor::Tensor<'_>> {
        tensor::Tensor::read(self.cells.string(row)?, self.dtype, self.cells.tile.max_nesting)
    }
}

impl Items for Tensor<'_> {
    fn measure(&self, row: usize, shapes: &mut Vec<usize>) -> Result<()> {
        let found = self.read(row)?.shape;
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

    fn write(&self, row: usize, out: &mut [u8], text: &mut Vec<u8>) -> Result<()> {
        self.read(row)?.write(out, text)
    }
}

pub struct Image<'a> {
    pub cells: Cells<'a>,
    pub decoder: &'a Decoder,
    pub seed: u64,
}

impl Image<'_> {
    fn read(&self, row: usize) -> Result<(&[u8], u64, [usize; 3])> {
        let (encoded, seed) = (self.cells.string(row)?.bytes(), mix(self.seed, self.cells.tile.rows[row].identity));
        Ok((encoded, seed, self.decoder.shape(encoded, seed)?))
    }
}

impl Items for Image<'_> {
    fn measure(&self, row: usize, shapes: &mut Vec<usize>) -> Result<()> {
        shapes.extend(self.read(row)?.2);
        Ok(())
    }

    fn write(&self, row: usize, out: &mut [u8], _: &mut Vec<u8>) -> Result<()> {
        let (encoded, seed, shape) = self.read(row)?;
        let out = &mut out[..shape.iter().product::<usize>() * self.decoder.transform.dtype().size()];
        let mut memo = self.cells.tile.rows[row].memo.map(lock);
        if let Some((_, pixels)) = memo.iter().flat_map(|memo| memo.iter()).find(|(own, _)| *own == self.cells.column) {
            out.copy_from_slice(pixels);
            return Ok(());
        }
        self.decoder.decode(encoded, seed, out)?;
        if let Some(memo) = &mut memo {
            let mut pixels = Buffer::new(out.len())?;
            pixels.copy_from_slice(out);
            memo.push((self.cells.column, pixels));
        }
        Ok(())
    }
}
