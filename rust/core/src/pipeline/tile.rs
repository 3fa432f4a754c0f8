//! Some elements that a graph runs on together: stored records, or what earlier work has made.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bumpalo::Bump;
use foldhash::HashMap;

use super::element::Element;
use super::event::is_bad_data;
use super::parsed::Parsed;
use super::recipe::{Recipe, draw_key};
use crate::array::intern;
use crate::dtype::DType;
use crate::graph::{Failure, Program, Results, Rows, Source, places};
use crate::kernels::column::Column;
use crate::parse::{Located, Parser, Row};
use crate::records::{Records, load, rows};
use crate::runtime::{Host, Workers};
use crate::tensor::{Budget, Tensor};
use crate::{Error, ErrorKind, Result};

/// One element that earlier work has made, or a run of rows.
#[derive(Clone)]
struct Made {
    recipe: Recipe,
    /// The parts of each value.
    values: Vec<Vec<Tensor>>,
}

impl Made {
    fn count(&self) -> usize {
        if let Recipe::Parts(_, _, rows) = &self.recipe { (rows.end - rows.start) as usize } else { 1 }
    }

    /// Takes the first `count` rows of a longer run.
    fn split_front(&mut self, count: usize) -> Option<Self> {
        let (all, Recipe::Parts(producer, stamp, rows)) = (self.count(), &self.recipe) else { return None };
        let some = |start: usize, count: usize| {
            let (first, cut) = (rows.start + start as u64, |tensor: &Tensor| tensor.some_rows(start, count));
            let values = self.values.iter().map(|parts| parts.iter().map(cut).collect()).collect();
            Self { recipe: Recipe::Parts(Arc::clone(producer), *stamp, first..first + count as u64), values }
        };
        let (front, rest) = (count < all).then(|| (some(0, count), some(count, all - count)))?;
        *self = rest;
        Some(front)
    }
}

/// It has rows of one kind only.
#[derive(Clone, Default)]
pub struct Tile {
    records: VecDeque<Records>,
    made: VecDeque<Made>,
    len: usize,
}

impl Tile {
    pub fn of(elements: Vec<Element>) -> Result<Self> {
        let foreign = || Error::new(ErrorKind::Internal, "a graph was given a value of the host's");
        let (mut len, mut others) = (0, Vec::new());
        let stored = elements.into_iter().inspect(|element| len += element.count()).filter_map(|element| {
            if let Element::Records(records) = element {
                return Some(records);
            }
            others.push(element);
            None
        });
        // Collected as a `Vec`, they stay in their memory.
        let mut tile = Self { records: Vec::from_iter(stored).into(), made: VecDeque::new(), len };
        for element in others {
            match element {
                Element::Derived { value, recipe } => {
                    let values = value.downcast_ref::<Parsed>().ok_or_else(foreign)?.take()?;
                    let parts = values.into_iter().map(|value| value.into_parts());
                    let tensors = parts.map(|parts| Ok(parts?.into_iter().map(Tensor::row_of).collect()));
                    tile.made.push_back(Made { recipe, values: tensors.collect::<Result<_>>()? });
                }
                Element::Parts(parts) => {
                    let tensors = parts.arrays().ok_or_else(foreign)?.rows(&parts.rows)?;
                    let values = tensors.into_iter().map(|tensor| vec![tensor]).collect();
                    tile.made.push_back(Made { recipe: parts.recipe(), values });
                }
                _ => return Err(foreign()),
            }
        }
        Ok(tile)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// About the size of the first row.
    pub fn first_bytes(&self) -> usize {
        self.records.front().map_or(0, |run| run.bytes() as usize / run.count())
    }

    /// How many records follow the first one in their file.
    pub fn first_run(&self) -> usize {
        self.records.front().map_or(0, Records::count)
    }

    /// Whether no two records come as one run.
    pub fn is_scattered(&self) -> bool {
        self.records.len() == self.len
    }

    /// Takes the first run of records, or `most` of a longer one.
    pub fn take_run(&mut self, most: usize) -> Option<Records> {
        let run = match self.records.front_mut()? {
            run if run.count() > most => run.split_front(most),
            _ => self.records.pop_front()?,
        };
        self.len -= run.count();
        Some(run)
    }

    pub fn take_front(&mut self, most: usize) -> Self {
        if most >= self.len {
            return std::mem::take(self);
        }
        if self.is_scattered() {
            self.len -= most;
            return Self {
                records: Vec::from_iter(self.records.drain(..most)).into(),
                made: VecDeque::new(),
                len: most,
            };
        }
        let mut front = Self { records: VecDeque::with_capacity(most.min(self.records.len())), ..Self::default() };
        while front.len < most
            && let Some(made) =
                self.made.front_mut().and_then(|it| it.split_front(most - front.len)).or_else(|| self.made.pop_front())
        {
            (front.len, self.len) = (front.len + made.count(), self.len - made.count());
            front.made.push_back(made);
        }
        while front.len < most
            && let Some(run) = self.take_run(most - front.len)
        {
            front.len += run.count();
            front.records.push_back(run);
        }
        front
    }

    /// Takes scattered records up to the last of these rows, which rise, and gives those of the rows.
    pub fn take_chosen(&mut self, rows: &[usize]) -> VecDeque<Records> {
        debug_assert!(self.is_scattered() && rows.is_sorted());
        let (mut records, mut left) =
            (self.take_front(rows.last().map_or(0, |last| last + 1)).records, rows.iter().peekable());
        let mut is_chosen = (0..).map(|row| left.next_if_eq(&&row).is_some());
        records.retain(|_| is_chosen.next() == Some(true));
        records
    }

    /// Takes the first row, and gives its recipe.
    pub fn take_recipe(&mut self) -> Recipe {
        let record = self.take_run(1).map(|record| Element::Records(record).recipe());
        record.or_else(|| Some(self.take_front(1).made.pop_front()?.recipe)).unwrap_or(Recipe::Hole)
    }

    pub fn recipe(&self, row: usize) -> Recipe {
        let mut rows = self.clone();
        rows.take_front(row);
        rows.take_recipe()
    }

    /// Takes the first records that carry rows of one result, and gives those rows.
    pub fn take_ready(&mut self) -> Option<(Arc<Results>, Range<usize>)> {
        let first = self.records.front()?;
        let (results, start) = (first.ready.clone()?, usize::from(first.ready_row));
        let mut end = start;
        while let Some(run) = self.records.front()
            && run.ready.as_ref().is_some_and(|own| Arc::ptr_eq(own, &results))
            && usize::from(run.ready_row) == end
        {
            end += run.count();
            self.records.pop_front();
        }
        self.len -= end - start;
        Some((results, start..end))
    }

    /// How many of the first `most` rows come before any that carries results. Those of a saved state carry none.
    pub fn unready(&self, most: usize) -> usize {
        let ready = self.records.iter().take(most).position(|run| run.ready.is_some());
        ready.map_or(most, |runs| self.records.iter().take(runs).map(Records::count).sum::<usize>().min(most))
    }

    /// With `skips`, a record that cannot be read may be dropped. `first` are all the columns that the program uses.
    pub fn run(
        &mut self,
        program: &Program,
        parser: Option<&Parser>,
        first: Option<&[usize]>,
        skips: bool,
        workers: Option<&Workers>,
    ) -> Result<Results, Failure> {
        let unread = |error: Error| Failure { skips: skips && is_bad_data(&error), error };
        let poll = &|| workers.map_or(Ok(()), Host::poll);
        poll().map_err(unread)?;
        if self.records.is_empty() {
            let mut made = Earlier { made: self.made.make_contiguous(), len: self.len, keys: OnceCell::new() };
            return program.run(&mut made, self.len, poll);
        }
        let records = self.records.make_contiguous();
        load(records, 0, workers).map_err(|fault| unread(fault.error))?;
        let (rows, arena) = (rows(records), Bump::new());
        // What fails here may lie in a row that a filter drops, so that decides nothing.
        if let (Some(parser), Some(columns)) = (parser, first)
            && let Ok(arrays) = parser.parse_fixed(&rows, columns)
        {
            let arrays = columns.iter().copied().zip(arrays.into_iter().map(Tensor::from)).collect();
            return program.run(&mut Fixed { rows: &rows, arrays }, self.len, poll);
        }
        let located = parser.map(|parser| Located::new(parser, rows.clone(), &arena)).transpose().map_err(unread)?;
        program.run(&mut Stored { located, left: (0..rows.len()).collect(), rows }, self.len, poll)
    }
}

/// What earlier work has made.
struct Earlier<'a> {
    made: &'a [Made],
    len: usize,
    keys: OnceCell<Vec<u64>>,
}

