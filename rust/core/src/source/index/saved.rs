//! Decides whether a saved index is that of a file as it is now.

use std::sync::Arc;

use super::entrances::Entrances;
use super::format::trailer;
use super::places::Places;
use crate::framing::{self, HEADER, OVERHEAD};
use crate::source::options::{Compression, ReadOptions};
use crate::source::storage::{Medium, Opened, ReadAt, Storage};

/// What may be spent on the index of one file, so that a start takes no longer for more records.
#[derive(Clone, Copy)]
pub struct Thrift {
    /// Larger pages stay where they are saved.
    pub held_bytes: u64,
    /// How many headers are compared with the index, besides the last.
    pub samples: u64,
}

impl Thrift {
    pub fn for_one_of(files: usize, medium: Medium) -> Self {
        let files = files.max(1) as u64;
        match medium {
            Medium::Disk => Self { held_bytes: ((4 << 20) / files).max(4 << 10), samples: (1024 / files).max(4) },
            _ => Self { held_bytes: ((32 << 20) / files).max(4 << 10), samples: (64 / files).min(4) },
        }
    }
}

/// The index in `saved`, of either format, if it fits the file. Each header is checked again when its record is read.
pub fn trusted(saved: &dyn Storage, file: &Arc<dyn ReadAt>, options: &ReadOptions, thrift: Thrift) -> Option<Places> {
    let Ok(Opened::Seekable(saved)) = saved.open(&Arc::default()) else { return None };
    let places =
        Places::open(Arc::clone(&saved), thrift.held_bytes).or_else(|| Places::from_dali(saved, file.size()))?;
    let (footer, places) = (places.footer, Arc::new(places));
    // A file that the options refuse is scanned, which says why.
    let fits = footer.file_size == file.size()
        && footer.largest.saturating_sub(OVERHEAD as u64) <= options.max_record_bytes
        && options.compression.is_none_or(|declared| declared == footer.compression())
        && match places.is_compressed() {
            true => content_agrees(&places, file),
            false => headers_agree(&places, &**file, thrift.samples),
        };
    Arc::into_inner(places).filter(|_| fits)
}

/// A stream ends with the checksum of its content. But that of a last gzip member says nothing of the earlier ones.
fn content_agrees(places: &Arc<Places>, file: &Arc<dyn ReadAt>) -> bool {
    let footer = &places.footer;
    let is_one_stream =
        footer.compression() != Compression::Gzip || footer.trailer[4..] == (footer.bytes as u32).to_le_bytes();
    let samples_agree = || {
        Entrances::new(Arc::clone(file), Arc::clone(places)).is_ok_and(|entrances| {
            let content = entrances.content();
            entrances.ends_fit(&content).unwrap_or(false) && headers_agree(places, &content, 4)
        })
    };
    trailer(&**file, footer.compression()).is_ok_and(|trailer| footer.trailer.starts_with(&trailer))
        && (is_one_stream || samples_agree())
}

fn headers_agree(places: &Places, file: &dyn ReadAt, samples: u64) -> bool {
    // A short index is checked whole. Of a long one, a few samples catch what many would.
    let count = places.frames();
    let samples = if count > samples { samples.div_ceil(16).max(samples.min(4)) } else { count };
    (0..samples).map(|sample| sample * count / samples).chain(count.checked_sub(1)).all(|ordinal| {
        let mut header = [0; HEADER];
        places.find(&[ordinal]).is_ok_and(|found| {
            file.read_exact_at(&mut header, found[0].offset).is_ok() && framing::length(&header) == Some(found[0].len)
        })
    })
}
