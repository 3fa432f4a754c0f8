//! Tells what a file is from its first bytes.

use std::io::Read;

use super::inflate::Inflater;
use super::options::Compression;
use crate::{Error, Result, framing};

/// How many bytes to look at.
pub const HEAD: usize = 512;

pub fn compression(head: &[u8], declared: Option<Compression>) -> Result<Compression> {
    // A good header comes first, since a record's length may spell the magic number of either container.
    let found = if framing::length(head).is_some() {
        Compression::Plain
    } else if head.starts_with(b"\x1f\x8b\x08") {
        Compression::Gzip
    } else if is_zlib(head) {
        Compression::Zlib
    } else if head.is_empty() || foreign(head).is_some() {
        return Ok(Compression::Plain);
    } else {
        // Damaged at its very start. The reader that is tried will say how.
        return Ok(declared.unwrap_or(Compression::Plain));
    };
    let Some(declared) = declared.filter(|&declared| declared != found).map(Compression::name) else {
        return Ok(found);
    };
    let name = found.name();
    let described = if found == Compression::Plain { "uncompressed".into() } else { format!("{name}-compressed") };
    Err(Error::data_loss(format!(
        "compression_type is {declared:?} but the file is {described}; leave compression_type out, or pass {name:?}"
    )))
}

/// One pair of bytes in a thousand passes for a zlib header, so the stream must also start to inflate.
fn is_zlib(head: &[u8]) -> bool {
    let [method, flags, ..] = *head else { return false };
    let starts_to_inflate = || {
        let mut inflater = Inflater::new(head, Compression::Zlib);
        inflater.read(&mut [0]).is_ok() || inflater.was_cut()
    };
    method & 0x8f == 8
        && u16::from_be_bytes([method, flags]).is_multiple_of(31)
        && !(head.len() >= framing::HEADER && is_text(head))
        && starts_to_inflate()
}

fn is_text(head: &[u8]) -> bool {
    let utf8 = std::str::from_utf8(head).map_or_else(|error| error.error_len().is_none(), |_| true);
    utf8 && head.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

/// A short varint, and what follows it.
fn varint(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (digits, rest) = bytes.split_at(bytes.iter().take(5).position(|&byte| byte < 0x80)? + 1);
    Some((digits.iter().rev().fold(0, |value, &byte| (value << 7) | usize::from(byte & 0x7f)), rest))
}

/// Whether the bytes open a map of features or of feature lists, with a key and then its value.
fn is_example(head: &[u8]) -> bool {
    let after_key = || {
        let head = head.strip_prefix(b"\x0a\0").unwrap_or(head);
        let (_, map) = varint(head.strip_prefix(b"\x0a").or(head.strip_prefix(b"\x12"))?)?;
        let (_, entry) = varint(map.strip_prefix(b"\x0a")?)?;
        let (length, key) = varint(entry.strip_prefix(b"\x0a")?)?;
        key.get(length)
    };
    after_key() == Some(&0x12)
}

/// The length of the first record, if the bytes are a snappy block that starts with a good header.
fn snappy_length(block: &[u8]) -> Option<u64> {
    let ((_, mut rest), mut out) = (varint(block)?, Vec::new());
    while out.len() < framing::HEADER {
        let tag = usize::from(*rest.split_off_first()?);
        let (length, back) = match tag & 3 {
            0 => {
                // A literal of over 60 bytes gives its length next, and holds all that is needed.
                rest = rest.get((tag >> 2).saturating_sub(59)..)?;
                out.extend(rest.split_off(..((tag >> 2) + 1).min(framing::HEADER))?);
                continue;
            }
            1 => (4 + ((tag >> 2) & 7), *rest.split_off_first()?),
            _ => ((tag >> 2) + 1, rest.split_off(..2)?[0]),
        };
        for _ in 0..length {
            out.push(*out.get(out.len().checked_sub(back.into())?)?);
        }
    }
    framing::length(&out)
}

/// The complaint about a file that is of some other known format.
pub fn foreign(head: &[u8]) -> Option<String> {
    const DECOMPRESS: &str = "decompress it first, as TFRecord files use only GZIP and ZLIB";
    const SIGNATURES: &[(&[u8], &str, &str)] = &[
        (b"version https://git-lfs", "a Git LFS pointer", "run `git lfs pull` to fetch the data"),
        (b"PAR1", "a Parquet file", "convert it with `tfrio convert`"),
        (b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f", "an ArrayRecord or Riegeli file", "read it with array_record"),
        (b"\x0a\x23\xd7\xce", "an MXNet RecordIO file", "read it with MXNet"),
        (b"\x89HDF", "an HDF5 file", "read it with h5py"),
        (b"ARROW1", "an Arrow file", "read it with pyarrow"),
        (b"PK\x03\x04", "a zip archive", "unzip it first"),
        (b"PK\x05\x06", "a zip archive", "unzip it first"),
        (b"\xff\x06\0\0sNaPpY", "a snappy file", DECOMPRESS),
        (b"\x82SNAPPY", "a snappy file", DECOMPRESS),
        (b"\x28\xb5\x2f\xfd", "a zstd file", DECOMPRESS),
        (b"\xfd7zXZ", "an xz file", DECOMPRESS),
        (b"BZh", "a bzip2 file", DECOMPRESS),
        (b"\x04\x22\x4d\x18", "an lz4 file", DECOMPRESS),
        (b"\x1f\x8b\x08", "a file that was gzipped twice", "gunzip it once"),
        (b"\x93NUMPY", "a numpy file", "load it with numpy"),
        (b"\x89PNG", "a PNG image", "pack folders of images with `tfrio pack`"),
        (b"\xff\xd8\xff", "a JPEG image", "pack folders of images with `tfrio pack`"),
    ];
    let head = &head[..head.len().min(HEAD)];
    let text = head.strip_prefix(b"\xef\xbb\xbf").unwrap_or(head).trim_ascii_start();
    let (what, fix) = match SIGNATURES.iter().find(|(signature, ..)| head.starts_with(signature)) {
        Some(&(_, what, fix)) => (what, fix),
        None if head.get(257..262) == Some(b"ustar") => ("a tar archive", "extract it first"),
        None if is_example(head) => {
            ("a serialized Example with no framing", "parse its bytes, or write them with TFRecordWriter")
        }
        // Bare, or after the lengths that TensorFlow and Hadoop put first.
        None if [0, 4, 8].iter().any(|&start| head.get(start..).and_then(snappy_length).is_some()) => {
            ("a raw snappy file", DECOMPRESS)
        }
        // The first byte of a cut header is often printable.
        None if head.len() < 3 || !is_text(head) => return None,
        None if text.starts_with(b"<") => ("an HTML or XML page", "the download probably failed, so fetch it again"),
        None if text.starts_with(b"{") => ("JSON text", "convert JSON Lines with `tfrio convert`"),
        None if text.iter().any(|byte| b",;\t".contains(byte)) => {
            ("CSV or other text", "read it with a CSV reader and write its rows with TFRecordWriter")
        }
        None => ("plain text", "check the path"),
    };
    Some(format!("this is not a TFRecord file: it looks like {what}; {fix}"))
}
