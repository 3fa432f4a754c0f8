//! A batch that is being parsed.

use bumpalo::Bump;

use super::measured::Measured;
use super::parser::{Parser, hints_for};
use super::spec::{ColumnSpec, Source};
use super::tile::{Cells, Row, Tile};
use super::{dense, nested, sparse};
use crate::array::{Array, Value};
use crate::dtype::DType;
use crate::example::Hints;
use crate::kernels::fault::Outcome;
use crate::kernels::{cast, stack};
use crate::{Error, Result};

/// Fixed shapes are parsed this many bytes of records at a time, so that the columns find them still in cache.
const TILE_BYTES: usize = 48 << 10;

/// A column's values, and its lengths if the layout asks for them.
type Results = (Value, Option<Array>);

enum Column<'p> {
    /// Its shape is known beforehand.
    Fixed(Array),
    Measured(Box<Measured<'p>>),
    /// Ragged or sparse, and so made from all rows at once.
    Gathered(Option<Box<Results>>),
}

impl<'p> Column<'p> {
    fn new(spec: &'p ColumnSpec, fixed_shape: Option<&[usize]>, rows: usize, limit: usize) -> Outcome<Self> {
        Ok(match fixed_shape {
            Some(shape) => Self::Fixed(Array::new(spec.dtype, [&[rows], shape].concat(), limit)?),
            None if spec.source.is_dense() => Self::Measured(Box::new(Measured::new(spec, rows))),
            None => Self::Gathered(None),
        })
    }

    #[inline]
    fn add(&mut self, spec: &ColumnSpec, cells: Cells<'_>, first: usize, bound: Option<usize>) -> Outcome<()> {
        match (self, &spec.source) {
            (Self::Fixed(array), _) => dense::fill(spec, cells, array, first)?,
            (Self::Measured(column), _) => column.add(cells, bound)?,
            (Self::Gathered(results), Source::Sparse { size, sorted, .. }) => {
                *results = Some(Box::new((sparse::build(spec.dtype, size, *sorted, cells)?, None)));
            }
            (Self::Gathered(results), _) => *results = Some(Box::new(nested::build(spec, cells, bound)?)),
        }
        Ok(())
    }

    /// Appends the column's results, cast as the spec asks.
    fn finish(self, spec: &ColumnSpec, out: &mut Vec<Value>) -> Outcome<()> {
        let (values, lengths) = match self {
            Self::Fixed(array) => (Value::Dense(array), None),
            Self::Measured(column) => column.finish().map(|(array, lengths)| (Value::Dense(array), lengths))?,
            Self::Gathered(results) => *results.ok_or_else(|| Error::invalid("the batch was given no rows"))?,
        };
        let mut push = |mut value: Value, casts: &[DType]| {
            casts.iter().try_for_each(|&to| cast::batch(&mut value, to)).map(|()| out.push(value))
        };
        push(values, &spec.casts)?;
        lengths.map_or(Ok(()), |lengths| push(Value::Dense(lengths), &spec.length_casts))
    }
}

fn tiles<'a, 'r>(mut rows: &'a [Row<'r>]) -> impl Iterator<Item = &'a [Row<'r>]> {
    std::iter::from_fn(move || rows.split_off(..(TILE_BYTES / (rows.first()?.data.len() + 64)).max(8).min(rows.len())))
}

/// One column of a tile, as a batch.
pub(super) fn parse_column(parser: &Parser, tile: &Tile<'_>, index: usize) -> Outcome<Value> {
    let (spec, mut values) = (&parser.spec.columns[index], Vec::with_capacity(1));
    let mut parse = || {
        let mut column = Column::new(spec, parser.fixed_shapes[index].as_deref(), tile.rows.len(), tile.max_bytes)?;
        column.add(spec, parser.cells(tile, index), 0, None)?;
        column.finish(spec, &mut values)
    };
    parse().map_err(|fault| fault.in_feature(&spec.key))?;
    Ok(values.swap_remove(0))
}

impl Parser {
    pub fn parse(&self, rows: &[Row<'_>]) -> Outcome<Vec<Value>> {
        let mut batch = Batch::new(self, rows.len())?;
        batch.add(rows)?;
        batch.finish()
    }

    /// Only these columns, for which [`Parser::are_fixed`] must hold. They are not cast.
    pub fn parse_fixed(&self, rows: &[Row<'_>], columns: &[usize]) -> Outcome<Vec<Array>> {
        let empty = |&index: &usize| {
            let shape = [&[rows.len()], self.fixed_shapes[index].as_deref().unwrap_or_default()].concat();
            Array::new(self.spec.columns[index].dtype, shape, self.spec.max_batch_bytes)
        };
        let (mut arrays, mut hints, mut done) =
            (columns.iter().map(empty).collect::<Result<Vec<_>>>()?, hints_for(rows.len()), 0);
        for rows in tiles(rows) {
            let arena = Bump::new();
            let slots = self.find(rows, &arena, &mut hints)?;
            let tile = self.tile(rows, &slots);
            for (&index, array) in columns.iter().zip(&mut arrays) {
                dense::fill(&self.spec.columns[index], self.cells(&tile, index), array, done)?;
            }
            done += rows.len();
        }
        Ok(arrays)
    }
}

pub struct Batch<'p> {
    parser: &'p Parser,
    added: usize,
    columns: Vec<Column<'p>>,
    padding: Vec<u8>,
    hints: Hints,
}

impl<'p> Batch<'p> {
    pub fn new(parser: &'p Parser, rows: usize) -> Outcome<Self> {
        let mut columns = Vec::with_capacity(parser.spec.columns.len());
        for (spec, shape) in parser.spec.columns.iter().zip(&parser.fixed_shapes) {
            let column = Column::new(spec, shape.as_deref(), rows, parser.spec.max_batch_bytes);
            columns.push(column.map_err(|fault| fault.in_feature(&spec.key))?);
        }
        Ok(Self { parser, added: 0, columns, padding: Vec::new(), hints: hints_for(rows) })
    }

