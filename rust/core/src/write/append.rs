//! Checks that a file can be continued. Records written after a torn one would be lost to every reader.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;

use flate2::read::{MultiGzDecoder, ZlibDecoder};

use super::deflate::Container;
use crate::framing::{self, HEADER, OVERHEAD};
use crate::{Error, Result};

/// Passes the size of each frame to `each`, and returns how many there are.
pub fn check(mut file: &File, wanted: Option<Container>, each: impl FnMut(u64) -> Result<()>) -> Result<u64> {
    let start = read_header(&mut file)?;
    file.rewind()?;
    let found = match start[..] {
        [] => return Ok(0),
        _ if framing::length(&start).is_some() => None,
        [0x1f, 0x8b, ..] => Some(Container::Gzip),
        [a, b, ..] if a & 0x8f == 8 && u16::from_be_bytes([a, b]).is_multiple_of(31) => Some(Container::Zlib),
        _ => return Err(torn("the file does not start with a record").at_record(0).at_offset(0)),
    };
    if found != wanted {
        let name = |container: Option<_>| container.map_or("None".into(), |it| format!("\"{it:?}\"").to_uppercase());
        let (found, wanted) = (name(found), name(wanted));
        return Err(Error::precondition(format!("cannot append with options={wanted}: the file has options={found}")));
    }
    match found {
        None => check_plain(file, each),
        Some(Container::Gzip) => check_compressed(MultiGzDecoder::new(file), each),
        Some(Container::Zlib) => match check_compressed(ZlibDecoder::new(file), each)? {
            0 => Ok(0),
            _ => Err(Error::precondition(
                "cannot append to a ZLIB file, since TensorFlow would silently ignore the new records; use GZIP",
            )),
        },
    }
}

/// Hops from header to header. Only the last record's data is read: that is where a crash leaves damage.
fn check_plain(file: &File, each: impl FnMut(u64) -> Result<()>) -> Result<u64> {
    let size = file.metadata()?.len();
    let mut last = 0;
    let skip = |reader: &mut BufReader<&File>, offset: u64, frame: u64| {
        last = offset;
        Ok(frame <= size.saturating_sub(offset)
            && reader.seek_relative((frame - HEADER as u64) as i64).map(|()| true)?)
    };
    let count = walk(BufReader::new(file), skip, each)?;
    let mut frame = vec![0; (size - last) as usize];
    file.read_exact_at(&mut frame, last)?;
    if !framing::data_is_intact(&frame) {
        return Err(torn("the last record's data fails its checksum").at_record(count - 1).at_offset(last));
    }
    Ok(count)
}

fn check_compressed<R: Read>(decoder: R, each: impl FnMut(u64) -> Result<()>) -> Result<u64> {
    let skip = |reader: &mut BufReader<R>, _, frame: u64| {
        let rest = frame - HEADER as u64;
        Ok(io::copy(&mut reader.take(rest), &mut io::sink())? == rest)
    };
    walk(BufReader::new(decoder), skip, each)
}

/// `skip` is given a frame's offset and size, moves to its end, and says whether it was all there.
fn walk<R: Read>(
    mut reader: R,
    mut skip: impl FnMut(&mut R, u64, u64) -> io::Result<bool>,
    mut each: impl FnMut(u64) -> Result<()>,
) -> Result<u64> {
    let (mut count, mut offset) = (0, 0);
    loop {
        let damaged = |reason: &str| torn(reason).at_record(count).at_offset(offset);
        let failed = |error: io::Error| match error.raw_os_error() {
            Some(_) => error.into(),
            None => damaged("the compressed stream is cut short or damaged"),
        };
        let header = read_header(&mut reader).map_err(failed)?;
        if header.is_empty() {
            return Ok(count);
        }
        let length = framing::length(&header).ok_or_else(|| damaged("a record's header is cut short or damaged"))?;
        let frame = length.saturating_add(OVERHEAD as u64);
        if !skip(&mut reader, offset, frame).map_err(failed)? {
            return Err(damaged("the file ends inside a record"));
        }
        each(frame)?;
        (count, offset) = (count + 1, offset + frame);
    }
}

fn read_header(reader: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut header = Vec::with_capacity(HEADER);
    reader.take(HEADER as u64).read_to_end(&mut header)?;
    Ok(header)
}

fn torn(reason: &str) -> Error {
    Error::data_loss(format!("cannot append: {reason}; `tfrio repair FILE OUT` copies the good records to a new file"))
}
