//! One input after another: `concatenate` and `repeat`.

use super::{Element, Input, Pull, Resume, Stage, State};
use crate::Result;
use crate::pipeline::plan::{Context, Plan};

type Open = Box<dyn Fn(u64, Resume<'_>) -> Result<Input> + Send>;

pub struct Sequence {
    open: Open,
    count: u64,
    pass: u64,
    input: Option<Input>,
    /// Whether this pass has given anything. An endless repeat of nothing must end.
    fruitful: bool,
}

impl Sequence {
    pub fn concatenate(context: &Context, inputs: &[Plan], from: Resume<'_>) -> Result<Self> {
        let (context, plans) = (context.clone(), inputs.to_vec());
        Self::new(Box::new(move |pass, from| context.build(&plans[pass as usize], from)), inputs.len() as u64, from)
    }

    /// Each pass is an epoch of its own, so that shuffles and random crops differ.
    pub fn repeat(context: &Context, input: &Plan, count: u64, from: Resume<'_>) -> Result<Self> {
        let (context, plan) = (context.clone(), Plan::clone(input));
        let first = context.epoch.wrapping_mul(if count == u64::MAX { (1 << 32) + 1 } else { count });
        let open = move |pass, from: Resume<'_>| {
            Context { epoch: first.wrapping_add(pass), ..context.clone() }.build(&plan, from)
        };
        Self::new(Box::new(open), count, from)
    }

    fn new(open: Open, count: u64, mut from: Resume<'_>) -> Result<Self> {
        let (pass, fruitful) = (from.number(0), from.number(1) != 0);
        let input = (pass < count).then(|| open(pass, from.input())).transpose()?;
        Ok(Self { open, count, pass, input, fruitful })
    }

    /// Asks each pass in turn until one answers.
    #[inline]
    fn ask<T>(
        &mut self,
        pull: &mut Pull<'_>,
        ask: impl Fn(&mut Input, &mut Pull<'_>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        while let Some(input) = &mut self.input {
            if let Some(answer) = ask(input, pull)? {
                self.fruitful = true;
                return Ok(Some(answer));
            }
            pull.host.poll()?;
            let pass = if self.count == u64::MAX && !self.fruitful { self.count } else { self.pass + 1 };
            self.input = (pass < self.count).then(|| (self.open)(pass, Resume::fresh())).transpose()?;
            (self.pass, self.fruitful) = (pass, false);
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

    fn save(&self) -> State {
        State::of(&[self.pass, self.fruitful.into()], &self.input)
    }
}
