//! Runs a graph on elements: parses what it uses, drops what it filters out, and lays out its results.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::element::{Element, Foreign};
use super::event::{Event, Parsed};
use super::tile::Tile;
use crate::Result;
use crate::array::{Array, Value};
use crate::dtype::DType;
use crate::graph::{Failure, Program, Results};
use crate::kernels::column::Layout;
use crate::kernels::fault::{Fault, Outcome};
use crate::parse::Parser;
use crate::records::Ready;
use crate::runtime::Workers;
use crate::tensor::{Budget, Tensor};

/// Rows run together until they and their values take about this much, which stays in the second-level cache.
const TILE_BYTES: usize = 512 << 10;
const MOST_ROWS: usize = 512;
/// A tile of at most this many rows is work enough for another thread to take.
const HEAVY_ROWS: usize = 16;

pub struct Compute {
    program: Arc<Program>,
    /// Records that have none are strings.
    parser: Option<Arc<Parser>>,
    /// Whether a record that is damaged, or no Example, is dropped.
    skips: bool,
    gives: Gives,
    /// What the last rows made on their way, each.
    row_bytes: AtomicUsize,
}

pub enum Gives {
    /// An element of each row's results, with the host's label for them.
    Elements { label: Foreign, ends: bool },
    /// One of each list of rows. With `whole`, the rows before a fault make none, and with `skips` one that fails is dropped.
    Batches { label: Foreign, layouts: Vec<Layout>, whole: bool, skips: bool },
    /// The records that pass. With `keeps`, they carry their results on to the work that batches them. With `measures`,
    /// the last result is their length.
    Records { keeps: bool, measures: bool, ends: bool },
}

/// Some rows, and what became of them. Those that failed are alone.
type Piece = (Tile, Result<Results, Failure>);

impl Compute {
    pub fn new(program: Arc<Program>, parser: Option<Arc<Parser>>, skips: bool, gives: Gives) -> Self {
        Self { program, parser, skips, gives, row_bytes: AtomicUsize::new(TILE_BYTES / 8) }
    }

    pub fn filters(&self) -> bool {
        self.program.filters()
    }

    pub fn makes_values(&self) -> bool {
        !matches!(self.gives, Gives::Records { .. })
    }

    /// A guess at the memory that this element's rows will take, for sizing read-ahead.
    pub fn expected_bytes(&self, rows: usize) -> usize {
        rows.saturating_mul(self.row_bytes.load(Ordering::Relaxed))
    }

    /// Emits what becomes of each element, for as long as `emit` gives true.
    pub fn run(&self, elements: Vec<Element>, workers: Option<&Workers>, emit: &mut dyn FnMut(Event) -> bool) -> bool {
        if let Gives::Batches { label, layouts, whole, skips } = &self.gives {
            let batch = Batch { compute: self, label, layouts, workers };
            return elements.into_iter().all(|list| batch.run(list, *whole, *skips, emit));
        }
        let mut rest = match Tile::of(elements) {
            Ok(rest) => rest,
            Err(error) => return emit(Event::Failed(error)),
        };
        while !rest.is_empty() {
            let mut pieces = Vec::new();
            self.sort_out(rest.take_front(self.tile_rows(&rest)), workers, &mut pieces);
            if !pieces.into_iter().all(|piece| self.emit(piece, emit)) {
                return false;
            }
        }
        true
    }

    fn tile_rows(&self, rows: &Tile) -> usize {
        (TILE_BYTES / (rows.first_bytes() + self.expected_bytes(1)).max(1)).clamp(1, MOST_ROWS)
    }

    /// Runs the rows together. If that fails, halves them until each fault has its row.
    fn sort_out(&self, mut tile: Tile, workers: Option<&Workers>, pieces: &mut Vec<Piece>) {
        match tile.run(&self.program, self.parser.as_deref(), self.skips, workers) {
            Err(_) if tile.len() > 1 => {
                self.sort_out(tile.take_front(tile.len() / 2), workers, pieces);
                if pieces.last().is_none_or(|(_, last)| last.as_ref().map_or_else(|failure| failure.skips, |_| true)) {
                    self.sort_out(tile, workers, pieces);
                }
            }
            outcome => {
                if let Ok(results) = &outcome {
                    self.row_bytes.store(results.made / tile.len(), Ordering::Relaxed);
                }
                pieces.push((tile, outcome));
            }
        }
    }

