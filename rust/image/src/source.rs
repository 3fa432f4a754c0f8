//! Where a transform gets its rows.

use std::ops::Range;

use crate::crop::Window;
use crate::error::Result;
use crate::plan::Plan;
use crate::scratch::Scratch;

/// An image that gives its rows one at a time.
pub(crate) trait Source {
    fn row(&mut self, y: usize) -> &[u8];
}

/// An image that lies whole in memory.
pub(crate) struct Stored<'a> {
    pub pixels: &'a [u8],
    pub height: usize,
}

impl Source for Stored<'_> {
    fn row(&mut self, y: usize) -> &[u8] {
        let len = self.pixels.len() / self.height;
        &self.pixels[y * len..][..len]
    }
}

/// An image whose rows are made when asked for, and of which only the latest few are kept.
pub(crate) struct Recent<F> {
    write_row: F,
    rows: Scratch,
    row_len: usize,
    numbers: Vec<Option<usize>>,
}

impl<F: FnMut(usize, &mut [u8])> Recent<F> {
    pub fn new(row_len: usize, kept: usize, write_row: F) -> Result<Self> {
        Ok(Self { write_row, rows: Scratch::new(kept * row_len)?, row_len, numbers: vec![None; kept] })
    }
}

impl<F: FnMut(usize, &mut [u8])> Source for Recent<F> {
    fn row(&mut self, y: usize) -> &[u8] {
        let slot = y % self.numbers.len();
        let row = &mut self.rows[slot * self.row_len..][..self.row_len];
        if self.numbers[slot].replace(y) != Some(y) {
            (self.write_row)(y, row);
        }
        row
    }
}

/// The part of a source that a plan keeps, with samples of `N` bytes.
pub(crate) struct View<'a, const N: usize> {
    source: &'a mut dyn Source,
    top: usize,
    samples: Range<usize>,
}

impl<'a, const N: usize> View<'a, N> {
    pub fn new(source: &'a mut dyn Source, plan: &Plan) -> Self {
        let Window { start: [top, left], size: [_, width] } = plan.window;
        Self { source, top, samples: left * plan.channels..(left + width) * plan.channels }
    }

    pub fn row(&mut self, y: usize) -> &[[u8; N]] {
        &self.source.row(self.top + y).as_chunks().0[self.samples.clone()]
    }
}
