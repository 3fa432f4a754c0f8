//! Takes arrays apart along their first axis.

use super::arrange::integers;
use super::cast;
use super::strings::strings;
use crate::array::{Array, Span, View, intern};
use crate::dtype::DType;
use crate::tensor::{Budget, Tensor};
use crate::{Error, Result};

/// How many rows some values have. Each is an array, followed by any row splits, outermost first.
pub fn count(values: &[Vec<Tensor>]) -> Result<usize> {
    let own = |parts: &Vec<Tensor>| match parts.get(1) {
        Some(splits) => splits.rows().checked_sub(1),
        None => parts[0].shape.first().copied(),
    };
    values.first().and_then(own).filter(|&count| values.iter().all(|parts| own(parts) == Some(count))).ok_or_else(
        || {
            let shape = |parts: &Vec<Tensor>| {
                if parts.len() > 1 { Vec::from_iter(own(parts)) } else { parts[0].shape.to_vec() }
            };
            let shapes: Vec<_> = values.iter().map(shape).collect();
            Error::invalid(format!("every part needs a first axis of the same size, found the shapes {shapes:?}"))
        },
    )
}

/// Appends the arrays of `count` rows of a value. Of a ragged one, it takes one row.
pub fn take(parts: &[Tensor], start: usize, count: usize, out: &mut Vec<Tensor>) -> Result<()> {
    let (values, budget, first) = (parts[0].clone(), Budget::new(usize::MAX), out.len());
    if parts.len() == 1 {
        out.push(values.narrowed(0, start, 1, count));
        return Ok(());
    }
    let mut range = start..start + 1;
    for (level, splits) in parts[1..].iter().enumerate() {
        let converted = |splits: &Tensor, to| {
            let view = View { dtype: splits.dtype(), shape: &splits.shape, data: &splits.elements(&budget)? };
            cast::array(view, to).map_err(|fault| fault.error)
        };
        let own = converted(&splits.clone().narrowed(0, range.start, 1, range.len() + 1), DType::Int64)?;
        let own = own.values::<i64>();
        let end = parts.get(level + 2).map_or(values.rows(), |inner| inner.rows().saturating_sub(1));
        if !own.is_sorted() || own[0] < 0 || own[range.len()] > end as i64 {
            return Err(Error::invalid("row_splits must rise from 0 to the number of values"));
        }
        if level > 0 {
            let from_zero = integers(&[1, own.len()], own.iter().map(|split| split - own[0]), &budget)?;
            out.push(converted(&from_zero, splits.dtype())?.into());
        }
        range = own[0] as usize..own[range.len()] as usize;
    }
    let axes = std::iter::once(None).chain((0..values.shape.len()).map(Some));
    out.insert(first, values.narrowed(0, range.start, 1, range.len()).with_axes(axes));
    Ok(())
}

/// The arrays of one row in one allocation, which costs little more than their bytes.
///
/// For each there is its type, its rank and its sizes, and then its numbers, or each string after its length.
pub struct Frozen(Box<[u8]>);

impl Frozen {
    pub fn new(tensors: &[Tensor]) -> Result<Self> {
        let budget = Budget::new(usize::MAX);
        let all = tensors.iter().map(|tensor| Ok((tensor, tensor.elements(&budget)?))).collect::<Result<Vec<_>>>()?;
        let each_piece = |add: &mut dyn FnMut(&[u8])| {
            for (tensor, elements) in &all {
                add(&[tensor.dtype() as u8, tensor.shape.len() as u8 - 1]);
                add(bytemuck::cast_slice(&tensor.shape[1..]));
                match tensor.dtype() {
                    DType::String => strings(tensor, elements).for_each(|string| {
                        add(&string.len().to_ne_bytes());
                        add(string);
                    }),
                    _ => add(elements),
                }
            }
        };
        let mut size = 0;
        each_piece(&mut |piece| size += piece.len());
        let mut bytes = Vec::with_capacity(size);
        each_piece(&mut |piece| bytes.extend_from_slice(piece));
        Ok(Self(bytes.into()))
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn thaw(&self) -> Result<Vec<Array>> {
        fn next<'a>(rest: &mut &'a [u8], len: usize) -> &'a [u8] {
            rest.split_off(..len).unwrap_or_default()
        }
        let number = |rest: &mut &[u8]| bytemuck::pod_read_unaligned::<usize>(next(rest, size_of::<usize>()));
        let (mut rest, mut arrays) = (&self.0[..], Vec::new());
        while let &[dtype, rank] = next(&mut rest, 2) {
            let dtype = DType::ALL.into_iter().find(|&own| own as u8 == dtype).unwrap_or(DType::UInt8);
            let mut array = Array::new(dtype, (0..rank).map(|_| number(&mut rest)).collect(), usize::MAX)?;
            if dtype == DType::String {
                for span in bytemuck::cast_slice_mut::<_, Span>(&mut array.data) {
                    let len = number(&mut rest);
                    *span = intern(&mut array.text, next(&mut rest, len));
                }
            } else {
                let len = array.data.len();
                array.data.copy_from_slice(next(&mut rest, len));
            }
            arrays.push(array);
        }
        Ok(arrays)
    }
}
