//! Calls the host for each element, on the thread that pulls.

use std::sync::Arc;

use super::{Element, Input, Pull, Resume, Stage, State};
use crate::Result;
use crate::pipeline::plan::Site;
use crate::pipeline::work::Event;

pub struct Map {
    input: Input,
    site: Arc<Site>,
    paired: bool,
    /// The element whose call has not yet succeeded.
    pending: Option<Element>,
}

impl Map {
    pub fn new(input: Input, site: Arc<Site>, paired: bool, mut from: Resume<'_>) -> Self {
        Self { input, site, paired, pending: from.held.pop() }
    }
}

impl Stage for Map {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        loop {
            if self.pending.is_none() {
                self.pending = self.input.next(pull, 1)?;
            }
            let event = match &self.pending {
                None => Event::End,
                Some(element) if self.paired && element.has_hole() => self.site.hole(),
                Some(element) => match self.site.call(element) {
                    Event::Dropped(Some(skipped)) if self.paired => {
                        pull.skipped.push(skipped);
                        self.site.hole()
                    }
                    event => event,
                },
            };
            match event {
                Event::Element(element) | Event::Partial(element) => {
                    self.pending = None;
                    return Ok(Some(element));
                }
                Event::Dropped(skipped) => {
                    self.pending = None;
                    pull.skipped.extend(skipped);
                    pull.host.poll()?;
                }
                Event::Failed(error) => return Err(error),
                Event::End => return Ok(None),
            }
        }
    }

    fn save(&self) -> State {
        State::of(&[], [&self.input]).holding(&self.pending)
    }
}
