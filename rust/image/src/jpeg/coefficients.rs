//! Holds blocks between the scans that fill them and the inverse DCT.

use super::frame::Frame;
use crate::dct::Block;
use crate::error::Result;
use crate::scratch::Scratch;

/// Where the blocks of one component lie.
#[derive(Clone, Copy, Default)]
pub(super) struct Grid {
    pub start: usize,
    pub stride: usize,
}

pub(super) struct Coefficients {
    bytes: Scratch,
    pub grids: [Grid; 4],
}

impl Coefficients {
    /// Zeros, for `unit_rows` rows of minimum coded units.
    pub fn new(frame: &Frame, unit_rows: usize) -> Result<Self> {
        let (mut grids, mut count) = ([Grid::default(); 4], 0);
        for (index, component) in frame.components.iter().enumerate() {
            grids[index] = Grid { start: count, stride: frame.stride(index) };
            count += unit_rows * component.sampling[0] * frame.stride(index);
        }
        let mut bytes = Scratch::new(count * size_of::<Block>())?;
        bytes.fill(0);
        Ok(Self { bytes, grids })
    }

    pub fn blocks(&mut self) -> &mut [Block] {
        bytemuck::cast_slice_mut(&mut self.bytes)
    }
}

impl Grid {
    pub fn row(self, blocks: &mut [Block], y: usize) -> &mut [Block] {
        &mut blocks[self.start + y * self.stride..][..self.stride]
    }
}
