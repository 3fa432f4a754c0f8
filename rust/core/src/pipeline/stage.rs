//! What every stage does: give elements, and tell where it stands.

use std::collections::VecDeque;
use std::sync::Arc;

use super::element::Element;
use super::state::{Since, State, mismatch};
use crate::records::Skipped;
use crate::runtime::{Host, Meter};
use crate::{Error, ErrorKind, Result};

pub struct Pull<'a> {
    pub host: &'a dyn Host,
    pub skipped: &'a mut Vec<Skipped>,
}

/// An interruption may come from any pull, so a stage keeps what it has gathered in itself, and can be called again.
pub trait Stage: Send {
    /// The next element. Several may come as one run of at most `most`.
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>>;

    /// Passes over at least one element and at most `most`, and tells how many. 0 is the end.
    fn skip(&mut self, pull: &mut Pull<'_>, most: u64) -> Result<u64> {
        Ok(self.next(pull, most as usize)?.map_or(0, |element| element.count() as u64))
    }

    /// How many stored records it is sure to give as one run, with no wait and no failure, if asked for no more.
    fn at_hand(&self) -> usize {
        0
    }

    /// Starts reading a file up to `room` bytes ahead, before its turn too, and tells how much of that it has taken.
    fn read_ahead(&mut self, _room: usize) -> usize {
        0
    }

    /// Work gives the state of the stage below it.
    fn save(&self) -> State;

    /// For work: how many elements of the stage below it has used up, those that it dropped included.
    fn progress(&self) -> Option<u64> {
        None
    }
}

/// A stage whose end, or error, repeats. That lets the stage above deliver what it holds, and then ask again.
pub struct Input {
    stage: Box<dyn Stage>,
    end: Option<Result<()>>,
    given: u64,
    /// What comes before the stage's next element.
    returned: VecDeque<Element>,
    meter: Option<Arc<Meter>>,
}

impl Input {
    pub fn new(stage: impl Stage + 'static) -> Self {
        Self { stage: Box::new(stage), end: None, given: 0, returned: VecDeque::new(), meter: None }
    }

    pub fn metered(self, meter: &Arc<Meter>) -> Self {
        Self { meter: Some(Arc::clone(meter)), ..self }
    }

    #[inline]
    pub fn at_hand(&self) -> usize {
        if self.returned.is_empty() && self.end.is_none() { self.stage.at_hand() } else { 0 }
    }

    #[inline]
    pub fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        if !self.returned.is_empty() {
            return Ok(Element::take_first(&mut self.returned, most));
        }
        if let Some(end) = &self.end {
            return end.clone().map(|()| None);
        }
        let result = self.stage.next(pull, most);
        match &result {
            Ok(Some(element)) => {
                self.given += element.count() as u64;
                self.meter.iter().for_each(|meter| meter.count(element.count(), element.metered_bytes()));
            }
            _ => self.ended(result.as_ref().err()),
        }
        result
    }

    pub fn read_ahead(&mut self, room: usize) -> usize {
        self.stage.read_ahead(room)
    }

    /// Makes `element` the next again, where the stage above could not use it yet.
    pub fn put_back(&mut self, element: Element) {
        self.returned.push_front(element);
    }

    /// A running count, as [`Stage::progress`]. Only differences mean anything, and they may wrap.
    pub fn progress(&self) -> u64 {
        let returned = self.returned.iter().map(|element| element.count() as u64).sum();
        self.stage.progress().unwrap_or(self.given).wrapping_sub(returned)
    }

    /// As [`Input::next`], but an error reads as the end. It comes out of a later call to `next`.
    #[inline]
    pub fn next_before_fault(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        match self.next(pull, most) {
            Err(_) if self.end.is_some() => Ok(None),
            result => result,
        }
    }

    /// The end that [`Input::next_before_fault`] reported, or the error that it held back.
    pub fn end(&self) -> Result<Option<Element>> {
        self.end.clone().unwrap_or(Ok(())).map(|()| None)
    }

    pub fn skip(&mut self, pull: &mut Pull<'_>, most: u64) -> Result<u64> {
        if !self.returned.is_empty() {
            return Ok(
                Element::take_first(&mut self.returned, most as usize).map_or(0, |element| element.count() as u64)
            );
        }
        if let Some(end) = &self.end {
            return end.clone().map(|()| 0);
        }
        let result = self.stage.skip(pull, most);
        match &result {
            Ok(count @ 1..) => {
                self.given += count;
                self.meter.iter().for_each(|meter| meter.count(*count as usize, 0));
            }
            _ => self.ended(result.as_ref().err()),
        }
        result
    }

    /// Skips exactly as many elements as a state says were used.
    pub fn pass_over(&mut self, pull: &mut Pull<'_>, mut count: u64) -> Result<()> {
        while count > 0 {
            count -= Some(self.skip(pull, count)?).filter(|&passed| passed > 0).ok_or_else(mismatch)?;
        }
        Ok(())
    }

    #[cold]
    fn ended(&mut self, error: Option<&Error>) {
        self.end = match error {
            Some(error) if error.kind == ErrorKind::Interrupted => None,
            Some(error) => Some(Err(error.clone())),
            None => Some(Ok(())),
        };
    }

    pub fn save(&self) -> State {
        self.stage.save().then(Since::PutBack(Element::recipes(self.returned.iter())))
    }
}
