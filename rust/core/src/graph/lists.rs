//! The ops that run once for all of some [`Lists`]. Any other runs for each row.

use std::sync::Arc;

use super::op::{Kernel, given};
use crate::Result;
use crate::dtype::DType;
use crate::kernels::column::Column;
use crate::kernels::lists::Lists;
use crate::tensor::{Budget, Tensor};

/// A value that is the same in every row.
fn constant(column: &Column) -> Option<&Tensor> {
    if let Column::Together(tensor) = column { Some(tensor).filter(|tensor| tensor.rows() == 1) } else { None }
}

fn first_lists(inputs: &[Column]) -> Option<&Lists> {
    inputs.iter().find_map(|input| if let Column::Lists(lists) = input { Some(lists) } else { None })
}

pub fn kernel(kernel: &Kernel, inputs: &[Column], budget: &Budget) -> Option<Result<Column>> {
    let lists = first_lists(inputs)?;
    match kernel {
        Kernel::Size(0) => Some(lists.lengths(budget).map(Column::Together)),
        Kernel::Slice { axis: 0, bounds } => {
            let numbers = inputs[1..].iter().map(|input| constant(input).cloned()).collect::<Option<Vec<_>>>()?;
            let [start, stop] = given(*bounds, &numbers[1..]);
            (numbers[0].integer() == 1).then(|| lists.sliced(start, stop).map(Column::Lists))
        }
        Kernel::Concatenate(0) if lists.flat.dtype() != DType::String => {
            let part = |input: &Column| match input {
                Column::Lists(own) => Some(own.clone()),
                other => constant(other).map(|list| Lists::repeated(list, lists.ranges.len())),
            };
            let alike = |input| part(input).filter(|own| own.flat.shape[2..] == lists.flat.shape[2..]);
            Some(Lists::joined(&inputs.iter().map(alike).collect::<Option<Vec<_>>>()?, budget).map(Column::Lists))
        }
        _ => None,
    }
}

/// Applies a function of each element, if the inputs are the same lists, or constants that serve any item.
pub fn elementwise(inputs: &[Column], apply: impl Fn(&[Tensor]) -> Result<Tensor>) -> Option<Result<Column>> {
    let lists = first_lists(inputs).filter(|lists| lists.is_dense())?;
    let operand = |input: &Column| match input {
        Column::Lists(own) => Arc::ptr_eq(&own.ranges, &lists.ranges).then(|| own.flat.clone()),
        other => constant(other).filter(|tensor| tensor.shape[1] == 1).cloned(),
    };
    let flat = apply(&inputs.iter().map(operand).collect::<Option<Vec<_>>>()?);
    Some(flat.map(|flat| Column::Lists(Lists { flat, ranges: Arc::clone(&lists.ranges) })))
}
