//! Packed lists of varints, which is how `Int64List` stores its values.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod vector;

use crate::padded::Padded;

/// With this much room after its values, [`decode`] is at its fastest.
pub const SCRATCH_BYTES: usize = 32 * size_of::<i64>();

const CONTINUATION: u64 = 0x8080_8080_8080_8080;

/// How many values end in `packed`.
#[inline]
pub fn count(packed: Padded<'_>) -> usize {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if let Some(vector) = vector::Vector::detect() {
        return vector.count(packed);
    }
    count_portable(packed)
}

/// Decodes into the start of `out` and gives the count, or `None` if the list is malformed or does not fit. The rest
/// of `out` is scratch space.
#[inline]
pub fn decode(packed: Padded<'_>, out: &mut [i64]) -> Option<usize> {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if let Some(count) = vector::Vector::detect().and_then(|vector| vector.decode(packed, out)) {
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

/// The value of a list that holds exactly one. Only a value of more than eight bytes takes a branch.
#[inline(always)]
pub fn single(packed: Padded<'_>) -> Option<i64> {
    /// For one to eight bytes: their bits, and the continuation bits that they must have.
    static FORMS: [(u64, u64); 8] = {
        let (mut forms, mut index) = ([(0, 0); 8], 0);
        while index < 8 {
            let bits = u64::MAX >> (56 - 8 * index);
            (forms[index], index) = ((bits, bits >> 8 & CONTINUATION), index + 1);
        }
        forms
    };
    let Some((bits, continuation)) = FORMS.get(packed.len().wrapping_sub(1)) else {
        return first(packed).filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value);
    };
    let groups = (packed.word() & bits) ^ continuation;
    (groups & CONTINUATION == 0).then_some(squeeze(groups) as i64)
}

#[inline(always)]
fn first(packed: Padded<'_>) -> Option<(i64, Padded<'_>)> {
    let word = packed.word();
    let ends = !word & CONTINUATION;
    if ends != 0 {
        let groups = word & (ends - 1) & !CONTINUATION;
        return Some((squeeze(groups) as i64, packed.after(ends.trailing_zeros() as usize / 8 + 1)?));
    }
    // Hashes are nine or ten bytes long at random, so the two are not told apart by a branch.
    let (ninth, tenth) = (u64::from(packed.peek()[8]), u64::from(packed.peek()[9]));
    let value = squeeze(word & !CONTINUATION) | (ninth & 0x7f) << 56 | (tenth & ninth >> 7) << 63;
    packed.after(9 + (ninth >> 7) as usize).filter(|_| ninth & tenth < 0x80).map(|rest| (value as i64, rest))
}

/// Joins bytes of seven bits each.
#[inline(always)]
fn squeeze(groups: u64) -> u64 {
    let pairs = groups - (groups >> 1 & 0x3f80_3f80_3f80_3f80);
    let quads = pairs - 3 * (pairs >> 2 & 0x0fff_c000_0fff_c000);
    u64::from(quads as u32) | quads >> 32 << 28
}
