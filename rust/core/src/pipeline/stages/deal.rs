//! Deals runs of elements to ranks in turn. The last round has shorter runs, so that all ranks still get equally many.
//!
//! Where a rank's run lies is known only at the round's end, so it holds what comes before that run until then. Its
//! state is that of the round's start, which is the same on every rank.

use std::collections::VecDeque;

use super::distribute::{Remainder, Share};
use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::{self, Since, State};

pub struct Deal {
    input: Input,
    share: Share,
    block: u64,
    /// How many elements of this round have been seen, until it has been dealt.
    seen: Option<u64>,
    /// The start of the round, and once that has been dealt, what is left of this rank's run.
    held: VecDeque<Element>,
    /// What fills this rank's run up.
    padding: Option<Element>,
    given: u64,
    /// A state of the input, its progress then, and its progress at the round's start.
    checkpoint: (State, u64),
    start: u64,
    /// How many elements must pass before another checkpoint costs little in comparison.
    patience: u64,
}

impl Deal {
    pub fn new(input: Input, share: Share, block: u64, at: state::Deal) -> Self {
        let (checkpoint, start) = ((input.save(), input.progress()), input.progress());
        let (held, padding, patience) = Default::default();
        Self { input, share, block, seen: Some(0), held, padding, given: at.given, checkpoint, start, patience }
    }

    /// Reads to the round's end, and keeps this rank's run.
    fn deal(&mut self, pull: &mut Pull<'_>) -> Result<()> {
        let Share { rank, world, remainder, .. } = self.share;
        let (own_end, end) = (self.block.saturating_mul(rank + 1), self.block.saturating_mul(world));
        let Some(seen) = &mut self.seen else { return Ok(()) };
        while *seen < end {
            let count = if *seen < own_end {
                let element = self.input.next(pull, (own_end - *seen) as usize)?;
                let count = element.as_ref().map_or(0, Element::count);
                self.held.extend(element);
                count as u64
            } else {
                self.input.skip(pull, end - *seen)?
            };
            if count == 0 {
                break;
            }
            *seen += count;
        }
        let (each, extra) = (*seen / world, if remainder == Remainder::Drop { 0 } else { *seen % world });
        let (first, count) = (rank * each + rank.min(extra), each + u64::from(rank < extra));
        if remainder == Remainder::Pad && (1..=rank).contains(&extra) && self.given <= count {
            self.padding = Element::take_from(&mut self.held.front().cloned(), 1);
        }
        let given = self.given.min(count);
        self.take(first + given);
        self.held = self.take(count - given);
        self.seen = None;
        Ok(())
    }

    fn take(&mut self, mut count: u64) -> VecDeque<Element> {
        let take = || {
            let element = (count > 0).then(|| Element::take_first(&mut self.held, count as usize))??;
            count -= element.count() as u64;
            Some(element)
        };
        std::iter::from_fn(take).collect()
    }

    fn begin_round(&mut self) {
        (self.seen, self.given, self.start) = (Some(0), 0, self.input.progress());
        if self.start.wrapping_sub(self.checkpoint.1) >= self.patience {
            self.checkpoint = (self.input.save(), self.start);
            self.patience = self.checkpoint.0.weight() as u64;
        }
    }
}

impl Stage for Deal {
    fn next(&mut self, pull: &mut Pull<'_>, most: usize) -> Result<Option<Element>> {
        self.deal(pull)?;
        let own = Element::take_first(&mut self.held, if self.share.tell { 1 } else { most });
        let is_padding = own.is_none();
        let Some(element) = own.or_else(|| self.padding.take()) else {
            // In this same step, other ranks may take one more. So the state must lie past that too.
            self.begin_round();
            return Ok(None);
        };
        self.given += element.count() as u64;
        if self.held.is_empty() && self.padding.is_none() && self.given == self.block {
            self.begin_round();
        }
        Ok(Some(self.share.marked(element, is_padding)))
    }

    fn save(&self) -> State {
        let (state, progress) = &self.checkpoint;
        let input = state.clone().then(Since::Passed(self.start.wrapping_sub(*progress)));
        State::new(state::Deal { given: self.given }, [input])
    }
}
