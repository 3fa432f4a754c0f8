//! Makes a batch of the results of a list of rows.

use std::ops::Range;
use std::sync::Arc;

use super::element::Element;
use super::event::Event;
use super::parsed::{Foreign, Parsed};
use super::recipe::Producer;
use super::runner::Runner;
use super::tile::Tile;
use crate::Result;
use crate::array::Array;
use crate::dtype::DType;
use crate::graph::Results;
use crate::kernels::column::Layout;
use crate::kernels::fault::{Fault, Outcome};
use crate::runtime::Workers;
use crate::tensor::{Budget, Tensor};

/// A tile of at most this many rows is work enough for another thread to take.
const HEAVY_ROWS: usize = 16;

pub struct Collect {
    pub label: Foreign,
    pub layouts: Vec<Layout>,
    /// Whether the rows before one that fails make no batch.
    pub whole: bool,
    /// Whether a batch whose rows do not fit together is dropped.
    pub skips: bool,
}

/// For each result that has a fixed shape, the slots of some rows in the batch.
type Slots<'a> = Vec<Option<&'a mut [u8]>>;

/// For each other result, tensors that hold those rows.
type Parts = Vec<Vec<Tensor>>;

impl Collect {
    pub fn run(
        &self,
        runner: &Runner,
        list: Element,
        producer: &Arc<Producer>,
        workers: Option<&Workers>,
    ) -> Result<Vec<Event>> {
        let recipe = list.recipe();
        let made = |arrays| Element::derived(producer, recipe.clone(), Parsed::dense(&self.label, arrays));
        let rows = Tile::of(if let Element::List(items) = list { items } else { vec![list] })?;
        // No row that carries results of fixed shapes can be to blame for anything.
        let is_safe = rows.unready(1) == 0 && self.layouts.iter().all(|layout| matches!(layout, Layout::Fixed(_)));
        let mut again = if is_safe { Tile::default() } else { rows.clone() };
        let rejection = |rows: &Tile, fault: Fault, skips: bool| {
            Event::rejection(&fault.row.map_or(recipe.clone(), |row| rows.recipe(row)), fault.error, skips)
        };
        Ok(match self.compute(runner, rows, workers) {
            Ok(arrays) => {
                vec![arrays.map_or_else(|it| rejection(&again, it, self.skips), |it| Event::Element(made(it)))]
            }
            Err(fault) => {
                let (before, failed) =
                    (fault.row.filter(|&row| row > 0 && !self.whole), rejection(&again, fault, false));
                let partial = before.and_then(|rows| self.compute(runner, again.take_front(rows), workers).ok()?.ok());
                partial.map(made).map(Event::Partial).into_iter().chain([failed]).collect()
            }
        })
    }

    /// The outer fault is that of a row by itself, and the inner one that of rows which make no batch.
    fn compute(&self, runner: &Runner, rows: Tile, workers: Option<&Workers>) -> Outcome<Outcome<Vec<Array>>> {
        let (count, program) = (rows.len(), &runner.program);
        let array = |(layout, dtype): (&Layout, DType)| match layout {
            Layout::Fixed(shape) if dtype != DType::String => {
                Array::new(dtype, [&[count], &shape[..]].concat(), program.limit).map(Some)
            }
            _ => Ok(None),
        };
        let mut fixed = self.layouts.iter().zip(program.output_types()).map(array).collect::<Result<Vec<_>>>()?;
        let slots = fixed.iter_mut().map(|array| array.as_mut().map(|array| &mut array.data[..])).collect();
        let (parts, budget, mut arrays) = (fill(runner, rows, slots, workers)?, Budget::new(program.limit), Vec::new());
        for (number, (layout, array)) in self.layouts.iter().zip(fixed).enumerate() {
            if let Some(array) = array {
                arrays.push(array);
            } else if let Err(Fault { row, error }) = layout.collect(&parts[number], &budget, &mut arrays) {
                return Ok(Err(Fault { row, error: program.in_output(number, error) }));
            }
        }
        Ok(Ok(arrays))
    }
}

/// Writes each tile's results to their slots while they are in cache.
fn fill(runner: &Runner, mut rows: Tile, mut slots: Slots<'_>, workers: Option<&Workers>) -> Outcome<Parts> {
    let (mut parts, all): (Parts, _) = (vec![Vec::new(); slots.len()], rows.len());
    while !rows.is_empty() {
        if let Some((results, own)) = rows.take_ready() {
            runner.learn(&results, results.kept.len());
            place(&results, own, &mut slots, &mut parts);
            continue;
        }
        let (left, together) = (rows.len(), runner.tile_rows(&rows));
        let mut done = all - left;
        // Outside a pool, `join` would start rayon's global one, which does not survive a fork.
        if together <= HEAVY_ROWS && left >= 2 * together && rayon_core::current_thread_index().is_some() {
            let (front, own) = (rows.take_front(left / 2), split_off(&mut slots, left / 2, left));
            let (front, back) =
                rayon_core::join(|| fill(runner, front, own, workers), || fill(runner, rows, slots, workers));
            for (half, before) in [(front, done), (back, done + left / 2)] {
                let more = half.map_err(|fault| fault.after(before))?;
                parts.iter_mut().zip(more).for_each(|(parts, more)| parts.extend(more));
            }
            break;
        }
        for (tile, outcome) in runner.run(rows.take_front(rows.unready(together)), workers) {
            let results = outcome.map_err(|failure| Fault::at(done, failure.error))?;
            place(&results, 0..tile.len(), &mut slots, &mut parts);
            done += tile.len();
        }
    }
    Ok(parts)
}

/// Takes the slots of the first `count` of `all` rows.
fn split_off<'a>(slots: &mut Slots<'a>, count: usize, all: usize) -> Slots<'a> {
    slots.iter_mut().map(|slot| slot.as_mut().and_then(|slot| slot.split_off_mut(..slot.len() / all * count))).collect()
}

/// Writes some rows of `results` to the first of the `slots`, which are then used up, or adds them to the `parts`.
fn place(results: &Results, rows: Range<usize>, slots: &mut Slots<'_>, parts: &mut Parts) {
    for ((column, slot), parts) in results.columns.iter().zip(slots).zip(parts) {
        column.append_rows(rows.start, rows.len(), parts);
        let Some(slot) = slot else { continue };
        for part in parts.drain(..) {
            let out = slot.split_off_mut(..part.size() * part.dtype().size());
            out.into_iter().for_each(|out| part.write(out, &part.shape));
        }
    }
}
