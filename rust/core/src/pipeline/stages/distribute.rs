//! Deals elements to ranks in turn. A rank sees each round to its end, so all agree on the last without counting.

use super::{Element, Input, Pull, Resume, Stage, State};
use crate::Result;
use crate::pipeline::element::PADDING_STAMP;
use crate::pipeline::plan::Remainder;

pub struct Distribute {
    input: Input,
    rank: u64,
    world: u64,
    remainder: Remainder,
    tell: bool,
    /// How many elements of this round have been dealt.
    dealt: u64,
    /// This rank's element once its turn has come. Before that, the round's first, in case padding is needed.
    held: Option<Element>,
}

impl Distribute {
    pub fn new(input: Input, rank: u64, world: u64, remainder: Remainder, tell: bool, mut from: Resume<'_>) -> Self {
        Self { input, rank, world, remainder, tell, dealt: from.number(0), held: from.held.pop() }
    }
}

impl Stage for Distribute {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        while self.dealt < self.world {
            let count = if self.dealt == self.rank || (self.dealt == 0 && self.remainder == Remainder::Pad) {
                self.input.next(pull, 1)?.map(|element| self.held = Some(element)).map_or(0, |()| 1)
            } else {
                self.input.skip(pull, if self.dealt < self.rank { self.rank } else { self.world } - self.dealt)?
            };
            if count == 0 {
                break;
            }
            self.dealt += count;
        }
        let dealt = std::mem::take(&mut self.dealt);
        let element = self.held.take().filter(|_| dealt == self.world || self.remainder != Remainder::Drop);
        let padding = dealt <= self.rank;
        Ok(element.map(|mut element| {
            if padding {
                element.mark_as_padding();
            }
            if self.tell {
                Element::List(vec![element, Element::Number { value: padding.into(), stamp: PADDING_STAMP }])
            } else {
                element
            }
        }))
    }

    fn save(&self) -> State {
        State::of(&[self.dealt], [&self.input]).holding(&self.held)
    }
}
