//! The ops that run something else: another program, or a function of the host's. Each has several results.

use super::op::Call;
use super::program::{Callees, Program};
use super::source::{Failure, Poll, Results, Rows, Source};
use crate::kernels::arrange::concatenate;
use crate::kernels::column::Column;
use crate::random::mix;
use crate::tensor::{Budget, Sizes, Tensor};
use crate::{Error, Result};

/// Items run together until they make about this much.
const CHUNK_BYTES: usize = 1 << 20;

/// What a call has of the run that makes it.
pub struct Caller<'a> {
    pub run: fn(&Program, &mut dyn Source, usize, Poll<'_>) -> Result<Results, Failure>,
    pub poll: Poll<'a>,
    pub budget: &'a Budget,
}

impl Caller<'_> {
    /// For each row, its results.
    pub fn call(&self, call: &Call, to: &Callees, rows: Vec<Vec<Tensor>>) -> Result<Vec<Vec<Tensor>>> {
        let (rows, budget) = (rows.into_iter(), self.budget);
        match *call {
            Call::Host(number) => {
                let arrays = |row: Vec<Tensor>| row.into_iter().map(|tensor| tensor.into_row(budget)).collect();
                let results = to.functions[number](rows.map(arrays).collect::<Result<_>>()?, budget)?;
                results.iter().flatten().for_each(|array| budget.count(array.data.len() + array.text.len()));
                Ok(results.into_iter().map(|row| row.into_iter().map(Tensor::row_of).collect()).collect())
            }
            Call::Each { body, count } => rows.map(|row| self.each(&to.programs[body], &row, count)).collect(),
            Call::While { condition, body } => {
                rows.map(|row| self.repeat(&to.programs[condition], &to.programs[body], row)).collect()
            }
        }
    }

    fn run(&self, program: &Program, mut arguments: Arguments<'_>, count: usize) -> Result<(Vec<Column>, usize)> {
        let results = (self.run)(program, &mut arguments, count, self.poll).map_err(|failure| failure.error)?;
        self.budget.hold(results.held);
        Ok((results.columns, results.made))
    }

    fn each(&self, body: &Program, inputs: &[Tensor], count: usize) -> Result<Vec<Tensor>> {
        let (key, (lists, shared)) = (inputs[0].integer() as u64, inputs[1..].split_at(count));
        let items: Vec<_> = lists.iter().map(|list| list.with_axes((1..list.shape.len()).map(Some))).collect();
        let len = items[0].rows();
        if let Some(other) = items.iter().find(|other| other.rows() != len) {
            return Err(Error::invalid(format!("cannot go through {len} and {} items side by side", other.rows())));
        }
        let (mut parts, mut first, mut chunk) = (vec![Vec::new(); body.outputs.len()], 0, 1);
        while first < len {
            let size = chunk.min(len - first);
            let some = items.iter().map(|items| items.clone().narrowed(0, first, 1, size));
            let values: Vec<_> = some.chain(shared.iter().cloned()).collect();
            match self.run(body, Arguments { values: &values, key, first }, size) {
                Ok((columns, made)) => {
                    columns.iter().zip(&mut parts).for_each(|(column, parts)| column.append_rows(0, size, parts));
                    (first, chunk) = (first + size, (CHUNK_BYTES * size / made.max(1)).max(1));
                }
                Err(_) if size > 1 => chunk = size / 2,
                Err(error) => return Err(error),
            }
        }
        let stacked = |(parts, &output): (Vec<Tensor>, &usize)| {
            let node = &body.nodes[output];
            if parts.is_empty() {
                let known = node.shape.iter().flatten().map(|size| size.unwrap_or(0));
                return self.budget.array(node.dtype, &[0].into_iter().chain(known).collect::<Sizes>());
            }
            concatenate(&parts, 0, self.budget)
        };
        parts.into_iter().zip(&body.outputs).map(|pair| stacked(pair).map(Tensor::row_of)).collect()
    }

    fn repeat(&self, condition: &Program, body: &Program, mut values: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let (key, budget) = (values.remove(0).integer() as u64, Budget::new(body.limit));
        for first in 0.. {
            (self.poll)()?;
            let (holds, _) = self.run(condition, Arguments { values: &values, key, first }, 1)?;
            if holds[0].row(0).elements(&budget)?.contains(&0) {
                break;
            }
            let (next, _) = self.run(body, Arguments { values: &values, key, first }, 1)?;
            values.iter_mut().zip(next).for_each(|(value, column)| *value = column.row(0));
        }
        values.truncate(body.outputs.len());
        Ok(values)
    }
}

/// The arguments of a program, for the items or the turns from `first` on.
struct Arguments<'a> {
    values: &'a [Tensor],
    key: u64,
    first: usize,
}

impl Source for Arguments<'_> {
    fn read(&mut self, value: usize, _: usize, rows: &Rows, budget: &Budget) -> Result<Column> {
        let column = Column::Together(self.values[value].clone());
        if rows.len() == self.values[value].rows() { Ok(column) } else { column.chosen(rows, budget) }
    }

    fn key(&self, row: usize) -> u64 {
        mix(self.key, (self.first + row) as u64)
    }
}
