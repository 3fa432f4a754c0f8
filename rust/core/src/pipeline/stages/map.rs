//! Calls the host for each element, on the thread that pulls.

use std::sync::Arc;

use crate::Result;
use crate::pipeline::element::Element;
use crate::pipeline::event::Event;
use crate::pipeline::stage::{Input, Pull, Stage};
use crate::pipeline::state::State;
use crate::pipeline::work::Job;
use crate::runtime::Meter;

pub struct Map {
    input: Input,
    job: Job,
    paired: bool,
    meter: Arc<Meter>,
}

impl Map {
    pub fn new(input: Input, job: Job, paired: bool, meter: &Arc<Meter>) -> Self {
        Self { input, job, paired, meter: Arc::clone(meter) }
    }
}

impl Stage for Map {
    fn next(&mut self, pull: &mut Pull<'_>, _: usize) -> Result<Option<Element>> {
        while let Some(element) = self.input.next(pull, 1)? {
            let is_lost = self.paired && element.has_hole();
            let mut event = if is_lost { self.job.hole() } else { self.meter.time(|| self.job.call(&element)) };
            if let Event::Dropped(Some(skipped)) = event {
                pull.skipped.push(skipped);
                event = if self.paired { self.job.hole() } else { Event::Dropped(None) };
            }
            let end = match event {
                Event::Element(result) | Event::Partial(result) | Event::Sifted(result, _) => return Ok(Some(result)),
                Event::Dropped(_) => {
                    pull.host.poll()?;
                    continue;
                }
                Event::Failed(error) => Err(error),
                Event::End => Ok(None),
            };
            self.input.put_back(element);
            return end;
        }
        Ok(None)
    }

    fn save(&self) -> State {
        self.input.save()
    }

    fn progress(&self) -> Option<u64> {
        Some(self.input.progress())
    }
}
