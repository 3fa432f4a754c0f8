//! What every stage does: give elements, and tell where it stands.

use std::time::Duration;

use super::element::{Element, Recipe};
use crate::process::TURN;
use crate::{Error, ErrorKind, Result};

/// The thread that pulls, as far as waiting concerns it.
pub trait Host {
    /// An error if the work should be broken off.
    fn poll(&self) -> Result<()>;

    /// Calls `ready`, which blocks for at most the time given, until it is true.
    fn wait(&self, ready: &(dyn Fn(Duration) -> bool + Sync)) -> Result<()> {
        while !ready(TURN) {
            self.poll()?;
        }
        Ok(())
    }
}

/// A host that never breaks off.
impl Host for () {
    fn poll(&self) -> Result<()> {
        Ok(())
    }
}

/// Something that was passed over. The error says where and why.
#[derive(Clone, Debug)]
pub struct Skipped {
    pub error: Error,
    pub length: Option<u64>,
}

pub struct Pull<'a> {
    pub host: &'a dyn Host,
    pub skipped: &'a mut Vec<Skipped>,
}

/// An interruption may come from any pull, so a stage keeps what it has gathered in itself, and can be called again.
pub trait Stage: Send {
    /// The next element. Consecutive records may come as one run of at most `most`.
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>>;

    /// Passes over at least one element and at most `most`, and tells how many. 0 is the end.
    fn skip(&mut self, pull: &mut Pull<'_>, most: u64) -> Result<u64> {
        Ok(self.next(pull, most as usize)?.map_or(0, |element| element.count() as u64))
    }

    fn save(&self) -> State;
}

/// Where a stage stands. It is saved with recipes for the elements that it holds, and restored with the elements.
#[derive(Clone)]
pub struct State<E = Recipe> {
    pub numbers: Vec<u64>,
    pub held: Vec<E>,
    pub inputs: Vec<State<E>>,
}

impl State {
    pub fn of<'a>(numbers: &[u64], inputs: impl IntoIterator<Item = &'a Input>) -> Self {
        Self { numbers: numbers.to_vec(), held: Vec::new(), inputs: inputs.into_iter().map(Input::save).collect() }
    }

    pub fn holding<'a>(self, elements: impl IntoIterator<Item = &'a Element>) -> Self {
        Self { held: elements.into_iter().map(Element::recipe).collect(), ..self }
    }

    /// What it costs to take, roughly.
    pub fn weight(&self) -> usize {
        self.held.iter().map(Recipe::weight).chain(self.inputs.iter().map(Self::weight)).sum()
    }
}

/// What a stage starts from. A fresh start reads as all numbers zero and nothing held.
pub struct Resume<'a> {
    pub numbers: Vec<u64>,
    pub held: Vec<Element>,
    inputs: std::vec::IntoIter<State<Element>>,
    pub host: &'a dyn Host,
}

impl<'a> Resume<'a> {
    pub fn new(state: Option<State<Element>>, host: &'a dyn Host) -> Self {
        let (numbers, held, inputs) = state.map(|state| (state.numbers, state.held, state.inputs)).unwrap_or_default();
        Self { numbers, held, inputs: inputs.into_iter(), host }
    }

    pub fn fresh() -> Self {
        Self::new(None, &())
    }

    pub fn number(&self, index: usize) -> u64 {
        self.numbers.get(index).copied().unwrap_or(0)
    }

    /// What the next input starts from.
    pub fn input(&mut self) -> Self {
        Self::new(self.inputs.next(), self.host)
    }
}

/// A stage whose end, or error, repeats. That lets the stage above deliver what it holds, and then ask again.
pub struct Input {
    stage: Box<dyn Stage>,
    end: Option<Result<()>>,
}

impl Input {
    pub fn new(stage: impl Stage + 'static) -> Self {
        Self { stage: Box::new(stage), end: None }
    }

    #[inline]
    pub fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        if let Some(end) = &self.end {
            return end.clone().map(|()| None);
        }
        let result = self.stage.next(pull, most);
        if !matches!(result, Ok(Some(_))) {
            self.ended(result.as_ref().err());
        }
        result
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
        if let Some(end) = &self.end {
            return end.clone().map(|()| 0);
        }
        let result = self.stage.skip(pull, most);
        if !matches!(result, Ok(1..)) {
            self.ended(result.as_ref().err());
        }
        result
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
        self.stage.save()
    }
}