    fn emit(&self, (mut tile, outcome): Piece, emit: &mut dyn FnMut(Event) -> bool) -> bool {
        let mut results = match outcome {
            Ok(results) => results,
            Err(Failure { error, skips }) => return emit(Event::rejection(&tile.recipe(0), error, skips)),
        };
        let budget = Budget::new(self.program.limit);
        let dropped = |ends: bool| if ends { Event::End } else { Event::Dropped(None) };
        match self.gives {
            Gives::Elements { ref label, ends } => (0..tile.len()).all(|row| {
                let Ok(place) = results.kept.binary_search(&row) else { return emit(dropped(ends)) };
                let tensors: Vec<_> = results.columns.iter().map(|column| column.row(place)).collect();
                if place + 1 == results.kept.len() {
                    results.columns.clear(); // so that the last row need not be copied
                }
                let recipe = tile.recipe(row);
                emit(match tensors.into_iter().map(|tensor| tensor.into_row(&budget)).collect() {
                    Ok(arrays) => Event::Element(Element::Derived { value: labelled(label, arrays), recipe }),
                    Err(error) => Event::rejection(&recipe, error, false),
                })
            }),
            Gives::Records { keeps, measures, ends } => {
                let lengths = measures.then(|| results.columns.pop()).flatten();
                let (kept, results) = (Arc::clone(&results.kept), keeps.then(|| Arc::new(results)));
                let (mut row, mut place) = (0, 0);
                while !tile.is_empty() {
                    let passing = kept[place..].iter().zip(row..).take_while(|&(&own, next)| own == next);
                    let count = passing.take(if measures { 1 } else { tile.first_run() }).count();
                    let Some(mut records) = tile.take_run(count.max(1)) else { break };
                    records.ready = results.clone().map(|results| Ready { results, row: place });
                    if let Some(lengths) = lengths.as_ref().filter(|_| count > 0) {
                        records.length = lengths.row(place).integer().try_into().unwrap_or(u32::MAX);
                    }
                    if !emit(if count == 0 { dropped(ends) } else { Event::Element(Element::Records(records)) }) {
                        return false;
                    }
                    (row, place) = (row + count.max(1), place + count);
                }
                true
            }
            Gives::Batches { .. } => false,
        }
    }
}

fn labelled(label: &Foreign, arrays: Vec<Array>) -> Foreign {
    Arc::new(Parsed::new(label, arrays.into_iter().map(Value::Dense).collect()))
}

/// The making of batches.
struct Batch<'a> {
    compute: &'a Compute,
    label: &'a Foreign,
    layouts: &'a [Layout],
    workers: Option<&'a Workers>,
}

/// For each result that has a fixed shape, the slots of some rows in the batch.
type Slots<'a> = Vec<Option<&'a mut [u8]>>;

/// For each other result, tensors that hold those rows.
type Parts = Vec<Vec<Tensor>>;

