//! One run of a program.

use std::sync::Arc;

use smallvec::SmallVec;

use super::calls::Caller;
use super::lists;
use super::op::{Call, Op};
use super::program::{Node, Place, Program};
use super::source::{Failure, Poll, Results, Rows, Source};
use crate::array::Array;
use crate::kernels::arrange::concatenate;
use crate::kernels::column::Column;
use crate::kernels::elementwise::Loop;
use crate::kernels::fused::{Chain, Operand};
use crate::tensor::{Budget, Tensor};
use crate::{Error, ErrorKind, Result};

/// Several rows that make more than this between them are run again in halves.
const MOST_BYTES_TOGETHER: usize = 32 << 20;

enum Held {
    Nothing,
    Column(Column),
    /// Its only reader may be another elementwise loop.
    Chain(Box<Chain>),
    /// The results of a call, until each has been picked.
    Several(Vec<Option<Column>>),
}

struct Value {
    rows: Rows,
    held: Held,
    reads_left: usize,
}

struct Run<'a> {
    program: &'a Program,
    source: &'a mut dyn Source,
    poll: Poll<'a>,
    budget: Budget,
    values: Vec<Value>,
}

impl Program {
    /// Runs for the first `count` rows of `source`.
    pub fn run(&self, source: &mut dyn Source, count: usize, poll: Poll<'_>) -> Result<Results, Failure> {
        let (all, values): (Rows, _) = ((0..count).collect(), Vec::with_capacity(self.nodes.len()));
        let limit = if count > 1 { self.limit.min(MOST_BYTES_TOGETHER) } else { self.limit };
        let mut run = Run { program: self, source, poll, budget: Budget::new(limit), values };
        let rows_of = |run: &Run<'_>, within: Option<usize>| Arc::clone(within.map_or(&all, |at| &run.values[at].rows));
        for node in &self.nodes {
            poll().map_err(|error| Failure { error, skips: false })?;
            let mut rows = rows_of(&run, node.within);
            let held = if rows.is_empty() { Ok(Held::Nothing) } else { run.step(node, &mut rows) };
            let held = held.map_err(|error| self.places[node.place].blame(error))?;
            run.values.push(Value { rows, held, reads_left: node.uses });
        }
        let kept = rows_of(&run, self.kept);
        let column = |&output: &usize| match kept.is_empty() {
            true => Ok(Column::Apart(Vec::new())),
            false => {
                let (node, column) = (&self.nodes[output], run.column(output, &kept));
                column.and_then(|column| checked(column, node)).map_err(|error| self.places[node.place].blame(error))
            }
        };
        let columns = self.outputs.iter().map(column).collect::<Result<_, _>>()?;
        Ok(Results { kept, columns, made: run.budget.made(), held: run.budget.into_held() })
    }
}

impl Place {
    fn blame(&self, error: Error) -> Failure {
        let error = self.feature.iter().fold(error, |error, key| error.in_feature(key.as_bytes()));
        let skips = self.skips && error.kind != ErrorKind::Internal;
        Failure { error: if self.line.is_empty() { error } else { error.with_advice(&self.line) }, skips }
    }
}

