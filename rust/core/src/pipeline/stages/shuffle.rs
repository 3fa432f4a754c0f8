//! A shuffle buffer.

use super::{Element, Input, Pull, Resume, Stage, State};
use crate::Result;
use crate::random::{below, mix};

pub struct Shuffle {
    input: Input,
    size: usize,
    key: u64,
    draws: u64,
    buffer: Vec<Element>,
}

impl Shuffle {
    pub fn new(input: Input, size: usize, key: u64, from: Resume<'_>) -> Self {
        Self { input, size, key, draws: from.number(0), buffer: from.held }
    }
}

impl Stage for Shuffle {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        while self.buffer.len() < self.size {
            let Some(element) = self.input.next_before_fault(pull, 1)? else { break };
            self.buffer.push(element.detached());
        }
        if self.buffer.is_empty() {
            return self.input.end();
        }
        let chosen = below(mix(self.key, self.draws), self.buffer.len() as u64);
        self.draws += 1;
        Ok(Some(self.buffer.swap_remove(chosen as usize)))
    }

    fn save(&self) -> State {
        State::of(&[self.draws], [&self.input]).holding(&self.buffer)
    }
}
