//! Kernels that look along an axis. Each sees its tensor as rows, lines, the axis itself, and what lies after it.

use std::hint::select_unpredictable;

use bytemuck::Pod;
use serde::Deserialize;
use tfrio_image::Simd;

use super::arrange::update;
use super::fused::common_shape;
use super::number::{Real, unsupported, with_type};
use crate::dtype::DType;
use crate::tensor::{Budget, Sizes, Tensor};
use crate::{Error, Result};

/// How many partial results are kept side by side, so that a reduction vectorises.
const LANES: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reduction {
    Sum,
    Prod,
    Min,
    Max,
}

fn empty(name: impl std::fmt::Debug) -> Error {
    Error::invalid(format!("an empty array has no {name:?}").to_lowercase())
}

/// Reduces the neighbouring axes from `first` to `last`, which keep the size 1.
pub fn reduce(tensor: &Tensor, how: Reduction, first: usize, last: usize, budget: &Budget) -> Result<Tensor> {
    let (dtype, mut shape) = (tensor.dtype(), tensor.shape.clone());
    let (len, inner) = (shape[first..=last].iter().product::<usize>(), shape[last + 1..].iter().product());
    if len == 0 && matches!(how, Reduction::Min | Reduction::Max) {
        return Err(empty(how));
    }
    shape[first..=last].fill(1);
    let (mut result, from) = (budget.array(dtype, &shape)?, tensor.elements(budget)?);
    macro_rules! fold {
        ($type:ty as $total:ty, $start:expr, $combine:expr) => {{
            let (widen, narrow) = (|value: $type| value as $total, |total: $total| total as $type);
            fold(from.values(), len, inner, result.values_mut(), $start, widen, $combine, narrow)
        }};
    }
    #[allow(clippy::unnecessary_cast, reason = "it serves every type")]
    match how {
        Reduction::Sum if dtype == DType::Float32 => {
            with_type!([Float32 f32], dtype, T => fold!(T as f64, Some(0.0), Real::add))
        }
        Reduction::Sum => with_type!(wide, dtype, T => fold!(T as T, Some(T::ZERO), Real::add)),
        Reduction::Prod => with_type!(wide, dtype, T => fold!(T as T, Some(T::ONE), Real::multiply)),
        Reduction::Min => with_type!(reals, dtype, T => fold!(T as T, None, Real::minimum)),
        Reduction::Max => with_type!(reals, dtype, T => fold!(T as T, None, Real::maximum)),
    }
    .ok_or_else(|| unsupported("a reduction", dtype))?;
    Ok(result.into())
}

#[expect(clippy::too_many_arguments, reason = "three of them only choose the arithmetic")]
fn fold<T: Copy, Total: Copy>(
    from: &[T],
    len: usize,
    inner: usize,
    out: &mut [T],
    of_nothing: Option<Total>,
    widen: impl Fn(T) -> Total,
    combine: impl Fn(Total, Total) -> Total,
    narrow: impl Fn(Total) -> T,
) {
    if from.is_empty() {
        return of_nothing.into_iter().for_each(|total| out.fill(narrow(total)));
    }
    let (width, mut totals) = (inner * (LANES / inner).min(len / 4).max(1), Vec::new());
    for (line, out) in from.chunks_exact(len * inner).zip(out.chunks_exact_mut(inner)) {
        totals.clear();
        totals.extend(line[..width].iter().map(|&value| widen(value)));
        Simd::detect().vectorize_widely(
            #[inline(always)]
            || {
                for part in line[width..].chunks(width) {
                    totals.iter_mut().zip(part).for_each(|(total, &value)| *total = combine(*total, widen(value)));
                }
            },
        );
        for (at, out) in out.iter_mut().enumerate() {
            *out = narrow(totals[at..].iter().step_by(inner).skip(1).fold(totals[at], |all, &one| combine(all, one)));
        }
    }
}

/// A copy of flat rows, in which each of `values` has been combined with the element at its index.
pub fn accumulate(into: &Tensor, indices: &Tensor, values: &Tensor, how: Reduction, budget: &Budget) -> Result<Tensor> {
    with_type!(wide, into.dtype(), T => update(into, indices, values, budget, |slot, value| {
        let (total, value): (&mut T, T) = (bytemuck::from_bytes_mut(slot), *bytemuck::from_bytes(value));
        *total = match how {
            Reduction::Sum => Real::add(*total, value),
            Reduction::Prod => total.multiply(value),
            Reduction::Min => Real::minimum(*total, value),
            Reduction::Max => Real::maximum(*total, value),
        };
    }))
    .ok_or_else(|| unsupported("accumulating", into.dtype()))?
}

/// What is done to each line of the last axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scan {
    Cumsum,
    /// Stable.
    Argsort,
    ArgMin,
    ArgMax,
}

pub fn scan(tensor: &Tensor, how: Scan, budget: &Budget) -> Result<Tensor> {
    with_type!(wide, tensor.dtype(), T => match how {
        Scan::Cumsum => each_line(tensor, tensor.dtype(), budget, cumsum::<T>),
        Scan::Argsort => each_line(tensor, DType::Int64, budget, argsort::<T>),
        Scan::ArgMin => first_best(tensor, how, budget, |own: T, best| own < best),
        Scan::ArgMax => first_best(tensor, how, budget, |own: T, best| own > best),
    })
    .ok_or_else(|| unsupported("a scan", tensor.dtype()))?
}

fn each_line<T: Pod, U: Pod>(tensor: &Tensor, to: DType, budget: &Budget, scan: fn(&[T], &mut [U])) -> Result<Tensor> {
    let (mut result, from) = (budget.array(to, &tensor.shape)?, tensor.elements(budget)?);
    let len = tensor.shape.last().map_or(1, |&len| len.max(1));
    from.values().chunks_exact(len).zip(result.values_mut().chunks_exact_mut(len)).for_each(|(it, out)| scan(it, out));
    Ok(result.into())
}

