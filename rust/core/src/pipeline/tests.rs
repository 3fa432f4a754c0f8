//! Whole pipelines over a source that fails, or gives short reads.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::write::GzEncoder;

use super::{Element, Node, Order, Pipeline, Plan, Tuning, Work, build_index};
use crate::framing::{self, OVERHEAD};
use crate::records::{Access, Files, Inflation, Skipped};
use crate::source::{InOrder, Medium, Opened, ReadAt, ReadOptions, Stop, Storage};
use crate::{Error, ErrorKind, Result};

const NEVER: u64 = u64::MAX;

/// A file in memory whose reads are counted, cut short, and fail from the `fails_at`th on or only then.
struct Flaky {
    bytes: Vec<u8>,
    longest_read: usize,
    fails_at: u64,
    recovers: bool,
    reads: AtomicU64,
    bytes_read: AtomicU64,
}

impl Flaky {
    fn new(bytes: &[u8]) -> Self {
        let (reads, bytes_read) = Default::default();
        Self { bytes: bytes.to_vec(), longest_read: usize::MAX, fails_at: NEVER, recovers: false, reads, bytes_read }
    }
}

impl ReadAt for Flaky {
    fn size(&self) -> u64 {
        self.bytes.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let number = self.reads.fetch_add(1, Ordering::Relaxed);
        if number == self.fails_at || (number > self.fails_at && !self.recovers) {
            return Err(io::Error::other("the cable fell out").into());
        }
        let length = buffer.len().min(self.longest_read);
        let count = self.bytes.read_at(&mut buffer[..length], offset)?;
        self.bytes_read.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

struct Stored(Arc<Flaky>, Medium);

impl Storage for Stored {
    fn name(&self) -> &str {
        "flaky"
    }

    fn medium(&self) -> Medium {
        self.1
    }

    fn open(&self, _: &Stop) -> Result<Opened> {
        let file = Arc::clone(&self.0);
        Ok(if self.1 == Medium::Pipe { Opened::Stream(InOrder::boxed(file)) } else { Opened::Seekable(file) })
    }
}

/// How a test reads its file.
#[derive(Clone, Copy, Debug)]
enum Way {
    InOrder(Medium),
    Deferred,
    ByIndex,
}

const STREAMING: [Way; 3] = [Way::InOrder(Medium::Disk), Way::InOrder(Medium::Remote), Way::InOrder(Medium::Pipe)];

#[derive(Default)]
struct Reading {
    records: Vec<Vec<u8>>,
    skipped: Vec<Skipped>,
    error: Option<Error>,
}

fn plan(file: &Arc<Flaky>, way: Way, options: ReadOptions) -> Result<Plan> {
    let medium = if let Way::InOrder(medium) = way { medium } else { Medium::Disk };
    let files = Arc::new(Files::new(vec![Arc::new(Stored(Arc::clone(file), medium))], options));
    let input = Arc::new(match way {
        Way::InOrder(_) => return Ok(Arc::new(Node::Files { files, cycle: 1, access: Access::Checked })),
        Way::Deferred => Node::Files { files, cycle: 1, access: Access::Deferred },
        Way::ByIndex => Node::Indexed {
            index: Arc::new(build_index(&files, Inflation::ForMemory, 2, &())?),
            order: Order::Files { cycle: 1 },
            checked: false,
        },
    });
    Ok(Arc::new(Node::Ahead {
        input,
        work: Arc::new(Work::Check { parser: None, skip: options.skip }),
        background: true,
    }))
}

fn read(file: &Arc<Flaky>, way: Way, options: ReadOptions) -> Reading {
    let mut reading = Reading::default();
    let mut run = || {
        let mut pipeline = Pipeline::new(&plan(file, way, options)?, 0, Tuning::for_threads(2), None, &())?;
        while let Some(Element::Records(records)) = pipeline.next(&())? {
            reading.records.push(records.get(0).bytes().to_vec());
        }
        reading.skipped = pipeline.take_skipped();
        Ok(())
    };
    reading.error = run().err();
    reading
}

fn skipping() -> ReadOptions {
    ReadOptions { skip: true, ..ReadOptions::default() }
}

/// Records of about `size` bytes, no two alike.
fn records(count: usize, size: usize) -> Vec<Vec<u8>> {
    let record =
        |number: usize| (0..size + number % 7).map(|at| crate::random::mix(number as u64, at as u64) as u8).collect();
    (0..count).map(record).collect()
}

fn framed(records: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    records.iter().for_each(|record| framing::append(&mut bytes, record));
    bytes
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Each way to read the records, with the file that it reads.
fn cases(records: &[Vec<u8>]) -> impl Iterator<Item = (Way, Vec<u8>)> {
    let plain = framed(records);
    let compressed: Vec<_> = STREAMING.into_iter().chain([Way::ByIndex]).map(|way| (way, gzipped(&plain))).collect();
    STREAMING.into_iter().chain([Way::Deferred, Way::ByIndex]).map(move |way| (way, plain.clone())).chain(compressed)
}

#[test]
fn short_reads_change_nothing() {
    for (records, longest_reads) in [(records(40, 20), [1, 5, 13]), (records(30, 40_000), [997, 4096, 50_000])] {
        for (way, bytes) in cases(&records) {
            for longest_read in longest_reads {
                let reading = read(&Arc::new(Flaky { longest_read, ..Flaky::new(&bytes) }), way, skipping());
                assert!(reading.error.is_none() && reading.skipped.is_empty(), "{way:?}, reads of {longest_read}");
                assert!(reading.records == records, "{way:?}, reads of {longest_read}");
            }
        }
    }
}

/// A failure of the storage is no damage, so skipping must not hide it. A read that is made again may hide it.
#[test]
fn a_failed_read_is_an_error_after_a_prefix_of_the_records() {
    for (records, longest_read) in
        [(records(20, 30), 100), (records(6000, 200), 200_000), (records(12, 90_000), 200_000)]
    {
        for (way, bytes) in cases(&records) {
            for (recovers, options) in [(false, ReadOptions::default()), (false, skipping()), (true, skipping())] {
                let mut errors = 0;
                for fails_at in 0.. {
                    let file = Arc::new(Flaky { longest_read, fails_at, recovers, ..Flaky::new(&bytes) });
                    let (reading, case) = (read(&file, way, options), format!("{way:?}, read {fails_at}"));
                    assert!(records.starts_with(&reading.records) && reading.skipped.is_empty(), "{case}");
                    if let Some(error) = reading.error {
                        let found = (error.kind, error.path.as_deref(), &*error.reason);
                        assert_eq!(found, (ErrorKind::Unknown, Some("flaky"), "the cable fell out"), "{case}");
                        errors += 1;
                    } else {
                        assert_eq!(reading.records.len(), records.len(), "{case}");
                    }
                    if file.reads.load(Ordering::Relaxed) <= fails_at {
                        break;
                    }
                }
                assert!(errors > 0, "{way:?}");
            }
        }
    }
}

#[test]
fn many_headers_that_claim_much_are_searched_past_in_linear_time() {
    let records = records(4000, 1000);
    let (mut bytes, mut offset) = (framed(&records), 0);
    for (number, record) in records.iter().enumerate() {
        if number % 20 == 10 {
            bytes[offset..offset + 12].copy_from_slice(b"\x01\x02\x1f\0\0\0\0\0junk");
        }
        offset += record.len() + OVERHEAD;
    }
    let file = Arc::new(Flaky::new(&bytes));
    let reading = read(&file, Way::InOrder(Medium::Disk), skipping());
    assert_eq!((reading.records.len(), reading.skipped.len()), (3800, 200));
    assert!(file.bytes_read.load(Ordering::Relaxed) < bytes.len() as u64 * 3 / 2);
}

#[test]
fn a_record_over_the_limit_is_skipped_unread() {
    let records = [b"before".to_vec(), vec![7; 30 << 20], b"after".to_vec()];
    let file = Arc::new(Flaky::new(&framed(&records)));
    let reading = read(&file, Way::InOrder(Medium::Disk), ReadOptions { max_record_bytes: 100, ..skipping() });
    assert_eq!(reading.records, [&b"before"[..], b"after"]);
    assert_eq!(reading.skipped[0].length, Some((30 << 20) + OVERHEAD as u64));
    assert!(file.bytes_read.load(Ordering::Relaxed) < 15 << 20);
}

#[test]
fn a_damaged_state_is_an_error() {
    let file = Arc::new(Flaky::new(&framed(&records(40, 20))));
    let input = plan(&file, Way::InOrder(Medium::Disk), ReadOptions::default()).unwrap();
    let plan = Arc::new(Node::Shuffle { input, size: 4, seed: 1, reshuffle: true });
    let mut pipeline = Pipeline::new(&plan, 0, Tuning::for_threads(1), None, &()).unwrap();
    pipeline.next(&()).unwrap();
    let state = pipeline.save().unwrap();
    for length in 0..state.len() {
        let error = Pipeline::new(&plan, 0, Tuning::for_threads(1), Some(&state[..length]), &()).err().unwrap();
        assert_eq!(error.kind, ErrorKind::InvalidArgument);
    }
}
