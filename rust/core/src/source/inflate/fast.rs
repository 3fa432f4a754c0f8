//! The codec for reading: sirocco, which has two to three times zlib's speed.

use std::ops::Range;

use sirocco::Format;
use sirocco::inflate::{Decoder, Error as Damage};

use super::codec::{Codec, OUTPUT_BYTES, Step};
use super::points::WINDOW;
use crate::source::options::Compression;
use crate::{Error, Result};

pub struct Fast {
    compression: Compression,
    decoder: Box<Decoder>,
    /// The decoder as it was before the last call, since one that fails gives nothing of what it had inflated.
    before: Box<Decoder>,
    /// The decoder's history, which ends with the output.
    buffer: Vec<u8>,
    output: Range<usize>,
    /// For a member that was entered in the middle: how much of its trailer, which cannot be checked, is left.
    trailer: Option<usize>,
}

/// What a [`Fast`] needs to go on.
pub(super) struct Saved {
    compression: Compression,
    decoder: Box<Decoder>,
    history: Vec<u8>,
    /// Where the decoder expects that to end in its buffer.
    end: usize,
}

impl Saved {
    pub const BYTES: usize = size_of::<Decoder>() + WINDOW;

    pub fn restored(&self) -> Fast {
        let mut codec =
            Fast { decoder: self.decoder.clone(), output: self.end..self.end, ..Fast::new(self.compression) };
        codec.buffer[self.end - self.history.len()..self.end].copy_from_slice(&self.history);
        codec
    }
}

impl Fast {
    pub fn new(compression: Compression) -> Self {
        Self::starting_with(compression, format(compression))
    }

    fn starting_with(compression: Compression, format: Format) -> Self {
        let (decoder, buffer) = (Box::new(Decoder::new(format)), vec![0; WINDOW + OUTPUT_BYTES]);
        Self { compression, before: decoder.clone(), decoder, buffer, output: 0..0, trailer: None }
    }

    /// Starts at a block that begins `skipped` bits into the byte `first`, and that follows the bytes of `window`.
    /// Gives the byte to read in the place of `first`.
    pub fn resumed(compression: Compression, window: &[u8], first: u8, skipped: u32) -> Result<(Self, u8)> {
        let (mut codec, (preface, last)) = (Self::starting_with(compression, Format::Deflate), preface(skipped));
        let filled = codec.inflate(&preface).outcome.map_or(0, |_| codec.output.end);
        let start = filled.checked_sub(window.len()).ok_or_else(|| Error::data_loss("a window is too long"))?;
        codec.buffer[start..filled].copy_from_slice(window);
        Ok((codec, first >> skipped << skipped | last))
    }

    /// It must have begun at the start of a member.
    pub(super) fn saved(&self) -> Saved {
        let (decoder, end) = (self.decoder.clone(), self.output.end);
        Saved {
            compression: self.compression,
            decoder,
            history: self.buffer[end.saturating_sub(WINDOW)..end].to_vec(),
            end,
        }
    }

    fn decode(&mut self, mut input: &[u8]) -> Step {
        if self.output.end == self.buffer.len() {
            self.output.end -= self.decoder.make_room(&mut self.buffer);
        }
        self.output.start = self.output.end;
        let base = self.buffer.as_ptr().addr();
        Decoder::clone_from(&mut self.before, &self.decoder);
        loop {
            match self.decoder.decompress(input, &mut self.buffer, false) {
                Ok(progress) => {
                    let start = progress.output.as_ptr().addr() - base;
                    self.output = start..start + progress.output.len();
                    return Step { read: progress.consumed, outcome: Ok(progress.done) };
                }
                Err(_) if input.len() > 1 => {
                    Decoder::clone_from(&mut self.decoder, &self.before);
                    input = &input[..input.len() / 2];
                }
                Err(Damage::ChecksumMismatch) => return Step { read: 0, outcome: Err("incorrect data check".into()) },
                Err(damage) => return Step { read: 0, outcome: Err(damage.to_string()) },
            }
        }
    }
}

impl Codec for Fast {
    fn compression(&self) -> Compression {
        self.compression
    }

    fn inflate(&mut self, input: &[u8]) -> Step {
        if let Some(left) = self.trailer {
            let read = left.min(input.len());
            (self.trailer, self.output) = (Some(left - read).filter(|&left| left > 0), 0..0);
            return Step { read, outcome: Ok(read == left) };
        }
        let step = self.decode(input);
        if step.outcome == Ok(true) && self.decoder.format() == Format::Deflate {
            *self.decoder = Decoder::new(format(self.compression));
            self.trailer = Some(self.compression.trailer_bytes());
            return Step { outcome: Ok(false), ..step };
        }
        step
    }

    fn output(&self) -> &[u8] {
        &self.buffer[self.output.clone()]
    }
}

fn format(compression: Compression) -> Format {
    if compression == Compression::Gzip { Format::Gzip } else { Format::Zlib }
}

/// Blocks that inflate to more than a window, and end `bits` bits into a last byte, which is given apart. The decoder
/// can neither be given a history nor start inside a byte, so it reads these, and their output is then overwritten.
fn preface(bits: u32) -> (Vec<u8>, u8) {
    // Codes of the fixed tables, lowest bit first, with their lengths.
    const START: (u32, u32) = (0b010, 3);
    const LITERAL: (u32, u32) = (0x1ff, 9);
    const LONGEST_MATCH: (u32, u32) = (0b1010_0011, 13);
    const END: (u32, u32) = (0, 7);
    // The rest comes to 4 bits over whole bytes, and each literal adds one. The empty block keeps output out of the last byte.
    let literals = std::iter::repeat_n(LITERAL, (bits as usize + 3) % 8 + 1);
    let matches = std::iter::repeat_n(LONGEST_MATCH, WINDOW / 256);
    let (mut bytes, mut pending, mut count) = (Vec::new(), 0, 0);
    for (code, length) in [START].into_iter().chain(literals).chain(matches).chain([END, START, END]) {
        (pending, count) = (pending | code << count, count + length);
        while count >= 8 {
            bytes.push(pending as u8);
            (pending, count) = (pending >> 8, count - 8);
        }
    }
    (bytes, pending as u8)
}
