//! GZIP and ZLIB streams of any number of members. Every byte that inflates comes out before any error does.

mod blocks;
mod codec;
mod fast;
mod points;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, BufReader, Read};

pub use self::blocks::Blocks;
use self::codec::{Codec, Step};
pub use self::fast::Fast;
use self::fast::Saved;
pub use self::points::{Point, Points, WINDOW};
use super::options::Compression;
use crate::Error;

/// How much of a file is read at a time, unless the caller knows better.
pub const INPUT_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Start,
    FirstMember,
    BetweenMembers,
    /// Nothing of it has inflated yet, so it may be no member at all.
    NextMember,
    LaterMember,
    /// Zeros after the last member, as tapes and some copies leave.
    Padding,
}

pub struct Inflater<R, C = Fast> {
    input: BufReader<R>,
    codec: C,
    place: Place,
    /// How much of the input has been used.
    consumed: u64,
    /// How much of the codec's output has been read.
    taken: usize,
    failure: Option<Error>,
    cut: bool,
    allows_padding: bool,
}

impl<R: Read> Inflater<R> {
    pub fn new(input: R, compression: Compression) -> Self {
        Self::with(input, INPUT_BYTES, Fast::new(compression))
    }

    /// `None` unless all that it has inflated has been read.
    pub fn paused(&self) -> Option<Paused> {
        let is_drained = self.taken == self.codec.output().len() && self.failure.is_none();
        is_drained.then(|| Paused { codec: self.codec.saved(), place: self.place, consumed: self.consumed })
    }
}

/// An inflater without its input.
pub struct Paused {
    codec: Saved,
    place: Place,
    pub consumed: u64,
}

impl Paused {
    pub const BYTES: usize = Saved::BYTES;

    /// `input` starts after what was consumed.
    pub fn resume<R: Read>(&self, input: R) -> Inflater<R> {
        Inflater {
            place: self.place,
            consumed: self.consumed,
            ..Inflater::with(input, INPUT_BYTES, self.codec.restored())
        }
    }
}

impl<R: Read, C: Codec> Inflater<R, C> {
    pub fn with(input: R, input_bytes: usize, codec: C) -> Self {
        let (input, taken) = (BufReader::with_capacity(input_bytes, input), codec.output().len());
        Self { input, codec, place: Place::Start, consumed: 0, taken, failure: None, cut: false, allows_padding: true }
    }

    /// For a file that is to be continued, since no reader looks beyond the zeros.
    pub fn refusing_padding(self) -> Self {
        Self { allows_padding: false, ..self }
    }

    pub fn was_cut(&self) -> bool {
        self.cut
    }

    fn consume(&mut self, count: usize) {
        self.input.consume(count);
        self.consumed += count as u64;
    }

    /// Inflates what the input has ready. False is the clean end.
    fn step(&mut self) -> io::Result<bool> {
        let name = self.codec.compression().name().to_lowercase();
        let foreign = || format!("the {name} stream is followed by bytes that are not another {name} stream");
        let input = self.input.fill_buf()?;
        let (ended, zeros) = (input.is_empty(), input.iter().take_while(|&&byte| byte == 0).count());
        self.place = match self.place {
            Place::Start | Place::BetweenMembers | Place::Padding if ended => return Ok(false),
            Place::BetweenMembers | Place::Padding if zeros > 0 && self.allows_padding => {
                self.place = Place::Padding;
                self.consume(zeros);
                return Ok(true);
            }
            Place::Padding => return Err(self.failure.insert(Error::data_loss(foreign())).clone().into()),
            Place::Start => Place::FirstMember,
            Place::BetweenMembers => Place::NextMember,
            place => place,
        };
        let Step { read, outcome } = self.codec.inflate(input);
        self.consume(read);
        self.taken = 0;
        let has_output = !self.codec.output().is_empty();
        if has_output && self.place == Place::NextMember {
            self.place = Place::LaterMember;
        }
        let complaint = match outcome {
            Ok(true) => {
                self.place = Place::BetweenMembers;
                return Ok(true);
            }
            Ok(false) if has_output || !ended => return Ok(true),
            Ok(false) => {
                self.cut = true;
                format!("the file is truncated: its {name} stream has no end")
            }
            Err(_) if self.place == Place::NextMember => foreign(),
            Err(reason) => format!("the {name} stream is corrupted ({reason})"),
        };
        self.failure = Some(Error::data_loss(complaint));
        Ok(true)
    }
}

impl<R: Read, C: Codec> Read for Inflater<R, C> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.taken == self.codec.output().len() {
            if let Some(failure) = &self.failure {
                return Err(failure.clone().into());
            }
            if !self.step()? {
                return Ok(0);
            }
        }
        let count = (&self.codec.output()[self.taken..]).read(out)?;
        self.taken += count;
        Ok(count)
    }
}
