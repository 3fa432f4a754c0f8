//! Micro-benchmarks of the core, on one thread: `cargo bench -p tfrio-core`.
//!
//! With the arguments `GROUP NAME COUNT`, it only runs one of them that many times, for counting instructions.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tfrio_core::example::{Message, varint};
use tfrio_core::padded::{PAD, Padded};
use tfrio_core::parse::{Parser, Row};
use tfrio_core::random::mix;
use tfrio_core::source::{Content, ReadOptions, Scanner};
use tfrio_core::write::wire::{self, field};
use tfrio_core::{checksum, framing};
use tfrio_image::{Decoder, Simd};

/// Prints the best rate of many short runs. One call of `work` handles `amount` units.
fn report<T>(name: &str, amount: usize, unit: &str, mut work: impl FnMut() -> T) {
    if let [_, _, chosen, count] = &Vec::from_iter(std::env::args())[..] {
        let count = if chosen == name { count.parse().expect("a count") } else { 0 };
        return (0..count).for_each(|_| drop(black_box(work())));
    }
    let (began, mut best) = (Instant::now(), Duration::MAX);
    while began.elapsed() < Duration::from_millis(200) {
        let start = Instant::now();
        black_box(work());
        best = best.min(start.elapsed());
    }
    println!("{name:<56}{:>10.1} M{unit}/s", amount as f64 / best.as_secs_f64() / 1e6);
}

fn varint_bytes(value: u64) -> Vec<u8> {
    let mut out = Vec::new();
    wire::put_varint(&mut out, value);
    out
}

fn checksums() {
    let data: Vec<u8> = (0..1 << 18).map(|index| mix(0, index) as u8).collect();
    for length in [61, 1201, 65_536] {
        for backend in checksum::backends() {
            let work = || data.chunks(length).fold(0, |sum, chunk| sum ^ (backend.crc32c)(chunk));
            report(&format!("crc32c, {}, {length} bytes", backend.name), data.len(), "B", work);
        }
    }
}

fn frames() {
    for length in [100, 1000] {
        let mut file = Vec::new();
        (0..(512 << 10) / length).for_each(|_| framing::append(&mut file, &vec![7; length]));
        let (size, file) = (file.len(), Arc::new(file));
        let work = || Scanner::new(Content::Plain(file.clone()), ReadOptions::default(), 0).range(size, 0, true);
        report(&format!("copy, frame and check, {length} bytes"), size, "B", work);
    }
}

fn varints() {
    for bits in [7, 15, 64] {
        let value = |index| mix(1, index) >> (64 - bits) >> (mix(2, index) % bits);
        let mut bytes: Vec<u8> = (0..4096).flat_map(|index| varint_bytes(value(index))).collect();
        bytes.extend([0; PAD]);
        let (packed, mut out) = (Padded::new(&bytes, bytes.len() - PAD), vec![0; 4096]);
        report(&format!("varints of up to {bits} bits"), 4096, " values", || varint::decode(packed, &mut out));
        report(&format!("varints of up to {bits} bits, portable"), 4096, " values", || {
            varint::decode_portable(packed, &mut out)
        });
    }
}

fn parsing() {
    let keys: Vec<String> = (0..40).map(|number| format!("feature-number-{number}")).collect();
    let fixed = json!({"fixed": {"shape": [], "default": null, "unset_is_missing": true}});
    let column = |key: &String| {
        json!({"key": key.as_bytes(), "in_lists": false, "dtype": "int64", "source": fixed, "layout": "stack",
               "casts": [], "length_casts": []})
    };
    let spec = json!({
        "columns": keys.iter().map(column).collect::<Vec<_>>(), "single": false, "exhaustive": false,
        "mark_padding": false, "stacks": [], "bucket": null, "max_batch_bytes": 1 << 30, "max_nesting": 100,
    });
    let parser = Parser::new(serde_json::from_value(spec).expect("a valid spec"));
    for (order, stride) in [("in one order", 0), ("in changing order", 7)] {
        let record = |row: usize| {
            let entry = |(key, index): (&String, u64)| {
                let feature = field(3, &field(1, &varint_bytes(mix(row as u64, index) >> 44)));
                field(1, &[field(1, key.as_bytes()), field(2, &feature)].concat())
            };
            let entries: Vec<u8> = keys.iter().cycle().skip(row * stride % 40).zip(0..40).flat_map(entry).collect();
            [field(1, &entries), vec![0; PAD]].concat()
        };
        let records: Vec<Vec<u8>> = (0..256).map(record).collect();
        let rows: Vec<Row<'_>> = records.iter().map(|data| Row::new(Padded::new(data, data.len() - PAD), 0)).collect();
        report(&format!("parse 40 scalars {order}"), rows.len(), " records", || parser.parse(&rows).is_ok());
        report("  plain decoder", rows.len(), " records", || rows.iter().all(|row| Message::decode(row.data).is_ok()));
    }
}

/// The photograph that `JPEG` names, or else waves with noise on them.
fn photograph() -> Vec<u8> {
    use libjpeg_turbo_rs::{Encoder, PixelFormat, Subsampling};
    if let Some(path) = std::env::var_os("JPEG") {
        return std::fs::read(path).expect("a file");
    }
    let sample = |at: u64| (at / 3 % 160 + at / 960 + mix(3, at) % 24) as u8;
    let pixels = Vec::from_iter((0..160 * 120 * 3).map(sample));
    Encoder::new(&pixels, 160, 120, PixelFormat::Rgb)
        .subsampling(Subsampling::S420)
        .quality(92)
        .encode()
        .expect("a JPEG")
}

fn images() {
    let file = photograph();
    let cases = [
        ("accurate DCT", json!({}), Some(false)),
        ("fast DCT", json!({"dct_method": "INTEGER_FAST"}), Some(true)),
        ("resized", json!({"transform": {"size": [96, 96], "dtype": "float32"}}), None),
    ];
    for (case, options, is_fast) in cases {
        let decoder: Decoder = serde_json::from_value(options).expect("valid options");
        let [height, width, _] = decoder.stored_shape(&file).expect("a JPEG");
        let samples: usize = decoder.shape(&file, 0).expect("a shape").iter().product();
        let mut out = vec![0; samples * decoder.transform.dtype().size()];
        for (note, simd) in [("", Simd::detect()), (", portable", Simd::default())] {
            let work = || decoder.decode_with(simd, &file, 0, &mut out).is_ok();
            report(&format!("JPEG, {case}{note}"), height * width, " pixels", work);
        }
        if let Some(is_fast) = is_fast {
            let theirs = || libjpeg_turbo_rs::Decoder::new(&file)?.with_fast_dct(is_fast).decode_image();
            report(&format!("JPEG, {case}, libjpeg-turbo-rs"), height * width, " pixels", theirs);
        }
    }
}

fn main() {
    let groups: [(&str, fn()); _] =
        [("checksums", checksums), ("frames", frames), ("varints", varints), ("parsing", parsing), ("images", images)];
    let chosen = std::env::args().nth(1).filter(|word| !word.starts_with('-'));
    groups.iter().filter(|(name, _)| chosen.as_ref().is_none_or(|chosen| chosen == name)).for_each(|(_, run)| run());
}
