//! Checks that a file can be continued. Records written after a damaged one would be lost to most readers.

use std::fs::File;
use std::io::{Read, Seek};

use super::deflate::Container;
use crate::framing::OVERHEAD;
use crate::source::{self, Compression, ReadOptions, Scanner};
use crate::{Error, ErrorKind, Result};

/// Reads the whole file, passes the size of each frame to `each`, and returns how many there are.
pub fn check(mut file: &File, container: Option<Container>, mut each: impl FnMut(u64) -> Result<()>) -> Result<u64> {
    let wanted = match container {
        None => Compression::Plain,
        Some(Container::Gzip) => Compression::Gzip,
        Some(Container::Zlib) => Compression::Zlib,
    };
    let mut head = Vec::new();
    file.take(source::HEAD as u64).read_to_end(&mut head)?;
    file.rewind()?;
    let found = source::compression(&head, None)?;
    let options = ReadOptions { max_record_bytes: u64::MAX, ..ReadOptions::default() };
    let mut scanner = Scanner::new(source::stream(Box::new(file.try_clone()?), found), options, 0);
    let mut count = 0;
    loop {
        let chunk = scanner.next(1 << 20, true);
        chunk.frames.iter().try_for_each(|frame| each((frame.len + OVERHEAD) as u64))?;
        count += chunk.frames.len() as u64;
        match chunk.gaps.into_iter().next() {
            Some(gap) if gap.error.kind == ErrorKind::DataLoss => {
                let advice = "`tfrio repair FILE OUT` copies the good records to a new file";
                let error = Error::data_loss(format!("cannot append: {}; {advice}", gap.error.reason));
                return Err(error.at_record(count).at_offset(gap.offset));
            }
            Some(gap) => return Err(gap.error),
            None if chunk.last => break,
            None => {}
        }
    }
    if found != wanted && !head.is_empty() {
        let (found, wanted) = (found.name(), wanted.name());
        return Err(Error::precondition(format!(
            "cannot append with options={wanted:?}: the file has options={found:?}"
        )));
    }
    if found == Compression::Zlib && count > 0 {
        let reason = "cannot append to a ZLIB file, since TensorFlow would silently ignore the new records; use GZIP";
        return Err(Error::precondition(reason));
    }
    Ok(count)
}
