use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use flate2::write::{GzEncoder, ZlibEncoder};

use super::{Blocks, Fast, INPUT_BYTES, Inflater, Points, WINDOW};
use crate::random::testing::Dice;
use crate::source::Compression;

/// Stretches of noise, of few letters and of repeats, so that a stream has blocks of every kind.
fn data(length: usize) -> Vec<u8> {
    let (mut dice, mut data) = (Dice(length as u64), Vec::new());
    while data.len() < length {
        let (letters, count) = ([256, 256, 4, 20][dice.below(4)], dice.below(length / 12));
        data.extend((0..count).map(|_| dice.below(letters) as u8));
        let from = data.len() - dice.below(data.len().min(WINDOW));
        data.extend_from_within(from..);
    }
    data
}

fn compressed(data: &[u8], compression: Compression, level: u32) -> Vec<u8> {
    let (mut stream, level) = (Vec::new(), flate2::Compression::new(level));
    match compression {
        Compression::Gzip => GzEncoder::new(&mut stream, level).write_all(data).unwrap(),
        _ => ZlibEncoder::new(&mut stream, level).write_all(data).unwrap(),
    }
    stream
}

/// What inflates, and whether the end is clean.
fn drained(mut inflater: impl Read) -> (Vec<u8>, bool) {
    let mut data = Vec::new();
    let is_clean = inflater.read_to_end(&mut data).is_ok();
    (data, is_clean)
}

fn by_both_codecs(stream: &[u8], compression: Compression) -> [(Vec<u8>, bool); 2] {
    let blocks = Inflater::with(stream, INPUT_BYTES, Blocks::new(compression, Arc::default()));
    [drained(Inflater::new(stream, compression)), drained(blocks)]
}

#[test]
fn a_stream_inflates_from_each_of_its_points() {
    let (data, mut bits_met) = (data(3 << 20), [false; 8]);
    for (compression, level) in [Compression::Gzip, Compression::Zlib].into_iter().cycle().zip([0, 1, 2, 4, 6, 7]) {
        let members = data.chunks(data.len() / 3).map(|member| compressed(member, compression, level));
        let (stream, points) = (members.collect::<Vec<_>>().concat(), Arc::<Mutex<Points>>::default());
        let inflater = Inflater::with(&stream[..], 1000, Blocks::new(compression, Arc::clone(&points)));
        assert!(drained(inflater) == (data.clone(), true));
        for point in &points.lock().unwrap().list {
            let (before, after) = data.split_at(point.offset as usize);
            let (window, byte) = (&before[before.len().saturating_sub(WINDOW)..], point.bit as usize / 8);
            let (codec, first) = Fast::resumed(compression, window, stream[byte], point.bit as u32 % 8).unwrap();
            let first = [first];
            assert!(drained(Inflater::with(first.chain(&stream[byte + 1..]), 777, codec)) == (after.to_vec(), true));
            bits_met[point.bit as usize % 8] = true;
        }
    }
    assert_eq!(bits_met, [true; 8]);
}

#[test]
fn a_cut_stream_gives_all_that_zlib_does() {
    let stream = compressed(&data(2000), Compression::Gzip, 6);
    for length in 1..stream.len() {
        let [fast, zlib] = by_both_codecs(&stream[..length], Compression::Gzip);
        assert!(fast == zlib && !fast.1, "{length} bytes");
    }
}

#[test]
fn a_wrong_checksum_comes_after_all_the_data() {
    for compression in [Compression::Gzip, Compression::Zlib] {
        let data = data(600_000);
        let mut stream = compressed(&data, compression, 6);
        *stream.last_mut().unwrap() ^= 1;
        assert!(by_both_codecs(&stream, compression).iter().all(|found| *found == (data.clone(), false)));
    }
}

#[test]
fn zeros_may_follow_the_last_member_but_nothing_may_follow_them() {
    let member = compressed(b"data", Compression::Gzip, 6);
    let padded = [&member[..], &[0; 300_000]].concat();
    assert_eq!(drained(Inflater::new(&padded[..], Compression::Gzip)), (b"data".to_vec(), true));
    assert!(!drained(Inflater::new(&padded[..], Compression::Gzip).refusing_padding()).1);
    assert!(!drained(Inflater::new(&[padded, member].concat()[..], Compression::Gzip)).1);
}
