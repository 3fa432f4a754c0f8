use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use super::{Builder, Entrances, Packed, Places, bookmarked, bookmarking};
use crate::framing::OVERHEAD;
use crate::random::testing::Dice;
use crate::source::inflate::{Blocks, Inflater, Points};
use crate::source::storage::Stamp;
use crate::source::{Compression, ReadAt};

fn built(sizes: &[u64]) -> Builder {
    let mut frames = Builder::default();
    sizes.iter().for_each(|&size| frames.push(size));
    frames
}

fn frames_of(places: &Places) -> crate::Result<Vec<(u64, u64)>> {
    let entries = places.find(&Vec::from_iter(0..places.frames()))?;
    Ok(entries.iter().map(|entry| (entry.offset, entry.len + OVERHEAD as u64)).collect())
}

#[test]
fn every_frame_is_found_at_any_width_in_memory_or_not() {
    let mut dice = Dice(0);
    for (count, largest) in [(0, 0), (1, 239), (64, 240), (65, 70_000), (1000, 200), (200, 1 << 40)] {
        let sizes: Vec<u64> =
            (0..count).map(|at| (OVERHEAD + dice.below(largest * (at + 1) / count + 1)) as u64).collect();
        let starts = sizes.iter().scan(0, |end, size| Some(std::mem::replace(end, *end + size)));
        let (expected, places) =
            (Vec::from_iter(starts.zip(sizes.clone())), Places::new(built(&sizes), None, Vec::new()));
        let (bytes, text) = (Arc::new(places.to_bytes().unwrap()), Arc::new(places.to_dali().unwrap()));
        let saved = [0, u64::MAX].map(|most_bytes| Places::open(bytes.clone(), most_bytes).unwrap());
        for places in saved.into_iter().chain([places, Places::from_dali(text, u64::MAX).unwrap()]) {
            assert_eq!((frames_of(&places).unwrap(), &places.to_bytes().unwrap()), (expected.clone(), &*bytes));
        }
    }
}

#[test]
fn version_1_is_laid_out_as_it_was_saved() {
    let (index, _) = built(&[16, 300, 17]).finish(None);
    assert_eq!((index.len(), &index[..16]), (140 + 88, &b"\0\0\0\0\0\0\0\0\x10\0\x2c\x01\x11\0\0\0"[..]));
    assert_eq!(crate::checksum::crc32c(&index), 3_250_315_969);
}

#[test]
fn any_flipped_bit_is_noticed() {
    let (index, _) = built(&[20; 100]).finish(None);
    for bit in 0..index.len() * 8 {
        let mut bad = index.clone();
        bad[bit / 8] ^= 1 << (bit % 8);
        assert!(Places::open(Arc::new(bad.clone()), u64::MAX).is_none());
        assert!(Places::open(Arc::new(bad), 0).is_none_or(|places| frames_of(&places).is_err()));
    }
}

#[test]
fn holes_keep_their_numbers() {
    let places = Places::new(built(&[20; 7]), None, vec![0, 2, 2]);
    assert_eq!(Vec::from_iter((0..places.records()).map(|position| places.ordinal(position))), [1, 2, 5, 6]);
    assert_eq!(Vec::from_iter((0..9).map(|ordinal| places.position(ordinal))), [0, 0, 1, 2, 2, 2, 3, 4, 4]);
}

/// At level 1 the whole stream is one block, and at level 6 a block of these bytes inflates to several pieces.
#[test]
fn any_range_of_a_compressed_file_is_read_however_large_its_blocks() {
    let data: Vec<u8> = (0..20u32 << 20).map(|at| if at % 4099 < 3 { (at / 4099) as u8 } else { 7 }).collect();
    for level in [0, 1, 6] {
        let (mut stream, points) = (Vec::new(), Arc::<Mutex<Points>>::default());
        flate2::write::GzEncoder::new(&mut stream, flate2::Compression::new(level)).write_all(&data).unwrap();
        let mut inflater = Inflater::with(&stream[..], 1 << 16, Blocks::new(Compression::Gzip, Arc::clone(&points)));
        inflater.read_to_end(&mut Vec::new()).unwrap();
        let (points, file_size) = (std::mem::take(&mut *points.lock().unwrap()), stream.len() as u64);
        let packed = Packed { compression: Compression::Gzip, points, file_size, trailer: Vec::new() };
        let places = Arc::new(Places::new(built(&[data.len() as u64]), Some(packed), Vec::new()));
        let (file, mut dice) = (Entrances::new(Arc::new(stream), places).unwrap().content(), Dice(level.into()));
        for _ in 0..20 {
            let start = dice.below(data.len());
            let end = data.len().min(start + dice.below(3 << 20));
            assert!(file.read_range(start as u64..end as u64).unwrap() == data[start..end], "level {level}");
        }
    }
}

/// Bytes that pass for a local file, with this inode.
struct Stamped(Vec<u8>, u64);

impl ReadAt for Stamped {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> crate::Result<usize> {
        self.0.read_at(buffer, offset)
    }

    fn stamp(&self) -> Option<Stamp> {
        Some(Stamp { file: (0, self.1), size: self.size(), changed: Default::default() })
    }
}

#[test]
fn a_whole_first_pass_leaves_bookmarks_from_which_any_range_is_read() {
    let mut dice = Dice(0);
    let data: Vec<u8> = (0..14 << 20).map(|at| dice.below(if at % 9000 < 7000 { 128 } else { 2 }) as u8).collect();
    for (inode, (member_bytes, level)) in (0..).zip([(data.len(), 2), (data.len(), 0), (3 << 19, 1), (65_000, 2)]) {
        let mut stream = Vec::new();
        for member in data.chunks(member_bytes) {
            flate2::write::GzEncoder::new(&mut stream, flate2::Compression::new(level)).write_all(member).unwrap();
        }
        let file: Arc<dyn ReadAt> = Arc::new(Stamped([stream, vec![0; 100]].concat(), inode));
        let (mut first_pass, mut read) = (bookmarking(Arc::clone(&file), Compression::Gzip), vec![0; data.len() - 1]);
        first_pass.read_exact(&mut read).unwrap();
        assert!(bookmarked(&file, Compression::Gzip).is_none());
        first_pass.read_to_end(&mut read).unwrap();
        let content = bookmarked(&file, Compression::Gzip).unwrap();
        assert!(read == data && content.is_divisible() && content.size() == data.size());
        for start in (0..data.len()).step_by(1_000_000).rev() {
            let end = data.len().min(start + 1_000_000);
            assert!(content.read_range(start as u64..end as u64).unwrap() == data[start..end], "{member_bytes}");
        }
    }
}
