//! A shuffle buffer.

use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State};
use crate::prefetch::prefetch;
use crate::random::{below, mix};
use crate::records::{Copies, Data, Records};

/// How many draws a fetch from memory takes.
const LEAD: u64 = 4;

pub struct Shuffle {
    input: Input,
    size: usize,
    key: u64,
    draws: u64,
    buffer: Vec<Element>,
    copies: Copies,
}

impl Shuffle {
    pub fn new(input: Input, size: usize, key: u64, peers: usize, at: state::Shuffle, buffer: Vec<Element>) -> Self {
        Self { input, size, key, draws: at.draws, buffer, copies: Copies::new(peers) }
    }

    /// The place in the buffer that the draw after `skipped` others takes, if the buffer stays as long as it is.
    #[inline]
    fn choice(&self, skipped: u64) -> usize {
        below(mix(self.key, self.draws + skipped), self.buffer.len() as u64) as usize
    }

    /// Draws are known beforehand, so the cache can fetch first an element and then the record that it points to.
    #[inline]
    fn prefetch_draws(&self) {
        prefetch(&self.buffer[self.choice(2 * LEAD)]);
        if let Element::Records(Records { data: Data::Own { memory, .. }, .. }) = &self.buffer[self.choice(LEAD)] {
            prefetch(&memory[0]);
        }
    }
}

impl Stage for Shuffle {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        while self.buffer.len() < self.size {
            let Some(element) = self.input.next_before_fault(pull, 1)? else { break };
            self.buffer.push(match element {
                Element::Records(record) => Element::Records(self.copies.detach(record)),
                other => other.detached(),
            });
        }
        if self.buffer.is_empty() {
            return self.input.end();
        }
        self.prefetch_draws();
        let element = self.buffer.swap_remove(self.choice(0));
        self.draws += 1;
        if let Element::Records(record) = &element {
            self.copies.lend(record);
        }
        Ok(Some(element))
    }

    fn save(&self) -> State {
        State::new(state::Shuffle { draws: self.draws }, [self.input.save()])
            .holding(self.buffer.iter().map(Element::recipe))
    }
}