impl Run<'_> {
    /// Narrows `rows` to those that the node has a value for.
    fn step(&mut self, node: &Node, rows: &mut Rows) -> Result<Held> {
        self.check_memory(rows)?;
        let column = match (&node.op, node.function) {
            (Op::Constant(number), _) => Column::Together(self.program.constants[*number].clone()),
            (Op::Input { value, part }, _) => checked(self.source.read(*value, *part, rows, &self.budget)?, node)?,
            (Op::Key, _) => {
                let keys = Array::from_int64(vec![rows.len()], rows.iter().map(|&row| self.source.key(row) as i64))?;
                Column::Together(keys.into())
            }
            (Op::Rows(truth), _) => {
                *rows = self.rows_where(node.inputs[0], *truth, rows)?;
                return Ok(Held::Nothing);
            }
            (Op::Ensure, _) => checked(self.column(node.inputs[0], rows)?, node)?,
            (Op::Call(call), _) => return self.call(call, &node.inputs, rows),
            (Op::Pick(number), _) => {
                let call = &mut self.values[node.inputs[0]];
                let result = if let Held::Several(all) = &mut call.held { all[*number].take() } else { None };
                let column = result.ok_or_else(missing)?;
                let is_whole = call.rows.len() == rows.len();
                checked(if is_whole { column } else { column.chosen(&places(rows, &call.rows), &self.budget)? }, node)?
            }
            (Op::Merge, _) => return self.merge(&node.inputs, rows),
            (Op::Kernel(kernel), _) => {
                let inputs = node.inputs.iter().map(|&input| self.column(input, rows)).collect::<Result<Vec<_>>>()?;
                let shape = node.shape.as_deref().unwrap_or_default();
                let apply = |inputs: &[Tensor]| kernel.apply(inputs, node.dtype, shape, &self.budget);
                match together(&inputs).filter(|inputs| kernel.takes_all_rows(inputs)) {
                    Some(inputs) => Column::Together(apply(&inputs)?),
                    None => lists::kernel(kernel, &inputs, &self.budget)
                        .unwrap_or_else(|| self.for_each_row(&inputs, rows, apply))?,
                }
            }
            (Op::Elementwise(_), Some(function)) => return self.elementwise(node, function, rows),
            (Op::Elementwise(name), None) => return Err(Error::invalid(format!("{name} has no operands"))),
        };
        Ok(Held::Column(column))
    }

    fn check_memory(&self, rows: &Rows) -> Result<()> {
        match rows.len() > 1 && self.budget.made() > MOST_BYTES_TOGETHER {
            true => Err(Error::exhausted("these rows are too large to be run together")),
            false => Ok(()),
        }
    }

    /// Reads a value for `rows`, all of which it must have. The last read frees it.
    fn column(&mut self, number: usize, rows: &Rows) -> Result<Column> {
        let value = &mut self.values[number];
        let column = match std::mem::replace(&mut value.held, Held::Nothing) {
            Held::Column(column) => column,
            Held::Chain(chain) => Column::Together(chain.run(&self.budget)?),
            Held::Nothing | Held::Several(_) => return Err(missing()),
        };
        value.reads_left -= 1;
        if value.reads_left > 0 {
            value.held = Held::Column(column.clone());
        }
        if value.rows.len() == rows.len() {
            Ok(column)
        } else {
            column.chosen(&places(rows, &value.rows), &self.budget)
        }
    }

    fn for_each_row(
        &self,
        inputs: &[Column],
        rows: &Rows,
        apply: impl Fn(&[Tensor]) -> Result<Tensor>,
    ) -> Result<Column> {
        let one = |row: usize| {
            self.check_memory(rows)?;
            apply(&inputs.iter().map(|input| input.row(row)).collect::<SmallVec<[_; 4]>>())
        };
        Column::of_rows((0..rows.len()).map(one).collect::<Result<_>>()?, &self.budget)
    }

    fn call(&mut self, call: &Call, inputs: &[usize], rows: &Rows) -> Result<Held> {
        let inputs = inputs.iter().map(|&input| self.column(input, rows)).collect::<Result<Vec<_>>>()?;
        let arguments = (0..rows.len()).map(|row| inputs.iter().map(|input| input.row(row)).collect()).collect();
        drop(inputs); // so that an array which is alone need not be copied
        let results = Caller { run: Program::run, poll: self.poll, budget: &self.budget }.call(
            call,
            &self.program.callees,
            arguments,
        )?;
        let column = |at: usize| Column::of_rows(results.iter().map(|row| row[at].clone()).collect(), &self.budget);
        (0..results[0].len()).map(|at| column(at).map(Some)).collect::<Result<_>>().map(Held::Several)
    }

    fn elementwise(&mut self, node: &Node, function: Loop, rows: &Rows) -> Result<Held> {
        let is_together =
            |&input: &usize| !matches!(self.values[input].held, Held::Column(Column::Apart(_) | Column::Lists(_)));
        if !node.inputs.iter().all(is_together) {
            let inputs = node.inputs.iter().map(|&input| self.column(input, rows)).collect::<Result<Vec<_>>>()?;
            let apply = |inputs: &[Tensor]| {
                let operands = inputs.iter().cloned().map(Operand::Ready).collect();
                Chain::new(function, node.dtype, operands, &self.budget)?.run(&self.budget)
            };
            return lists::elementwise(&inputs, apply)
                .unwrap_or_else(|| self.for_each_row(&inputs, rows, apply))
                .map(Held::Column);
        }
        let operands = node.inputs.iter().map(|&input| self.operand(input, rows)).collect::<Result<_>>()?;
        let chain = Chain::new(function, node.dtype, operands, &self.budget)?;
        Ok(match node.uses == 1 && chain.is_worth_fusing() {
            true => Held::Chain(Box::new(chain)),
            false => Held::Column(Column::Together(chain.run(&self.budget)?)),
        })
    }

    /// As [`Run::column`], for a value whose rows are together.
    fn operand(&mut self, number: usize, rows: &Rows) -> Result<Operand> {
        let value = &mut self.values[number];
        match std::mem::replace(&mut value.held, Held::Nothing) {
            Held::Chain(chain) if value.rows.len() == rows.len() => return Ok(Operand::Pending(chain)),
            held => value.held = held,
        }
        Ok(Operand::Ready(match self.column(number, rows)? {
            Column::Together(tensor) => tensor,
            apart => {
                concatenate(&(0..rows.len()).map(|row| apart.row(row)).collect::<Vec<_>>(), 0, &self.budget)?.into()
            }
        }))
    }

    fn rows_where(&mut self, condition: usize, truth: bool, rows: &Rows) -> Result<Rows> {
        let condition = self.operand(condition, rows)?.into_tensor(&self.budget)?.some_rows(0, rows.len());
        let flags = condition.elements(&self.budget)?;
        let chosen = rows.iter().zip(flags.iter()).filter(|(_, flag)| (**flag != 0) == truth).map(|(&row, _)| row);
        Ok(if chosen.clone().count() == rows.len() { Arc::clone(rows) } else { chosen.collect() })
    }

    /// `inputs` are pairs of a branch and its value. A value lacks the rows that have left the function by then.
    fn merge(&mut self, inputs: &[usize], rows: &mut Rows) -> Result<Held> {
        let (mut parts, mut order) = (Vec::new(), Vec::new());
        for &[branch, value] in inputs.as_chunks().0 {
            let has_value = |row: &usize| self.values[value].rows.binary_search(row).is_ok();
            let own: Rows = self.values[branch].rows.iter().copied().filter(has_value).collect();
            if !own.is_empty() {
                self.column(value, &own)?.append_rows(0, own.len(), &mut parts);
                order.extend(own.iter().copied().zip(order.len()..));
            }
        }
        order.sort_unstable();
        *rows = order.iter().map(|&(row, _)| row).collect();
        let places: Vec<_> = order.into_iter().map(|(_, place)| place).collect();
        let joined = match &parts[..] {
            [] => return Ok(Held::Nothing),
            [only] => return Ok(Held::Column(Column::Together(only.clone()))),
            [first, second] if first.shape[1..] == second.shape[1..] => {
                Column::Together(concatenate(&parts, 0, &self.budget)?.into())
            }
            _ => Column::Apart(
                parts.iter().flat_map(|part| (0..part.rows()).map(|row| part.some_rows(row, 1))).collect(),
            ),
        };
        joined.chosen(&places, &self.budget).map(Held::Column)
    }
}

