//! Decides which elements share a packed row. Filling it is [`crate::pipeline::Work`].

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::pipeline::element::Element;
use crate::pipeline::event::Event;
use crate::pipeline::packable::{Packables, Row};
use crate::pipeline::packing::run_of;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, Since, State, mismatch};
use crate::{Error, Result};

/// What is left of a run when a row is full goes into a saved state.
const LONGEST_RUN: usize = 128;

/// So many empty elements in a row point to a wrong key, with which an endless input would never fill a row.
const MOST_EMPTY: usize = 1_000_000;

/// One number for each key.
type Lengths = SmallVec<[usize; 4]>;

#[derive(Clone, Copy)]
pub struct Fitting {
    /// Whether elements are joined in order, and cut where rows end.
    pub split: bool,
    pub truncate: bool,
    pub open_rows: usize,
    /// Whether an element that cannot be packed is dropped.
    pub skips: bool,
}

struct OpenRow {
    row: Row,
    used: Lengths,
}

impl OpenRow {
    fn add(&mut self, run: &Packables, place: usize, lengths: &[usize]) {
        self.used.iter_mut().zip(lengths).for_each(|(used, length)| *used += length);
        if !self.row.runs.last_mut().is_some_and(|last| last.extend_to(run, place)) {
            self.row.runs.push(run.only(place));
        }
    }

    fn starting_with(element: Packables, offset: usize, lengths: &[usize]) -> Self {
        let mut used = Lengths::from_slice(lengths);
        used.iter_mut().for_each(|length| *length -= offset);
        Self { row: Row { offset, runs: smallvec::smallvec![element] }, used }
    }
}

pub struct Pack {
    input: Input,
    fitting: Fitting,
    /// Oldest first.
    rows: VecDeque<OpenRow>,
    /// What was left of a run when a row was full.
    rest: Option<Packables>,
    /// How many elements have been empty since one was placed.
    empty: usize,
}

impl Pack {
    pub fn new(input: Input, fitting: Fitting, at: state::Pack, held: Vec<Element>) -> Result<Self> {
        let (mut stage, mut held) =
            (Self { input, fitting, rows: VecDeque::new(), rest: None, empty: 0 }, held.into_iter());
        for size in at.sizes {
            let first = run_of(held.next().ok_or_else(mismatch)?)?;
            let lengths = Some(stage.measure(&first, 0)?).filter(|all| all.iter().all(|&length| length >= at.offset));
            let mut row = OpenRow::starting_with(first, at.offset, &lengths.ok_or_else(mismatch)?);
            for element in held.by_ref().take(size.saturating_sub(1)) {
                let run = run_of(element)?;
                row.add(&run, 0, &stage.measure(&run, 0)?);
            }
            stage.rows.push_back(row);
        }
        Ok(stage)
    }

    /// How much room the element at this place in a run takes under each key.
    fn measure(&self, run: &Packables, place: usize) -> Result<Lengths> {
        let (packing, mut lengths) = (run.packing(), Lengths::from_slice(run.lengths(place)));
        if lengths.iter().all(|&length| length == 0) {
            return Ok(lengths);
        }
        if self.rows.front().is_some_and(|open| !Arc::ptr_eq(open.row.runs[0].packing(), packing)) {
            return Err(Error::invalid("pack needs elements that are alike in their keys, dtypes and ranks"));
        }
        if self.fitting.split && lengths.iter().any(|&length| length != lengths[0]) {
            return Err(Error::invalid(format!(
                "with split=True an element's lists must be equally long, found {lengths:?}"
            )));
        }
        for (length, key) in lengths.iter_mut().zip(&packing.keys).filter(|_| !self.fitting.split) {
            if *length > key.length && !self.fitting.truncate {
                let reason = format!("a list of {length} does not fit a row of {}", key.length);
                return Err(Error::invalid(reason)
                    .with_advice("pass truncate=True or split=True")
                    .in_feature(key.name.as_bytes()));
            }
            *length = key.length.min(*length);
        }
        Ok(lengths)
    }

