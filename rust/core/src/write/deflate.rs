//! One gzip or zlib stream, compressed on many cores.
//!
//! The input is cut into blocks of a fixed size. Each is deflated alone, knowing the bytes before it, and ends on a byte
//! boundary, so the results join into one stream that does not depend on which thread did what. No thread outlives a
//! call, which leaves nothing for `fork` to break.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use zlib_rs::{Deflate, DeflateConfig, DeflateFlush, Strategy};

use crate::source;
use crate::source::index::Packed;
use crate::{Error, ErrorKind, Result};

pub const BLOCK: usize = 128 << 10;
/// An empty block that is marked as the last.
const LAST_BLOCK: [u8; 2] = [3, 0];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    Gzip,
    Zlib,
}

impl From<Container> for source::Compression {
    fn from(container: Container) -> Self {
        if container == Container::Gzip { Self::Gzip } else { Self::Zlib }
    }
}

/// zlib's settings, with zlib's ranges.
#[derive(Clone, Copy, Debug)]
pub struct Compression {
    pub container: Container,
    pub level: u8,
    pub window_bits: u8,
    pub mem_level: u8,
    pub strategy: u8,
    /// No block refers to the one before it, as after `Z_FULL_FLUSH`.
    pub independent_blocks: bool,
}

pub struct Deflater {
    settings: Compression,
    threads: usize,
    started: bool,
    history: Vec<u8>,
    checksum: u32,
    length: u32,
    /// For an index: what has been written so far, and how many bytes that inflates to.
    noted: Option<(Packed, u64)>,
}

impl Deflater {
    pub fn new(settings: Compression, threads: usize) -> Self {
        let checksum = u32::from(settings.container == Container::Zlib);
        Self { settings, threads, started: false, history: Vec::new(), checksum, length: 0, noted: None }
    }

    /// Notes access points, for a stream that follows the members of `packed`, which hold that many bytes.
    pub fn note_points_after(&mut self, packed: Packed, bytes: u64) {
        self.noted = Some((packed, bytes));
    }

    /// What an index must say of the file, once the ending has been written.
    pub fn into_packed(mut self) -> Option<Packed> {
        let ((mut packed, _), ending) = (self.noted.take()?, self.ending());
        if self.started {
            packed.file_size += ending.len() as u64;
            packed.trailer = ending[LAST_BLOCK.len()..].to_vec();
        }
        Some(packed)
    }

    pub fn is_started(&self) -> bool {
        self.started
    }

    /// The next part of the stream, from which all of `data` can be inflated.
    pub fn compress(&mut self, data: &[u8]) -> Result<Vec<u8>> {
        let window = if self.settings.independent_blocks { 0 } else { 1 << self.settings.window_bits };
        let blocks: Vec<_> = data.chunks(BLOCK).map(|block| (block, OnceLock::new())).collect();
        let history = |number: usize| match number * BLOCK {
            0 => &self.history[..],
            start => &data[start - window..start],
        };
        let next = AtomicUsize::new(0);
        let work = || {
            loop {
                let number = next.fetch_add(1, Ordering::Relaxed);
                let Some((block, result)) = blocks.get(number) else { break };
                result.get_or_init(|| deflate(&self.settings, history(number), block));
            }
        };
        let checksum = thread::scope(|scope| {
            for _ in 1..self.threads.min(blocks.len()) {
                // If no thread can be had, this one does the rest.
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            let checksum = match self.settings.container {
                Container::Gzip => zlib_rs::crc32::crc32(self.checksum, data),
                Container::Zlib => zlib_rs::adler32::adler32(self.checksum, data),
            };
            work();
            checksum
        });
        let mut out = if self.started { Vec::new() } else { self.header() };
        for (number, (block, result)) in blocks.into_iter().enumerate() {
            if let Some((Packed { points, file_size, .. }, offset)) = &mut self.noted {
                if points.wants(*offset) {
                    points.add(*offset, 8 * (*file_size + out.len() as u64), history(number));
                }
                *offset += block.len() as u64;
            }
            out.extend(result.into_inner().flatten().ok_or_else(|| Error::new(ErrorKind::Internal, "deflate failed"))?);
        }
        self.noted.iter_mut().for_each(|(packed, _)| packed.file_size += out.len() as u64);
        self.history.extend_from_slice(&data[data.len().saturating_sub(window)..]);
        self.history.drain(..self.history.len().saturating_sub(window));
        (self.started, self.checksum, self.length) = (true, checksum, self.length.wrapping_add(data.len() as u32));
        Ok(out)
    }

    fn header(&self) -> Vec<u8> {
        match self.settings.container {
            Container::Gzip => vec![0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3],
            Container::Zlib => {
                let effort = match self.settings.level {
                    0..=1 => 0,
                    2..=5 => 1,
                    6 => 2,
                    _ => 3,
                };
                let fields = u16::from_be_bytes([(self.settings.window_bits - 8) << 4 | 8, effort << 6]);
                fields.next_multiple_of(31).to_be_bytes().to_vec()
            }
        }
    }

    /// What would end the stream at this point.
    pub fn ending(&self) -> Vec<u8> {
        match self.settings.container {
            Container::Gzip => [&LAST_BLOCK[..], &self.checksum.to_le_bytes(), &self.length.to_le_bytes()].concat(),
            Container::Zlib => [&LAST_BLOCK[..], &self.checksum.to_be_bytes()].concat(),
        }
    }
}

fn deflate(settings: &Compression, history: &[u8], block: &[u8]) -> Option<Vec<u8>> {
    // A new state for each block: a reused one would remember which blocks its thread had before.
    let mut state = Deflate::new_with_config(DeflateConfig {
        level: settings.level.into(),
        window_bits: -i32::from(settings.window_bits),
        mem_level: settings.mem_level.into(),
        strategy: Strategy::try_from(i32::from(settings.strategy)).ok()?,
        ..DeflateConfig::default()
    });
    if !history.is_empty() {
        state.set_dictionary(history).ok()?;
    }
    let before = state.total_in();
    // Deflate adds at most an eighth, and a few bytes for each of its own blocks.
    let mut out = vec![0; block.len() + block.len() / 4 + 64];
    state.compress(block, &mut out, DeflateFlush::SyncFlush).ok()?;
    let size = state.total_out() as usize;
    (state.total_in() - before == block.len() as u64 && size < out.len()).then(|| {
        out.truncate(size);
        out
    })
}
