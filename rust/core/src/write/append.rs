//! Checks that a file can be continued. Records written after a damaged one would be lost to most readers.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use super::deflate::Container;
use crate::framing::OVERHEAD;
use crate::process::lock;
use crate::source::index::{Builder, Packed};
use crate::source::inflate::{Blocks, INPUT_BYTES, Inflater, Points};
use crate::source::{self, Compression, Content, ReadOptions, Scanner};
use crate::{Error, ErrorKind, Result};

/// Reads the whole file, and tells how many records it has. With `frames`, it is indexed on the way.
pub fn check(
    mut file: &File,
    container: Option<Container>,
    mut frames: Option<&mut Builder>,
) -> Result<(u64, Option<Packed>)> {
    let wanted = container.map_or(Compression::Plain, Compression::from);
    let mut head = Vec::new();
    file.take(source::HEAD as u64).read_to_end(&mut head)?;
    file.rewind()?;
    let (found, input, points) =
        (source::compression(&head, None)?, file.try_clone()?, Arc::<Mutex<Points>>::default());
    let content: Box<dyn Read + Send> = match (found, &frames) {
        (Compression::Plain, _) => Box::new(input),
        (_, None) => Box::new(Inflater::new(input, found).refusing_padding()),
        _ => Box::new(Inflater::with(input, INPUT_BYTES, Blocks::new(found, Arc::clone(&points))).refusing_padding()),
    };
    let options = ReadOptions { max_record_bytes: u64::MAX, ..ReadOptions::default() };
    let (mut scanner, mut count) = (Scanner::new(Content::Stream(content), options, 0), 0);
    loop {
        let chunk = scanner.next(1 << 20, true);
        if let Some(frames) = &mut frames {
            chunk.frames.iter().for_each(|frame| frames.push((frame.len + OVERHEAD) as u64));
        }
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
    if found == Compression::Plain || frames.is_none() {
        return Ok((count, None));
    }
    let (file_size, mut trailer) = (file.metadata()?.len(), vec![0; found.trailer_bytes()]);
    file.read_exact_at(&mut trailer, file_size - found.trailer_bytes() as u64)?;
    let points = std::mem::take(&mut *lock(&points));
    Ok((count, Some(Packed { compression: found, points, file_size, trailer })))
}
