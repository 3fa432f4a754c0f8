//! The little of protobuf's encoding that writing needs.

/// The tag of a length-delimited field whose number is below 16.
pub const fn delimited(field: u8) -> u8 {
    field << 3 | 2
}

#[inline]
pub fn varint_size(value: u64) -> usize {
    // Bits divided by 7, rounded up, without a division.
    (((value | 1).ilog2() * 9 + 73) / 64) as usize
}

/// The size of a length-delimited field with this much content.
#[inline]
pub fn field_size(content: usize) -> usize {
    1 + varint_size(content as u64) + content
}

/// The bytes of a varint and how many of them count, if at most 8 do. No branch depends on the size, which in real
/// data cannot be predicted.
#[inline]
pub fn short_varint(value: u64) -> Option<([u8; 8], usize)> {
    if value >> 56 != 0 {
        return None;
    }
    let size = varint_size(value);
    let halves = (value & 0x0fff_ffff) | (value & 0x00ff_ffff_f000_0000) << 4;
    let pairs = (halves & 0x0000_3fff_0000_3fff) | (halves & 0x0fff_c000_0fff_c000) << 2;
    let groups = (pairs & 0x007f_007f_007f_007f) | (pairs & 0x3f80_3f80_3f80_3f80) << 1;
    let continued = 0x0080_8080_8080_8080 >> (64 - 8 * size);
    Some(((groups | continued).to_le_bytes(), size))
}

#[inline]
pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    if let Some((bytes, size)) = short_varint(value) {
        let end = out.len() + size;
        out.extend_from_slice(&bytes);
        return out.truncate(end);
    }
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Starts a length-delimited field. The caller appends `content` bytes.
#[inline]
pub fn open_field(out: &mut Vec<u8>, field: u8, content: usize) {
    if content < 0x80 {
        out.extend_from_slice(&[delimited(field), content as u8]);
    } else {
        out.push(delimited(field));
        put_varint(out, content as u64);
    }
}

#[inline]
pub fn put_field(out: &mut Vec<u8>, field: u8, content: &[u8]) {
    open_field(out, field, content.len());
    out.extend_from_slice(content);
}

/// A length-delimited field on its own, for the benchmarks and fuzzers that build records by hand.
pub fn field(number: u8, content: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(field_size(content.len()));
    put_field(&mut out, number, content);
    out
}

/// Appends a field whose size is known only once `fill` has run, and returns that size. The content is moved if its
/// size takes other room than `guess` would.
#[inline]
pub fn put_message(out: &mut Vec<u8>, field: u8, guess: usize, fill: impl FnOnce(&mut Vec<u8>)) -> usize {
    out.push(delimited(field));
    let prefix = out.len();
    put_varint(out, guess as u64);
    let start = out.len();
    fill(out);
    let size = out.len() - start;
    let (bytes, width) = short_varint(size as u64).expect("no buffer holds 2^56 bytes");
    if width == start - prefix {
        out[prefix..start].copy_from_slice(&bytes[..width]);
    } else {
        out.splice(prefix..start, bytes[..width].iter().copied());
    }
    size
}
