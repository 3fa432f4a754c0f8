//! Kernels that make a number of each string.

use std::num::NonZeroU64;

use foldhash::HashMap;

use super::arrange::integers;
use super::fused::common_shape;
use crate::Result;
use crate::array::Span;
use crate::dtype::DType;
use crate::tensor::{Budget, Elements, Tensor};

pub fn strings<'a>(tensor: &'a Tensor, elements: &'a Elements<'_>) -> impl Iterator<Item = &'a [u8]> {
    let text = tensor.text();
    elements.values::<Span>().iter().map(|&[start, end]| &text[start as usize..end as usize])
}

/// `function` gets the bytes of each element: a string's own, or those of a number.
fn each(tensor: &Tensor, budget: &Budget, function: impl FnMut(&[u8]) -> i64) -> Result<Tensor> {
    let elements = tensor.elements(budget)?;
    match tensor.dtype() {
        DType::String => integers(&tensor.shape, strings(tensor, &elements).map(function), budget),
        other => integers(&tensor.shape, elements.chunks_exact(other.size()).map(function), budget),
    }
}

/// As `tf.strings.to_hash_bucket_fast`. An int64 is hashed as its decimal digits, as TensorFlow's tables do.
pub fn hash_bucket(tensor: &Tensor, count: NonZeroU64, budget: &Budget) -> Result<Tensor> {
    let remainder = remainder_by(count);
    let bucket = |string: &[u8]| remainder(farmhash2::fingerprint64(string)) as i64;
    match tensor.dtype() {
        DType::String => each(tensor, budget, bucket),
        _ => each(tensor, budget, |number| bucket(bytemuck::pod_read_unaligned::<i64>(number).to_string().as_bytes())),
    }
}

/// With no division, which would take longer than hashing a short string. The quotient is at most one too small.
pub(super) fn remainder_by(divisor: NonZeroU64) -> impl Fn(u64) -> u64 {
    let (inverse, divisor) = (u128::from(u64::MAX / divisor), divisor.get());
    move |number| {
        let rest = number - ((u128::from(number) * inverse) >> 64) as u64 * divisor;
        rest.min(rest.wrapping_sub(divisor))
    }
}

pub fn lengths(tensor: &Tensor, budget: &Budget) -> Result<Tensor> {
    each(tensor, budget, |string| string.len() as i64)
}

/// -1, 0 or 1, as each string of `left` comes before that of `right`, equals it or comes after it.
pub fn compare(left: &Tensor, right: &Tensor, budget: &Budget) -> Result<Tensor> {
    let shape = common_shape([&left.shape[..], &right.shape].into_iter())?;
    budget.admit(DType::String, &shape)?;
    let (left, right) = (left.clone().broadcast(&shape)?, right.clone().broadcast(&shape)?);
    let (ours, theirs) = (left.elements(budget)?, right.elements(budget)?);
    // `memcmp` is very slow on the made-up address that an empty text has.
    let order = |(a, b): (&[u8], &[u8])| if a.is_empty() || b.is_empty() { a.len().cmp(&b.len()) } else { a.cmp(b) };
    integers(&shape, strings(&left, &ours).zip(strings(&right, &theirs)).map(|pair| order(pair) as i64), budget)
}

/// The place of each of a list's strings or numbers, if none is there twice.
pub struct Vocabulary(HashMap<Box<[u8]>, i64>);

impl Vocabulary {
    pub fn new(list: &Tensor, budget: &Budget) -> Result<Self> {
        let mut places = HashMap::with_capacity_and_hasher(list.size(), Default::default());
        each(list, budget, |key| places.insert(key.into(), places.len() as i64).unwrap_or(0))?;
        Ok(Self(places))
    }

    /// -1 for what is not in the list.
    pub fn look_up(&self, tensor: &Tensor, budget: &Budget) -> Result<Tensor> {
        each(tensor, budget, |key| self.0.get(key).copied().unwrap_or(-1))
    }
}