fn missing() -> Error {
    Error::new(ErrorKind::Internal, "a value of the graph is missing")
}

fn together(inputs: &[Column]) -> Option<SmallVec<[Tensor; 4]>> {
    inputs.iter().map(|input| if let Column::Together(tensor) = input { Some(tensor.clone()) } else { None }).collect()
}

/// Where each of `some` rows is among `all`. Both rise.
pub fn places(some: &[usize], all: &[usize]) -> Vec<usize> {
    if all.last().is_some_and(|&last| last + 1 == all.len()) {
        return some.to_vec();
    }
    let mut left = some.iter().peekable();
    (0..all.len()).filter(|&place| left.next_if_eq(&&all[place]).is_some()).collect()
}

/// Nodes rely on the types and shapes of the inputs, and batches on those of the outputs.
fn checked(column: Column, node: &Node) -> Result<Column> {
    let shape = node.shape.as_deref();
    let fits = |own: &[usize], shape: &[Option<usize>]| {
        own.len() == shape.len() && own.iter().zip(shape).all(|(&own, size)| size.is_none_or(|size| size == own))
    };
    let is_odd = |it: &&Tensor| it.dtype() != node.dtype || shape.is_some_and(|shape| !fits(&it.shape[1..], shape));
    let column = match column {
        Column::Lists(lists) if matches!(shape, Some([Some(_), ..])) => {
            Column::Apart((0..lists.ranges.len()).map(|row| lists.row(row)).collect())
        }
        other => other,
    };
    let Some(odd) = column.tensors().iter().find(is_odd) else { return Ok(column) };
    let shape: Vec<_> = shape.unwrap_or_default().iter().map(|size| size.map_or(-1, |size| size as i64)).collect();
    let (dtype, found) = (node.dtype, &odd.shape[1..]);
    Err(Error::invalid(format!("expected {dtype} of shape {shape:?}, found {} of shape {found:?}", odd.dtype())))
}
