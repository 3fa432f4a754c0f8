//! The ops that run something else: another program, or a function of the host's. Each has several results.

use std::sync::Arc;

use serde::Deserialize;

use super::evaluate::{Poll, Rows, Source};
use super::program::Program;
use crate::array::Array;
use crate::kernels::arrange::concatenate;
use crate::kernels::column::Column;
use crate::random::mix;
use crate::tensor::{Budget, Sizes, Tensor};
use crate::{Error, Result};

/// Items run together until they make about this much.
const CHUNK_BYTES: usize = 1 << 20;

/// Takes the arguments of each of some rows, and gives the results of each.
pub type HostFunction = Box<dyn Fn(Vec<Vec<Array>>) -> Result<Vec<Vec<Array>>> + Send + Sync>;

/// What the calls of a program name by their numbers.
#[derive(Default)]
pub struct Callees {
    pub programs: Vec<Arc<Program>>,
    pub functions: Vec<HostFunction>,
}

/// The first input of one that runs a program is the number that the program's draws follow from.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Host(usize),
    /// Runs for each item of the next `count` inputs, and stacks the results. Any later inputs serve every item.
    Each {
        body: usize,
        count: usize,
    },
    /// Replaces the next inputs by the results of `body` while `condition` holds.
    While {
        condition: usize,
        body: usize,
    },
}

impl Call {
    /// For each row, its results.
    pub fn run(
        &self,
        rows: Vec<Vec<Tensor>>,
        to: &Callees,
        poll: Poll<'_>,
        budget: &Budget,
    ) -> Result<Vec<Vec<Tensor>>> {
        let rows = rows.into_iter();
        match *self {
            Self::Host(number) => {
                let arrays = |row: Vec<Tensor>| row.into_iter().map(|tensor| tensor.into_row(budget)).collect();
                let results = to.functions[number](rows.map(arrays).collect::<Result<_>>()?)?;
                results.iter().flatten().for_each(|array| budget.count(array.data.len() + array.text.len()));
                Ok(results.into_iter().map(|row| row.into_iter().map(Tensor::row_of).collect()).collect())
            }
            Self::Each { body, count } => rows.map(|row| each(&to.programs[body], &row, count, poll, budget)).collect(),
            Self::While { condition, body } => {
                rows.map(|row| repeat(&to.programs[condition], &to.programs[body], row, poll)).collect()
            }
        }
    }
}

/// The arguments of a program, for the items or the turns from `first` on.
struct Arguments<'a> {
    values: &'a [Tensor],
    key: u64,
    first: usize,
}

impl Arguments<'_> {
    fn run(mut self, program: &Program, count: usize, poll: Poll<'_>) -> Result<(Vec<Column>, usize)> {
        let results = program.run(&mut self, count, poll).map_err(|failure| failure.error)?;
        Ok((results.columns, results.made))
    }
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

fn each(body: &Program, inputs: &[Tensor], count: usize, poll: Poll<'_>, budget: &Budget) -> Result<Vec<Tensor>> {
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
        match (Arguments { values: &values, key, first }).run(body, size, poll) {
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
            return budget.array(node.dtype, &[0].into_iter().chain(known).collect::<Sizes>());
        }
        concatenate(&parts, 0, budget)
    };
    parts.into_iter().zip(&body.outputs).map(|pair| stacked(pair).map(Tensor::row_of)).collect()
}

fn repeat(condition: &Program, body: &Program, mut values: Vec<Tensor>, poll: Poll<'_>) -> Result<Vec<Tensor>> {
    let (key, budget) = (values.remove(0).integer() as u64, Budget::new(body.limit));
    for first in 0.. {
        poll()?;
        let (holds, _) = Arguments { values: &values, key, first }.run(condition, 1, poll)?;
        if holds[0].row(0).elements(&budget)?.contains(&0) {
            break;
        }
        let (next, _) = Arguments { values: &values, key, first }.run(body, 1, poll)?;
        values.iter_mut().zip(next).for_each(|(value, column)| *value = column.row(0));
    }
    values.truncate(body.outputs.len());
    Ok(values)
}
