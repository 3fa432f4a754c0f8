//! DALI's index: a line of `offset size` for each frame of a plain file.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Arc;

use super::format::Builder;
use super::places::Places;
use crate::framing::OVERHEAD;
use crate::source::storage::{InOrder, ReadAt};
use crate::{Error, Result};

/// Two 64-bit numbers take 40 bytes.
const LONGEST_LINE: u64 = 128;

/// Whether a file starts as such an index does. Other programs end the names of their own files in `.idx` too.
pub fn starts_as_dali(file: impl Read) -> bool {
    let mut head = String::new();
    if file.take(LONGEST_LINE).read_to_string(&mut head).is_err() {
        return false;
    }
    let first = head.lines().map(|line| Vec::from_iter(numbers(line))).find(|line| !line.is_empty());
    first.is_none_or(|line| matches!(line[..], [Some(0), Some(size)] if size >= OVERHEAD as u64))
}

fn numbers(text: &str) -> impl Iterator<Item = Option<u64>> {
    text.trim_start_matches('\u{feff}').split_ascii_whitespace().map(|word| word.parse().ok())
}

impl Places {
    /// The index, if its frames follow each other and lie within `file_size`.
    pub(super) fn from_dali(text: Arc<dyn ReadAt>, file_size: u64) -> Option<Self> {
        if text.size() / LONGEST_LINE > file_size / OVERHEAD as u64 {
            return None;
        }
        let mut text = BufReader::with_capacity(1 << 20, InOrder::boxed(text));
        let (mut frames, mut line) = (Builder::default(), String::new());
        while text.by_ref().take(LONGEST_LINE).read_line(&mut line).ok()? > 0 {
            if line.len() as u64 == LONGEST_LINE {
                return None;
            }
            let mut numbers = numbers(&line);
            if let Some(offset) = numbers.next() {
                let size =
                    numbers.next()?.filter(|size| (OVERHEAD as u64..=file_size - frames.bytes()).contains(size))?;
                (offset? == frames.bytes() && numbers.next().is_none()).then(|| frames.push(size))?;
            }
            drop(numbers);
            line.clear();
        }
        Some(Self::new(frames, None, Vec::new()))
    }

    pub fn to_dali(&self) -> Result<Vec<u8>> {
        if self.is_compressed() {
            return Err(Error::precondition("DALI's index cannot describe a compressed file; use tfrio's own format"));
        }
        let mut text = Vec::new();
        for first in (0..self.records()).step_by(1 << 16) {
            let ordinals: Vec<_> = (first..self.records()).take(1 << 16).map(|at| self.ordinal(at)).collect();
            for entry in self.find(&ordinals)? {
                writeln!(text, "{} {}", entry.offset, entry.len + OVERHEAD as u64)?;
            }
        }
        Ok(text)
    }
}
