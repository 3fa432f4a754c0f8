//! A saved index beside a file.

use std::sync::Arc;

use tfrio_core::checksum::crc32c;
use tfrio_core::random::mix;
use tfrio_core::source::index::{Entrances, Thrift, trusted};
use tfrio_core::source::{Memory, ReadAt, ReadOptions};

const FOOTER: usize = 88;

/// Puts the checksums right, so that a changed index gets past them.
fn reseal(index: &mut [u8]) -> Option<()> {
    let (body, footer) = index.split_last_chunk_mut::<FOOTER>()?;
    let number = |at: usize| u32::from_le_bytes(*footer[at..].first_chunk().expect("a field")) as usize;
    let (digest, windows, points, width) = (number(4), number(48), number(56), number(68));
    let (points, pages) = body.get_mut(windows..)?.split_at_mut_checked(points * 24)?;
    for (page, number) in pages.chunks_exact_mut(8 + 64 * width + 4).zip(0..) {
        let (content, checksum) = page.split_last_chunk_mut()?;
        *checksum = (crc32c(content) ^ mix(digest as u64, number) as u32).to_le_bytes();
    }
    footer[64..68].copy_from_slice(&crc32c(points).to_le_bytes());
    let checksum = crc32c(&footer[4..]);
    footer[..4].copy_from_slice(&checksum.to_le_bytes());
    Some(())
}

/// Takes a byte of flags, the file's size in two more, the file and the index. One that is trusted can be used.
pub fn index(data: &[u8]) {
    let Some((&[flags, low, high], rest)) = data.split_first_chunk() else { return };
    let Some((file, saved)) = rest.split_at_checked(u16::from_le_bytes([low, high]).into()) else { return };
    let (file, mut saved): (Arc<dyn ReadAt>, _) = (Arc::new(file.to_vec()), saved.to_vec());
    if flags & 1 == 1 {
        reseal(&mut saved);
    }
    let thrift = Thrift { held_bytes: u64::from(flags & 2) << 20, samples: (flags & 4).into() };
    let Some(places) = trusted(&Memory(Arc::new(saved)), &file, &ReadOptions::default(), thrift) else { return };
    drop((places.to_bytes(), places.to_dali()));
    let places = Arc::new(places);
    let mut content: Arc<dyn ReadAt> = file;
    if places.is_compressed() {
        let Ok(entrances) = Entrances::new(content, Arc::clone(&places)) else { return };
        content = Arc::new(entrances.content());
    }
    for entry in places.find(&Vec::from_iter(0..places.frames())).unwrap_or_default() {
        drop(content.read_exact_at(&mut [0; 16], entry.offset));
    }
}