    /// Pads from the start for a row that will be added later, which saves widening the arrays then.
    pub fn foresee(&mut self, row: Row<'_>) {
        let (parser, rows, arena) = (self.parser, [row], Bump::new());
        let Ok(slots) = parser.find(&rows, &arena, &mut Hints::unused()) else { return };
        let tile = parser.tile(&rows, &slots);
        let Ok(bound) = parser.bucket_bound(&tile) else { return };
        for (index, column) in self.columns.iter_mut().enumerate() {
            if let Column::Measured(column) = column {
                column.foresee(parser.cells(&tile, index), bound);
            }
        }
    }

    /// The bytes that were written again because a later row was wider than those before it.
    pub fn moved_bytes(&self) -> usize {
        self.columns.iter().map(|column| if let Column::Measured(column) = column { column.moved } else { 0 }).sum()
    }

    /// Takes all the rows, or the next few if [`Parser::takes_rows_piecemeal`]. A fault's row counts from the batch's
    /// start, and need not be the first that is bad.
    pub fn add(&mut self, rows: &[Row<'_>]) -> Outcome<()> {
        if self.parser.spec.mark_padding {
            self.padding.extend(rows.iter().map(|row| u8::from(row.padding)));
        }
        if self.parser.fixed_shapes.contains(&None) {
            return self.add_tile(rows);
        }
        tiles(rows).try_for_each(|tile| self.add_tile(tile))
    }

    fn add_tile(&mut self, rows: &[Row<'_>]) -> Outcome<()> {
        let (parser, first, arena) = (self.parser, self.added, Bump::new());
        let slots = parser.find(rows, &arena, &mut self.hints).map_err(|fault| fault.after(first))?;
        let tile = parser.tile(rows, &slots);
        let bound = parser.bucket_bound(&tile).map_err(|fault| fault.after(first))?;
        for (index, (spec, column)) in parser.spec.columns.iter().zip(&mut self.columns).enumerate() {
            let added = column.add(spec, parser.cells(&tile, index), first, bound);
            added.map_err(|fault| fault.after(first).in_feature(&spec.key))?;
        }
        self.added += rows.len();
        Ok(())
    }

    pub fn finish(self) -> Outcome<Vec<Value>> {
        let (spec, mut values) = (&self.parser.spec, Vec::with_capacity(self.columns.len()));
        for (spec, column) in spec.columns.iter().zip(self.columns) {
            column.finish(spec, &mut values).map_err(|fault| fault.in_feature(&spec.key))?;
        }
        if spec.mark_padding {
            let mut marks = Array::new(DType::Bool, vec![self.added], usize::MAX)?;
            marks.data.copy_from_slice(&self.padding);
            values.push(Value::Dense(marks));
        }
        for members in &spec.stacks {
            stack_members(&mut values, members, spec.max_batch_bytes)?;
        }
        if spec.single {
            return values.into_iter().map(|value| Ok(value.without_batch_axis()?)).collect();
        }
        Ok(values)
    }
}

/// Takes the `members` out of `values` and appends one array that has their rows, flattened, side by side.
fn stack_members(values: &mut Vec<Value>, members: &[usize], limit: usize) -> Result<()> {
    let dense = |&member: &usize| match values.get(member) {
        Some(Value::Dense(array)) if array.dtype != DType::String => Ok(array),
        _ => Err(Error::invalid("only dense arrays of numbers can be stacked")),
    };
    let arrays = members.iter().map(dense).collect::<Result<Vec<_>>>()?;
    let first = arrays.first().filter(|first| arrays.iter().all(|array| array.dtype == first.dtype));
    let dtype = first.ok_or_else(|| Error::invalid("cannot stack mixed types"))?.dtype;
    let mut stacked = Array::new(dtype, stack::shape(arrays.iter().map(|array| &array.shape[..]), 1)?, limit)?;
    stack::side_by_side(arrays.iter().map(|array| &array.data[..]), &stacked.shape, &mut stacked.data);
    let mut kept = (0..).map(|index| !members.contains(&index));
    values.retain(|_| kept.next().unwrap_or(true));
    values.push(Value::Dense(stacked));
    Ok(())
}