impl Source for Earlier<'_> {
    fn read(&mut self, value: usize, part: usize, rows: &Rows, budget: &Budget) -> Result<Column> {
        let tensors: Vec<_> = self.made.iter().map(|made| made.values[value][part].clone()).collect();
        tensors.iter().for_each(|tensor| budget.count(tensor.size() * tensor.dtype().size()));
        let column = Column::of_rows(tensors, budget)?;
        if rows.len() == self.len { Ok(column) } else { column.chosen(rows, budget) }
    }

    fn key(&self, row: usize) -> u64 {
        let recipes = || self.made.iter().flat_map(|made| Recipe::spread(std::slice::from_ref(&made.recipe)));
        self.keys.get_or_init(|| recipes().map(|recipe| recipe.draw_key()).collect())[row]
    }
}

/// Records that have been parsed already.
struct Fixed<'a> {
    rows: &'a [Row<'a>],
    arrays: HashMap<usize, Tensor>,
}

impl Source for Fixed<'_> {
    fn read(&mut self, value: usize, _: usize, rows: &Rows, budget: &Budget) -> Result<Column> {
        let column = Column::Together(self.arrays[&value].clone());
        budget.count(column.bytes());
        if rows.len() == self.rows.len() { Ok(column) } else { column.chosen(rows, budget) }
    }

    fn key(&self, row: usize) -> u64 {
        draw_key(self.rows[row].identity)
    }
}

/// Records that are parsed as far as they are asked for.
struct Stored<'a> {
    rows: Vec<Row<'a>>,
    located: Option<Located<'a>>,
    /// The rows that `located` still has. A graph asks for fewer after each filter, and never for more.
    left: Rows,
}

impl Source for Stored<'_> {
    fn read(&mut self, value: usize, part: usize, rows: &Rows, budget: &Budget) -> Result<Column> {
        let Some(located) = &mut self.located else {
            let mut strings = budget.array(DType::String, &[rows.len()])?;
            let spans: Vec<_> =
                rows.iter().map(|&row| intern(&mut strings.text, self.rows[row].data.bytes())).collect();
            strings.values_mut().copy_from_slice(&spans);
            return Ok(Column::Together(strings.into()));
        };
        if rows.len() < self.left.len() {
            located.keep(&places(rows, &self.left));
            self.left = Arc::clone(rows);
        }
        located.read(value, part, budget)
    }

    fn key(&self, row: usize) -> u64 {
        draw_key(self.rows[row].identity)
    }
}
