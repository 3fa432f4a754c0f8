//! One input after another: `concatenate` and `repeat`.

use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State};

type Open = Box<dyn Fn(u64) -> Result<Input> + Send>;

pub struct Sequence {
    open: Open,
    count: u64,
    patience: u32,
    at: state::Sequence,
    input: Option<Input>,
}

impl Sequence {
    pub fn new(open: Open, count: u64, patience: u32, at: state::Sequence, input: Option<Input>) -> Self {
        Self { open, count, patience, at, input }
    }

    /// Asks each pass in turn until one answers.
    #[inline]
    fn ask<T>(
        &mut self,
        pull: &mut Pull<'_>,
        ask: impl Fn(&mut Input, &mut Pull<'_>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut empty = 0;
        while let Some(input) = &mut self.input {
            if let Some(answer) = ask(input, pull)? {
                self.at.has_given = true;
                return Ok(Some(answer));
            }
            pull.host.poll()?;
            empty += u64::from(!self.at.has_given);
            let gives_up = empty > self.patience.into() || empty > self.at.pass;
            let pass = if self.count == u64::MAX && gives_up { self.count } else { self.at.pass + 1 };
            self.input = (pass < self.count).then(|| (self.open)(pass)).transpose()?;
            self.at = state::Sequence { pass, has_given: false };
        }
        Ok(None)
    }
}

impl Stage for Sequence {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        self.ask(pull, |input, pull| input.next(pull, most))
    }

    fn skip(&mut self, pull: &mut Pull<'_>, most: u64) -> Result<u64> {
        Ok(self.ask(pull, |input, pull| Ok(Some(input.skip(pull, most)?).filter(|&count| count > 0)))?.unwrap_or(0))
    }

    fn at_hand(&self) -> usize {
        self.input.as_ref().map_or(0, Input::at_hand)
    }

    fn save(&self) -> State {
        State::new(self.at.clone(), self.input.iter().map(Input::save))
    }
}
