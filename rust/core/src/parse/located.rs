//! Records whose features have been found, and are parsed one at a time as a graph asks for them.

use std::ops::Range;

use bumpalo::Bump;

use super::batch::parse_column;
use super::lists::List;
use super::parser::{Parser, hints_for};
use super::tile::{Row, Tile};
use crate::Result;
use crate::array::{Array, Value};
use crate::dtype::DType;
use crate::example::Values;
use crate::kernels::column::Column;
use crate::tensor::{Budget, Tensor};

pub struct Located<'a> {
    parser: &'a Parser,
    rows: Vec<Row<'a>>,
    slots: Vec<Values<'a>>,
}

impl<'a> Located<'a> {
    pub fn new(parser: &'a Parser, rows: Vec<Row<'a>>, arena: &'a Bump) -> Result<Self> {
        let slots = parser.find(&rows, arena, &mut hints_for(rows.len())).map_err(|fault| fault.error)?;
        Ok(Self { parser, rows, slots })
    }

    /// Forgets all but the rows at these places, which must rise.
    pub fn keep(&mut self, places: &[usize]) {
        let width = self.slots.len() / self.rows.len();
        for (to, &from) in places.iter().enumerate().filter(|(to, from)| to != *from) {
            self.rows[to] = self.rows[from];
            self.slots.copy_within(from * width..(from + 1) * width, to * width);
        }
        self.rows.truncate(places.len());
        self.slots.truncate(places.len() * width);
    }

    fn tile(&self, rows: Range<usize>) -> Tile<'_> {
        let width = self.slots.len() / self.rows.len();
        self.parser.tile(&self.rows[rows.clone()], &self.slots[rows.start * width..rows.end * width])
    }

    /// One of the [`Value::into_parts`] of a column. The one after the last column tells which rows are padding.
    pub fn read(&self, column: usize, part: usize, budget: &Budget) -> Result<Column> {
        let Some(fixed_shape) = self.parser.fixed_shapes.get(column) else {
            let mut marks = budget.array(DType::Bool, &[self.rows.len()])?;
            marks.data.iter_mut().zip(&self.rows).for_each(|(mark, row)| *mark = row.padding.into());
            return Ok(Column::Together(marks.into()));
        };
        let spec = &self.parser.spec.columns[column];
        if let Some((shape, required)) = spec.plain_list().filter(|_| part == 0) {
            let tile = self.tile(0..self.rows.len());
            let list = List { cells: self.parser.cells(&tile, column), dtype: spec.dtype, shape, required };
            return list.all_rows(budget).map_err(|error| error.in_feature(&spec.key));
        }
        let parse = |rows| parse_column(self.parser, &self.tile(rows), column).map_err(|fault| fault.error);
        let part_of = |value: Value| -> Result<Array> {
            let array = value.into_parts()?.swap_remove(part);
            budget.count(array.data.len() + array.text.len());
            Ok(array)
        };
        if fixed_shape.is_some() {
            return Ok(Column::Together(part_of(parse(0..self.rows.len())?)?.into()));
        }
        let alone = |row: usize| part_of(parse(row..row + 1)?.without_batch_axis()?).map(Tensor::row_of);
        Column::of_rows((0..self.rows.len()).map(alone).collect::<Result<_>>()?, budget)
    }
}
