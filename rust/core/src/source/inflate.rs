//! GZIP and ZLIB streams of any number of members. Every byte that inflates comes out before any error does.

use std::io::{self, BufRead, BufReader, Read};

use flate2::{Decompress, FlushDecompress, Status};

use super::options::Compression;
use crate::Error;

/// zlib saves its window of 32 KiB after each call, so calls should be few.
const INPUT_BYTES: usize = 256 << 10;

pub struct Inflater<R> {
    input: BufReader<R>,
    compression: Compression,
    /// `None` between members.
    member: Option<Decompress>,
    members: u64,
    failure: Option<Error>,
    cut: bool,
}

impl<R: Read> Inflater<R> {
    pub fn new(input: R, compression: Compression) -> Self {
        let input = BufReader::with_capacity(INPUT_BYTES, input);
        Self { input, compression, member: None, members: 0, failure: None, cut: false }
    }

    pub fn was_cut(&self) -> bool {
        self.cut
    }

    /// Inflates what the input has ready. `None` is the clean end.
    fn step(&mut self, out: &mut [u8]) -> io::Result<Option<usize>> {
        let gzip = self.compression == Compression::Gzip;
        let name = if gzip { "gzip" } else { "zlib" };
        let input = self.input.fill_buf()?;
        let ended = input.is_empty();
        if ended && self.member.is_none() {
            return Ok(None);
        }
        let member =
            self.member.get_or_insert_with(|| if gzip { Decompress::new_gzip(15) } else { Decompress::new(true) });
        let (read, written) = (member.total_in(), member.total_out());
        let status = member.decompress(input, out, FlushDecompress::None);
        let (read, written) = ((member.total_in() - read) as usize, (member.total_out() - written) as usize);
        self.input.consume(read);
        let complaint = match status {
            Ok(Status::StreamEnd) => {
                (self.member, self.members) = (None, self.members + 1);
                return Ok(Some(written));
            }
            Ok(_) if written > 0 || !ended => return Ok(Some(written)),
            Ok(_) => {
                self.cut = true;
                format!("the file is truncated: its {name} stream has no end")
            }
            Err(_) if self.members > 0 && member.total_out() == 0 => {
                format!("the {name} stream is followed by bytes that are not another {name} stream")
            }
            Err(error) => {
                format!("the {name} stream is corrupted ({})", error.message().unwrap_or("it does not inflate"))
            }
        };
        self.failure = Some(Error::data_loss(complaint));
        Ok(Some(written))
    }
}

impl<R: Read> Read for Inflater<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(failure) = &self.failure {
                return Err(failure.clone().into());
            }
            match self.step(out)? {
                Some(0) if !out.is_empty() => {}
                count => return Ok(count.unwrap_or(0)),
            }
        }
    }
}