fn cumsum<T: Real>(line: &[T], out: &mut [T]) {
    let mut total = line[0];
    out[0] = total;
    for (out, &value) in out.iter_mut().zip(line).skip(1) {
        total = total.add(value);
        *out = total;
    }
}

fn argsort<T: Real>(line: &[T], out: &mut [i64]) {
    out.iter_mut().zip(0..).for_each(|(slot, place)| *slot = place);
    let before = |a: i64, b: i64| line[a as usize].comes_before(line[b as usize]);
    out.sort_by(|&a, &b| before(b, a).cmp(&before(a, b)));
}

/// NaN is better than any number.
fn first_best<T: Real>(tensor: &Tensor, how: Scan, budget: &Budget, beats: impl Fn(T, T) -> bool) -> Result<Tensor> {
    let (last, mut shape) = (tensor.shape.len() - 1, tensor.shape.clone());
    let len @ 1.. = std::mem::replace(&mut shape[last], 1) else { return Err(empty(how)) };
    let (mut result, inner) = (budget.array(DType::Int64, &shape)?, shape[1..].iter().product::<usize>());
    let wins = |own: T, best: T| beats(own, best) | (own.is_nan() & !best.is_nan());
    // A search down the first axis arrives transposed. Turned back, it runs on all the lines at once.
    let turned = tensor.with_axes([0, last].into_iter().chain(1..last).map(Some));
    if let Some(from) = turned.in_order().filter(|_| inner > LANES) {
        let rows = bytemuck::cast_slice::<_, T>(from).chunks_exact(len * inner);
        for (row, out) in rows.zip(result.values_mut::<i64>().chunks_exact_mut(inner)) {
            let mut bests = row[..inner].to_vec();
            out.fill(0);
            Simd::detect().vectorize(
                #[inline(always)]
                || {
                    for (at, part) in (0..).zip(row.chunks_exact(inner)).skip(1) {
                        for ((best, place), &own) in bests.iter_mut().zip(&mut *out).zip(part) {
                            (*best, *place) = select_unpredictable(wins(own, *best), (own, at), (*best, *place));
                        }
                    }
                },
            );
        }
    } else {
        let from = tensor.elements(budget)?;
        for (line, out) in from.values::<T>().chunks_exact(len).zip(result.values_mut::<i64>()) {
            let better = |best: (i64, T), own: (i64, T)| select_unpredictable(wins(own.1, best.1), own, best);
            *out = (0..).zip(line.iter().copied()).fold((0, line[0]), better).0;
        }
    }
    Ok(result.into())
}

/// Where each of the `values` would go in its row of `sorted`: after its equals if `right`, and else before them.
pub fn search_sorted(sorted: &Tensor, values: &Tensor, right: bool, budget: &Budget) -> Result<Tensor> {
    let values = values.some_rows(0, values.rows().max(sorted.rows()));
    let (len, count) = (sorted.shape[1], values.size() / values.rows());
    let mut result = budget.array(DType::Int64, &values.shape)?;
    let (lists, from) = (sorted.elements(budget)?, values.elements(budget)?);
    let rows = result.values_mut::<i64>().chunks_exact_mut(count.max(1)).enumerate();
    with_type!(wide, values.dtype(), T => rows.for_each(|(row, out)| {
        let list = &lists.values::<T>()[row % sorted.rows() * len..][..len];
        for (out, &value) in out.iter_mut().zip(&from.values::<T>()[row * count..]) {
            *out = list.partition_point(|&own| if right { !value.comes_before(own) } else { own.comes_before(value) }) as i64;
        }
    }))
    .ok_or_else(|| unsupported("searchsorted", values.dtype()))?;
    Ok(result.into())
}

/// The products of the matrices on the last two axes. The other axes broadcast.
pub fn matmul(left: &Tensor, right: &Tensor, budget: &Budget) -> Result<Tensor> {
    let outer = left.shape.len() - 2;
    let [n, k, m] = [left.shape[outer], left.shape[outer + 1], right.shape[outer + 1]];
    if right.shape[outer] != k {
        return Err(Error::invalid(format!(
            "cannot multiply matrices of {n} by {k} and {} by {m}",
            right.shape[outer]
        )));
    }
    let stack = common_shape([&left.shape[..outer], &right.shape[..outer]].into_iter())?;
    let shape = |matrix: [usize; 2]| stack.iter().copied().chain(matrix).collect::<Sizes>();
    let mut result = budget.array(left.dtype(), &shape([n, m]))?;
    budget.admit(left.dtype(), &shape([n, k])).and(budget.admit(left.dtype(), &shape([k, m])))?;
    result.data.fill(0);
    let (left, right) = (left.clone().broadcast(&shape([n, k]))?, right.clone().broadcast(&shape([k, m]))?);
    let (a, b) = (left.elements(budget)?, right.elements(budget)?);
    with_type!(wide, left.dtype(), T => {
        for (line, out) in result.values_mut::<T>().chunks_exact_mut(m.max(1)).enumerate() {
            let matrix = b.values::<T>()[line / n * k * m..].chunks_exact(m);
            for (&factor, row) in a.values::<T>()[line * k..][..k].iter().zip(matrix) {
                out.iter_mut().zip(row).for_each(|(out, &value)| *out = Real::add(*out, factor.multiply(value)));
            }
        }
    })
    .ok_or_else(|| unsupported("matmul", left.dtype()))?;
    Ok(result.into())
}