    /// Gives the row that has had to leave, if one has.
    fn place(&mut self, run: &Packables, place: usize, lengths: &[usize]) -> Result<Option<Row>> {
        self.empty = 0;
        let keys = &run.packing().keys;
        let fits = |row: &OpenRow| (0..keys.len()).all(|key| row.used[key] + lengths[key] <= keys[key].length);
        match self.rows.iter().position(|row| self.fitting.split || fits(row)) {
            Some(row) => self.rows[row].add(run, place, lengths),
            None => self.rows.push_back(OpenRow::starting_with(run.only(place), 0, lengths)),
        }
        if self.rows.len() > self.fitting.open_rows { Ok(self.oldest()) } else { self.cut() }
    }

    fn oldest(&mut self) -> Option<Row> {
        self.rows.pop_front().map(|open| open.row)
    }

    /// Under `split`, the open row if it is full. What is left of its last element starts the next.
    fn cut(&mut self) -> Result<Option<Row>> {
        let Some(OpenRow { row, used }) = self.rows.front().filter(|_| self.fitting.split) else { return Ok(None) };
        let last = &row.runs[row.runs.len() - 1];
        let Some(left) = used[0].checked_sub(last.packing().keys[0].length) else { return Ok(None) };
        if left > 0 {
            let (place, lengths) = (last.count() - 1, last.lengths(last.count() - 1));
            let offset = lengths[0].checked_sub(left).ok_or_else(mismatch)?;
            let next = OpenRow::starting_with(last.only(place), offset, lengths);
            self.rows.push_back(next);
        }
        Ok(self.oldest())
    }

    /// Places the elements of a run until a row leaves or one fails, and tells how many are used up.
    fn take(&mut self, run: &Packables, pull: &mut Pull<'_>) -> (usize, Result<Option<Row>>) {
        for place in 0..run.count() {
            match self.measure(run, place) {
                Ok(lengths) if lengths.iter().all(|&length| length == 0) => {
                    if self.empty == MOST_EMPTY {
                        return (place, Err(run.recipes()[place].blame(nothing_to_pack()).0));
                    }
                    self.empty += 1;
                }
                Ok(lengths) => match self.place(run, place, &lengths) {
                    Ok(None) => {}
                    outcome => return (place + 1, outcome),
                },
                Err(error) => match Event::rejection(&run.recipes()[place], error, self.fitting.skips) {
                    Event::Failed(error) => return (place, Err(error)),
                    Event::Dropped(skipped) => pull.skipped.extend(skipped),
                    _ => {}
                },
            }
        }
        (run.count(), pull.host.poll().map(|()| None))
    }
}

fn nothing_to_pack() -> Error {
    Error::precondition(format!("pack was given more than {MOST_EMPTY} empty elements in a row"))
        .with_advice("a key that the records lack gives an empty list, so check the spec, or else filter these out")
}

impl Stage for Pack {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        let mut full = self.cut()?;
        while full.is_none() {
            let run = match self.rest.take() {
                Some(rest) => rest,
                None => match self.input.next_before_fault(pull, LONGEST_RUN)? {
                    Some(element) => {
                        element.refuse_hole("pack").and_then(|()| run_of(element)).inspect(Packables::prefetch)?
                    }
                    None => return self.oldest().map_or_else(|| self.input.end(), |row| Ok(Some(Element::Row(row)))),
                },
            };
            let (used, outcome) = self.take(&run, pull);
            self.rest = run.after(used);
            full = outcome?;
        }
        Ok(full.map(Element::Row))
    }

    fn save(&self) -> State {
        let rows = || self.rows.iter().map(|open| &open.row);
        let (sizes, offset) = (rows().map(Row::count).collect(), rows().next().map_or(0, |row| row.offset));
        let rest = self.rest.iter().flat_map(Packables::recipes).cloned().collect();
        let input = self.input.save().then(Since::PutBack(rest));
        State::new(state::Pack { sizes, offset }, [input]).holding(rows().flat_map(Row::recipes))
    }
}
