//! Flat values and row splits, and the ragged, sparse and padded arrays that are made of them.

use std::ops::Range;

use super::cast;
use super::fault::Outcome;
use super::pad::{self, Filler, Padding};
use super::shapes::Shapes;
use crate::array::{Array, Value};
use crate::dtype::DType;
use crate::{Error, Result};

pub struct Ragged {
    pub values: Array,
    /// Outermost first. The first divides the batch into its rows.
    pub splits: Vec<Vec<usize>>,
}

impl Ragged {
    pub fn with_splits_of(self, dtype: DType) -> Result<Value> {
        let convert = |splits: &Vec<usize>| {
            let array = Array::from_int64(vec![splits.len()], splits.iter().map(|&at| at as i64))?;
            if array.dtype == dtype { Ok(array) } else { cast::array(array.view(), dtype).map_err(|fault| fault.error) }
        };
        Ok(Value::Ragged { splits: self.splits.iter().map(convert).collect::<Result<_>>()?, values: self.values })
    }

    /// Calls `visit` with the index and the items of each list, at every depth, parents first.
    fn each_list(&self, visit: &mut impl FnMut(&[usize], Range<usize>)) {
        fn descend(
            splits: &[Vec<usize>],
            rows: Range<usize>,
            index: &mut Vec<usize>,
            visit: &mut impl FnMut(&[usize], Range<usize>),
        ) {
            let Some((level, deeper)) = splits.split_first() else { return };
            for (position, row) in rows.enumerate() {
                index.push(position);
                visit(index, level[row]..level[row + 1]);
                descend(deeper, level[row]..level[row + 1], index, visit);
                index.pop();
            }
        }
        descend(&self.splits, 0..self.splits[0].len() - 1, &mut Vec::new(), visit);
    }

    pub fn sparse(self) -> Result<Value> {
        let (depth, count) = (self.splits.len(), self.values.shape[0]);
        let mut indices = Array::new(DType::Int64, vec![count, depth + 1], usize::MAX)?;
        let mut shape = vec![0; depth + 1];
        shape[0] = self.splits[0].len() - 1;
        let out = indices.values_mut::<i64>();
        self.each_list(&mut |index, items| {
            shape[index.len()] = shape[index.len()].max(items.len());
            let cells = if index.len() == depth {
                &mut out[items.start * (depth + 1)..items.end * (depth + 1)]
            } else {
                &mut []
            };
            if let [row] = *index {
                cells.as_chunks_mut().0.iter_mut().zip(0..).for_each(|(cell, position)| *cell = [row as i64, position]);
                return;
            }
            for (cell, position) in cells.chunks_exact_mut(depth + 1).zip(0..) {
                cell.iter_mut().zip(index.iter().chain([&position])).for_each(|(out, &at)| *out = at as i64);
            }
        });
        Ok(Value::Sparse { indices, values: self.values, shape })
    }

    pub fn padded(self, padding: &Padding, bound: Option<usize>, limit: usize) -> Outcome<(Value, Option<Array>)> {
        let (rows, depth, item) = (self.splits[0].len() - 1, self.splits.len(), &self.values.shape[1..]);
        let rank = depth + item.len();
        let mut shapes = Shapes { rows, rank, sizes: [&vec![0; depth], item].concat().repeat(rows.max(1)) };
        self.each_list(&mut |index, items| {
            let size = &mut shapes.sizes[index[0] * rank + index.len() - 1];
            *size = items.len().max(*size);
        });
        let target = pad::target(&shapes, padding, bound)?;
        let mut array = Array::new(self.values.dtype, [&[rows], &target[..]].concat(), limit)?;
        array.text.clone_from(&self.values.text);
        let filler = Filler::for_array(Some(padding), &mut array);
        pad_lists(&self.splits, &self.values.data, &self.values.shape, &filler, &mut array.data, &array.shape);
        let lengths = padding.report.map(|report| pad::report(&shapes, &target, report)).transpose()?;
        Ok((Value::Dense(array), lengths))
    }
}

/// The shape that holds every list whole. Refuses splits that do not divide values of this shape.
pub fn dense_shape(splits: &[Vec<usize>], values: &[usize]) -> Result<Vec<usize>> {
    let refused = || Error::invalid("row_splits must rise from 0 to the number of values");
    let (mut count, mut shape) = (*values.first().ok_or_else(refused)?, values[1..].to_vec());
    for level in splits.iter().rev() {
        if level.first() != Some(&0) || level.last() != Some(&count) || !level.is_sorted() {
            return Err(refused());
        }
        shape.insert(0, level.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0));
        count = level.len() - 1;
    }
    shape.insert(0, count);
    Ok(shape)
}

/// Writes the lists to `out`, an array of the shape `target`, cutting or padding each at its end.
pub fn pad_lists(
    splits: &[Vec<usize>],
    values: &[u8],
    shape: &[usize],
    filler: &Filler,
    out: &mut [u8],
    target: &[usize],
) {
    let (item, slot) = (&shape[1..], &target[splits.len() + 1..]);
    let lists = Lists { values, item, item_bytes: values.len() / shape[0].max(1), items_fit: item == slot, filler };
    if !out.is_empty() {
        lists.write(splits, 0..target[0], out, target);
    }
}

struct Lists<'a> {
    values: &'a [u8],
    item: &'a [usize],
    item_bytes: usize,
    /// Whether the items need no padding themselves, so that a list is one copy.
    items_fit: bool,
    filler: &'a Filler,
}

impl Lists<'_> {
    /// Writes one list of lists, or with no `splits` left one list of items.
    fn write(&self, splits: &[Vec<usize>], list: Range<usize>, out: &mut [u8], target: &[usize]) {
        let kept = list.start..list.end.min(list.start.saturating_add(target[0]));
        let items = |range: Range<usize>| &self.values[range.start * self.item_bytes..range.end * self.item_bytes];
        if splits.is_empty() && self.items_fit {
            let (front, rest) = out.split_at_mut(kept.len() * self.item_bytes);
            front.copy_from_slice(items(kept));
            return self.filler.fill(rest);
        }
        let step = out.len() / target[0];
        let (front, rest) = out.split_at_mut(kept.len() * step);
        for (at, slot) in kept.zip(front.chunks_exact_mut(step)) {
            match splits.split_first() {
                Some((level, deeper)) => self.write(deeper, level[at]..level[at + 1], slot, &target[1..]),
                None => self.filler.copy(items(at..at + 1), self.item, slot, &target[1..]),
            }
        }
        self.filler.fill(rest);
    }
}
