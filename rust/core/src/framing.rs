//! The frame around each record, over byte slices. Files, streams and the writer all use it.
//!
//! A frame is `u64 length, u32 checksum of the length, data, u32 checksum of the data`, little-endian.

use crate::checksum::masked;

pub const HEADER: usize = 12;
pub const FOOTER: usize = 4;
/// What a frame adds to its data.
pub const OVERHEAD: usize = HEADER + FOOTER;

#[inline]
pub fn header(length: u64) -> [u8; HEADER] {
    let mut header = [0; HEADER];
    header[..8].copy_from_slice(&length.to_le_bytes());
    header[8..].copy_from_slice(&masked(&length.to_le_bytes()).to_le_bytes());
    header
}

#[inline(always)]
pub fn footer(data: &[u8]) -> [u8; FOOTER] {
    masked(data).to_le_bytes()
}

/// Appends one whole frame.
pub fn append(out: &mut Vec<u8>, data: &[u8]) {
    out.reserve(data.len() + OVERHEAD);
    out.extend_from_slice(&header(data.len() as u64));
    out.extend_from_slice(data);
    out.extend_from_slice(&footer(data));
}

/// The length that a header states, whether or not its checksum agrees.
#[inline]
pub fn claimed_length(header: &[u8; HEADER]) -> u64 {
    bytemuck::pod_read_unaligned::<u64>(&header[..8]).to_le()
}

/// The data's length, if `bytes` start with a whole header whose checksum agrees.
#[inline(always)]
pub fn length(bytes: &[u8]) -> Option<u64> {
    let header = bytes.first_chunk::<HEADER>()?;
    (header[8..] == masked(&header[..8]).to_le_bytes()).then(|| claimed_length(header))
}

/// Whether the data of a whole frame agrees with its footer.
#[inline(always)]
pub fn data_is_intact(frame: &[u8]) -> bool {
    let (data, stored) = frame[HEADER..].split_at(frame.len() - OVERHEAD);
    stored == footer(data)
}

/// The first position that holds a good header with a length of at most `longest`.
pub fn find_header(bytes: &[u8], longest: u64) -> Option<usize> {
    bytes.windows(HEADER).position(|window| {
        window.first_chunk().is_some_and(|header| claimed_length(header) <= longest) && length(window).is_some()
    })
}

/// The lengths that a bad header would hold had only one of its two parts been hit: the one that it states, and any
/// that differs from it in one byte and agrees with the stored checksum.
pub fn plausible_lengths(bad: &[u8; HEADER]) -> impl Iterator<Item = u64> + use<> {
    let (bad, claimed) = (*bad, claimed_length(bad));
    let neighbours = (0..8).flat_map(move |byte| (1..=255u64).map(move |change| claimed ^ (change << (8 * byte))));
    std::iter::once(claimed).chain(neighbours.filter(move |&length| header(length)[8..] == bad[8..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(data: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        append(&mut out, data);
        out
    }

    #[test]
    fn writes_the_bytes_that_tensorflow_does() {
        assert_eq!(framed(b""), b"\0\0\0\0\0\0\0\0\x29\x03\x98\x07\xd8\xea\x82\xa2");
        assert_eq!(framed(b"abc"), b"\x03\0\0\0\0\0\0\0\xb0\x99\x49\x0eabc\x6e\x57\xf1\x21");
    }

    #[test]
    fn any_flipped_bit_fails_a_check() {
        let good = framed(b"some data");
        assert!(length(&good) == Some(9) && data_is_intact(&good));
        for bit in 0..good.len() * 8 {
            let mut bad = good.clone();
            bad[bit / 8] ^= 1 << (bit % 8);
            if bit < HEADER * 8 {
                assert_eq!(length(&bad), None);
                assert!(plausible_lengths(bad.first_chunk().unwrap()).any(|length| length == 9));
            } else {
                assert!(!data_is_intact(&bad));
            }
        }
    }

    #[test]
    fn finds_a_header_after_junk() {
        let bytes = [&[0u8; 37][..], &framed(b"abc")].concat();
        assert_eq!(find_header(&bytes, 3), Some(37));
        assert_eq!(find_header(&bytes, 2), None);
    }
}
