//! What cannot be reached from Python: a failure at every step of a sink, and any number of threads.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::sync::{Arc, Mutex};

use super::deflate::{BLOCK, Deflater};
use super::*;
use crate::process::lock;
use crate::{Error, Result};

const GZIP: Compression = Compression {
    container: Container::Gzip,
    level: 6,
    window_bits: 15,
    mem_level: 9,
    strategy: 0,
    independent_blocks: false,
};

struct Disk {
    files: BTreeMap<OsString, Vec<u8>>,
    steps_left: usize,
}

struct Flaky {
    disk: Arc<Mutex<Disk>>,
    name: OsString,
    data: Vec<u8>,
}

impl Flaky {
    fn step(&self, change: impl FnOnce(&mut BTreeMap<OsString, Vec<u8>>)) -> Result<()> {
        let mut disk = lock(&self.disk);
        // Only one step fails, so a writer that went on would be noticed.
        disk.steps_left = disk.steps_left.wrapping_sub(1);
        if disk.steps_left == usize::MAX {
            return Err(Error::exhausted("the disk is full"));
        }
        change(&mut disk.files);
        Ok(())
    }
}

impl Sink for Flaky {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.data.extend(bytes);
        self.step(|_| ())
    }
    fn checkpoint(&mut self, _: &[u8]) -> Result<()> {
        self.publish()
    }
    fn seal(&mut self) -> Result<()> {
        self.step(|_| ())
    }
    fn aim(&mut self, name: &OsStr) -> Result<()> {
        self.name = name.into();
        self.step(|_| ())
    }
    fn withdraw(&mut self) -> Result<()> {
        self.step(|files| drop(files.remove(&self.name)))
    }
    fn remove_index(&mut self) -> Result<()> {
        self.step(|_| ())
    }
    fn publish(&mut self) -> Result<()> {
        self.step(|files| drop(files.insert(self.name.clone(), self.data.clone())))
    }
    fn abandon(&mut self, _: bool) -> Option<OsString> {
        None
    }
}

#[test]
fn a_failure_at_any_step_never_leaves_a_whole_set_of_old_and_new_shards() {
    for split in [Split::RoundRobin(3), Split::Size(2 * 100_016)] {
        for steps_left in 0.. {
            let files = (0..3).map(|number| (format!("a{}", shard_suffix(number, 3)).into(), b"old".into())).collect();
            let disk = Arc::new(Mutex::new(Disk { files, steps_left }));
            let shared = disk.clone();
            let open: Opener =
                Box::new(move |name, _| Ok(Box::new(Flaky { disk: shared.clone(), name: name.into(), data: vec![] })));
            let mut writer = Writer::sharded(open, "a".as_ref(), "".as_ref(), Format::default(), split).unwrap();
            let written = (0..6).try_for_each(|_| writer.write(&[7; 100_000]));
            let closed = writer.close();
            let disk = lock(&disk);
            let old = disk.files.values().filter(|data| *data == b"old").count();
            let Err(error) = closed else {
                assert!(written.is_ok() && old == 0 && disk.files.len() == 3 && disk.steps_left < steps_left);
                break;
            };
            assert!(error.path.as_ref().unwrap().starts_with("a-0000"));
            assert!(old == 3 || disk.files.len() < 3);
            assert!(writer.write(b"").is_err() && writer.close().is_err());
        }
    }
}

#[test]
fn compressed_bytes_do_not_depend_on_threads_or_on_the_buffer() {
    let data: Vec<u8> = (0..5 * BLOCK as u64 + 17).map(|i| (i * i / 977 % 23) as u8).collect();
    let compress = |threads, blocks: usize| {
        let mut deflater = Deflater::new(GZIP, threads);
        let parts: Vec<_> = data.chunks(blocks * BLOCK).map(|part| deflater.compress(part).unwrap()).collect();
        [parts.concat(), deflater.ending()].concat()
    };
    let stream = compress(1, 1);
    assert!(stream == compress(2, 2) && stream == compress(8, 64));
    let mut inflated = Vec::new();
    flate2::read::GzDecoder::new(&stream[..]).read_to_end(&mut inflated).unwrap();
    assert!(inflated == data);
}

#[test]
fn varints_of_every_width_match_the_plain_loop() {
    for value in (0..64).flat_map(|bit| [(1u64 << bit) - 1, 1 << bit, u64::MAX >> bit, 0x5a5a_1234_9876_abcd >> bit]) {
        let (mut expected, mut rest) = (Vec::new(), value);
        while rest >= 0x80 {
            expected.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        expected.push(rest as u8);
        let mut found = Vec::new();
        wire::put_varint(&mut found, value);
        assert_eq!((wire::varint_size(value), found), (expected.len(), expected));
    }
}
