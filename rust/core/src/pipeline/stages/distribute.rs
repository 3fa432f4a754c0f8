//! Deals elements to ranks in turn. A rank sees each round to its end, so all agree on the last without counting.

use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::recipe::PADDING_STAMP;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, State};

/// What becomes of a last round that does not reach every rank.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remainder {
    Drop,
    Pad,
    Uneven,
}

#[derive(Clone, Copy)]
pub struct Share {
    pub rank: u64,
    pub world: u64,
    pub remainder: Remainder,
    /// Whether each element is paired with 1 if it is padding and 0 if not.
    pub tell: bool,
}

impl Share {
    pub(super) fn marked(self, mut element: Element, is_padding: bool) -> Element {
        if is_padding {
            element.mark_as_padding();
        }
        let mark = Element::Number { value: is_padding.into(), stamp: PADDING_STAMP };
        if self.tell { Element::List(vec![element, mark]) } else { element }
    }
}

pub struct Distribute {
    input: Input,
    share: Share,
    /// How many elements of this round have been dealt.
    dealt: u64,
    /// This rank's element once its turn has come. Before that, the round's first, in case padding is needed.
    held: Option<Element>,
}

impl Distribute {
    pub fn new(input: Input, share: Share, at: state::Distribute, held: Option<Element>) -> Self {
        Self { input, share, dealt: at.dealt, held }
    }
}

impl Stage for Distribute {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        let Share { rank, world, remainder, tell } = self.share;
        if most > 1
            && self.dealt == 0
            && !tell
            && let rounds @ 2.. = most.min(self.input.at_hand() / world as usize)
        {
            let all = self.input.next(pull, rounds * world as usize)?.and_then(Element::into_picked);
            return Ok(all.map(|all| Element::Picked(all.every(world, rank))));
        }
        while self.dealt < world {
            let count = if self.dealt == rank || (self.dealt == 0 && remainder == Remainder::Pad) {
                self.input.next(pull, 1)?.map(|element| self.held = Some(element)).map_or(0, |()| 1)
            } else {
                self.input.skip(pull, if self.dealt < rank { rank } else { world } - self.dealt)?
            };
            if count == 0 {
                break;
            }
            self.dealt += count;
        }
        let dealt = std::mem::take(&mut self.dealt);
        let element = self.held.take().filter(|_| dealt == world || remainder != Remainder::Drop);
        Ok(element.map(|element| self.share.marked(element, dealt <= rank)))
    }

    fn save(&self) -> State {
        State::new(state::Distribute { dealt: self.dealt }, [self.input.save()])
            .holding(self.held.iter().map(Element::recipe))
    }
}
