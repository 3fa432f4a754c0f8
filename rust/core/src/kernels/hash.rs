//! Hashes of strings.

use std::num::NonZeroU64;

use crate::Result;
use crate::array::Array;

/// The bucket of each string, as `tf.strings.to_hash_bucket_fast` gives it.
pub fn buckets<'a>(strings: impl Iterator<Item = &'a [u8]>, shape: Vec<usize>, count: NonZeroU64) -> Result<Array> {
    Array::from_int64(shape, strings.map(|string| (farmhash2::fingerprint64(string) % count) as i64))
}
