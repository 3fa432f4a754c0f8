//! Stages that only count: a range of numbers, `skip`, `shard`, `take` and `assert_cardinality`.

use crate::pipeline::element::Element;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State};
use crate::{Error, Result};

pub struct Range {
    first: u64,
    position: u64,
    count: u64,
    stamp: u64,
}

impl Range {
    pub fn new(first: u64, count: u64, stamp: u64, at: state::Range) -> Self {
        Self { first, position: at.given, count, stamp }
    }
}

impl Stage for Range {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        let value = self.first.wrapping_add(self.position);
        Ok((self.skip(pull, 1)? > 0).then_some(Element::Number { value, stamp: self.stamp }))
    }

    fn skip(&mut self, pull: &mut Pull<'_>, most: u64) -> Result<u64> {
        if self.position % (1 << 12) == 1 << 11 {
            pull.host.poll()?;
        }
        let count = most.min(self.count.saturating_sub(self.position));
        self.position += count;
        Ok(count)
    }

    fn save(&self) -> State {
        State::new(state::Range { given: self.position }, [])
    }
}

pub struct Slice {
    input: Input,
    skip: u64,
    block: u64,
    period: u64,
    take: u64,
    pulled: u64,
    given: u64,
}

impl Slice {
    pub fn new(input: Input, skip: u64, block: u64, period: u64, take: u64, at: state::Slice) -> Self {
        Self { input, skip, block, period, take, pulled: at.pulled, given: at.given }
    }

    /// Passes over what comes before the next kept element, and tells how many may be kept from there on.
    fn seek(&mut self, pull: &mut Pull<'_>) -> Result<u64> {
        while self.given < self.take {
            let unwanted = match self.pulled.checked_sub(self.skip) {
                None => self.skip - self.pulled,
                Some(_) if self.block == self.period => return Ok(self.take - self.given),
                Some(since) => match since % self.period {
                    phase if phase < self.block => return Ok((self.block - phase).min(self.take - self.given)),
                    phase => self.period - phase,
                },
            };
            match self.input.skip(pull, unwanted)? {
                0 => break,
                count => self.pulled += count,
            }
        }
        Ok(0)
    }

    fn kept(&mut self, count: u64) {
        (self.pulled, self.given) = (self.pulled + count, self.given + count);
    }
}

impl Stage for Slice {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        let room @ 1.. = self.seek(pull)? else { return Ok(None) };
        Ok(self.input.next(pull, room.min(most as u64) as usize)?.inspect(|element| self.kept(element.count() as u64)))
    }

    fn skip(&mut self, pull: &mut Pull<'_>, most: u64) -> Result<u64> {
        let room @ 1.. = self.seek(pull)? else { return Ok(0) };
        self.input.skip(pull, room.min(most)).inspect(|&count| self.kept(count))
    }

    fn save(&self) -> State {
        State::new(state::Slice { pulled: self.pulled, given: self.given }, [self.input.save()])
    }
}

pub struct Counted {
    input: Input,
    count: u64,
    given: u64,
}

impl Counted {
    pub fn new(input: Input, count: u64, at: state::Counted) -> Self {
        Self { input, count, given: at.given }
    }

    /// The most to ask for. An element too many is an error only once it is wanted.
    fn room(&self) -> u64 {
        self.count.saturating_sub(self.given).max(1)
    }

    fn note(&mut self, found: u64) -> Result<()> {
        self.given += found;
        let Self { count, given, .. } = *self;
        let fault = match found {
            _ if given > count => format!("more than the {count} elements that were expected"),
            0 if count == u64::MAX => format!("{given} elements, and was expected to be endless"),
            0 if given < count => format!("{given} elements, not the {count} that were expected"),
            _ => return Ok(()),
        };
        Err(Error::precondition(format!("the dataset has {fault}")))
    }
}

impl Stage for Counted {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        let element = self.input.next(pull, self.room().min(most as u64) as usize)?;
        self.note(element.as_ref().map_or(0, Element::count) as u64).map(|()| element)
    }

    fn skip(&mut self, pull: &mut Pull<'_>, most: u64) -> Result<u64> {
        let count = self.input.skip(pull, self.room().min(most))?;
        self.note(count).map(|()| count)
    }

    fn save(&self) -> State {
        State::new(state::Counted { given: self.given }, [self.input.save()])
    }
}
