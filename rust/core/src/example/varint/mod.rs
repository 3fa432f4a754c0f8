//! Packed lists of varints, which is how `Int64List` stores its values.

#[cfg(target_arch = "x86_64")]
mod avx2;

use super::wire;
use crate::padded::Padded;

const CONTINUATION: u64 = 0x8080_8080_8080_8080;

/// How many values end in `packed`.
#[inline]
pub fn count(packed: Padded<'_>) -> usize {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = avx2::Avx2::detect() {
        return avx2.count(packed);
    }
    count_portable(packed)
}

/// Decodes into the start of `out` and gives the count, or `None` if the list is malformed or does not fit. The rest
/// of `out` is scratch space.
#[inline]
pub fn decode(packed: Padded<'_>, out: &mut [i64]) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    if let Some(count) = avx2::Avx2::detect().and_then(|avx2| avx2.decode(packed, out)) {
        return Some(count);
    }
    decode_portable(packed, out)
}

pub fn count_portable(packed: Padded<'_>) -> usize {
    packed.bytes().iter().filter(|&&byte| byte < 0x80).count()
}

pub fn decode_portable(mut packed: Padded<'_>, out: &mut [i64]) -> Option<usize> {
    let mut count = 0;
    while !packed.is_empty() {
        (*out.get_mut(count)?, packed) = first(packed)?;
        count += 1;
    }
    Some(count)
}

/// The value of a list that holds exactly one.
#[inline(always)]
pub fn single(packed: Padded<'_>) -> Option<i64> {
    first(packed).filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value)
}

/// Up to eight bytes take no branch on their length.
#[inline(always)]
fn first(packed: Padded<'_>) -> Option<(i64, Padded<'_>)> {
    let word = packed.word();
    let ends = !word & CONTINUATION;
    if ends == 0 {
        let (high, rest) = wire::varint(packed.after(8)?).ok().filter(|(_, rest)| packed.len() - rest.len() <= 10)?;
        return Some(((squeeze(word) | high << 56) as i64, rest));
    }
    Some((squeeze(word & (ends ^ (ends - 1))) as i64, packed.after(ends.trailing_zeros() as usize / 8 + 1)?))
}

/// Joins the low seven bits of each byte.
#[inline(always)]
fn squeeze(word: u64) -> u64 {
    let pairs = word & 0x007f_007f_007f_007f | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let quads = pairs & 0x0000_3fff_0000_3fff | (pairs & 0x3fff_0000_3fff_0000) >> 2;
    quads & 0x0fff_ffff | quads >> 32 << 28
}
