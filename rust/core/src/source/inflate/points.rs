//! Places in a compressed file from which it can be inflated.

use bytemuck::{Pod, Zeroable};
use sirocco::Format;
use sirocco::deflate::Level;

/// How far back compressed data may refer.
pub const WINDOW: usize = 32 << 10;
/// A small file gets its points closer together, so that a share of it is still a small part.
const CLOSEST: u64 = 256 << 10;
const USUAL: u64 = 1 << 20;

/// The start of a block.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Point {
    /// How many bytes inflate before it.
    pub offset: u64,
    /// How many bits of the file come before it.
    pub bit: u64,
    /// Where its window ends among those of all points.
    pub window_end: u64,
}

#[derive(Default)]
pub struct Points {
    pub list: Vec<Point>,
    /// The bytes that inflate just before each point, as zlib streams, end to end.
    pub windows: Vec<u8>,
    /// The spacing, if it is to be wider than usual.
    pub least_spacing: u64,
}

impl Points {
    pub fn wants(&self, offset: u64) -> bool {
        let spacing = (offset / 128).clamp(CLOSEST, USUAL).max(self.least_spacing);
        self.list.last().is_none_or(|last| offset >= last.offset + spacing)
    }

    pub fn add(&mut self, offset: u64, bit: u64, window: &[u8]) {
        self.windows.extend(sirocco::compress(Format::Zlib, Level::FASTEST, window));
        self.list.push(Point { offset, bit, window_end: self.windows.len() as u64 });
    }
}
