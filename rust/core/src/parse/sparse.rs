//! `SparseFeature`: values and their indices, stored as lists of equal length.

use super::tile::Cells;
use crate::Error;
use crate::array::{Array, Value};
use crate::dtype::DType;
use crate::example::Kind;
use crate::kernels::fault::{Fault, Outcome};

pub fn build(dtype: DType, size: &[usize], sorted: bool, cells: Cells<'_>) -> Outcome<Value> {
    let (rows, rank, width, max_nesting) = (cells.rows(), size.len() + 1, dtype.size(), cells.tile.max_nesting);
    let count = |row| cells.get(row).count(Kind::of(dtype), max_nesting).map_err(|error| Fault::at(row, error));
    let counts = (0..rows).map(count).collect::<Outcome<Vec<_>>>()?;
    let total = counts.iter().sum();
    let mut values = Array::new(dtype, vec![total], cells.tile.max_bytes)?;
    let mut indices = Array::new(DType::Int64, vec![total, rank], cells.tile.max_bytes)?;
    let (mut axes, mut start) = (vec![Vec::new(); size.len()], 0);
    for (row, count) in counts.into_iter().enumerate() {
        for (axis, numbers) in axes.iter_mut().enumerate() {
            let source = cells.other(axis);
            let read = source.get(row).int64(numbers).and_then(|()| match numbers.len() {
                found if found == count => Ok(()),
                found => Err(Error::invalid(format!("expected {count} indices, one for each value, found {found}"))),
            });
            read.map_err(|error| Fault::at(row, error.in_feature(source.key())))?;
        }
        let index = |position: usize| axes.iter().map(move |numbers| numbers[position]);
        let mut order: Vec<usize> = (0..count).collect();
        if !sorted {
            order.sort_by(|&a, &b| index(a).cmp(index(b)));
        }
        let out = &mut values.data[start * width..][..count * width];
        cells.get(row).write(out, &mut values.text, max_nesting).map_err(|error| Fault::at(row, error))?;
        let (stored, out_indices) = (out.to_vec(), indices.values_mut::<i64>()[start * rank..].chunks_exact_mut(rank));
        for ((position, value), cell) in order.into_iter().zip(out.chunks_exact_mut(width)).zip(out_indices) {
            value.copy_from_slice(&stored[position * width..][..width]);
            cell.iter_mut().zip([row as i64].into_iter().chain(index(position))).for_each(|(out, at)| *out = at);
        }
        start += count;
    }
    Ok(Value::Sparse { indices, values, shape: [&[rows], size].concat() })
}
