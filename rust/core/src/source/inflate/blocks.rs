//! The codec for indexing: zlib, which alone tells where each block begins.

use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use libz_rs_sys as zlib;

use super::codec::{Codec, OUTPUT_BYTES, Step};
use super::points::{Points, WINDOW};
use crate::process::lock;
use crate::source::options::Compression;

/// In `data_type`: the unused bits of the last byte read, and two flags.
const UNUSED_BITS: i32 = 63;
const IN_LAST_BLOCK: i32 = 64;
const AT_BOUNDARY: i32 = 128;

pub struct Blocks {
    compression: Compression,
    stream: Box<zlib::z_stream>,
    output: Vec<u8>,
    filled: usize,
    read: u64,
    written: u64,
    points: Arc<Mutex<Points>>,
}

// SAFETY: the stream's state is its own, and its other pointers are set anew before each call.
unsafe impl Send for Blocks {}

impl Blocks {
    pub fn new(compression: Compression, points: Arc<Mutex<Points>>) -> Self {
        let (mut stream, size) = (Box::<zlib::z_stream>::default(), size_of::<zlib::z_stream>() as i32);
        let window_bits = if compression == Compression::Gzip { 15 + 16 } else { 15 };
        // SAFETY: the stream is a fresh one. If this fails, each later call does.
        unsafe { zlib::inflateInit2_(&mut *stream, window_bits, zlib::zlibVersion(), size) };
        Self { compression, stream, output: vec![0; OUTPUT_BYTES], filled: 0, read: 0, written: 0, points }
    }

    fn note_boundary(&mut self) {
        let mut points = lock(&self.points);
        if points.wants(self.written) {
            let (mut window, mut length) = (vec![0; WINDOW], 0);
            // SAFETY: no window is longer than this buffer.
            unsafe { zlib::inflateGetDictionary(&*self.stream, window.as_mut_ptr(), &mut length) };
            let bit = 8 * self.read - (self.stream.data_type & UNUSED_BITS) as u64;
            points.add(self.written, bit, &window[..length as usize]);
        }
    }

    fn complaint(&self) -> String {
        // SAFETY: a message is a static C string.
        let message = (!self.stream.msg.is_null()).then(|| unsafe { CStr::from_ptr(self.stream.msg) });
        message.map_or("it does not inflate".into(), |message| message.to_string_lossy().into())
    }
}

impl Codec for Blocks {
    fn compression(&self) -> Compression {
        self.compression
    }

    fn inflate(&mut self, input: &[u8]) -> Step {
        let stream = &mut *self.stream;
        (stream.next_in, stream.avail_in) = (input.as_ptr(), input.len() as u32);
        (stream.next_out, stream.avail_out) = (self.output.as_mut_ptr(), OUTPUT_BYTES as u32);
        // SAFETY: both buffers have the lengths that were just given.
        let status = unsafe { zlib::inflate(stream, zlib::Z_BLOCK) };
        let read = input.len() - stream.avail_in as usize;
        self.filled = OUTPUT_BYTES - stream.avail_out as usize;
        (self.read, self.written) = (self.read + read as u64, self.written + self.filled as u64);
        let outcome = match status {
            zlib::Z_STREAM_END => {
                // SAFETY: the stream has been set up.
                unsafe { zlib::inflateReset(stream) };
                Ok(true)
            }
            zlib::Z_OK | zlib::Z_BUF_ERROR => {
                if stream.data_type & (AT_BOUNDARY | IN_LAST_BLOCK) == AT_BOUNDARY {
                    self.note_boundary();
                }
                Ok(false)
            }
            _ => Err(self.complaint()),
        };
        Step { read, outcome }
    }

    fn output(&self) -> &[u8] {
        &self.output[..self.filled]
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        // SAFETY: the stream is not used again.
        unsafe { zlib::inflateEnd(&mut *self.stream) };
    }
}
