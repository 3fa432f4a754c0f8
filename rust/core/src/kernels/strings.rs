//! Kernels that make a number of each string.

use std::num::NonZeroU64;

use foldhash::HashMap;

use super::arrange::integers;
use super::fused::common_shape;
use crate::Result;
use crate::array::Span;
use crate::dtype::DType;
use crate::tensor::{Budget, Elements, Tensor};

/// The bytes of each element: a string's own, or those of a number.
pub fn keys<'a>(tensor: &'a Tensor, elements: &'a Elements<'_>) -> impl Iterator<Item = &'a [u8]> {
    let (is_text, text) = (tensor.dtype() == DType::String, tensor.text());
    elements.chunks_exact(tensor.dtype().size()).map(move |element| match is_text {
        true => {
            let [start, end]: Span = bytemuck::pod_read_unaligned(element);
            &text[start as usize..end as usize]
        }
        false => element,
    })
}

fn each(tensor: &Tensor, budget: &Budget, function: impl Fn(&[u8]) -> i64) -> Result<Tensor> {
    integers(&tensor.shape, keys(tensor, &tensor.elements(budget)?).map(function), budget)
}

/// As `tf.strings.to_hash_bucket_fast`. An int64 is hashed as its decimal digits, as TensorFlow's tables do.
pub fn hash_bucket(tensor: &Tensor, count: NonZeroU64, budget: &Budget) -> Result<Tensor> {
    let bucket = |string: &[u8]| (farmhash2::fingerprint64(string) % count) as i64;
    match tensor.dtype() {
        DType::String => each(tensor, budget, bucket),
        _ => each(tensor, budget, |number| bucket(bytemuck::pod_read_unaligned::<i64>(number).to_string().as_bytes())),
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
    integers(&shape, keys(&left, &ours).zip(keys(&right, &theirs)).map(|(a, b)| a.cmp(b) as i64), budget)
}

/// The place of each of a list's strings or numbers.
pub struct Vocabulary(HashMap<Box<[u8]>, i64>);

impl Vocabulary {
    pub fn new(list: &Tensor, budget: &Budget) -> Result<Self> {
        Ok(Self(keys(list, &list.elements(budget)?).map(Box::from).zip(0..).collect()))
    }

    /// -1 for what is not in the list.
    pub fn look_up(&self, tensor: &Tensor, budget: &Budget) -> Result<Tensor> {
        each(tensor, budget, |key| self.0.get(key).copied().unwrap_or(-1))
    }
}
