//! Columns with ragged axes: lists, steps of lists, and their partitions, gathered as flat values and row splits.

use bumpalo::Bump;

use super::lists::items_in;
use super::spec::{ColumnSpec, Layout, Partition, Source};
use super::tile::Cells;
use crate::array::{Array, Value};
use crate::example::{Kind, Reader, Values};
use crate::kernels::fault::{Fault, Outcome};
use crate::kernels::ragged::Ragged;
use crate::{Error, Result};

/// The most rows that one `ValueRowIds` may name. Unlike other partitions, it need not store a value for each.
const MAX_ROW_ID: i64 = 1 << 24;

pub fn build(column: &ColumnSpec, cells: Cells<'_>, bound: Option<usize>) -> Outcome<(Value, Option<Array>)> {
    let ragged = gather(column, cells)?;
    Ok(match &column.layout {
        Layout::Pad(padding) => ragged.padded(padding, bound, cells.tile.max_bytes)?,
        Layout::Ragged(dtype) => (ragged.with_splits_of(*dtype)?, None),
        Layout::Sparse | Layout::Stack => (ragged.sparse()?, None),
    })
}

pub fn outer_lengths(column: &ColumnSpec, cells: Cells<'_>) -> Outcome<Vec<usize>> {
    Ok(gather(column, cells)?.splits[0].windows(2).map(|pair| pair[1] - pair[0]).collect())
}

fn gather(column: &ColumnSpec, cells: Cells<'_>) -> Outcome<Ragged> {
    let Source::Nested { partitions, shape } = &column.source else { return Err(Error::invalid("not ragged").into()) };
    let (arena, max_nesting) = (Bump::new(), cells.tile.max_nesting);
    let mut walk = Walk {
        cells,
        reader: Reader { arena: &arena, max_nesting },
        kind: Kind::of(column.dtype),
        partitions,
        shape,
        splits: vec![vec![0]; 1 + usize::from(column.in_lists) + partitions.len()],
        lists: Vec::with_capacity(cells.rows()),
        numbers: Vec::new(),
    };
    for row in 0..cells.rows() {
        if column.in_lists { walk.steps(row) } else { walk.feature(row) }.map_err(|error| Fault::at(row, error))?;
    }
    let items = walk.splits.last().and_then(|splits| splits.last()).copied().unwrap_or(0);
    let mut values = Array::new(column.dtype, [&[items], &shape[..]].concat(), cells.tile.max_bytes)?;
    let mut at = 0;
    for (row, list, count) in walk.lists {
        list.write(&mut values.data[at..], &mut values.text, max_nesting).map_err(|error| Fault::at(row, error))?;
        at += count * column.dtype.size();
    }
    Ok(Ragged { values, splits: walk.splits })
}

struct Walk<'a> {
    cells: Cells<'a>,
    reader: Reader<'a>,
    kind: Kind,
    partitions: &'a [Partition],
    shape: &'a [usize],
    splits: Vec<Vec<usize>>,
    /// Each list to copy, with its row and its count.
    lists: Vec<(usize, Values<'a>, usize)>,
    numbers: Vec<i64>,
}

fn push_length(splits: &mut Vec<usize>, length: usize) {
    splits.push(splits[splits.len() - 1] + length);
}

impl<'a> Walk<'a> {
    fn feature(&mut self, row: usize) -> Result<()> {
        let cells = self.cells;
        self.list(row, cells.get(row), |index| Ok(cells.other(index).get(row)))
    }

    fn steps(&mut self, row: usize) -> Result<()> {
        let (cells, reader) = (self.cells, self.reader);
        let keyed = self.partitions.iter().filter_map(Partition::key).count();
        let mut others: Vec<_> =
            (0..keyed).map(|index| cells.other(index).get(row).items(reader.max_nesting)).collect();
        let uneven = || Error::invalid("the feature list and its partitions have different numbers of steps");
        let (mut steps, mut count) = (cells.get(row).items(reader.max_nesting), 0);
        while let Some(step) = steps.next_item()? {
            self.list(row, reader.feature(step)?, |index| {
                reader.feature(others[index].next_item()?.ok_or_else(uneven)?)
            })?;
            count += 1;
        }
        push_length(&mut self.splits[0], count);
        others.iter_mut().try_for_each(|other| other.next_item()?.map_or(Ok(()), |_| Err(uneven())))
    }

    /// Divides one list, from the innermost partition out. `other` gives the values of each partition that has a key.
    fn list(&mut self, row: usize, list: Values<'a>, mut other: impl FnMut(usize) -> Result<Values<'a>>) -> Result<()> {
        let count = list.count(self.kind, self.reader.max_nesting)?;
        self.lists.push((row, list, count));
        let (mut items, mut keyed) =
            (items_in(count, self.shape)?, self.partitions.iter().filter_map(Partition::key).count());
        let mut levels = self.splits.iter_mut().rev();
        for (partition, splits) in self.partitions.iter().rev().zip(&mut levels) {
            if let Some(key) = partition.key() {
                keyed -= 1;
                other(keyed)?.int64(&mut self.numbers).map_err(|error| error.in_feature(key))?;
            }
            let limits = row_limits(partition, &self.numbers, items)?;
            let start = splits[splits.len() - 1];
            splits.extend(limits.iter().map(|&limit| start + limit as usize));
            items = limits.len();
        }
        levels.take(1).for_each(|splits| push_length(splits, items));
        Ok(())
    }
}

/// Where each row of a partition ends. The rows must cover exactly `items`, whatever `validate` says, since values
/// would otherwise slide into the next record.
fn row_limits(partition: &Partition, numbers: &[i64], items: usize) -> Result<Vec<i64>> {
    let total = items as i64;
    let from_zero = numbers.first().is_none_or(|&first| first == 0);
    let limits: Option<Vec<i64>> = match partition {
        Partition::UniformRowLength(length) => {
            return Ok((1..=items_in(items, &[*length])?).map(|row| (row * length) as i64).collect());
        }
        Partition::RowLengths(_) => {
            let running = |sum: &mut i64, &length| {
                Some(std::mem::replace(sum, sum.saturating_add(length)).saturating_add(length))
            };
            Some(numbers.iter().scan(0, running).collect())
        }
        Partition::RowLimits(_) => Some(numbers.to_vec()),
        Partition::RowSplits(_) => from_zero.then(|| numbers.iter().skip(1).copied().collect()),
        Partition::RowStarts(_) => from_zero.then(|| numbers.iter().copied().chain([total]).skip(1).collect()),
        Partition::ValueRowIds(_) => {
            let good = numbers.is_sorted() && numbers.iter().all(|id| (0..MAX_ROW_ID).contains(id));
            let rows = 0..=numbers.last().copied().unwrap_or(-1);
            good.then(|| rows.map(|row| numbers.partition_point(|&id| id <= row) as i64).collect())
        }
    };
    let covers = |limits: &Vec<i64>| {
        limits.is_sorted() && limits.first().is_none_or(|&first| first >= 0) && *limits.last().unwrap_or(&0) == total
    };
    limits.filter(covers).ok_or_else(|| {
        let key = crate::error::printable(&String::from_utf8_lossy(partition.key().map_or(&[], |key| key)));
        let (shown, more) = (&numbers[..numbers.len().min(16)], if numbers.len() > 16 { " and more" } else { "" });
        Error::invalid(format!(
            "expected the partition '{key}' to divide {items} values into rows, found {shown:?}{more}"
        ))
    })
}
