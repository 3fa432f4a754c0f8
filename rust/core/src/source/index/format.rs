//! Lays out an index.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice, pod_read_unaligned};

use crate::Result;
use crate::checksum::crc32c;
use crate::random::mix;
use crate::source::inflate::{Point, Points};
use crate::source::options::Compression;
use crate::source::storage::ReadAt;

pub const PAGE_FRAMES: u64 = 64;
const MAGIC: [u8; 8] = *b"tfrioidx";
const VERSION: u32 = 1;
const COMPRESSIONS: [Compression; 3] = [Compression::Plain, Compression::Gzip, Compression::Zlib];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Footer {
    /// Of the rest of the footer.
    checksum: u32,
    /// Of all the sizes. It enters each page's checksum, so that no page of another index passes.
    digest: u32,
    pub frames: u64,
    /// The size of all frames, and of the largest.
    pub bytes: u64,
    pub largest: u64,
    pub file_size: u64,
    /// The checksum and size that a compressed file ends with, and then zeros.
    pub trailer: [u8; 8],
    pub window_bytes: u64,
    pub points: u64,
    pub points_checksum: u32,
    /// The bytes that each size takes.
    width: u32,
    /// 0 for none, 1 for GZIP and 2 for ZLIB.
    compression: u32,
    version: u32,
    magic: [u8; 8],
}

impl Footer {
    /// The footer of an index of `size` bytes, if it is a sound one of this version.
    pub fn read(bytes: &[u8], size: u64) -> Option<Self> {
        let footer: Self = bytemuck::try_pod_read_unaligned(bytes).ok()?;
        let is_sound = (footer.magic, footer.version, footer.checksum) == (MAGIC, VERSION, crc32c(&bytes[4..]))
            && matches!(footer.width, 1 | 2 | 4 | 8)
            && (footer.compression as usize) < COMPRESSIONS.len()
            && [footer.frames, footer.points, footer.window_bytes].iter().all(|&count| count <= size.min(1 << 48));
        (is_sound && footer.pages_at().end + bytes.len() as u64 == size).then_some(footer)
    }

    pub fn compression(&self) -> Compression {
        COMPRESSIONS[self.compression as usize]
    }

    pub fn points_at(&self) -> Range<u64> {
        self.window_bytes..self.window_bytes + self.points * size_of::<Point>() as u64
    }

    pub fn pages_at(&self) -> Range<u64> {
        let start = self.points_at().end;
        start..start + self.frames.div_ceil(PAGE_FRAMES) * self.page_bytes() as u64
    }

    #[inline]
    pub fn page_bytes(&self) -> usize {
        8 + PAGE_FRAMES as usize * self.width as usize + 4
    }

    /// Whether `pages` are those from the number `first` on.
    pub fn vouches_for(&self, pages: &[u8], first: u64) -> bool {
        pages.chunks(self.page_bytes()).zip(first..).all(|(page, number)| {
            page.split_last_chunk().is_some_and(|(content, stored)| *stored == self.page_checksum(content, number))
        })
    }

    fn page_checksum(&self, content: &[u8], number: u64) -> [u8; 4] {
        (crc32c(content) ^ mix(self.digest.into(), number) as u32).to_le_bytes()
    }

    /// The offset and the size of the frame of this number, from pages that start with its own.
    #[inline]
    pub fn frame(&self, pages: &[u8], number: u64) -> (u64, u64) {
        #[inline]
        fn sum_and_last<T: Pod + Into<u64>>(sizes: &[u8], before: usize) -> (u64, u64) {
            let size = |at: usize| pod_read_unaligned::<T>(&sizes[at * size_of::<T>()..][..size_of::<T>()]).into();
            let earlier = sizes[..before * size_of::<T>()].chunks_exact(size_of::<T>());
            (earlier.fold(0, |sum, size| pod_read_unaligned::<T>(size).into().wrapping_add(sum)), size(before))
        }
        let ((start, sizes), before) = (pages.split_at(8), (number % PAGE_FRAMES) as usize);
        let (sum, size) = match self.width {
            1 => sum_and_last::<u8>(sizes, before),
            2 => sum_and_last::<u16>(sizes, before),
            4 => sum_and_last::<u32>(sizes, before),
            _ => sum_and_last::<u64>(sizes, before),
        };
        (pod_read_unaligned::<u64>(start).wrapping_add(sum), size)
    }
}