impl Batch<'_> {
    fn run(&self, list: Element, whole: bool, skips: bool, emit: &mut dyn FnMut(Event) -> bool) -> bool {
        let recipe = list.recipe();
        let made = |arrays| Element::Derived { value: labelled(self.label, arrays), recipe: recipe.clone() };
        let mut rows = match Tile::of(if let Element::List(items) = list { items } else { vec![list] }) {
            Ok(rows) => rows,
            Err(error) => return emit(Event::Failed(error)),
        };
        let (fault, may_skip) = match self.compute_rows(rows.clone()) {
            Ok((fixed, parts)) => match self.finish(fixed, &parts) {
                Ok(arrays) => return emit(Event::Element(made(arrays))),
                Err(fault) => (fault, skips),
            },
            Err(fault) => (fault, false),
        };
        let Some(row) = fault.row else { return emit(Event::rejection(&recipe, fault.error, may_skip)) };
        let bad = rows.recipe(row);
        if !may_skip && !whole && row > 0 {
            match self.compute_rows(rows.take_front(row)).and_then(|(fixed, parts)| self.finish(fixed, &parts)) {
                Ok(arrays) => drop(emit(Event::Partial(made(arrays)))),
                Err(earlier) => return emit(Event::rejection(&recipe, earlier.error, false)),
            }
        }
        emit(Event::rejection(&bad, fault.error, may_skip))
    }

    fn compute_rows(&self, rows: Tile) -> Outcome<(Vec<Option<Array>>, Parts)> {
        let (count, program) = (rows.len(), &self.compute.program);
        let array = |(layout, dtype): (&Layout, DType)| match layout {
            Layout::Fixed(shape) if dtype != DType::String => {
                Array::new(dtype, [&[count], &shape[..]].concat(), program.limit).map(Some)
            }
            _ => Ok(None),
        };
        let mut fixed = self.layouts.iter().zip(program.output_types()).map(array).collect::<Result<Vec<_>>>()?;
        let mut slots: Slots<'_> = fixed.iter_mut().map(|array| array.as_mut().map(|it| &mut it.data[..])).collect();
        let mut parts = vec![Vec::new(); slots.len()];
        match rows.ready() {
            Some(stretches) => {
                stretches.into_iter().for_each(|(results, rows)| place(results, rows, &mut slots, &mut parts))
            }
            None => parts = self.fill(rows, slots)?,
        }
        Ok((fixed, parts))
    }

    /// Writes each tile's results to their slots while they are in cache.
    fn fill(&self, mut rows: Tile, mut slots: Slots<'_>) -> Outcome<Parts> {
        let (mut parts, mut done): (Parts, _) = (vec![Vec::new(); slots.len()], 0);
        while !rows.is_empty() {
            let (count, together) = (rows.len(), self.compute.tile_rows(&rows));
            // Outside a pool, `join` would start rayon's global one, which does not survive a fork.
            if together <= HEAVY_ROWS && count >= 2 * together && rayon_core::current_thread_index().is_some() {
                let (front, own) = (
                    rows.take_front(count / 2),
                    slots
                        .iter_mut()
                        .map(|slot| {
                            slot.as_mut().and_then(|slot| slot.split_off_mut(..slot.len() / count * (count / 2)))
                        })
                        .collect(),
                );
                let (front, back) = rayon_core::join(|| self.fill(front, own), || self.fill(rows, slots));
                for more in
                    [front.map_err(|fault| fault.after(done))?, back.map_err(|fault| fault.after(done + count / 2))?]
                {
                    parts.iter_mut().zip(more).for_each(|(parts, more)| parts.extend(more));
                }
                break;
            }
            let mut pieces = Vec::new();
            self.compute.sort_out(rows.take_front(together), self.workers, &mut pieces);
            for (tile, outcome) in pieces {
                place(
                    &outcome.map_err(|failure| Fault::at(done, failure.error))?,
                    0..tile.len(),
                    &mut slots,
                    &mut parts,
                );
                done += tile.len();
            }
        }
        Ok(parts)
    }

    fn finish(&self, fixed: Vec<Option<Array>>, parts: &Parts) -> Outcome<Vec<Array>> {
        let (budget, mut arrays) = (Budget::new(self.compute.program.limit), Vec::new());
        for (number, (layout, array)) in self.layouts.iter().zip(fixed).enumerate() {
            match array {
                Some(array) => arrays.push(array),
                None => {
                    let named =
                        |fault: Fault| Fault { error: self.compute.program.in_output(number, fault.error), ..fault };
                    layout.collect(&parts[number], &budget, &mut arrays).map_err(named)?;
                }
            }
        }
        Ok(arrays)
    }
}

/// Writes some rows of `results` to the first of the `slots`, which are then used up, or adds them to the `parts`.
fn place(results: &Results, rows: Range<usize>, slots: &mut Slots<'_>, parts: &mut Parts) {
    for ((column, slot), parts) in results.columns.iter().zip(slots).zip(parts) {
        column.append_rows(rows.start, rows.len(), parts);
        if let Some(slot) = slot {
            for part in parts.drain(..) {
                let out = slot.split_off_mut(..part.size() * part.dtype().size());
                out.into_iter().for_each(|out| part.write(out, &part.shape));
            }
        }
    }
}
