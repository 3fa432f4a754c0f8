//! The work of a graph: it parses what it uses, drops what it filters out, and lays out its results.

use std::collections::VecDeque;
use std::iter::once;
use std::sync::Arc;

use super::collect::Collect;
use super::element::{Element, Loose};
use super::event::Event;
use super::packable::{Packable, Packables, Packing};
use super::parsed::{Foreign, Parsed};
use super::recipe::Producer;
use super::runner::Runner;
use super::tile::Tile;
use crate::Result;
use crate::graph::{Failure, Results};
use crate::runtime::Workers;
use crate::tensor::Budget;

pub struct Compute {
    pub runner: Runner,
    pub gives: Gives,
    /// Whether the first row that does not pass ends the dataset.
    pub ends: bool,
}

pub enum Gives {
    /// An element of each row's results, with the host's label for them.
    Elements(Foreign),
    /// An element of each row's results, which are lists to pack.
    Packable(Arc<Packing>),
    /// One of each list of rows.
    Batches(Collect),
    /// The records that pass. With `keeps`, they carry their results on to the work that batches them. With `measures`,
    /// the last result is their length.
    Records { keeps: bool, measures: bool },
}

impl Compute {
    /// Adds what becomes of each element to `events`, up to the first that fails or ends the dataset.
    pub fn run(
        &self,
        elements: Vec<Element>,
        producer: &Arc<Producer>,
        workers: Option<&Workers>,
        events: &mut Vec<Event>,
    ) -> Result<()> {
        if let Gives::Batches(collect) = &self.gives {
            for list in elements {
                events.extend(collect.run(&self.runner, list, producer, workers)?);
                if events.last().is_some_and(Event::is_final) {
                    break;
                }
            }
            return Ok(());
        }
        let mut rest = Tile::of(elements)?;
        while !rest.is_empty() {
            let first = events.len();
            for (tile, outcome) in self.runner.run(rest.take_front(self.runner.tile_rows(&rest)), workers) {
                match (outcome, &self.gives) {
                    (Err(Failure { error, skips }), _) => events.push(Event::rejection(&tile.recipe(0), error, skips)),
                    (Ok(results), &Gives::Records { keeps, measures }) => {
                        self.sift(tile, results, keeps, measures, events)
                    }
                    (Ok(results), Gives::Packable(packing)) => self.lists(tile, results, packing, events)?,
                    (Ok(results), Gives::Elements(label) | Gives::Batches(Collect { label, .. })) => {
                        self.label(tile, results, label, events)?;
                    }
                }
            }
            if let Some(last) = events[first..].iter().position(Event::is_final) {
                events.truncate(first + last + 1);
                break;
            }
        }
        Ok(())
    }

    fn dropped(&self) -> Event {
        if self.ends { Event::End } else { Event::Dropped(None) }
    }

    fn label(&self, mut tile: Tile, mut results: Results, label: &Foreign, events: &mut Vec<Event>) -> Result<()> {
        let budget = Budget::new(self.runner.program.limit);
        for row in 0..tile.len() {
            let recipe = tile.take_recipe();
            let Ok(place) = results.kept.binary_search(&row) else {
                events.push(self.dropped());
                continue;
            };
            let tensors: Vec<_> = results.columns.iter().map(|column| column.row(place)).collect();
            if place + 1 == results.kept.len() {
                results.columns.clear(); // so that a row which is alone need not be copied
            }
            let arrays = tensors.into_iter().map(|tensor| tensor.into_row(&budget)).collect::<Result<_>>()?;
            events.push(Event::Element(Element::Derived { value: Parsed::dense(label, arrays), recipe }));
        }
        Ok(())
    }

    /// The lists are not copied, since they soon will be.
    fn lists(&self, mut tile: Tile, results: Results, packing: &Arc<Packing>, events: &mut Vec<Event>) -> Result<()> {
        let (mut recipes, mut used, mut row) =
            (Vec::with_capacity(results.kept.len()), VecDeque::with_capacity(results.kept.len()), 0);
        for (place, &own) in results.kept.iter().enumerate() {
            if self.ends && own != place {
                break;
            }
            recipes.extend((row..=own).map(|_| tile.take_recipe()).last());
            used.push_back((own + 1 - row) as u32);
            row = own + 1;
        }
        if !recipes.is_empty() {
            let run = Packables::new(Packable { packing: Arc::clone(packing), columns: results.columns }, recipes)?;
            events.push(Event::Sifted(Element::Packables(run), used));
        }
        events.extend((0..tile.len()).map(|_| self.dropped()));
        Ok(())
    }

    /// Passes the records on in runs that are as long as they can be.
    fn sift(&self, mut tile: Tile, mut results: Results, keeps: bool, measures: bool, events: &mut Vec<Event>) {
        let lengths = measures.then(|| results.columns.pop()).flatten();
        let (kept, results) = (Arc::clone(&results.kept), keeps.then(|| Arc::new(results)));
        let (mut row, mut place) = (0, 0);
        // Scattered records would each be an event, which the ordering thread must look at.
        if !measures && !self.ends && kept.len() > 1 && tile.is_scattered() {
            let (bytes_each, mut records) = (tile.first_bytes(), tile.take_chosen(&kept));
            records.iter_mut().enumerate().for_each(|(place, record)| record.carry(results.clone(), place));
            let elements = records.into_iter().map(|record| Element::Records(record).boxed()).collect();
            let ends = || kept.iter().map(|&own| own + 1);
            let used = ends().zip(once(0).chain(ends())).map(|(end, start)| (end - start) as u32).collect();
            events.push(Event::Sifted(Element::Loose(Loose { elements, bytes_each }), used));
            (row, place) = (kept[kept.len() - 1] + 1, kept.len());
        }
        loop {
            let passing = kept[place..].iter().zip(row..).take_while(|&(&own, next)| own == next);
            let count = passing.take(if measures { 1 } else { tile.first_run() }).count();
            let Some(mut records) = tile.take_run(count.max(1)) else { return };
            if count == 0 {
                events.push(self.dropped());
            } else {
                records.carry(results.clone(), place);
                lengths.iter().for_each(|all| records.length = all.row(place).integer() as u32);
                events.push(Event::Element(Element::Records(records)));
            }
            (row, place) = (row + count.max(1), place + count);
        }
    }
}