/// What an index says of a compressed file, besides its frames.
pub struct Packed {
    pub compression: Compression,
    pub points: Points,
    pub file_size: u64,
    pub trailer: Vec<u8>,
}

impl Packed {
    pub fn new(compression: Compression) -> Self {
        Self { compression, points: Points::default(), file_size: 0, trailer: Vec::new() }
    }

    /// For a file that is all there.
    pub fn of(file: &dyn ReadAt, compression: Compression, points: Points) -> Result<Self> {
        Ok(Self { compression, points, file_size: file.size(), trailer: trailer(file, compression)? })
    }
}

pub fn trailer(file: &dyn ReadAt, compression: Compression) -> Result<Vec<u8>> {
    file.read_range(file.size().saturating_sub(compression.trailer_bytes() as u64)..file.size())
}

/// Takes the sizes of a file's frames, in order.
pub struct Builder {
    sizes: Vec<u8>,
    width: usize,
    bytes: u64,
    largest: u64,
}

impl Default for Builder {
    fn default() -> Self {
        Self { sizes: Vec::new(), width: 1, bytes: 0, largest: 0 }
    }
}

impl Builder {
    pub fn frames(&self) -> u64 {
        (self.sizes.len() / self.width) as u64
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    #[inline]
    pub fn push(&mut self, size: u64) {
        if size > self.largest {
            self.make_room_for(size);
        }
        let end = self.sizes.len() + self.width;
        self.sizes.extend_from_slice(&size.to_le_bytes());
        self.sizes.truncate(end);
        self.bytes += size;
    }

    #[cold]
    fn make_room_for(&mut self, size: u64) {
        let width = (size.ilog2() as usize / 8 + 1).next_power_of_two();
        if width > self.width {
            let widened = self.sizes.chunks(self.width).flat_map(|size| size.iter().chain(&[0; 7]).take(width));
            self.sizes = widened.copied().collect();
        }
        (self.width, self.largest) = (width, size);
    }

    /// The index, and its footer once more.
    pub fn finish(self, packed: Option<Packed>) -> (Vec<u8>, Footer) {
        let plain = || Packed { file_size: self.bytes, ..Packed::new(Compression::Plain) };
        let Packed { compression, points: Points { list, windows: mut index, .. }, file_size, trailer } =
            packed.unwrap_or_else(plain);
        let mut footer = Footer {
            checksum: 0,
            digest: crc32c(&self.sizes),
            frames: self.frames(),
            bytes: self.bytes,
            largest: self.largest,
            file_size,
            trailer: std::array::from_fn(|at| trailer.get(at).copied().unwrap_or(0)),
            window_bytes: index.len() as u64,
            points: list.len() as u64,
            points_checksum: crc32c(cast_slice(&list)),
            width: self.width as u32,
            compression: COMPRESSIONS.iter().take_while(|&&other| other != compression).count() as u32,
            version: VERSION,
            magic: MAGIC,
        };
        footer.checksum = crc32c(&bytes_of(&footer)[4..]);
        index.reserve_exact(footer.pages_at().end as usize - index.len() + size_of::<Footer>());
        index.extend_from_slice(cast_slice(&list));
        let mut offset = 0u64;
        for (sizes, number) in self.sizes.chunks(PAGE_FRAMES as usize * self.width).zip(0..) {
            let start = index.len();
            index.extend_from_slice(&offset.to_le_bytes());
            index.extend_from_slice(sizes);
            index.resize(start + footer.page_bytes() - 4, 0);
            let (last, size) = footer.frame(&index[start..], PAGE_FRAMES - 1);
            offset = last + size;
            index.extend(footer.page_checksum(&index[start..], number));
        }
        index.extend_from_slice(bytes_of(&footer));
        (index, footer)
    }
}
