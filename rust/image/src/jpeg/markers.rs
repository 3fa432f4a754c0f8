//! Splits a JPEG file into its segments.

use crate::error::{Error, Result};

pub(super) const HUFFMAN_TABLES: u8 = 0xc4;
const FIRST_RESTART: u8 = 0xd0;
pub(super) const END_OF_IMAGE: u8 = 0xd9;
pub(super) const SCAN: u8 = 0xda;
pub(super) const QUANTIZATION_TABLES: u8 = 0xdb;
pub(super) const RESTART_INTERVAL: u8 = 0xdd;
pub(super) const JFIF: u8 = 0xe0;
pub(super) const ADOBE: u8 = 0xee;

pub(super) fn is_frame(marker: u8) -> bool {
    matches!(marker, 0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf)
}

pub(super) fn cut_short() -> Error {
    Error::invalid("the JPEG image is cut short")
}

/// Moves past the restart marker that ends interval `number` of a scan.
pub(super) fn pass_restart(input: &mut &[u8], number: usize) -> Result<()> {
    match input.split_off(..2).ok_or_else(cut_short)? {
        &[0xff, marker] if marker == FIRST_RESTART + (number % 8) as u8 => Ok(()),
        _ => Err(corrupt("a restart marker is missing")),
    }
}

/// Looks for that marker in a damaged scan, and says whether it has moved past one. Like libjpeg, it passes over the
/// two markers before it, waits at the two after it, and takes any other for it.
pub(super) fn seek_restart(input: &mut &[u8], number: usize) -> bool {
    while let [first, marker, ref rest @ ..] = **input {
        let ahead = (usize::from(marker % 8) + 8 - number % 8) % 8;
        match (first, marker, ahead) {
            (0xff, FIRST_RESTART..=0xd7, 0 | 3..=5) => {
                *input = rest;
                return true;
            }
            (0xff, FIRST_RESTART..=0xd7, 6..) => *input = rest,
            (0xff, 0xc0..=0xfe, _) => break,
            _ => *input = &input[1..],
        }
    }
    false
}

pub(super) struct Segments<'a> {
    pub rest: &'a [u8],
}

impl<'a> Segments<'a> {
    /// The next marker and its payload, or `None` at the end of the image. Like libjpeg, this passes over whatever
    /// lies between segments.
    pub fn next(&mut self) -> Result<Option<(u8, &'a [u8])>> {
        loop {
            match *self.rest {
                [0xff, END_OF_IMAGE, ..] => return Ok(None),
                // Padding, a stuffed zero, or a marker with no payload.
                [0xff, 0xff | 0x00 | 0x01 | FIRST_RESTART..END_OF_IMAGE, ..] => self.rest = &self.rest[1..],
                [0xff, marker, high, low, ref rest @ ..] => {
                    let len = usize::from(u16::from_be_bytes([high, low])).saturating_sub(2);
                    let (payload, rest) = rest.split_at_checked(len).ok_or_else(cut_short)?;
                    self.rest = rest;
                    return Ok(Some((marker, payload)));
                }
                [0xff, ..] => return Err(cut_short()),
                _ => self.rest = &self.rest[memchr::memchr(0xff, self.rest).ok_or_else(cut_short)?..],
            }
        }
    }
}

pub(super) fn corrupt(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("corrupt JPEG image: {cause}"))
}
