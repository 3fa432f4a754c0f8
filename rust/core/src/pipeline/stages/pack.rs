//! Decides which elements share a packed row. Filling it is [`crate::pipeline::Work`].

use std::collections::VecDeque;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::pipeline::element::Element;
use crate::pipeline::event::Event;
use crate::pipeline::packable::{Packables, no_lists};
use crate::pipeline::packing::run_of;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State, mismatch};
use crate::{Error, Result};

/// What is left of a run when a row is full goes into a saved state.
const LONGEST_RUN: usize = 128;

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
    runs: SmallVec<[Packables; 2]>,
    /// How many items of the first element have gone with an earlier row.
    offset: usize,
    used: Lengths,
}

impl OpenRow {
    fn add(&mut self, run: &Packables, place: usize, lengths: &[usize]) {
        self.used.iter_mut().zip(lengths).for_each(|(used, length)| *used += length);
        if !self.runs.last_mut().is_some_and(|last| last.extend_to(run, place)) {
            self.runs.push(run.only(place));
        }
    }

    fn starting_with(element: Packables, offset: usize, lengths: &[usize]) -> Self {
        let used = lengths.iter().map(|length| length - offset).collect();
        Self { runs: smallvec::smallvec![element], offset, used }
    }

    fn closed(self) -> Element {
        let offset = Element::Number { value: self.offset as u64, stamp: 0 };
        Element::List(std::iter::once(offset).chain(self.runs.into_iter().map(Element::Packables)).collect())
    }
}

pub struct Pack {
    input: Input,
    fitting: Fitting,
    /// Oldest first.
    rows: VecDeque<OpenRow>,
}

impl Pack {
    pub fn new(input: Input, fitting: Fitting, at: state::Pack, held: Vec<Element>) -> Result<Self> {
        let (mut stage, mut held) = (Self { input, fitting, rows: VecDeque::new() }, held.into_iter());
        for size in at.sizes {
            let first = run_of(&held.next().ok_or_else(mismatch)?)?.clone();
            let lengths = Some(stage.measure(&first, 0)?).filter(|all| all.iter().all(|&length| length >= at.offset));
            let mut row = OpenRow::starting_with(first, at.offset, &lengths.ok_or_else(mismatch)?);
            for element in held.by_ref().take(size.saturating_sub(1)) {
                row.add(run_of(&element)?, 0, &stage.measure(run_of(&element)?, 0)?);
            }
            stage.rows.push_back(row);
        }
        Ok(stage)
    }

    /// How much room the element at this place in a run takes under each key.
    fn measure(&self, run: &Packables, place: usize) -> Result<Lengths> {
        let (packing, mut lengths) = (run.packing(), run.lengths(place).iter().copied().collect::<Lengths>());
        if lengths.iter().all(|&length| length == 0) {
            return Ok(lengths);
        }
        if self.rows.front().is_some_and(|row| !Arc::ptr_eq(row.runs[0].packing(), packing)) {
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
    fn place(&mut self, run: &Packables, place: usize, lengths: &[usize]) -> Result<Option<OpenRow>> {
        let keys = &run.packing().keys;
        let fits = |row: &OpenRow| (0..keys.len()).all(|key| row.used[key] + lengths[key] <= keys[key].length);
        match self.rows.iter().position(|row| self.fitting.split || fits(row)) {
            Some(row) => self.rows[row].add(run, place, lengths),
            None => self.rows.push_back(OpenRow::starting_with(run.only(place), 0, lengths)),
        }
        if self.rows.len() > self.fitting.open_rows { Ok(self.rows.pop_front()) } else { self.cut() }
    }

    /// Under `split`, the open row if it is full. What is left of its last element starts the next.
    fn cut(&mut self) -> Result<Option<OpenRow>> {
        let Some(row) = self.rows.front().filter(|_| self.fitting.split) else { return Ok(None) };
        let last = &row.runs[row.runs.len() - 1];
        let Some(left) = row.used[0].checked_sub(last.packing().keys[0].length) else { return Ok(None) };
        if left > 0 {
            let (place, lengths) = (last.count() - 1, last.lengths(last.count() - 1));
            let offset = lengths[0].checked_sub(left).ok_or_else(mismatch)?;
            let next = OpenRow::starting_with(last.only(place), offset, lengths);
            self.rows.push_back(next);
        }
        Ok(self.rows.pop_front())
    }

    /// Places the elements of a run until a row leaves or one fails, and tells how many are used up.
    fn take(&mut self, run: &Packables, pull: &mut Pull<'_>) -> (usize, Result<Option<OpenRow>>) {
        for place in 0..run.count() {
            match self.measure(run, place) {
                Ok(lengths) if lengths.iter().all(|&length| length == 0) => {}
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

impl Stage for Pack {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        let mut full = self.cut()?;
        while full.is_none() {
            let Some(element) = self.input.next_before_fault(pull, LONGEST_RUN)? else {
                return self.rows.pop_front().map_or_else(|| self.input.end(), |row| Ok(Some(row.closed())));
            };
            element.refuse_hole("pack")?;
            let Element::Packables(run) = element else { return Err(no_lists()) };
            let (used, outcome) = self.take(&run, pull);
            run.after(used).into_iter().for_each(|rest| self.input.put_back(Element::Packables(rest)));
            full = outcome?;
        }
        Ok(full.map(OpenRow::closed))
    }

    fn save(&self) -> State {
        let sizes = self.rows.iter().map(|row| row.runs.iter().map(Packables::count).sum()).collect();
        let position = state::Pack { sizes, offset: self.rows.front().map_or(0, |row| row.offset) };
        let held = self.rows.iter().flat_map(|row| &row.runs).flat_map(Packables::recipes).cloned();
        State::new(position, [self.input.save()]).holding(held)
    }
}
